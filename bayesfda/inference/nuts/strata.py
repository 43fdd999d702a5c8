"""NUTS cannot move between rungs, so each probable choice of rungs is sampled apart, in proportion to its weight."""

from collections.abc import Sequence

import numpy as np

from bayesfda.arrays import Array
from bayesfda.inference.chains.convergence import Convergence, Watched
from bayesfda.inference.chains.trace import Monitor, Run, Trace
from bayesfda.inference.hierarchy.hierarchy import Problem
from bayesfda.inference.laplace.pilot import Pilot
from bayesfda.inference.nuts import nuts
from bayesfda.inference.nuts.rungs import allocation, probabilities
from bayesfda.inference.nuts.whitening import Whitening
from bayesfda.inference.posterior import CHAINS
from bayesfda.progress import Progress

# Tuning steps and target acceptance rate: at first, and then for each run that diverged or failed to mix.
CARE = ((200, 0.8), (400, 0.95), (800, 0.99), (800, 0.999))
LEAST_LENGTH = 1000  # of a chain: in shorter ones the folded R-hat is often over its limit by chance
LONGEST = 9  # times the first length


def sample(problem: Problem, length: int, monitor: Monitor, rng: np.random.Generator) -> Run:
    pilot = Pilot.of(problem)
    choices, shares = allocation(probabilities(problem, pilot, rng), rng)
    counts = np.diff(np.round(np.cumsum(shares) * max(length, LEAST_LENGTH)).astype(int), prepend=0)
    whitenings = [Whitening.of(problem, pilot, rungs) for rungs in choices]
    traces: dict[int, Trace] = {}
    pending, stretch = list(range(len(choices))), 1
    for tune, acceptance in CARE:
        with Progress("Sampling", len(pending)) as progress:
            for place in pending:
                options = {"draws": int(counts[place]) * stretch, "tune": tune, "seed": int(rng.integers(1, 2**31))}
                drawn = nuts.run(problem.family, whitenings[place], progress, target_accept=acceptance, **options)
                traces[place] = _unpacked(problem, pilot, whitenings[place], choices[place], *drawn, rng)
                progress.advance()
        convergence = _within_strata(list(traces.values()), monitor)
        if convergence.passed:
            break
        if not convergence.mixed and stretch < LONGEST:
            pending, stretch = list(traces), 3 * stretch
        elif not (pending := [place for place, trace in traces.items() if trace["diverging"].any()]):
            break

    traces = {place: trace.take(trace.spaced(counts[place])) for place, trace in traces.items()}
    trace = Trace.joined(list(traces.values()))
    kept = trace.spaced(length)
    strata = np.repeat(np.arange(len(counts)), counts)[kept]
    # The strata are shuffled together, each in its own order, so that a chain does not drift from rung to rung.
    trace = trace.take(kept[np.argsort(np.argsort(rng.permutation(strata), kind="stable"))])
    edfs = [each.edf(problem, pilot, choices[j], traces[j].flat("log_lambdas")) for j, each in enumerate(whitenings)]
    method = "NUTS (nutpie)"
    if len(choices) > 1:
        method += f", on {len(choices)} choices of rung weighted by their approximate evidence"
    return Run(trace, nuts.STATISTICS, convergence, float(shares @ edfs), method)


def _unpacked(
    problem: Problem,
    pilot: Pilot,
    whitening: Whitening,
    rungs: list[int],
    values: Array,
    statistics: dict[str, Array],
    rng: np.random.Generator,
) -> Trace:
    hierarchy, values = problem.hierarchy, values.reshape(-1, values.shape[2])
    scalars, ordered = np.split(values, [2 + len(whitening.free)], axis=1)
    sigma, shape = np.exp(scalars[:, :2].T)
    log_lambdas = np.tile([each.log_lambda[rungs[j]] for j, each in enumerate(pilot.ladders)], (len(values), 1))
    log_lambdas[:, whitening.free] = scalars[:, 2:]
    coefficients, owners = ordered[:, np.argsort(whitening.order)], problem.owners(rungs)
    theta = coefficients[:, owners < 0] @ hierarchy.flat.T
    for index, rung in enumerate(rungs):
        theta += hierarchy.completed(index, rung, coefficients[:, owners == index], log_lambdas[:, index], sigma, rng)
    arrays = {
        "theta": theta,
        "log_lambdas": log_lambdas,
        "rungs": np.tile(np.array(rungs, dtype=int), (len(values), 1)),
        "sigma": sigma,
        **{parameter.name: shape for parameter in problem.family.parameters},
        "intercept": coefficients[:, 0],
        "penalty": ordered**2 @ whitening.floor / sigma**2,
    }
    length = len(values) // CHAINS
    return Trace({name: each.reshape(CHAINS, length, *each.shape[1:]) for name, each in arrays.items()} | statistics)


def _within_strata(traces: Sequence[Trace], monitor: Monitor) -> Convergence:
    """Each stratum is standardized, so that what is judged is the sampler and not how the rungs differ."""

    def standardized(draws: Array) -> Array:
        return (draws - draws.mean(axis=(0, 1))) / np.maximum(draws.std(axis=(0, 1)), 1e-300)

    strata = [monitor(trace) for trace in traces]
    linear = np.concatenate([standardized(each.linear) for each in strata], axis=1)
    scales = np.concatenate([standardized(each.scales) for each in strata], axis=1)
    return Convergence.of(Watched(linear, scales), int(sum(each["diverging"].sum() for each in traces)))
