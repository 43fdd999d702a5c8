"""The latent variable that makes a logistic likelihood Gaussian."""

import numpy as np

from bayesfda.arrays import Array

GAMMA_TERMS = 4


def polya_gamma(size: Array, tilt: Array, rng: np.random.Generator) -> Array:
    """PG(b, c) = Σ Gamma(b) / (2π²(k − ½)² + c²/2): its first terms, and one gamma with the rest's two moments.

    The `polyagamma` library is no better here: its draws are biased at fractional sizes, and normal at large ones.
    """
    tilt = np.maximum(np.abs(tilt), 0.01)
    scales = 1 / (2 * (np.pi * (np.arange(GAMMA_TERMS)[:, None] + 0.5)) ** 2 + tilt**2 / 2)
    tanh = np.tanh(tilt / 2)
    mean = tanh / (2 * tilt) - scales.sum(axis=0)
    variance = (2 * tanh - tilt * (1 - tanh**2)) / (4 * tilt**3) - (scales**2).sum(axis=0)
    first_terms = rng.gamma(size, scales).sum(axis=0)
    rest = rng.gamma(size * mean**2 / variance, variance / mean)
    return np.maximum(first_terms + rest, 1e-30)
