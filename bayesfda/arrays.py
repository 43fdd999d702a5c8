"""Array types and the few array helpers that every layer uses."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Matrix = Any  # an Array or a scipy.sparse array

BLOCK_CELLS = 1 << 18  # a block of this many floats stays in cache


def row_blocks(n_rows: int, n_columns: int, at_least: int = 64) -> Iterator[slice]:
    """Slices that cover the rows, so that no n_rows × n_columns array need exist at once."""
    size = max(at_least, BLOCK_CELLS // max(n_columns, 1))
    return (slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size))


def normalized(log_weights: Array) -> Array:
    """Weights that sum to one along the last axis."""
    weights = np.exp(log_weights - log_weights.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def squared_norms(rows: Array) -> Array:
    """‖row‖² along the last axis."""
    return np.einsum("...i,...i->...", rows, rows)
