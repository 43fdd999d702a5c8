"""ω(t): its bands, at each point or averaged over a width, and its integral over a region."""

from collections.abc import Callable, Iterator, Mapping
from numbers import Real

import numpy as np
import pandas as pd
import xarray as xr

from bayesfda.arrays import Array, row_blocks
from bayesfda.fitting.record import Fit
from bayesfda.inference.intervals import blocks_for, describe, summarize
from bayesfda.results.windows import Windows
from bayesfda.terms.curve import LearnedCurve

BAND_DRAWS = 2000


def coefficient(fit: Fit, term: str | None, prob: float, resolution: float | None = None) -> xr.Dataset:
    curve = fit.curve(term)
    attributes = {"term": curve.name, "prob": prob}
    if resolution is None:
        bands = fit.remembered(f"bands {curve.name} {prob}", lambda: _point_bands(fit, curve, prob))
    else:
        bands = _averaged_bands(fit, curve, prob, resolution)
        attributes["resolution"] = resolution
    return over_t(curve, {name: values.copy() for name, values in bands.items()}).assign_attrs(attributes)


def _point_bands(fit: Fit, curve: LearnedCurve, prob: float) -> dict[str, Array]:
    pointwise = summarize(fit.posterior, fit.design.omega_rows(curve), prob)
    return _with_simultaneous(pointwise, fit, curve, lambda beta: beta @ curve.basis.to_omega.T, prob)


def _averaged_bands(fit: Fit, curve: LearnedCurve, prob: float, resolution: float) -> dict[str, Array]:
    if isinstance(resolution, bool) or not isinstance(resolution, Real) or not 0 < float(resolution) < np.inf:
        raise ValueError(f"resolution must be a positive width in the units of t, or None, not {resolution!r}.")
    windows = Windows.around(curve.basis, curve.quadrature, np.arange(len(curve.basis.grid)), resolution)
    integrals = effects(fit, curve, windows, prob)
    pointwise = {name: integrals[name] / windows.lengths for name in ("mean", "sd", "lower", "upper")}
    return _with_simultaneous(pointwise, fit, curve, lambda beta: windows.integrals(beta) / windows.lengths, prob)


def _with_simultaneous(
    pointwise: dict[str, Array], fit: Fit, curve: LearnedCurve, omega_of: Callable[[Array], Array], prob: float
) -> dict[str, Array]:
    """The simultaneous band is mean ± c · sd, with c the `prob` quantile of max_t |ω(t) − mean| / sd."""
    mean = omega_of(fit.posterior.mean[curve.columns])
    sd = np.maximum(pointwise["sd"], 1e-300)
    largest = [np.abs((omega_of(beta) - mean) / sd).max(axis=1) for beta in drawn_coefficients(fit, curve, BAND_DRAWS)]
    reach = np.quantile(np.concatenate(largest), prob) * pointwise["sd"]
    return pointwise | {
        "mean": mean,
        "simultaneous_lower": np.minimum(mean - reach, pointwise["lower"]),
        "simultaneous_upper": np.maximum(mean + reach, pointwise["upper"]),
    }


def drawn_coefficients(fit: Fit, curve: LearnedCurve, count: int) -> Iterator[Array]:
    """Draws of the curve's β, in blocks. The seed is fixed, so that what is made from them is the same each time."""
    rng = np.random.default_rng(0)
    for block in row_blocks(count, fit.design.size // 32):
        beta = fit.posterior.draws(block.stop - block.start, rng).theta[:, curve.columns]
        yield from (beta[rows] for rows in row_blocks(len(beta), 4 * len(curve.basis.grid), at_least=8))


def effect(fit: Fit, start: float, stop: float, term: str | None, prob: float) -> pd.Series:
    curve = fit.curve(term)
    low, high = np.sort([[start], [stop]], axis=0)
    window = Windows.between(curve.basis, curve.quadrature, low, high)
    if np.isnan(high[0]) or not window.lengths[0] > 0:
        points = curve.basis.grid.points
        raise ValueError(
            f"The region {start:g} to {stop:g} covers none of the grid, {points.min():g} to {points.max():g}."
        )
    described = effects(fit, curve, window, prob)
    return pd.Series({name: float(values[0]) for name, values in described.items()}, name=curve.name)


def effects(fit: Fit, curve: LearnedCurve, windows: Windows, prob: float) -> dict[str, Array]:
    """The `mean`, `sd`, `lower`, `upper` and `prob_positive` of ∫ω over each window."""
    described = []
    for block in blocks_for(fit.posterior, len(windows)):
        rows = fit.design.embedded(curve.columns, windows.take(block).rows())
        distribution = fit.posterior.linear(rows)
        prob_positive = 1 - distribution.cdf(np.zeros(rows.shape[0]))
        described.append(describe(distribution, prob) | {"prob_positive": prob_positive})
    return {name: np.concatenate([each[name] for each in described]) for name in described[0]}


def over_t(curve: LearnedCurve, variables: Mapping[str, Array]) -> xr.Dataset:
    grid = curve.basis.grid
    coords = {"t": grid.points, "segment": ("t", grid.segments.copy())}
    return xr.Dataset({name: ("t", values) for name, values in variables.items()}, coords)
