"""From a table and its outcomes to a `Fit`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.families import Family
from bayesfda.fitting import dispersion, weighting
from bayesfda.fitting.calibration import shift_of
from bayesfda.fitting.elimination import with_elimination
from bayesfda.fitting.identities import Identities, identify
from bayesfda.fitting.record import Fit, Observed, Training
from bayesfda.fitting.rows import Given, Usable, usable_rows
from bayesfda.fitting.shared_curves import Shared, training_values, with_shared_errors
from bayesfda.fitting.solving import Settings, Solution, solve
from bayesfda.fitting.uneven_rows import UnevenRows
from bayesfda.inputs.replicates import from_groups
from bayesfda.inputs.table import Table
from bayesfda.messages import warn
from bayesfda.models.sample import Sample
from bayesfda.options import Option
from bayesfda.terms.base import Context, Term
from bayesfda.terms.design import Design, TermValues
from bayesfda.terms.learning import learn_design, other_columns, refuse_outcome_as_predictor

KEPT_CURVES = 2000  # enough to describe the calibration set, and to learn how to read a Dask array


def learn(given: Given, terms: Sequence[Term], context: Context, settings: Settings) -> Fit:
    family = settings.family
    rows = usable_rows(given, family, settings.weighting)

    clustering = [term.clustering_column for term in terms if term.clustering_column is not None]
    replicates = from_groups(rows.table, clustering, rows.outcome, rows.samples, family.integer_valued)
    terms = [term for term in terms if term.clustering_column not in replicates.absorbed_groups]
    naming = {*replicates.absorbed_groups, *([given.replicates] if isinstance(given.replicates, str) else [])}
    naming -= {name for term in terms for name in term.claimed_columns}
    table, sample_names = _set_aside(rows.table, naming)

    subset = kept_rows(len(table))
    shown = table.loaded(subset) if table.is_lazy else table
    design, values = learn_design(shown, terms, context)
    as_given = np.abs(rows.outcome) if family.censored else rows.outcome
    refuse_outcome_as_predictor(design, table, getattr(given.y, "name", None), as_given)
    of_classes = hasattr(family, "classes")
    identities = identify(
        rows._replace(table=table), design, values, replicates, rows.counts_copies(family), of_classes
    )
    if given.replicates is not False:
        design, values, identities = with_shared_errors(Shared(design, values, identities), table, shown, rows.outcome)
    design = with_elimination(design, values, identities.replicates.codes, settings, table.is_lazy)
    sample = Sample(
        features=_features(design, table, values),
        outcome=family.transform(rows.outcome),
        weights=rows.weights,
        offset=rows.offset if table.is_lazy else rows.offset + design.offset(values),
        identity=identities.identity,
        copies=identities.copies,
        replicates=identities.replicates.codes,
        units=identities.units,
        trials=rows.trials,
        survey_weights=rows.survey_weights,
    )
    weighting.refuse_false_counts(sample, family, settings.weighting)

    uneven = None if table.is_lazy else UnevenRows.find(design, values, sample, settings)
    sample = uneven.weighed(design, sample, settings) if uneven else sample

    solution = solve(design, sample, settings)
    _refuse_idle_smoothing(design, solution, settings)
    shift = shift_of(design, values, sample, solution, family, rows=subset if table.is_lazy else slice(None))
    solution = replace(solution, shift=shift) if shift else solution
    variance_check = dispersion.checked(design, solution, sample, family)
    if variance_check and variance_check.excessive:
        warn(variance_check.warning)

    values = values if table.is_lazy else values.take(subset)
    kept = TermValues({term.name: term.kept(values[term]) for term in design.terms}, values.n_rows)
    others = [columns for columns in (other_columns(design, table), sample_names) if columns is not None]
    training = Training(sample, kept, pd.concat(others, axis=1) if others else None, uneven)
    observed = _observed(given, rows, identities, family)
    return Fit(design, settings, solution, observed, training, dispersion=variance_check)


def kept_rows(n_rows: int) -> slice:
    """The evenly spaced training rows of which the terms keep more than the features."""
    return slice(None, None, -(-n_rows // KEPT_CURVES))


def _set_aside(table: Table, names: set[str]) -> tuple[Table, pd.DataFrame | None]:
    """The table without the columns that only name the samples, so that no curve takes them; and those columns."""
    if not names or not isinstance(table.data, pd.DataFrame):
        return table, None
    naming = table.data.columns.isin(names)
    return Table.of(table.data.loc[:, ~naming]), table.data.loc[:, naming]


def _features(design: Design, table: Table, values: TermValues) -> Array:
    if table.is_lazy:
        return table.mapped(lambda chunk: design.features(training_values(design, chunk)), design.size)
    return design.features(values)


def _observed(given: Given, rows: Usable, identities: Identities, family: Family) -> Observed:
    return Observed(
        outcome=rows.outcome,
        name=str(getattr(given.y, "name", None) or "y"),
        index=rows.table.index,
        given_index=given.table.index,
        kept=rows.places,
        n_missing=rows.n_missing,
        units=identities.units,
        group=identities.group,
        weighted=bool(np.ptp(rows.weights) > 0),
        exposed=given.exposure is not None and family.takes_exposure,
        noun=identities.noun,
        replicates=identities.replicates if identities.replicates.sources else None,
        frequencies=rows.frequencies(family),
    )


def _refuse_idle_smoothing(design: Design, solution: Solution, settings: Settings) -> None:
    smoothing = settings.smoothing
    if smoothing.is_integrated:
        return
    for term, prior in zip(design.terms, solution.priors, strict=True):
        has_lambda = prior.rungs or prior.shaping_lambda is not None
        if has_lambda and (smoothing.criterion or term.takes_smoothing):
            return
    models = ", ".join(repr(curve.model) for curve in design.curves) or "this model"
    raise ValueError(f"{Option.SMOOTHING}{smoothing!r} does not apply to {models}, which has no penalty.")
