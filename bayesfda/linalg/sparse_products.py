"""Matrices that are mostly zeros, where SciPy's general routines would take much of a fit."""

import numpy as np
from scipy import sparse

from bayesfda.arrays import BLOCK_CELLS, Array, Matrix, row_blocks

BAND = 8
FILLED = 0.1  # the share of nonzero entries from which BLAS is the quicker
LEAST_MIXED = 8_000_000  # multiplications: with fewer, parting the columns costs more than it saves


def diagonal(values: Array) -> sparse.csc_array:
    """`sparse.diags_array`, without its detour through two other formats."""
    places = np.arange(len(values) + 1, dtype=np.int32)
    return sparse.csc_array((values, places[:-1], places), shape=(len(values), len(values)))


def with_columns(matrix: sparse.csc_array, columns: Array) -> sparse.csc_array:
    """`sparse.hstack` with dense columns, without its search of them for zeros."""
    height, count = columns.shape
    values = np.concatenate([matrix.data, columns.ravel("F")])
    places = np.concatenate([matrix.indices, np.tile(np.arange(height, dtype=matrix.indices.dtype), count)])
    starts = np.concatenate([matrix.indptr, matrix.nnz + height * np.arange(1, count + 1, dtype=matrix.indptr.dtype)])
    return sparse.csc_array((values, places, starts), shape=(height, matrix.shape[1] + count))


def mixed_product(rows: Array, matrix: Matrix) -> Array:
    """rows @ matrix. Those columns of a sparse one that are well filled are quicker to multiply as dense."""
    if not isinstance(matrix, sparse.csc_array) or len(rows) * matrix.nnz < LEAST_MIXED:
        return rows @ matrix
    filled = np.diff(matrix.indptr) > FILLED * matrix.shape[0]
    transposed = np.empty((matrix.shape[1], len(rows)))
    transposed[filled] = matrix[:, filled].T.toarray() @ rows.T
    transposed[~filled] = matrix[:, ~filled].T @ rows.T
    return transposed.T


def banded_product(rows: Array, matrix: Array, out: Array) -> None:
    """out = rows @ matrix, skipping the zeros above and below each few columns: most of a B-spline basis."""
    if rows.size < BLOCK_CELLS:
        np.matmul(rows, matrix, out=out)
        return
    bands = []
    for start in range(0, matrix.shape[1], BAND):
        used = np.flatnonzero(matrix[:, start : start + BAND].any(axis=1))
        bands.append((slice(used.min(initial=len(matrix)), used.max(initial=0) + 1), slice(start, start + BAND)))
    for block in row_blocks(*rows.shape):
        for inner, columns in bands:
            np.matmul(rows[block, inner], matrix[inner, columns], out=out[block, columns])
