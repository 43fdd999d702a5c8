"""Random intercepts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bayesfda.arrays import Array, Matrix
from bayesfda.inputs.levels import NEW, codes_of, levels_of
from bayesfda.inputs.table import Table
from bayesfda.models.base import Prior
from bayesfda.models.smoothing import Smoothing
from bayesfda.models.term_data import TermData
from bayesfda.terms.base import Context, Labels, LearnedTerm, Term, suffixed


@dataclass(frozen=True)
class LearnedGroup(LearnedTerm):
    """One column a level, and a last one that no training row has: it keeps its prior, and serves new levels."""

    has_levels = True
    sort_rank = 2

    levels: tuple[Any, ...]

    @property
    def size(self) -> int:
        return len(self.levels) + 1

    def read(self, table: Table) -> Array:
        """Each row's level. New levels are numbered on from the known ones."""
        column = table.complete_column(self.name)
        codes = codes_of(column, self.levels)
        new = codes == NEW
        codes[new] = len(self.levels) + pd.factorize(column[new])[0]
        return codes

    def prior(self, data: TermData, smoothing: Smoothing) -> Prior:
        description = f"N(0, σ²/λ) on each of {len(self.levels)} levels"
        return Prior.gaussian(description, sparse.eye_array(self.size, format="csc"))

    def write_features(self, values: Array, out: Array) -> None:
        out[np.arange(len(values)), self._places(values)] = 1

    def predictor(self, values: Array, beta: Array) -> Array:
        return beta[self._places(values)]

    def signature(self, values: Array) -> Array:
        return values[:, None]

    def level_codes(self, values: Array) -> Array:
        return values

    def is_new_level(self, values: Array) -> Array:
        return values >= len(self.levels)

    def new_level_shift(self, values: Array, beta: Array, drawn_effect: Callable[[int], Array]) -> Array:
        """All new levels share the last column. The first keeps its effect, and the others swap it for their own."""
        shift = np.zeros((len(beta), len(values)))
        for level in np.unique(values[values > len(self.levels)]).tolist():
            shift[:, values == level] = (drawn_effect(level) - beta[:, -1])[:, None]
        return shift

    def labels(self, is_only_curve: bool) -> Labels:
        return Labels(suffixed("effect", self.name), suffixed("level", self.name), self.levels)

    def effect(self, beta: Any) -> Any:
        return beta[..., :-1]

    def error_rows(self) -> Matrix:
        return sparse.eye_array(len(self.levels), self.size, format="csr")

    @property
    def text_columns(self) -> tuple[str, ...]:
        return (self.name,)

    def _places(self, values: Array) -> Array:
        return np.minimum(values, len(self.levels))


class Group(Term):
    """A random intercept for each level of a column, b ~ N(0, σ²/λ). A new level is predicted from the population.

    Args:
        column: The column that says which subject, batch or site a row belongs to.
    """

    def __init__(self, column: str) -> None:
        self.column = column

    @property
    def clustering_column(self) -> str:
        return self.column

    def learn(self, table: Table, context: Context) -> LearnedGroup:
        levels = levels_of(table.complete_column(self.column))
        if len(levels) in (1, len(table)):
            reason = "one level" if len(levels) == 1 else "a different level in every row"
            raise ValueError(f"Group({self.column!r}) has {reason}, so its variance cannot be estimated.")
        return LearnedGroup(self.column, levels)
