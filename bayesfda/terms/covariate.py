"""Covariates: numbers or categories, with a flat prior on their effects."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.inputs.equation import Summand
from bayesfda.inputs.levels import NEW, codes_of, levels_of
from bayesfda.inputs.scalars import finite_numbers
from bayesfda.inputs.table import Table
from bayesfda.messages import listing
from bayesfda.models.base import Prior
from bayesfda.models.smoothing import Smoothing
from bayesfda.models.term_data import TermData
from bayesfda.terms.base import Context, Labels, LearnedTerm, Term


@dataclass(frozen=True)
class LearnedCovariate(LearnedTerm):
    """A numeric covariate, or a categorical one coded against its first level."""

    adjusts = True

    levels: tuple[Any, ...] | None

    @property
    def size(self) -> int:
        return 1 if self.levels is None else len(self.levels) - 1

    def read(self, table: Table) -> Array:
        column = table.complete_column(self.name)
        if self.levels is None:
            return finite_numbers(column, f"The covariate {self.name!r}")[:, None]
        codes = codes_of(column, self.levels)
        if (codes == NEW).any():
            raise ValueError(
                f"The covariate {self.name!r} has unseen categories: {listing(column[codes == NEW].unique())}, "
                f"in rows {listing(table.index[codes == NEW])}. It knows {listing(self.levels)}."
            )
        return (codes[:, None] == np.arange(1, len(self.levels))).astype(float)

    def prior(self, data: TermData, smoothing: Smoothing) -> Prior:
        """It needs no description, as the summary gives one for all the covariates."""
        return Prior("", np.eye(self.size))

    def labels(self, is_only_curve: bool) -> Labels:
        names = [self.name] if self.levels is None else [f"{self.name}[{level}]" for level in self.levels[1:]]
        return Labels("effect", "covariate", names)

    def equation(self, beta: Array, table: Table | None) -> Summand:
        if self.levels is None:
            return Summand({self.name: float(beta[0])})
        effects = zip(self.levels, [0.0, *beta.tolist()], strict=True)
        note = f"An entry {self.name}[level] multiplies 1 in the rows of that level, and 0 in others."
        return Summand({f"{self.name}[{level}]": effect for level, effect in effects}, notes=(note,))

    @property
    def text_columns(self) -> tuple[str, ...]:
        return () if self.levels is None else (self.name,)


class Covariate(Term):
    """What a column's name stands for among the terms."""

    def __init__(self, column: str) -> None:
        self.column = column

    def learn(self, table: Table, context: Context) -> LearnedCovariate:
        name = self.column
        column = table.complete_column(name)
        if column.nunique() < 2:
            raise ValueError(f"The covariate {name!r} is constant, so its effect cannot be told from the intercept.")
        if column.dtype.kind in "Mm":
            raise ValueError(f"The covariate {name!r} holds dates or durations. Convert it to numbers or categories.")
        is_numeric = column.infer_objects().dtype.kind in "fiu" or pd.api.types.infer_dtype(column) == "decimal"
        return LearnedCovariate(name, None if is_numeric else levels_of(column))


class Factor(Covariate):
    """A covariate whose values are categories, even if they are numbers or dates."""

    def learn(self, table: Table, context: Context) -> LearnedCovariate:
        return LearnedCovariate(self.column, levels_of(table.complete_column(self.column)))
