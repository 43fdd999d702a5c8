"""Stationary covariances on [0, 1], as a few factors."""

from collections.abc import Callable

import numpy as np

from bayesfda.arrays import Array

N_KNOTS = 65
N_FACTORS = 32


def kernel_factors(kernel: Callable[[Array], Array], t: Array) -> Array:
    """The leading rows f_k with Σ f_k(s) f_k(t) ≈ kernel(|s − t|), by Nyström's method on even knots."""
    knots = np.linspace(0, 1, N_KNOTS)
    variances, axes = np.linalg.eigh(kernel(np.abs(knots[:, None] - knots)))
    leading = np.flatnonzero(variances > 1e-12 * variances[-1])[::-1][:N_FACTORS]
    return (axes[:, leading] / np.sqrt(variances[leading])).T @ kernel(np.abs(knots[:, None] - t))


def matern(distances: Array, length: float) -> Array:
    """The Matérn correlation of smoothness 5/2."""
    scaled = np.sqrt(5) * distances / length
    return (1 + scaled + scaled**2 / 3) * np.exp(-scaled)
