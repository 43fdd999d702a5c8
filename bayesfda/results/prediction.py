"""Predictions: means, intervals, and draws from the posterior or the prior."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayesfda.arrays import Array, row_blocks
from bayesfda.assessment.held_out import widening
from bayesfda.fitting.new_data import NewData
from bayesfda.fitting.record import Fit
from bayesfda.inference.intervals import blocks_for, tails
from bayesfda.inference.posterior import CHAINS, MOST_DRAWN, Draws, Rows
from bayesfda.inputs.row_labels import observation_coords
from bayesfda.inputs.table import Table
from bayesfda.results import ensemble_draws, prior
from bayesfda.results import lazy_xarray as xr
from bayesfda.results.limits import Limits
from bayesfda.results.new_levels import new_level_shift
from bayesfda.terms.base import LearnedTerm


def means(new: NewData) -> Array:
    """For counts and classes the mean is taken over the draws, since their link is not linear."""
    fit = new.fit
    if not fit.family.is_linear:
        blocks = blocks_for(fit.posterior, len(new))
        return np.concatenate([fit.posterior.predictive(new.rows(block)).mean for block in blocks])
    if ensemble := fit.nonlinear:
        blocks = row_blocks(len(new), ensemble.block_width, at_least=1024)
        predictor = np.concatenate([ensemble.expected(fit.design.features(new.values.take(each))) for each in blocks])
    else:
        predictor = fit.design.predictor(new.values, fit.posterior.mean) + new.offset
    return fit.family.expected(predictor, new.variance)


def intervals(fit: Fit, table: Table, prob: float, kind: str, exposure: Any, sample_weight: Any) -> pd.DataFrame:
    if kind not in ("outcome", "mean"):
        raise ValueError(f"kind must be 'outcome' or 'mean', not {kind!r}.")
    compute = partial(_mean_and_bounds, probabilities=tails(prob), of_mean=kind == "mean", factor=widening(fit))
    values = NewData.map_rows(compute, fit, table, exposure, sample_weight)
    return pd.DataFrame(values, table.index, ["mean", "lower", "upper"])


def _mean_and_bounds(new: NewData, probabilities: tuple[float, float], of_mean: bool, factor: float) -> Array:
    family = new.fit.family
    bounds = Limits(new, probabilities, of_mean, factor).of_every_row()
    if not of_mean:
        return np.column_stack([means(new), *family.restore(bounds)])
    bounds = family.expected(bounds + new.offset, new.fit.posterior.noise_sd**2 * new.noise)
    return np.column_stack([means(new), *(bounds if new.trials is None else bounds * new.trials)])


def posterior_draws(fit: Fit) -> Draws:
    """The same draws each time, so that predictions pair with those of `to_arviz`."""
    return fit.posterior.draws(fit.settings.draws, fit.settings.rng())


def check_size(fit: Fit, n_rows: int) -> None:
    if n_rows * fit.settings.draws > MOST_DRAWN:
        raise ValueError(
            f"{fit.settings.draws:,} draws × {n_rows:,} rows is over the limit of {MOST_DRAWN:,}. "
            "Use fewer draws or fewer rows; predict_interval has no such limit."
        )


def predictive_draws(new: NewData) -> xr.DataArray:
    if new.fit.nonlinear:
        return _labelled(new, ensemble_draws.of_new_rows(new))
    return _outcomes(new, posterior_draws(new.fit), widening(new.fit))


def prior_draws(new: NewData, intercept: float | None, noise_sd: float | None) -> xr.DataArray:
    draws, held = prior.draws(new.fit.linear("prior_predictive()"), new.fit.settings.draws, intercept, noise_sd)
    return _outcomes(new, draws).assign_attrs(held)


def _outcomes(new: NewData, draws: Draws, factor: float = 1.0) -> xr.DataArray:
    fit = new.fit
    rng = new.fit.settings.rng(stream=1)
    outcomes = np.empty((len(draws.theta), len(new)))
    for block in row_blocks(len(new), len(outcomes)):
        rows = new.rows(block)
        predictor = predictors(draws, rows) + new_level_shift(new, block, partial(_prior_sds, fit, draws), draws.theta)
        outcomes[:, block] = simulate(fit, predictor, draws, rows, rng, factor)
    return _labelled(new, outcomes)


def _labelled(new: NewData, outcomes: Array) -> xr.DataArray:
    return xr.DataArray(
        by_chain(outcomes), dims=("chain", "draw", "obs"), coords=observation_coords(new.index), name="y"
    )


def predictors(draws: Draws, rows: Rows) -> Array:
    """η for each draw and row."""
    predictor = draws.theta @ rows.features.T
    return predictor + rows.offset if rows.offset.any() else predictor


def simulate(fit: Fit, predictor: Array, draws: Draws, rows: Rows, rng: np.random.Generator, factor: float) -> Array:
    """An outcome for each draw and row. `factor` widens them about their mean."""
    if rows.input_variance.any():
        predictor = predictor + np.sqrt(rows.input_variance) * rng.standard_normal(predictor.shape)
    if factor != 1:
        predictor = predictor + (factor - 1) * (predictor - predictor.mean(axis=0))
    parameters = fit.family.of_rows(draws.parameters, rows.noise * factor**2, rows.trials)
    return fit.family.restore(fit.family.draw(predictor, parameters, rng))


def _prior_sds(fit: Fit, draws: Draws, term: LearnedTerm) -> Array:
    """σ/√λ, in each draw."""
    log_lambda = draws.log_lambdas[:, fit.solution.form.index_of(term.name)]
    return draws.parameters.get("sigma", 1.0) * np.exp(-log_lambda / 2)


def by_chain(values: Array) -> Array:
    return values.reshape(CHAINS, -1, *values.shape[1:])
