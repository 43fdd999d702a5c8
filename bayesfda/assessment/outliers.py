"""Whether a new curve resembles those that a model was calibrated on."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg, special

from bayesfda.arrays import Array, squared_norms

FALSE_ALARMS = 0.003  # the nominal share beyond each limit; the heavy tails of real curves about double it
UNEXPLAINED = 1e-5  # components are added until they leave this share of the variance
MOST_COMPONENTS = 15
MOST_AXES = 200  # the cross-validation refits components within this many leading directions
FOLDS = 20
ROUNDING = 1e-9  # differences this small, relative to the values, mean nothing


@dataclass(frozen=True)
class CalibrationSet:
    """The region that the training curves fill, described by their leading principal components.

    Each point is standardized, u = (x − mean)/scale, so that a noisy region cannot hide a fault in a quiet one. With
    scores z = Vu, a curve can be far out along the components, or far from them:

        leverage = Σ (z_a / sd_a)² / leverage_limit        spectral residual = ‖u − Vᵀz‖ / residual_limit

    So either is too large above 1. The limits come from curves that were held out of the components, because a
    curve that helped to choose them lies closer to them than a new one will.
    """

    mean: Array  # (p,)
    scale: Array  # (p,)
    components: Array  # (k, p), V
    score_sds: Array  # (k,)
    leverage_limit: float
    residual_limit: float

    @classmethod
    def learn(cls, curves: Array) -> Self:
        """Describe complete (n, p) curves. Repeated rows count once, or they would vouch for each other."""
        curves = np.unique(curves, axis=0)
        n, mean = len(curves), curves.mean(axis=0)
        variances = curves.var(axis=0)
        rounding = ROUNDING * np.abs(curves).max() or 1.0
        pooled = (0.01 + (6 / n) ** 2) * variances.mean()  # a point can look quiet by chance, above all in few curves
        scale = np.sqrt(variances + pooled + rounding**2)
        centred, resolution = (curves - mean) / scale, rounding / scale.min()
        sds, axes = _principal_axes(centred, MOST_AXES, resolution)
        total = squared_norms(centred).sum() / max(n - 1, 1)
        needed = 1 + int(np.sum(np.cumsum(sds**2) < (1 - UNEXPLAINED) * total))
        k = min(needed, len(sds), MOST_COMPONENTS, max(n // 4, 1)) if n > 2 else 0
        scores = centred @ axes.T
        leverages, residuals = _held_out_distances(scores, k, resolution)
        residuals += squared_norms(centred - scores @ axes)
        residual_limit = max(np.sqrt(_upper_limit(residuals)), resolution * np.sqrt(len(mean)))
        return cls(mean, scale, axes[:k], sds[:k], max(_upper_limit(leverages), 1.0), float(residual_limit))

    def check(self, curves: Array) -> dict[str, Array]:
        """Each curve's "leverage" and "spectral_residual", whose limits are 1, and whether it is "outside" either."""
        leverage, residual = _distances((curves - self.mean) / self.scale, self.score_sds, self.components)
        leverage, residual = leverage / self.leverage_limit, np.sqrt(residual) / self.residual_limit
        return {"leverage": leverage, "spectral_residual": residual, "outside": (leverage > 1) | (residual > 1)}


def _principal_axes(centred: Array, at_most: int, resolution: float) -> tuple[Array, Array]:
    """The scores' standard deviations, and the axes as rows, for the leading directions in which the curves vary."""
    n, p = centred.shape
    if min(n, p) > at_most:  # the smaller Gram matrix finds the leading directions far faster than a full SVD
        short = centred if n < p else centred.T
        _, leading = linalg.eigh(short @ short.T, subset_by_index=(len(short) - at_most, len(short) - 1))
        basis = linalg.qr(centred.T @ leading, mode="economic")[0] if n < p else leading
        sds, axes = _principal_axes(centred @ basis, at_most, resolution)
        return sds, axes @ basis.T
    _, singular, axes = np.linalg.svd(centred, full_matrices=False)
    sds = singular / np.sqrt(max(n - 1, 1))
    return sds[sds > resolution], axes[sds > resolution]


def _distances(centred: Array, sds: Array, axes: Array) -> tuple[Array, Array]:
    """Squared distances along the axes, in standard deviations, and away from them."""
    scores = centred @ axes.T
    return squared_norms(scores / sds), squared_norms(centred - scores @ axes)


def _held_out_distances(scores: Array, k: int, resolution: float) -> Array:
    """Both squared distances, (2, n), of each curve from k components fitted without its fold."""
    distances = np.zeros((2, len(scores)))
    if scores.size == 0:
        return distances
    folds = np.argsort(np.argsort(squared_norms(scores))) % FOLDS  # whatever the order of rows and columns
    for fold in np.unique(folds):
        held = folds == fold
        centred = scores - scores[~held].mean(axis=0)
        sds, axes = _principal_axes(centred[~held], MOST_AXES, resolution)
        distances[:, held] = _distances(centred[held], sds[:k], axes[:k])
    return distances


def _upper_limit(squares: Array) -> float:
    """What a new squared distance rarely exceeds: a Student-t prediction limit on cube roots, which are near normal.

    Where the tail is heavier than that, the sample's own quantile takes over.
    """
    n = len(squares)
    if n < 2:
        return 0.0
    roots = np.cbrt(squares)
    spread = roots.std(ddof=1) * np.sqrt(1 + 1 / n)
    freedom = (n - 1) / 2  # held-out distances are all measured from the same curves, so they are not independent
    fitted = (roots.mean() + special.stdtrit(freedom, 1 - FALSE_ALARMS) * spread) ** 3
    return float(max(fitted, np.quantile(squares, 1 - FALSE_ALARMS)))
