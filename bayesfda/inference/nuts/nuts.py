"""NUTS by nutpie, on the family's PyMC likelihood and the whitened prior.

The likelihood is a function of the linear predictor alone, so one compilation serves every model, rung, fold and fit.
"""

import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numba
import numpy as np

from bayesfda.arrays import Array
from bayesfda.families import Family
from bayesfda.families.likelihood import Outcomes
from bayesfda.inference.gibbs.jit import kept_on_disk
from bayesfda.inference.hierarchy.toolkit import CompiledPyMCModel, nutpie, pm, pt
from bayesfda.inference.nuts.packing import unpacked
from bayesfda.inference.nuts.transform import COEFFICIENT, VALUE, backward, forward
from bayesfda.inference.nuts.whitening import Whitening
from bayesfda.inference.posterior import CHAINS
from bayesfda.progress import Progress

STATISTICS = ("diverging", "energy", "step_size", "n_steps")
NOT_FINITE = 4  # the code by which nutpie takes a step as divergent


def run(family: Family, whitening: Whitening, progress: Progress, **options: Any) -> tuple[Array, dict[str, Array]]:
    """The scalars and then the coefficients, of shape (chains, draws, size), and the sampler's statistics."""
    size = whitening.size
    # nutpie's own compiler would fix the size. Its record of a compiled model takes callbacks that leave it free.
    model = CompiledPyMCModel(
        compiled_logp_func=log_posterior(family),
        compiled_expand_func=_expansion,
        initial_point_func=lambda seed: np.random.default_rng(seed).uniform(-2, 2, size),
        user_data=whitening.data,
        _n_dim=size,
        n_expanded=size,
        _shapes={"values": (size,)},
        shape_info=(["values"], [slice(0, size)], [(size,)]),
        **{name: {} for name in ("dims", "_coords", "shared_data", "shared_var_keys")},
        **dict.fromkeys(("logp_func", "expand_func")),
    )
    # The blocking call would swallow Ctrl-C, and return the draws made so far.
    sampler = nutpie.sample(model, chains=CHAINS, progress_bar=False, save_warmup=False, blocking=False, **options)
    try:
        while (trace := _finished(sampler)) is None:
            progress.advance(0)
    except BaseException:
        sampler.cancel()
        raise
    statistics = {name: trace["sample_stats"][name].to_numpy() for name in STATISTICS}
    return trace["posterior"]["values"].to_numpy(), statistics


@cache
def log_posterior(family: Family) -> Any:
    """A C function that writes a whitened point's log density, up to a constant, and its gradient."""
    likelihood = _likelihood(family)

    def callback(size: int, point_at: Any, gradient_at: Any, density_at: Any, data_at: Any) -> int:
        point, data = numba.carray(point_at, size), numba.carray(data_at, int(data_at[0]))
        predictor, scalars, state = forward(point, data)
        outcome, weights = unpacked(data)[:2]
        total, by_predictor, by_scalar = likelihood(outcome, weights[0], weights[1], predictor, scalars[VALUE])
        prior, gradient = backward(by_predictor, by_scalar, scalars, state, point, data)
        check = density_at[0] = prior + total.item()
        for index in range(len(gradient)):
            gradient_at[index] = gradient[index]
            check += gradient[index]
        return 0 if np.isfinite(check) else NOT_FINITE

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Cannot cache compiled function", numba.NumbaWarning)
        return numba.cfunc("int64(uint64" + ", CPointer(float64)" * 4 + ")")(callback)


@kept_on_disk(partial(numba.cfunc, "int64(uint64, uint64" + ", CPointer(float64)" * 3 + ")"))
def _expansion(size: int, _: int, point_at: Any, values_at: Any, data_at: Any) -> int:
    scalars, state = forward(numba.carray(point_at, size), numba.carray(data_at, int(data_at[0])))[1:]
    count = scalars.shape[1]
    for index in range(count + state.shape[1] - 1):
        values_at[index] = scalars[VALUE, index] if index < count else state[COEFFICIENT, index - count + 1]
    return 0


def _likelihood(family: Family) -> Callable[..., tuple[Array, Array, Array]]:
    """The log likelihood and its slopes along η and along the scalars, which start with log σ and the shape's log."""
    inputs = pt.dvectors("outcome", "weights", "shares", "predictor", "scalars")
    outcome, weights, shares, predictor, scalars = inputs
    parameters = {"sigma": pt.exp(scalars[0])} | {each.name: pt.exp(scalars[1]) for each in family.parameters}
    total = family.log_likelihood_in_pymc(pm, Outcomes(outcome, weights, shares), predictor, parameters)
    slopes: Any = pt.grad(total, [predictor, scalars], disconnected_inputs="ignore")
    with pm.Model(check_bounds=False):
        return pm.pytensorf.compile(inputs, [total, *slopes], mode="NUMBA").vm.jit_fn


def _finished(sampler: Any) -> Any:
    try:
        return sampler.wait(timeout=0.25)
    except TimeoutError:
        return None
