"""Quantiles of mixtures, which have a distribution function but no inverse of it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayesfda.arrays import Array

MOST_STEPS = 100
BISECTED = 1e-6  # a last step of bisection, in units of the scale


class Search(NamedTuple):
    """One entry a distribution."""

    centre: Array
    scale: Array
    guess: Array
    low: Array | float = -np.inf
    high: Array | float = np.inf


def newton_quantile(
    cdf_and_density: Callable[[Array], tuple[Array, Array]], probability: float, search: Search, tolerance: float
) -> Array:
    """Newton's method, kept within its bounds by bisection.

    `tolerance` is on the last step, in units of the scale, and the error after it is about its square. Each
    distribution stops by itself, so that its answer does not depend on the others.
    """
    centre, scale, guess, low, high = search
    rounding = 4 * np.spacing(np.abs(guess))
    done = np.zeros(len(guess), dtype=bool)
    for _ in range(MOST_STEPS):
        cdf, density = cdf_and_density(guess)
        short = cdf < probability
        low = np.where(short, guess, low)
        high = np.where(short, high, guess)
        reach = scale + np.abs(guess - centre)
        newton = guess + ((probability - cdf) / np.maximum(density, 1e-200)).clip(-reach, reach)
        inside = (low <= newton) & (newton <= high)
        moved = np.where(done, guess, np.where(inside, newton, (low + high) / 2))
        done |= np.abs(moved - guess) <= np.where(inside, tolerance, BISECTED) * scale + rounding
        guess = moved
        if done.all():
            break
    return guess
