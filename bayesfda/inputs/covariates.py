"""Turn covariate and group columns into numbers."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.inputs.table import Table
from bayesfda.messages import listing

MOST_LEVELS = 3000  # a level is a dense column, and their SVD takes cubic time


@dataclass(frozen=True)
class CovariateReader:
    """A numeric covariate, or a categorical one coded against its first level."""

    name: str
    levels: tuple[Any, ...] | None

    @classmethod
    def learn(cls, name: str, table: Table) -> Self:
        column = _complete(table, name)
        if column.nunique() < 2:
            raise ValueError(f"The covariate {name!r} is constant, so its effect cannot be told from the intercept.")
        if column.dtype.kind in "Mm":
            raise ValueError(f"The covariate {name!r} holds dates or durations. Convert it to numbers or categories.")
        return cls(name, None if column.infer_objects().dtype.kind in "fiu" else _levels(column))

    @property
    def effects(self) -> list[str]:
        return [self.name] if self.levels is None else [f"{self.name}[{level}]" for level in self.levels[1:]]

    def read(self, table: Table) -> Array:
        column = _complete(table, self.name)
        if self.levels is None:
            values = pd.to_numeric(column, errors="coerce").to_numpy(float)
            if (bad := ~np.isfinite(values)).any():
                raise ValueError(
                    f"The covariate {self.name!r} is not a finite number in rows {listing(table.index[bad])}."
                )
            return values[:, None]
        codes = _codes(column, self.levels)
        if (codes < 0).any():
            raise ValueError(
                f"The covariate {self.name!r} has unseen categories: {listing(column[codes < 0].unique())}, "
                f"in rows {listing(table.index[codes < 0])}. It knows {listing(self.levels)}."
            )
        return (codes[:, None] == np.arange(1, len(self.levels))).astype(float)


@dataclass(frozen=True)
class GroupReader:
    """The levels of a random intercept."""

    name: str
    levels: tuple[Any, ...]

    @classmethod
    def learn(cls, name: str, table: Table) -> Self:
        levels = _levels(_complete(table, name))
        if len(levels) in (1, len(table)):
            reason = "one level" if len(levels) == 1 else "a different level in every row"
            raise ValueError(f"Group({name!r}) has {reason}, so its variance cannot be estimated.")
        return cls(name, levels)

    def read(self, table: Table) -> Array:
        """Each row's level. New levels are numbered on from the known ones."""
        column = _complete(table, self.name)
        codes = _codes(column, self.levels)
        new = codes < 0
        codes[new] = len(self.levels) + pd.factorize(column[new])[0]
        return codes


def _complete(table: Table, name: str) -> pd.Series:
    column = table.column(name)
    if column.hasnans:
        raise ValueError(
            f"Column {name!r} has missing values in rows {listing(table.index[column.isna().to_numpy()])}."
        )
    return column


def _levels(column: pd.Series) -> tuple[Any, ...]:
    """The values that occur, in a categorical's own order or else sorted."""
    levels = pd.Categorical(column).remove_unused_categories().categories.tolist()
    if len(levels) > MOST_LEVELS:
        raise ValueError(f"Column {column.name!r} has {len(levels):,} levels; the limit is {MOST_LEVELS:,}.")
    spelt = {_spelling(level): level for level in levels}
    return tuple(level if isinstance(level, str | int | float) else spelling for spelling, level in spelt.items())


def _codes(column: pd.Series, levels: tuple[Any, ...]) -> Array:
    """Each value's place among the levels, or −1."""
    codes, values = pd.factorize(column)
    places = {_spelling(level): place for place, level in enumerate(levels)}
    return np.array([places.get(_spelling(value), -1) for value in values.tolist()])[codes]


def _spelling(value: Any) -> str:
    """Subject 7 is the same whether a file gives 7, 7.0 or "007", and a day whether it gives a date or text."""
    if isinstance(value, str):
        return value.lstrip("0") or "0" if value.isdecimal() else value
    if isinstance(value, int | float) and float(value).is_integer():
        return str(int(value))
    return str(value).removesuffix(" 00:00:00")
