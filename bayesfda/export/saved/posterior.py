"""The posterior, as trees of the schema and back."""

from collections.abc import Sequence

import numpy as np

from bayesfda.export.saved.schema import Tree
from bayesfda.export.saved.values import from_json, to_json
from bayesfda.families import Family
from bayesfda.fitting.solving import Solution
from bayesfda.inference.chains.convergence import Convergence
from bayesfda.inference.chains.importance import ImportanceCheck
from bayesfda.inference.chains.sampled import Sampled
from bayesfda.inference.exact.conditional import Parts
from bayesfda.inference.exact.level_integral import VarianceDraws
from bayesfda.inference.exact.level_mixture import LevelMixture
from bayesfda.inference.exact.mixture import Mixture
from bayesfda.inference.form.canonical import Block, Canonical
from bayesfda.inference.form.levels import Levels
from bayesfda.inference.form.mixed_form import MixedForm, Penalty
from bayesfda.inference.form.scatter import Scatter
from bayesfda.inference.hierarchy.density import Density
from bayesfda.inference.hierarchy.hierarchy import Hierarchy
from bayesfda.inference.hierarchy.hyperpriors import EffectPrior
from bayesfda.inference.laplace.approximation import Reweighting, WorkingFit
from bayesfda.inference.posterior import Draws
from bayesfda.models.base import Prior
from bayesfda.terms.design import Design


def write_solution(solution: Solution) -> Tree:
    """The groups "gaussian" and "draws"."""
    mixture = solution.gaussian
    gaussian = {
        "mean": mixture.mean,
        "noise_sd": mixture.noise_sd,
        "edf": mixture.edf,
        "average_row": solution.average_row,
        "unit_noise": solution.unit_noise,
        "typical_noise": solution.typical_noise,
        "form": _write_form(mixture.form.without_levels),
        "parts": _write_parts(mixture.parts),
        "reml": None if solution.reml is None else _write_parts(solution.reml),
        "reweighting": solution.reweighting and _write_reweighting(solution.reweighting),
        "levels": _write_levels(mixture) if isinstance(mixture, LevelMixture) else None,
    }
    if isinstance(solution.posterior, Sampled):
        return {"gaussian": gaussian, "draws": _write_draws(solution.posterior)}
    if solution.posterior is not mixture:
        raise TypeError(f"The saved format has no place for a posterior of type {type(solution.posterior).__name__}.")
    return {"gaussian": gaussian}


def read_solution(tree: Tree, design: Design, priors: Sequence[Prior], family: Family) -> Solution:
    gaussian = tree["gaussian"]
    draws = tree["draws"]
    mixture = Mixture(
        form=_read_form(gaussian["form"], design, priors),
        parts=_read_parts(gaussian["parts"]),
        mean=gaussian["mean"],
        noise_sd=gaussian["noise_sd"],
        edf=gaussian["edf"],
    )
    if gaussian["levels"]:
        mixture = _with_levels(mixture, gaussian["levels"], design, priors)
    least_squares = WorkingFit(
        mixture=mixture,
        reweighting=gaussian["reweighting"] and _read_reweighting(gaussian["reweighting"]),
        reml=gaussian["reml"] and _read_parts(gaussian["reml"]),
    )
    return Solution(
        priors=tuple(priors),
        least_squares=least_squares,
        posterior=_read_draws(draws, _read_form(draws["form"], design, priors), family) if draws else mixture,
        average_row=gaussian["average_row"],
        unit_noise=gaussian["unit_noise"],
        typical_noise=gaussian["typical_noise"],
    )


def _write_levels(mixture: LevelMixture) -> Tree:
    levels = mixture.form.eliminated
    tree = {
        "within": levels.within,
        "totals": levels.totals,
        "triangles": levels.triangles,
        "differences": levels.differences,
        "quick": levels.quick,
    }
    if draws := mixture.variances:
        tree |= {"log_lambda": draws.log_lambdas, "relative_noise": draws.relative_noise}
    return tree


def _with_levels(mixture: Mixture, tree: Tree, design: Design, priors: Sequence[Prior]) -> LevelMixture:
    levels = Levels(tree["within"], tree["totals"], tree["triangles"], tree["differences"], tree["quick"])
    last = slice(-levels.n_effects, None)
    form = mixture.form.with_levels(levels, design.terms[last], priors[last])
    draws = None if tree["log_lambda"] is None else VarianceDraws(tree["log_lambda"], tree["relative_noise"])
    return LevelMixture(form, mixture.parts, mixture.mean, mixture.noise_sd, mixture.edf, draws)


def _write_form(form: MixedForm) -> Tree:
    return {
        "flat": form.flat,
        "flat_outcome": form.flat_outcome,
        "outcome": form.outcome,
        "n_observations": form.n_rows,
        "known_scale": form.known_scale,
        "penalties": [_write_penalty(penalty) for penalty in form.penalties],
    }


def _read_form(tree: Tree, design: Design, priors: Sequence[Prior]) -> MixedForm:
    return MixedForm(
        flat=tree["flat"],
        flat_outcome=tree["flat_outcome"],
        outcome=tree["outcome"],
        n_rows=tree["n_observations"],
        penalties=tuple(_read_penalty(penalty, design, priors) for penalty in tree["penalties"]),
        known_scale=tree["known_scale"],
    )


def _write_penalty(penalty: Penalty) -> Tree:
    rungs = [_write_block(block) for block in penalty.blocks]
    return {"term": to_json(penalty.name), "overlap": penalty.overlap, "rungs": rungs}


def _read_penalty(tree: Tree, design: Design, priors: Sequence[Prior]) -> Penalty:
    name = from_json(tree["term"])
    place = [term.name for term in design.terms].index(name)
    return Penalty.of(
        term=design.terms[place],
        prior=priors[place],
        overlap=tree["overlap"],
        blocks=tuple(_read_block(rung) for rung in tree["rungs"]),
    )


def _write_block(block: Block) -> Tree:
    canonical = block.canonical
    tree = {
        "left": block.left,
        "singular": canonical.singular,
        "right": block.right,
        "projected": canonical.projected,
        "unexplained": canonical.unexplained,
        "dof": canonical.dof,
        "known_scale": canonical.known_scale,
        "rank": canonical.rank,
        "observed_share": canonical.observed,
    }
    if canonical.scatter:
        tree |= {"scatter": canonical.scatter.singular, "scatter_share": canonical.scatter.share}
    return tree


def _read_block(tree: Tree) -> Block:
    canonical = Canonical(
        singular=tree["singular"],
        projected=tree["projected"],
        unexplained=tree["unexplained"],
        dof=tree["dof"],
        scatter=None if tree["scatter"] is None else Scatter(singular=tree["scatter"], share=tree["scatter_share"]),
        observed=tree["observed_share"],
        known_scale=tree["known_scale"],
        rank=tree["rank"],
    )
    return Block(left=tree["left"], right=tree["right"], canonical=canonical)


def _write_parts(parts: Parts) -> Tree:
    return {
        "rung": parts.rungs,
        "log_lambda": parts.log_lambdas,
        "weight": parts.weights,
        "effective_size": parts.effective_size,
    }


def _read_parts(tree: Tree) -> Parts:
    return Parts(
        rungs=tree["rung"],
        log_lambdas=tree["log_lambda"],
        weights=tree["weight"],
        effective_size=tree["effective_size"],
    )


def _write_reweighting(reweighting: Reweighting) -> Tree:
    return {"outcome": reweighting.outcome, "factor": reweighting.factor, "place": reweighting.places}


def _read_reweighting(tree: Tree) -> Reweighting:
    return Reweighting(outcome=tree["outcome"], factor=tree["factor"], places=tree["place"])


def _write_draws(sampled: Sampled) -> Tree:
    chains = sampled.chains
    return {
        "theta": chains.theta,
        "log_lambda": chains.log_lambdas,
        "rung": chains.rungs,
        "method": sampled.method,
        "edf": sampled.edf,
        **_write_check(sampled.convergence),
        "parameters": chains.parameters,
        "log_prior": chains.log_prior,
        "statistics": sampled.statistics,
        "form": _write_form(sampled.hierarchy.form),
        "hyperpriors": _write_hyperpriors(sampled.hierarchy),
    }


def _read_draws(tree: Tree, form: MixedForm, family: Family) -> Sampled:
    chains = Draws(
        theta=tree["theta"],
        log_lambdas=tree["log_lambda"],
        rungs=tree["rung"],
        parameters=tree["parameters"],
        log_prior=tree["log_prior"],
    )
    return Sampled(
        hierarchy=_read_hyperpriors(tree["hyperpriors"], form, family),
        chains=chains,
        statistics=tree["statistics"],
        convergence=_read_check(tree),
        edf=tree["edf"],
        method=tree["method"],
    )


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
