"""Merge the parts of a mixture into a few clusters, each a Student-t with the mean and variance of its parts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayesfda.arrays import Array, Matrix, squared_norms
from bayesfda.inference.exact.parts import Parts
from bayesfda.inference.exact.student import StudentMixture
from bayesfda.inference.form.mixed_form import MixedForm
from bayesfda.inference.form.projection import Projection


class Moments(NamedTuple):
    """Of rows · θ in each cluster. A Student-t's covariance is its scale matrix times m/(m − 2)."""

    centres: Array  # (rows, clusters)
    scale_matrices: Array  # (clusters, rows, rows), or their weighted mean alone
    noise: Array  # (clusters,), the squared scale of noise whose variance is σ²


@dataclass(frozen=True)
class Clusters:
    parts: Parts
    codes: Array  # each part's cluster

    @cached_property
    def weights(self) -> Array:
        return np.bincount(self.codes, self.parts.weights)

    @cached_property
    def shares(self) -> Array:
        """Of shape (clusters, parts): each part's weight within its cluster."""
        is_member = self.codes == np.arange(len(self.weights))[:, None]
        return is_member * self.parts.weights / self.weights[:, None]

    def merged(self, mixture: StudentMixture) -> StudentMixture:
        centres = mixture.centres @ self.shares.T
        squares = mixture.scales**2 + self._as_scales(mixture.centres, mixture.dof) ** 2
        return StudentMixture(self.weights, centres, np.sqrt(squares @ self.shares.T), mixture.dof)

    def moments(self, form: MixedForm, rows: Matrix, pooled: bool = False) -> Moments:
        """`Mixture.marginals` with the covariances between rows. `pooled` averages those over the clusters.

        Given a part, the scale matrix is R/m · (FFᵀ + ZVH⁻¹VᵀZᵀ + Z(I − VVᵀ)Zᵀ/λ), for the rows' F and Z.
        """
        shares = self.parts.weights[None] if pooled else self.shares
        projection = Projection(form, rows)
        centres = np.empty((rows.shape[0], len(self.parts)))
        noise = np.empty(len(self.parts))
        matrices = np.zeros((len(shares), rows.shape[0], rows.shape[0]))
        prior_variances = [np.zeros((len(shares), each.overlap.shape[1])) for each in form.penalties]  # by atom
        for batch, conditional in self.parts.solved(form):
            scores = projection.along(conditional.rungs).scores
            centres[:, batch] = (projection.flat @ form.flat_outcome)[:, None] + scores @ conditional.means.T
            noise[batch] = conditional.residual / form.dof
            rotation = conditional.rotated(np.eye(scores.shape[1]))
            for cluster in np.flatnonzero(shares[:, batch].any(axis=1)):
                weights = shares[cluster, batch] * noise[batch]
                inside = rotation * (weights @ conditional.variances) @ rotation.T
                by_penalty = weights @ np.exp(-conditional.log_lambdas)
                for rung in _with_outside(form, conditional.rungs):
                    prior_variances[rung.penalty][cluster, rung.atoms] += by_penalty[rung.penalty] * rung.scales**2
                    inside[rung.places, rung.places] -= by_penalty[rung.penalty]
                matrices[cluster] += scores @ inside @ scores.T
        for atoms, variances in zip(projection.atoms, prior_variances, strict=True):
            _add_products(matrices, atoms, variances)
        _add_products(matrices, projection.flat, np.outer(shares @ noise, np.ones(form.flat.shape[1])))
        _add_products(matrices, self._as_scales(centres, form.dof), shares)
        return Moments(centres @ self.shares.T, matrices, self.shares @ noise)

    def _as_scales(self, centres: Array, dof: int) -> Array:
        """Each part's distance from its cluster's centre, as the scale of a Student-t with that SD."""
        return (centres - (centres @ self.shares.T)[:, self.codes]) * np.sqrt((dof - 2) / dof)


def ever_finer(parts: Parts, traits: Array) -> Iterator[Clusters]:
    """One cluster, two, three and so on: each time the most scattered is cut across its main direction.

    `traits` has a row for each part, and parts whose rows are close are merged.
    """
    codes = np.zeros(len(parts), dtype=int)
    cuts = [_cut(parts.weights, traits, np.arange(len(parts)))]
    while True:
        yield Clusters(parts, codes.copy())
        widest = int(np.argmax([cut.scatter for cut in cuts]))
        if not cuts[widest].scatter:
            return
        codes[cuts[widest].far_side] = len(cuts)
        cuts.append(_cut(parts.weights, traits, cuts[widest].far_side))
        cuts[widest] = _cut(parts.weights, traits, np.flatnonzero(codes == widest))


class _Cut(NamedTuple):
    scatter: float  # zero where there is nothing to cut
    far_side: Array


def _cut(weights: Array, traits: Array, members: Array) -> _Cut:
    weights = weights[members]
    deviations = traits[members] - weights @ traits[members] / weights.sum()
    scatters = weights * squared_norms(deviations)
    positions = deviations @ deviations[scatters.argmax()]
    is_far = deviations @ ((weights * positions) @ deviations) > 0  # after one step of the power method
    return _Cut(float(scatters.sum()) if 0 < is_far.sum() < len(members) else 0.0, members[is_far])


class _OpenRung(NamedTuple):
    """A rung with directions outside V, where u keeps its prior."""

    penalty: int
    atoms: Array
    scales: Array
    places: Array  # of its columns of V, among those of all penalties


def _with_outside(form: MixedForm, rungs: Sequence[int]) -> Iterator[_OpenRung]:
    start = 0
    for index, block in enumerate(form.blocks(rungs)):
        n_atoms, rank = block.right.shape
        if rank < n_atoms:
            rung = form.penalties[index].prior.rungs[rungs[index]]
            yield _OpenRung(index, rung.atoms, rung.scales, start + np.arange(rank))
        start += rank


def _add_products(matrices: Array, columns: Array, weights: Array) -> None:
    """To each matrix, columns · diag(its row of the weights) · columnsᵀ."""
    for matrix, own in zip(matrices, weights, strict=True):
        root = columns[:, own > 0] * np.sqrt(own[own > 0])
        matrix += root @ root.T
