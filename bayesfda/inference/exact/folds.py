"""Leave out folds of many rows without refitting, by taking their cross-products out of each part's precision.

`leave_out` inverts a matrix with a row for each held-out row; here it has one for each coefficient. In a part's
coordinates, with variances Δ, let a fold have the features Z, residuals e and noise covariance σ²V. Without it

    P = Δ⁻¹ − ZᵀV⁻¹Z        the mean moves by −P⁻¹b, for b = ZᵀV⁻¹e        R′ = R − eᵀV⁻¹e − bᵀP⁻¹b

and the part's weight is divided by the fold's density, which is ∝ √(|PΔ|/|V|) · R′^(m′/2) / R^(m/2).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.linalg import lapack

from bayesfda.arrays import Array, normalized, squared_norms
from bayesfda.chunks import is_lazy
from bayesfda.inference.exact.leave_out import LEAST_SHARE
from bayesfda.inference.exact.mixture import Mixture
from bayesfda.inference.exact.parts import Parts
from bayesfda.inference.exact.student import StudentMixture
from bayesfda.inference.form import small
from bayesfda.inference.form.mixed_form import MixedForm
from bayesfda.inference.form.projection import Projection
from bayesfda.inference.posterior import Scores
from bayesfda.inputs import partitions
from bayesfda.models.levelled import leading_columns
from bayesfda.models.sample import Sample

MANY_ROWS = 1000  # the parts then predict so nearly alike that a few will do
N_PARTS = 24
MOST_DISAGREEMENT = 0.04  # of a predictive SD. A new level of a group that has few exceeds it.
LEAST_PIVOT = 1e-4  # a smaller one may be rounding


def can_leave_out_folds(form: MixedForm, sample: Sample, folds: Array) -> bool:
    """The rows must be many and independent, but for the levels of an eliminated group, which the folds keep whole."""
    if len(sample) < MANY_ROWS or is_lazy(sample.features) or partitions.count(sample.copies) < len(sample):
        return False
    if form.levels and partitions.split_by(sample.features.codes, folds).any():
        return False
    return bool((sample.shares == 1).all())


def leave_out_folds(mixture: Mixture, sample: Sample, folds: Array, noise: Array) -> Scores:
    """Scores for each row. They are NaN where a few parts, reweighted, cannot stand for the fit without a fold."""
    form = mixture.form
    parts = mixture.parts.thinned(N_PARTS)
    runs = list(_runs(form, parts))
    scores = Scores.blank(len(sample))
    for fold in np.unique(folds):
        rows = np.flatnonzero(folds == fold)
        held = sample.take(rows)
        deletions = [each for run in runs for each in _deletions(form, run, held.less_offset(), noise[rows])]
        log_densities, centres, scales = (np.array(each) for each in zip(*deletions, strict=True))
        if not np.isfinite(log_densities).all():
            continue
        weights = normalized(np.log(parts.weights) - log_densities)
        predicted = StudentMixture(weights, centres.T + held.offset[:, None], scales.T, form.dof - len(rows))
        if weights**2 @ (1 / parts.weights) < 1 / LEAST_SHARE and _disagreement(predicted) < MOST_DISAGREEMENT:
            scores.fill(rows, predicted, held.outcome)
    return scores


def _disagreement(predicted: StudentMixture) -> float:
    """The root mean square by which the parts' centres and scales differ, over each row's SD."""
    scales = predicted.scales - (predicted.scales @ predicted.weights)[:, None]
    squares = (predicted.centres - predicted.mean[:, None]) ** 2 + scales**2
    return float(np.sqrt(np.mean(squares @ predicted.weights / predicted.sd**2)))


class _Run(NamedTuple):
    """Parts that share their coordinates: the flat ones, and then those of a conditional."""

    loadings: Array  # the coordinates of a row are its features · loadings
    means: Array  # (parts, leading coefficients), of θ
    variances: Array  # (parts, coordinates)
    residuals: Array  # R
    group_log_lambdas: Array


def _runs(form: MixedForm, parts: Parts) -> Iterator[_Run]:
    for _, conditional in parts.solved(form):
        inner = conditional.inner if form.levels else conditional
        own = conditional.whitened.form if form.levels else form
        projection = Projection(own, np.eye(len(own.flat)), training=True)
        scores = projection.along(inner.rungs).scores
        yield _Run(
            loadings=np.hstack([projection.flat, inner.rotated(scores)]),
            means=projection.flat @ own.flat_outcome + inner.means @ scores.T,
            variances=np.pad(inner.variances, ((0, 0), (own.flat.shape[1], 0)), constant_values=1),
            residuals=inner.residual,
            group_log_lambdas=conditional.log_lambdas[0, form.n_dense :],
        )


@dataclass(frozen=True)
class _Noise:
    """Of a fold's rows: V⁻¹ = W − TᵀT, for the weights W and a row of T for each effect of each level."""

    root_weights: Array
    totals: Any  # T
    log_det: float  # of V, up to a constant
    of_new_levels: Array | float  # the variance that a row's own level adds, over σ²

    @classmethod
    def of(cls, form: MixedForm, held: Sample, log_lambdas: Array) -> Self:
        if not form.levels:
            return cls(np.sqrt(held.weights), np.empty((0, len(held))), 0.0, 0.0)
        features: Any = held.features
        codes, levels = pd.factorize(features.codes)
        precision = small.cholesky(form.levels.products[..., levels] + np.diag(np.exp(log_lambdas))[..., None])
        entries = small.solve_lower(precision[..., codes], features.loadings.T) * held.weights
        places = codes + len(levels) * np.arange(len(entries))[:, None]
        totals = sparse.csc_array((entries.T.ravel(), places.T.ravel(), len(entries) * np.arange(len(held) + 1)))
        log_det = 2 * np.log(precision.diagonal()).sum() - len(levels) * log_lambdas.sum()
        return cls(np.sqrt(held.weights), totals, log_det, features.loadings**2 @ np.exp(-log_lambdas))

    def cross_products(self, columns: Array) -> Array:
        """columnsᵀV⁻¹columns."""
        weighted = columns * self.root_weights[:, None]
        totals = self.totals @ columns
        return weighted.T @ weighted - totals.T @ totals


class _Deletion(NamedTuple):
    """One part's prediction of a fold that it has not seen."""

    log_density: float  # up to a constant; NaN where the fold alone determines a coefficient
    centres: Array
    scales: Array


def _deletions(form: MixedForm, run: _Run, held: Sample, noise: Array) -> Iterator[_Deletion]:
    features = leading_columns(held.features)
    covariance = _Noise.of(form, held, run.group_log_lambdas)
    scores = features @ run.loadings
    fitted = features @ run.means.T
    products = covariance.cross_products(np.hstack([scores, held.outcome[:, None] - fitted]))
    size = scores.shape[1]
    dof = form.dof - len(held)
    for part, (variances, residual) in enumerate(zip(run.variances, run.residuals, strict=True)):
        sds = np.sqrt(variances)
        root, failed = lapack.dpotrf(np.eye(size) - products[:size, :size] * np.outer(sds, sds))
        if failed or root.diagonal().min() < LEAST_PIVOT:
            yield _Deletion(np.nan, fitted[:, part], noise)
            continue
        inverse_root = sds[:, None] * lapack.dtrtri(root)[0]  # of P
        pull = products[size + part, :size] @ inverse_root
        remaining = residual - products[size + part, size + part] - pull @ pull
        if remaining < LEAST_PIVOT**2 * residual:
            yield _Deletion(np.nan, fitted[:, part], noise)
            continue
        rotated = scores @ inverse_root
        log_det = 2 * np.log(root.diagonal()).sum() - covariance.log_det
        yield _Deletion(
            log_density=(log_det + dof * np.log(remaining) - form.dof * np.log(residual)) / 2,
            centres=fitted[:, part] - rotated @ pull,
            scales=np.sqrt((squared_norms(rotated) + covariance.of_new_levels + noise) * remaining / dof),
        )
