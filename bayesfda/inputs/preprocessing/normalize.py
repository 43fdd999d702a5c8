"""Bring all curves to one size."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from bayesfda.arrays import Array
from bayesfda.inputs.grid import Grid
from bayesfda.inputs.preprocessing.base import FLAT, LearnedStep, Recipe, Step, refuse_rows
from bayesfda.messages import listing

RECIPES = {
    "l2": "divide x by sqrt(sum(x^2))",
    "l1": "divide x by sum(abs(x))",
    "area": "divide x by sum(weight * abs(x))",
    "max": "divide x by max(abs(x))",
    "minmax": "replace x by (x - min(x)) / (max(x) - min(x))",
    "peak": "divide x by sum(weight * x)",
}


class Normalize(Step):
    """Divide each curve by its size over the kept points.

    Args:
        norm: `"l2"` is √Σx², or vector normalization. `"l1"` is Σ|x|, `"area"` is ∫|x|dt by trapezoids, and `"max"` is
            the largest |x|. `"minmax"` puts the curve on [0, 1]. `"peak"` is its value at one point.
        at: For `"peak"`, the t of the band that is the internal standard. The nearest point is taken.
    """

    def __init__(self, norm: str = "l2", at: float | None = None) -> None:
        self.norm = norm
        self.at = at

    def learn(self, values: Array, points: Array, segments: Array) -> LearnedStep:
        if not isinstance(self.norm, str) or self.norm not in RECIPES:
            raise self._bad("norm", f"one of {listing(RECIPES, len(RECIPES))}")
        if self.norm != "peak" and self.at is not None:
            raise ValueError(f"Normalize's at applies to the norm 'peak', and not to {self.norm!r}.")
        grid = Grid.build(points, "trapezoid", segments)
        if self.norm == "peak":
            return LearnedNormalize(self.norm, self._at_peak(grid))
        return LearnedNormalize(self.norm, grid.weights if self.norm == "area" else None)

    def _at_peak(self, grid: Grid) -> Array:
        if isinstance(self.at, Real):
            distances = np.abs(grid.points - float(self.at))
            nearest = distances.argmin()
            if distances[nearest] <= grid.cells[nearest]:
                return (np.arange(len(grid)) == nearest).astype(float)
        raise self._bad("at", f"a t among the kept points, from {grid.points.min():g} to {grid.points.max():g}")


@dataclass(frozen=True)
class LearnedNormalize:
    norm: str
    weights: Array | None

    def apply(self, values: Array) -> Array:
        sizes = self._sizes(values)
        has_no_size = sizes <= FLAT * np.abs(values).max(axis=1) * (1 if self.weights is None else self.weights.max())
        refuse_rows(has_no_size, f"Normalize cannot scale a curve whose {self.norm!r} is zero or less")
        lowest = values.min(axis=1, keepdims=True) if self.norm == "minmax" else 0
        return (values - lowest) / sizes[:, None]

    def recipe(self) -> Recipe:
        return Recipe(RECIPES[self.norm], () if self.weights is None else (("weight", self.weights),))

    def _sizes(self, values: Array) -> Array:
        match self.norm:
            case "area":
                return np.abs(values) @ self.weights
            case "peak":
                return values @ self.weights
            case "minmax":
                return np.ptp(values, axis=1)
        return np.linalg.norm(values, {"l1": 1, "l2": 2, "max": np.inf}[self.norm], axis=1)
