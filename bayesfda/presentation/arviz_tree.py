"""A fit as the DataTree that ArviZ reads."""

from typing import Any

import numpy as np
import xarray as xr

from bayesfda.arrays import Array, row_blocks
from bayesfda.assessment.held_out import widening
from bayesfda.fitted import Fit
from bayesfda.messages import warn
from bayesfda.posterior.base import CHAINS, Draws
from bayesfda.posterior.sampled import Sampled
from bayesfda.results.prediction import by_chain, check_size, observation_coords, posterior_draws, predictors, simulate

type Variables = dict[str, tuple[tuple[str, ...], Array]]


def to_tree(fit: Fit) -> xr.DataTree:
    if fit.training:
        check_size(fit, len(fit.observed.outcome))
    draws, rows = posterior_draws(fit), observation_coords(fit.observed.index)
    groups = {
        "posterior": _dataset(*_posterior(fit, draws)),
        "log_prior": _dataset({name: ((), values) for name, values in draws.log_prior.items()}, {}),
        "observed_data": xr.Dataset({"y": ("obs", fit.observed.outcome.copy())}, rows),
    }
    if isinstance(fit.posterior, Sampled):
        groups["sample_stats"] = _dataset({name: ((), each) for name, each in fit.posterior.statistics.items()}, {})
    if fit.training:
        groups |= {name: _dataset({"y": (("obs",), values)}, rows) for name, values in _pointwise(fit, draws).items()}
    return xr.DataTree.from_dict({name: group for name, group in groups.items() if group.data_vars})


def named(base: str, name: str, several: bool) -> str:
    return f"{base}_{name.replace('/', '_')}" if several else base


def _posterior(fit: Fit, draws: Draws) -> tuple[Variables, dict[str, Any]]:
    design, penalties = fit.design, fit.solution.form.penalties
    variables: Variables = {}
    coords: dict[str, Any] = {}

    for curve in design.curves:
        omega, t = (named(base, curve.name, len(design.curves) > 1) for base in ("omega", "t"))
        variables[omega], coords[t] = (
            ((t,), draws.theta[:, curve.columns] @ curve.basis.to_omega.T),
            curve.basis.grid.points,
        )
    variables["intercept"] = (), draws.theta[:, 0].copy()
    if len(design.effects) > 1:
        variables["effect"], coords["covariate"] = (
            (("covariate",), draws.theta[:, 1 : design.fixed.stop]),
            [*design.effects[1:]],
        )
    for group, reader in zip(design.groups, fit.layout.groups, strict=True):
        level = named("level", group.name, True)
        variables[named("effect", group.name, True)] = (level,), draws.theta[:, group.columns][:, :-1]
        coords[level] = np.array(reader.levels)
    for name, values in draws.parameters.items():
        variables[name] = (), values * (np.sqrt(fit.solution.unit_noise) if name == "sigma" else 1)
    for penalty, log_lambda, rung in zip(penalties, draws.log_lambdas.T, draws.rungs.T, strict=True):
        if np.ptp(log_lambda) > 0:  # ArviZ's diagnostics fail on a constant
            variables[named("log_lambda", penalty.name, len(penalties) > 1)] = (), log_lambda
        if np.ptp(rung) > 0:
            variables[named("rung", penalty.name, len(penalties) > 1)] = (), rung
    return variables, coords


def _pointwise(fit: Fit, draws: Draws) -> dict[str, Array]:
    sample, family = fit.data("to_arviz()").sample.loaded("to_arviz()"), fit.family
    rows, rng, factor = fit.solution.rows(sample), fit.settings.rng(stream=1), widening(fit)
    groups = {"posterior_predictive": np.empty((len(draws.theta), len(rows)))}
    if fit.solution.used_outcome:
        warn("log_likelihood is left out: the components were chosen with y, so PSIS would be wrong. Use fit.loo().")
    else:
        groups["log_likelihood"] = np.empty_like(groups["posterior_predictive"])
    jacobian = family.log_jacobian(fit.observed.outcome)
    for block in row_blocks(len(rows), len(draws.theta)):
        part = rows.take(block)
        predictor = predictors(draws, part)
        groups["posterior_predictive"][:, block] = simulate(fit, predictor, draws, part, rng, factor)
        if "log_likelihood" in groups:
            density = family.log_likelihood(sample.outcome[block], predictor, part.noise, draws.parameters)
            if family.discrete:
                density *= sample.weights[block]
            np.add(density, jacobian[block], out=groups["log_likelihood"][:, block])
    if sample.has_replicates and "log_likelihood" in groups:
        groups["log_likelihood"] *= sample.shares
    return groups


def _dataset(variables: Variables, coords: dict[str, Any]) -> xr.Dataset:
    arrays = {name: (("chain", "draw", *dims), by_chain(values)) for name, (dims, values) in variables.items()}
    count = max((len(values) for _, values in variables.values()), default=0) // CHAINS
    coords = {"chain": np.arange(CHAINS), "draw": np.arange(count)} | coords
    return xr.Dataset(arrays, coords, {"inference_library": "bayesfda", "sample_dims": ["chain", "draw"]})
