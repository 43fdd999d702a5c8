"""The whitened model in PyMC, sampled by nutpie. All but the family and a padded size is data, so it compiles once."""

from functools import cache
from typing import Any

import numpy as np

from bayesfda.arrays import Array
from bayesfda.engines.sampling.toolkit import disconnected_grad, nutpie, pm, pt
from bayesfda.families import Family
from bayesfda.posterior.base import CHAINS
from bayesfda.progress import Progress

SMALLEST = 64  # sizes are padded with independent normals up to this, or to a power of two above it
MATRICES = ("columns", "mixing", "membership")
VECTORS = (
    *("outcome", "weights", "offset", "information", "pull", "floor", "unpenalized", "energy", "unexplained"),
    *("centres", "scales", "lows", "highs", "starts", "nodes", "slopes", "levels"),
)
STATISTICS = ("diverging", "energy", "step_size", "n_steps")


def padded(size: int) -> int:
    return max(SMALLEST, 1 << (size - 1).bit_length())


def run(
    family: Family, size: int, data: dict[str, Array], progress: Progress, **options: Any
) -> tuple[Array, dict[str, Array]]:
    """The scalars and then the coefficients, of shape (chains, draws, size), and the sampler's statistics."""
    model = compiled(family, size).with_data(**data)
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


def _finished(sampler: Any) -> Any:
    try:
        return sampler.wait(timeout=0.25)
    except TimeoutError:
        return None


@cache
def compiled(family: Family, size: int) -> Any:
    with pm.Model(check_bounds=False) as model:
        data = {name: pm.Data(name, np.ones((2, 2) if name in MATRICES else 2)) for name in MATRICES + VECTORS}
        point = pm.Flat("point", shape=size)
        log_posterior, values = _log_posterior(family, point, **data)
        pm.Potential("log_posterior", log_posterior)
        pm.Deterministic("values", pt.specify_shape(values, size))
    return nutpie.compile_pymc_model(model, var_names=["values"], freeze_model=False)


def _log_posterior(family: Family, point: Any, **data: Any) -> tuple[Any, Any]:
    count, width = data["centres"].shape[0] - 1, data["pull"].shape[0]
    centres, scales, lows, highs = (data[name] for name in ("centres", "scales", "lows", "highs"))
    standard, log_slope = _inside(point[:count], lows[:-1], highs[:-1])
    scalars = centres[:-1] + scales[:-1] * standard
    strength = data["membership"] @ pt.exp(scalars[2:])
    precision, prior_precision = data["information"] + strength, data["floor"] + strength
    log_sigma = pt.zeros(())
    if not family.discrete:
        log_sigma = scalars[0] + pt.log(data["unexplained"][0] + pt.sum(data["energy"] * strength / precision)) / 2
    sigma, noise, padding = pt.exp(log_sigma), point[count : count + width], point[count + width :]
    coefficients = data["mixing"] @ ((data["pull"] + sigma * pt.sqrt(precision) * noise) / precision)
    level, level_slope = _inside((coefficients[0] - centres[-1]) / scales[-1], lows[-1], highs[-1])
    intercept = centres[-1] + scales[-1] * level
    predictor = data["columns"] @ coefficients + data["offset"] + intercept

    standard = pt.concatenate([standard, level[None]])
    cell = pt.searchsorted(data["nodes"], disconnected_grad(standard) + data["starts"]) - 1
    scalar_prior = pt.sum(data["levels"][cell] + data["slopes"][cell] * standard) + log_slope.sum() + level_slope
    # The prior of the coefficients and the Jacobian of their whitening. σ cancels for every penalized one.
    ratio = (prior_precision + data["unpenalized"]) / precision
    prior = pt.sum(
        (pt.log(ratio) - prior_precision * (coefficients / sigma) ** 2) / 2 + data["unpenalized"] * log_sigma
    )
    likelihood = family.weighted_log_density(data["outcome"], predictor, data["weights"], sigma, pt.exp(scalars[1]), pt)
    values = pt.concatenate([log_sigma[None], scalars[1:], intercept[None], coefficients[1:], padding])
    return likelihood.sum() + prior + scalar_prior - pt.sum(padding**2) / 2, values


def _inside(value: Any, low: Any, high: Any) -> tuple[Any, Any]:
    """A smooth map into (low, high) that is the identity away from both ends, and the log of its slope."""
    below, above = pt.softplus(low - value), pt.softplus(value - high)
    return value + below - above, -below - above
