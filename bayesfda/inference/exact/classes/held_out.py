"""The fitted and the held-out values of many outcomes at once, at given rungs and λ.

With the hat matrix H and the residuals e, the errors on the held-out rows B are (I − H_BB)⁻¹ e_B.
"""

from typing import NamedTuple

import numpy as np

from bayesfda.arrays import Array
from bayesfda.inference.exact.parts import Parts
from bayesfda.inference.form.mixed_form import MixedForm
from bayesfda.inference.form.projection import Projection
from bayesfda.inputs.partitions import rows_by_size
from bayesfda.models.sample import Sample

NODES = 8  # evenly spaced quantiles of the parts stand in for them all
RIDGE = 1e-9  # a unit that alone determines a coefficient leaves I − H_BB singular


class Values(NamedTuple):
    fitted: Array
    held_out: Array


def fitted_and_held_out(form: MixedForm, parts: Parts, sample: Sample, outcomes: Array) -> Values:
    """For outcomes of weighted mean 0. Each value is measured from the mean of the rows that its fit saw.

    That mean falls when a large outcome is held out, which would by itself betray the outcome.
    """
    weights = sample.shared_weights[:, None]
    weighted = np.sqrt(weights) * outcomes
    projection = Projection(form, np.sqrt(weights) * sample.features, training=True)
    blocks = rows_by_size(sample.units)

    errors = np.zeros_like(outcomes)
    held_out_errors = np.zeros_like(outcomes)
    nodes = np.searchsorted(np.cumsum(parts.weights), (np.arange(NODES) + 0.5) / NODES)
    for node, count in zip(*np.unique(nodes, return_counts=True), strict=True):
        conditional = parts.solve(form, slice(node, node + 1))
        scores = conditional.rotated(projection.along(conditional.rungs).scores)
        root = np.hstack([projection.flat, scores * np.sqrt(conditional.variances)])  # H = root · rootᵀ
        residuals = weighted - root @ (root.T @ weighted)
        errors += count / NODES * residuals
        for rows in blocks:
            held_out_errors[rows] += count / NODES * _deleted(root[rows], residuals[rows])

    others_means = np.empty_like(outcomes)
    for rows in blocks:
        totals = np.sum(weights[rows] * outcomes[rows], axis=1, keepdims=True)
        others_means[rows] = -totals / (weights.sum() - weights[rows].sum(axis=1, keepdims=True))
    return Values(
        fitted=outcomes - errors / np.sqrt(weights),
        held_out=outcomes - held_out_errors / np.sqrt(weights) - others_means,
    )


def _deleted(root: Array, residuals: Array) -> Array:
    """(I − LLᵀ)⁻¹e for each unit. For a large unit it is cheaper as e + L(I − LᵀL)⁻¹Lᵀe."""
    size, rank = root.shape[1:]
    if size <= rank:
        return np.linalg.solve((1 + RIDGE) * np.eye(size) - root @ root.mT, residuals)
    return residuals + root @ np.linalg.solve((1 + RIDGE) * np.eye(rank) - root.mT @ root, root.mT @ residuals)
