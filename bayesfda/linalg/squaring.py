"""Cross-products. Spectra are often too ill-conditioned for XᵀX, so it is used only once that is ruled out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from bayesfda.arrays import Array, row_blocks

TALL = 8  # rows a column
LEAST_RECIPROCAL_CONDITION = 1e-5  # in the 1-norm, which overstates the condition of these factors about tenfold


class Squared(NamedTuple):
    by_part: Array  # cross-products, with the columns' levels taken out
    factor: Array  # the triangular factor of all the rows as they are


class CrossProducts:
    """Of √weights · [features, outcome], over any of the rows.

    The first feature is the intercept. Subtracting a multiple of it from the others keeps their levels from counting.
    """

    def __init__(self, features: Array, outcome: Array, weights: Array) -> None:
        self._features = features
        self._outcome = outcome
        self._weights = weights
        self._width = features.shape[1] + 1
        head = slice(0, TALL * self._width)
        self._levels = np.concatenate([[0], features[head, 1:].mean(axis=0), [outcome[head].mean()]])

    def by_part(self, parts: Sequence[Array]) -> Squared | None:
        """Over each part of the rows, or None if squaring loses over half the digits of the whole.

        A first part that is large, and drawn from all along the rows, foretells that cheaply.
        """
        by_part = np.zeros((len(parts), self._width, self._width))
        for index, rows in enumerate(parts):
            for block in tall_blocks(len(rows), self._width):
                by_part[index] += self._of_block(rows[block])
            foretells = index == 0 and TALL * self._width <= 2 * len(rows) <= len(self._outcome)
            if foretells and sound_cholesky(by_part[0]) is None:
                return None
        factor = sound_cholesky(by_part.sum(axis=0))
        if factor is None:
            return None
        factor[0] += factor[0, 0] * self._levels
        return Squared(by_part, factor)

    def _of_block(self, rows: Array) -> Array:
        block = np.empty((len(rows), self._width))
        np.subtract(self._features[rows], self._levels[:-1], out=block[:, :-1])
        block[:, -1] = self._outcome[rows] - self._levels[-1]
        if (self._weights[rows] != 1).any():
            block *= np.sqrt(self._weights[rows, None])
        return block.T @ block


def tall_blocks(n_rows: int, width: int) -> list[slice]:
    return list(row_blocks(n_rows, 4 * width, at_least=TALL * width))


def sound_cholesky(products: Array) -> Array | None:
    """The upper factor, unless it is too ill-conditioned to have kept half its digits."""
    factor, failed = lapack.dpotrf(products)
    if failed or lapack.dtrcon(factor / np.sqrt(products.diagonal()))[0] < LEAST_RECIPROCAL_CONDITION:
        return None
    return factor


def pivoted_root(products: Array) -> Array:
    """As few rows as have these cross-products, which may be singular."""
    lengths = np.sqrt(np.maximum(products.diagonal(), 1e-300))
    factor, pivots, rank, _ = lapack.dpstrf(products / lengths / lengths[:, None])
    return np.triu(factor[:rank])[:, np.argsort(pivots)] * lengths
