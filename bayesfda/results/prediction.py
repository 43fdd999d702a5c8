"""Predictions: means, intervals, and draws from the posterior or the prior."""

import numpy as np
import pandas as pd
import xarray as xr

from bayesfda.arrays import Array, normalized, row_blocks
from bayesfda.assessment.held_out import widening
from bayesfda.engines.mixed_form import Penalty
from bayesfda.fitted import Fit
from bayesfda.posterior.base import Draws, Rows
from bayesfda.results.intervals import in_blocks, tails
from bayesfda.results.new_data import NewData
from bayesfda.solving import CHAINS


def means(new: NewData) -> Array:
    fit = new.fit
    predictor = fit.design.predictor(new.values, fit.posterior.mean) + new.offset
    return fit.family.expected(predictor, fit.posterior.noise_sd**2 * new.noise)


def intervals(new: NewData, prob: float, kind: str) -> pd.DataFrame:
    if kind not in ("outcome", "mean"):
        raise ValueError(f"kind must be 'outcome' or 'mean', not {kind!r}.")
    fit, probabilities = new.fit, dict(zip(("lower", "upper"), tails(prob), strict=True))
    posterior, family, factor = fit.posterior, fit.family, widening(fit)

    def bounds(block: slice) -> dict[str, Array]:
        rows = new.rows(block)
        distribution = posterior.predictive(rows) if kind == "outcome" else posterior.linear(rows.features, rows.doubt)
        distribution = distribution if factor == 1 else distribution.widened(factor)
        quantiles = {name: distribution.quantile(probability) for name, probability in probabilities.items()}
        if kind == "outcome":
            return {name: family.restore(values) for name, values in quantiles.items()}
        variance = posterior.noise_sd**2 * new.noise[block]
        return {name: family.expected(values + rows.offset, variance) for name, values in quantiles.items()}

    return pd.DataFrame({"mean": means(new)} | in_blocks(posterior, len(new), bounds), index=new.index)


def posterior_draws(fit: Fit) -> Draws:
    """The same draws each time, so that predictions pair with those of `to_arviz`."""
    return fit.posterior.draws(fit.settings.draws, fit.settings.rng())


def predictive_draws(new: NewData) -> xr.DataArray:
    return _outcomes(new, posterior_draws(new.fit), widening(new.fit))


def prior_draws(new: NewData, intercept: float | None, noise_sd: float | None) -> xr.DataArray:
    """The flat parts have no prior to draw from: the predictor of the average training row is fixed, the rest is 0."""
    fit, count = new.fit, new.fit.settings.draws
    form, rng = fit.solution.form, fit.settings.rng(stream=2)
    if noise_sd is not None and not noise_sd > 0:
        raise ValueError(f"noise_sd must be positive, not {noise_sd!r}.")
    noise_sd = fit.noise_sd if noise_sd is None else noise_sd
    sigma = 1.0 if np.isnan(noise_sd) else noise_sd / np.sqrt(fit.solution.unit_noise)
    theta = np.zeros((count, fit.design.size))
    rungs, log_lambdas = np.zeros((count, len(form.penalties)), dtype=int), np.zeros((count, len(form.penalties)))
    for index, penalty in enumerate(form.penalties):
        rungs[:, index], log_lambdas[:, index] = _prior_choices(fit, index, penalty, rng)
        for place, rung in enumerate(penalty.prior.rungs):
            rows = rungs[:, index] == place
            u = sigma * np.exp(-log_lambdas[rows, index, None] / 2) * rng.standard_normal((rows.sum(), len(rung.atoms)))
            theta[rows, penalty.columns] = u * rung.scales @ penalty.prior.dictionary[:, rung.atoms].T
    average = fit.solution.average_row
    intercept = float(average @ fit.posterior.mean) if intercept is None else intercept
    theta[:, 0] = intercept - theta @ average
    parameters = fit.posterior.draws(count, rng).parameters
    parameters = parameters | ({"sigma": np.full(count, sigma)} if "sigma" in parameters else {})
    drawn = _outcomes(new, Draws(theta, log_lambdas, rungs, parameters))
    return drawn.assign_attrs(intercept=intercept, noise_sd=noise_sd)


def _prior_choices(fit: Fit, index: int, penalty: Penalty, rng: np.random.Generator) -> tuple[Array, Array]:
    """Rungs and log λ from their prior; or the fit's own, where they were chosen or given."""
    count, parts = fit.settings.draws, fit.solution.gaussian.parts
    if np.ptp(parts.log_lambdas[:, index]) == 0:
        return np.full(count, parts.rungs[0, index]), np.full(count, parts.log_lambdas[0, index])
    rungs = rng.choice(len(penalty.blocks), count, p=[rung.weight for rung in penalty.prior.rungs])
    log_lambda = np.empty(count)
    for place, block in enumerate(penalty.blocks):
        lattice = block.spectrum.lattice(0.05)
        mass = normalized(block.spectrum.log_prior(block.spectrum.shrinkage(lattice)))
        log_lambda[rungs == place] = rng.choice(lattice, np.sum(rungs == place), p=mass)
    return rungs, log_lambda


def _outcomes(new: NewData, draws: Draws, factor: float = 1.0) -> xr.DataArray:
    fit, rng = new.fit, new.fit.settings.rng(stream=1)
    outcomes = np.empty((len(draws.theta), len(new)))
    for block in row_blocks(len(new), len(outcomes)):
        outcomes[:, block] = simulate(fit, draws, new.rows(block), rng, factor, _new_level_effects(new, block, draws))
    return xr.DataArray(
        by_chain(outcomes), dims=("chain", "draw", "obs"), coords=observation_coords(new.index), name="y"
    )


def simulate(
    fit: Fit, draws: Draws, rows: Rows, rng: np.random.Generator, factor: float = 1.0, shift: Array | float = 0.0
) -> Array:
    """An outcome for each draw and row. `factor` widens them about their mean."""
    predictor = draws.theta @ rows.features.T + rows.offset + shift
    if rows.doubt.any():
        predictor += np.sqrt(rows.doubt) * rng.standard_normal(predictor.shape)
    if factor != 1:
        predictor += (factor - 1) * (predictor - predictor.mean(axis=0))
    return fit.family.restore(fit.family.simulate(predictor, rows.noise * factor**2, draws.parameters, rng))


def _new_level_effects(new: NewData, block: slice, draws: Draws) -> Array | float:
    """All new levels share one column of θ. This swaps in an independent effect for each."""
    fit, shift = new.fit, np.zeros((len(draws.theta), block.stop - block.start))
    names = [penalty.name for penalty in fit.solution.form.penalties]
    for place, (group, levels) in enumerate(zip(fit.design.groups, new.values.groups, strict=True)):
        sd = draws.parameters.get("sigma", 1.0) * np.exp(-draws.log_lambdas[:, names.index(group.name)] / 2)
        for level in np.unique(levels[block][levels[block] > group.n_levels]):
            effect = sd * np.random.default_rng([fit.settings.seed, 3, place, level]).standard_normal(len(sd))
            shift[:, levels[block] == level] += (effect - draws.theta[:, group.columns.stop - 1])[:, None]
    return shift


def by_chain(values: Array) -> Array:
    return values.reshape(CHAINS, -1, *values.shape[1:])


def observation_coords(index: pd.Index) -> dict[str, Array]:
    """Row labels as a plain array, which netCDF can store."""
    return {"obs": index.to_numpy() if index.dtype.kind in "iuf" else np.array(list(map(str, index)))}
