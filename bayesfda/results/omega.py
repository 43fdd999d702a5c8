"""ω(t): its bands, and its integral over a region."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import xarray as xr

from bayesfda.arrays import Array, row_blocks
from bayesfda.fitted import Fit
from bayesfda.models.design import CurveTerm
from bayesfda.results.intervals import describe, summarize

BAND_DRAWS = 2000


def coefficient(fit: Fit, term: str | None, prob: float) -> xr.Dataset:
    curve = fit.curve(term)
    bands = fit.remembered(f"bands {curve.name} {prob}", lambda: _bands(fit, curve, prob))
    dataset = over_t(curve, {name: values.copy() for name, values in bands.items()})
    return dataset.assign_attrs(term=curve.name, prob=prob)


def _bands(fit: Fit, curve: CurveTerm, prob: float) -> dict[str, Array]:
    """The simultaneous band is mean ± c · sd, with c the `prob` quantile of max_t |ω(t) − mean| / sd."""
    bands = summarize(fit.posterior, fit.design.omega_rows(curve), prob)
    mean, sd = curve.basis.to_omega @ fit.posterior.mean[curve.columns], np.maximum(bands["sd"], 1e-300)
    rng, largest = np.random.default_rng(0), []  # a fixed seed, so that a band is the same each time
    for block in row_blocks(BAND_DRAWS, fit.design.size // 32):
        beta = fit.posterior.draws(block.stop - block.start, rng).theta[:, curve.columns]
        deviations = (beta[rows] @ curve.basis.to_omega.T - mean for rows in row_blocks(len(beta), 4 * len(sd), 8))
        largest += [np.abs(each / sd).max(axis=1) for each in deviations]
    reach = np.quantile(np.concatenate(largest), prob) * bands["sd"]
    return bands | {
        "mean": mean,
        "simultaneous_lower": np.minimum(mean - reach, bands["lower"]),
        "simultaneous_upper": np.maximum(mean + reach, bands["upper"]),
    }


def effect(fit: Fit, start: float, stop: float, term: str | None, prob: float) -> pd.Series:
    curve = fit.curve(term)
    shares = _shares(curve, min(start, stop), max(start, stop), fit.layout.quadrature)
    if not shares.any():
        points = curve.basis.grid.points
        raise ValueError(
            f"The region {start:g} to {stop:g} covers none of the grid, {points.min():g} to {points.max():g}."
        )
    row = fit.design.embedded(curve.columns, (shares @ curve.basis.to_omega)[None])
    distribution = fit.posterior.linear(row)
    values = describe(distribution, prob) | {"prob_positive": 1 - distribution.cdf(np.zeros(1))}
    return pd.Series({name: float(value[0]) for name, value in values.items()}, name=curve.name)


def _shares(curve: CurveTerm, start: float, stop: float, quadrature: str) -> Array:
    """Each point's weight, times the share of its cell that lies in the region, so that neighbouring regions add up."""
    grid = curve.basis.grid
    shares = ((start <= grid.points) & (grid.points <= stop)).astype(float)
    if quadrature == "sum":
        return shares
    order = np.argsort(grid.points)
    points = grid.points[order]
    halves = np.diff(points) / 2 * (np.diff(grid.segments[order]) == 0)
    left, right = points - np.r_[0, halves], points + np.r_[halves, 0]
    inside, has_cell = np.maximum(np.minimum(right, stop) - np.maximum(left, start), 0), right > left
    shares[order[has_cell]] = inside[has_cell] / (right - left)[has_cell]
    return shares * curve.basis.widths


def regions(fit: Fit, term: str | None, prob: float) -> pd.DataFrame:
    bands = coefficient(fit, term, prob).sortby("t")
    t, segments = bands["t"].to_numpy(), bands["segment"].to_numpy()
    sign = (bands["simultaneous_lower"].to_numpy() > 0).astype(int) - (bands["simultaneous_upper"].to_numpy() < 0)
    runs = np.split(np.arange(len(t)), np.flatnonzero((np.diff(sign) != 0) | (np.diff(segments) != 0)) + 1)
    found = [(t[run[0]], t[run[-1]], sign[run[0]]) for run in runs if sign[run[0]]]
    return pd.DataFrame(found, columns=["start", "stop", "sign"]).astype({"start": float, "stop": float, "sign": int})


def over_t(curve: CurveTerm, variables: Mapping[str, Array]) -> xr.Dataset:
    grid = curve.basis.grid
    coords = {"t": grid.points, "segment": ("t", grid.segments.copy())}
    return xr.Dataset({name: ("t", values) for name, values in variables.items()}, coords)
