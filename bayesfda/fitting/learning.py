"""From a table and its outcomes to a `Fit`."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.families import Poisson
from bayesfda.fitting import dispersion
from bayesfda.fitting.identities import identify
from bayesfda.fitting.record import Fit, Observed, Training, log_exposure
from bayesfda.fitting.solving import Settings, Solution, solve
from bayesfda.inputs.layout import Layout
from bayesfda.inputs.outcome import amounts_of, numbers_per_row, rows_with_outcomes
from bayesfda.inputs.replicates import Replicates, from_groups, given_labels
from bayesfda.inputs.table import Table
from bayesfda.inputs.terms import Curve, Group, term_name
from bayesfda.messages import warn
from bayesfda.models.base import Model
from bayesfda.models.design import Design
from bayesfda.models.sample import Sample

LEAST_ROWS = 4
KEPT_CURVES = 2000  # enough to describe the calibration set, and to learn how to read a Dask array


def learn(
    table: Table,
    y: Any,
    sample_weight: Any,
    exposure: Any,
    replicates: Any,
    *,
    terms: Sequence[Curve | Group | str],
    models: dict[str, Model],
    grid: Any,
    quadrature: str,
    settings: Settings,
) -> Fit:
    outcome = numbers_per_row(y, table, "y")
    labels = given_labels(replicates, table)
    given_index, known = table.index, rows_with_outcomes(np.isnan(outcome), table)
    weights = np.ones(len(known))
    if sample_weight is not None:
        weights = amounts_of(sample_weight, known, table, "sample_weight", zero_allowed=True)
    kept, weights, n_missing = known[weights > 0], weights[weights > 0], len(table) - len(known)
    _refuse_nothing_to_fit(outcome[kept])
    if len(kept) < len(table):
        exposure = None if exposure is None else amounts_of(exposure, kept, table, "exposure")
        labels = None if labels is None else pd.factorize(labels[kept])[0]
        table, outcome = table.take(kept), outcome[kept]
    offset = log_exposure(exposure, table, settings.family)
    family = settings.family
    family.check(outcome, table.index)

    groups = [term.column for term in terms if isinstance(term, Group)]
    found = from_groups(table, groups, outcome, labels, family.integer_valued)
    terms = [term for term in terms if not (isinstance(term, Group) and term.column in found.absorbed_groups)]
    table, sample_names = _without_sample_names(table, terms, found, replicates)

    subset = slice(None, None, -(-len(table) // KEPT_CURVES))
    layout, values = Layout.learn(table.loaded(subset) if table.is_lazy else table, terms, grid, quadrature)
    _refuse_outcome_as_predictor(getattr(y, "name", None), outcome, table, layout)
    design = Design.build(layout, values, [models[reader.name] for reader in layout.curves])
    rows = identify(table, layout, values, outcome, found, search=labels is None, count_copies=family.frequency_weights)
    _refuse_too_few_samples(rows.replicates)
    if table.is_lazy:
        features = table.mapped(lambda rows: design.features(layout.read(rows)), design.size)
    else:
        features, values = design.features(values), values.take(subset)
    codes = rows.identity, rows.copies, rows.replicates.codes, rows.units
    sample = Sample(features, family.transform(outcome), weights, offset, *codes)
    solution = solve(design, sample, settings)
    _refuse_idle_smoothing(design, solution, settings)

    weighted = bool(np.ptp(weights) > 0)
    observed = Observed(
        outcome=outcome,
        name=str(getattr(y, "name", None) or "y"),
        index=table.index,
        given_index=given_index,
        kept=kept,
        n_missing=n_missing,
        units=rows.units,
        group=rows.group,
        weighted=weighted,
        exposed=exposure is not None,
        noun=rows.noun,
        replicates=rows.replicates if rows.replicates.sources else None,
        frequencies=weights if family.frequency_weights and (weights != 1).any() else None,
    )
    curves = tuple(np.array(each.values) for each in values.curves)
    gaps = tuple(
        np.array(each.observed) if reader.imputes else None
        for reader, each in zip(layout.curves, values.curves, strict=True)
    )
    others = [columns for columns in (layout.other_columns(table), sample_names) if columns is not None]
    training = Training(sample, curves, gaps, pd.concat(others, axis=1) if others else None)
    spread = dispersion.of_counts(solution, sample) if isinstance(family, Poisson) else None
    if spread and spread.excessive:
        warn(spread.warning)
    return Fit(layout, design, settings, solution, observed, training, dispersion=spread)


def _refuse_nothing_to_fit(outcome: Array) -> None:
    if not len(outcome):
        raise ValueError("sample_weight is zero in every row.")
    if len(outcome) < LEAST_ROWS:
        raise ValueError(
            f"Too few rows: a fit needs at least {LEAST_ROWS}, and there is {len(outcome)} sample(s) to use."
        )
    if np.ptp(outcome) <= 1e-14 * np.abs(outcome[0]):
        raise ValueError(f"y is constant ({outcome[0]:g} in every row), so there is nothing to fit.")


def _without_sample_names(
    table: Table, terms: Sequence[Curve | Group | str], found: Replicates, replicates: Any
) -> tuple[Table, pd.DataFrame | None]:
    """The table without the columns that only name the samples, so that no curve takes them; and those columns."""
    names = {*found.absorbed_groups, *([replicates] if isinstance(replicates, str) else [])}
    names -= set(map(term_name, terms))
    if not names or not isinstance(table.data, pd.DataFrame):
        return table, None
    naming = table.data.columns.isin(names)
    return Table.of(table.data.loc[:, ~naming]), table.data.loc[:, naming]


def _refuse_too_few_samples(replicates: Replicates) -> None:
    if replicates.n_samples < LEAST_ROWS:
        raise ValueError(
            f"Too few samples: a fit needs at least {LEAST_ROWS}, and by {' and '.join(replicates.sources)} the "
            f"{len(replicates.codes):,} rows are replicates of {replicates.n_samples}. If they are independent, "
            "give replicates=False."
        )


def _refuse_outcome_as_predictor(name: Hashable, outcome: Array, table: Table, layout: Layout) -> None:
    suspects = [reader.name for reader in layout.covariates if reader.levels is None]
    if name is not None and any(name in table.names(reader.columns.indices) for reader in layout.curves):
        suspects.append(name)  # type: ignore[arg-type]
    for suspect in suspects if isinstance(table.data, pd.DataFrame) else ():
        if np.array_equal(table.column(suspect), outcome):
            raise ValueError(f"The outcome {suspect!r} is among the predictors. Drop it, or choose them with terms=.")


def _refuse_idle_smoothing(design: Design, solution: Solution, settings: Settings) -> None:
    smoothing, priors = settings.smoothing, solution.priors
    served = priors if not smoothing.is_given else priors[: len(design.curves)]
    if not smoothing.is_integrated and not any(prior.rungs or prior.shaping_lambda is not None for prior in served):
        models = ", ".join(repr(term.model) for term in design.curves) or "this model"
        raise ValueError(f"smoothing={smoothing!r} does not apply to {models}, which has no penalty.")
