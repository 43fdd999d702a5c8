"""A predictive distribution over a few strata of its draws, whose quantiles cost a small share of the whole one's."""

from dataclasses import replace

import numpy as np

from bayesfda.arrays import Array
from bayesfda.inference.chains.empirical import Predictive

N_STRATA = 256
LEAST_IN_TAIL = 6  # strata
GOLDEN = (5**0.5 - 1) / 2  # its multiples fill the unit interval evenly


def stratified(predictive: Predictive, tail: float) -> Predictive:
    """Each row's η becomes evenly spaced quantiles of its draws, if those can resolve the `tail` probability.

    They are paired evenly with a systematic sample of the family's parameters. That forgets how η's spread depends on
    those, which moves a limit less than the draws' own Monte Carlo error.
    """
    n_draws = len(predictive.predictor)
    if n_draws < 2 * N_STRATA or tail * N_STRATA < LEAST_IN_TAIL or np.ptp(predictive.log_weights):
        return predictive
    middles = ((np.arange(N_STRATA) + 0.5) * n_draws / N_STRATA).astype(int)
    drawn = {name: values for name, values in predictive.parameters.items() if np.ndim(values) == 2}
    chosen = _systematic(list(drawn.values()), middles)
    return replace(
        predictive,
        predictor=np.sort(predictive.predictor.T, axis=1).T[middles],
        parameters={**predictive.parameters, **{name: values[chosen] for name, values in drawn.items()}},
        log_weights=np.full((N_STRATA, 1), -np.log(N_STRATA)),
    )


def _systematic(parameters: list[Array], middles: Array) -> Array:
    """Draws at these ranks of the first parameter, in an order that has no trend."""
    order = np.argsort(parameters[0][:, 0]) if parameters else np.arange(middles[-1] + 1)
    return order[middles][np.argsort(np.arange(len(middles)) * GOLDEN % 1)]
