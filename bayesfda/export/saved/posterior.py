"""The posterior, as trees of the schema and back."""

from collections.abc import Sequence

from bayesfda.export.saved.draws import read_draws, write_draws
from bayesfda.export.saved.form import read_form, write_form
from bayesfda.export.saved.schema import Tree
from bayesfda.families import Family
from bayesfda.fitting.solving import Solution
from bayesfda.inference.chains.sampled import Sampled
from bayesfda.inference.exact.level_integral import VarianceDraws
from bayesfda.inference.exact.level_mixture import LevelMixture
from bayesfda.inference.exact.mixture import Mixture
from bayesfda.inference.exact.parts import Parts
from bayesfda.inference.form.levels import Levels
from bayesfda.inference.laplace.approximation import Reweighting, WorkingFit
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
        "form": write_form(mixture.form.without_levels),
        "parts": _write_parts(mixture.parts),
        "reml": None if solution.reml is None else _write_parts(solution.reml),
        "reweighting": solution.reweighting and _write_reweighting(solution.reweighting),
        "levels": _write_levels(mixture) if isinstance(mixture, LevelMixture) else None,
    }
    if isinstance(solution.posterior, Sampled):
        return {"gaussian": gaussian, "draws": write_draws(solution.posterior)}
    if solution.posterior is not mixture:
        raise TypeError(f"The saved format has no place for a posterior of type {type(solution.posterior).__name__}.")
    return {"gaussian": gaussian}


def read_solution(tree: Tree, design: Design, priors: Sequence[Prior], family: Family) -> Solution:
    gaussian = tree["gaussian"]
    draws = tree["draws"]
    mixture = Mixture(
        form=read_form(gaussian["form"], design, priors),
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
        posterior=read_draws(draws, read_form(draws["form"], design, priors), family) if draws else mixture,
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
