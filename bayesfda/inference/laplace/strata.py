"""The posterior of the rungs and λs under the quadratic, as strata within which at most one λ varies."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayesfda.arrays import Array, normalized
from bayesfda.inference.chains.importance import effective_size, systematic_counts
from bayesfda.inference.hierarchy.hierarchy import Choice, Choices
from bayesfda.inference.laplace.centre import Centre, RungEvidence

TEMPERING = 0.7  # flattens a proposal, which must have the heavier tails
STATES = 256  # proposed in a round
MOST_ROUNDS = 8
WANTED_SIZE = 120


class Stratum(NamedTuple):
    choices: Choices
    rung: RungEvidence | None = None  # of the penalty whose λ varies


@dataclass(frozen=True)
class Strata:
    members: list[Stratum]
    weights: Array
    ess: float = np.inf  # where they are an importance sample


def strata_of(centre: Centre, rng: np.random.Generator) -> Strata:
    if not centre.ladders:
        return Strata([Stratum(centre.choices)], np.ones(1))
    if len(centre.ladders) > 1:
        return _sampled(centre, rng)
    rungs = [rung for ladder in centre.ladders.values() for rung in ladder.values()]
    members = [Stratum(rung.conditional.choices, rung) for rung in rungs]
    return Strata(members, normalized(np.array([rung.log_weight for rung in rungs])))


def _sampled(centre: Centre, rng: np.random.Generator) -> Strata:
    """Each penalty is proposed from its posterior given the others at the centre, and weighted by the evidence."""
    quadratic = centre.quadratic
    states: list[Choices] = []
    log_weights: list[float] = []
    for _ in range(MOST_ROUNDS):
        proposed = {index: _proposed(centre, index, rungs, rng) for index, rungs in centre.ladders.items()}
        for place in range(STATES):
            choices = {**centre.choices, **{index: each[place].choice for index, each in proposed.items()}}
            log_evidence = quadratic.log_evidence(quadratic.conditional(choices), np.zeros(1))[0]
            states.append(choices)
            log_weights.append(log_evidence - sum(each[place].log_tilt for each in proposed.values()))
        weights = normalized(np.array(log_weights))
        if effective_size(weights) >= WANTED_SIZE:
            break
    return Strata([Stratum(choices) for choices in states], weights, effective_size(weights))


class _Proposed(NamedTuple):
    choice: Choice
    log_tilt: float  # of the proposal, over the prior


def _proposed(centre: Centre, index: int, rungs: dict[int, RungEvidence], rng: np.random.Generator) -> list[_Proposed]:
    """A round's worth of one penalty's choices, evenly spread and in random order."""
    rung_weights = centre.quadratic.hierarchy.rung_weights[index]
    places = np.concatenate([np.full(len(rung.log_evidence), place) for place, rung in rungs.items()])
    log_lambdas = np.concatenate([rung.prior.nodes for rung in rungs.values()])
    log_prior = np.concatenate([rung.prior.log_mass for rung in rungs.values()]) + np.log(rung_weights[places])
    log_tilts = TEMPERING * np.concatenate([rung.log_evidence for rung in rungs.values()])
    counts = systematic_counts(normalized(log_prior + log_tilts), STATES, rng)
    taken = rng.permutation(np.repeat(np.arange(len(counts)), counts))
    return [_Proposed(Choice(int(places[each]), float(log_lambdas[each])), log_tilts[each]) for each in taken]
