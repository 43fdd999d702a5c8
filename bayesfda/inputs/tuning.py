"""Choose a curve model's few settings by the likelihood of some curves."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple, Self

import numpy as np

from bayesfda.arrays import Array

TUNING_POINTS = 1500  # about this many observations choose the settings
MOST_HELD_OUT = 40
NOISE_STEPS = 4  # a Markov process that forgets within fewer steps of the grid would pass for white noise


class Split(NamedTuple):
    """Held-out curves take no part in the filling: the others would copy them, and then seem to predict them."""

    kept: Array
    held: Array

    @classmethod
    def of(cls, n_curves: int) -> Self:
        rows = np.arange(n_curves)
        held = spaced(rows, min(MOST_HELD_OUT, n_curves // 4 + 1))
        return cls(np.setdiff1d(rows, held) if n_curves > 1 else held, held)


def climb(deviance: Callable[[Array], float], start: Array, stride: float, lowest: Array, highest: Array) -> Array:
    """Staying on a lattice keeps rounding, and so units, from moving the answer."""

    @cache
    def known(*settings: float) -> float:
        return deviance(np.array(settings))

    best = np.clip(start, lowest, highest)
    previous = None
    while previous is not best:
        previous = best
        for move in stride * np.vstack([np.eye(len(best)), -np.eye(len(best))]):
            while known(*(trial := np.clip(best + move, lowest, highest))) < known(*best) - 1:
                best = trial
                move = 2 * move
    return best


def shortest_reach(t: Array, noisy: bool) -> float:
    """As its log₂."""
    return float(np.clip(np.round(np.log2(NOISE_STEPS / len(t))), -4, 2)) if noisy else -16.0


def n_tuning_curves(curves: Array, n_points: int = TUNING_POINTS) -> int:
    """How many of these curves hold about so many observations."""
    return max(4, int(n_points / (~np.isnan(curves)).sum(axis=1).mean()))


def spaced(rows: Array, at_most: int) -> Array:
    count = min(at_most, len(rows))
    return rows[(2 * np.arange(count) + 1) * len(rows) // (2 * count)]
