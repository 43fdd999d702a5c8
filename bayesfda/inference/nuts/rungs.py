"""Which rungs to sample, and in what shares."""

from collections.abc import Sequence

import numpy as np

from bayesfda.arrays import Array
from bayesfda.inference.gibbs.blocks import Gaussian
from bayesfda.inference.gibbs.gibbs import Chain
from bayesfda.inference.hierarchy.hierarchy import Problem
from bayesfda.inference.laplace.pilot import Pilot, weigh_rungs
from bayesfda.inference.laplace.working import Working
from bayesfda.progress import tracked

SHARES = 100  # the draws are dealt to one penalty's rungs in this many equal shares,
JOINT_SHARES = 16  # or in this many to combinations, since nearly each is a run of its own
LATENT_DRAWS = 32
HOPELESS = 1e-9  # a rung with a smaller Laplace weight is not looked at again


def probabilities(problem: Problem, pilot: Pilot, rng: np.random.Generator) -> list[Array]:
    """Of each penalty's rungs, by their Laplace evidence.

    A Student-t's row weights adapt to the pilot's rung and flatter it. There the evidence, which is exact given the
    latent row weights, is averaged over a short Gibbs chain of them.
    """
    found, family = [ladder.weights for ladder in pilot.ladders], problem.family
    hopeful = {j: problem.hierarchy.rung_weights[j] * (each > HOPELESS) for j, each in enumerate(found)}
    hopeful = {index: weights for index, weights in hopeful.items() if np.count_nonzero(weights) > 1}
    if not family.scale_mixture or not hopeful:
        return found
    chain = Chain(problem, pilot, [Gaussian(problem, j, ladder) for j, ladder in enumerate(pilot.ladders)], rng)
    totals = dict.fromkeys(hopeful, np.zeros(1))
    for _ in tracked(range(LATENT_DRAWS), "Weighing rungs"):
        chain.run(thinning=1)
        working = Working(pilot.working.outcome, chain.weights, chain.sigma, chain.anchor)
        for index, weights in hopeful.items():
            others = {j: (state.rung, state.log_lambda) for j, state in enumerate(chain.states) if j != index}
            totals[index] = totals[index] + weigh_rungs(problem, working, others, index, weights).weights
    return [totals[index] / LATENT_DRAWS if index in totals else each for index, each in enumerate(found)]


def allocation(weights: Sequence[Array], rng: np.random.Generator) -> tuple[list[list[int]], Array]:
    """Choices of a rung for every penalty, and their shares: a Latin hypercube over each penalty's own weights."""
    if not weights:
        return [[]], np.ones(1)
    count = SHARES if sum(each.max() < 1 - 0.5 / SHARES for each in weights) <= 1 else JOINT_SHARES
    dealt = [rng.permutation(np.searchsorted(each.cumsum(), (np.arange(count) + 0.5) / count)) for each in weights]
    choices, counts = np.unique(np.column_stack(dealt), axis=0, return_counts=True)
    return choices.tolist(), counts / count
