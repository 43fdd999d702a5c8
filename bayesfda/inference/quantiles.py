"""Quantiles of mixtures, which have a distribution function but no inverse of it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayesfda.arrays import Array

MOST_STEPS = 100
NEGLIGIBLE = 1e-7  # step, in units of the scale


class Search(NamedTuple):
    """One entry a distribution."""

    centre: Array
    scale: Array
    guess: Array
    low: Array | float = -np.inf
    high: Array | float = np.inf


class Quantiles(NamedTuple):
    within_tolerance: Array
    refined: Array  # after one more step, which about squares the error


def newton_quantiles(
    cdf_and_density: Callable[[Array], tuple[Array, Array]], probability: float, search: Search, tolerance: float
) -> Quantiles:
    """Newton's method, kept within its bounds by bisection. `tolerance` is a share of the probability in the tail.

    Each distribution stops by itself, so that its answer does not depend on the others.
    """
    centre, scale, guess, low, high = search
    allowed = tolerance * min(probability, 1 - probability)
    negligible = NEGLIGIBLE * scale + 4 * np.spacing(np.abs(guess))
    for _ in range(MOST_STEPS):
        cdf, density = cdf_and_density(guess)
        shortfall = probability - cdf
        low = np.where(shortfall > 0, guess, low)
        high = np.where(shortfall > 0, high, guess)
        reach = scale + np.abs(guess - centre)
        newton = guess + np.maximum(np.minimum(shortfall / np.maximum(density, 1e-200), reach), -reach)
        moved = np.where((low <= newton) & (newton <= high), newton, (low + high) / 2)
        done = (np.abs(shortfall) < allowed) | (np.abs(moved - guess) <= negligible)
        if done.all():
            break
        guess = np.where(done, guess, moved)
    return Quantiles(guess, moved)
