"""How an outcome depends on the linear predictor η."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.messages import listing
from bayesfda.posterior.mixture import log_normal


@dataclass(frozen=True)
class Family:
    """y ~ N(η, σ² · noise). Other families override what differs. `parameters` holds draws of σ and the like."""

    name: ClassVar[str] = "gaussian"
    conjugate: ClassVar[bool] = True
    discrete: ClassVar[bool] = False
    takes_exposure: ClassVar[bool] = False

    def check(self, outcome: Array, index: pd.Index) -> None:
        """Refuse outcomes outside the support."""

    def transform(self, outcome: Array) -> Array:
        """To the scale on which the engines model it."""
        return outcome

    def restore(self, modelled: Array) -> Array:
        return modelled

    def log_jacobian(self, outcome: Array) -> Array:
        return np.zeros(len(outcome))

    def expected(self, predictor: Array, noise_variance: Array | float) -> Array:
        """E[y | η]."""
        return predictor

    def log_likelihood(self, modelled: Array, predictor: Array, noise: Array, parameters: dict[str, Array]) -> Array:
        """Of shape (draws, rows), as `predictor` is."""
        return log_normal(modelled - predictor, parameters["sigma"][:, None] * np.sqrt(noise))

    def simulate(self, predictor: Array, noise: Array, parameters: dict[str, Array], rng: np.random.Generator) -> Array:
        """New outcomes on the modelling scale."""
        return predictor + parameters["sigma"][:, None] * np.sqrt(noise) * rng.standard_normal(predictor.shape)


class LogNormal(Family):
    """log y ~ N(η, σ²)."""

    name = "lognormal"

    def check(self, outcome: Array, index: pd.Index) -> None:
        if (bad := outcome <= 0).any():
            raise ValueError(f"The lognormal family needs positive outcomes, but rows {listing(index[bad])} are not.")

    def transform(self, outcome: Array) -> Array:
        return np.log(outcome)

    def restore(self, modelled: Array) -> Array:
        return np.exp(modelled)

    def log_jacobian(self, outcome: Array) -> Array:
        return -np.log(outcome)

    def expected(self, predictor: Array, noise_variance: Array | float) -> Array:
        return np.exp(predictor + noise_variance / 2)


FAMILIES = {family.name: family for family in (Family(), LogNormal())}
