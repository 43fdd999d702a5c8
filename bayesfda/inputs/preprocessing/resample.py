"""The step that changes a curve's grid, and lets a model take other grids."""

from collections.abc import Sized
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayesfda.arrays import Array
from bayesfda.inputs.grid import Grid, checked_points
from bayesfda.inputs.preprocessing.base import Layout, LinearForm, Recipe, Step
from bayesfda.inputs.preprocessing.resampling import WIDEST_GAP, Resampling


class Resample(Step):
    """Put the curves on one grid. A model with this step takes tables on any grid that covers its own.

    Points are interpolated by local cubics, and averaged where the new grid is the coarser. A later table is
    averaged only as the training curves were. It refuses to extrapolate, or to bridge a large gap. With no arguments,
    the grid is that of the training curves.

    Args:
        step: The spacing of a regular grid, which starts at the first point of each kept stretch.
        grid: Or else the points themselves. Those in a cut-out range are left out.
    """

    linear = True

    def __init__(self, step: float | None = None, grid: Any = None) -> None:
        self.step = step
        self.grid = grid

    def learn(self, values: Array, points: Array, segments: Array) -> "LearnedResample":
        source = Layout(points, segments)
        return LearnedResample(source, self.target(source))

    def target(self, source: Layout) -> Layout:
        if self.step is not None and self.grid is not None:
            raise ValueError("Resample takes a step or a grid, and not both.")
        if self.step is None and self.grid is None:
            return source
        points = self._regular(source) if self.grid is None else self._given()
        order = np.argsort(source.points)
        stretch = np.interp(points, source.points[order], source.segments[order]).round()
        return Layout(points, Grid.build(points, "trapezoid", stretch).segments)

    def within(self, points: Array, is_kept: Array) -> Self:
        """Without the points of its grid that lie beside a column that is cut out."""
        if self.grid is None or is_kept.all():
            return self
        given = self._given()
        order = np.argsort(points)
        inside = given[np.interp(given, points[order], is_kept[order].astype(float)) == 1]
        if len(inside) < 2:
            raise ValueError("Fewer than two points of Resample's grid lie in the kept ranges.")
        return type(self)(self.step, inside)

    def _given(self) -> Array:
        if np.ndim(self.grid) != 1 or len(self.grid) < 2:
            raise self._bad("grid", "a list of two or more points")
        return checked_points(self.grid, len(self.grid))

    def _regular(self, source: Layout) -> Array:
        if isinstance(self.step, Sized) and not isinstance(self.step, str):
            raise ValueError("Resample's step is one number. Give a list of points as Resample(grid=...).")
        step = self._positive_number("step")
        stretches = [source.points[columns] for columns in source.stretches()]
        counts = [np.floor(np.ptp(stretch) / step + 1e-9) + 1 for stretch in stretches]
        if not 2 <= sum(counts) <= WIDEST_GAP * len(source.points):
            raise ValueError(
                f"Resample's step of {step:g} would make {sum(counts):,.0f} of the {len(source.points):,} points from "
                f"{source.points.min():g} to {source.points.max():g}. It is a spacing, in the units of t."
            )
        return np.concatenate([each[0] + step * np.arange(n) for each, n in zip(stretches, counts, strict=True)])


@dataclass(frozen=True)
class LearnedResample:
    source: Layout
    target: Layout
    trained_on: Array | None = None  # the training grid, where the source is another table's

    @property
    def is_idle(self) -> bool:
        return self.trained_on is None and np.array_equal(self.source.points, self.target.points)

    def apply(self, values: Array) -> Array:
        return values if self.is_idle else self._resampling.of_used(values[:, self._resampling.used])

    def folded(self, coef: Array) -> LinearForm:
        return LinearForm(coef if self.is_idle else self._resampling.folded(coef, len(self.source.points)))

    def recipe(self) -> Recipe:
        """The matrix as a band: each new point's first old one, and the weights from there on."""
        entries = self._resampling.matrix.tocoo()
        old = np.sort(self.source.points)
        places = np.searchsorted(old, self.source.points[self._resampling.used])[entries.col]
        first = np.full(len(self.target.points), len(old))
        np.minimum.at(first, entries.row, places)
        lags = places - first[entries.row]
        band = np.zeros((lags.max() + 1, len(first)))
        band[lags, entries.row] = entries.data
        return Recipe(
            "make each new point sum(weight_k * x_k), where x_0, x_1, ... are the old points from t = start upwards",
            (("start", old[first]), *((f"weight_{lag}", weights) for lag, weights in enumerate(band))),
        )

    @cached_property
    def _resampling(self) -> Resampling:
        return Resampling.between(self.source.points, self.target, trained_on=self.trained_on)
