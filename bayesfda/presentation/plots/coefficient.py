"""ω(t): its posterior bands, and the frequentist estimates beside them."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from bayesfda.answers.estimator import FittedEstimator, records_of
from bayesfda.arrays import Array
from bayesfda.assessment.outliers import calibration_set
from bayesfda.fitting.classes import has_several_functions
from bayesfda.fitting.record import Fit
from bayesfda.presentation.plots.canvas import (
    BLUE,
    GREY,
    OTHERS,
    along_t,
    brief,
    legend,
    literal,
    new_axes,
    percent,
    prepared,
    zero_line,
)
from bayesfda.presentation.plots.labels import averaged_label, omega_label, outcome_title, t_label, title
from bayesfda.presentation.plots.regions import label_regions, shade_regions
from bayesfda.presentation.plots.smooths import plot_smooth
from bayesfda.results.frequentist import frequentist
from bayesfda.results.omega import coefficient, contrast, over_t
from bayesfda.results.windows import Windows

MOST_REACH = 3  # an estimate is cut off at this multiple of the band's reach, or least squares would flatten the rest
BAND_REACH = 3  # where there are regions, the band is cut off at this multiple of the mean's reach
WORTH_CUTTING = 2  # a band is left whole unless it is this many times as tall as the cut
MARGIN = 0.05  # of the axes' height


def plot_coefficient(
    estimator: FittedEstimator,
    term: str | None = None,
    prob: float = 0.95,
    ax: Any = None,
    *,
    resolution: float | None = None,
    simultaneous: bool = False,
) -> Any:
    """The posterior mean of ω(t) and its pointwise band, with the regions shaded and the mean curve faintly behind.

    The box in each region is the interval of ω's average there, which is often far narrower than the band.

    Args:
        estimator: A fitted or loaded estimator.
        term: The curve to draw. With several and no `term`, or with `by`, each ω gets its own axes, and an array is
            returned. The name of a `Smooth` draws that instead.
        prob: The probability of the bands, and of the regions' signs.
        ax: The axes to draw on, one for each curve.
        resolution: A width in t over which ω is averaged, as in `coefficient`.
        simultaneous: Whether to add the band that holds the whole of ω. The scale then widens to show it.
    """
    if has_several_functions(estimator._fitted):
        return estimator.plot(term, prob, ax, resolution=resolution, simultaneous=simultaneous)
    design = estimator._fitted.design
    terms = [each.name for each in design.plotted(term)]
    if terms[0] in [each.name for each in design.smooths]:
        if resolution is not None or simultaneous:
            raise ValueError("resolution and simultaneous apply to a curve's ω, and not to a Smooth.")
        return plot_smooth(estimator, term, prob, ax if ax is None else np.ravel(ax)[0])
    curves = [estimator.coefficient(each, prob, resolution) for each in terms]
    axes = new_axes(len(terms)) if ax is None else np.ravel(ax)
    if len(axes) != len(terms):
        raise ValueError(f"There are {len(terms)} curve(s) to draw on {len(axes)} axes. Give one each, or name a term.")
    for each, curve in zip(axes, curves, strict=True):
        _draw_curve(each, estimator, curve, simultaneous)
    return axes[0] if len(axes) == 1 else axes


def _draw_curve(ax: Axes, estimator: FittedEstimator, curve: xr.Dataset, simultaneous: bool) -> None:
    term = curve.attrs["term"]
    level = percent(curve.attrs["prob"])
    regions = estimator.regions(term, curve.attrs["prob"])
    bands = along_t(_omega_axes(ax, estimator, term), curve)
    backdrop = _mean_curve(ax, estimator._fitted, term)
    line, pointwise = _posterior(ax, bands)

    name = averaged_label("ω", estimator._fitted, term, curve.attrs.get("resolution"))
    entries: dict[str, Any] = {f"{name}, {level} pointwise": (pointwise, line)}
    if simultaneous:
        entries["simultaneous"] = _band(ax, bands, "simultaneous_", alpha=0.1)
    entries["mean curve (own scale)"] = backdrop
    entries |= shade_regions(ax, regions, _lengths(estimator._fitted, term, regions))
    if regions.empty:
        entries[f"no region at {level}"] = Line2D([], [], linestyle="")
    legend(ax, entries, columns=2)

    low, high = ax.get_ylim()
    if len(regions) and not simultaneous:
        reach = BAND_REACH * float(abs(bands["mean"]).max())
        if max(-low, high) > WORTH_CUTTING * reach:
            low, high = np.clip([low, high], -reach, reach)
    labelled = label_regions(ax, regions)
    ax.set_ylim(low, low + (high - low) / (1 - labelled))
    backdrop.set_ydata(np.asarray(backdrop.get_ydata()) * (1 - labelled))


def _lengths(fit: Fit, term: str, regions: pd.DataFrame) -> Array:
    ends = regions[["start", "stop"]].to_numpy().T
    return Windows.between(fit.curve(term).basis, fit.curve(term).quadrature, *ends).lengths


def _mean_curve(ax: Axes, fit: Fit, term: str) -> Line2D:
    """Stretched to the axes' height. A saved model keeps this curve too, for its test of outliers."""
    mean = calibration_set(fit, fit.design.curve_index(term)).mean
    heights = MARGIN + (1 - 2 * MARGIN) * (mean - mean.min()) / (np.ptp(mean) or 1)
    drawn = along_t(ax, over_t(fit.curve(term), {"height": heights}))
    style: dict[str, Any] = {"color": GREY, "alpha": 0.45, "linewidth": 1, "zorder": 0.8}
    return ax.plot(drawn["t"], drawn["height"], transform=ax.get_xaxis_transform(), **style)[0]


def plot_estimates(
    fits: Mapping[str, FittedEstimator], term: str | None = None, prob: float = 0.95, ax: Axes | None = None
) -> Axes:
    """The posterior of the first fit, against the frequentist estimate of every fit."""
    records = records_of(fits)
    (first, *_) = records
    if len({fit.curve(term).quadrature for fit in records.values()}) > 1:
        raise ValueError("The fits use different quadratures, so their ω cannot share an axis.")
    posterior = coefficient(records[first], term, prob)
    ax = _omega_axes(ax, fits[first], posterior.attrs["term"])
    bands = along_t(ax, posterior)
    line, band = _posterior(ax, bands)
    entries: dict[str, Any] = {f"{first}: posterior, {percent(prob)} band": (band, line)}
    for (name, fit), colour in zip(records.items(), cycle(OTHERS)):
        if fit.solution.ensemble or fit.update:  # these have no frequentist estimate
            continue
        own = along_t(ax, frequentist(fit, term))
        jagged = abs(own["estimate"].diff("t")).mean() > 0.35 * own["estimate"].std()  # it would hide the others
        style: dict[str, Any] = {"linewidth": 0.6, "alpha": 0.6, "zorder": 1.8} if jagged else {"linewidth": 1.1}
        (entries[f"{name}: estimate"],) = ax.plot(own["t"], own["estimate"], color=colour, **style)
    reach = MOST_REACH * float(np.nanmax(np.abs([bands["lower"], bands["upper"]])))
    ax.set_ylim(*np.clip(ax.get_ylim(), -reach, reach))
    legend(ax, entries, columns=2)
    return ax


def plot_contrast(
    estimator: FittedEstimator,
    level: Any,
    baseline: Any,
    term: str | None = None,
    prob: float = 0.95,
    ax: Axes | None = None,
    *,
    resolution: float | None = None,
) -> Axes:
    """How one level's ω differs from another's: `contrast`, with its pointwise and its simultaneous band."""
    fit = estimator._fitted
    difference = contrast(fit, level, baseline, term, prob, resolution)
    split = fit.design.only_split(term)
    ax = _omega_axes(ax, estimator, split.curves[0].name)
    ax.set_ylabel(f"difference in {ax.get_ylabel()}")
    levels = f"{brief(split.column)} = {brief(level)} less {brief(baseline)}"
    ax.set_title(literal(f"{outcome_title(estimator)}: {levels}"), loc="left", fontsize="medium")
    bands = along_t(ax, difference)
    line, pointwise = _posterior(ax, bands)
    name = averaged_label("difference", fit, split.curves[0].name, resolution)
    simultaneous = _band(ax, bands, "simultaneous_", alpha=0.1)
    legend(ax, {f"{name}, {percent(prob)} pointwise": (pointwise, line), "simultaneous": simultaneous})
    return ax


def _omega_axes(ax: Axes | None, estimator: FittedEstimator, term: str) -> Axes:
    fit = estimator._fitted
    ax = prepared(ax, t_label(fit, term), omega_label(fit, term), title(estimator, term))
    zero_line(ax)
    return ax


def _posterior(ax: Axes, bands: xr.Dataset) -> tuple[Any, Any]:
    known = bands["mean"].notnull().to_numpy()
    alone = known & ~np.r_[False, known[:-1]] & ~np.r_[known[1:], False]  # a line or a band through one point is unseen
    if alone.any():
        ax.vlines(bands["t"][alone], bands["lower"][alone], bands["upper"][alone], color=BLUE, alpha=0.4)
        ax.scatter(bands["t"][alone], bands["mean"][alone], color=BLUE, s=10)
    return ax.plot(bands["t"], bands["mean"], color=BLUE, linewidth=1.6, zorder=3)[0], _band(ax, bands, "", alpha=0.17)


def _band(ax: Axes, bands: xr.Dataset, prefix: str, alpha: float) -> Any:
    lower = bands[f"{prefix}lower"]
    upper = bands[f"{prefix}upper"]
    return ax.fill_between(bands["t"], lower, upper, color=BLUE, alpha=alpha, linewidth=0)
