"""Metropolis steps on σ and on each λ, with every coefficient integrated out.

Given the coefficients, σ can hardly move where another term could take its place, as the effects of a group with about
one row a level can. So its step holds the prior SDs σ/√λ, and changes nothing but the noise.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayesfda.inference.gibbs.collapsed import Collapsed, accepts
from bayesfda.inference.gibbs.gaussian import GaussianBlock
from bayesfda.inference.gibbs.sparse import Bumps

type Block = Bumps | GaussianBlock

STEP = 2.0  # the largest SD of a step in the log of a variance
NOISE = -1  # in place of a penalty's index


def rescaled(regression: Collapsed, blocks: Sequence[Block], rng: np.random.Generator) -> Collapsed:
    """`regression` has every term."""
    hierarchy = regression.problem.hierarchy
    has_normal_noise = hierarchy.family.conjugate or hierarchy.family.scale_mixture
    for index in rng.permutation(hierarchy.free + [NOISE] * has_normal_noise).tolist():
        step = STEP * rng.random() * rng.standard_normal()
        tried = regression
        for place in hierarchy.free if index == NOISE else [index]:
            tried = tried.with_state(place, blocks[place].shifted(tried.states[place], step))
        if index == NOISE:
            tried = replace(tried, working=replace(tried.working, sigma=tried.working.sigma * np.exp(step / 2)))
        if accepts(_log_density(tried) - _log_density(regression), rng):
            regression = tried
    return regression


def _log_density(regression: Collapsed) -> float:
    """Of log σ and the free log λs."""
    hierarchy = regression.problem.hierarchy
    log_density = regression.log_evidence
    for index in hierarchy.free:
        state = regression.states[index]
        log_density += hierarchy.log_lambdas[index][state.rung](state.log_lambda)
    if hierarchy.family.has_sigma:
        log_sigma = np.log(regression.working.sigma)
        log_density += hierarchy.parameters["sigma"](log_sigma) - hierarchy.form.dof * log_sigma
    return log_density
