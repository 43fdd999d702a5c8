"""How the coefficients follow a family's parameters, as slopes follow cutpoints and the intercept a baseline hazard.

Where the parameters have grown by the shares s, the log likelihood gains the term −θᵀ · matrix · s.
"""

from typing import NamedTuple, Self

import numpy as np

from bayesfda.arrays import Array, squared_norms
from bayesfda.families import Family
from bayesfda.families.likelihood import Likelihood
from bayesfda.inference.laplace.derivatives import RowLikelihoods
from bayesfda.inference.laplace.quadratic import Moments
from bayesfda.models.sample import Sample


class Coupling(NamedTuple):
    matrix: Array
    logs: Array  # of the parameters, where the likelihood was expanded

    @classmethod
    def of(cls, family: Likelihood, sample: Sample, predictor: Array, logs: Array) -> Self | None:
        if family.orthogonal or family.has_sigma or not family.parameters or not isinstance(family, Family):
            return None
        return cls(RowLikelihoods(family, sample.outcomes, predictor, logs).coupling(sample.features), logs)

    def growth(self, logs: Array) -> Array:
        return np.expm1(logs - self.logs)

    def pull(self, logs: Array, directions: Array) -> Array:
        """The slope that the log likelihood gains along these directions of θ, for each row of `logs`."""
        return -self.growth(logs) @ (self.matrix.T @ directions)

    def ridge(self, features: Array, moments: Moments) -> "Ridge":
        steps = -moments.root.T @ self.matrix
        return Ridge(self, features @ (moments.root @ steps), moments.penalized, moments.penalized_root @ steps)


class Ridge(NamedTuple):
    """The coefficients' conditional mean, as the parameters move."""

    coupling: Coupling
    predictor_slopes: Array
    penalized: Array  # √P c
    penalized_slopes: Array

    def shift(self, logs: Array, rows: slice = slice(None)) -> Array:
        """Of η."""
        return self.coupling.growth(logs) @ self.predictor_slopes[rows].T

    def penalty(self, logs: Array) -> Array:
        return squared_norms(self.penalized + self.coupling.growth(logs) @ self.penalized_slopes.T)
