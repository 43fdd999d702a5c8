"""The Laplace engine: independent draws from an approximation, checked and if need be corrected by their weights."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayesfda.inference.chains.importance import MOST_PARETO_K, ImportanceCheck, Weights, systematic_counts
from bayesfda.inference.chains.sampled import Sampled
from bayesfda.inference.chains.trace import Run, Trace
from bayesfda.inference.hierarchy.hierarchy import Hierarchy
from bayesfda.inference.laplace.centre import Centre
from bayesfda.inference.laplace.proposal import Columns, Proposal, joined, taken
from bayesfda.models.sample import Sample

FIRST_LOOK = 200  # draws that are weighed in every fit
CLOSE_ENOUGH = 0.9  # efficiency of the first look, above which weighing every draw would change little
CLOSE_ENOUGH_JOINTLY = 0.98  # with σ and ν, whose long joint tail a few draws seldom reach
ROUND = 4000  # the fewest draws that are weighed at a time, after that
MOST_ROUNDS = 4
LEAST_RESAMPLED = 100  # ESS, below which resampling would leave little but copies of a few draws
DRAWS_A_STATE = 8  # what each effective state of several λs is taken to be worth, as most variance is within states


class Checked(NamedTuple):
    drawn: Columns
    check: ImportanceCheck


def approximate(hierarchy: Hierarchy, sample: Sample, count: int, rng: np.random.Generator) -> Sampled:
    proposal = Proposal.of(Centre.find(hierarchy.with_scatter(), sample), rng)
    drawn, check = _as_drawn(proposal, count, rng) or _resampled(proposal, count, rng)
    trace = Trace({name: values[None] for name, values in drawn.items()})
    method = "the Laplace approximation" + ", resampled by importance weights" * check.corrected
    return Sampled.of(hierarchy, Run(trace, (), check, float(drawn["edf"].mean()), method), rng)


def _as_drawn(proposal: Proposal, count: int, rng: np.random.Generator) -> Checked | None:
    """The approximation's own draws, if the weights of a few show that it is close."""
    drawn = proposal.draw(max(count, FIRST_LOOK), rng)
    weights = Weights.smoothed(proposal.log_ratios(taken(drawn, slice(FIRST_LOOK))))
    check = _check(proposal, weights, ess=weights.efficiency * max(count, ROUND), corrected=False)
    family = proposal.centre.quadratic.hierarchy.family
    jointly = family.has_sigma and bool(family.parameters)
    close = check.efficiency >= (CLOSE_ENOUGH_JOINTLY if jointly else CLOSE_ENOUGH)
    return Checked(taken(drawn, slice(count)), check) if check.passed and close else None


def _resampled(proposal: Proposal, count: int, rng: np.random.Generator) -> Checked:
    """Rounds of draws are weighed until they are worth half a round, and their tail is light enough."""
    size = max(count, ROUND)
    proposal = replace(proposal, heavy_tailed=True)
    rounds = []
    log_ratios = np.empty(0)
    for _ in range(MOST_ROUNDS):
        rounds.append(proposal.draw(size, rng))
        log_ratios = np.concatenate([log_ratios, proposal.log_ratios(rounds[-1])])
        weights = Weights.smoothed(log_ratios)
        if weights.ess >= size / 2 and weights.pareto_k <= MOST_PARETO_K:
            break
    corrected = weights.ess >= LEAST_RESAMPLED
    counts = systematic_counts(weights.values if corrected else np.ones(len(log_ratios)), count, rng)
    rows = rng.permutation(np.repeat(np.arange(len(counts)), counts))
    return Checked(taken(joined(rounds), rows), _check(proposal, weights, weights.ess, corrected))


def _check(proposal: Proposal, weights: Weights, ess: float, corrected: bool) -> ImportanceCheck:
    ess = min(ess, DRAWS_A_STATE * proposal.strata.ess)
    return ImportanceCheck(weights.pareto_k, len(weights.values), weights.efficiency, ess, corrected)
