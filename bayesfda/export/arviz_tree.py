"""A fit as the DataTree that ArviZ reads."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayesfda.arrays import Array, row_blocks
from bayesfda.assessment.held_out import widening
from bayesfda.fitting.record import Fit
from bayesfda.inference.chains.sampled import Sampled
from bayesfda.inference.form.mixed_form import Penalty
from bayesfda.inference.hierarchy.hyperpriors import sd_name
from bayesfda.inference.posterior import CHAINS, Draws
from bayesfda.inputs.row_labels import observation_coords
from bayesfda.messages import warn
from bayesfda.results import lazy_xarray as xr
from bayesfda.results import prior
from bayesfda.results.prediction import by_chain, check_size, posterior_draws, predictors, simulate
from bayesfda.terms.base import suffixed

PRIOR_DRAWS = 1000

type Variables = dict[str, tuple[tuple[str, ...], Array]]


def to_tree(fit: Fit) -> xr.DataTree:
    if fit.training:
        check_size(fit, len(fit.observed.outcome))
    draws = posterior_draws(fit)
    rows = observation_coords(fit.observed.index)
    prior_draws = prior.draws(fit, min(fit.settings.draws, PRIOR_DRAWS))
    parameters, coords = parameters_of(fit, draws)
    groups: dict[str, Variables] = {
        "posterior": parameters,
        "prior": parameters_of(fit, prior_draws.draws)[0],
        "log_prior": {name: ((), values) for name, values in draws.log_prior.items()},
        "sample_stats": _statistics(fit, draws),
    }
    if fit.training:
        for name, variables in _pointwise(fit, draws, prior_draws.draws).items():
            groups[name] = groups.get(name, {}) | {key: (("obs",), values) for key, values in variables.items()}
    datasets = {name: dataset_of_draws(variables, coords | rows) for name, variables in groups.items() if variables}
    if "prior" in datasets:
        datasets["prior"].attrs |= prior_draws.held
    datasets["observed_data"] = xr.Dataset({name: ("obs", values) for name, values in _observed(fit).items()}, rows)
    return xr.DataTree.from_dict(datasets)


def named(base: str, name: str, penalties: Sequence[Penalty]) -> str:
    """Bare for the only penalty that was asked for, so that the data cannot rename it."""
    asked_for = [penalty.name for penalty in penalties if not penalty.is_automatic]
    return base if asked_for == [name] else suffixed(base, name)


def parameters_of(fit: Fit, draws: Draws) -> tuple[Variables, dict[str, Any]]:
    design = fit.design
    penalties = fit.solution.form.penalties
    variables: Variables = {}
    coords: dict[str, Any] = {}

    variables["intercept"] = (), draws.theta[:, 0].copy()
    for labels, values in design.labelled(draws.theta):
        variables[labels.variable] = (labels.dimension,), values
        coords[labels.dimension] = np.array(labels.places)
    for name, values in draws.parameters.items():
        variables[name] = (), values * (np.sqrt(fit.solution.unit_noise) if name == "sigma" else 1)
    for penalty, log_lambda in zip(penalties, draws.log_lambdas.T, strict=True):
        variables[named("log_lambda", penalty.name, penalties)] = (), log_lambda
        if design.term(penalty.name).has_levels:
            sd = draws.parameters.get("sigma", 1.0) * np.exp(-log_lambda / 2)
            variables[sd_name(penalty.name)] = (), sd
    # ArviZ's diagnostics and densities fail on a constant: a λ that was chosen, or what a prior holds fixed.
    return {name: each for name, each in variables.items() if (each[1] != each[1][0]).any()}, coords


def _statistics(fit: Fit, draws: Draws) -> Variables:
    """The sampler's own, and the name of each draw's rung."""
    posterior = fit.solution.posterior
    statistics = dict(posterior.statistics) if isinstance(posterior, Sampled) else {}
    penalties = fit.solution.form.penalties
    for penalty, rungs in zip(penalties, draws.rungs.T, strict=True):
        if len(penalty.blocks) > 1:
            names = np.array([rung.name for rung in penalty.prior.rungs])
            statistics[named("rung", penalty.name, penalties)] = names[rungs]
    return {name: ((), values) for name, values in statistics.items()}


def _pointwise(fit: Fit, draws: Draws, prior_draws: Draws) -> dict[str, dict[str, Array]]:
    """By group, the arrays that have one value for each draw and row."""
    sample = fit.data("to_arviz()").sample.loaded("to_arviz()")
    family = fit.family
    rows = fit.solution.rows(sample)
    rng = fit.settings.rng(stream=1)
    factor = widening(fit)
    predictor = predictors(draws, rows)
    outcomes = np.empty_like(predictor)
    for block in row_blocks(len(rows), len(predictor)):
        outcomes[:, block] = simulate(fit, predictor[:, block], draws, rows.take(block), rng, factor)
    typical_noise = fit.solution.typical_noise
    expected = family.expected(predictor, draws.parameters.get("sigma", np.ones(1))[:, None] ** 2 * typical_noise)
    groups = {
        "posterior": {"predictor": predictor} | ({} if expected is predictor else {"mu": expected}),
        "posterior_predictive": {"y": _typed(fit, outcomes)},
        "prior_predictive": {"y": _typed(fit, simulate(fit, predictors(prior_draws, rows), prior_draws, rows, rng, 1))},
    }
    if fit.solution.used_outcome:
        warn("log_likelihood is left out: the components were chosen with y, so PSIS would be wrong. Use fit.loo().")
        return groups

    if fit.solution.shift:  # PSIS needs the draws that this likelihood gave
        predictor = predictors(fit.solution.posterior.draws(fit.settings.draws, fit.settings.rng()), rows)
    powers = family.powers(sample.outcomes)
    jacobian = family.log_jacobian(fit.observed.outcome)
    log_likelihood = np.empty_like(predictor)
    for block in row_blocks(len(rows), len(predictor)):
        parameters = family.of_rows(draws.parameters, rows.noise[block], rows.take(block).trials)
        density = family.log_density(sample.outcome[block], predictor[:, block], parameters)
        density += jacobian[block]
        np.multiply(density, powers[block], out=log_likelihood[:, block])
    return groups | {"log_likelihood": {"y": log_likelihood}}


def _observed(fit: Fit) -> dict[str, Array]:
    outcome = fit.observed.outcome
    return {"y": np.abs(outcome), "event": outcome > 0} if fit.family.censored else {"y": _typed(fit, outcome.copy())}


def _typed(fit: Fit, outcomes: Array) -> Array:
    return outcomes.astype(np.int64) if fit.family.integer_valued else outcomes


def dataset_of_draws(variables: Variables, coords: dict[str, Any]) -> xr.Dataset:
    arrays = {name: (("chain", "draw", *dims), by_chain(values)) for name, (dims, values) in variables.items()}
    count = max(len(values) for _, values in variables.values()) // CHAINS
    used = {dim: coords[dim] for dims, _ in variables.values() for dim in dims}
    chains = {"chain": np.arange(CHAINS), "draw": np.arange(count)}
    return xr.Dataset(arrays, chains | used, {"inference_library": "bayesfda", "sample_dims": ["chain", "draw"]})
