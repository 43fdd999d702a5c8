"""ω(t): its posterior bands, and the frequentist estimates beside them."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from bayesfda.presentation.plots.canvas import BLUE, OTHERS, along_t, brief, legend, new_axes, prepared, zero_line
from bayesfda.queries import Queries, compare_coefficients

MOST_REACH = 3  # an estimate is cut off at this multiple of the band's reach, or least squares would flatten the rest


def plot_coefficient(estimator: Queries, term: str | None = None, prob: float = 0.95, ax: Any = None) -> Any:
    """The posterior mean of ω(t), with its pointwise and simultaneous bands.

    With several curves and no `term`, each gets its own axes: `ax` is then a sequence, and an array is returned.
    """
    names = [curve.name for curve in estimator._fitted.design.curves]
    terms = names if term is None and names else [term]
    curves = [estimator.coefficient(each, prob) for each in terms]
    axes = new_axes(len(terms)) if ax is None else np.ravel(ax)
    if len(axes) != len(terms):
        raise ValueError(f"There are {len(terms)} curve(s) to draw on {len(axes)} axes. Give one each, or name a term.")
    for each, curve in zip(axes, curves, strict=True):
        bands = along_t(_omega_axes(each, estimator, curve.attrs["term"]), curve)
        line, pointwise = _posterior(each, bands)
        simultaneous = _band(each, bands, "simultaneous_", alpha=0.14)
        legend(each, {"posterior mean": line, f"{_percent(prob)} pointwise": pointwise, "simultaneous": simultaneous})
    return axes[0] if len(axes) == 1 else axes


def plot_estimates(
    fits: Mapping[str, Queries], term: str | None = None, prob: float = 0.95, ax: Axes | None = None
) -> Axes:
    """The posterior of the first fit, against the frequentist estimate of every fit."""
    table, (first, *_) = compare_coefficients(fits, term, prob), fits
    ax = _omega_axes(ax, fits[first], table.attrs["term"])
    bands = along_t(ax, table.sel(model=first).dropna("t", subset=["mean"]))
    line, band = _posterior(ax, bands)
    entries: dict[str, Any] = {f"{first}: posterior, {_percent(prob)} band": (band, line)}
    for name, colour in zip(fits, cycle(OTHERS)):
        own = along_t(ax, table.sel(model=name).dropna("t", subset=["estimate"]))
        jagged = abs(own["estimate"].diff("t")).mean() > 0.35 * own["estimate"].std()  # it would hide the others
        style: dict[str, Any] = {"linewidth": 0.6, "alpha": 0.6, "zorder": 1.8} if jagged else {"linewidth": 1.1}
        (entries[f"{name}: estimate"],) = ax.plot(own["t"], own["estimate"], color=colour, **style)
    reach = MOST_REACH * float(np.nanmax(np.abs([bands["lower"], bands["upper"]])))
    ax.set_ylim(*np.clip(ax.get_ylim(), -reach, reach))
    legend(ax, entries, columns=2)
    return ax


def _omega_axes(ax: Axes | None, estimator: Queries, term: str) -> Axes:
    fit = estimator._fitted
    count = fit.solution.priors[fit.layout.curve_index(term)].n_components
    title = brief(fit.observed.name) + (f" on {brief(term)}" if len(fit.design.curves) > 1 else "")
    ax = prepared(ax, "t", "ω(t)", title + (f"\nBands are conditional on {count} components" if count else ""))
    zero_line(ax)
    return ax


def _posterior(ax: Axes, bands: xr.Dataset) -> tuple[Any, Any]:
    known = bands["mean"].notnull().to_numpy()
    alone = known & ~np.r_[False, known[:-1]] & ~np.r_[known[1:], False]  # a line or a band through one point is unseen
    if alone.any():
        ax.vlines(bands["t"][alone], bands["lower"][alone], bands["upper"][alone], color=BLUE, alpha=0.4)
        ax.scatter(bands["t"][alone], bands["mean"][alone], color=BLUE, s=10)
    return ax.plot(bands["t"], bands["mean"], color=BLUE, linewidth=1.6, zorder=3)[0], _band(ax, bands, "", alpha=0.3)


def _band(ax: Axes, bands: xr.Dataset, prefix: str, alpha: float) -> Any:
    lower, upper = bands[f"{prefix}lower"], bands[f"{prefix}upper"]
    return ax.fill_between(bands["t"], lower, upper, color=BLUE, alpha=alpha, linewidth=0)


def _percent(prob: float) -> str:
    return f"{100 * prob:g}%"
