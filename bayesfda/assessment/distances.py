"""How far curves lie from the principal components of other curves, and how far is too far."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, special

from bayesfda.arrays import Array, squared_norms

FALSE_ALARMS = 0.002  # the nominal share beyond each limit; the tails of real curves are heavier
UNEXPLAINED = 1e-5  # components are added until they leave this share of the variance
MOST_COMPONENTS = 15
ROUNDING = 1e-9  # differences this small, relative to the values, mean nothing
LEAST_EIGENVALUE = 1e-13  # relative to the largest; a smaller one is the eigensolver's own error


@dataclass(frozen=True)
class Distances:
    """Each curve's squared distances from components that were fitted without its sample."""

    leverage: Array  # (n,), along the k components, in standard deviations
    residuals: Array  # (k + 1, n), away from the first 0, 1, …, k of them

    @property
    def residual(self) -> Array:
        return self.residuals[-1]


@dataclass(frozen=True)
class Limits:
    leverage: float
    residual: float  # not squared


@dataclass(frozen=True)
class ReducedCurves:
    """Standardized curves as scores on their leading axes, within which components are cheap to fit again."""

    scores: Array  # (n, axes)
    remainders: Array  # (n,), the squared distance from all of the axes
    samples: Array  # (n,), codes from 0 that replicate scans share
    resolution: float  # a distance that rounding could explain

    def n_samples(self, rows: Array) -> int:
        return len(np.unique(self.samples[rows]))

    def n_components(self, rows: Array) -> int:
        """Enough to describe these rows, and at most one for every four samples of the whole set."""
        n = int(self.samples.max()) + 1
        if n <= 2:
            return 0
        centred = self.scores[rows] - self.scores[rows].mean(axis=0)
        squares = np.linalg.eigvalsh(centred.T @ centred)[::-1]
        total = squares.sum() + self.remainders[rows].sum()
        needed = 1 + int(np.sum(np.cumsum(squares) < (1 - UNEXPLAINED) * total))
        return min(needed, len(squares), MOST_COMPONENTS, max(n // 4, 1))

    def held_out(self, rows: Array, n_folds: int) -> Distances:
        """The distances of every curve from the components of the marked rows, less those in its own fold."""
        k = self.n_components(rows)
        leverage = np.zeros(len(rows))
        residuals = np.tile(self.remainders, (k + 1, 1))
        folds = self._folds(n_folds)
        for fold in np.unique(folds):
            held = folds == fold
            others = self.scores[rows & ~held]
            if not others.size:
                continue
            mean = others.mean(axis=0)
            centred = others - mean
            variances, axes = np.linalg.eigh(centred.T @ centred / max(len(others) - 1, 1))
            variances = variances[::-1]
            squares = ((self.scores[held] - mean) @ axes[:, ::-1]) ** 2
            rank = min(k, int(np.sum(variances > max(self.resolution**2, LEAST_EIGENVALUE * variances[0]))))
            leverage[held] = squares[:, :rank] @ (1 / variances[:rank])
            is_beyond = np.arange(len(variances)) >= np.minimum(np.arange(k + 1), rank)[:, None]
            residuals[:, held] += is_beyond @ squares.T
        return Distances(leverage, residuals)

    def limits(self, distances: Distances, rows: Array) -> Limits:
        """What a new curve of the same kind as the marked rows rarely exceeds."""
        n = self.n_samples(rows)
        leverage = upper_limit(distances.leverage[rows], n)
        residual = float(np.sqrt(upper_limit(distances.residual[rows], n)))
        return Limits(max(leverage, 1.0), max(residual, self.resolution))

    def _folds(self, n_folds: int) -> Array:
        """Samples are dealt out by size, which does not depend on the order of rows or columns."""
        sizes = np.bincount(self.samples, squared_norms(self.scores)) / np.bincount(self.samples)
        return ranks(sizes)[self.samples] % n_folds


def ranks(values: Array) -> Array:
    return np.argsort(np.argsort(values))


def point_scales(variances: Array, n_samples: int, rounding: float) -> Array:
    """Each point's standard deviation, raised because a point can look quiet by chance, above all in few samples."""
    pooled = (0.01 + (6 / n_samples) ** 2) * variances.mean()
    return np.sqrt(variances + pooled + rounding**2)


def principal_axes(centred: Array, at_most: int, resolution: float) -> tuple[Array, Array]:
    """The scores' standard deviations, and the axes as rows, for the leading directions in which the curves vary."""
    n, p = centred.shape
    if min(n, p) > at_most:  # the smaller Gram matrix finds the leading directions far faster than a full SVD
        short = centred if n < p else centred.T
        _, leading = linalg.eigh(short @ short.T, subset_by_index=(len(short) - at_most, len(short) - 1))
        basis = linalg.qr(centred.T @ leading, mode="economic")[0] if n < p else leading
        sds, axes = principal_axes(centred @ basis, at_most, resolution)
        return sds, axes @ basis.T
    if n < p:  # LAPACK is twice as quick on a tall matrix
        columns, singular, _ = np.linalg.svd(centred.T, full_matrices=False)
        axes = columns.T
    else:
        _, singular, axes = np.linalg.svd(centred, full_matrices=False)
    sds = singular / np.sqrt(max(n - 1, 1))
    return sds[sds > resolution], axes[sds > resolution]


def upper_limit(squares: Array, n_samples: int) -> float:
    """What a new squared distance rarely exceeds: a Student-t prediction limit on cube roots, which are near normal.

    Where the tail is heavier than that, the distances' own quantile takes over.
    """
    if n_samples < 2:
        return 0.0
    roots = np.cbrt(squares)
    spread = roots.std() * np.sqrt((n_samples + 1) / (n_samples - 1))
    freedom = (n_samples - 1) / 2  # held-out distances are all measured from the same curves, so are not independent
    fitted = (roots.mean() + special.stdtrit(freedom, 1 - FALSE_ALARMS) * spread) ** 3
    return float(max(fitted, np.quantile(squares, 1 - FALSE_ALARMS)))
