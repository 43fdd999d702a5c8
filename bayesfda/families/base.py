"""What a family must say, with the Gaussian and the lognormal as the first two."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy import special

from bayesfda.arrays import Array
from bayesfda.inputs.outcome import numbers_per_row
from bayesfda.inputs.table import Table
from bayesfda.messages import listing


@dataclass(frozen=True)
class Family:
    """y ~ N(η, sd²), where sd = σ/√weight. Other families override what differs.

    `shape` is the value of a family's extra parameter, and `parameters` holds draws of it and of σ by name.
    """

    name: ClassVar[str] = "gaussian"
    conjugate: ClassVar[bool] = True
    discrete: ClassVar[bool] = False  # if so, σ is 1 and a weight is a power on the row's likelihood
    takes_exposure: ClassVar[bool] = False
    shape_name: ClassVar[str] = ""

    @property
    def has_fixed_dispersion(self) -> bool:
        """Whether it is a family of counts whose mean sets their variance."""
        return self.takes_exposure and not self.shape_name

    def encode(self, y: Any, table: Table) -> Array:
        """The outcome of each row as a number, or NaN where it is missing."""
        return numbers_per_row(y, table, "y")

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

    def log_density(self, y: Array, predictor: Array, sd: Any, shape: Any) -> Array:
        return (y - predictor) ** 2 * (-0.5 / sd**2) - np.log(sd * np.sqrt(2 * np.pi))

    def cdf(self, y: Array, predictor: Array, sd: Any, shape: Any) -> Array:
        return special.ndtr((y - predictor) / sd)

    def draw(self, predictor: Array, sd: Any, shape: Any, rng: np.random.Generator) -> Array:
        outcomes = rng.standard_normal(predictor.shape)
        outcomes *= sd
        outcomes += predictor
        return outcomes

    def in_pymc(self, pm: Any, predictor: Any, sd: Any, shape: Any) -> tuple[Any, dict[str, Any]]:
        """The PyMC distribution of the outcome, and its arguments."""
        return pm.Normal, {"mu": predictor, "sigma": sd}

    def shape_prior(self) -> tuple[Array, Array, str]:
        """Values of the log of the shape, their log prior density, and that prior in words."""
        raise NotImplementedError

    def rough_predictor(self, y: Array) -> Array:
        """A guess at η from y alone: where fitting starts, and the outcome that components are chosen with."""
        return y

    def working(self, y: Array, predictor: Array, sd: Any, shape: Any, doubt: Any = 0.0) -> tuple[Array, Array]:
        """The outcomes and weight factors of a Gaussian likelihood that is like this one near η ± √doubt."""
        return y, np.ones(len(y))

    def augment(
        self,
        y: Array,
        predictor: Array,
        weights: Array,
        shares: Array,
        sigma: float,
        shape: float,
        rng: np.random.Generator,
    ) -> tuple[Array, Array]:
        """Draw latent outcomes and weights, given which the likelihood of η is Gaussian times e^`remainder`.

        Each row's likelihood is raised to the power of its share.
        """
        return y, weights * shares

    def remainder(self, y: Array, predictor: Array, weights: Array, shape: float) -> float:
        return 0.0

    def weighted_log_density(self, y: Array, predictor: Array, weights: Array, sigma: Any, shape: Any) -> Array:
        """Each training row's term in the log likelihood."""
        return self.log_density(y, predictor, sigma / np.sqrt(weights), shape)

    def arguments(self, noise: Array, parameters: dict[str, Array]) -> tuple[Any, Any]:
        """`sd` and `shape`, to broadcast against (draws, rows)."""
        sd = parameters["sigma"][:, None] * np.sqrt(noise) if "sigma" in parameters else 1.0
        return sd, parameters[self.shape_name][:, None] if self.shape_name else 1.0

    def log_likelihood(self, modelled: Array, predictor: Array, noise: Array, parameters: dict[str, Array]) -> Array:
        """Of shape (draws, rows), as `predictor` is."""
        return self.log_density(modelled, predictor, *self.arguments(_shared(noise), parameters))

    def simulate(self, predictor: Array, noise: Array, parameters: dict[str, Array], rng: np.random.Generator) -> Array:
        """New outcomes on the modelling scale."""
        return self.draw(predictor, *self.arguments(_shared(noise), parameters), rng)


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

    def in_pymc(self, pm: Any, predictor: Any, sd: Any, shape: Any) -> tuple[Any, dict[str, Any]]:
        return pm.LogNormal, {"mu": predictor, "sigma": sd}


def _shared(noise: Array) -> Array:
    """One value where all rows have it, which spares a logarithm for every draw of every row."""
    return noise[:1] if (noise == noise[:1]).all() else noise
