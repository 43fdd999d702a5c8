"""One member: a regression of y, or of √y, on the other terms and on its own features."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayesfda.arrays import Array, Matrix
from bayesfda.inference.flexible.features import FeatureMap


class Normal(NamedTuple):
    """mean + root · z, for independent standard normal z."""

    mean: Array
    root: Array


class Uncertainty(NamedTuple):
    """Of some rows' predictors, relative to the typical held-out variance."""

    root: Array  # of their covariance through the coefficients
    leftover: Array  # the variance beyond the anchors' reach


class Deviations(NamedTuple):
    """Draws of the coefficients, less their mean."""

    others: Array
    own: Array


@dataclass(frozen=True)
class Member:
    """With its adjusted features as UDVᵀ, Vᵀu has the variances σ²/(d² + λ), and u keeps its prior outside V."""

    features: FeatureMap
    is_root: bool  # it fits √y
    coefficients: Array  # the mean of u
    other_outcome: Array  # Qᵀy
    overlap: Array  # Qᵀφ
    right: Array  # V
    singular: Array  # d
    strength: float  # λ
    noise_sd: float  # σ, on its own scale as is the next
    held_out_variance: float  # the mean, over the training rows, of their leave-one-out predictive variance
    edf: float

    @property
    def other_coefficients(self) -> Array:
        """Their mean, along the other terms' axes."""
        return self.other_outcome - self.overlap @ self.coefficients

    @property
    def prior_sd(self) -> float:
        return self.noise_sd * self.strength**-0.5

    @property
    def noise_share(self) -> float:
        return self.noise_sd**2 / self.held_out_variance

    def predictor(self, others: Array, curves: Array) -> Array:
        """On its own scale. `others` are the rows' coordinates along the other terms' axes."""
        return others @ self.other_coefficients + self.features.times(curves, self.coefficients)

    def expected(self, predictor: Array) -> Array:
        """y itself."""
        return expected(predictor, self.is_root, self.held_out_variance)

    def gain(self, predictor: Array) -> Array:
        """The slope of `expected`."""
        return 2 * np.maximum(predictor, 0) if self.is_root else np.ones(len(predictor))

    def posterior(self, others: Array, features: Matrix) -> Normal:
        """Of others · the other terms' coefficients + features · u."""
        adjusted = features - others @ self.overlap
        mean = others @ self.other_outcome + adjusted @ self.coefficients
        return Normal(mean, np.hstack([self.noise_sd * others, self._times_root(adjusted)]))

    def uncertainty(self, others: Array, curves: Array) -> Uncertainty:
        features = self.features(curves)
        root = self.posterior(others, features.values).root
        leftover = features.leftover * self.prior_sd**2
        return Uncertainty(root / np.sqrt(self.held_out_variance), leftover / self.held_out_variance)

    def deviations(self, count: int, rng: np.random.Generator) -> Deviations:
        own = self._times_root(rng.standard_normal((count, len(self.coefficients))))
        others = self.noise_sd * rng.standard_normal((count, len(self.other_outcome))) - own @ self.overlap.T
        return Deviations(others, own)

    def _times_root(self, rows: Array) -> Array:
        """Times the symmetric root of the covariance of u."""
        narrowing = self.noise_sd / np.sqrt(self.singular**2 + self.strength) - self.prior_sd
        return self.prior_sd * rows + (rows @ self.right * narrowing) @ self.right.T


def expected(predictor: Array, is_root: bool, variance: float) -> Array:
    """E y = (E √y)² + var √y."""
    return np.maximum(predictor, 0) ** 2 + variance if is_root else predictor
