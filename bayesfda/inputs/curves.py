"""Turn a table's columns into complete, preprocessed curves, the same way in training and in prediction."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from bayesfda.arrays import Array, row_blocks
from bayesfda.inputs.columns import Columns, Selector
from bayesfda.inputs.grid import Grid, checked_points
from bayesfda.inputs.imputation import CurveDistribution
from bayesfda.inputs.irregular import common_grid, regrid
from bayesfda.inputs.preprocessing import LearnedStep, Step
from bayesfda.inputs.refinement import N_DRAWS
from bayesfda.inputs.rounding import match_positions
from bayesfda.inputs.table import Table
from bayesfda.messages import listing
from bayesfda.options import Option

MISSING = ("raise", "impute", "absent")
FEWEST_NOISY_POINTS = 8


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
    noisy: bool = False

    def check(self) -> None:
        if self.missing not in MISSING:
            raise ValueError(f"missing must be 'raise', 'impute' or 'absent', not {self.missing!r}.")
        if not isinstance(self.noisy, bool | np.bool_):
            raise TypeError(f"noisy must be True or False, not {self.noisy!r}. The size of the noise is estimated.")
        if not isinstance(self.preprocess, list | tuple) or not all(isinstance(s, Step) for s in self.preprocess):
            raise TypeError(f"preprocess must be a list of steps, such as [SNV()], not {self.preprocess!r}.")
        if self.missing == "absent" and self.preprocess:
            raise ValueError(
                f"{self.name!r} cannot be preprocessed with {Option.ABSENT}, since each step needs whole curves. "
                "Preprocess each curve's own points beforehand."
            )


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
    absent: bool = False  # an empty point does not exist, and adds nothing to the integral

    @classmethod
    def learn(
        cls, curve: CurveOptions, table: Table, quadrature: str, taken: Collection[Hashable]
    ) -> tuple[Self, Curves]:
        curve.check()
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
        reader = replace(reader, absent=curve.missing == "absent")

        observed = reader._observe(table, columns.indices[kept], points[kept])
        if curve.noisy and len(used) < FEWEST_NOISY_POINTS:
            raise ValueError(
                f"Noise cannot be told from the curve itself on fewer than {FEWEST_NOISY_POINTS} points, "
                f"and {curve.name!r} has {len(used)}."
            )
        if imputes or curve.noisy:
            reader = replace(reader, distribution=CurveDistribution.learn(observed, used, bool(curve.noisy)))
        values = reader._completed(observed)
        steps = []
        for step in curve.preprocess:
            steps.append(step.learn(values, used, on_grid.segments))
            values = steps[-1].apply(values)
        names = tuple(map(repr, curve.preprocess))
        return replace(reader, steps=tuple(steps), step_names=names), Curves(observed, values)

    @property
    def has_model_errors(self) -> bool:
        """Whether the training curves were completed by a model, whose errors are known."""
        return self.distribution is not None and self.distribution.errors is not None

    @property
    def is_uneven(self) -> bool:
        """Whether some training curves are known far better than others."""
        return self.distribution is not None and self.distribution.is_uneven and not self.absent

    @property
    def treatments(self) -> list[str]:
        """What is done to each curve, in words."""
        done = ["missing points imputed"] if self.imputes else []
        if self.absent:
            done.append("empty points absent")
        if self.distribution and self.distribution.model.noisy:
            done.append(f"white noise of SD {self.distribution.noise_sd:.3g} allowed for")
        return [*done, *self.step_names]

    def read(self, table: Table, taken: Collection[Hashable]) -> Curves:
        columns, positions = self.columns.find(table, taken)
        points = self.points if positions is None else self._points_at(checked_points(positions, len(columns)))
        kept = _regions(points, self.ranges) >= 0
        observed = self._observe(table, columns[kept], points[kept])
        return Curves(observed, self._preprocess(self._completed(observed)))

    def is_uncertain(self, observed: Array) -> Array:
        """For each row, whether its true curve is not wholly known."""
        if self.distribution is None:
            return np.zeros(len(observed), dtype=bool)
        return self.distribution.model.uncertain(observed).any(axis=1)

    def variances(self, observed: Array, coef: Array) -> Array:
        """The mean of (δ · coef)² over draws of coef, where δ is the error in a completed, preprocessed curve."""
        assert self.distribution is not None
        variances = np.zeros(len(observed))
        uncertain = np.flatnonzero(self.is_uncertain(observed))
        completed = self._completed(observed) if self.steps else observed
        for rows in _by_gaps(observed, uncertain):
            deviations = self._existing(self.distribution.deviations(observed[rows[0]]), observed[rows[0]])
            if not self.steps:
                variances[rows] = np.sum((deviations @ coef.T) ** 2)
                continue
            for row in rows:
                variances[row] = np.sum((self._changes(completed[[row]], deviations[None])[0] @ coef.T) ** 2)
        return variances / len(coef)

    def model_errors(self, observed: Array, coef: Array) -> Array:
        """Δ · coef, (n, draws), where Δ is how a curve would change under a draw of the curves' true distribution."""
        errors = np.zeros((len(observed), N_DRAWS))
        if self.distribution is None or not self.has_model_errors:
            return errors
        uncertain = np.flatnonzero(self.is_uncertain(observed))
        for block in row_blocks(len(uncertain), coef.size, at_least=16):
            part = observed[uncertain[block]]
            changes = self._existing(self.distribution.completion_errors(part), part[:, None])
            if self.steps:
                changes = self._changes(self._completed(part), changes)
            errors[uncertain[block]] = np.einsum("ndp,dp->nd", changes, coef)
        return errors

    def _completed(self, observed: Array) -> Array:
        return self._existing(self.distribution.complete(observed) if self.distribution else observed, observed)

    def _existing(self, values: Array, observed: Array) -> Array:
        """With zero at any absent points."""
        return np.where(np.isnan(observed), 0.0, values) if self.absent else values

    def _changes(self, completed: Array, changes: Array) -> Array:
        """What preprocessing makes of (n, k, p) changes to (n, p) curves."""
        changed = self._preprocess((completed[:, None] + changes).reshape(-1, completed.shape[1]))
        return changed.reshape(changes.shape) - self._preprocess(completed)[:, None]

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
        lacking = self.grid.points[found < 0]
        extra = np.delete(points, found[found >= 0])
        if len(extra) or (len(lacking) and not (self.imputes or self.absent)):
            faults = [f"{what} t = {listing(t)}" for what, t in (("lacks", lacking), ("adds", extra)) if len(t)]
            raise ValueError(f"X is not on the grid that {self.name!r} was fitted on: it {' and '.join(faults)}.")
        return np.where(found >= 0, values[:, found], np.nan)

    def _check_cells(self, values: Array, table: Table, columns: Array) -> None:
        if (infinite := np.isinf(values)).any():
            raise ValueError(f"{self.name!r} holds infinity in {table.where(infinite, columns)}.")
        missing = np.isnan(values)
        if (empty := missing.all(axis=1)).any():
            raise ValueError(f"{self.name!r} is wholly missing (NaN) in rows {listing(table.index[empty])}.")
        if missing.any() and not (self.imputes or self.absent):
            raise ValueError(
                f"{self.name!r} has missing values (NaN) in {table.where(missing, columns)}. "
                f"If those points do not exist, as past the end of a shorter curve, use {Option.ABSENT}. "
                f"If they were only not measured, use {Option.IMPUTE}."
            )


def _by_gaps(observed: Array, rows: Array) -> Iterable[list[int]]:
    """These rows, in groups that lack the same points."""
    groups = defaultdict(list)
    for row in rows:
        groups[np.isnan(observed[row]).tobytes()].append(row)
    return groups.values()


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
