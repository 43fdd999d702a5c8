"""A whitened model's data as one vector, since the sampler hands its callbacks a single pointer.

After a header of sizes come, in this order:

    outcome, weights, shares, offset
    columns      the design, transposed and without its column of ones
    mixing       T
    owned        for each coefficient, the scalar that is its log λ, or −1
    each         for each coefficient: e, b, its prior precision apart from λ, whether it is unpenalized, and b²/(e R₀)
    units        each scalar's centre and scale
    starts       where each scalar's prior begins in `tables`
    tables       the priors end to end: a row of nodes, and one of log densities
    unexplained  r₀/R₀, or NaN for a family whose σ is 1
"""

from typing import Any

import numpy as np

from bayesfda.arrays import Array
from bayesfda.inference.gibbs.jit import compiled

HEADER = 5  # the vector's length, and the numbers of rows, coefficients, scalars and nodes


def packed(*parts: Any) -> Array:
    outcome, _, _, _, _, mixing, _, _, units, _, tables, _ = parts
    body = np.concatenate([np.ravel(part) for part in parts])
    return np.concatenate([[HEADER + len(body), len(outcome), len(mixing), len(units), tables.shape[1]], body])


@compiled
def unpacked(data: Array) -> tuple[Any, ...]:
    rows, width, count, nodes = int(data[1]), int(data[2]), int(data[3]), int(data[4])
    by_row, rest = _next(data[HEADER:], width + 3, rows)
    by_coefficient, rest = _next(rest, width + 6, width)
    units, rest = _next(rest, count, 2)
    tables, last = _next(rest[count + 1 :], 2, nodes)
    mixing, owned, each = by_coefficient[:width], by_coefficient[width], by_coefficient[width + 1 :]
    return by_row[0], by_row[1:3], by_row[3], by_row[4:], mixing, owned, each, units, rest[: count + 1], tables, last[0]


@compiled
def _next(data: Array, rows: int, columns: int) -> tuple[Array, Array]:
    return data[: rows * columns].reshape(rows, columns), data[rows * columns :]
