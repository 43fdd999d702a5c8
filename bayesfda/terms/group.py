"""Random intercepts and slopes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from bayesfda.arrays import Array, Matrix
from bayesfda.inputs import partitions
from bayesfda.inputs.equation import Summand
from bayesfda.inputs.levels import NEW, codes_of, levels_of
from bayesfda.inputs.scalars import finite_numbers
from bayesfda.inputs.table import Table
from bayesfda.models.base import Prior
from bayesfda.models.smoothing import Smoothing
from bayesfda.models.term_data import TermData
from bayesfda.terms.base import Context, Labels, LearnedTerm, Term, suffixed
from bayesfda.terms.covariate import Covariate


@dataclass(frozen=True)
class LearnedGroup(LearnedTerm):
    """One column a level, and a last one that no training row has: it keeps its prior, and serves new levels."""

    has_levels = True
    sort_rank = 2

    levels: tuple[Any, ...]
    eliminated: bool = field(default=False, kw_only=True)  # it is solved level by level, and its zeros are not kept

    @property
    def size(self) -> int:
        return len(self.levels) + 1

    @property
    def n_eliminable(self) -> int:
        return len(self.levels)

    def as_eliminated(self) -> Self:
        return replace(self, eliminated=True)

    def read(self, table: Table) -> Array:
        """Each row's level. New levels are numbered on from the known ones."""
        column = table.complete_column(self.grouping)
        codes = codes_of(column, self.levels)
        new = codes == NEW
        codes[new] = len(self.levels) + pd.factorize(column[new])[0]
        return codes

    def level_codes(self, values: Array) -> Array:
        return values

    def loadings(self, values: Array) -> Array:
        """What each row multiplies its level's effect by."""
        return np.ones(len(values))

    def places(self, values: Array) -> Array:
        """Each row's column."""
        return np.minimum(self.level_codes(values), len(self.levels))

    def prior(self, data: TermData, smoothing: Smoothing) -> Prior:
        description = f"N(0, σ²/λ) on each of {len(self.levels)} levels"
        return Prior.gaussian(description, sparse.eye_array(self.size, format="csc"))

    def write_features(self, values: Array, out: Array) -> None:
        out[np.arange(len(values)), self.places(values)] = self.loadings(values)

    def predictor(self, values: Array, beta: Array) -> Array:
        return beta[self.places(values)] * self.loadings(values)

    def signature(self, values: Array) -> Array:
        return values.reshape(len(values), -1)

    def is_new_level(self, values: Array) -> Array:
        return self.level_codes(values) >= len(self.levels)

    def labels(self, is_only_curve: bool) -> Labels:
        return Labels(suffixed("effect", self.name), suffixed("level", self.grouping), self.levels)

    def effect(self, beta: Any) -> Any:
        return beta[..., :-1]

    def equation(self, beta: Array, table: Table | None) -> Summand:
        """The last coefficient is that of a new level, so the others are taken against it."""
        effects = zip(self.levels, (beta[:-1] - beta[-1]).tolist(), strict=True)
        note = (
            f"An entry {self.grouping}[level] multiplies 1 in the rows of that level, and 0 in others. "
            "A level that is not listed adds nothing."
        )
        return Summand({f"{self.grouping}[{level}]": effect for level, effect in effects}, beta[-1], notes=(note,))

    def error_rows(self) -> Matrix:
        return sparse.eye_array(len(self.levels), self.size, format="csr")

    @property
    def text_columns(self) -> tuple[str, ...]:
        return (self.grouping,)


@dataclass(frozen=True)
class LearnedSlope(LearnedGroup):
    """Each level's slope along a covariate. Its values are each row's level, and its distance from the centre."""

    column: str
    covariate: str
    centre: float

    @property
    def grouping(self) -> str:
        return self.column

    def read(self, table: Table) -> Array:
        return np.column_stack([super().read(table), _slope_values(table, self.covariate) - self.centre])

    def level_codes(self, values: Array) -> Array:
        return values[:, 0].astype(int)

    def loadings(self, values: Array) -> Array:
        return values[:, 1]

    def times_squared_loading(self, number: float) -> str:
        return f"{number!r} * ({self.covariate} - {self.centre!r})^2"

    def equation(self, beta: Array, table: Table | None) -> Summand:
        slopes = super().equation(beta, table)
        coefficients = {label: -self.centre * slope for label, slope in slopes.coefficients.items()}
        coefficients |= {f"{label}:{self.covariate}": slope for label, slope in slopes.coefficients.items()}
        coefficients[self.covariate] = slopes.constant
        note = f"An entry {self.column}[level]:{self.covariate} counts only in the rows of that level."
        return Summand(coefficients, -self.centre * slopes.constant, notes=(note,))

    def summary(self) -> str:
        return (
            f"a slope along {self.covariate} for each {self.column}, independent of its intercept, "
            f"which is its effect at {self.covariate} = {self.centre:.6g}"
        )


class Group(Term):
    """A random intercept for each level of a column, b ~ N(0, σ²/λ). A new level is predicted from the population.

    Args:
        column: The column that says which subject, batch or site a row belongs to.
        slope: A column of numbers, such as time, along which each level also has a slope of its own. The slopes have
            their own λ, and are independent of the levels' effects at that column's mean. Unless another term takes
            the column, it is a covariate too, whose effect is the population's slope.
    """

    def __init__(self, column: str, slope: str | None = None) -> None:
        self.column = column
        self.slope = slope

    @property
    def clustering_column(self) -> str:
        return self.column

    def learn(self, table: Table, context: Context) -> LearnedGroup:
        levels = levels_of(table.complete_column(self.column), most=len(table))
        if len(levels) in (1, len(table)):
            reason = "one level" if len(levels) == 1 else "a different level in every row"
            raise ValueError(f"Group({self.column!r}) has {reason}, so its variance cannot be estimated.")
        return LearnedGroup(self.column, levels)


class _Slope(Group):
    """The slopes of a `Group`, as a term of their own."""

    slope: str

    @property
    def term_name(self) -> str:
        return f"{self.column}:{self.slope}"

    @property
    def claimed_columns(self) -> tuple[str, ...]:
        return self.column, self.slope

    def learn(self, table: Table, context: Context) -> LearnedSlope:
        intercepts = super().learn(table, context)
        along = _slope_values(table, self.slope)
        codes = intercepts.read(table)
        if (along == along[partitions.first_rows(codes)[codes]]).all():
            raise ValueError(
                f"{self.slope!r} does not vary within any level of Group({self.column!r}), so no level has a slope."
            )
        return LearnedSlope(self.term_name, intercepts.levels, self.column, self.slope, float(along.mean()))


def with_slopes(terms: Sequence[Term]) -> list[Term]:
    """The terms, and for each `Group` that has a slope, its levels' slopes and the population's."""
    sloped = [term for term in terms if isinstance(term, Group) and term.slope is not None]
    for group in sloped:
        if not isinstance(group.slope, str) or group.slope == group.column:
            raise ValueError(f"The slope of Group({group.column!r}) must name one other column, not {group.slope!r}.")
    slopes = [_Slope(group.column, group.slope) for group in sloped]
    claimed = {column for term in terms for column in term.claimed_columns}
    return [*terms, *slopes, *map(Covariate, sorted({each.slope for each in slopes} - claimed))]


def is_eliminated(term: LearnedTerm) -> bool:
    return isinstance(term, LearnedGroup) and term.eliminated


def _slope_values(table: Table, name: str) -> Array:
    return finite_numbers(table.complete_column(name), f"The slope {name!r}")
