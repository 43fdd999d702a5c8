"""A curve by a factor: one term for each level, which sees only that level's rows."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.inputs.curves import Curves
from bayesfda.inputs.equation import Summand
from bayesfda.inputs.levels import NEW, codes_of, levels_of
from bayesfda.inputs.table import Table
from bayesfda.messages import listing
from bayesfda.terms.base import Labels, Learned, suffixed
from bayesfda.terms.curve import LearnedCurve

LEAST_ROWS = 4  # of a level
MOST_LEVELS = 20  # each has a λ of its own to integrate over


class Level(NamedTuple):
    column: str
    levels: tuple[Any, ...]
    place: int  # among those
    average: Array  # of the features of all training curves


@dataclass(frozen=True)
class MarkedCurves:
    """Every row's curve, and whether the row is of the level."""

    curves: Curves
    is_member: Array

    @property
    def values(self) -> Array:
        return self.curves.values

    def __len__(self) -> int:
        return len(self.is_member)

    def __getitem__(self, rows: slice | Array) -> Self:
        return type(self)(self.curves[rows], self.is_member[rows])


@dataclass(frozen=True)
class LevelCurve(LearnedCurve):
    """∫ (X − X̄) ω in the level's rows, and zero in others. The levels' intercepts thus compare them at the mean X̄."""

    is_of_one_level = True

    by: Level

    @classmethod
    def of(cls, whole: LearnedCurve, by: Level) -> Self:
        shared = {field.name: getattr(whole, field.name) for field in fields(whole)}
        shared["name"] = f"{whole.reader.name}[{by.levels[by.place]}]"
        return cls(**shared, by=by)

    @property
    def order(self) -> tuple[str, int]:
        return self.reader.name, self.by.place

    def summary(self) -> str:
        own_rows = f"where {self.by.column} is {listing([self.by.levels[self.by.place]])}"
        return f"{own_rows}: {'as above' if self.by.place else super().summary()}"

    def read(self, table: Table) -> Any:
        return MarkedCurves(super().read(table), self.applies_to(table))

    def applies_to(self, table: Table) -> Array:
        """A level that training lacked is refused by the covariate that gives the intercepts."""
        return codes_of(table.complete_column(self.by.column), self.by.levels) == self.by.place

    def write_features(self, values: Any, out: Array) -> None:
        super().write_features(values.curves, out)
        out -= self.by.average
        out[~values.is_member] = 0

    def predictor(self, values: Any, beta: Array) -> Array:
        return (super().predictor(values.curves, beta) - self.by.average @ beta) * values.is_member

    def input_variance(self, values: Any, drawn_beta: Callable[[], Array]) -> Array:
        return super().input_variance(values.curves, drawn_beta) * values.is_member

    def model_errors(self, values: Any, drawn_beta: Array) -> Array:
        return super().model_errors(values.curves, drawn_beta) * values.is_member[:, None]

    def equation(self, beta: Array, table: Table | None) -> Summand:
        level = f"{self.by.column}[{self.by.levels[self.by.place]}]"
        whole = super().equation(beta, table).prefixed(level)
        note = f"An entry {self.by.column}[level]:column counts only in the rows of that level."
        return replace(
            whole,
            indicators={level: whole.constant - float(self.by.average @ beta)},
            constant=0.0,
            notes=(*whole.notes, note),
        )

    def kept(self, values: Any) -> Any:
        return MarkedCurves(super().kept(values.curves), values.is_member.copy())

    def labels(self, is_only_curve: bool) -> Labels:
        along = "t" if is_only_curve else suffixed("t", self.reader.name)
        return Labels(suffixed("omega", self.name), along, self.basis.grid.points)


class Split(NamedTuple):
    """The terms of one `Curve(by=column)`."""

    name: str
    column: str
    levels: tuple[Any, ...]
    curves: tuple[LearnedCurve, ...]

    def of_level(self, level: Any) -> LearnedCurve:
        place = codes_of(pd.Series([level], name=self.column), self.levels)[0] if pd.notna(level) else NEW
        if place == NEW:
            raise ValueError(f"{self.column!r} has no level {level!r}. It has {listing(self.levels, MOST_LEVELS)}.")
        return self.curves[place]


def split_by_level(whole: Learned, column: pd.Series) -> list[Learned]:
    """The levels share what was learned from all rows: the grid, the imputation and the preprocessing."""
    curve, curves = whole
    assert isinstance(curve, LearnedCurve)
    name = str(column.name)
    levels = levels_of(column)
    codes = codes_of(column, levels)
    _check_levels(name, levels, np.bincount(codes))
    features = np.zeros((len(codes), curve.size))
    curve.write_features(curves, features)
    average = features.mean(axis=0)
    return [
        Learned(LevelCurve.of(curve, Level(name, levels, place, average)), MarkedCurves(curves, codes == place))
        for place in range(len(levels))
    ]


def _check_levels(name: str, levels: tuple[Any, ...], counts: Array) -> None:
    if not 2 <= len(levels) <= MOST_LEVELS:
        raise ValueError(f"by={name!r} needs a column with 2 to {MOST_LEVELS} levels, and it has {len(levels):,}.")
    if rare := [level for level, count in zip(levels, counts, strict=True) if count < LEAST_ROWS]:
        raise ValueError(
            f"by={name!r} needs {LEAST_ROWS} rows a level to estimate its ω, and {listing(rare)} has fewer. "
            "Merge the level with another, or leave its rows out."
        )
