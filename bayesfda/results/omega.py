"""ω(t): its bands, at each point or averaged over a width, and its integral over a region."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesfda.arrays import Array, Matrix, row_blocks
from bayesfda.fitting.record import Fit
from bayesfda.inference.intervals import blocks_for, describe, summarize
from bayesfda.inference.posterior import leading_theta, n_leading
from bayesfda.inputs.grid import Grid
from bayesfda.results import lazy_xarray as xr
from bayesfda.results.windows import Windows
from bayesfda.terms.curve import LearnedCurve
from bayesfda.terms.design import Design

BAND_DRAWS = 2000
MOST_KEPT = 4_000_000  # draws × coefficients, for the other curves of a fit
LONG_CURVE = 2000  # points
SOLVED_A_WINDOW = 64


class Omega(NamedTuple):
    """A curve's ω, less that of any `baseline`, which has the same basis."""

    curve: LearnedCurve
    baseline: LearnedCurve | None = None

    def beta(self, theta: Array) -> Array:
        own = theta[..., self.curve.columns]
        return own if self.baseline is None else own - theta[..., self.baseline.columns]

    def embedded(self, design: Design, rows: Matrix) -> Matrix:
        """Linear functions of that β, as functions of θ."""
        own = design.embedded(self.curve.columns, rows)
        return own if self.baseline is None else own - design.embedded(self.baseline.columns, rows)

    @property
    def name(self) -> str:
        return " − ".join(curve.name for curve in self if curve is not None)


def coefficient(fit: Fit, term: str | None, prob: float, resolution: float | None = None) -> xr.Dataset:
    return _bands(fit, Omega(fit.curve(term)), prob, resolution)


def contrast(
    fit: Fit, level: Any, baseline: Any, term: str | None, prob: float, resolution: float | None = None
) -> xr.Dataset:
    split = fit.design.only_split(term)
    difference = Omega(split.of_level(level), split.of_level(baseline))
    if difference.curve is difference.baseline:
        raise ValueError(f"A contrast needs two different levels, not {level!r} and {baseline!r}.")
    return _bands(fit, difference, prob, resolution)


def _bands(fit: Fit, omega: Omega, prob: float, resolution: float | None) -> xr.Dataset:
    attributes = {"term": omega.name, "prob": prob}
    if resolution is None:
        bands = fit.remembered(f"bands {omega.name} {prob}", lambda: _point_bands(fit, omega, prob))
    else:
        bands = _averaged_bands(fit, omega, prob, resolution)
        attributes["resolution"] = resolution
    return over_t(omega.curve, {name: values.copy() for name, values in bands.items()}).assign_attrs(attributes)


def _point_bands(fit: Fit, omega: Omega, prob: float) -> dict[str, Array]:
    to_omega = omega.curve.basis.to_omega
    pointwise = summarize(fit.posterior, omega.embedded(fit.design, to_omega), prob)
    return _with_simultaneous(pointwise, fit, omega, lambda beta: beta @ to_omega.T, prob)


def _averaged_bands(fit: Fit, omega: Omega, prob: float, resolution: float) -> dict[str, Array]:
    if isinstance(resolution, bool) or not isinstance(resolution, Real) or not 0 < float(resolution) < np.inf:
        raise ValueError(f"resolution must be a positive width in the units of t, or None, not {resolution!r}.")
    curve = omega.curve
    windows = Windows.around(curve.basis, curve.quadrature, np.arange(len(curve.basis.grid)), resolution)
    points = curve.basis.grid.points
    places = _places_to_solve(curve.basis.grid, resolution)
    integrals = effects(fit, omega, windows.take(places), prob)

    def at_every_point(values: Array) -> Array:
        return np.interp(points, points[places], values / windows.lengths[places])

    pointwise = {name: at_every_point(integrals[name]) for name in ("mean", "sd", "lower", "upper")}
    if len(places) < len(points):  # the mean is cheap to have exactly, and the band goes with it
        missed = windows.integrals(omega.beta(fit.posterior.mean)) / windows.lengths - pointwise["mean"]
        pointwise |= {name: pointwise[name] + missed for name in ("lower", "upper")}
    return _with_simultaneous(pointwise, fit, omega, lambda beta: windows.integrals(beta) / windows.lengths, prob)


def _places_to_solve(grid: Grid, resolution: float) -> Array:
    """In order of t. On a long curve, a band's reach changes so little within a window that it is interpolated."""
    order = np.argsort(grid.points)
    if len(grid) <= LONG_CURVE:
        return order
    steps = np.floor(grid.points[order] / resolution * SOLVED_A_WINDOW)
    cuts = np.diff(grid.segments[order], prepend=-1, append=-1) != 0
    return order[(np.diff(steps, prepend=-np.inf) > 0) | cuts[:-1] | cuts[1:]]


def _with_simultaneous(
    pointwise: dict[str, Array], fit: Fit, omega: Omega, values_of: Callable[[Array], Array], prob: float
) -> dict[str, Array]:
    """The simultaneous band is mean ± c · sd, with c the `prob` quantile of max_t |ω(t) − mean| / sd."""
    mean = values_of(omega.beta(fit.posterior.mean))
    sd = np.maximum(pointwise["sd"], 1e-300)
    largest = [np.abs((values_of(beta) - mean) / sd).max(axis=1) for beta in _drawn(fit, omega, BAND_DRAWS)]
    reach = np.quantile(np.concatenate(largest), prob) * pointwise["sd"]
    return pointwise | {
        "mean": mean,
        "simultaneous_lower": np.minimum(mean - reach, pointwise["lower"]),
        "simultaneous_upper": np.maximum(mean + reach, pointwise["upper"]),
    }


def drawn_coefficients(fit: Fit, curve: LearnedCurve, count: int) -> Iterator[Array]:
    return _drawn(fit, Omega(curve), count)


def _drawn(fit: Fit, omega: Omega, count: int) -> Iterator[Array]:
    """Draws of β, in blocks. The seed is fixed, so that what is made from them is the same each time."""
    size = n_leading(fit.posterior)
    rng = np.random.default_rng(0)
    thetas: Iterable[Array] = (
        leading_theta(fit.posterior, block.stop - block.start, rng) for block in row_blocks(count, size // 32)
    )
    if len(fit.design.curves) > 1 and count * size <= MOST_KEPT:  # each curve would solve every part again
        thetas = fit.remembered(f"{count} draws of θ", partial(list, thetas))
    for beta in map(omega.beta, thetas):
        yield from (beta[rows] for rows in row_blocks(len(beta), 4 * len(omega.curve.basis.grid), at_least=8))


def effect(fit: Fit, start: float, stop: float, term: str | None, prob: float) -> pd.Series:
    curve = fit.curve(term)
    low, high = np.sort([[start], [stop]], axis=0)
    window = Windows.between(curve.basis, curve.quadrature, low, high)
    if np.isnan(high[0]) or not window.lengths[0] > 0:
        points = curve.basis.grid.points
        raise ValueError(
            f"The region {start:g} to {stop:g} covers none of the grid, {points.min():g} to {points.max():g}."
        )
    described = effects(fit, Omega(curve), window, prob)
    return pd.Series({name: float(values[0]) for name, values in described.items()}, name=curve.name)


def effects(fit: Fit, omega: Omega, windows: Windows, prob: float) -> dict[str, Array]:
    """The `mean`, `sd`, `lower`, `upper` and `prob_positive` of ∫ω over each window."""
    described = []
    for block in blocks_for(fit.posterior, len(windows)):
        rows = omega.embedded(fit.design, windows.take(block).rows())
        distribution = fit.posterior.linear(rows)
        prob_positive = 1 - distribution.cdf(np.zeros(rows.shape[0]))
        described.append(describe(distribution, prob) | {"prob_positive": prob_positive})
    return {name: np.concatenate([each[name] for each in described]) for name in described[0]}


def over_t(curve: LearnedCurve, variables: Mapping[str, Array]) -> xr.Dataset:
    grid = curve.basis.grid
    coords = {"t": grid.points, "segment": ("t", grid.segments.copy())}
    return xr.Dataset({name: ("t", values) for name, values in variables.items()}, coords)
