"""The posterior over several penalties' rungs and λs, by importance sampling that adapts its proposal.

The proposal is a mixture. Under each component the penalties are independent, and each has its tempered posterior given
the others at one state. The first state is the mode. While the weights are uneven, the heaviest draw shows where the
proposal falls short, and is the state of a new component. Every draw is weighed against the mixture of all the rounds.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bayesfda.arrays import Array, normalized
from bayesfda.inference.exact.mixture import NEGLIGIBLE
from bayesfda.inference.exact.parts import Parts
from bayesfda.inference.exact.several_penalties import Choices, Search
from bayesfda.inference.form.mixed_form import MixedForm

TEMPERING = 0.8  # flattens the proposal, which must have the heavier tails
VAGUE = 0.4  # the same, for the scouts
SCOUTING = 0.125  # the share of the first draws that look for other terms to explain what one does at the mode
WANTED = 1.5  # effective draws for each that is kept
EVEN = 0.75  # of their number: where the weights are this even, it gains nothing to draw more and thin them
UNEVEN = 0.5  # and where they are this uneven, a new component is cheaper than more draws
MOST_ROUNDS = 12


@dataclass(frozen=True)
class Component:
    masses: Sequence[Array]  # of each penalty's choices

    @classmethod
    def tempered(cls, search: Search, log_evidences: Sequence[Array], power: float = TEMPERING) -> Self:
        pairs = zip(search.choices, log_evidences, strict=True)
        return cls([normalized(choices.log_prior + power * log_evidence) for choices, log_evidence in pairs])

    def with_mass(self, index: int, mass: Array) -> Self:
        return type(self)([*self.masses[:index], mass, *self.masses[index + 1 :]])

    def states(self, uniform: Array) -> Array:
        return np.column_stack([_inverse_cdf(mass, u) for mass, u in zip(self.masses, uniform.T, strict=True)])

    def probability(self, states: Array) -> Array:
        return np.prod([mass[state] for mass, state in zip(self.masses, states.T, strict=True)], axis=0)


class Draws:
    """All the rounds so far."""

    def __init__(self, search: Search) -> None:
        from scipy.stats import qmc

        self._search = search
        self._sequence = qmc.Sobol(len(search.choices), rng=0)
        self._sources: list[tuple[Component, int]] = []
        self._log_posterior = np.empty(0)
        self.states = np.empty((0, len(search.choices)), dtype=int)

    def add(self, components: Sequence[Component], shares: Array, count: int) -> None:
        counts = np.diff(np.round(count * np.cumsum(shares)).astype(int), prepend=0)
        runs = np.split(self._sequence.random(count), np.cumsum(counts)[:-1])
        drawn = np.vstack([component.states(run) for component, run in zip(components, runs, strict=True)])
        self._sources += zip(components, counts.tolist(), strict=True)
        self._log_posterior = np.concatenate([self._log_posterior, self._search.log_posterior(drawn)])
        self.states = np.vstack([self.states, drawn])

    def weights(self) -> Array:
        proposed = sum(count * component.probability(self.states) for component, count in self._sources)
        return normalized(self._log_posterior - np.log(proposed))


def integrate(form: MixedForm, given: Mapping[int, float]) -> Parts:
    """The draws are quasi-random, so the result is deterministic."""
    search = Search(form, given)
    size = sum(max(block.canonical.size for block in penalty.blocks) for penalty in form.penalties)
    n_kept = 1024 if size <= 60 else 256 if size <= 600 else 128
    components, shares = _first_proposal(search)
    draws = Draws(search)
    for _ in range(MOST_ROUNDS):
        draws.add(components, shares, n_kept)
        weights = draws.weights()
        effective_size = 1 / (weights @ weights)
        if effective_size >= min(EVEN * len(weights), WANTED * n_kept):
            break
        if effective_size < UNEVEN * len(weights):
            heaviest = draws.states[weights.argmax()]
            log_evidences = [search.log_evidence(heaviest, index) for index in range(len(heaviest))]
            components.append(Component.tempered(search, log_evidences))
        shares = _shares(components, draws.states, weights)
    states, places = np.unique(draws.states, axis=0, return_inverse=True)
    return search.parts(states, np.bincount(places, weights), effective_size).main(NEGLIGIBLE).thinned(n_kept)


def _first_proposal(search: Search) -> tuple[list[Component], Array]:
    """Around the mode. Each penalty also has a scout, in which it explains less and the others may explain more."""
    own = [search.log_evidence_alone(index) for index in range(len(search.choices))]
    summit = search.summit(np.array([choices.best(each) for choices, each in zip(search.choices, own, strict=True)]))
    alone = Component.tempered(search, own)
    vague = Component.tempered(search, summit.log_evidences, VAGUE)
    wide = Component([(one + other) / 2 for one, other in zip(alone.masses, vague.masses, strict=True)])
    pairs = enumerate(zip(search.choices, summit.log_evidences, strict=True))
    scouts = [wide.with_mass(index, _weaker(choices, log_evidence)) for index, (choices, log_evidence) in pairs]
    shares = np.array([1 - SCOUTING, *[SCOUTING / len(scouts)] * len(scouts)])
    return [Component.tempered(search, summit.log_evidences), *scouts], shares


def _weaker(choices: Choices, log_evidence: Array) -> Array:
    """The prior, above each rung's most probable λ."""
    log_posterior = choices.log_prior + log_evidence
    peaks = np.array([rung.start + log_posterior[rung].argmax() for rung in choices.by_rung])
    is_above = np.arange(len(log_posterior)) >= peaks[choices.rungs]
    return normalized(np.where(is_above, choices.log_prior, -np.inf))


def _shares(components: Sequence[Component], states: Array, weights: Array) -> Array:
    """Of the next round: how much of the posterior each component accounts for."""
    probabilities = np.array([component.probability(states) for component in components])
    return probabilities @ (weights / probabilities.sum(axis=0))


def _inverse_cdf(weights: Array, uniform: Array) -> Array:
    cumulative = np.cumsum(weights)
    return np.searchsorted(cumulative, uniform * cumulative[-1])
