"""The terms that users list: curves, covariates (plain names) and groups."""

from collections.abc import Hashable, Sequence
from typing import Any

from sklearn.base import BaseEstimator


class Curve(BaseEstimator):
    """A functional term, ∫ X(t) ω(t) dt.

    Args:
        columns: A label prefix such as `"cca_"`, or a list of columns. By default, the grid-labelled columns.
        model: The prior on this ω. By default, the estimator's `model`.
        name: What the term is called in results. By default, the prefix, or `"curve"`.
        grid: The t of each column, where the labels do not give it.
        ranges: The `(start, stop)` regions of t to keep, ends included.
        preprocess: Steps such as `SNV()`, applied in order to the kept regions.
        missing: `"raise"`, or `"impute"` to complete each curve from a Gaussian model of the training curves.
    """

    def __init__(
        self,
        columns: str | Sequence[Hashable] | None = None,
        model: Any = None,
        *,
        name: str | None = None,
        grid: Any = None,
        ranges: Sequence[tuple[float, float]] | None = None,
        preprocess: Sequence[Any] = (),
        missing: str = "raise",
    ) -> None:
        self.columns = columns
        self.model = model
        self.name = name
        self.grid = grid
        self.ranges = ranges
        self.preprocess = preprocess
        self.missing = missing


class Group(BaseEstimator):
    """A random intercept for each level of a column, b ~ N(0, σ²/λ). A new level is predicted from the population.

    Args:
        column: The column that says which subject, batch or site a row belongs to.
    """

    def __init__(self, column: str) -> None:
        self.column = column


def term_name(term: Curve | Group | str) -> str:
    if isinstance(term, Curve):
        return term.name or (term.columns.strip("_-. ") if isinstance(term.columns, str) else "") or "curve"
    if isinstance(term, Group):
        return term.column
    if isinstance(term, str):
        return term
    raise TypeError(f"A term is a Curve, a Group or a column's name, not {term!r}.")
