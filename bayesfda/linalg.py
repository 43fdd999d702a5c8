"""Matrix reductions. Spectra are often too ill-conditioned for XᵀX, so it is used only once that is ruled out."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from bayesfda.arrays import BLOCK_CELLS, Array, row_blocks
from bayesfda.chunks import is_lazy, map_chunks

BAND = 8
GOLDEN = (5**0.5 - 1) / 2
TALL = 8  # rows a column
REFLECTIONS = 8  # that are applied at once
LEAST_RECIPROCAL_CONDITION = 1e-5  # in the 1-norm, which overstates the condition of these factors about tenfold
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
    for block in _blocks(len(outcome), width):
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
            for block in _blocks(len(rows), self._width):
                self._add(rows[block], by_part[index])
            foretells = index == 0 and TALL * self._width <= 2 * len(rows) <= len(self._outcome)
            if foretells and sound_cholesky(by_part[0]) is None:
                return None
        factor = sound_cholesky(by_part.sum(axis=0))
        if factor is None:
            return None
        factor[0] += factor[0, 0] * self._levels
        return Squared(by_part, factor)

    def _add(self, rows: Array, products: Array) -> None:
        features = self._features.take(rows, axis=0)
        features -= self._levels[:-1]
        outcome = self._outcome[rows] - self._levels[-1]
        if (self._weights[rows] != 1).any():
            root_weights = np.sqrt(self._weights[rows])
            features *= root_weights[:, None]
            outcome *= root_weights
        products[:-1, :-1] += features.T @ features
        products[-1, :-1] += outcome @ features
        products[:-1, -1] = products[-1, :-1]
        products[-1, -1] += outcome @ outcome


def _blocks(n_rows: int, width: int) -> list[slice]:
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


class Split(NamedTuple):
    inside: Array  # Qᵀ columns
    outside: Array  # the remainder, in an orthonormal basis of Q's complement


class Splitter:
    """Splits columns into their parts inside and outside the span of `basis` = QR."""

    def __init__(self, basis: Array) -> None:
        self._reflectors, self._scalars, _, _ = lapack.dgeqrf(basis)

    @cached_property
    def triangle(self) -> Array:
        return np.triu(self._reflectors[: self._reflectors.shape[1]])

    def __call__(self, columns: Array) -> Split:
        rank = len(self._scalars)
        reflectors = self._reflectors[:, :rank]
        rotated = lapack.dormqr("L", "T", reflectors, self._scalars, columns, _workspace(columns))[0]
        return Split(rotated[:rank], rotated[rank:])


class Eigensystem:
    """Of the smaller of ZZᵀ and ZᵀZ. The values descend, and leave out those that are only rounding.

    Reflections Q make that matrix tridiagonal, and then it has the eigenvectors W. Forming QW takes a third of the time
    of `eigh`, and a product with one vector can do without it.
    """

    def __init__(self, matrix: Array) -> None:
        self.is_of_rows = len(matrix) < matrix.shape[1]
        products = matrix @ matrix.T if self.is_of_rows else matrix.T @ matrix
        work = REFLECTIONS * len(products)
        reduced, diagonal, beside, self._scalars, _ = lapack.dsytrd(products.T, lower=1, lwork=work, overwrite_a=1)
        self._reflectors = np.asfortranarray(reduced[1:, :-1])
        negated, inner, failed = lapack.dstevd(-diagonal, -beside)  # its values ascend
        if failed:
            raise np.linalg.LinAlgError("Eigenvalues did not converge")
        rank = np.searchsorted(negated, 1e-15 * negated[0])
        self.values = -negated[:rank]
        self._inner = inner[:, :rank]

    @cached_property
    def vectors(self) -> Array:
        return self.leading(len(self.values))

    def leading(self, count: int) -> Array:
        """The first few vectors."""
        return self._reflected("N", self._inner[:, :count])

    def coordinates(self, vector: Array) -> Array:
        """vectorsᵀ · vector."""
        return self._reflected("T", vector[:, None])[:, 0] @ self._inner

    def combined(self, coordinates: Array) -> Array:
        """vectors · coordinates."""
        return self._reflected("N", self._inner @ coordinates[:, None])[:, 0]

    def _reflected(self, transposed: str, columns: Array) -> Array:
        """Q leaves the first row alone."""
        rest = lapack.dormqr("L", transposed, self._reflectors, self._scalars, columns[1:], _workspace(columns))[0]
        return np.concatenate([columns[:1], rest])


def _workspace(columns: Array) -> int:
    """For reflecting them. With the least, LAPACK takes the reflections singly, which is quicker for one column."""
    return 1 if columns.shape[1] == 1 else 64 * (columns.shape[1] + 65)


def independent_columns(columns: Array) -> Array:
    """Which columns are not combinations of earlier ones."""
    kept = np.ones(columns.shape[1], dtype=bool)
    while kept.sum() > 1:
        norms = np.linalg.norm(columns[:, kept], axis=0)
        pivots = np.abs(Splitter(columns[:, kept]).triangle.diagonal())
        sound = np.pad(pivots, (0, kept.sum() - len(pivots))) > 1e-12 * norms
        if sound.all():
            break
        kept[np.flatnonzero(kept)[sound.argmin()]] = False
    return kept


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


def upper_inverse(triangle: Array) -> Array:
    return np.triu(lapack.dtrtri(triangle)[0])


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
