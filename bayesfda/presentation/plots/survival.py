"""Survival curves: those that a fit predicts, and those that its held-out rows had."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayesfda.answers.estimator import FittedEstimator
from bayesfda.arrays import Array
from bayesfda.assessment.survival import SurvivalValidation
from bayesfda.inputs.table import Table
from bayesfda.presentation.plots.canvas import BLUE, GREY, ORANGE, OTHERS, brief, legend, percent, prepared
from bayesfda.results import survival

COLOURS = (BLUE, *OTHERS)
THIRDS = {"lowest third": BLUE, "middle third": GREY, "highest third": ORANGE}
POINTS = 101


def plot_survival(estimator: FittedEstimator, X: Any, prob: float = 0.95, ax: Axes | None = None) -> Axes:
    """The predicted survival curves of a few rows, with their bands, up to the longest follow-up."""
    fit = estimator._fitted
    table = Table.of(X)
    if not fit.family.censored:
        raise ValueError("Only a FunctionalSurvival has survival curves.")
    if len(table) > len(COLOURS):
        raise ValueError(f"X has {len(table):,} rows, and at most {len(COLOURS)} curves can be told apart. Pick some.")
    times = np.linspace(0, np.abs(fit.observed.outcome).max(), POINTS)
    curves = survival.curves(fit, table, times, prob)
    ax = _survival_axes(ax, estimator, f"With {percent(prob)} bands")
    lines = {}
    for row, (label, colour) in enumerate(zip(table.index, COLOURS, strict=False)):
        curve = curves.isel(obs=row)
        ax.fill_between(times, curve["lower"], curve["upper"], color=colour, alpha=0.15, linewidth=0)
        (lines[brief(label)],) = ax.plot(times, curve["mean"], color=colour)
    legend(ax, lines, columns=4)
    return ax


def plot_risk_groups(estimator: FittedEstimator, validation: SurvivalValidation, ax: Axes | None) -> Axes:
    """The Kaplan–Meier curve of each third of the rows, by their held-out hazard."""
    rows = validation.predictions.sort_values("predicted")
    ax = _survival_axes(ax, estimator, f"By held-out hazard; concordance {validation.concordance:.3f}")
    lines = {}
    for (name, colour), third in zip(THIRDS.items(), np.array_split(np.arange(len(rows)), len(THIRDS)), strict=True):
        curve = kaplan_meier(rows.iloc[third])
        (lines[name],) = ax.step([0, *curve.index], [1, *curve], where="post", color=colour)
    legend(ax, lines)
    return ax


def kaplan_meier(rows: pd.DataFrame) -> pd.Series:
    """The share that outlives each distinct time."""
    weights: Array = np.broadcast_to(rows.get("weight", 1.0), len(rows))
    totals = pd.DataFrame({"events": weights * rows["event"], "rows": weights}).groupby(rows["time"].to_numpy()).sum()
    at_risk = totals["rows"].iloc[::-1].cumsum().iloc[::-1]
    return (1 - totals["events"] / at_risk).cumprod()


def _survival_axes(ax: Axes | None, estimator: FittedEstimator, title: str) -> Axes:
    ax = prepared(ax, brief(estimator._fitted.observed.name), "Survival", title)
    ax.margins(x=0.01)
    return ax
