"""λ: the criteria that choose it, and what it does to each direction and to ω."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from bayesfda.answers.estimator import FittedEstimator
from bayesfda.presentation.plots.canvas import BLUE, ORANGE, OTHERS, legend, literal, prepared, zero_line
from bayesfda.presentation.plots.labels import omega_label, t_label

MOST_PATHS = 100
MARGIN = 200  # the factor of λ shown beyond the posterior and the minima


def plot_criteria(estimator: FittedEstimator, term: str | None = None, ax: Axes | None = None) -> Axes:
    """Each criterion, with a dot at its minimum, and the posterior of log λ: against λ below and edf above.

    The criteria have different units, so each is drawn as its rise above the minimum, scaled to the axes.
    """
    table = estimator.criteria(term)
    scores = table.drop(columns=["edf", "posterior"])
    density = table["posterior"] / table["posterior"].max()
    notable = np.r_[scores.idxmin(), density.index[density > 0.01]]
    shown = slice(notable.min() / MARGIN, notable.max() * MARGIN)
    table = table.loc[shown]
    rises = (scores - scores.min()).loc[shown]
    density = density.loc[shown]

    ax = prepared(ax, "λ", "Criterion (rescaled)")
    entries: dict[str, Any] = {"posterior": ax.fill_between(table.index, density, color=BLUE, alpha=0.25, linewidth=0)}
    for (name, rise), colour in zip(rises.items(), cycle(OTHERS)):
        # Some criteria soar at one end. Scaling by a quantile keeps the shape near the minimum visible.
        (entries[str(name)],) = ax.plot(rise / (rise.quantile(0.8) or 1), color=colour, linewidth=1.3)
        ax.plot(rise.idxmin(), 0, "o", color=colour, markersize=5, clip_on=False, zorder=3)
    ax.set(xscale="log", xlim=table.index[[0, -1]], ylim=(0, 1.1), yticks=[])
    _edf_axis(ax, table["edf"])
    legend(ax, entries, columns=5)
    return ax


def _edf_axis(ax: Axes, edf: pd.Series) -> None:
    places = edf.iloc[np.linspace(0, len(edf) - 1, 8).astype(int)]
    top = ax.secondary_xaxis("top")
    top.set_ticks(places.index, [f"{value:.1f}" for value in places])
    top.minorticks_off()
    top.set_xlabel("Effective degrees of freedom")


def plot_shrinkage(estimator: FittedEstimator, term: str | None = None, ax: Axes | None = None) -> Axes:
    """The share d²/(d² + λ) that the fit keeps of each singular direction, and its singular value d."""
    shrinkage = estimator.shrinkage(term)
    ax = prepared(ax, "Singular direction", "Shrinkage factor d²/(d² + λ)", f"λ = {shrinkage.attrs['lambda']:.3g}")
    bars = ax.bar(shrinkage["direction"], shrinkage["factor"], color=BLUE, alpha=0.55)
    ax.set_ylim(0, 1.02)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    right = ax.twinx()
    (line,) = right.plot(shrinkage["direction"], shrinkage["singular_value"], ".-", color=ORANGE, linewidth=1, ms=4)
    half = right.axhline(np.sqrt(shrinkage.attrs["lambda"]), color=ORANGE, linestyle=":", linewidth=1)
    right.set(yscale="log", ylabel="Singular value d")
    right.spines["top"].set_visible(False)
    legend(ax, {"shrinkage factor": bars, "singular value": line, "d = √λ": half})
    return ax


def plot_path(estimator: FittedEstimator, term: str | None = None, ax: Axes | None = None) -> Axes:
    """The estimate of ω against λ: one line for each of up to 100 evenly spaced points, coloured by t."""
    shrinkage = estimator.shrinkage(term)
    strength = shrinkage.attrs["lambda"]
    path = shrinkage["path"].sortby("t")
    path = path.isel(t=slice(None, None, -(-path.sizes["t"] // MOST_PATHS)))
    ax = prepared(ax, "λ", omega_label(estimator._fitted, term))
    ax.set_xscale("log")
    lines = [np.column_stack([path["lambda"], values]) for values in path.to_numpy().T]
    collection = LineCollection(lines, array=path["t"].to_numpy(), linewidths=0.8)
    ax.add_collection(collection)
    ax.margins(x=0)
    ax.autoscale_view()
    zero_line(ax)
    ax.figure.colorbar(collection, ax=ax, label=literal(t_label(estimator._fitted, term)))
    legend(ax, {f"λ = {strength:.3g}": ax.axvline(strength, color=ORANGE, linestyle="--", linewidth=1)})
    return ax
