"""Draws from the prior. What is flat has none, so it is held fixed."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayesfda.arrays import Array, squared_norms
from bayesfda.fitting.record import Fit
from bayesfda.inference.chains.sampled import Sampled
from bayesfda.inference.exact.level_mixture import refuse_too_many_draws
from bayesfda.inference.hierarchy.hierarchy import Choice, Hierarchy
from bayesfda.inference.hierarchy.hyperpriors import NONE_GIVEN
from bayesfda.inference.hierarchy.laws import log_lambda_for
from bayesfda.inference.posterior import Draws


class PriorDraws(NamedTuple):
    draws: Draws
    held: dict[str, float]  # the values that were held fixed


def hierarchy_of(fit: Fit) -> Hierarchy:
    """The fit's whole prior, with any λ that was chosen or given held there."""
    if isinstance(fit.solution.posterior, Sampled):
        return fit.solution.posterior.hierarchy
    form = fit.solution.form
    parts = fit.solution.gaussian.parts
    smoothing = fit.settings.smoothing
    fixed = {
        index: Choice(int(parts.rungs[0, index]), float(parts.log_lambdas[0, index]))
        for index, penalty in enumerate(form.penalties)
        if not smoothing.is_integrated and (not smoothing.is_given or penalty.name in fit.design.smoothed)
    }
    outcome = fit.family.transform(fit.observed.outcome)
    return Hierarchy.of(fit.family, fit.design, form, outcome, NONE_GIVEN).fixing(fixed)


def draws(fit: Fit, count: int, intercept: float | None = None, noise_sd: float | None = None) -> PriorDraws:
    """The default prior has no scale, so one must be held fixed: σ if it is given, and otherwise the SD of y."""
    if noise_sd is not None and not fit.family.has_sigma:
        raise ValueError(f"noise_sd does not apply to the {fit.family.name} family, which has no σ.")
    if noise_sd is not None and not noise_sd > 0:
        raise ValueError(f"noise_sd must be positive, not {noise_sd!r}.")
    refuse_too_many_draws(count, sum(term.size for term in fit.design.with_levels))
    hierarchy = hierarchy_of(fit)
    priors = hierarchy.parameters
    rng = fit.settings.rng(stream=2)
    parameters = {
        name: np.exp(prior.quantile(rng.random(count))) for name, prior in priors.items() if name != "intercept"
    }
    drawn, signal_variance = _scaled_by_sigma(hierarchy, count, rng)

    held = {}
    if noise_sd is not None:
        held["noise_sd"] = noise_sd
        parameters["sigma"] = np.full(count, noise_sd / np.sqrt(fit.solution.unit_noise))
    elif "sigma" in priors and not priors["sigma"].own:
        held["outcome_sd"] = float(fit.family.transform(fit.observed.outcome).std(ddof=1))
        parameters["sigma"] = held["outcome_sd"] / np.sqrt(signal_variance + fit.solution.typical_noise)
    sigma = parameters.get("sigma", np.ones(count))
    drawn = _with_own_scales(hierarchy, replace(drawn, theta=drawn.theta * sigma[:, None]), sigma, rng)

    average = fit.solution.average_row
    if intercept is not None or not priors["intercept"].own:
        held["intercept"] = float(average @ fit.posterior.mean) if intercept is None else intercept
    level = held.get("intercept", priors["intercept"].quantile(rng.random(count)))
    drawn.theta[:, 0] += level - drawn.theta @ average
    return PriorDraws(replace(drawn, parameters=parameters), held)


def _scaled_by_sigma(hierarchy: Hierarchy, count: int, rng: np.random.Generator) -> tuple[Draws, Array]:
    """Draws for σ = 1, and the variance that each gives the training rows' predictors, summed over the terms."""
    penalties = hierarchy.form.penalties
    proper = hierarchy.flat_precision > 0
    theta = rng.normal(0, hierarchy.flat_precision[proper] ** -0.5, (count, proper.sum())) @ hierarchy.flat[:, proper].T
    rungs = np.zeros((count, len(penalties)), dtype=int)
    log_lambdas = np.zeros((count, len(penalties)))
    squares = np.zeros(count)
    for index, (penalty, weights) in enumerate(zip(penalties, hierarchy.rung_weights, strict=True)):
        if penalty.name in hierarchy.log_sds:
            continue
        rungs[:, index] = rng.choice(len(weights), count, p=weights)
        for place in np.unique(rungs[:, index]).tolist():
            rung = penalty.prior.rungs[place]
            block = penalty.blocks[place]
            rows = np.flatnonzero(rungs[:, index] == place)
            log_lambdas[rows, index] = hierarchy.log_lambdas[index][place].quantile(rng.random(len(rows)))
            effects = hierarchy.laws[index].draw(place, np.exp(log_lambdas[rows, index, None]), rng)
            theta[rows] += _theta(hierarchy, index, place, effects)
            squares[rows] += squared_norms(effects @ block.right * block.canonical.singular)
            squares[rows] += squared_norms(effects * rung.scales @ penalty.overlap[1:, rung.atoms].T)
    return Draws(theta, log_lambdas, rungs, {}), squares / hierarchy.flat_scale**2


def _with_own_scales(hierarchy: Hierarchy, drawn: Draws, sigma: Array, rng: np.random.Generator) -> Draws:
    """Add what the user's priors give in the outcome's units: covariates' effects, and groups with a prior SD."""
    theta = drawn.theta.copy()
    log_lambdas = drawn.log_lambdas.copy()
    for index, penalty in enumerate(hierarchy.form.penalties):
        if prior := hierarchy.log_sds.get(penalty.name):
            log_lambdas[:, index] = log_lambda_for(np.log(sigma), prior.quantile(rng.random(len(sigma))))
            effects = hierarchy.laws[index].draw(0, np.exp(log_lambdas[:, index, None]), rng)
            theta += sigma[:, None] * _theta(hierarchy, index, 0, effects)
    for effect, direction in zip(hierarchy.effects, hierarchy.flat.T[hierarchy.effect_places], strict=True):
        values = effect.density.quantile(rng.random(len(sigma)))
        if hierarchy.bounded:
            theta += np.outer(values, direction)
        else:
            theta[:, effect.column] += values
    return replace(drawn, theta=theta, log_lambdas=log_lambdas)


def _theta(hierarchy: Hierarchy, index: int, rung: int, effects: Array) -> Array:
    """Under a flat prior it is the unpenalized coefficients themselves that stay at zero."""
    return hierarchy.theta(index, rung, effects, orthogonal=hierarchy.bounded)
