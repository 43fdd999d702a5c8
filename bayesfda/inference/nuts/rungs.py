"""Which rungs to sample, and in what shares."""

from collections.abc import Sequence

import numpy as np
from scipy.special import logsumexp

from bayesfda.arrays import Array, normalized
from bayesfda.inference.gibbs.gaussian import GaussianBlock
from bayesfda.inference.gibbs.gibbs import Chain
from bayesfda.inference.hierarchy.hierarchy import Choice
from bayesfda.inference.hierarchy.problem import Problem
from bayesfda.inference.laplace.pilot import Pilot, weigh_rungs
from bayesfda.inference.laplace.working import Working
from bayesfda.inference.nuts.effects import anchored
from bayesfda.progress import tracked

SHARES = 100  # the draws are dealt to one penalty's rungs in this many equal shares,
JOINT_SHARES = 16  # or in this many to combinations, since nearly each is a run of its own
LATENT_DRAWS = 32
LAMBDA_STEPS = 5
HOPELESS = 1e-9  # a rung with a smaller Laplace weight is not looked at again


def probabilities(problem: Problem, pilot: Pilot, rng: np.random.Generator) -> list[Array]:
    """Of each penalty's rungs."""
    found = _with_flat_effects(problem, pilot, rng)
    if not problem.hierarchy.effects:
        return found
    return [_with_effect_priors(problem, pilot, index, weights) for index, weights in enumerate(found)]


def _with_effect_priors(problem: Problem, pilot: Pilot, index: int, weights: Array) -> Array:
    """Priors on effects multiply the evidence at each λ by their mean density under the posterior that lacks them."""
    if len(weights) == 1:
        return weights
    choices = {j: ladder.choice() for j, ladder in enumerate(pilot.ladders)}
    ladder = pilot.ladders[index]
    steps, step_weights = np.polynomial.hermite_e.hermegauss(LAMBDA_STEPS)
    log_weights = np.full(len(weights), -np.inf)
    for rung in np.flatnonzero(weights).tolist():
        log_means = [
            anchored(
                problem, pilot.working, *problem.columns(choices | {index: Choice(rung, log_lambda)})
            ).log_mean_prior
            for log_lambda in ladder.log_lambda[rung] + ladder.spread[rung] * steps
        ]
        log_weights[rung] = np.log(weights[rung]) + logsumexp(log_means, b=step_weights)
    return normalized(log_weights)


def _with_flat_effects(problem: Problem, pilot: Pilot, rng: np.random.Generator) -> list[Array]:
    """By the Laplace evidence.

    A Student-t's row weights adapt to the pilot's rung and flatter it. There the evidence, which is exact given the
    latent row weights, is averaged over a short Gibbs chain of them.
    """
    found = [ladder.weights for ladder in pilot.ladders]
    hopeful = {j: problem.hierarchy.rung_weights[j] * (each > HOPELESS) for j, each in enumerate(found)}
    hopeful = {index: weights for index, weights in hopeful.items() if np.count_nonzero(weights) > 1}
    if not problem.family.scale_mixture or not hopeful:
        return found
    chain = Chain(problem, pilot, [GaussianBlock(problem, j, ladder) for j, ladder in enumerate(pilot.ladders)], rng)
    totals = dict.fromkeys(hopeful, np.zeros(1))
    for _ in tracked(range(LATENT_DRAWS), "Weighing rungs"):
        chain.run(thinning=1)
        working = Working(pilot.working.outcome, chain.weights, chain.sigma, chain.anchor)
        for index, weights in hopeful.items():
            others = {j: Choice(state.rung, state.log_lambda) for j, state in enumerate(chain.states) if j != index}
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
