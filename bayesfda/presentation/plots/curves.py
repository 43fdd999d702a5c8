"""The curves themselves, and how far each lies from those that a model was calibrated on."""

from itertools import cycle, islice
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from bayesfda.answers.estimator import FittedEstimator
from bayesfda.inputs.outcome import per_row
from bayesfda.inputs.table import Table
from bayesfda.messages import listing
from bayesfda.presentation.plots.canvas import (
    BLUE,
    GREY,
    ORANGE,
    OTHERS,
    along_t,
    brief,
    dots,
    legend,
    literal,
    prepared,
)
from bayesfda.presentation.plots.labels import t_label
from bayesfda.presentation.plots.names import name_worst

MOST_CURVES = 300


def plot_curves(
    estimator: FittedEstimator,
    X: Any,
    y: Any = None,
    term: str | None = None,
    centred: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Up to 300 curves as the model sees them, coloured by `y`. If `centred`, their mean is subtracted."""
    if not isinstance(estimator, FittedEstimator):
        raise TypeError("The curves are drawn as a fit sees them, so give the fit first: plot_curves(fit, X, y).")
    fit = estimator._fitted
    table = Table.of(X)
    named = fit.design.named_curves(term)
    curve = named[0]
    members = np.flatnonzero(np.any([each.applies_to(table) for each in named], axis=0))
    if not len(members):
        raise ValueError(f"X has no rows of {listing(each.name for each in named)}.")
    # In a file sorted by class or outcome, the last rows would cover the first.
    rows = np.random.default_rng(0).permutation(members)[:MOST_CURVES]
    reader = curve.reader
    values = curve.read(table.take(rows)).values
    count = f"{len(rows)} curves" if len(rows) == len(members) else f"{len(rows)} of {len(members):,} curves"
    name = "X(t)" if len(named) == len(fit.design.curves) else curve.name if len(named) == 1 else reader.name
    label = f"{name} − mean" if centred else name
    ax = prepared(ax, t_label(fit, curve.name), label, count + (", preprocessed" if reader.steps else ""))

    coords = {"t": reader.grid.points, "segment": ("t", reader.grid.segments)}
    curves = along_t(ax, xr.Dataset({"x": (("row", "t"), values - centred * values.mean(axis=0))}, coords))
    paths = [np.column_stack([curves["t"], row]) for row in curves["x"].to_numpy()]
    lines = LineCollection(paths, linewidths=0.6, alpha=0.7 if len(rows) < 100 else 0.45)
    ax.add_collection(lines)
    ax.autoscale_view()
    if y is None:
        lines.set_color(BLUE)
    else:
        label = getattr(y, "name", None) or fit.observed.name
        _colour_by(ax, lines, pd.Series(per_row(y, table, "y")[rows], name=label).infer_objects())
    return ax


def _colour_by(ax: Axes, lines: LineCollection, outcome: pd.Series) -> None:
    if outcome.dtype.kind in "iuf" and outcome.nunique() > 2:
        lines.set(array=outcome.to_numpy(float), cmap=colormaps["viridis"].with_extremes(bad=GREY))
        ax.figure.colorbar(lines, ax=ax, label=literal(brief(outcome.name)))
        return
    codes, levels = pd.factorize(outcome, sort=True)
    colours = list(islice(cycle([BLUE, *OTHERS]), len(levels)))
    lines.set_color([GREY if code < 0 else colours[code] for code in codes])
    legend(ax, {str(level): Line2D([], [], color=colour) for level, colour in zip(levels, colours, strict=True)})


def plot_outliers(estimator: FittedEstimator, X: Any, term: str | None = None, ax: Axes | None = None) -> Axes:
    """Each curve's leverage and spectral residual, as multiples of their limits. The farthest outside are named."""
    table = estimator.outliers(X, term)
    distances = table[["leverage", "spectral_residual"]]
    outside = table["outside"].to_numpy()
    title = f"{outside.sum():,} of {len(table):,} curves outside the limits"
    ax = prepared(ax, "Leverage ÷ limit", "Spectral residual ÷ limit", title)
    ax.scatter(table["leverage"], table["spectral_residual"], **dots(len(table), marked=outside))
    ax.scatter("leverage", "spectral_residual", data=table[outside], s=50, facecolors="none", edgecolors=ORANGE)
    ax.plot([0, 1, 1], [1, 1, 0], color=GREY, linestyle="--", linewidth=1)
    extent = 1.15 * distances.max().clip(lower=1)
    ax.set(xlim=(0, extent.iloc[0]), ylim=(0, extent.iloc[1]))
    farthest = distances[outside]
    name_worst(ax, farthest["leverage"], farthest["spectral_residual"], badness=farthest.max(axis=1))
    return ax
