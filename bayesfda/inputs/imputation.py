"""Fill the gaps in curves, and take out their noise, by a Gaussian model of the training curves."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from bayesfda.arrays import Array, row_blocks
from bayesfda.inputs.factor_model import FactorModel
from bayesfda.inputs.principal import Principal, principal_models
from bayesfda.inputs.refinement import N_REFINED, ModelErrors, completion_errors, refine, with_broad_shapes_as_factors
from bayesfda.inputs.stationary import smoothed_mean, stationary_model
from bayesfda.inputs.tuning import Split, n_tuning_curves, spaced

MOST_CURVES = 1000  # more training curves than this add time but little accuracy
NEGLIGIBLE_GAPS = 0.01  # with a smaller share of the points missing, errors in the model cannot reach ω
FEW_GAPS = 0.1  # and with less than this, curves show their own factors
UNEVEN = 2  # a ratio between the most and the fewest scores that a curve pins down
NOISE_POINTS = 50_000  # about this many observations measure the noise


@dataclass(frozen=True)
class CurveDistribution:
    """A `FactorModel` of the training curves, with its errors widened to what curves that it had not seen showed.

    Factors estimated from few or gappy curves are trusted too much, the more so the deeper a point lies in a gap.
    `widening[b]` multiplies the standard deviation at 2ᵇ grid steps from the nearest observation.
    """

    order: Array  # sorts the columns by t
    model: FactorModel
    widening: Array
    errors: ModelErrors | None = None  # only fitting needs them
    is_uneven: bool = False  # whether some training curves are known far better than others

    @classmethod
    def learn(cls, values: Array, points: Array, noisy: bool = False) -> Self:
        """From (n, p) curves with NaN in their gaps."""
        order = np.argsort(points)
        t = (points[order] - points.min()) / (np.ptp(points) or 1.0)
        curves = _distinct(values[:, order])
        seen = ~np.isnan(curves)
        filled = np.array([np.interp(t, t[known], curve[known]) for curve, known in zip(curves, seen, strict=True)])
        size = max(np.sqrt(filled.var(axis=0).mean()), 1e-6 * np.abs(filled).max()) or 1.0
        split = Split.of(len(curves))
        held = curves[split.held]

        principal = principal_models(curves, filled, t, size, split, noisy)
        if not noisy and np.mean(~seen) < NEGLIGIBLE_GAPS:
            return cls(order, _with_wander(principal.of_all, curves), _widening(principal.of_kept, held))

        start = _likelier_start(principal, curves, split, size)
        model = with_broad_shapes_as_factors(start.model)
        if noisy:
            measured = _with_measured_noise(refine(model, curves).model, curves, start.lent_share)
            model = replace(model, noise=measured.noise, rate=measured.rate)
        model, errors, n_seen = refine(model, curves)
        model = model if noisy else _with_wander(model, curves)
        excess = (_widening(start.tested, held) ** 2 - 1) * len(split.kept) / len(curves)  # it falls as 1/n
        return cls(order, model, np.sqrt(1 + excess), errors, is_uneven=bool(n_seen.max() > UNEVEN * n_seen.min()))

    @property
    def noise_sd(self) -> float:
        """Of the white part of a curve."""
        return float(np.sqrt(np.mean(self.model.noise * self.model.scale**2)))

    def complete(self, values: Array) -> Array:
        """A copy of (n, p) curves with conditional means at their uncertain points."""
        return self.model.complete(values[:, self.order])[:, np.argsort(self.order)]

    def deviations(self, row: Array) -> Array:
        """(k, p) rows d_j with Σ d_j d_jᵀ the covariance of one (p,) curve given its observed points."""
        curve = row[self.order]
        uncertain = self.model.uncertain(curve)
        if not uncertain.any():
            return np.zeros((0, len(row)))
        depths = _depths(~np.isnan(curve))[uncertain]
        widening = np.interp(np.log2(np.maximum(depths, 1)), np.arange(len(self.widening)), self.widening)
        within = self.model.deviations(curve) * widening
        deviations = np.zeros((len(within), len(row)))
        deviations[:, self.order[uncertain]] = within
        return deviations

    def completion_errors(self, values: Array) -> Array:
        """Draws of how the true distribution would complete (n, p) curves differently: (n, draws, p)."""
        assert self.errors is not None
        return completion_errors(self.model, self.errors, values[:, self.order])[:, :, np.argsort(self.order)]


class _Start(NamedTuple):
    model: FactorModel  # yet to be refined
    tested: FactorModel  # its like, refined without the held-out curves
    lent_share: float


def _likelier_start(principal: Principal, curves: Array, split: Split, size: float) -> _Start:
    """The curves' own factors, unless those of a smooth kernel predict the held-out curves better."""
    model = principal.of_all
    held = curves[split.held]

    def refined(start: FactorModel) -> FactorModel:
        return refine(with_broad_shapes_as_factors(start), curves[split.kept]).model

    own = _Start(model, refined(principal.of_kept), _lent_share(model, curves))
    shows_own_factors = not model.noisy and np.isnan(curves).mean() <= FEW_GAPS
    if shows_own_factors or np.nanvar(curves) == 0:
        return own
    rival = refined(stationary_model(curves, model.t, smoothed_mean(curves, model.t), size, model.noisy))
    if _deviance(own.tested, held) <= _deviance(rival, held):
        return own
    fitted_share = min(N_REFINED / len(model.t), 1)  # of a kernel's directions, only these are fitted to the curves
    return _Start(
        stationary_model(curves, model.t, rival.mean, size, model.noisy), rival, own.lent_share * fitted_share
    )


def _deviance(model: FactorModel, curves: Array) -> float:
    """In the units of the curves, so that models with different scales can be compared."""
    return model.deviance(curves) + 2 * np.sum(~np.isnan(curves) * np.log(model.scale))


def _lent_share(model: FactorModel, curves: Array) -> float:
    """The share of their noise that curves lend to a mean and to principal components that are fitted to them."""
    precision = model.given(curves[:1]).precision[0]
    n_factors = len(precision) - np.trace(np.linalg.inv(precision))
    return min((1 + n_factors) / len(curves), 0.5)


def _with_measured_noise(model: FactorModel, curves: Array, lent_share: float) -> FactorModel:
    """Any error in the size of the noise biases ω, so it is tuned again: finely, and on many curves."""
    from scipy.optimize import minimize

    sample = spaced(curves, n_tuning_curves(curves, NOISE_POINTS))

    def scaled(of_noise: float, of_rate: float) -> FactorModel:
        return replace(model, noise=model.noise * of_noise, rate=model.rate * of_rate)

    options = {"initial_simplex": [[0, 0], [0.3, 0], [0, -1]], "xatol": 0.1, "fatol": 0.1}
    best = minimize(
        lambda logs: scaled(*np.exp(logs)).deviance(sample),
        [0, 0],
        method="Nelder-Mead",
        bounds=[(-3, 3)] * 2,
        options=options,
    )
    of_noise, of_rate = np.exp(best.x)
    return scaled(of_noise / (1 - lent_share), of_rate)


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


def _with_wander(model: FactorModel, curves: Array) -> FactorModel:
    """Extra variance for columns that no curve has: how far a random walk would stray from the nearest that one has."""
    ever_seen = ~np.isnan(curves).all(axis=0)
    if ever_seen.all():
        return model
    increments = np.diff(model.complete(curves)[:, ever_seen]) ** 2 / np.diff(np.flatnonzero(ever_seen))
    wander = _depths(ever_seen) * increments.sum() / max(increments.size, 1)
    return replace(model, noise=model.noise + wander / model.scale**2)


def _depths(seen: Array) -> Array:
    """Grid steps from each point to the nearest observed one, along the last axis."""
    at = np.arange(seen.shape[-1])
    before = np.maximum.accumulate(np.where(seen, at, -len(at)), axis=-1)
    after = np.minimum.accumulate(np.where(seen, at, 2 * len(at))[..., ::-1], axis=-1)[..., ::-1]
    return np.minimum(at - before, after - at)


def _distinct(curves: Array) -> Array:
    """The curves without repeats, in an order that depends on their values alone."""
    distinct = spaced(np.unique(np.where(np.isnan(curves), np.inf, curves), axis=0), MOST_CURVES)
    return np.where(np.isinf(distinct), np.nan, distinct)
