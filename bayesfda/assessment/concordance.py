"""Harrell's concordance of predicted risks with censored times, without a table of all the pairs."""

import numpy as np

from bayesfda.arrays import Array
from bayesfda.assessment.scored import Scored


def concordance(times: Array, events: Array, risks: Array, weights: Array) -> float:
    """Of the pairs in which one row is known to have had its event first, the share that gave it the higher risk.

    A row censored at the time of an event outlived it. Equal risks count as half, and a pair weighs the product of its
    rows' weights. NaN if there is no such pair.
    """
    places = np.unique(2 * _ranks(times) + ~events, return_inverse=True)[1]
    ranks = _ranks(risks)
    lower = _later(ranks, ranks, places, weights) / 2
    # A lower rank agrees with this one down to some bit, where it has a 0 for a 1.
    for bit in range(int(ranks.max()).bit_length()):
        leading = ranks >> bit
        lower += (leading & 1) * _later(leading, leading - 1, places, weights)
    alike = np.zeros_like(ranks)
    pairs = (weights * _later(alike, alike, places, weights))[events].sum()
    return float((weights * lower)[events].sum() / pairs) if pairs else np.nan


def concordance_of(scored: Scored) -> float:
    weights = np.ones(len(scored.outcome)) if scored.frequencies is None else scored.frequencies
    return concordance(np.abs(scored.outcome), scored.outcome > 0, scored.scores.mean, weights)


def _ranks(values: Array) -> Array:
    return np.unique(values, return_inverse=True)[1]


def _later(codes: Array, wanted: Array, places: Array, weights: Array) -> Array:
    """For each row, the weight of the rows at later places whose code is the one that it wants."""
    span = len(places)
    keys = codes * span + places
    order = np.argsort(keys)
    totals = np.r_[0, weights[order].cumsum()]
    start = np.searchsorted(keys[order], wanted * span + places, side="right")
    stop = np.searchsorted(keys[order], (wanted + 1) * span)
    return totals[stop] - totals[start]
