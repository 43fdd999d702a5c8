"""Which rows, new or fitted, lie outside the set of curves that a fit was calibrated on."""

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.assessment.screen import CalibrationSet
from bayesfda.fitting.learning import kept_rows
from bayesfda.fitting.record import Fit
from bayesfda.inputs.table import Table

MOST_SCANS = 10  # more rows than this with one id are one sample only if they were found to be replicates


def calibration_set(fit: Fit, index: int) -> CalibrationSet:
    curve = fit.design.curves[index]

    def learn() -> CalibrationSet:
        curves = fit.data("outliers()").kept[curve]
        return CalibrationSet.learn(curves.values, _samples(fit)[kept_rows(len(fit.observed.index))])

    return fit.findings.screens.get(curve.name) or fit.remembered(f"calibration {index}", learn)


def outliers(fit: Fit, table: Table, term: str | None) -> pd.DataFrame:
    indices = _curve_indices(fit, term)
    checks = [calibration_set(fit, index).check(fit.design.curves[index].read(table).values) for index in indices]
    return pd.DataFrame({name: np.max([check[name] for check in checks], axis=0) for name in checks[0]}, table.index)


def have_fitted_curves(fit: Fit, table: Table) -> Array:
    """Which rows have only curves that the fit knows again: those of its training rows, or of its last update."""
    curves = fit.design.curves
    if not curves:
        return np.zeros(len(table), bool)
    places = [calibration_set(fit, index).places(curves[index].read(table).values) for index in _curve_indices(fit)]
    return np.min(places, axis=0) >= 0


def are_fitted_rows(fit: Fit, table: Table, outcome: Array) -> Array:
    """Which rows have such curves, and an outcome that the fit holds too."""
    return have_fitted_curves(fit, table) & np.isin(outcome, fit.observed.outcome)


def _curve_indices(fit: Fit, term: str | None = None) -> list[int]:
    """The levels of one curve read it alike, so the first stands for all."""
    names = fit.design.curve_names if term is None and fit.design.curves else [term]
    return [fit.design.curve_index(fit.design.named_curves(name)[0].name) for name in names]


def outlying_rows(fit: Fit) -> pd.Index:
    """The labels of the training rows that `outliers` flags, farthest first.

    Of more than 2,000 rows, only the evenly spaced ones whose curves the fit keeps are looked at. A saved file that
    holds no figures for its training rows gives none.
    """
    labels = fit.observed.index[kept_rows(len(fit.observed.index))]
    farthest = np.zeros(len(labels))
    for index in range(len(fit.design.curves)):
        if judged := calibration_set(fit, index).judged:
            farthest = np.max([farthest, judged.leverage, judged.spectral_residual], axis=0)
    order = np.argsort(-farthest, kind="stable")
    return labels[order[farthest[order] > 1]]


def _samples(fit: Fit) -> Array:
    """Codes for the rows that must not vouch for each other.

    They are those held out together, unless these are batches or sites: a few of them cannot say what is normal.
    """
    observed = fit.observed
    if observed.group is None and np.bincount(observed.units).max() <= MOST_SCANS:
        return observed.units
    return observed.replicates.codes if observed.replicates else np.arange(len(observed.units))
