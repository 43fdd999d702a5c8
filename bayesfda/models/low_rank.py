"""Curves that are mixtures of a few shapes, over a far lower floor of noise.

Only huge coefficients could draw on the noise, and they would swamp the posterior mean of ω however rarely they
occurred. So the default's prior counts the shapes alone, and expects ω where they are.
"""

from typing import NamedTuple

import numpy as np

from bayesfda.arrays import Array, squared_norms

GAP = 10  # between the singular values of the last shape and of the noise
CHASM = 1000  # so wide a gap counts even if what follows it is not white noise
LEAST_NOISE_DIRECTIONS = 4


class FewShapes(NamedTuple):
    """How many shapes there are, and each point's part in them, which averages 1."""

    rank: int
    leverage: Array


def few_shapes(curves: Array, scores: Array, singular: Array) -> FewShapes | None:
    """`scores` and `singular` are the left singular vectors and the singular values of the smoothed curves."""
    singular = np.maximum(singular, 1e-13 * singular[0])
    gaps = (singular[:-1] / singular[1:])[: max(len(singular) - LEAST_NOISE_DIRECTIONS, 0)]
    for last in np.flatnonzero(gaps >= GAP)[::-1]:
        noise = singular[last + 1 :]
        # White noise has a flat run of singular values, and the more of them there are, the less flat.
        is_floor = noise[0] <= (2 + len(noise) / 6) * np.median(noise) or gaps[last] >= CHASM
        if is_floor and 2 * (last + 1) <= len(singular):
            shapes = np.linalg.qr(curves.T @ scores[:, : last + 1]).Q
            return FewShapes(int(last + 1), squared_norms(shapes) * len(shapes) / (last + 1))
    return None
