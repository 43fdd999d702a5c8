"""Draws from the prior. What is flat has none, so it is held fixed."""

from dataclasses import replace

import numpy as np

from bayesfda.arrays import Array
from bayesfda.engines.sampling.hierarchy import Hierarchy, in_slots
from bayesfda.fitted import Fit
from bayesfda.posterior.base import Draws
from bayesfda.posterior.sampled import Sampled


def hierarchy_of(fit: Fit) -> Hierarchy:
    """The fit's whole prior, with any λ that was chosen or given held there."""
    if isinstance(fit.posterior, Sampled):
        return fit.posterior.hierarchy
    form, parts, smoothing = fit.solution.form, fit.solution.gaussian.parts, fit.settings.smoothing
    curves = {term.name for term in fit.design.curves}
    fixed = {
        index: (int(parts.rungs[0, index]), float(parts.log_lambdas[0, index]))
        for index, penalty in enumerate(form.penalties)
        if smoothing != "bayes" and (isinstance(smoothing, str) or penalty.name in curves)
    }
    return Hierarchy.of(fit.family, form, fit.family.transform(fit.observed.outcome), {}, 1.0).fixing(fixed)


def draws(fit: Fit, intercept: float | None, noise_sd: float | None) -> tuple[Draws, dict[str, float]]:
    """The draws, and the values that were held fixed: those given, and the fitted ones where the prior is flat."""
    hierarchy, count, rng = hierarchy_of(fit), fit.settings.draws, fit.settings.rng(stream=2)
    if noise_sd is not None and fit.family.discrete:
        raise ValueError(f"noise_sd does not apply to the {fit.family.name} family, which has no σ.")
    if noise_sd is not None and not noise_sd > 0:
        raise ValueError(f"noise_sd must be positive, not {noise_sd!r}.")
    priors, average = hierarchy.parameters, fit.solution.average_row
    parameters = {
        name: np.exp(prior.quantile(rng.random(count))) for name, prior in priors.items() if name != "intercept"
    }
    held = {}
    if "sigma" in priors and (noise_sd is not None or not priors["sigma"].own):
        held["noise_sd"] = fit.noise_sd if noise_sd is None else noise_sd
        parameters["sigma"] = np.full(count, held["noise_sd"] / np.sqrt(fit.solution.unit_noise))
    if intercept is not None or not priors["intercept"].own:
        held["intercept"] = float(average @ fit.posterior.mean) if intercept is None else intercept
    drawn = _coefficients(hierarchy, parameters.get("sigma", np.ones(count)), rng)
    drawn.theta[:, 0] += held.get("intercept", priors["intercept"].quantile(rng.random(count))) - drawn.theta @ average
    return replace(drawn, parameters=parameters), held


def _coefficients(hierarchy: Hierarchy, sigma: Array, rng: np.random.Generator) -> Draws:
    count, penalties, proper = len(sigma), hierarchy.form.penalties, hierarchy.flat_precision > 0
    theta = rng.normal(0, hierarchy.flat_precision[proper] ** -0.5, (count, proper.sum())) @ hierarchy.flat[:, proper].T
    rungs, log_lambdas = np.zeros((count, len(penalties)), dtype=int), np.zeros((count, len(penalties)))
    for index, (penalty, weights) in enumerate(zip(penalties, hierarchy.rung_weights, strict=True)):
        rungs[:, index], prior = rng.choice(len(weights), count, p=weights), penalty.prior
        for place in np.unique(rungs[:, index]).tolist():
            rows, size = np.flatnonzero(rungs[:, index] == place), len(prior.rungs[place].atoms)
            log_lambdas[rows, index] = hierarchy.log_lambdas[index][place].quantile(rng.random(len(rows)))
            strength = np.exp(log_lambdas[rows, index, None])
            noise = sigma[rows, None] * rng.standard_normal((len(rows), prior.slots or size))
            if prior.slots:
                heights = noise * hierarchy.slot_sd(strength, rng.standard_cauchy(noise.shape))
                effects = in_slots(rng.choice(size, noise.shape, p=prior.chances), heights, size)
            else:
                effects = hierarchy.effects(index, place, strength, noise)
            # Under a flat prior it is the unpenalized coefficients themselves that stay at zero.
            theta[rows] += hierarchy.theta(index, place, effects, orthogonal=hierarchy.family.discrete)
    return Draws(theta, log_lambdas, rungs, {})
