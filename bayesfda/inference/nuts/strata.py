"""NUTS cannot move between rungs, so each probable choice of rungs is sampled apart, in proportion to its weight."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayesfda.arrays import Array
from bayesfda.inference.chains.convergence import Convergence, Watched
from bayesfda.inference.chains.trace import Monitor, Trace, coefficient_columns
from bayesfda.inference.hierarchy.definition import Definition
from bayesfda.inference.hierarchy.hyperpriors import Given
from bayesfda.inference.hierarchy.problem import Problem
from bayesfda.inference.laplace.pilot import Pilot
from bayesfda.inference.nuts import nuts
from bayesfda.inference.nuts.coordinates import unknowns
from bayesfda.inference.nuts.model import SMALLEST_SIZE
from bayesfda.inference.nuts.rungs import allocation, probabilities
from bayesfda.inference.nuts.target import data_of, structure_of
from bayesfda.inference.nuts.whitening import Whitening
from bayesfda.progress import Progress


class Care(NamedTuple):
    tune: int
    target_accept: float
    adaptation: str = "diag"


# At first, and then for each run that diverged or failed to mix.
CARE = (Care(200, 0.8), Care(400, 0.95), Care(800, 0.99), Care(800, 0.999))
LEAST_LENGTH = 1000  # of a chain: in shorter ones the folded R-hat is often over its limit by chance
LONGEST = 9  # times the first length


@dataclass(frozen=True)
class SampledStratum:
    whitening: Whitening
    share: float
    drawn: nuts.Drawn
    trace: Trace
    edf: float


class SampledStrata(NamedTuple):
    strata: list[SampledStratum]
    convergence: Convergence


def sample(
    problem: Problem, pilot: Pilot, given: Given, length: int, monitor: Monitor, rng: np.random.Generator
) -> SampledStrata:
    choices, shares = allocation(probabilities(problem, pilot, rng), rng)
    counts = rounded_counts(shares, max(length, LEAST_LENGTH))
    whitenings = [Whitening.of(Definition.of(problem, rungs, given), pilot) for rungs in choices]
    structure = structure_of(whitenings[0], max(each.size for each in whitenings))

    def sampled(place: int, draws: int, care: Care, progress: Progress) -> SampledStratum:
        whitening = whitenings[place]
        data = data_of(whitening)
        drawn = nuts.run(structure, data, progress, draws=draws, seed=int(rng.integers(1, 2**31)), **care._asdict())
        trace = _trace(problem, pilot, whitening, drawn)
        return SampledStratum(whitening, shares[place], drawn, trace, whitening.edf(pilot, trace.flat("log_lambdas")))

    strata: dict[int, SampledStratum] = {}
    pending = list(range(len(choices)))
    stretch = 1
    for attempt, care in enumerate(CARE):
        if attempt == 1 and stretch > 1 and structure.size == SMALLEST_SIZE:
            # Slow mixing mostly comes from scales that go together, such as σ and ν, which this mass matrix follows.
            # With many unknowns it is slow to tune, and can be worse than none.
            care = care._replace(adaptation="low_rank")
        with Progress("Sampling", len(pending)) as progress:
            for place in pending:
                strata[place] = sampled(place, int(counts[place]) * stretch, care, progress)
                progress.advance()
        convergence = _within_strata([each.trace for each in strata.values()], monitor)
        if convergence.passed:
            break
        if not convergence.mixed and stretch < LONGEST:
            pending = list(strata)
            stretch *= 3
        elif not (pending := [place for place, each in strata.items() if each.trace["diverging"].any()]):
            break
    return SampledStrata(list(strata.values()), convergence)


def rounded_counts(shares: Array, count: int) -> Array:
    """Whole numbers in about these proportions, which sum to `count`."""
    return np.diff(np.round(np.cumsum(shares) * count).astype(int), prepend=0)


def _trace(problem: Problem, pilot: Pilot, whitening: Whitening, drawn: nuts.Drawn) -> Trace:
    hierarchy = problem.hierarchy
    rungs = whitening.definition.rungs
    points = drawn.points.reshape(-1, drawn.points.shape[2])
    found = unknowns(np, points, whitening.change, whitening.roles)
    names = problem.family.parameter_names
    parameters = {name: np.exp(found.scales[:, place]) for place, name in enumerate(names)}
    sigma = np.exp(found.log_sigma)
    log_lambdas = np.tile([each.log_lambda[rungs[j]] for j, each in enumerate(pilot.ladders)], (len(points), 1))
    log_lambdas[:, hierarchy.free] = found.logs[:, len(names) :]

    coefficients = found.coefficients[:, np.argsort(whitening.order)]
    arrays = {
        **parameters,
        **coefficient_columns(hierarchy, rungs, coefficients, order=range(len(rungs))),
        "log_lambdas": log_lambdas,
        "rungs": np.tile(np.array(rungs, dtype=int), (len(points), 1)),
        "sigma": sigma,
        "penalty": found.coefficients**2 @ whitening.change.precisions.floor / sigma**2,
    }
    by_chain = {name: each.reshape(*drawn.points.shape[:2], *each.shape[1:]) for name, each in arrays.items()}
    return Trace(by_chain | drawn.statistics)


def _within_strata(traces: Sequence[Trace], monitor: Monitor) -> Convergence:
    """Each stratum is standardized, so that what is judged is the sampler and not how the rungs differ."""

    def standardized(draws: Array) -> Array:
        return (draws - draws.mean(axis=(0, 1))) / np.maximum(draws.std(axis=(0, 1)), 1e-300)

    strata = [monitor(trace) for trace in traces]
    linear = np.concatenate([standardized(each.linear) for each in strata], axis=1)
    scales = np.concatenate([standardized(each.scales) for each in strata], axis=1)
    return Convergence.of(Watched(linear, scales), int(sum(each["diverging"].sum() for each in traces)))
