"""Offsets: parts of the linear predictor that are known."""

from dataclasses import dataclass

import numpy as np

from bayesfda.arrays import Array
from bayesfda.inputs.equation import Summand
from bayesfda.inputs.scalars import finite_numbers
from bayesfda.inputs.table import Table
from bayesfda.models.base import Prior
from bayesfda.models.smoothing import Smoothing
from bayesfda.models.term_data import TermData
from bayesfda.terms.base import Context, LearnedTerm, Term


@dataclass(frozen=True)
class LearnedOffset(LearnedTerm):
    adjusts = True

    @property
    def size(self) -> int:
        return 0

    def summary(self) -> str:
        return "an offset, added to the linear predictor as it is"

    def read(self, table: Table) -> Array:
        return finite_numbers(table.complete_column(self.name), f"The offset {self.name!r}")

    def prior(self, data: TermData, smoothing: Smoothing) -> Prior:
        return Prior("", np.eye(0))

    def write_features(self, values: Array, out: Array) -> None:
        """It has none."""

    def predictor(self, values: Array, beta: Array) -> Array:
        return np.zeros(len(values))

    def offset(self, values: Array) -> Array:
        return values

    def equation(self, beta: Array, table: Table | None) -> Summand:
        return Summand({self.name: 1.0})

    def signature(self, values: Array) -> Array:
        return values[:, None]


class Offset(Term):
    """A column that is added to the linear predictor, with its coefficient fixed at 1.

    It is on the scale of the link. For counts, `Offset` of log(time) is the same model as `exposure=time`.

    Args:
        column: The column, which new data must have too.
    """

    def __init__(self, column: str) -> None:
        self.column = column

    def learn(self, table: Table, context: Context) -> LearnedOffset:
        return LearnedOffset(self.column)
