"""What a proportional hazards fit predicts: relative hazards, survival curves and event times."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.families import ProportionalHazards
from bayesfda.families.baseline import LARGEST_LOG
from bayesfda.fitting.new_data import NewData
from bayesfda.fitting.record import Fit
from bayesfda.fitting.shifted import Shifted
from bayesfda.inference.chains.empirical import TOLERANCE, Predictive
from bayesfda.inference.chains.sampled import Sampled
from bayesfda.inference.intervals import blocks_for, tails
from bayesfda.inference.quantiles import Search, newton_quantiles
from bayesfda.inputs.row_labels import observation_coords
from bayesfda.inputs.table import Table
from bayesfda.messages import listing, warn
from bayesfda.results import lazy_xarray as xr


def average_predictor(fit: Fit) -> float:
    """η of the average training row, which hazards are relative to."""
    return float(fit.solution.average_row @ fit.posterior.mean)


def log_relative_hazards(new: NewData) -> Array:
    fit = new.fit
    return fit.design.predictor(new.values, fit.posterior.mean) + new.offset - average_predictor(fit)


def intervals(fit: Fit, table: Table, prob: float, kind: str) -> pd.DataFrame:
    if kind not in ("outcome", "mean"):
        raise ValueError(f"kind must be 'outcome' or 'mean', not {kind!r}.")
    compute = _hazard_bounds if kind == "mean" else _time_bounds
    values = NewData.map_rows(partial(compute, probabilities=tails(prob)), fit, table)
    return pd.DataFrame(values, table.index, ["mean" if kind == "mean" else "median", "lower", "upper"])


def curves(fit: Fit, table: Table, times: Any, prob: float) -> xr.Dataset:
    times = _checked_times(fit, times)
    values = NewData.map_rows(partial(_curve_bands, times=times, probabilities=tails(prob)), fit, table)
    bands = {name: (("obs", "time"), values[..., place]) for place, name in enumerate(["mean", "lower", "upper"])}
    return xr.Dataset(bands, observation_coords(table.index) | {"time": times}, {"prob": prob})


def _checked_times(fit: Fit, times: Any) -> Array:
    given = np.atleast_1d(times)
    if given.ndim != 1 or given.dtype.kind not in "fiu" or not (np.isfinite(given) & (given >= 0)).all():
        raise ValueError("times must be one number or a list of them, each from 0 and in the units of the fit's times.")
    longest = np.abs(fit.observed.outcome).max()
    if len(beyond := given[given > longest]):
        warn(f"The longest follow-up was {longest:g}, so survival to {listing(beyond, 3)} is an extrapolation.")
    return given.astype(float)


def _hazard_bounds(new: NewData, probabilities: tuple[float, float]) -> Array:
    fit = new.fit
    bounds = np.empty((2, len(new)))
    for block in blocks_for(fit.posterior, len(new)):
        rows = new.rows(block)
        relative = fit.posterior.linear(rows.features - fit.solution.average_row, rows.input_variance)
        bounds[:, block] = [relative.quantile(probability) + rows.offset for probability in probabilities]
    return np.column_stack([log_relative_hazards(new), *bounds])


def _time_bounds(new: NewData, probabilities: tuple[float, float]) -> Array:
    bounds = np.empty((3, len(new)))
    for block in blocks_for(new.fit.posterior, len(new)):
        predictive = _predictive(new, block)
        bounds[:, block] = [_quantile(predictive, probability) for probability in (0.5, *probabilities)]
    return new.fit.family.restore(bounds.T)


def _quantile(predictive: Predictive, probability: float) -> Array:
    """On the engines' clock. Where events are rare it lies far beyond the last knot."""
    family = predictive.family
    assert isinstance(family, ProportionalHazards)

    def cdf_and_density(log_times: Array) -> tuple[Array, Array]:
        times = np.exp(log_times)
        return predictive.cdf(-times), np.exp(predictive.log_density(times) + log_times)

    middle = np.full(len(predictive.mean), family.clock.mean())
    search = Search(middle, np.ones(len(middle)), guess=middle, low=-LARGEST_LOG, high=LARGEST_LOG)
    return np.exp(newton_quantiles(cdf_and_density, probability, search, TOLERANCE).within_tolerance)


def _curve_bands(new: NewData, times: Array, probabilities: tuple[float, float]) -> Array:
    """Over (row, time), the mean and the two bounds. A time to be outlived is negative, as a censored one is."""
    family = new.fit.family
    bands = np.ones((len(new), len(times), 3))
    for block in blocks_for(new.fit.posterior, len(new)):
        predictive = _predictive(new, block)
        for place in np.flatnonzero(times):
            chances = 1 - family.cdf(family.transform(-times[[place]]), predictive.predictor, predictive.parameters)
            bands[block, place] = np.vstack([chances.mean(axis=0), np.quantile(chances, probabilities, axis=0)]).T
    return bands


def _predictive(new: NewData, block: slice) -> Predictive:
    posterior = new.fit.posterior
    assert isinstance(posterior, Sampled | Shifted)
    return posterior.mixture(new.rows(block))
