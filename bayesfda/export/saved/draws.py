"""A sampled posterior, with its check and its hyperpriors, as a tree of the schema and back."""

import numpy as np

from bayesfda.arrays import Array, Matrix
from bayesfda.export.saved.form import write_form
from bayesfda.export.saved.schema import Tree
from bayesfda.families import Family
from bayesfda.inference.chains.convergence import Convergence
from bayesfda.inference.chains.factored import Factored, GaussianPart, SparsePart
from bayesfda.inference.chains.importance import ImportanceCheck
from bayesfda.inference.chains.sampled import Sampled
from bayesfda.inference.form.mixed_form import MixedForm
from bayesfda.inference.hierarchy.density import Density
from bayesfda.inference.hierarchy.hierarchy import Hierarchy
from bayesfda.inference.hierarchy.hyperpriors import EffectPrior
from bayesfda.inference.posterior import Draws


def write_draws(sampled: Sampled) -> Tree:
    chains = sampled.chains
    return {
        **_write_theta(chains.theta),
        "normal": sampled.normals,
        "log_lambda": chains.log_lambdas,
        "rung": chains.rungs,
        "method": sampled.method,
        "edf": sampled.edf,
        **_write_check(sampled.convergence),
        "parameters": chains.parameters,
        "log_prior": chains.log_prior,
        "statistics": sampled.statistics,
        "form": write_form(sampled.hierarchy.form),
        "hyperpriors": _write_hyperpriors(sampled.hierarchy),
    }


def read_draws(tree: Tree, form: MixedForm, family: Family) -> Sampled:
    hierarchy = _read_hyperpriors(tree["hyperpriors"], form, family)
    chains = Draws(
        theta=_read_theta(tree, hierarchy),
        log_lambdas=tree["log_lambda"],
        rungs=tree["rung"],
        parameters=tree["parameters"],
        log_prior=tree["log_prior"],
    )
    return Sampled(
        hierarchy=hierarchy,
        chains=chains,
        statistics=tree["statistics"],
        convergence=_read_check(tree),
        edf=tree["edf"],
        method=tree["method"],
        normals=_read_normals(tree),
    )


def _read_normals(tree: Tree) -> Array:
    """A file without them got its answers from these."""
    return np.random.default_rng(0).standard_normal(len(tree["rung"])) if tree["normal"] is None else tree["normal"]


def _write_theta(theta: Matrix) -> Tree:
    if not isinstance(theta, Factored):
        return {"theta": theta}
    parts = [_write_part(part) for part in theta.parts]
    return {"factored": {"flat": theta.flat, "seed": theta.seed, "penalties": parts}}


def _read_theta(tree: Tree, hierarchy: Hierarchy) -> Matrix:
    if not (factored := tree["factored"]):
        return tree["theta"]
    parts = tuple(map(_read_part, factored["penalties"] or (), tree["rung"].T))
    return Factored(hierarchy, factored["flat"], parts, int(factored["seed"]))


def _write_part(part: GaussianPart | SparsePart) -> Tree:
    if isinstance(part, SparsePart):
        return {"atom": part.atoms, "height": part.heights}
    return {"inside": part.inside, "prior_sd": part.prior_sd}


def _read_part(tree: Tree, rungs: Array) -> GaussianPart | SparsePart:
    if tree["inside"] is None:
        return SparsePart(tree["atom"], tree["height"])
    return GaussianPart(tree["inside"], rungs, tree["prior_sd"])


def _write_check(check: Convergence | ImportanceCheck) -> Tree:
    if isinstance(check, ImportanceCheck):
        return {
            "ess": check.ess,
            "pareto_k": check.pareto_k,
            "n_weighed": check.n_weighed,
            "efficiency": check.efficiency,
            "resampled": check.corrected,
        }
    return {
        "r_hat": check.r_hat,
        "r_hat_limit": check.most_r_hat,
        "ess": check.ess,
        "ess_limit": check.least_ess,
        "divergences": check.divergences,
        "watched": check.watched,
    }


def _read_check(tree: Tree) -> Convergence | ImportanceCheck:
    if tree["pareto_k"] is not None:
        return ImportanceCheck(
            pareto_k=tree["pareto_k"],
            n_weighed=tree["n_weighed"],
            efficiency=tree["efficiency"],
            ess=tree["ess"],
            corrected=tree["resampled"],
        )
    return Convergence(
        r_hat=tree["r_hat"],
        ess=tree["ess"],
        divergences=tree["divergences"],
        most_r_hat=tree["r_hat_limit"],
        least_ess=tree["ess_limit"],
        watched=tree["watched"],
    )


def _write_hyperpriors(hierarchy: Hierarchy) -> Tree:
    lambdas = [
        [_write_table(table) | {"weight": weight} for table, weight in zip(tables, weights, strict=True)]
        for tables, weights in zip(hierarchy.log_lambdas, hierarchy.rung_weights, strict=True)
    ]
    effects = [_write_table(each.density) | {"name": each.name, "column": each.column} for each in hierarchy.effects]
    sds = [_write_table(table) | {"name": name} for name, table in hierarchy.log_sds.items()]
    return {
        "flat_scale": hierarchy.flat_scale,
        "parameters": [_write_table(table) | {"name": name} for name, table in hierarchy.parameters.items()],
        "lambdas": lambdas,
        "effects": effects or None,
        "sds": sds or None,
    }


def _read_hyperpriors(tree: Tree, form: MixedForm, family: Family) -> Hierarchy:
    return Hierarchy(
        family=family,
        form=form,
        flat_scale=tree["flat_scale"],
        parameters={table["name"]: _read_table(table) for table in tree["parameters"]},
        log_lambdas=tuple(tuple(_read_table(rung) for rung in rungs) for rungs in tree["lambdas"]),
        rung_weights=tuple(np.array([rung["weight"] for rung in rungs]) for rungs in tree["lambdas"]),
        effects=tuple(EffectPrior(each["name"], each["column"], _read_table(each)) for each in tree["effects"] or ()),
        log_sds={table["name"]: _read_table(table) for table in tree["sds"] or ()},
    )


def _write_table(table: Density) -> Tree:
    return {
        "nodes": table.nodes,
        "log_density": table.log_density,
        "description": table.description,
        "given": table.own,
    }


def _read_table(tree: Tree) -> Density:
    return Density(
        nodes=tree["nodes"],
        log_density=tree["log_density"],
        description=tree["description"],
        own=tree["given"],
    )
