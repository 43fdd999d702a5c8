"""Turn covariate and group columns into numbers."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.inputs.levels import NEW, codes_of, levels_of
from bayesfda.inputs.table import Table
from bayesfda.messages import listing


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
        is_numeric = column.infer_objects().dtype.kind in "fiu" or pd.api.types.infer_dtype(column) == "decimal"
        return cls(name, None if is_numeric else levels_of(column))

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
        codes = codes_of(column, self.levels)
        if (codes == NEW).any():
            raise ValueError(
                f"The covariate {self.name!r} has unseen categories: {listing(column[codes == NEW].unique())}, "
                f"in rows {listing(table.index[codes == NEW])}. It knows {listing(self.levels)}."
            )
        return (codes[:, None] == np.arange(1, len(self.levels))).astype(float)


@dataclass(frozen=True)
class GroupReader:
    """The levels of a random intercept."""

    name: str
    levels: tuple[Any, ...]

    @classmethod
    def learn(cls, name: str, table: Table) -> Self:
        levels = levels_of(_complete(table, name))
        if len(levels) in (1, len(table)):
            reason = "one level" if len(levels) == 1 else "a different level in every row"
            raise ValueError(f"Group({name!r}) has {reason}, so its variance cannot be estimated.")
        return cls(name, levels)

    def read(self, table: Table) -> Array:
        """Each row's level. New levels are numbered on from the known ones."""
        column = _complete(table, self.name)
        codes = codes_of(column, self.levels)
        new = codes == NEW
        codes[new] = len(self.levels) + pd.factorize(column[new])[0]
        return codes


def _complete(table: Table, name: str) -> pd.Series:
    column = table.column(name)
    if column.hasnans:
        raise ValueError(
            f"Column {name!r} has missing values in rows {listing(table.index[column.isna().to_numpy()])}."
        )
    return column
