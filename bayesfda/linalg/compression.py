"""Triangular factors: a few rows that stand for many."""

import numpy as np
from scipy.linalg import lapack

from bayesfda.arrays import Array
from bayesfda.chunks import is_lazy, map_chunks
from bayesfda.linalg.squaring import TALL, CrossProducts, tall_blocks

GOLDEN = (5**0.5 - 1) / 2
LEAST_NOVELTY = 1e-8  # of a row's squared length, outside the span of the rows before it


def compress(features: Array, outcome: Array, weights: Array) -> Array:
    """Few rows with the cross-products of √weights · [features, outcome]: its triangular factor, if that is smaller.

    The first feature must be a column of ones.
    """
    if is_lazy(features):
        return map_chunks(compress, features, lambda rows: (outcome[rows], weights[rows]), stacked_factor)
    width = features.shape[1] + 1
    if len(outcome) >= TALL * width and (factor := _by_cholesky(features, outcome, weights)) is not None:
        return factor
    factor = np.empty((0, width))
    for block in tall_blocks(len(outcome), width):
        stacked = np.empty((len(factor) + block.stop - block.start, width), order="F")
        new = stacked[len(factor) :]
        stacked[: len(factor)] = factor
        new[:, :-1] = features[block]
        new[:, -1] = outcome[block]
        if (weights[block] != 1).any():
            new *= np.sqrt(weights[block, None])
        factor = triangular_factor(stacked)
    return factor


def _by_cholesky(features: Array, outcome: Array, weights: Array) -> Array | None:
    """The same factor in a third of the time, or None if squaring would lose over half the digits."""
    first = np.zeros(len(outcome), dtype=bool)
    scattered = np.arange(TALL * features.shape[1]) * GOLDEN % 1  # rows may be sorted, or cycle through levels
    first[(scattered * len(outcome)).astype(int)] = True
    squared = CrossProducts(features, outcome, weights).by_part([np.flatnonzero(first), np.flatnonzero(~first)])
    return squared.factor if squared else None


def within_span(rows: Array) -> Array:
    """Wide rows on as many axes as there are rows, which keeps all their lengths and angles."""
    products = rows @ rows.T
    factor, failed = lapack.dpotrf(products)
    if failed or np.min(factor.diagonal() ** 2) < LEAST_NOVELTY * products.diagonal().max():
        return triangular_factor(np.array(rows.T, order="F")).T
    return factor.T


def stacked_factor(factors: list[Array]) -> Array:
    """Compressed blocks of rows, combined."""
    return triangular_factor(np.vstack(factors))


def triangular_factor(rows: Array) -> Array:
    """R of rows = QR where `rows` is tall, else `rows` itself. A Fortran-ordered input is overwritten."""
    width = rows.shape[1]
    if len(rows) <= width:
        return rows
    return np.triu(lapack.dgeqrt(min(width, 16 if width < 128 else 32), rows, overwrite_a=True)[0][:width])


def upper_inverse(triangle: Array) -> Array:
    return np.triu(lapack.dtrtri(triangle)[0])
