"""From the terms that users list, and the training table, to a design."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.inputs.grid import QUADRATURES
from bayesfda.inputs.table import Table
from bayesfda.linalg import independent_columns
from bayesfda.messages import listing
from bayesfda.terms.base import Context, Learned, Term
from bayesfda.terms.by_level import split_by_level
from bayesfda.terms.covariate import Covariate, Factor
from bayesfda.terms.curve import Curve
from bayesfda.terms.design import Design, TermValues
from bayesfda.terms.group import with_slopes


class LearnedDesign(NamedTuple):
    design: Design
    values: TermValues  # of the training rows


def as_terms(listed: Any) -> list[Term]:
    """From the option `terms`, in which a column's name stands for a covariate."""
    if listed is None:
        return [Curve()]
    if not isinstance(listed, list | tuple) or not listed:
        raise ValueError(f"terms must be a list such as [Curve(), 'age', Group('subject')], not {listed!r}.")
    for term in listed:
        if not isinstance(term, Term | str):
            raise TypeError(f"A term is a Curve, a Group or a column's name, or else a Term; not {term!r}.")
    return with_slopes([Covariate(term) if isinstance(term, str) else term for term in listed])


def with_resampling(listed: Any) -> list[Term | str]:
    """The option `terms`, with `Resample()` among the steps of each curve."""
    return [term.resampling() if isinstance(term, Term) else term for term in listed or [Curve()]]


def learn_design(table: Table, terms: Sequence[Term], context: Context) -> LearnedDesign:
    _check_options(terms, context)
    terms = sorted(_with_intercepts_of_levels(terms), key=lambda term: (not term.claimed_columns, term.term_name))
    claimed = dict.fromkeys(name for term in terms for name in term.claimed_columns)
    context = context._replace(claimed=tuple(claimed))
    learned = [each for term in terms for each in _learned(term, table, context)]
    _refuse_repeated_names([each.term.name for each in learned])

    spare = np.ones(table.width, dtype=bool)
    for each in learned:
        spare[each.term.used_columns()] = False
    unused = [str(name) for name in table.names(np.flatnonzero(spare)) if name not in context.claimed]
    design = Design.of([each.term for each in learned], context.claimed, unused)
    values = TermValues({each.term.name: each.values for each in learned}, len(table))
    _refuse_collinear_covariates(design, values)
    return LearnedDesign(design, values)


def other_columns(design: Design, table: Table) -> pd.DataFrame | None:
    """The training columns outside every curve, which `groups=` may name later."""
    if not isinstance(table.data, pd.DataFrame) or not (design.unused or design.claimed):
        return None
    in_curves = [index for term in design.terms for index in term.used_columns()]
    return table.data.iloc[:, np.delete(np.arange(table.width), in_curves)].copy()


def refuse_outcome_as_predictor(design: Design, table: Table, name: Hashable, outcome: Array) -> None:
    """A claimed column may be the outcome under any name. Of a curve's many columns, only its namesake is read."""
    if not isinstance(table.data, pd.DataFrame):
        return
    in_curves = [label for term in design.terms for label in table.names(term.used_columns()) if label == name]
    as_levels = {column for term in design.terms for column in term.text_columns}
    for label in [*in_curves, *(column for column in design.claimed if column not in as_levels)]:
        if np.array_equal(table.column(label), outcome):
            raise ValueError(f"The outcome {label!r} is among the predictors. Drop it, or choose them with terms=.")


def _check_options(terms: Sequence[Term], context: Context) -> None:
    if context.quadrature not in QUADRATURES:
        raise ValueError(f"quadrature must be one of {listing(QUADRATURES)}, not {context.quadrature!r}.")
    _refuse_repeated_names([term.term_name for term in terms])
    curves = [term for term in terms if isinstance(term, Curve)]
    if context.model is not None and all(curve.model is not None for curve in curves):
        raise ValueError(f"model={context.model!r} does not apply: no Curve is left without a model of its own.")
    if context.grid is not None and all(curve.grid is not None for curve in curves):
        raise ValueError("grid= does not apply: every curve has a grid of its own.")


def _refuse_repeated_names(names: list[str]) -> None:
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise ValueError(f"Several terms are called {listing(repeated)}. Give each its own name, as Curve(name=) does.")


def _with_intercepts_of_levels(terms: Sequence[Term]) -> list[Term]:
    """Without an intercept of its own, a level's ω would have to explain its mean outcome too."""
    columns = [term.by for term in terms if isinstance(term, Curve) and term.by is not None]
    others = [term for term in terms if not (isinstance(term, Covariate) and term.column in columns)]
    for column in columns:
        if not isinstance(column, str):
            raise TypeError(f"by must be the name of one column, not {column!r}.")
        if column in [term.term_name for term in others]:
            raise ValueError(f"by={column!r} gives each level an intercept, so no other term may be called {column!r}.")
    return [*others, *map(Factor, dict.fromkeys(columns))]


def _learned(term: Term, table: Table, context: Context) -> list[Learned]:
    whole = term.learn_and_read(table, context)
    if isinstance(term, Curve) and term.by is not None:
        return split_by_level(whole, table.complete_column(term.by))
    return [whole]


def _refuse_collinear_covariates(design: Design, values: TermValues) -> None:
    covariates = [term for term in design.terms if term.adjusts]
    if not covariates:
        return
    independent = independent_columns(Design.of(covariates).features(values))
    if not independent.all():
        effect = design.effects[int(independent.argmin())]
        raise ValueError(
            f"The covariate {effect!r} is constant or collinear with others, so it has no effect of its own."
        )
