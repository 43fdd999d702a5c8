"""The posterior of the rungs and λs under the quadratic, as strata within which the rungs are fixed."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayesfda.arrays import Array, normalized, row_blocks
from bayesfda.inference.chains.importance import effective_size, systematic_counts
from bayesfda.inference.laplace.centre import Centre, RungEvidence
from bayesfda.inference.laplace.quadratic import Conditional
from bayesfda.inference.laplace.states import Elimination, States

TEMPERING = 0.7  # flattens a proposal, which must have the heavier tails
STATES = 256  # proposed in a round
MOST_ROUNDS = 8
WANTED_SIZE = 120


class Lambdas(NamedTuple):
    """Draws of every log λ within one stratum, and the coefficients' posterior given them."""

    rungs: list[int]
    log_lambdas: Array
    at: Conditional | States
    keys: Array  # what `at` knows each draw by: its free λ, or its state


class Ladder(NamedTuple):
    """A stratum in which at most one λ varies."""

    at: Conditional
    rung: RungEvidence | None = None  # of the penalty whose λ does

    def draw(self, count: int, rng: np.random.Generator) -> Lambdas:
        choices = self.at.choices.values()
        log_lambdas = np.tile([choice.log_lambda for choice in choices], (count, 1))
        strength = np.zeros(count)
        if self.rung:
            evenly_spread = self.rung.posterior.quantile((np.arange(count) + rng.random(count)) / count)
            log_lambdas[:, self.at.free] = rng.permutation(evenly_spread)
            strength = np.exp(log_lambdas[:, self.at.free])
        return Lambdas([choice.rung for choice in choices], log_lambdas, self.at, strength)


class Batch(NamedTuple):
    """A stratum of weighted states of several λs. Their factors are found again to draw, as all could fill memory."""

    elimination: Elimination
    rungs: list[int]
    log_lambdas: Array
    log_weights: Array

    def draw(self, count: int, rng: np.random.Generator) -> Lambdas:
        counts = systematic_counts(normalized(self.log_weights), count, rng)
        log_lambdas = self.log_lambdas[counts > 0]
        states = rng.permutation(np.repeat(np.arange(len(log_lambdas)), counts[counts > 0]))
        return Lambdas(self.rungs, log_lambdas[states], self.elimination.at(self.rungs, log_lambdas), states)


type Stratum = Ladder | Batch


@dataclass(frozen=True)
class Strata:
    members: list[Stratum]
    weights: Array
    ess: float = np.inf  # where they are an importance sample


def strata_of(centre: Centre, rng: np.random.Generator) -> Strata:
    if not centre.ladders:
        return Strata([Ladder(centre.quadratic.conditional(centre.choices))], np.ones(1))
    if len(centre.ladders) > 1:
        return _sampled(centre, rng)
    rungs = [rung for ladder in centre.ladders.values() for rung in ladder.values()]
    members: list[Stratum] = [Ladder(rung.conditional, rung) for rung in rungs]
    return Strata(members, normalized(np.array([rung.log_weight for rung in rungs])))


def _sampled(centre: Centre, rng: np.random.Generator) -> Strata:
    """Each penalty is proposed from its posterior given the others at the centre, and weighted by the evidence."""
    elimination = Elimination(centre.quadratic)
    batches: list[Batch] = []
    for _ in range(MOST_ROUNDS):
        batches += _weighed(_proposed(centre, rng), elimination)
        weights = normalized(np.concatenate([batch.log_weights for batch in batches]))
        if effective_size(weights) >= WANTED_SIZE:
            break
    owners = np.repeat(np.arange(len(batches)), [len(batch.log_weights) for batch in batches])
    return Strata(list(batches), np.bincount(owners, weights), effective_size(weights))


class _Proposed(NamedTuple):
    rungs: Array  # (states, penalties)
    log_lambdas: Array
    log_tilts: Array  # of the proposal, over the prior


def _proposed(centre: Centre, rng: np.random.Generator) -> _Proposed:
    """A round's worth of states. Each free penalty's choices are evenly spread, and in random order."""
    rungs = np.tile([choice.rung for choice in centre.choices.values()], (STATES, 1))
    log_lambdas = np.tile([choice.log_lambda for choice in centre.choices.values()], (STATES, 1))
    total_tilts = np.zeros(STATES)
    for index, ladder in centre.ladders.items():
        rung_weights = centre.quadratic.hierarchy.rung_weights[index]
        places = np.concatenate([np.full(len(rung.log_evidence), place) for place, rung in ladder.items()])
        nodes = np.concatenate([rung.prior.nodes for rung in ladder.values()])
        log_prior = np.concatenate([rung.prior.log_mass for rung in ladder.values()]) + np.log(rung_weights[places])
        log_tilts = TEMPERING * np.concatenate([rung.log_evidence for rung in ladder.values()])
        counts = systematic_counts(normalized(log_prior + log_tilts), STATES, rng)
        taken = rng.permutation(np.repeat(np.arange(len(counts)), counts))
        rungs[:, index] = places[taken]
        log_lambdas[:, index] = nodes[taken]
        total_tilts += log_tilts[taken]
    return _Proposed(rungs, log_lambdas, total_tilts)


def _weighed(proposed: _Proposed, elimination: Elimination) -> list[Batch]:
    batches = []
    distinct, places = np.unique(proposed.rungs, axis=0, return_inverse=True)
    for place, rungs in enumerate(distinct.tolist()):
        members = np.flatnonzero(places == place)
        for block in row_blocks(len(members), elimination.cells(rungs) // 4, at_least=1):
            log_lambdas = proposed.log_lambdas[members[block]]
            log_weights = elimination.at(rungs, log_lambdas).log_evidence - proposed.log_tilts[members[block]]
            batches.append(Batch(elimination, rungs, log_lambdas, log_weights))
    return batches
