"""Orthogonal bases that are kept as Householder reflections, and applied without being formed."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from bayesfda.arrays import Array

REFLECTIONS = 8  # that are applied at once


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
