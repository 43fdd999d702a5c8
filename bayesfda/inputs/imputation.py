"""Fill the gaps in curves from a Gaussian model of the training curves."""

from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple, Self

import numpy as np

from bayesfda.arrays import Array, row_blocks
from bayesfda.inputs.factor_model import FactorModel

MOST_CURVES = 1000  # more training curves than this add time but little accuracy
MOST_HELD_OUT = 40
TUNING_POINTS = 1500  # about this many held-out observations choose the settings
FOLDS = 5
ROUNDS = 3


class Tuning(NamedTuple):
    """Each as its log₂."""

    rate: float
    reach: float
    noise: float
    n_factors: float
    factor_weight: float


START = Tuning(rate=-2, reach=-2, noise=-12, n_factors=5, factor_weight=0)
LOWEST = Tuning(rate=-34, reach=-16, noise=-34, n_factors=-1, factor_weight=-6)
HIGHEST = Tuning(rate=20, reach=2, noise=6, n_factors=5, factor_weight=2)


@dataclass(frozen=True)
class CurveDistribution:
    """A `FactorModel` of the training curves, with its errors widened to what curves that it had not seen showed.

    Factors estimated from few or gappy curves are trusted too much, the more so the deeper a point lies in a gap.
    `widening[b]` multiplies the standard deviation at 2ᵇ grid steps from the nearest observation.
    """

    order: Array  # sorts the columns by t
    model: FactorModel
    widening: Array

    @classmethod
    def learn(cls, values: Array, points: Array) -> Self:
        """Fit (n, p) curves with NaN in their gaps, by filling the gaps and refitting the factors in turn."""
        order = np.argsort(points)
        t = (points[order] - points.min()) / (np.ptp(points) or 1.0)
        curves = _distinct(values[:, order])
        seen = ~np.isnan(curves)
        filled = np.array([np.interp(t, t[known], curve[known]) for curve, known in zip(curves, seen, strict=True)])
        size = max(np.sqrt(filled.var(axis=0).mean()), 1e-6 * np.abs(filled).max()) or 1.0
        # Held-out curves take no part in the filling: the others would copy them, and then seem to predict them.
        held = _spaced(np.arange(len(curves)), min(MOST_HELD_OUT, len(curves) // 4 + 1))
        kept = np.setdiff1d(np.arange(len(curves)), held) if len(curves) > 1 else held
        n_tuning = max(4, int(TUNING_POINTS / seen.sum(axis=1).mean()))
        settings = np.array(START, dtype=float)
        scale = np.full(len(t), size)
        for remaining in reversed(range(ROUNDS if seen.mean() < 0.99 else 2)):
            shapes = _shapes(filled[kept])
            sample = _spaced(curves[held], n_tuning // 2 if remaining else n_tuning)
            settings = _tuned(settings, 2 if remaining else 0.5, t, scale, shapes, sample)
            model = _model(settings, t, scale, shapes)
            if remaining:
                filled[kept] = _cross_filled(settings, t, scale, filled[kept], curves[kept])
                scale = size * _error_profile(model, curves[held])
        widening = _widening(model, curves[held])
        filled[held] = model.complete(curves[held])
        model = _model(settings, t, scale, _shapes(_cross_filled(settings, t, scale, filled, curves)))
        return cls(order, replace(model, noise=model.noise + _wander(filled, seen.any(axis=0)) / scale**2), widening)

    def complete(self, values: Array) -> Array:
        """A copy of (n, p) curves with conditional means in their gaps."""
        return self.model.complete(values[:, self.order])[:, np.argsort(self.order)]

    def deviations(self, row: Array) -> Array:
        """(k, p) rows d_j with Σ d_j d_jᵀ the covariance of one (p,) curve given its observed points."""
        curve = row[self.order]
        gaps = np.isnan(curve)
        if not gaps.any():
            return np.zeros((0, len(row)))
        widening = np.interp(np.log2(_depths(~gaps)[gaps]), np.arange(len(self.widening)), self.widening)
        within_gaps = self.model.deviations(curve) * widening
        deviations = np.zeros((len(within_gaps), len(row)))
        deviations[:, self.order[gaps]] = within_gaps
        return deviations


def _shapes(filled: Array) -> Array:
    """The mean curve, and below it the leading principal components, each scaled by its standard deviation."""
    (n, p) = filled.shape
    mean = filled.mean(axis=0)
    centred = (filled - mean) / np.sqrt(max(n - 1, 1))
    variances, axes = np.linalg.eigh(centred @ centred.T if n < p else centred.T @ centred)
    leading = np.argsort(-variances)[: int(2**HIGHEST.n_factors)]
    factors = axes.T[leading] @ centred if n < p else (axes * np.sqrt(variances.clip(0))).T[leading]
    return np.vstack([mean, factors])


def _model(settings: Array, t: Array, scale: Array, shapes: Array) -> FactorModel:
    rate, reach, noise, rank, weight = (2**settings).tolist()
    return FactorModel(t, shapes[0], shapes[1:][: int(rank)] * weight**0.5, scale, rate, reach, np.full(len(t), noise))


def _tuned(best: Array, stride: float, t: Array, scale: Array, shapes: Array, held_out: Array) -> Array:
    """Climb the held-out likelihood. Staying on a lattice keeps rounding, and so units, from moving the answer."""

    @cache
    def deviance(*settings: float) -> float:
        return _model(np.array(settings), t, scale, shapes).given(held_out).deviance

    previous = None
    while previous is not best:
        previous = best
        for move in stride * np.vstack([np.eye(len(best)), -np.eye(len(best))]):
            while deviance(*(trial := np.clip(best + move, LOWEST, HIGHEST))) < deviance(*best) - 1:
                best = trial
                move = 2 * move
    return best


def _cross_filled(settings: Array, t: Array, scale: Array, filled: Array, curves: Array) -> Array:
    """Refill each curve from factors fitted without it, since with it they would hand back its old filling."""
    filled = filled.copy()
    folds = np.arange(len(curves)) % FOLDS
    for fold in np.unique(folds[np.isnan(curves).any(axis=1)]) if len(curves) > 1 else ():
        filled[folds == fold] = _model(settings, t, scale, _shapes(filled[folds != fold])).complete(
            curves[folds == fold]
        )
    return filled


def _error_profile(model: FactorModel, curves: Array) -> Array:
    """How the size of the error at a hidden point varies along t, relative to its root mean square."""
    p = len(model.t)
    errors = np.full(curves.shape, np.nan)
    for hidden in np.arange(p) % 3 == np.arange(3)[:, None]:
        errors[:, hidden] = (model.complete(np.where(hidden, np.nan, curves)) - curves)[:, hidden]
    squares = np.nansum(errors**2, axis=0)
    counts = np.isfinite(errors).sum(axis=0)
    overall = max(squares.sum() / counts.sum(), (1e-7 * model.scale.max()) ** 2)
    half = int(np.clip(30 / counts.mean(), 1, p))  # neighbours pool their errors
    window = np.bartlett(2 * half + 3)[1:-1]
    squares, counts = (np.convolve(total, window)[half:-half] for total in (squares, counts))
    return np.sqrt((squares / overall + 1) / (counts + 1))


def _widening(model: FactorModel, curves: Array) -> Array:
    """Root mean square standardized errors, by log₂ depth, when stretches of several lengths are hidden."""
    p = len(model.t)
    squares, counts = np.zeros((2, p.bit_length() + 1))
    trials = np.resize(curves, (max(len(curves), min(40, 20_000 // p)), p))
    for width in sorted({1, p // 20 + 1, p // 6 + 1}):
        period = min(p, 5 if width == 1 else 8 * width)
        shifts = (np.arange(len(trials)) * 0.618 * period).astype(int)  # the golden ratio spreads them evenly
        for block in row_blocks(len(trials), model.factors.size + p, at_least=1):
            truth = trials[block]
            hidden = (np.arange(p) + shifts[block, None]) % period < width
            given = model.given(np.where(hidden, np.nan, truth))
            scored = hidden & ~np.isnan(truth)
            levels = np.log2(_depths(~hidden & ~np.isnan(truth))[scored]).round().astype(int)
            np.add.at(squares, levels, ((given.expected - truth) ** 2 / model.variances(given))[scored])
            np.add.at(counts, levels, 1)
    # A few errors say little, so each depth starts from ten of the expected size.
    return np.sqrt(np.maximum.accumulate((squares + 10) / (counts + 10)).clip(1))


def _wander(filled: Array, ever_seen: Array) -> Array:
    """Extra variance for columns that no curve has: how far a random walk would stray from the nearest that one has."""
    increments = np.diff(filled[:, ever_seen]) ** 2 / np.diff(np.flatnonzero(ever_seen))
    return _depths(ever_seen) * increments.sum() / max(increments.size, 1)


def _depths(seen: Array) -> Array:
    """Grid steps from each point to the nearest observed one, along the last axis."""
    at = np.arange(seen.shape[-1])
    before = np.maximum.accumulate(np.where(seen, at, -len(at)), axis=-1)
    after = np.minimum.accumulate(np.where(seen, at, 2 * len(at))[..., ::-1], axis=-1)[..., ::-1]
    return np.minimum(at - before, after - at)


def _distinct(curves: Array) -> Array:
    """The curves without repeats, in an order that depends on their values alone."""
    distinct = _spaced(np.unique(np.where(np.isnan(curves), np.inf, curves), axis=0), MOST_CURVES)
    return np.where(np.isinf(distinct), np.nan, distinct)


def _spaced(rows: Array, at_most: int) -> Array:
    count = min(at_most, len(rows))
    return rows[(2 * np.arange(count) + 1) * len(rows) // (2 * count)]
