"""NUTS cannot cross a gap in a prior, or land on a point mass. So each piece of the user's priors is sampled apart.

The pieces get draws in proportion to their evidence Z, which their own draws give: for the unnormalized density p and
any density q, the posterior mean of q/p is 1/Z (Gelfand and Dey's estimate).
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from math import prod

import numpy as np
from scipy.special import logsumexp
from threadpoolctl import threadpool_limits

from bayesfda.arrays import Array, normalized
from bayesfda.inference.chains.convergence import Convergence
from bayesfda.inference.chains.trace import Monitor, Run, Trace
from bayesfda.inference.hierarchy.hierarchy import Hierarchy
from bayesfda.inference.hierarchy.hyperpriors import Given
from bayesfda.inference.hierarchy.problem import Problem
from bayesfda.inference.laplace.pilot import Pilot
from bayesfda.inference.nuts import nuts, strata
from bayesfda.inference.nuts.strata import SampledStrata, SampledStratum
from bayesfda.messages import listing
from bayesfda.models.sample import Sample

MOST_PIECES = 32
LOOKS_AT_SIGMA = 3  # by the pilot, where a prior on a group's SD makes that of its λ depend on σ


def sample(
    hierarchy: Hierarchy, data: Sample, given: Given, length: int, monitor: Monitor, rng: np.random.Generator
) -> Run:
    pieces = _pieces(hierarchy)
    with threadpool_limits(1, "blas"):  # the chains have the cores
        runs = [strata.sample(*_piloted(piece, data), given, length, monitor, rng) for piece in pieces]
    weights = normalized(np.array(list(map(_log_evidence, pieces, runs)))) if len(runs) > 1 else np.ones(1)

    counts = strata.rounded_counts(weights, length)
    kept = [run for run, count in zip(runs, counts, strict=True) if count]
    parts = [part for run, count in zip(runs, counts, strict=True) for part in _thinned(run.strata, count)]
    edf = weights @ [sum(each.share * each.edf for each in run.strata) for run in runs]
    method = "NUTS (nutpie)"
    if (count := max(len(run.strata) for run in kept)) > 1:
        method += f", on {count} choices of rung weighted by their approximate evidence"
    if len(runs) > 1:
        method += f", on {len(runs)} pieces of the priors weighted by their estimated evidence"
    return Run(_shuffled(parts, rng), nuts.STATISTICS, _worst([run.convergence for run in kept]), float(edf), method)


def _pieces(hierarchy: Hierarchy) -> list[Hierarchy]:
    by_name = {name: prior.pieces() for name, prior in hierarchy.own_priors.items()}
    if (count := prod(map(len, by_name.values()))) > MOST_PIECES:
        parted = [name for name, pieces in by_name.items() if len(pieces) > 1]
        raise ValueError(
            f"The priors on {listing(parted)} have point masses or separate parts, in {count} combinations. "
            f"Each is sampled apart, so there may be {MOST_PIECES} at most."
        )
    return [hierarchy.with_own_priors(dict(zip(by_name, each, strict=True))) for each in product(*by_name.values())]


def _piloted(hierarchy: Hierarchy, data: Sample) -> tuple[Problem, Pilot]:
    sigma = float(data.outcome.std()) if hierarchy.family.has_sigma else 1.0
    for _ in range(LOOKS_AT_SIGMA if hierarchy.log_sds and hierarchy.family.has_sigma else 1):
        problem = Problem(hierarchy.at_sigma(sigma).with_scatter(), data)
        pilot = Pilot.of(problem)
        sigma = pilot.working.sigma
    return problem, pilot


def _log_evidence(piece: Hierarchy, run: SampledStrata) -> float:
    """From the most probable rungs, whose share of it is known."""
    stratum = max(run.strata, key=lambda each: each.share)
    drawn = stratum.drawn
    whitening = stratum.whitening
    n_scales = len(whitening.definition.scales)
    scalars = np.concatenate([drawn.points[..., :n_scales], drawn.hyperparameters], axis=2)
    z = drawn.points[..., n_scales : whitening.size]
    padding = drawn.points[..., whitening.size :]
    log_q = _log_gaussian(scalars, correlated=True) + _log_gaussian(z, correlated=False)
    log_q -= (padding**2 + np.log(2 * np.pi)).sum(axis=2) / 2
    log_evidence = np.log(log_q.size) - logsumexp(log_q - drawn.log_density)
    # The model leaves out two constants: the height of each point mass, and the rungs' prior probabilities.
    log_evidence += sum(prior.log_density[0] for prior in piece.own_priors.values() if prior.is_point_mass)
    log_evidence += sum(
        np.log(weights[rung]) for weights, rung in zip(piece.rung_weights, whitening.definition.rungs, strict=True)
    )
    return float(log_evidence - np.log(stratum.share))


def _log_gaussian(draws: Array, correlated: bool) -> Array:
    """Each chain's draws under a Gaussian fitted to the other chains, since a fit to themselves would flatter them."""
    log_density = np.empty(draws.shape[:2])
    for chain, own in enumerate(draws):
        others = np.concatenate(np.delete(draws, chain, axis=0))
        mean = others.mean(axis=0)
        covariance = (others - mean).T @ (others - mean) / len(others)
        root = np.linalg.cholesky(covariance if correlated else np.diag(covariance.diagonal()))
        standard = np.linalg.solve(root, (own - mean).T)
        log_density[chain] = -(standard**2 + np.log(2 * np.pi)).sum(axis=0) / 2 - np.log(root.diagonal()).sum()
    return log_density


def _thinned(of_piece: Sequence[SampledStratum], length: int) -> list[Trace]:
    counts = strata.rounded_counts(np.array([each.share for each in of_piece]), length)
    return [each.trace.take(each.trace.spaced(count)) for each, count in zip(of_piece, counts, strict=True) if count]


def _shuffled(traces: Sequence[Trace], rng: np.random.Generator) -> Trace:
    """Each keeps its own order, but a chain does not drift from one to the next."""
    sources = np.repeat(np.arange(len(traces)), [len(trace) for trace in traces])
    return Trace.joined(traces).take(np.argsort(np.argsort(rng.permutation(sources), kind="stable")))


def _worst(checks: Sequence[Convergence]) -> Convergence:
    return replace(
        checks[0],
        r_hat=max(each.r_hat for each in checks),
        ess=min(each.ess for each in checks),
        divergences=sum(each.divergences for each in checks),
    )
