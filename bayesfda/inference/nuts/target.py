"""One posterior, as the structure and the data of the PyMC model."""

from collections.abc import Iterator

import numpy as np

from bayesfda.inference.hierarchy import distributions
from bayesfda.inference.hierarchy.density import Density
from bayesfda.inference.hierarchy.hyperpriors import Given, is_on_log, lambda_prior_name, sd_name
from bayesfda.inference.hierarchy.problem import Problem
from bayesfda.inference.nuts.data import CELLS, Data, RowData, ScalePriors
from bayesfda.inference.nuts.model import OwnPrior, Structure, padded
from bayesfda.inference.nuts.whitening import Whitening


def structure_of(problem: Problem, whitening: Whitening, given: Given, size: int) -> Structure:
    """For a point of at least this size."""
    return Structure(problem.family, padded(size), whitening.roles, tuple(_own_priors(problem, whitening, given)))


def data_of(problem: Problem, whitening: Whitening, given: Given) -> Data:
    sample = problem.sample
    rows = RowData(sample.outcome, sample.weights, sample.shares, sample.offset)
    tables = list(_default_parts(problem, whitening))
    priors = ScalePriors(
        start=[each.nodes[0] for each in tables],
        step=[np.ptp(each.nodes) / CELLS for each in tables],
        shift=[np.log(given.unit_noise) / 2 * (name == "sigma") for name in _scale_names(problem, whitening, given)],
    )
    heights = [each(np.linspace(each.nodes[0], each.nodes[-1], CELLS + 1)) for each in tables]
    return Data(rows, whitening.columns.T, whitening.coordinates, priors, np.reshape(heights, (-1, CELLS + 1)).T)


def _scale_names(problem: Problem, whitening: Whitening, given: Given) -> list[str]:
    """The entry that a user's prior on each scale would have."""
    penalties = [problem.penalties[index] for index in whitening.free]
    of_penalties = [lambda_prior_name(given.distributions, each) or sd_name(each.name) for each in penalties]
    return problem.family.parameter_names + of_penalties


def _own_priors(problem: Problem, whitening: Whitening, given: Given) -> Iterator[OwnPrior]:
    def own(name: str, place: int, of_level: bool, by_log: bool) -> OwnPrior:
        distribution = given.distributions[name]
        return OwnPrior(distribution, distributions.fingerprint(distribution), place, of_level, by_log)

    hierarchy = problem.hierarchy
    for place, name in enumerate(_scale_names(problem, whitening, given)):
        if whitening.scales[place].prior.own:
            yield own(name, place, of_level=False, by_log=not is_on_log(name))
    levels = ["intercept"] * hierarchy.parameters["intercept"].own + [effect.name for effect in hierarchy.effects]
    for place, name in enumerate(levels):
        yield own(name, place, of_level=True, by_log=False)


def _default_parts(problem: Problem, whitening: Whitening) -> Iterator[Density]:
    """For each scale, its log density beside a user's prior: the default prior, or the replicates' constant."""
    n_parameters = len(problem.family.parameter_names)
    for guess in whitening.scales[:n_parameters]:
        yield Density.flat(0, 1, "nothing") if guess.prior.own else guess.prior
    for index in whitening.free:
        rung = whitening.rungs[index]
        prior = problem.hierarchy.log_lambdas[index][rung]
        law = problem.hierarchy.laws[index]
        if not prior.own:
            yield prior
        elif scatter := law.scatter(rung):
            nodes = law.log_lambda_prior(rung).nodes
            yield Density(nodes, scatter.log_constant(nodes), "the replicates' constant")
        else:
            yield Density.flat(0, 1, "nothing")
