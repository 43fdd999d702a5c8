"""Features whose last columns belong to a group's levels, kept without their zeros."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from bayesfda.arrays import Array, Matrix
from bayesfda.inputs.levels import MOST_LEVELS


@dataclass(frozen=True)
class Levelled:
    """The matrix [leading, G₁, G₂, …], where row i of Gₖ has `loadings[i, k]` in column `codes[i]`, and else zeros.

    It can be indexed and multiplied as that matrix can.
    """

    __array_ufunc__ = None  # so that NumPy leaves products to this class, and never fills in the zeros unasked

    leading: Matrix
    codes: Array
    loadings: Array  # (rows, effects): 1 for an intercept, and the covariate for a slope
    n_levels: int

    @classmethod
    def of(cls, rows: "Matrix | Levelled", n_leading: int, n_levels: int) -> "Levelled":
        """From any matrix whose rows each touch one level at most."""
        if isinstance(rows, Levelled):
            return rows
        entries = sparse.coo_array(rows[:, n_leading:])
        effect, level = np.divmod(entries.col, n_levels)
        codes = np.zeros(rows.shape[0], dtype=int)
        codes[entries.row] = level
        if (codes[entries.row] != level).any():
            raise ValueError("A row may hold the effects of only one level of a large group.")
        loadings = np.zeros((rows.shape[0], entries.shape[1] // n_levels))
        loadings[entries.row, effect] = entries.data
        return cls(rows[:, :n_leading], codes, loadings, n_levels)

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.leading.shape[1] + self.loadings.shape[1] * self.n_levels

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def places(self) -> Array:
        """The column of each of the loadings."""
        return self.leading.shape[1] + self.codes[:, None] + self.n_levels * np.arange(self.loadings.shape[1])

    def __getitem__(self, key: Any) -> Any:
        """Rows, or rows and columns. The columns must take all of the levels, in order, or none."""
        rows, columns = key if isinstance(key, tuple) else (key, None)
        leading = self.leading[rows]
        if columns is not None:
            chosen = np.arange(self.shape[1])[columns]
            is_leading = chosen < leading.shape[1]
            if is_leading.all():
                return leading[:, columns]
            if not np.array_equal(chosen[~is_leading], np.arange(leading.shape[1], self.shape[1])):
                raise IndexError("The columns of a large group's levels can only be taken together.")
            leading = leading[:, chosen[is_leading]]
        return type(self)(leading, self.codes[rows], self.loadings[rows], self.n_levels)

    def __matmul__(self, theta: Array) -> Array:
        by_level = np.einsum("ik,ik...->i...", self.loadings, theta[self.places])
        return self.leading @ theta[: self.leading.shape[1]] + by_level

    @property
    def T(self) -> "_Transposed":
        return _Transposed(self)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if self.n_levels > MOST_LEVELS + 1:
            raise ValueError(
                f"This call needs a column for each of a group's {self.n_levels - 1:,} levels, "
                f"and its limit is {MOST_LEVELS:,}."
            )
        whole = np.zeros(self.shape, dtype)
        whole[:, : self.leading.shape[1]] = self.leading
        np.put_along_axis(whole, self.places, self.loadings, axis=1)
        return whole

    def scaled(self, factors: Array) -> Self:
        """With each row multiplied by its factor."""
        return replace(self, leading=self.leading * factors[:, None], loadings=self.loadings * factors[:, None])

    def averaged(self, averaging: sparse.csr_array) -> Self:
        """averaging @ self, where the rows of each average have one level."""
        first_rows = averaging.indices[averaging.indptr[:-1]]
        return type(self)(averaging @ self.leading, self.codes[first_rows], averaging @ self.loadings, self.n_levels)

    def column_sums(self, weights: Array) -> Array:
        """weights @ self."""
        by_level = [np.bincount(self.codes, weights * loading, self.n_levels) for loading in self.loadings.T]
        return np.concatenate([weights @ self.leading, *by_level])


@dataclass(frozen=True)
class _Transposed:
    __array_ufunc__ = None

    matrix: Levelled

    def __rmatmul__(self, theta: Array) -> Array:
        return (self.matrix @ theta.T).T


def leading_columns(features: Any) -> Array:
    """The features, less those of any eliminated group."""
    return features.leading if isinstance(features, Levelled) else features


def beside(features: Any, columns: Array) -> Any:
    """The features, with more leading columns after those that they have."""
    leading = np.hstack([leading_columns(features), columns])
    return replace(features, leading=leading) if isinstance(features, Levelled) else leading
