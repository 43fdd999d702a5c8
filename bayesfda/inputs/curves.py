"""Turn a table's columns into complete, preprocessed curves, the same way in training and in prediction."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from bayesfda.arrays import Array
from bayesfda.inputs.columns import Columns, Selector, match_positions
from bayesfda.inputs.grid import Grid, checked_points
from bayesfda.inputs.imputation import CurveDistribution
from bayesfda.inputs.irregular import common_grid, regrid
from bayesfda.inputs.preprocessing import LearnedStep, Step
from bayesfda.inputs.table import Table
from bayesfda.messages import listing
from bayesfda.options import Option


@dataclass(frozen=True)
class Curves:
    """One term's curves: as observed (NaN where missing), and ready for the model."""

    observed: Array
    values: Array

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice) -> Self:
        return type(self)(self.observed[rows], self.values[rows])


class CurveOptions(NamedTuple):
    """As users give them to `Curve`, and not yet checked."""

    name: str
    columns: Selector
    grid: Any
    ranges: Any
    preprocess: Any
    missing: str


@dataclass(frozen=True)
class CurveReader:
    """What fitting learned about reading one curve."""

    name: str
    columns: Columns
    points: Array  # t of every selected column
    has_grid: bool  # False where t is only the column number
    ranges: Array | None
    imputes: bool
    irregular: bool  # subjects have grids of their own, which are moved onto `grid`
    grid: Grid
    distribution: CurveDistribution | None = None
    steps: tuple[LearnedStep, ...] = ()
    step_names: tuple[str, ...] = ()

    @classmethod
    def learn(
        cls, curve: CurveOptions, table: Table, quadrature: str, taken: Collection[Hashable]
    ) -> tuple[Self, Curves]:
        if curve.missing not in ("raise", "impute"):
            raise ValueError(f"missing must be 'raise' or 'impute', not {curve.missing!r}.")
        if not isinstance(curve.preprocess, list | tuple) or not all(isinstance(s, Step) for s in curve.preprocess):
            raise TypeError(f"preprocess must be a list of steps, such as [SNV()], not {curve.preprocess!r}.")
        columns = Columns.select(table, curve.columns, taken)
        width = len(columns.indices)
        imputes = curve.missing == "impute"
        given = columns.positions if curve.grid is None else curve.grid
        points = checked_points(np.arange(width) if given is None else given, width)
        ranges = _checked_ranges(curve.ranges, points)
        kept = _regions(points, ranges) >= 0
        shared = common_grid(table.numbers(columns.indices[kept]), points[kept]) if imputes else None
        used = points[kept] if shared is None else shared[_regions(shared, ranges) >= 0]
        on_grid = Grid.build(used, quadrature, None if ranges is None else _regions(used, ranges))
        reader = cls(curve.name, columns, points, given is not None, ranges, imputes, shared is not None, on_grid)

        observed = values = reader._observe(table, columns.indices[kept], points[kept])
        distribution = None
        steps = []
        if imputes:
            distribution = CurveDistribution.learn(observed, used)
            values = distribution.complete(observed)
        for step in curve.preprocess:
            steps.append(step.learn(values, used, on_grid.segments))
            values = steps[-1].apply(values)
        names = tuple(map(repr, curve.preprocess))
        return replace(reader, distribution=distribution, steps=tuple(steps), step_names=names), Curves(
            observed, values
        )

    def read(self, table: Table, taken: Collection[Hashable]) -> Curves:
        columns, positions = self.columns.find(table, taken)
        points = self.points if positions is None else self._points_at(checked_points(positions, len(columns)))
        kept = _regions(points, self.ranges) >= 0
        observed = self._observe(table, columns[kept], points[kept])
        return Curves(
            observed, self._preprocess(self.distribution.complete(observed) if self.distribution else observed)
        )

    def deviations(self, observed: Array) -> Array:
        """Rows d whose Σ d dᵀ is the covariance of one incomplete curve, after preprocessing, given its points."""
        assert self.distribution is not None
        completed = self.distribution.complete(observed[None])
        return self._preprocess(completed + self.distribution.deviations(observed)) - self._preprocess(completed)

    def _preprocess(self, values: Array) -> Array:
        for step in self.steps:
            values = step.apply(values)
        return values

    def _points_at(self, positions: Array) -> Array:
        """The t of columns with these labels. Labels that are not those of training are taken as t itself."""
        if not self.has_grid and len(positions) == len(self.points):
            return positions if np.array_equal(np.sort(positions), self.points) else self.points
        for known in (self.columns.positions, self.points):
            if known is not None and ((found := match_positions(known, positions)) >= 0).sum() == len(positions):
                points = np.empty(len(positions))
                points[found[found >= 0]] = self.points[found >= 0]
                return points
        return positions

    def _observe(self, table: Table, columns: Array, points: Array) -> Array:
        """The values of these columns, lined up with the grid."""
        values = table.numbers(columns)
        with np.errstate(all="ignore"):
            finite = np.isfinite(values @ np.ones(len(columns))).all()  # one fast pass
        if not finite:
            self._check_cells(values, table, columns)
        if self.irregular:
            return regrid(values, points, self.grid.points)
        if np.array_equal(points, self.grid.points):
            return values
        found = match_positions(self.grid.points, points)
        absent = self.grid.points[found < 0]
        extra = np.delete(points, found[found >= 0])
        if len(extra) or (len(absent) and not self.imputes):
            faults = [f"{what} t = {listing(t)}" for what, t in (("lacks", absent), ("adds", extra)) if len(t)]
            raise ValueError(f"X is not on the grid that {self.name!r} was fitted on: it {' and '.join(faults)}.")
        return np.where(found >= 0, values[:, found], np.nan)

    def _check_cells(self, values: Array, table: Table, columns: Array) -> None:
        if (infinite := np.isinf(values)).any():
            raise ValueError(f"{self.name!r} holds infinity in {table.where(infinite, columns)}.")
        missing = np.isnan(values)
        if (empty := missing.all(axis=1)).any():
            raise ValueError(f"{self.name!r} is wholly missing (NaN) in rows {listing(table.index[empty])}.")
        if missing.any() and not self.imputes:
            raise ValueError(
                f"{self.name!r} has missing values (NaN) in {table.where(missing, columns)}. "
                f"To complete the curves, use {Option.IMPUTE}."
            )


def _checked_ranges(ranges: Any, points: Array) -> Array | None:
    """Ascending regions that do not overlap."""
    if ranges is None:
        return None
    bounds = np.array(ranges, dtype=float)
    if bounds.ndim != 2 or bounds.shape[1] != 2 or not len(bounds):
        raise ValueError(f"ranges must be a list of (start, stop) pairs, such as [(950, 1650)], not {ranges!r}.")
    merged: list[list[float]] = []
    for start, stop in sorted(np.sort(bounds, axis=1).tolist()):
        if not ((start <= points) & (points <= stop)).any():
            raise ValueError(
                f"The range ({start:g}, {stop:g}) holds no point of the grid, {points.min():g} to {points.max():g}."
            )
        if merged and start <= merged[-1][1]:
            merged[-1][1] = max(stop, merged[-1][1])
        else:
            merged.append([start, stop])
    return np.array(merged)


def _regions(points: Array, ranges: Array | None) -> Array:
    """Which range each point lies in, or −1."""
    if ranges is None:
        return np.zeros(len(points), dtype=int)
    inside = (ranges[:, :1] <= points) & (points <= ranges[:, 1:])
    return np.where(inside.any(axis=0), inside.argmax(axis=0), -1)
