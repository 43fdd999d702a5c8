"""A Gaussian model of curves, and what a curve's observed points say about the rest."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg

from bayesfda.arrays import Array, row_blocks, squared_norms


class Completion(NamedTuple):
    """What n curves' observed points say about the rest. All but `expected` is in units of the model's scale.

    What depends only on which points are seen leads with g, which is 1 if the curves agree in that, and otherwise n.
    """

    expected: Array  # (n, p)
    scores: Array  # (n, k), the mean of a
    precision: Array  # (g, k, k), of a
    leftover: Array  # (g, k, p), the part of each factor that interpolating it from the observed points misses
    band: Array  # (2, g·p), the diagonal and subdiagonal of the precision of r, one curve after another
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
    noisy: bool = False  # e is the error of measurement, and no part of the true curve

    def given(self, curves: Array) -> Completion:
        seen = ~np.isnan(curves)
        n_patterns = 1 if (seen == seen[0]).all() else len(curves)
        return self._given_at(np.tile(np.arange(len(self.t)), (n_patterns, 1)), curves)

    def given_only_seen(self, curves: Array) -> Completion:
        """Quicker, where only the scores and the deviance are wanted: most missing points are left off the grid."""
        gaps = np.isnan(curves)
        if not gaps.any():
            return self.given(curves)
        most_seen = (~gaps).sum(axis=1).max()
        places = np.sort(np.argsort(gaps, axis=1, kind="stable")[:, :most_seen], axis=1)
        return self._given_at(places, np.take_along_axis(curves, places, axis=1))

    def deviance(self, curves: Array) -> float:
        return self.given_only_seen(curves).deviance

    def uncertain(self, curves: Array) -> Array:
        """The points whose true values are not known."""
        return np.isnan(curves) | self.noisy

    def blocks(self, curves: Array) -> Iterator[Array]:
        """The rows that have such points, a few at a time."""
        rows = np.flatnonzero(self.uncertain(curves).any(axis=1))
        width = len(self.t) + (self.factors.size if np.isnan(curves).any() else 0)
        return (rows[block] for block in row_blocks(len(rows), width, at_least=1))

    def complete(self, curves: Array) -> Array:
        completed = np.array(curves, dtype=float)
        for rows in self.blocks(curves):
            part = completed[rows]
            completed[rows] = np.where(self.uncertain(part), self.given(part).expected, part)
        return completed

    def variances(self, given: Completion) -> Array:
        """The conditional variance of a measurement at each missing point, (g, p)."""
        diagonal = given.band[0]
        below = given.band[1, : max(len(diagonal) - 1, 1)]
        down, up = (linalg.lapack.dpttrf(diagonal[::way], below[::way])[0][::way] for way in (1, -1))
        local = 1 / (down + up - diagonal).reshape(-1, len(self.t))  # the diagonal of a tridiagonal's inverse
        return self.scale**2 * (squared_norms(_score_deviations(given).mT) + local + self.noise)

    def deviations(self, curve: Array) -> Array:
        """D such that DᵀD is the conditional covariance of one curve's m uncertain points, (k + m, m)."""
        points = np.flatnonzero(self.uncertain(curve))
        given = self.given(curve[None])
        root = linalg.cholesky_banded(given.band, lower=True)
        local = np.diag(np.zeros(len(points)) if self.noisy else self.noise[points])
        for block in row_blocks(len(points), len(curve)):
            units = np.equal.outer(np.arange(len(curve)), points[block]).astype(float)
            local[block] += linalg.cho_solve_banded((root, True), units)[points].T
        return np.vstack([_score_deviations(given)[0][:, points], linalg.cholesky(local)]) * self.scale[points]

    def _given_at(self, places: Array, curves: Array) -> Completion:
        """With each curve on m increasing `places` of the grid: (g, m) of them, for (n, m) values."""
        (g, m) = places.shape
        k = len(self.factors)
        copies = len(curves) // g
        scale = self.scale[places]
        seen = ~np.isnan(curves[:g])
        weights = seen / self.noise[places]
        links = np.exp(-np.diff(self.t[places], append=np.inf) / self.reach)  # the last, zero, separates the curves
        shocks = self.rate * self.reach * (1 - links**2)
        diagonal = np.roll(1 / shocks, 1, axis=1) + links**2 / shocks + weights
        band = np.array([diagonal.ravel(), (-links / shocks).ravel()])

        stack = np.empty((k + copies, g, m))
        stack[:k] = self.factors[:, places] / scale
        stack[k:] = (np.where(seen, curves - self.mean[places], 0) / scale).reshape(copies, g, m)
        weighted = stack * weights
        below = band[1, : max(g * m - 1, 1)]
        pivots, _, smooth, _ = linalg.lapack.dptsv(band[0], below, weighted.reshape(len(stack), -1).T)
        smooth = smooth.T.reshape(stack.shape)
        leftover = (stack - smooth).swapaxes(0, 1)

        gram = weighted[:k].swapaxes(0, 1) @ leftover.mT  # products under the inverse covariance of r + e
        precision = gram[:, :, :k] + np.eye(k)
        scores = np.linalg.solve(precision, gram[:, :, k:])
        signal = scores.mT @ leftover[:, :k] + smooth[k:].swapaxes(0, 1)
        expected = self.mean[places] + scale * signal.reshape(curves.shape)
        misfit = (weighted[k:].swapaxes(0, 1) * leftover[:, k:]).sum() - (scores * gram[:, :, k:]).sum()
        volume = np.log(pivots).sum() + np.log(shocks).sum() - np.log(weights[seen]).sum()
        deviance = misfit + copies * (volume + np.linalg.slogdet(precision)[1].sum())
        return Completion(expected, scores.mT.reshape(len(curves), k), precision, leftover[:, :k], band, deviance)


def _score_deviations(given: Completion) -> Array:
    return np.linalg.solve(np.linalg.cholesky(given.precision), given.leftover)
