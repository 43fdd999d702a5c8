"""Exact leave-one-out and leave-group-out for a mixture posterior, without refitting.

Given a part g, with residuals e and M = I − H on the s held-out rows B, their errors M⁻¹e are Student-t with m − s
degrees of freedom and scale matrix M⁻¹ (R − eᵀM⁻¹e)/(m − s). Without B, part g has weight ∝ w_g / p(y_B | y_−B, g).

Replicate scans leave with their sample, and s then counts samples. Their differences are prior information, so
only their mean enters p(y_B | y_−B, g).
"""

from dataclasses import astuple, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesfda.arrays import Array, Matrix, normalized, row_blocks
from bayesfda.chunks import MOST_IN_MEMORY, chunk_rows, is_lazy, map_chunks
from bayesfda.inference.exact.parts import Parts
from bayesfda.inference.exact.row_space import Residuals, RowSpace
from bayesfda.inference.exact.student import StudentMixture
from bayesfda.inference.form.mixed_form import LEAST_DOF, MixedForm
from bayesfda.inference.form.projection import Projection
from bayesfda.inference.posterior import Scores
from bayesfda.inputs import partitions
from bayesfda.models.sample import Sample

MOST_WORK = 2e7  # parts × s³ for one unit; beyond it a refit is quicker
MOST_SWEPT = 12  # up to this size, LAPACK spends longer on each call than on the matrix,
LEAST_SWEPT = 200  # and beyond this many matrices that counts
LEAST_CELLS = 8192  # of a block's matrices for each part, since every block solves the parts again
FRINGE = 1e-8  # parts this light lie at the edge of what was integrated
LEAST_SHARE = 0.1  # of an importance sample's effective size that must survive reweighting
MOST_SHIFT = 0.7  # in posterior SDs, of an eliminated group's log λ


def leave_out(form: MixedForm, parts: Parts, sample: Sample, units: Array, noise: Array) -> Scores:
    """Scores for each row. They are NaN where a unit is large, splits copied rows, or moves λ off its grid."""
    if is_lazy(sample.features):
        return _by_chunk(form, parts, sample, units, noise)
    units = pd.factorize(units)[0]
    merged, places = sample.merged()
    first = partitions.first_rows(places)
    merged_units = units[first]
    sizes = np.bincount(merged_units, minlength=partitions.count(units))
    sizes[units[partitions.split_by(places, units)]] = 0
    counts = np.ceil(np.bincount(merged_units, merged.shares, len(sizes)) - 1e-6).astype(int)
    order = np.argsort(merged_units, kind="stable")

    row_space = RowSpace.of(form, parts, merged)
    scores = Scores.blank(len(merged))
    for size in np.unique(sizes).tolist():
        for count in np.unique(counts[sizes == size]).tolist():
            if size == 0 or count > form.dof - LEAST_DOF + 1 or len(parts) * size**3 > MOST_WORK:
                continue
            alike = (sizes == size) & (counts == count)
            members = order[alike[merged_units[order]]].reshape(-1, size)
            for block in row_blocks(
                len(members), size**2 * len(parts), at_least=np.clip(LEAST_CELLS // size**2, 1, 512)
            ):
                rows = members[block].ravel()
                held = merged.take(rows)
                residuals = row_space.residuals(members[block]) if row_space else _residuals(form, parts, held, size)
                predicted, trusted = _without_units(form, parts, held, residuals, count, noise[first[rows]])
                scores.fill(rows, predicted, merged.outcome[rows])
                scores.log_density[members[block][~trusted]] = np.nan
    return Scores(scores.mean[places], scores.log_density[places], scores.pit[places])


def _by_chunk(form: MixedForm, parts: Parts, sample: Sample, units: Array, noise: Array) -> Scores:
    """Score each chunk where it lies. Units that cross chunks are then gathered, and scored again whole."""

    def score(features: Array, held: Sample, units: Array, noise: Array) -> Array:
        return np.array(astuple(leave_out(form, parts, replace(held, features=features), units, noise)))

    bare = replace(sample, features=np.empty((len(sample), 0)))
    scores = map_chunks(score, sample.features, lambda rows: (bare.take(rows), units[rows], noise[rows]), np.hstack)
    chunk = pd.Series(
        np.searchsorted([rows.stop for rows in chunk_rows(sample.features)], np.arange(len(sample)), "right")
    )
    crossing = np.any([chunk != chunk.groupby(codes).transform("first") for codes in (units, sample.identity)], axis=0)
    rows = np.flatnonzero(np.isin(units, units[np.isin(sample.identity, sample.identity[crossing])]))
    scores[:, rows] = np.nan
    if 0 < len(rows) * sample.features.shape[1] <= MOST_IN_MEMORY:
        scores[:, rows] = score(np.asarray(sample.features[rows]), bare.take(rows), units[rows], noise[rows])
    return Scores(*scores)


class _Inverse(NamedTuple):
    matrix: Array
    log_det: Array  # of M
    sound: Array  # whether M is clear of rounding; where it is not, the identity stands in


class _Deletion(NamedTuple):
    """What removing each unit does to each part."""

    inverse: Array  # M⁻¹
    log_det: Array
    errors: Array  # M⁻¹e
    remaining: Array  # R − eᵀM⁻¹e
    sound: Array


def _deletion(errors: Array, left: Array, residual: Array) -> _Deletion:
    inverse, log_det, sound = _inverted(left)
    deleted = np.einsum("ugab,ugb->uga", inverse, errors)
    remaining = residual - np.einsum("uga,uga->ug", deleted, errors)
    sound &= remaining > 1e-12 * residual
    return _Deletion(inverse, log_det, deleted, np.where(sound, remaining, residual), sound)


def _of_sample_means(held: Sample, errors: Array, left: Array, residual: Array) -> _Deletion:
    """The deletion of each sample's mean alone: e and M are projected onto those means."""
    size = left.shape[-1]
    totals = np.bincount(held.replicates, held.weights)[held.replicates]
    roots = np.sqrt(held.weights / totals).reshape(-1, size)
    codes = held.replicates.reshape(-1, size)
    onto = (roots[:, :, None] * roots[:, None] * (codes[:, :, None] == codes[:, None]))[:, None]
    return _deletion((onto @ errors[..., None])[..., 0], onto @ left @ onto + np.eye(size) - onto, residual)


def _without_units(
    form: MixedForm, parts: Parts, held: Sample, residuals: Residuals, count: int, noise: Array
) -> tuple[StudentMixture, Array]:
    """Predictions for consecutive units of one size and of `count` samples, and which units they can be trusted for."""
    errors, left, residual = residuals
    size = errors.shape[-1]
    whole = _deletion(errors, left, residual)
    outcomes = whole if count == size else _of_sample_means(held, errors, left, residual)
    sound = whole.sound & outcomes.sound
    dof = form.dof - count
    log_density = (outcomes.log_det + dof * np.log(outcomes.remaining) - form.dof * np.log(residual)) / 2
    weights = normalized(np.where(sound, np.log(parts.weights) - log_density, -1e300))

    trusted = (~sound @ parts.weights < 1e-4) & (weights @ (parts.weights < FRINGE) < 1e-3)
    if np.isfinite(parts.effective_size):
        trusted &= weights**2 @ (1 / parts.weights) < 1 / LEAST_SHARE
    if form.levels:
        trusted &= _stays_among_nodes(parts.log_lambdas[:, form.n_dense :], parts.weights, weights)

    def by_row(values: Array) -> Array:
        return values.transpose(0, 2, 1).reshape(len(held), -1)

    row_weights = held.shared_weights[:, None]
    relative = np.maximum(by_row(np.einsum("ugaa->uga", whole.inverse)) - 1, 0) / row_weights + noise[:, None]
    scales = np.sqrt(relative * np.repeat(whole.remaining, size, axis=0) / dof)
    centres = held.outcome[:, None] - by_row(whole.errors) / np.sqrt(row_weights)
    return StudentMixture(np.repeat(weights, size, axis=0), centres, scales, dof), trusted


def _stays_among_nodes(log_lambdas: Array, before: Array, after: Array) -> Array:
    """Which units move an eliminated group's λs so little that its few nodes still integrate them."""
    deviations = log_lambdas - before @ log_lambdas
    return np.all(np.abs(after @ deviations) <= MOST_SHIFT * np.sqrt(before @ deviations**2) + 1e-9, axis=1)


def _residuals_by_node(form: MixedForm, parts: Parts, held: Sample, size: int) -> Residuals:
    """The rows of one level also share what is unknown of its effects."""
    features: Matrix = held.features
    codes = features.codes.reshape(-1, size)
    share_a_level = codes[:, :, None] == codes[:, None]
    by_node = []
    for node in parts.nodes(form):
        reduced = form.eliminated.reduced(features, node.whitened.log_lambdas)
        rows = replace(held, features=reduced.features, outcome=held.outcome - reduced.shift)
        residuals = _residuals(node.whitened.form, node.parts, rows, size)
        roots = (reduced.roots * np.sqrt(held.shared_weights)).reshape(len(reduced.roots), -1, size)
        shared = np.einsum("kua,kub->uab", roots, roots) * share_a_level
        by_node.append(residuals._replace(left=residuals.left - shared[:, None]))
    return Residuals(
        errors=np.hstack([each.errors for each in by_node]),
        left=np.hstack([each.left for each in by_node]),
        sum_of_squares=np.concatenate([each.sum_of_squares for each in by_node]),
    )


def _residuals(form: MixedForm, parts: Parts, held: Sample, size: int) -> Residuals:
    if form.levels:
        return _residuals_by_node(form, parts, held, size)
    root_weights = np.sqrt(held.shared_weights)
    n_units = len(held) // size
    projection = Projection(form, held.features * root_weights[:, None], training=True)
    outcome = held.outcome * root_weights - projection.flat @ form.flat_outcome

    def covariances(rows: Array, variances: Array) -> Array:
        """Between the rows of each unit, for each row of `variances`."""
        rows = rows.reshape(n_units, size, rows.shape[1])
        if len(variances) < size:
            return np.stack([(rows * each @ rows.swapaxes(1, 2)).ravel() for each in variances], axis=1)
        return (rows[:, :, None] * rows[:, None]).reshape(n_units * size**2, rows.shape[2]) @ variances.T

    errors = np.empty((len(held), len(parts)))
    residual = np.empty(len(parts))
    hat = np.empty((n_units * size**2, len(parts)))
    for batch, conditional in parts.solved(form):
        scores = projection.along(conditional.rungs).scores
        errors[:, batch] = outcome[:, None] - scores @ conditional.means.T
        residual[batch] = conditional.residual
        hat[:, batch] = covariances(conditional.rotated(scores), conditional.variances)
    hat += covariances(projection.flat, np.ones((1, projection.flat.shape[1])))
    left = np.eye(size) - hat.reshape(n_units, size, size, -1).transpose(0, 3, 1, 2)
    return Residuals(errors.reshape(n_units, size, -1).transpose(0, 2, 1), left, residual)


def _inverted(left: Array) -> _Inverse:
    size = left.shape[-1]
    smallest = 1e-11
    if size == 1:
        sound = left[..., 0, 0] > smallest
        left = np.where(sound[..., None, None], left, 1)
        return _Inverse(1 / left, np.log(left[..., 0, 0]), sound)
    if size <= MOST_SWEPT and left.size > LEAST_SWEPT * size**2:
        return _swept(left, smallest)
    values, vectors = np.linalg.eigh(left)
    sound = values[..., 0] > smallest
    values[~sound] = 1
    return _Inverse(vectors / values[..., None, :] @ vectors.swapaxes(-1, -2), np.log(values).sum(axis=-1), sound)


def _swept(left: Array, smallest: float) -> _Inverse:
    """Gauss–Jordan elimination of all the matrices at once."""
    size = left.shape[-1]
    matrix = np.moveaxis(left, (-2, -1), (0, 1)).copy()
    log_det = np.zeros(left.shape[:-2])
    sound = np.ones(left.shape[:-2], dtype=bool)
    for step in range(size):
        sound &= matrix[step, step] > smallest
        pivot = np.where(sound, matrix[step, step], 1)
        column = matrix[:, step] * sound
        row = column / pivot
        for other in range(size):
            matrix[other] -= column[other] * row
        matrix[step] = matrix[:, step] = row
        matrix[step, step] = -1 / pivot
        log_det += np.log(pivot)
    inverse = np.negative(np.moveaxis(matrix, (0, 1), (-2, -1)), order="C")
    sound &= np.einsum("...aa->...", inverse) < size / smallest
    inverse[~sound] = np.eye(size)
    return _Inverse(inverse, log_det * sound, sound)
