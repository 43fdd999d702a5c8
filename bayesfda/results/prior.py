"""Draws from the prior. What is flat has none, so it is held fixed."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayesfda.arrays import Array, squared_norms
from bayesfda.fitting.record import Fit
from bayesfda.inference.chains.sampled import Sampled
from bayesfda.inference.hierarchy.hierarchy import Hierarchy
from bayesfda.inference.posterior import Draws


class PriorDraws(NamedTuple):
    draws: Draws
    held: dict[str, float]  # the values that were held fixed


def hierarchy_of(fit: Fit) -> Hierarchy:
    """The fit's whole prior, with any λ that was chosen or given held there."""
    if isinstance(fit.posterior, Sampled):
        return fit.posterior.hierarchy
    form, parts, smoothing = fit.solution.form, fit.solution.gaussian.parts, fit.settings.smoothing
    fixed = {
        index: (int(parts.rungs[0, index]), float(parts.log_lambdas[0, index]))
        for index, penalty in enumerate(form.penalties)
        if not smoothing.is_integrated and (not smoothing.is_given or penalty.name in fit.design.smoothed)
    }
    return Hierarchy.of(fit.family, form, fit.family.transform(fit.observed.outcome), {}, 1.0).fixing(fixed)


def draws(fit: Fit, count: int, intercept: float | None = None, noise_sd: float | None = None) -> PriorDraws:
    """The default prior has no scale, so one must be held fixed: σ if it is given, and otherwise the SD of y."""
    hierarchy, rng = hierarchy_of(fit), fit.settings.rng(stream=2)
    if noise_sd is not None and not fit.family.has_sigma:
        raise ValueError(f"noise_sd does not apply to the {fit.family.name} family, which has no σ.")
    if noise_sd is not None and not noise_sd > 0:
        raise ValueError(f"noise_sd must be positive, not {noise_sd!r}.")
    priors, average = hierarchy.parameters, fit.solution.average_row
    parameters = {
        name: np.exp(prior.quantile(rng.random(count))) for name, prior in priors.items() if name != "intercept"
    }
    drawn, signal_variance = _coefficients(hierarchy, count, rng)

    held = {}
    if noise_sd is not None:
        held["noise_sd"] = noise_sd
        parameters["sigma"] = np.full(count, noise_sd / np.sqrt(fit.solution.unit_noise))
    elif "sigma" in priors and not priors["sigma"].own:
        held["outcome_sd"] = float(fit.family.transform(fit.observed.outcome).std(ddof=1))
        parameters["sigma"] = held["outcome_sd"] / np.sqrt(signal_variance + fit.solution.typical_noise)
    if intercept is not None or not priors["intercept"].own:
        held["intercept"] = float(average @ fit.posterior.mean) if intercept is None else intercept
    theta = drawn.theta * np.reshape(parameters.get("sigma", 1.0), (-1, 1))
    theta[:, 0] += held.get("intercept", priors["intercept"].quantile(rng.random(count))) - theta @ average
    return PriorDraws(replace(drawn, theta=theta, parameters=parameters), held)


def _coefficients(hierarchy: Hierarchy, count: int, rng: np.random.Generator) -> tuple[Draws, Array]:
    """Draws for σ = 1, and the variance that each gives the training rows' predictors, summed over the terms."""
    penalties, proper = hierarchy.form.penalties, hierarchy.flat_precision > 0
    theta = rng.normal(0, hierarchy.flat_precision[proper] ** -0.5, (count, proper.sum())) @ hierarchy.flat[:, proper].T
    rungs, log_lambdas = np.zeros((count, len(penalties)), dtype=int), np.zeros((count, len(penalties)))
    squares = np.zeros(count)
    for index, (penalty, weights) in enumerate(zip(penalties, hierarchy.rung_weights, strict=True)):
        rungs[:, index], prior = rng.choice(len(weights), count, p=weights), penalty.prior
        for place in np.unique(rungs[:, index]).tolist():
            rung, block = prior.rungs[place], penalty.blocks[place]
            rows = np.flatnonzero(rungs[:, index] == place)
            log_lambdas[rows, index] = hierarchy.log_lambdas[index][place].quantile(rng.random(len(rows)))
            strength = np.exp(log_lambdas[rows, index, None])
            effects = hierarchy.laws[index].draw(place, strength, rng)
            # Under a flat prior it is the unpenalized coefficients themselves that stay at zero.
            theta[rows] += hierarchy.theta(index, place, effects, orthogonal=not hierarchy.family.has_sigma)
            squares[rows] += squared_norms(effects @ block.right * block.canonical.singular)
            squares[rows] += squared_norms(effects * rung.scales @ penalty.overlap[1:, rung.atoms].T)
    return Draws(theta, log_lambdas, rungs, {}), squares / hierarchy.flat_scale**2
