"""The sampling engine: from a hierarchy and its data to a checked posterior."""

import numpy as np
from scipy import sparse

from bayesfda.arrays import Array, row_blocks
from bayesfda.inference.chains.convergence import Watched
from bayesfda.inference.chains.sampled import Sampled
from bayesfda.inference.chains.trace import Monitor, Trace
from bayesfda.inference.hierarchy.hierarchy import Hierarchy
from bayesfda.inference.hierarchy.hyperpriors import NONE_GIVEN, Given, sd_name
from bayesfda.inference.hierarchy.problem import Problem
from bayesfda.inference.posterior import CHAINS
from bayesfda.messages import warn
from bayesfda.models.sample import Sample
from bayesfda.terms.design import Design

WATCHED_POINTS = 1000  # of each ω, evenly spaced
WATCHED_ROWS = 100


def sample(
    hierarchy: Hierarchy,
    design: Design,
    data: Sample,
    draws: int,
    rng: np.random.Generator,
    given: Given = NONE_GIVEN,
    by_gibbs: bool = False,
) -> Sampled:
    """`given` holds the user's distributions, which `hierarchy` was made from.

    A sparse term needs the Gibbs sampler. `by_gibbs` applies it to any penalized model, as a check on NUTS.
    """
    monitor = _monitor(hierarchy, design, data)
    if by_gibbs or not all(penalty.prior.is_gaussian for penalty in hierarchy.form.penalties):
        from bayesfda.inference.gibbs import gibbs

        _check_for_gibbs(hierarchy)
        run = gibbs.sample(Problem(hierarchy.with_scatter(), data), draws // CHAINS, monitor, rng)
    else:
        from bayesfda.inference.nuts import pieces

        run = pieces.sample(hierarchy, data, given, draws // CHAINS, monitor, rng)
    if not run.convergence.passed:
        warn(
            f"The chains have not converged, even after sampling longer and more carefully: {run.convergence}. "
            "Treat the intervals as rough. More draws=, a smoother model or tighter priors= may help."
        )
    return Sampled.of(hierarchy, run, rng)


def _check_for_gibbs(hierarchy: Hierarchy) -> None:
    """It moves one number at a time, in short steps, under a density of that number alone."""
    obstacles = {effect.name: "is on a covariate's effect" for effect in hierarchy.effects}
    if hierarchy.family.has_sigma:
        obstacles |= {sd_name(group): "is on an SD, which ties λ to σ" for group in hierarchy.log_sds}
    for name, prior in hierarchy.own_priors.items():
        if prior.nested:
            obstacles[name] = "has random parameters"
        elif len(prior.pieces()) > 1:
            obstacles[name] = "has a point mass or separate parts"
    if obstacles:
        reasons = "; ".join(f"the prior on {name!r} {reason}" for name, reason in obstacles.items())
        raise ValueError(f"The Gibbs sampler of Sparse() cannot use these priors: {reasons}. Any other model can.")


def _monitor(hierarchy: Hierarchy, design: Design, data: Sample) -> Monitor:
    def spaced(rows: Array, most: int) -> Array:
        return rows[:: -(-rows.shape[0] // most)]

    omegas = [spaced(design.omega_rows(term), WATCHED_POINTS) for term in design.curves]
    features = spaced(data.features, WATCHED_ROWS)
    functions = [features[block] for block in row_blocks(len(features), design.size, at_least=16)]
    functions += [sparse.csr_array(rows) for rows in omegas]

    def watch(trace: Trace) -> Watched:
        theta = trace.theta(hierarchy, seed=0)
        linear = np.hstack([theta.marginals(rows) for rows in functions])
        scales = [trace["log_lambdas"][..., hierarchy.free]]
        scales += [np.log(trace[name])[..., None] for name in hierarchy.family.parameter_names]
        return Watched(linear.reshape(CHAINS, len(trace), -1), np.concatenate(scales, axis=2))

    return watch
