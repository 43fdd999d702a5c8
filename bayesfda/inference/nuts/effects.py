"""Gaussian stand-ins for the user's priors on effects, as extra rows of the pilot's regression."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from bayesfda.arrays import Array
from bayesfda.inference.hierarchy.density import Density
from bayesfda.inference.hierarchy.problem import Problem
from bayesfda.inference.laplace.working import Anchor, Working


class Anchored(NamedTuple):
    working: Working
    columns: Array
    log_mean_prior: float  # log E p(effects), under the posterior in which they are flat


def anchored(problem: Problem, working: Working, columns: Array, precision: Array) -> Anchored:
    """Each prior is matched in turn, given the stand-ins before it."""
    hierarchy = problem.hierarchy
    log_mean_prior = 0.0
    for place, effect in enumerate(hierarchy.effects, start=hierarchy.effect_places.start):
        row = np.eye(1, len(precision), place)
        solved = working.solve(columns, precision)
        mean = solved.coefficients()[place]
        sd = working.sigma * solved.spread(row)[0]
        log_mean_prior += _log_mean(effect.density, mean, sd)
        anchor = Anchor.of(effect.density, mean, sd)
        weight = working.sigma**2 * anchor.precision
        working = replace(working, outcome=np.r_[working.outcome, anchor.mean], weights=np.r_[working.weights, weight])
        columns = np.vstack([columns, row])
    return Anchored(working, columns, log_mean_prior)


def _log_mean(prior: Density, mean: float, sd: float) -> float:
    nodes = prior.nodes_around(mean, sd)
    return float(logsumexp(prior(nodes) - ((nodes - mean) / sd) ** 2 / 2, b=np.gradient(nodes) / sd))
