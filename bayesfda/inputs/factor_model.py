"""A Gaussian model of curves, and what a curve's observed points say about the rest."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg

from bayesfda.arrays import Array, row_blocks, squared_norms


class Completion(NamedTuple):
    """What n curves' observed points say about the rest. All but `expected` is in units of the model's scale."""

    expected: Array  # (n, p)
    precision: Array  # (n, k, k), of the scores a
    leftover: Array  # (n, k, p), the part of each factor that interpolating it from the observed points misses
    band: Array  # (2, n·p), the diagonal and subdiagonal of the precision of r, one curve after another
    deviance: float  # −2 log p(observed points), up to a constant


@dataclass(frozen=True)
class FactorModel:
    """x(t) = mean(t) + Σ a_k factor_k(t) + scale(t)·(r(t) + e(t)) on increasing t, with a ~ N(0, I).

    r is a Markov process with covariance rate·reach·exp(−|t − t′|/reach), and e is white with variance `noise`.
    The precision of r is tridiagonal, so conditioning costs O(p k²) a curve.
    """

    t: Array
    mean: Array
    factors: Array
    scale: Array
    rate: float
    reach: float
    noise: Array

    def given(self, curves: Array) -> Completion:
        (n, p) = curves.shape
        k = len(self.factors)
        seen = ~np.isnan(curves)
        weights = seen / self.noise
        links = np.exp(-np.diff(self.t, append=np.inf) / self.reach)  # the last is zero, which separates the curves
        shocks = self.rate * self.reach * (1 - links**2)
        diagonal = np.roll(1 / shocks, 1) + links**2 / shocks + weights
        band = np.array([diagonal.ravel(), np.tile(-links / shocks, n)])
        stack = np.empty((k + 1, n, p))
        stack[:k] = (self.factors / self.scale)[:, None]
        stack[k] = np.where(seen, curves - self.mean, 0) / self.scale
        weighted = stack * weights
        pivots, _, smooth, _ = linalg.lapack.dptsv(band[0], band[1, : max(n * p - 1, 1)], weighted.reshape(k + 1, -1).T)
        leftover = (stack - smooth.T.reshape(stack.shape)).swapaxes(0, 1)
        gram = weighted.swapaxes(0, 1) @ leftover.mT  # products under the inverse covariance of r + e
        precision = gram[:, :k, :k] + np.eye(k)
        scores = np.linalg.solve(precision, gram[:, :k, k:])
        expected = self.mean + self.scale * ((scores.mT @ leftover[:, :k])[:, 0] + stack[k] - leftover[:, k])
        misfit = gram[:, k, k].sum() - (scores * gram[:, :k, k:]).sum()
        volume = np.log(pivots).sum() + n * np.log(shocks).sum() - np.log(weights[seen]).sum()
        deviance = misfit + volume + np.linalg.slogdet(precision)[1].sum()
        return Completion(expected, precision, leftover[:, :k], band, deviance)

    def complete(self, curves: Array) -> Array:
        completed = np.array(curves, dtype=float)
        gappy = np.flatnonzero(np.isnan(curves).any(axis=1))
        for block in row_blocks(len(gappy), self.factors.size + len(self.t), at_least=1):
            part = completed[gappy[block]]
            completed[gappy[block]] = np.where(np.isnan(part), self.given(part).expected, part)
        return completed

    def variances(self, given: Completion) -> Array:
        """The conditional variance at each missing point, (n, p)."""
        diagonal = given.band[0]
        below = given.band[1, :-1]
        down, up = (linalg.lapack.dpttrf(diagonal[::way], below[::way])[0][::way] for way in (1, -1))
        local = 1 / (down + up - diagonal).reshape(given.expected.shape)  # the diagonal of a tridiagonal's inverse
        return self.scale**2 * (squared_norms(_score_deviations(given).mT) + local + self.noise)

    def deviations(self, curve: Array) -> Array:
        """D such that DᵀD is the conditional covariance of one curve's m missing points, (k + m, m)."""
        gaps = np.flatnonzero(np.isnan(curve))
        given = self.given(curve[None])
        root = linalg.cholesky_banded(given.band, lower=True)
        local = np.diag(self.noise[gaps])
        for block in row_blocks(len(gaps), len(curve)):
            units = np.equal.outer(np.arange(len(curve)), gaps[block]).astype(float)
            local[block] += linalg.cho_solve_banded((root, True), units)[gaps].T
        return np.vstack([_score_deviations(given)[0][:, gaps], linalg.cholesky(local)]) * self.scale[gaps]


def _score_deviations(given: Completion) -> Array:
    return np.linalg.solve(np.linalg.cholesky(given.precision), given.leftover)
