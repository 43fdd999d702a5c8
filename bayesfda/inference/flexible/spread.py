"""How outcomes spread about the ensemble's mean μ: a Student-t, fitted to its leave-one-out errors.

The members' own mixture would be too wide, as their mean errs less than each of them does. So they give only each row's
relative variance v, and g(y) = g(μ) + shift + scale · √v · t. For outcomes that are never negative, g may be a root or
a logarithm, under which errors grow with the outcome and limits stay at or above zero.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from bayesfda.arrays import Array
from bayesfda.inference.exact.student import log_student

# Each with the log density that it must gain to be chosen.
POWERS = {1.0: 0.0, 0.5: 2.0, 0.0: 4.0}
DOFS = {8: 0.0, 4: 4.0, 30: 4.0}
START = 0.02  # of the mean outcome: it is added first, so that a zero has a finite density
OPTIMISM = 12  # choosing the weights makes n rows' errors too small, by a factor of about 1 + this/n in variance
SCALE_STEPS = 20


@dataclass(frozen=True)
class PowerScale:
    """g(y) = (y + start)^power / power, or the logarithm at power 0. Below zero it runs on as a straight line."""

    power: float
    start: float

    @property
    def lowest(self) -> float:
        return -np.inf if self.power == 1 else 0.0

    def __call__(self, values: Array) -> Array:
        if self.power == 1:
            return values
        curved = special.boxcox(np.maximum(values, 0) + self.start, self.power)
        return curved + self.slope(values) * np.minimum(values, 0)

    def slope(self, values: Array) -> Array:
        return (np.maximum(values, 0) + self.start) ** (self.power - 1)

    def inverse(self, values: Array) -> Array:
        """What would lie below zero is zero."""
        if self.power == 1:
            return values
        zero = special.boxcox(self.start, self.power)
        return np.where(values > zero, special.inv_boxcox(np.maximum(values, zero), self.power) - self.start, 0.0)


@dataclass(frozen=True)
class PowerStudent:
    """For each row, g(y) = centre + scale · t."""

    mean: Array
    transform: PowerScale
    centres: Array
    scales: Array
    dof: int

    @property
    def sd(self) -> Array:
        """To first order in g."""
        return self.scales * np.sqrt(self.dof / (self.dof - 2)) / self.transform.slope(self.mean)

    def quantile(self, probability: float) -> Array:
        return self.transform.inverse(self.centres + self.scales * special.stdtrit(self.dof, probability))

    def cdf(self, values: Array) -> Array:
        """Zero holds all that would lie below it, so an outcome of zero is never in the upper tail."""
        below = special.stdtr(self.dof, self._standardized(values))
        return np.where(values == self.transform.lowest, np.minimum(below, 0.5), below)

    def log_density(self, values: Array) -> Array:
        return log_student(self._standardized(values), self.dof) + np.log(self.transform.slope(values) / self.scales)

    def widened(self, factor: Array | float) -> Self:
        return replace(self, scales=factor * self.scales)

    def _standardized(self, values: Array) -> Array:
        return (self.transform(values) - self.centres) / self.scales


class HeldOut(NamedTuple):
    """The ensemble's leave-one-out predictions."""

    outcome: Array
    mean: Array
    relative_variance: Array
    shares: Array  # how much each row counts


@dataclass(frozen=True)
class Spread:
    transform: PowerScale
    shift: float
    scale: float
    dof: int

    @classmethod
    def fit(cls, held_out: HeldOut, may_be_negative: bool = False) -> Self:
        """With the scale and the tails under which the held-out errors are most probable."""
        outcome = held_out.outcome
        start = START * float(np.abs(outcome).mean())
        powers = [1.0] if may_be_negative or outcome.min() < 0 else POWERS

        def merit(spread: Self) -> float:
            log_density = spread.of_outcomes(held_out.mean, held_out.relative_variance).log_density(outcome)
            return float(held_out.shares @ log_density) - POWERS[spread.transform.power] - DOFS[spread.dof]

        best = max((cls._on(PowerScale(power, start), dof, held_out) for power in powers for dof in DOFS), key=merit)
        return replace(best, scale=best.scale * float(np.sqrt(1 + OPTIMISM / held_out.shares.sum())))

    @classmethod
    def _on(cls, transform: PowerScale, dof: int, held_out: HeldOut) -> Self:
        shares = held_out.shares
        errors = transform(held_out.outcome) - transform(held_out.mean)
        # g(μ) lies above the mean of g(y) wherever g bends.
        shift = 0.0 if transform.power == 1 else float(np.average(errors, weights=shares / held_out.relative_variance))
        squares = (errors - shift) ** 2 / held_out.relative_variance + 1e-200
        variance = shares @ squares / shares.sum()
        for _ in range(SCALE_STEPS):  # expectation–maximization
            variance = shares @ (squares * (dof + 1) / (dof + squares / variance)) / shares.sum()
        return cls(transform, shift, float(np.sqrt(variance)), dof)

    def of_outcomes(self, mean: Array, relative_variance: Array) -> PowerStudent:
        centres = self.transform(mean) + self.shift
        scales = self.scale * np.sqrt(relative_variance)
        return PowerStudent(self.bounded(mean), self.transform, centres, scales, self.dof)

    def bounded(self, mean: Array) -> Array:
        """Where no limit can be negative, neither can a prediction."""
        return np.maximum(mean, self.transform.lowest)

    def of_means(self, mean: Array, relative_variance: Array) -> PowerStudent:
        return replace(self, shift=0.0).of_outcomes(mean, relative_variance)

    def outcomes(self, mean: Array, deviations: Array) -> Array:
        """From draws of √v · t."""
        return self.transform.inverse(self.transform(mean) + self.shift + self.scale * deviations)

    def relative(self, variance: Array, mean: Array) -> Array:
        """A variance in the outcome's units, as a relative one."""
        return variance * (self.transform.slope(mean) / self.scale) ** 2 * (self.dof - 2) / self.dof
