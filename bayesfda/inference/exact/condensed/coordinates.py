"""A few coordinates of a row x of features, whose squares sum to nearly x·Σ·x, for a scale matrix Σ of θ."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import lapack

from bayesfda.arrays import Array, squared_norms

MOST_LEADING = 40
N_SKETCHED = 12
BEYOND_LEADING = 0.001  # of a typical row's variance
BEYOND_TRAILING = 0.002


class Position(NamedTuple):
    """One entry a row."""

    leading: Array
    rest: Array  # what those leave of x·Σ·x
    sketched: Array  # the part of that which is only an estimate


@dataclass(frozen=True)
class Coordinates:
    """The loadings are three blocks of columns.

    The leading ones are the principal components of some rows, under Σ. The trailing ones begin a Cholesky factor of
    what those leave. The sketched ones are random mixtures of its other columns: their squares have the right sum on
    average, so they notice a row that is large in any direction at all.
    """

    axes: Array  # rows whose leading coordinates are the identity
    loadings: Array
    n_sketched: int

    @classmethod
    def of(cls, matrix: Array, rows: Array, images: Array) -> Self:
        """For rows like these, which are scaled to a variance of 1. Their `images` are rows · Σ.

        Half of them choose the components, and the others show what new rows will have beyond those.
        """
        chosen = rows[::2]
        power, vectors = (each[..., ::-1] for each in np.linalg.eigh(images[::2] @ chosen.T))
        count = np.clip(_n_needed(power / len(chosen), BEYOND_LEADING), 1, MOST_LEADING)
        mixtures = (vectors[:, :count] / np.sqrt(power[:count])).T
        axes = mixtures @ chosen
        leading = (mixtures @ images[::2]).T

        residuals = rows[1::2] - rows[1::2] @ leading @ axes
        root = _pivoted_root(matrix - leading @ leading.T, residuals.std(axis=0))
        n_trailing = _n_needed(np.mean((residuals @ root) ** 2, axis=0), BEYOND_TRAILING)
        faint = root[:, n_trailing:]
        if faint.shape[1] <= N_SKETCHED:
            return cls(axes, np.hstack([leading, root]), 0)
        mixing = np.random.default_rng(0).standard_normal((faint.shape[1], N_SKETCHED)) / np.sqrt(N_SKETCHED)
        return cls(axes, np.hstack([leading, root[:, :n_trailing], faint @ mixing]), N_SKETCHED)

    def position(self, values: Array) -> Position:
        """From rows · loadings."""
        rest = values[:, len(self.axes) :]
        sketched = rest[:, rest.shape[1] - self.n_sketched :]
        return Position(values[:, : len(self.axes)], squared_norms(rest), squared_norms(sketched))


def _n_needed(shares: Array, left_over: float) -> int:
    """How many of the first must be kept, for the others to sum to less than `left_over`."""
    return int(np.sum(np.cumsum(shares[::-1]) > left_over))


def _pivoted_root(matrix: Array, sizes: Array) -> Array:
    """L with LLᵀ = matrix, whose first columns matter most to rows with entries of these sizes."""
    sizes = sizes + 1e-3 * sizes.mean() + 1e-100
    factor, pivots, rank, _ = lapack.dpstrf(matrix * np.outer(sizes, sizes), lower=True)
    return np.tril(factor[:, :rank])[np.argsort(pivots)] / sizes[:, None]
