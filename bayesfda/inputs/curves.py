"""Turn a table's columns into complete, preprocessed curves, the same way in training and in prediction."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from bayesfda.arrays import Array
from bayesfda.inputs.columns import Columns, Selector
from bayesfda.inputs.grid import Grid, checked_points
from bayesfda.inputs.imputation import CurveDistribution
from bayesfda.inputs.irregular import common_grid, regrid
from bayesfda.inputs.periods import names_periods
from bayesfda.inputs.preprocessing.base import Layout, LearnedStep, Step, naming_rows
from bayesfda.inputs.preprocessing.chain import brief_name, learn_steps
from bayesfda.inputs.preprocessing.resample import LearnedResample, Resample
from bayesfda.inputs.preprocessing.resampling import Resampling, is_averaged
from bayesfda.inputs.ranges import checked_ranges, range_of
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

    def __getitem__(self, rows: slice | Array) -> Self:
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
    irregular: bool  # subjects have grids of their own, which are moved onto `entry`
    grid: Grid  # of the curves that the model sees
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
        ranges = checked_ranges(curve.ranges, points)
        kept = range_of(points, ranges) >= 0
        shared = common_grid(table.numbers(columns.indices[kept]), points[kept]) if imputes else None
        used = points[kept] if shared is None else shared[range_of(shared, ranges) >= 0]
        on_grid = Grid.build(used, quadrature, None if ranges is None else range_of(used, ranges))

        steps = [step.within(points, kept) if isinstance(step, Resample) else step for step in curve.preprocess]
        if steps and isinstance(steps[0], Resample) and not (imputes or curve.noisy):
            # Each table is then read straight onto the new grid, and need cover no more than that.
            target = steps[0].target(Layout(used, on_grid.segments))
            on_grid = Grid.build(target.points, quadrature, target.segments)
            steps[0] = Resample()
        reader = cls(curve.name, columns, points, given is not None, ranges, imputes, shared is not None, on_grid)
        reader = replace(reader, absent=curve.missing == "absent")
        if any(isinstance(step, Resample) for step in steps):
            reader = reader.resampling()

        observed = reader._observe(table, columns.indices, points)
        reader = replace(reader, distribution=_distribution(curve, observed, used))
        with naming_rows(table.index):
            chain = learn_steps(steps, reader.completed(observed), reader.entry)
        if chain.layout.points is not on_grid.points:
            on_grid = Grid.build(chain.layout.points, quadrature, chain.layout.segments)
        names = tuple(map(brief_name, curve.preprocess))
        return replace(reader, grid=on_grid, steps=chain.steps, step_names=names), Curves(observed, chain.values)

    @property
    def resamples(self) -> bool:
        """Whether it takes tables on other grids."""
        return any(isinstance(step, LearnedResample) for step in self.steps)

    @property
    def entry(self) -> Layout:
        """The grid that a table's columns are lined up with, before imputation and the steps."""
        sources = (step.source for step in self.steps if isinstance(step, LearnedResample))
        return next(sources, Layout(self.grid.points, self.grid.segments))

    @cached_property
    def _averages_on_entry(self) -> bool:
        """Whether the entry grid's values are averages, so that a table on that very grid does not hold them."""
        return self.resamples and self.has_grid and not self.imputes and is_averaged(self.points, self.entry)

    def resampling(self) -> Self:
        """As if its first step were `Resample()`."""
        if self.resamples:
            return self
        if self.absent:
            raise ValueError(f"{self.name!r} cannot be resampled, since it was fitted with {Option.ABSENT}.")
        first = LearnedResample(self.entry, self.entry)
        return replace(self, steps=(first, *self.steps), step_names=(repr(Resample()), *self.step_names))

    @property
    def counts_periods(self) -> bool:
        """Whether each point is a whole lag, day or the like, as its label says, and so no end has half a cell."""
        points = self.grid.points
        labelled = self.columns.positions
        if labelled is None or not np.array_equal(points, labelled[range_of(labelled, self.ranges) >= 0]):
            return False
        return names_periods(self.columns.prefix, self.columns.unit, points)

    def summed(self) -> Self:
        """With the weights of a plain sum."""
        return replace(self, grid=Grid.build(self.grid.points, "sum", self.grid.segments))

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
        observed = self._observe(table, *self.find(table, taken))
        with naming_rows(table.index):
            return Curves(observed, self._preprocess(self.completed(observed)))

    def find(self, table: Table, taken: Collection[Hashable]) -> tuple[Array, Array]:
        """The curve's columns in a table, and their t."""
        columns, positions = self.columns.find(table, taken, any_grid=self.resamples)
        return columns, self.points if positions is None else self._points_at(checked_points(positions, len(columns)))

    def lined_up(self, points: Array) -> Array | None:
        """The place among `points` of each point of the entry grid, or −1. None if they must be resampled."""
        if self._averages_on_entry:
            return None
        wanted = self.entry.points
        kept = np.flatnonzero(range_of(points, self.ranges) >= 0)
        if np.array_equal(points[kept], wanted):
            return kept
        found = match_positions(wanted, points[kept]) if len(kept) else np.full(len(wanted), -1)
        lacking = wanted[found < 0]
        extra = np.delete(points[kept], found[found >= 0])
        if len(kept) and not len(extra) and (not len(lacking) or self.imputes or self.absent):
            return np.where(found >= 0, kept[found], -1)
        if self.resamples and (self.has_grid or np.array_equal(np.sort(points), self.points)):
            return None
        faults = [f"{what} t = {listing(t)}" for what, t in (("lacks", lacking), ("adds", extra)) if len(t)]
        advice = f" To take other grids, use {Option.RESAMPLE}." if self.has_grid and not self.absent else ""
        raise ValueError(f"X is not on the grid that {self.name!r} was fitted on: it {' and '.join(faults)}.{advice}")

    def completed(self, observed: Array) -> Array:
        return self.existing(self.distribution.complete(observed) if self.distribution else observed, observed)

    def existing(self, values: Array, observed: Array) -> Array:
        """With zero at any absent points."""
        return np.where(np.isnan(observed), 0.0, values) if self.absent else values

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
        # A wider table may hold the same points, rounded otherwise, and they must fall in the same ranges.
        found = match_positions(self.points, positions)
        points = positions.copy()
        if (found[range_of(self.points, self.ranges) >= 0] >= 0).all():
            points[found[found >= 0]] = self.points[found >= 0]
        return points

    def _observe(self, table: Table, columns: Array, points: Array) -> Array:
        """The values of these columns, on the entry grid."""
        if self.irregular:
            kept = range_of(points, self.ranges) >= 0
            return regrid(self._numbers(table, columns[kept]), points[kept], self.entry.points)
        places = self.lined_up(points)
        if places is None:
            return self._resampled(table, columns, points)
        values = self._numbers(table, columns[places[places >= 0]])
        if values.shape[1] == len(places):
            return values
        observed = np.full((len(values), len(places)), np.nan)
        observed[:, places >= 0] = values
        return observed

    def _resampled(self, table: Table, columns: Array, points: Array) -> Array:
        """A point is missing if any that it draws on is."""
        resampling = Resampling.between(points, self.entry, repr(self.name), trained_on=self.points)
        observed = resampling.of_used(self._numbers(table, columns[resampling.used]))
        if self.imputes and (empty := np.isnan(observed).all(axis=1)).any():
            raise ValueError(f"{self.name!r} has too many gaps to be resampled in rows {listing(table.index[empty])}.")
        return observed

    def _numbers(self, table: Table, columns: Array) -> Array:
        values = table.numbers(columns)
        with np.errstate(all="ignore"):
            finite = np.isfinite(values @ np.ones(len(columns))).all()  # one fast pass
        if not finite:
            self._check_cells(values, table, columns)
        return values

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


def _distribution(curve: CurveOptions, observed: Array, points: Array) -> CurveDistribution | None:
    """A model of the training curves, if they have gaps to fill or noise to take out."""
    if curve.noisy and len(points) < FEWEST_NOISY_POINTS:
        raise ValueError(
            f"Noise cannot be told from the curve itself on fewer than {FEWEST_NOISY_POINTS} points, "
            f"and {curve.name!r} has {len(points)}."
        )
    if curve.noisy or curve.missing == "impute":
        return CurveDistribution.learn(observed, points, bool(curve.noisy))
    return None
