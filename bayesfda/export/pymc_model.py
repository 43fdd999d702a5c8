"""A fit as a plain PyMC model. Its variables have the names that `to_arviz` gives them."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from bayesfda.export.arviz_tree import named
from bayesfda.families import Family
from bayesfda.families.likelihood import Outcomes, Parameters
from bayesfda.fitting.record import Fit
from bayesfda.inference.hierarchy.density import Density
from bayesfda.inference.hierarchy.distributions import variable
from bayesfda.inference.hierarchy.hierarchy import Hierarchy
from bayesfda.inference.hierarchy.hyperpriors import is_on_log, lambda_prior_name, sd_name
from bayesfda.inference.hierarchy.laws import LARGEST_EFFECT, log_lambda_for
from bayesfda.inference.hierarchy.toolkit import pm, pt
from bayesfda.inputs.row_labels import observation_coords
from bayesfda.messages import listing
from bayesfda.results.prior import hierarchy_of
from bayesfda.terms.base import suffixed


def build(fit: Fit, rung: str | Mapping[str, str] | None) -> Any:
    sample, places = fit.data("to_pymc()").sample.merged()
    hierarchy = hierarchy_of(fit)
    rungs = _rungs(fit, rung)
    given = fit.settings.priors or {}
    first = np.unique(places, return_index=True)[1]
    with pm.Model(coords=observation_coords(fit.observed.index[first])) as model:
        parameters = _parameters(fit, hierarchy, given)
        sigma = parameters.get("sigma", 1.0)
        theta = _unpenalized(fit, hierarchy, given)
        for index, place in enumerate(rungs):
            theta = theta + sigma * _penalized(hierarchy, index, place, sigma, given)
        _name_parts(fit, theta)
        model.add_coord("feature", range(fit.design.size))
        features = pm.Data("features", sample.features, dims=("obs", "feature"))
        predictor = pm.Deterministic("predictor", features @ theta + sample.offset, dims="obs")
        _observe(fit.family, sample.outcomes, predictor, parameters)
    return model


def _parameters(fit: Fit, hierarchy: Hierarchy, given: Mapping[str, Any]) -> dict[str, Any]:
    parameters = {}
    for name in fit.family.parameter_names:
        if name in given:
            parameters[name] = variable(name, given[name])
        elif name == "sigma":
            parameters[name] = pm.Deterministic(name, fit.noise_sd * pt.exp(pm.Flat("log_relative_sigma")))
        else:
            parameters[name] = pm.Deterministic(name, pt.exp(_tabulated(f"log_{name}", hierarchy.parameters[name])))
    if fit.family.has_sigma:
        parameters["sigma"] /= np.sqrt(fit.solution.unit_noise)
    return parameters


def _unpenalized(fit: Fit, hierarchy: Hierarchy, given: Mapping[str, Any]) -> Any:
    """The predictor of the average training row, the RMS of each direction with no penalty, and effects with priors."""
    if "intercept" in given:
        level = variable("average_predictor", given["intercept"])
    else:
        level = fit.solution.average_row @ fit.posterior.mean + pm.Flat("average_predictor_shift")
    theta = level * hierarchy.flat[:, 0]
    others = hierarchy.flat[:, 1 : hierarchy.effect_places.start]
    if count := others.shape[1]:
        pm.modelcontext(None).add_coord("direction", range(count))
        if hierarchy.bounded:
            theta = theta + others @ pm.Normal("unpenalized", 0, LARGEST_EFFECT, dims="direction")
        else:
            theta = theta + others @ pm.Flat("unpenalized", dims="direction")
    for effect, direction in zip(hierarchy.effects, hierarchy.flat.T[hierarchy.effect_places], strict=True):
        theta = theta + variable(suffixed("effect_of", effect.name), given[effect.name]) * direction
    return theta


def _penalized(hierarchy: Hierarchy, index: int, rung: int, sigma: Any, given: Mapping[str, Any]) -> Any:
    """One term's part of θ, in units of σ."""
    penalty = hierarchy.form.penalties[index]
    prior = hierarchy.log_lambdas[index][rung]
    law = hierarchy.laws[index]
    name = partial(named, name=penalty.name, several=len(hierarchy.log_lambdas) > 1)
    entry = lambda_prior_name(given, penalty)
    if prior.fixed:
        log_lambda = pt.constant(prior.nodes[0], dtype="float64")
    elif penalty.name in hierarchy.log_sds:
        sd = variable(sd_name(penalty.name), given[sd_name(penalty.name)])
        log_lambda = pm.Deterministic(name("log_lambda"), log_lambda_for(pt.log(sigma), pt.log(sd)))
    elif entry is None:
        log_lambda = _tabulated(name("log_lambda"), prior)
    elif is_on_log(entry):
        log_lambda = variable(name("log_lambda"), given[entry])
    else:
        log_lambda = pm.Deterministic(name("log_lambda"), pt.log(variable(name("lambda"), given[entry])))

    if (scatter := law.scatter(rung)) and not prior.fixed:
        pm.Potential(name("scatter"), scatter.log_constant(log_lambda[None]))
    effects = law.in_pymc(pm, rung, pt.exp(log_lambda), name)
    return effects @ pt.constant(hierarchy.theta(index, rung, np.eye(len(penalty.prior.rungs[rung].atoms))))


def _observe(family: Family, outcomes: Outcomes, predictor: Any, parameters: Parameters) -> None:
    """`y` counts each row once. Potentials make up the difference from the likelihood that `fit` samples."""
    distribution = family.in_pymc(pm, predictor, family.weighted(outcomes, parameters))
    observed = family.restore(outcomes.values)
    y = pm.modelcontext(None).register_rv(distribution, "y", observed=observed, dims=("obs",))
    unshared = family.log_likelihood_in_pymc(pm, outcomes._replace(shares=1.0), predictor, parameters)
    if family.frequency_weights and (outcomes.weights != 1).any():
        pm.Potential("frequency_weights", unshared - pm.logp(y, observed).sum())
    if (outcomes.shares != 1).any():
        pm.Potential("replicate_shares", family.log_likelihood_in_pymc(pm, outcomes, predictor, parameters) - unshared)


def _name_parts(fit: Fit, theta: Any) -> None:
    pm.Deterministic("intercept", theta[0])
    for labels, values in fit.design.labelled(theta):
        pm.modelcontext(None).add_coord(labels.dimension, labels.places)
        pm.Deterministic(labels.variable, values, dims=labels.dimension)


def _rungs(fit: Fit, asked: str | Mapping[str, str] | None) -> list[int]:
    penalties = fit.solution.form.penalties
    ladders = {each.name: [rung.name for rung in each.prior.rungs] for each in penalties if len(each.blocks) > 1}
    if isinstance(asked, str) and not ladders:
        raise ValueError("rung does not apply: only Averaged() has rungs.")
    names = dict.fromkeys(ladders, asked) if isinstance(asked, str) else dict(asked or {})
    for term, name in names.items():
        if name not in ladders.get(term, []):
            raise ValueError(f"{term!r} has no rung {name!r}. It has {listing(ladders.get(term, []), 30) or 'none'}.")
    return [
        ladders[each.name].index(names[each.name])
        if each.name in names
        else int(fit.posterior.rung_weights(j).argmax())
        for j, each in enumerate(penalties)
    ]


def _tabulated(name: str, prior: Density) -> Any:
    """A variable with a tabulated prior, as its quantile function of a uniform variable."""
    shares = special.expit(np.linspace(-30, 30, 1201))
    return pm.Deterministic(name, pt.interp(pm.Uniform(f"{name}_quantile"), shares, prior.quantile(shares)))
