"""Derivatives of each row's log likelihood, by central differences."""

from dataclasses import dataclass

import numpy as np

from bayesfda.arrays import Array
from bayesfda.families import Family
from bayesfda.families.likelihood import Outcomes

STEP = 1e-3
PREDICTOR = 0  # the axis of η. The logs of the family's parameters follow it


@dataclass(frozen=True)
class RowLikelihoods:
    """Near one value of η and of the `logs` of the family's parameters."""

    family: Family
    outcomes: Outcomes
    predictor: Array
    logs: Array

    @property
    def parameter_axes(self) -> range:
        return range(PREDICTOR + 1, PREDICTOR + 1 + len(self.logs))

    def slope(self, axis: int) -> Array:
        step = self._step(axis)
        return (self._at(step) - self._at(-step)) / (2 * step[axis])

    def curvature(self, first: int, second: int) -> Array:
        """Minus the second derivative."""
        one = self._step(first)
        other = self._step(second)
        against = self._at(one - other) + self._at(other - one)
        along = self._at(one + other) + self._at(-one - other)
        return (against - along) / (4 * one[first] * other[second])

    def coupling(self, features: Array) -> Array:
        """Minus the derivative of the total along each element of θ and each parameter."""
        by_row = np.reshape([self.curvature(PREDICTOR, axis) for axis in self.parameter_axes], (-1, len(features)))
        return (by_row @ features).T

    def _step(self, axis: int) -> Array:
        step = np.zeros(1 + len(self.logs))
        in_units_of_sigma = axis == PREDICTOR and self.family.has_sigma
        step[axis] = STEP * (np.exp(self.logs[0]) if in_units_of_sigma else 1.0)
        return step

    def _at(self, move: Array) -> Array:
        family = self.family
        parameters = dict(zip(family.parameter_names, np.exp(self.logs + move[PREDICTOR + 1 :]), strict=True))
        of_rows = family.weighted(self.outcomes, parameters)
        densities = family.log_density(self.outcomes.values, self.predictor + move[PREDICTOR], of_rows)
        return family.powers(self.outcomes) * densities
