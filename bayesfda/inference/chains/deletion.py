"""Weights on the draws that leave one unit out: w ∝ 1/p(y_unit | θ). Arrays have the shape (units, draws)."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import log_softmax

from bayesfda.arrays import Array, squared_norms
from bayesfda.inference.chains.importance import MOST_PARETO_K

LEAST_EFFICIENCY = 0.9


class Deletion(NamedTuple):
    log_weights: Array  # normalized
    is_sound: Array  # for each unit

    @classmethod
    def smoothed(cls, log_likelihoods: Array) -> Self:
        """Pareto-smoothed, and sound as far as the tail's k allows."""
        from arviz_stats.base import array_stats

        with np.errstate(all="ignore"):
            log_weights, pareto_k = array_stats.psislw(log_likelihoods)
        return cls(log_softmax(log_weights, axis=1), pareto_k <= most_pareto_k(log_likelihoods.shape[1]))

    @classmethod
    def plain(cls, log_likelihoods: Array) -> Self:
        """Sound only where the weights hardly vary, and so have no tail to smooth."""
        with np.errstate(all="ignore"):
            log_weights = log_softmax(-log_likelihoods, axis=1)
        efficiency = 1 / (log_weights.shape[1] * squared_norms(np.exp(log_weights)))
        return cls(log_weights, efficiency >= LEAST_EFFICIENCY)


def most_pareto_k(n_draws: int) -> float:
    return min(MOST_PARETO_K, 1 - 1 / np.log10(n_draws))
