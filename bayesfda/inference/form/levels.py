"""A large group, integrated out level by level.

With b ~ N(0, σ²D) for each level's effects, the rows' noise has the covariance σ²V, for V = I + GDGᵀ. A level's
columns of G are A·C, with orthonormal A and a tiny triangular C. So V is I within the levels, and I + CDCᵀ on each
level's totals Aᵀ[X, y]. Those totals, and one triangular factor of what lies within the levels, are all that is kept.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import linalg, sparse
from scipy.linalg import lapack

from bayesfda.arrays import Array, Matrix, row_blocks
from bayesfda.inference.form import small
from bayesfda.linalg import compress, stacked_factor
from bayesfda.models.levelled import Levelled

DEPENDENT = 1e-10  # of its length: a level's column that adds less to its others adds nothing


class Basis(NamedTuple):
    """[within; totals] = QR. Sums of squares are taken on Q, so that ill-conditioned curves lose no digits."""

    within_gram: Array  # QᵀQ, over the rows within the levels
    totals: Array  # Q's other rows
    factor: Array  # R


class Reduced(NamedTuple):
    """Given the leading coefficients θ, rows · (θ, b) is features · θ + shift + noise.

    The noise has the covariance σ² · rootsᵀroots within a level, and none between levels.
    """

    features: Matrix
    shift: Array
    roots: Array  # (effects, rows)

    @property
    def variance(self) -> Array:
        return np.sum(self.roots**2, axis=0)


@dataclass(frozen=True)
class Levels:
    within: Array  # few rows with the cross-products of [X, y] less its fit within each level
    totals: Array  # Aᵀ[X, y], of shape (effects, levels, columns)
    triangles: Array  # C, of shape (effects, effects, levels)
    differences: Array | None = None  # W, where there are replicate scans
    quick: bool = False  # the other terms may take the cheaper SVD

    @classmethod
    def of(cls, features: Levelled, outcome: Array, weights: Array) -> Self:
        root_weights = np.sqrt(weights)
        axes, triangles = _orthonormalized(features.loadings.T * root_weights, features.codes, features.n_levels)
        totals = np.empty((len(axes), features.n_levels, features.leading.shape[1] + 1))
        for axis, total in zip(axes, totals, strict=True):
            summing = sparse.csr_array(
                (axis * root_weights, (features.codes, np.arange(len(axis)))), (len(total), len(axis))
            )
            total[:, :-1] = summing @ features.leading
            total[:, -1] = summing @ outcome

        def within_levels(block: slice) -> Array:
            rows = np.column_stack([features.leading[block], outcome[block]])
            for axis, total in zip(axes, totals, strict=True):
                rows -= (axis[block] / root_weights[block])[:, None] * total[features.codes[block]]
            rows[:, 0] = 1  # `compress` needs an intercept, of which nothing is left within the levels
            return compress(rows[:, :-1], rows[:, -1], weights[block])

        width = totals.shape[2]
        within = stacked_factor([within_levels(block) for block in row_blocks(len(outcome), width, 32 * width)])
        within[:, 0] = 0
        return cls(within, totals, triangles)

    @property
    def n_effects(self) -> int:
        return self.totals.shape[0]

    @property
    def n_levels(self) -> int:
        return self.totals.shape[1]

    @property
    def n_leading(self) -> int:
        """The number of coefficients that are not the group's."""
        return self.totals.shape[2] - 1

    @cached_property
    def products(self) -> Array:
        """GᵀG = CᵀC, for each level."""
        return np.einsum("ajl,akl->jkl", self.triangles, self.triangles)

    @cached_property
    def basis(self) -> Basis:
        orthonormal, factor = _tall_qr(np.vstack([self.within, *self.totals]))
        within, totals = np.split(orthonormal, [len(self.within)])
        return Basis(within.T @ within, totals.reshape(self.n_effects, self.n_levels, -1).copy(), factor)

    def covariance_roots(self, log_lambdas: Array) -> Array:
        """Each level's K, of KKᵀ = I + CDCᵀ."""
        shared = np.einsum("akl,k,bkl->abl", self.triangles, np.exp(-log_lambdas), self.triangles)
        return small.cholesky(shared + np.eye(self.n_effects)[..., None])

    def gram(self, roots: Array) -> Array:
        """QᵀV⁻¹Q."""
        gram = self.basis.within_gram.copy()
        for block in self._blocks():
            whitened = self._whitened_totals(roots, block).reshape(-1, len(gram))
            gram += whitened.T @ whitened
        return gram

    def effect_grams(self, roots: Array) -> Array:
        """QᵀV⁻¹GₖGₖᵀV⁻¹Q for each effect k: what the `gram` loses as that effect's variance grows."""
        columns = self.whitened_columns(roots)
        grams = np.zeros((self.n_effects, *self.basis.within_gram.shape))
        for block in self._blocks():
            whitened = self._whitened_totals(roots, block)
            for effect, gram in enumerate(grams):
                scores = np.einsum("al,alj->lj", columns[:, effect, block], whitened)
                gram += scores.T @ scores
        return grams

    def whitened_columns(self, roots: Array) -> Array:
        """K⁻¹C."""
        return small.solve_lower(roots[:, :, None], self.triangles)

    def whitened_rows(self, gram: Array) -> Array:
        """Few rows with the cross-products [X, y]ᵀV⁻¹[X, y]."""
        return linalg.cholesky(gram, check_finite=False) @ self.basis.factor

    def rows_at(self, log_lambdas: Array) -> Array:
        """The same, from the group's log λs."""
        return self.whitened_rows(self.gram(self.covariance_roots(log_lambdas)))

    def reduced(self, rows: Levelled, log_lambdas: Array) -> Reduced:
        """A level's b, given θ, is N(P⁻¹Gᵀ(y − Xθ), σ²P⁻¹), with P = GᵀG + D⁻¹."""
        if not rows.loadings.any():
            return Reduced(rows.leading, np.zeros(len(rows)), rows.loadings.T)
        precision = small.cholesky(self.products[..., rows.codes] + np.diag(np.exp(log_lambdas))[..., None])
        roots = small.solve_lower(precision, rows.loadings.T)
        gains = np.einsum("aki,ki->ai", self.triangles[..., rows.codes], small.solve_upper(precision, roots))
        absorbed = np.einsum("ai,aij->ij", gains, self.totals[:, rows.codes])
        return Reduced(rows.leading - absorbed[:, :-1], absorbed[:, -1], roots)

    def effects(self, theta: Array, log_lambdas: Array, noise: Array | float = 0.0) -> Array:
        """The mean of b for each row of θ and log λ; or draws, given N(0, σ²) noise over (effects, θs, levels)."""
        residuals = np.column_stack([-theta, np.ones(len(theta))]) @ self.totals.swapaxes(1, 2)
        strengths = np.eye(self.n_effects)[..., None] * np.exp(log_lambdas.T)
        precision = small.cholesky(self.products[:, :, None] + strengths[..., None])
        scores = small.solve_lower(precision, np.einsum("akl,adl->kdl", self.triangles, residuals))
        return np.concatenate(small.solve_upper(precision, scores + noise), axis=1)

    def _blocks(self) -> list[slice]:
        return list(row_blocks(self.n_levels, 4 * self.n_effects * self.n_leading, at_least=512))

    def _whitened_totals(self, roots: Array, block: slice) -> Array:
        return small.solve_lower(roots[:, :, block, None], self.basis.totals[:, block])


def _tall_qr(rows: Array) -> tuple[Array, Array]:
    """By LAPACK's recursive reflections, which are the quicker for many rows."""
    rank = min(rows.shape)
    reflectors, factors, _ = lapack.dgeqrt(min(rank, 32), rows)
    orthonormal = lapack.dgemqrt(reflectors[:, :rank], factors, np.eye(len(rows), rank, order="F"), overwrite_c=True)[0]
    return orthonormal, np.triu(reflectors[:rank])


def _orthonormalized(columns: Array, codes: Array, n_levels: int) -> tuple[Array, Array]:
    """A and C, by Gram–Schmidt within every level at once. A level that is seen once has no axis for its slope."""
    axes = np.zeros_like(columns)
    triangles = np.zeros((len(columns), len(columns), n_levels))
    for effect, column in enumerate(columns):
        whole = np.sqrt(np.bincount(codes, column**2, n_levels))
        for earlier in range(effect):
            triangles[earlier, effect] = np.bincount(codes, axes[earlier] * column, n_levels)
            column = column - axes[earlier] * triangles[earlier, effect, codes]
        length = np.sqrt(np.bincount(codes, column**2, n_levels))
        is_axis = length > DEPENDENT * whole
        triangles[effect, effect] = length * is_axis
        np.divide(column, length[codes], out=axes[effect], where=is_axis[codes])
    return axes, triangles
