"""A `FactorModel` whose factors come from a smooth kernel, for curves too sparse or noisy to show their own."""

from functools import cache, partial
from typing import NamedTuple

import numpy as np

from bayesfda.arrays import Array
from bayesfda.inputs.factor_model import FactorModel
from bayesfda.inputs.kernels import kernel_factors, matern
from bayesfda.inputs.tuning import TUNING_POINTS, climb, n_tuning_curves, shortest_reach, spaced

N_SMOOTH = 16


class Tuning(NamedTuple):
    """Each as its log₂. The variances are those of a constant and of a Matérn process of that length."""

    rate: float
    reach: float
    noise: float
    level_variance: float
    smooth_variance: float
    length: float


START = Tuning(rate=-4, reach=-3, noise=0, level_variance=-2, smooth_variance=-1, length=-2)
LOWEST = Tuning(rate=-24, reach=-16, noise=-24, level_variance=-8, smooth_variance=-16, length=-4)
HIGHEST = Tuning(rate=20, reach=2, noise=6, level_variance=6, smooth_variance=8, length=2)


def smoothed_mean(curves: Array, t: Array) -> Array:
    """The columns' means, taken as one noisy curve."""
    counts = np.sum(~np.isnan(curves), axis=0)
    means = np.divide(np.nansum(curves, axis=0), counts, out=np.full(len(t), np.nan), where=counts > 0)
    level = np.full(len(t), np.nanmean(curves))
    total = np.nanvar(curves)
    within = (np.nansum((curves - means) ** 2) + total) / (counts.sum() - np.count_nonzero(counts) + 1)
    noise = within / total / np.maximum(counts, 1)
    return _likeliest(means[None], t, level, noisy=True, size=np.sqrt(total), noise=noise).complete(means[None])[0]


def stationary_model(curves: Array, t: Array, mean: Array, size: float, noisy: bool) -> FactorModel:
    """The likeliest, for curves that stray about `size` from the mean."""
    return _likeliest(spaced(curves, n_tuning_curves(curves, 2 * TUNING_POINTS)), t, mean, noisy, size)


def _likeliest(
    curves: Array, t: Array, mean: Array, noisy: bool, size: float, noise: Array | None = None
) -> FactorModel:
    @cache
    def shapes(length: float) -> Array:
        return kernel_factors(partial(matern, length=length), t)[:N_SMOOTH]

    def model(settings: Array) -> FactorModel:
        at = Tuning(*2**settings)
        level = np.full(len(t), np.sqrt(at.level_variance))
        factors = size * np.vstack([level, np.sqrt(at.smooth_variance) * shapes(at.length)])
        white = np.full(len(t), at.noise) if noise is None else noise
        return FactorModel(t, mean, factors, np.full(len(t), size), at.rate, at.reach, white, noisy)

    settings = np.array(START, dtype=float)
    lowest = np.array(LOWEST._replace(reach=shortest_reach(t, noisy)))
    for stride in (2, 0.5):
        settings = climb(lambda each: model(each).deviance(curves), settings, stride, lowest, np.array(HIGHEST))
    return model(settings)
