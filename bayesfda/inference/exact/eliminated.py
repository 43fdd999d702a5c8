"""The conditional posterior where a large group is solved level by level."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayesfda.arrays import Array
from bayesfda.inference.exact.conditional import Dense, Diagonal
from bayesfda.inference.form.projection import Projection
from bayesfda.inference.form.whitened import Whitened


class Eliminated:
    """With a large group at one λ for each of its effects. The other terms are solved on the whitened form.

    The members are those of `Diagonal`, with v for the coefficients θ that are not the group's.
    """

    def __init__(self, whitened: Whitened, inner: Diagonal | Dense) -> None:
        self.whitened = whitened
        self.inner = inner
        self.rungs = inner.rungs + (0,) * len(whitened.log_lambdas)
        self.log_lambdas = np.hstack([inner.log_lambdas, np.tile(whitened.log_lambdas, (len(inner.log_lambdas), 1))])
        self._factor = whitened.levels.basis.factor

    @property
    def log_evidence(self) -> Array:
        return self.inner.log_evidence + self.whitened.log_constant

    @property
    def residual(self) -> Array:
        return self.inner.residual

    @property
    def squared_error(self) -> Array:
        """‖V⁻¹(y − Xθ)‖²."""
        return np.sum(self._errors @ (self.whitened.gram - self.whitened.absorbed_gram) * self._errors, axis=1)

    @property
    def residual_dof(self) -> Array:
        return self.inner.residual_dof - self._free_lengths @ np.exp(-self.whitened.log_lambdas)

    @property
    def variance_slopes(self) -> Array:
        """Of the evidence at the first λ, along each effect's 1/λ: (m ‖GₖᵀV⁻¹(y − Xθ)‖²/R − tr GₖᵀPGₖ)/2."""
        squares = self.whitened.effect_grams @ self._errors[0] @ self._errors[0]
        return (self.whitened.form.dof * squares / self.residual[0] - self._free_lengths[0]) / 2

    @cached_property
    def means(self) -> Array:
        return self._mean_of(self._coordinates(np.eye(self.whitened.levels.n_leading)))

    def sampling_variance(self, scores: Array) -> Array:
        """The diagonal of scores · H⁻¹XᵀV⁻²XH⁻¹ · scoresᵀ."""
        gram = self.whitened.gram - self.whitened.absorbed_gram
        return np.column_stack([np.sum(each @ gram * each, axis=1) for each in self._covariances(scores)])

    def bias(self, truth: Array) -> Array:
        """E θ̂ − θ, where the levels' true effects are their estimates given this θ."""
        fitted = self._factor[:, :-1] @ truth
        expected = self.whitened.gram @ fitted + self.whitened.absorbed_gram @ (self._factor[:, -1] - fitted)
        return np.array([each @ expected for each in self._covariances(np.eye(len(truth)))]) - truth

    @cached_property
    def _rows(self) -> "_Coordinates":
        """Of the factor R, from whose rows all the others are made."""
        return self._coordinates(self._factor[:, :-1], training=True)

    @cached_property
    def _errors(self) -> Array:
        return self._factor[:, -1] - self._mean_of(self._rows)

    @cached_property
    def _free_lengths(self) -> Array:
        """tr GₖᵀPGₖ, for P = V⁻¹ − V⁻¹XH⁻¹XᵀV⁻¹. Of shape (λs, effects)."""
        grams = self.whitened.effect_grams
        flat, _, rotated = self._rows
        by_flat = np.sum(grams @ flat * flat, axis=(1, 2))
        by_penalties = self.inner.variances @ np.sum(grams @ rotated * rotated, axis=1).T
        return self.whitened.effect_lengths - by_flat - by_penalties

    def _coordinates(self, rows: Array, training: bool = False) -> "_Coordinates":
        projection = Projection(self.whitened.form, rows, training)
        scores = projection.along(self.inner.rungs).scores
        return _Coordinates(projection.flat, scores, self.inner.rotated(scores))

    def _mean_of(self, rows: "_Coordinates") -> Array:
        return rows.flat @ self.whitened.form.flat_outcome + self.inner.means @ rows.scores.T

    def _covariances(self, scores: Array) -> Iterator[Array]:
        """scores · H⁻¹Rᵀ, for each λ."""
        own = self._coordinates(scores)
        by_flat = own.flat @ self._rows.flat.T
        return (by_flat + own.rotated * variances @ self._rows.rotated.T for variances in self.inner.variances)


class _Coordinates(NamedTuple):
    flat: Array
    scores: Array
    rotated: Array
