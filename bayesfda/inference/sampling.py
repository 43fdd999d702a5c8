"""The sampling engine: from a hierarchy and its data to a checked posterior."""

import numpy as np
from scipy import sparse

from bayesfda.arrays import Array
from bayesfda.inference.chains.convergence import Watched
from bayesfda.inference.chains.sampled import Sampled
from bayesfda.inference.chains.trace import Monitor, Trace
from bayesfda.inference.hierarchy.hierarchy import Hierarchy, Problem
from bayesfda.inference.posterior import CHAINS
from bayesfda.messages import warn
from bayesfda.models.sample import Sample
from bayesfda.terms.design import Design

WATCHED_POINTS = 1000  # of each ω, evenly spaced
WATCHED_ROWS = 100


def sample(
    hierarchy: Hierarchy, design: Design, data: Sample, draws: int, rng: np.random.Generator, by_gibbs: bool = False
) -> Sampled:
    """A sparse term needs the Gibbs sampler. `by_gibbs` applies it to any penalized model, as a check on NUTS."""
    if by_gibbs or not all(penalty.prior.is_gaussian for penalty in hierarchy.form.penalties):
        from bayesfda.inference.gibbs.gibbs import sample as sampler
    else:
        from bayesfda.inference.nuts.strata import sample as sampler

    run = sampler(Problem(hierarchy.with_scatter(), data), draws // CHAINS, _monitor(hierarchy, design, data), rng)
    if not run.convergence.passed:
        warn(
            f"The chains have not converged, even after sampling longer and more carefully: {run.convergence}. "
            "Treat the intervals as rough. More draws=, a smoother model or tighter priors= may help."
        )
    statistics = {name: run.trace.flat(name) for name in run.statistics}
    return Sampled(hierarchy, run.trace.as_draws(hierarchy), statistics, run.convergence, run.edf, run.method)


def _monitor(hierarchy: Hierarchy, design: Design, data: Sample) -> Monitor:
    def spaced(rows: Array, most: int) -> Array:
        return rows[:: -(-rows.shape[0] // most)]

    omegas = [spaced(design.omega_rows(term), WATCHED_POINTS) for term in design.curves]
    functions = [spaced(data.features, WATCHED_ROWS), *(sparse.csr_array(rows) for rows in omegas)]
    free = [index for index, tables in enumerate(hierarchy.log_lambdas) if not tables[0].fixed]

    def watch(trace: Trace) -> Watched:
        linear = np.hstack([trace.flat("theta") @ rows.T for rows in functions])
        scales = [trace["log_lambdas"][..., free]]
        scales += [np.log(trace[name])[..., None] for name in hierarchy.family.parameter_names]
        return Watched(linear.reshape(CHAINS, len(trace), -1), np.concatenate(scales, axis=2))

    return watch
