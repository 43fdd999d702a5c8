"""A fit as a plain PyMC model. Its variables have the names that `to_arviz` gives them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import special

from bayesfda.export.arviz_tree import named
from bayesfda.fitting.record import Fit
from bayesfda.inference.hierarchy.hierarchy import Hierarchy
from bayesfda.inference.hierarchy.hyperpriors import lambda_prior_name
from bayesfda.inference.hierarchy.laws import LARGEST_EFFECT
from bayesfda.inference.hierarchy.tables import Table
from bayesfda.inference.hierarchy.toolkit import change_dist_size, pm, pt
from bayesfda.inputs.row_labels import observation_coords
from bayesfda.messages import listing
from bayesfda.results.prior import hierarchy_of


def build(fit: Fit, rung: str | Mapping[str, str] | None) -> Any:
    family, sample, hierarchy = fit.family, fit.data("to_pymc()").sample, hierarchy_of(fit)
    rungs, given = _rungs(fit, rung), fit.settings.priors or {}
    sample, places = sample.merged()
    first = np.unique(places, return_index=True)[1]
    with pm.Model(coords=observation_coords(fit.observed.index[first])) as model:
        parameters = {}
        if "sigma" in given:
            parameters["sigma"] = _registered("sigma", given["sigma"]) / np.sqrt(fit.solution.unit_noise)
        elif family.has_sigma:
            sigma = pm.Deterministic("sigma", fit.noise_sd * pt.exp(pm.Flat("log_relative_sigma")))
            parameters["sigma"] = sigma / np.sqrt(fit.solution.unit_noise)
        for name in (parameter.name for parameter in family.parameters):
            if name in given:
                parameters[name] = _registered(name, given[name])
            else:
                parameters[name] = pm.Deterministic(name, pt.exp(_tabulated(f"log_{name}", hierarchy.parameters[name])))
        sigma = parameters.get("sigma", 1.0)

        theta = _unpenalized(fit, hierarchy, given)
        for index, place in enumerate(rungs):
            theta = theta + sigma * _penalized(hierarchy, index, place, given)
        _name_parts(fit, theta)
        model.add_coord("feature", range(fit.design.size))
        features = pm.Data("features", sample.features, dims=("obs", "feature"))
        predictor = pm.Deterministic("predictor", features @ theta + sample.offset, dims="obs")

        distribution = family.in_pymc(pm, predictor, family.weighted(sample.outcomes, parameters))
        y = model.register_rv(distribution, "y", observed=family.restore(sample.outcome), dims="obs")
        log_density = pm.logp(y, family.restore(sample.outcome))
        frequencies = sample.weights if family.frequency_weights else np.ones(len(sample))
        if (frequencies != 1).any():
            pm.Potential("frequency_weights", (frequencies - 1) * log_density)
        if sample.has_replicates:
            pm.Potential("replicate_shares", frequencies * (sample.shares - 1) * log_density)
    return model


def _unpenalized(fit: Fit, hierarchy: Hierarchy, given: Mapping[str, Any]) -> Any:
    """The predictor of the average training row, and the RMS of each orthogonal direction that has no penalty."""
    if "intercept" in given:
        level = _registered("average_predictor", given["intercept"])
    else:
        level = fit.solution.average_row @ fit.posterior.mean + pm.Flat("average_predictor_shift")
    theta = level * hierarchy.flat[:, 0]
    if count := hierarchy.flat.shape[1] - 1:
        pm.modelcontext(None).add_coord("direction", range(count))
        prior = (
            pm.Normal.dist(0, LARGEST_EFFECT, shape=count) if not fit.family.has_sigma else pm.Flat.dist(shape=count)
        )
        theta = theta + hierarchy.flat[:, 1:] @ _registered("unpenalized", prior, dims=("direction",))
    return theta


def _penalized(hierarchy: Hierarchy, index: int, rung: int, given: Mapping[str, Any]) -> Any:
    """One term's part of θ, in units of σ."""
    penalty, table = hierarchy.form.penalties[index], hierarchy.log_lambdas[index][rung]
    bases = ("lambda", "log_lambda", "z", "atom", "bump", "local", "scatter")
    names = {base: named(base, penalty.name, len(hierarchy.log_lambdas) > 1) for base in bases}
    own = lambda_prior_name(given, penalty)
    if table.fixed:
        strength = np.exp(table.nodes[0])
    elif own and not own.startswith("log"):
        strength = _registered(names["lambda"], given[own])
        pm.Deterministic(names["log_lambda"], pt.log(strength))
    else:
        strength = pt.exp(
            _registered(names["log_lambda"], given[own]) if own else _tabulated(names["log_lambda"], table)
        )

    scatter = hierarchy.laws[index].scatter(rung)
    if scatter and not table.fixed:
        pm.Potential(names["scatter"], scatter.log_constant(pt.log(strength)[None]))

    effects = hierarchy.laws[index].in_pymc(pm, rung, strength, names.__getitem__)
    return effects @ pt.constant(hierarchy.theta(index, rung, np.eye(len(penalty.prior.rungs[rung].atoms))))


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


def _registered(name: str, distribution: Any, **options: Any) -> Any:
    """A variable with this distribution. It is a copy, since one may serve several variables and models."""
    return pm.modelcontext(None).register_rv(change_dist_size(distribution, (), expand=True), name, **options)


def _tabulated(name: str, table: Table) -> Any:
    """A variable with a tabulated prior, as its quantile function of a uniform variable."""
    shares = special.expit(np.linspace(-30, 30, 1201))
    return pm.Deterministic(name, pt.interp(pm.Uniform(f"{name}_quantile"), shares, table.quantile(shares)))
