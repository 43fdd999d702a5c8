"""Views of a curve: as it is, or with its level and size divided out, which is how scatter is corrected."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from bayesfda.arrays import Array, Matrix, squared_norms
from bayesfda.linalg import diagonal

LEAST_SIZE = 1e-3  # of the typical size, so that a flat curve is not divided by zero


class Derivative(NamedTuple):
    """Of the scores ψ = view(x) · metric: a change dx moves a curve's scores by (dx · along − dx · growth ψ)/size."""

    along: Matrix  # (points, scores)
    growth: Array  # (curves, points): the gradient of each curve's size
    sizes: Array


@dataclass(frozen=True, eq=False)
class View:
    """view(x) = (x − level)/size, with level = x · level_weights and size² = ‖(x − level) · gauge‖² + least_size²."""

    name: str
    level_weights: Array
    gauge: Matrix
    least_size: float

    @classmethod
    def raw(cls, n_points: int) -> Self:
        return cls("raw", np.zeros(n_points), sparse.csc_array((n_points, 0)), least_size=1.0)

    @classmethod
    def snv(cls, name: str, weights: Array, curves: Array) -> Self:
        """The standard normal variate, over the points that have weight."""
        return cls.scaled(name, weights, diagonal(np.sqrt(weights))[:, weights > 0], curves)

    @classmethod
    def scaled(cls, name: str, weights: Array, gauge: Matrix, curves: Array) -> Self:
        view = cls(name, weights / weights.sum(), gauge, least_size=0.0)
        typical = np.sqrt(np.mean(view._sizes(view._levelled(curves)) ** 2))
        return replace(view, least_size=LEAST_SIZE * float(typical) or 1.0)

    @property
    def is_raw(self) -> bool:
        return not self.gauge.shape[1]

    def __call__(self, curves: Array) -> Array:
        if self.is_raw:
            return curves
        levelled = self._levelled(curves)
        return levelled / self._sizes(levelled)[:, None]

    def derivative(self, curves: Array, metric: Matrix) -> Derivative:
        levelled = self._levelled(curves)
        sizes = self._sizes(levelled)
        growth = levelled @ self.gauge @ self.gauge.T / sizes[:, None]
        growth -= np.outer(growth.sum(axis=1), self.level_weights)
        along = metric if self.is_raw else metric - np.outer(self.level_weights, metric.sum(axis=0))
        return Derivative(along, growth, sizes)

    def _levelled(self, curves: Array) -> Array:
        return curves - (curves @ self.level_weights)[:, None]

    def _sizes(self, levelled: Array) -> Array:
        return np.sqrt(squared_norms(levelled @ self.gauge) + self.least_size**2)
