"""From a table and its outcomes to a `Fit`."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.fitted import Fit, Observed, Training, log_exposure
from bayesfda.inputs.layout import Layout, TermValues
from bayesfda.inputs.outcome import amounts_per_row, distinct_rows, numbers_per_row
from bayesfda.inputs.table import Table
from bayesfda.inputs.terms import Curve, Group
from bayesfda.messages import counted, listing, warn
from bayesfda.models.base import Model
from bayesfda.models.design import Design
from bayesfda.models.sample import Sample, copied_rows
from bayesfda.solving import Settings, Solution, solve

LEAST_ROWS = 4
KEPT_CURVES = 2000  # enough to describe the calibration set, and to learn how to read a Dask array


def learn(
    table: Table,
    y: Any,
    sample_weight: Any,
    exposure: Any,
    *,
    terms: Sequence[Curve | Group | str],
    models: dict[str, Model],
    grid: Any,
    quadrature: str,
    settings: Settings,
) -> Fit:
    outcome = numbers_per_row(y, table, "y")
    weights = (
        np.ones(len(table)) if sample_weight is None else amounts_per_row(sample_weight, table, "sample_weight", True)
    )
    offset = log_exposure(exposure, table, settings.family)
    kept, given_index, n_missing = _usable_rows(outcome, weights, table), table.index, int(np.isnan(outcome).sum())
    if len(kept) < len(table):
        table, outcome, weights, offset = table.take(kept), outcome[kept], weights[kept], offset[kept]
    settings.family.check(outcome, table.index)

    subset = slice(None, None, -(-len(table) // KEPT_CURVES))
    layout, values = Layout.learn(table.loaded(subset) if table.is_lazy else table, terms, grid, quadrature)
    _refuse_outcome_as_predictor(getattr(y, "name", None), outcome, table, layout)
    design = Design.build(layout, values, [models[reader.name] for reader in layout.curves])
    if table.is_lazy:
        features = table.mapped(lambda rows: design.features(layout.read(rows)), design.size)
        identity = distinct_rows(*(table.numbers(reader.columns.indices) for reader in layout.curves))
        units, group = identity, None
    else:
        features, (identity, units, group) = design.features(values), _identify(layout, values)
        values = values.take(subset)
    copies = copied_rows(identity, outcome)
    sample = Sample(features, settings.family.transform(outcome), weights, offset, identity, copies, units)
    solution = solve(design, sample, settings)
    _refuse_idle_smoothing(design, solution, settings)

    name = str(getattr(y, "name", None) or "y")
    flags = bool(np.ptp(weights) > 0), exposure is not None
    observed = Observed(outcome, name, table.index, given_index, kept, n_missing, units, group, *flags)
    curves = tuple(np.array(each.values) for each in values.curves)
    gaps = tuple(
        np.array(each.observed) if reader.imputes else None
        for reader, each in zip(layout.curves, values.curves, strict=True)
    )
    training = Training(sample, curves, gaps, layout.other_columns(table))
    return Fit(layout, design, settings, solution, observed, training)


def _usable_rows(outcome: Array, weights: Array, table: Table) -> Array:
    missing = np.isnan(outcome)
    if missing.all():
        raise ValueError("y is missing (NaN) in every row.")
    if not weights.any():
        raise ValueError("sample_weight is zero in every row.")
    kept = np.flatnonzero(~missing & (weights > 0))
    if len(kept) < LEAST_ROWS:
        raise ValueError(f"Too few rows: a fit needs at least {LEAST_ROWS}, and there is {len(kept)} sample(s) to use.")
    if np.ptp(outcome[kept]) <= 1e-14 * np.abs(outcome[kept[0]]):
        raise ValueError(f"y is constant ({outcome[kept[0]]:g} in every row), so there is nothing to fit.")
    if missing.any():
        warn(f"Left out {counted(int(missing.sum()), 'row')} with no outcome (NaN): {listing(table.index[missing])}.")
    return kept


def _identify(layout: Layout, values: TermValues) -> tuple[Array, Array, str | None]:
    """Codes for identical rows, and for the rows held out together: the coarsest group, or else equal curves."""
    identity = curves = distinct_rows(values.covariates[:, :0], *(each.values for each in values.curves))
    if layout.covariates or layout.groups:
        identity = distinct_rows(*(codes[:, None] for codes in (curves, *values.groups)), values.covariates)
    if not layout.groups:
        return identity, curves if values.curves else np.arange(len(curves)), None
    coarsest = int(np.argmin([len(group.levels) for group in layout.groups]))
    return identity, pd.factorize(values.groups[coarsest])[0], layout.groups[coarsest].name


def _refuse_outcome_as_predictor(name: Hashable, outcome: Array, table: Table, layout: Layout) -> None:
    suspects = [reader.name for reader in layout.covariates if reader.levels is None]
    if name is not None and any(name in table.names(reader.columns.indices) for reader in layout.curves):
        suspects.append(name)  # type: ignore[arg-type]
    for suspect in suspects if isinstance(table.data, pd.DataFrame) else ():
        if np.array_equal(table.column(suspect), outcome):
            raise ValueError(f"The outcome {suspect!r} is among the predictors. Drop it, or choose them with terms=.")


def _refuse_idle_smoothing(design: Design, solution: Solution, settings: Settings) -> None:
    smoothing, priors = settings.smoothing, solution.priors
    served = priors if isinstance(smoothing, str) else priors[: len(design.curves)]
    if smoothing != "bayes" and not any(prior.rungs or prior.shaping_lambda is not None for prior in served):
        models = ", ".join(repr(term.model) for term in design.curves) or "this model"
        raise ValueError(f"smoothing={smoothing!r} does not apply to {models}, which has no penalty.")
