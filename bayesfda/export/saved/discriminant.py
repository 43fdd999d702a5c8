"""A discriminant as a tree of the schema, and back. The group "gaussian" holds what its classes share."""

from dataclasses import replace

from bayesfda.export.saved.posterior import write_solution
from bayesfda.export.saved.schema import Tree
from bayesfda.fitting.solving import Solution
from bayesfda.inference.exact.classes.densities import ClassDensities
from bayesfda.inference.exact.classes.discriminant import ClassFunction, Discriminant
from bayesfda.inference.exact.classes.evidence import with_outcome
from bayesfda.inference.laplace.approximation import WorkingFit


def write_with_classes(solution: Solution) -> Tree:
    """The groups of `write_solution`, and "discriminant" if it is one."""
    posterior = solution.posterior
    if not isinstance(posterior, Discriminant):
        return write_solution(solution)
    densities = posterior.densities
    discriminant = {
        "functions": [_write_function(function) for function in posterior.functions],
        "target": posterior.targets,
        "correlation": posterior.correlation,
        "share": densities.shares,
        "centre": densities.means,
        "whitener": densities.whiteners,
        "dof": densities.dof,
        "trust": densities.trust,
    }
    return write_solution(replace(solution, posterior=solution.gaussian)) | {"discriminant": discriminant}


def _write_function(function: ClassFunction) -> Tree:
    return {
        "mean": function.mean,
        "noise_sd": function.noise_sd,
        "flat_outcome": function.form.flat_outcome,
        "outcome": function.form.outcome,
    }


def with_classes(solution: Solution, tree: Tree | None) -> Solution:
    """The solution with the group "discriminant", if the file has one."""
    if tree is None:
        return solution
    shared = solution.gaussian
    functions = [
        ClassFunction(
            form=with_outcome(shared.form, function["flat_outcome"], function["outcome"]),
            parts=shared.parts,
            mean=function["mean"],
            noise_sd=function["noise_sd"],
            edf=shared.edf,
        )
        for function in tree["functions"]
    ]
    densities = ClassDensities(
        shares=tree["share"],
        is_seen=tree["target"].any(axis=1),
        means=tree["centre"],
        whiteners=tree["whitener"],
        dof=tree["dof"],
        trust=tree["trust"],
    )
    posterior = Discriminant.from_functions(functions, tree["target"], densities, tree["correlation"])
    return replace(solution, least_squares=WorkingFit(functions[-1]), posterior=posterior)
