"""Linear algebra on many tiny matrices at once. Their own axes come first, so each step is one pass over them all."""

import numpy as np

from bayesfda.arrays import Array


def cholesky(matrices: Array) -> Array:
    """The lower factors."""
    roots = np.zeros_like(matrices)
    for row in range(len(matrices)):
        for column in range(row + 1):
            left = matrices[row, column] - sum(roots[row, k] * roots[column, k] for k in range(column))
            roots[row, column] = np.sqrt(left) if column == row else left / roots[column, column]
    return roots


def solve_lower(roots: Array, vectors: Array) -> Array:
    """L⁻¹ · vectors."""
    solved = np.empty(np.broadcast_shapes(roots.shape[1:], vectors.shape))
    for row in range(len(roots)):
        left = vectors[row]
        for k in range(row):
            left = left - roots[row, k] * solved[k]
        np.divide(left, roots[row, row], out=solved[row])
    return solved


def solve_upper(roots: Array, vectors: Array) -> Array:
    """L⁻ᵀ · vectors."""
    return solve_lower(roots.swapaxes(0, 1)[::-1, ::-1], vectors[::-1])[::-1]
