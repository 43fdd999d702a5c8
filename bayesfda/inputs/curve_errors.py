"""How far a completed curve may lie from the true one, and what that does to its integral."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from bayesfda.arrays import Array, row_blocks
from bayesfda.inputs.curves import CurveReader
from bayesfda.inputs.preprocessing.chain import changes_through
from bayesfda.inputs.refinement import N_DRAWS


def is_uncertain(reader: CurveReader, observed: Array) -> Array:
    """For each row, whether its true curve is not wholly known."""
    if reader.distribution is None:
        return np.zeros(len(observed), dtype=bool)
    return reader.distribution.model.uncertain(observed).any(axis=1)


def variances(reader: CurveReader, observed: Array, coef: Array) -> Array:
    """The mean of (δ · coef)² over draws of coef, where δ is the error in a completed, preprocessed curve."""
    assert reader.distribution is not None
    variances = np.zeros(len(observed))
    uncertain = np.flatnonzero(is_uncertain(reader, observed))
    completed = reader.completed(observed) if reader.steps else observed
    for rows in _by_gaps(observed, uncertain):
        deviations = reader.existing(reader.distribution.deviations(observed[rows[0]]), observed[rows[0]])
        if not reader.steps:
            variances[rows] = np.sum((deviations @ coef.T) ** 2)
            continue
        for row in rows:
            changes = changes_through(reader.steps, completed[[row]], deviations[None])
            variances[row] = np.sum((changes[0] @ coef.T) ** 2)
    return variances / len(coef)


def model_errors(reader: CurveReader, observed: Array, coef: Array) -> Array:
    """Δ · coef, (n, draws), where Δ is how a curve would change under a draw of the curves' true distribution."""
    errors = np.zeros((len(observed), N_DRAWS))
    if reader.distribution is None or not reader.has_model_errors:
        return errors
    uncertain = np.flatnonzero(is_uncertain(reader, observed))
    for block in row_blocks(len(uncertain), coef.size, at_least=16):
        part = observed[uncertain[block]]
        changes = reader.existing(reader.distribution.completion_errors(part), part[:, None])
        if reader.steps:
            changes = changes_through(reader.steps, reader.completed(part), changes)
        errors[uncertain[block]] = np.einsum("ndp,dp->nd", changes, coef)
    return errors


def _by_gaps(observed: Array, rows: Array) -> Iterable[list[int]]:
    """These rows, in groups that lack the same points."""
    groups = defaultdict(list)
    for row in rows:
        groups[np.isnan(observed[row]).tobytes()].append(row)
    return groups.values()
