"""How far a new level of a group may lie from those that the ensemble has seen."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from bayesfda.arrays import Array
from bayesfda.inference.flexible.ensemble import Ensemble
from bayesfda.terms.base import LearnedTerm

MATCHED_AT = 0.975  # the quantile at which a normal effect stands in for a Student-t one
LEAST_DOF = 2  # two levels would leave a Cauchy


def with_unknown_sds(ensemble: Ensemble, groups: Sequence[LearnedTerm], average_row: Array) -> Ensemble:
    """The members take each group's SD as known, and as the linear model had it. A new level needs more room.

    The ensemble often tells the levels apart better, so their own SD s is taken where it is the larger. And k levels
    leave it uncertain, so that a new one is s times a Student-t with k − 1 degrees of freedom.
    """
    start = ensemble.start
    axes = ensemble.axes.copy()
    for group in groups:
        log_lambda = start.log_lambda_quantiles(np.array([0.5]))[0, start.form.index_of(group.name)]
        prior_sd = start.noise_sd * np.exp(-log_lambda / 2)
        predictions = _by_level(ensemble, group, average_row)
        dof = max(len(predictions) - 1, LEAST_DOF)
        tail_ratio = special.stdtrit(dof, MATCHED_AT) / special.ndtri(MATCHED_AT)
        axes[group.columns.stop - 1] *= max(1, predictions.std(ddof=1) / prior_sd) * tail_ratio
    return replace(ensemble, axes=axes)


def _by_level(ensemble: Ensemble, group: LearnedTerm, average_row: Array) -> Array:
    """The prediction of the average row, in each known level."""
    row = average_row.copy()
    row[group.columns] = 0
    others = row @ ensemble.axes + ensemble.axes[group.columns][:-1]
    return ensemble.expected_at(others, np.tile(row[ensemble.columns], (len(others), 1)))
