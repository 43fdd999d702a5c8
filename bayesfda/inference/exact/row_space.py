"""The training rows' residuals under several penalties, where those rows are fewer than the coefficients.

With the rows' scores Z, their covariance is σ²C for C = I + ZΛ⁻¹Zᵀ = LLᵀ. So I − H = WᵀW for W = L⁻¹(I − FFᵀ), and a
part costs one factorization with a row for each training row.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import blas, lapack

from bayesfda.arrays import Array
from bayesfda.chunks import is_lazy
from bayesfda.inference.exact.conditional import Wide, covariance_root
from bayesfda.inference.exact.parts import Parts
from bayesfda.inference.exact.student import StudentMixture
from bayesfda.inference.form.mixed_form import MixedForm
from bayesfda.inference.form.projection import Projection
from bayesfda.models.sample import Sample


class Residuals(NamedTuple):
    """Of weighted rows, in units of s rows each."""

    errors: Array  # e, of shape (units, parts, s)
    left: Array  # M = I − H, of shape (units, parts, s, s)
    sum_of_squares: Array  # R


@dataclass(frozen=True)
class RowSpace:
    form: MixedForm
    parts: Parts
    sample: Sample

    @classmethod
    def of(cls, form: MixedForm, parts: Parts, sample: Sample) -> Self | None:
        """None unless the sample is the form's own rows, one an observation, and every part is `Wide`."""
        if form.levels or len(form.penalties) < 2 or len(sample) != form.n_rows or is_lazy(sample.features):
            return None
        is_wide = (Wide.suits(form, parts.rungs[batch.start], parts.log_lambdas[batch]) for batch in parts.batches())
        return cls(form, parts, sample) if all(is_wide) else None

    def residuals(self, members: Array) -> Residuals:
        """Of the units whose rows these are, over (unit, s)."""
        outcome = self.sample.less_offset().outcome * self._root_weights
        errors = []
        left = []
        sums_of_squares = []
        for rungs, log_lambdas in zip(self.parts.rungs.tolist(), self.parts.log_lambdas, strict=True):
            whitener = self._whitener(rungs, log_lambdas)
            whitened = whitener @ outcome
            columns = whitener.T[members]
            errors.append(columns @ whitened)
            left.append(columns @ columns.swapaxes(1, 2))
            sums_of_squares.append(whitened @ whitened)
        return Residuals(np.stack(errors, axis=1), np.stack(left, axis=1), np.array(sums_of_squares))

    def predictive(self, noise: Array) -> StudentMixture:
        """Of new outcomes at the training rows, whose noise has the variance σ² · `noise`."""
        errors, left, sum_of_squares = self.residuals(np.arange(len(self.sample))[:, None])
        root_weights = self._root_weights[:, None]
        centres = self.sample.outcome[:, None] - errors[..., 0] / root_weights
        relative = (1 - left[..., 0, 0]) / root_weights**2 + noise[:, None]
        scales = np.sqrt(relative * sum_of_squares / self.form.dof)
        return StudentMixture(self.parts.weights, centres, scales, self.form.dof)

    def _whitener(self, rungs: list[int], log_lambdas: Array) -> Array:
        """W."""
        row_products = [self._row_products(index, rung) for index, rung in enumerate(rungs)]
        root = covariance_root(row_products, np.exp(-log_lambdas).tolist())
        inverse = lapack.dtrtri(root, lower=True, overwrite_c=True)[0]
        flat = self._projection.flat
        return blas.dgemm(-1.0, inverse @ flat, flat.T, beta=1.0, c=inverse, overwrite_c=True)

    def _row_products(self, index: int, rung: int) -> Array:
        """ZZᵀ of one penalty's rung, which many parts share."""
        if (index, rung) not in self._products:
            scores = self._projection.along_rung(index, rung).scores
            self._products[index, rung] = scores @ scores.T
        return self._products[index, rung]

    @cached_property
    def _products(self) -> dict[tuple[int, int], Array]:
        return {}

    @cached_property
    def _root_weights(self) -> Array:
        return np.sqrt(self.sample.weights)

    @cached_property
    def _projection(self) -> Projection:
        return Projection(self.form, self.sample.features * self._root_weights[:, None], training=True)
