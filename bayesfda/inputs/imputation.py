"""Fill the gaps in curves from a Gaussian model of the training curves."""

from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple, Self

import numpy as np
from scipy import linalg

from bayesfda.arrays import Array, row_blocks

MOST_FACTORS = 30
MOST_CURVES = 1000  # more training curves than this add time but little accuracy
FOLDS = 5
ROUNDS = 4
TUNING_POINTS = 2000  # about this many held-out observations choose the residual's three parameters


@dataclass(frozen=True)
class CurveDistribution:
    """x(t) = mean(t) + Σ a_k factor_k(t) + scale(t)·(r(t) + e(t)), with a ~ N(0, I)."""

    order: Array
    steps: Array
    mean: Array
    factors: Array
    scale: Array
    unknown: Array
    rate: float
    reach: float
    noise: float

    @classmethod
    def learn(cls, values: Array, points: Array) -> Self:
        order = np.argsort(points)
        t = (points[order] - points.min()) / (np.ptp(points) or 1.0)
        curves = _distinct(values[:, order])
        seen = ~np.isnan(curves)
        filled = np.array([np.interp(t, t[known], curve[known]) for curve, known in zip(curves, seen, strict=True)])
        size = np.sqrt(filled.var(axis=0).mean()) or np.abs(filled).max() or 1.0
        p = len(t)
        model = cls(
            order,
            np.diff(t),
            filled.mean(axis=0),
            np.empty((0, p)),
            np.full(p, size),
            np.zeros(p),
            1 / 16,
            1 / 16,
            2.0**-10,
        )
        folds = [np.arange(start, len(curves), FOLDS) for start in range(min(FOLDS, len(curves)))]
        rounds = ROUNDS if seen.mean() < 0.99 else 2
        share = max(1, int(TUNING_POINTS / seen.sum(axis=1).mean() / FOLDS))
        for round_ in range(rounds):
            shapes = [_shapes(np.delete(filled, fold, axis=0) if len(folds) > 1 else filled) for fold in folds]
            samples = [curves[_spaced(fold, share)] for fold in folds]
            model = _tuned(model, shapes, samples)
            residuals = np.full(curves.shape, np.nan)
            for fold, shape in zip(folds, shapes, strict=True):
                fold = np.union1d(fold[~seen[fold].all(axis=1)], _spaced(fold, 10))
                other = replace(model, **shape)
                for block in row_blocks(len(fold), p * MOST_FACTORS, at_least=1):
                    rows = fold[block]
                    given = other._given(curves[rows])
                    filled[rows] = np.where(seen[rows], curves[rows], given.expected)
                    residuals[rows] = curves[rows] - other.mean - given.scores @ other.factors
            if round_ < rounds - 1:
                model = replace(model, scale=size * _profile(residuals))
        return replace(model, **_shapes(filled))

    def complete(self, values: Array) -> Array:
        completed = np.array(values, dtype=float)
        gappy = np.flatnonzero(np.isnan(values).any(axis=1))
        for block in row_blocks(len(gappy), self.factors.size, at_least=1):
            cells = np.ix_(gappy[block], self.order)
            curves = completed[cells]
            completed[cells] = np.where(np.isnan(curves), self._given(curves).expected, curves)
        return completed

    def deviations(self, row: Array) -> Array:
        curve = row[self.order]
        gaps = np.flatnonzero(np.isnan(curve))
        if not gaps.size:
            return np.zeros((0, len(row)))
        given = self._given(curve[None])
        shared = linalg.solve_triangular(
            linalg.cholesky(given.precision[0], lower=True), given.rest[0][:, gaps], lower=True
        )
        units = np.zeros((len(row), len(gaps)))
        units[gaps, np.arange(len(gaps))] = 1
        local = linalg.cho_solve_banded((given.band, True), units)[gaps] + np.diag(self.noise + self.unknown[gaps])
        deviations = np.zeros((len(shared) + len(gaps), len(row)))
        deviations[:, self.order[gaps]] = np.vstack([shared, linalg.cholesky(local)]) * self.scale[gaps]
        return deviations

    def _given(self, curves: Array) -> "_Conditional":
        (n, p), k = curves.shape, len(self.factors)
        seen = ~np.isnan(curves)
        weights = seen / (self.noise + self.unknown)
        links = np.exp(-self.steps / self.reach)
        shocks = self.rate * self.reach * np.r_[1, -np.expm1(-2 * self.steps / self.reach)]
        diagonal = 1 / shocks + np.r_[links**2 / shocks[1:], 0] + weights
        below = np.tile(np.r_[-links / shocks[1:], 0], n)
        band = linalg.cholesky_banded([diagonal.ravel(), below], lower=True, check_finite=False)
        stack = np.empty((k + 1, n, p))
        stack[:k] = (self.factors / self.scale)[:, None]
        stack[k] = np.where(seen, curves - self.mean, 0) / self.scale
        weighted = stack * weights
        smooth, _ = linalg.lapack.dpttrs(
            band[0] ** 2, (band[1] / band[0])[: max(n * p - 1, 1)], weighted.reshape(k + 1, -1).T
        )
        rest = (stack - smooth.T.reshape(stack.shape)).swapaxes(0, 1)
        gram = weighted.swapaxes(0, 1) @ rest.mT
        precision = gram[:, :k, :k] + np.eye(k)
        scores = np.linalg.solve(precision, gram[:, :k, k:])[..., 0]
        expected = self.mean + self.scale * ((scores[:, None] @ rest[:, :k])[:, 0] + stack[k] - rest[:, k])
        deviance = (
            gram[:, k, k].sum()
            - (scores * gram[:, :k, k]).sum()
            + np.linalg.slogdet(precision)[1].sum()
            + 2 * np.log(band[0]).sum()
            + n * np.log(shocks).sum()
            - np.log(weights[seen]).sum()
        )
        return _Conditional(expected, scores, precision, rest[:, :k], band, deviance)


class _Conditional(NamedTuple):
    expected: Array
    scores: Array
    precision: Array
    rest: Array
    band: Array
    deviance: float


def _spaced(rows: Array, at_most: int) -> Array:
    count = min(at_most, len(rows))
    return rows[(2 * np.arange(count) + 1) * len(rows) // (2 * count)]


def _distinct(curves: Array) -> Array:
    distinct = _spaced(np.unique(np.where(np.isnan(curves), np.inf, curves), axis=0), MOST_CURVES)
    return np.where(np.isinf(distinct), np.nan, distinct)


def _shapes(filled: Array) -> dict:
    n, p = filled.shape
    mean = filled.mean(axis=0)
    centred = (filled - mean) / np.sqrt(max(n - 1, 1))
    if n < p:
        factors = np.linalg.eigh(centred @ centred.T)[1][:, -MOST_FACTORS:].T @ centred
    else:
        variances, axes = np.linalg.eigh(centred.T @ centred)
        factors = (axes * np.sqrt(variances.clip(0))).T[-MOST_FACTORS:]
    return {"mean": mean, "factors": factors}


def _tuned(model, shapes, samples):
    @cache
    def deviance(rate, reach, noise):
        return sum(
            replace(model, rate=2**rate, reach=2**reach, noise=2**noise, **shape)._given(sample).deviance
            for shape, sample in zip(shapes, samples, strict=True)
        )

    best = np.round(2 * np.log2([model.rate, model.reach, model.noise])) / 2
    for stride in (2, 0.5):
        moved = True
        while moved:
            moved = False
            for move in stride * np.vstack([np.eye(3), -np.eye(3)]):
                while deviance(*(trial := np.clip(best + move, [-32, -16, -32], [20, 2, 6]))) < deviance(*best) - 0.5:
                    best, moved = trial, True
    return replace(model, rate=2 ** best[0], reach=2 ** best[1], noise=2 ** best[2])


def _profile(residuals: Array) -> Array:
    seen = ~np.isnan(residuals)
    p = seen.shape[1]
    squares, counts = np.nansum(residuals**2, axis=0), seen.sum(axis=0)
    overall = squares.sum() / counts.sum()
    if overall == 0:
        return np.ones(p)
    half = int(min(max(p // 100, 30 / counts.mean(), 1), p))
    window = np.bartlett(2 * half + 3)[1:-1]
    squares, counts = (np.convolve(total, window)[half:-half] for total in (squares, counts))
    return np.sqrt((squares / overall + 1) / (counts + 1))
