"""NUTS by nutpie, on the family's PyMC likelihood and the whitened prior.

The likelihood is a function of the linear predictor alone, so one compilation serves every model, rung, fold and fit.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from bayesfda.arrays import Array
from bayesfda.engines.sampling.hierarchy import Problem
from bayesfda.engines.sampling.toolkit import from_pyfunc, nutpie, pm, pt
from bayesfda.engines.sampling.transform import COEFFICIENT, VALUE, backward, forward
from bayesfda.engines.sampling.whitening import Whitening
from bayesfda.families import Family
from bayesfda.posterior.base import CHAINS
from bayesfda.progress import Progress

STATISTICS = ("diverging", "energy", "step_size", "n_steps")
THREADED_CELLS = 50_000  # in a smaller design, a gradient is too quick for threads to pay for handing over the GIL


def run(problem: Problem, whitening: Whitening, progress: Progress, **options: Any) -> tuple[Array, dict[str, Array]]:
    """The scalars and then the coefficients, of shape (chains, draws, size), and the sampler's statistics."""
    density, size = log_posterior(problem, whitening), whitening.size
    density(np.zeros(size))  # compile here, where Ctrl-C can reach

    def expanded(point: Array) -> dict[str, Array]:
        _, scalars, state = forward(point, *whitening.data)
        return {"values": np.concatenate([scalars[VALUE], state[COEFFICIENT, 1:]])}

    def start(seed: int) -> Array:
        return np.random.default_rng(seed).uniform(-2, 2, size)

    model = from_pyfunc(
        size,
        lambda: density,
        lambda *_: expanded,
        [np.dtype(float)],
        [(size,)],
        ["values"],
        make_initial_point_fn=start,
    )
    cores = None if whitening.data[0].size > THREADED_CELLS else 1
    # The blocking call would swallow Ctrl-C, and return the draws made so far.
    sampler = nutpie.sample(
        model, chains=CHAINS, cores=cores, progress_bar=False, save_warmup=False, blocking=False, **options
    )
    try:
        while (trace := _finished(sampler)) is None:
            progress.advance(0)
    except BaseException:
        sampler.cancel()
        raise
    statistics = {name: trace["sample_stats"][name].to_numpy() for name in STATISTICS}
    return trace["posterior"]["values"].to_numpy(), statistics


def log_posterior(problem: Problem, whitening: Whitening) -> Callable[[Array], tuple[float, Array]]:
    """From a whitened point to its log density, up to a constant, and the gradient."""
    likelihood, data = compiled_likelihood(type(problem.family)), whitening.data
    outcome, weights = np.array(problem.family.restore(problem.sample.outcome)), np.array(problem.sample.weights)
    columns, _, mixing, owned, each, units, _, _, unexplained = data

    def density(point: Array) -> tuple[float, Array]:
        predictor, scalars, state = forward(point, *data)
        total, by_predictor, by_scalar = likelihood(outcome, weights, predictor, scalars[VALUE])
        prior, gradient = backward(
            by_predictor, by_scalar, scalars, state, point, columns, mixing, owned, each, units, unexplained
        )
        return prior + float(total), gradient

    return density


@cache
def compiled_likelihood(kind: type[Family]) -> Callable[..., tuple[Array, Array, Array]]:
    """The log likelihood and its slopes along η and along the scalars, which start with log σ and the shape's log."""
    outcome, weights, predictor, scalars = inputs = pt.dvectors("outcome", "weights", "predictor", "scalars")
    distribution, arguments = kind().in_pymc(pm, predictor, pt.exp(scalars[0]) / pt.sqrt(weights), pt.exp(scalars[1]))
    total = pt.sum(pm.logp(distribution.dist(**arguments), outcome) * (weights if kind.discrete else 1))
    slopes = pt.grad(total, [predictor, scalars], disconnected_inputs="ignore")
    with pm.Model(check_bounds=False):
        return pm.pytensorf.compile(inputs, [total, *slopes], mode="NUMBA").vm.jit_fn


def _finished(sampler: Any) -> Any:
    try:
        return sampler.wait(timeout=0.25)
    except TimeoutError:
        return None
