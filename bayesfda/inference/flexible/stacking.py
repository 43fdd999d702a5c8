"""The weights under which members' held-out errors best cancel."""

import numpy as np

from bayesfda.arrays import Array, squared_norms
from bayesfda.linalg import triangular_factor
from bayesfda.models.sample import Sample

MOST_STACKED = 60  # members, taken in order of their squared error
BOOTSTRAPS = 16


def stacked(errors: Array, sample: Sample) -> Array:
    """The mean, over Bayesian bootstraps of the distinct rows, of the weights with the least squared error."""
    units = sample.ranks
    best = np.argsort(squared_norms(errors), kind="stable")[:MOST_STACKED]
    weights = np.zeros(len(errors))
    for unit_weights in np.random.default_rng(0).exponential(size=(BOOTSTRAPS, units.max() + 1)):
        weights[best] += on_simplex(errors[best] * np.sqrt(unit_weights[units])) / BOOTSTRAPS
    return weights


def on_simplex(errors: Array) -> Array:
    """The w ≥ 0 that sums to 1 and has the least ‖w · errors‖².

    It is a multiple of the v ≥ 0 that has the least ‖v · errors‖² + (1 − Σ v)².
    """
    from scipy.optimize import nnls  # slow to import

    scale = np.sqrt(squared_norms(errors).min()) or 1.0
    system = np.vstack([triangular_factor(errors.T / scale), np.ones(len(errors))])
    target = np.r_[np.zeros(len(system) - 1), 1]
    solution = nnls(system, target, maxiter=100 * len(errors))[0]
    return solution / solution.sum()
