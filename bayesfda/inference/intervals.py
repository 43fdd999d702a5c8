"""Means, SDs and equal-tailed intervals of many rows, a block at a time."""

from collections.abc import Iterator
from numbers import Real

import numpy as np

from bayesfda.arrays import Array, Matrix, row_blocks
from bayesfda.inference.posterior import Distribution, Posterior, n_leading

MOST_CELLS = 1 << 21
SPARSE_WIDTH = 200  # about what a sparse row grows to along one rung


def tails(prob: float) -> tuple[float, float]:
    if not isinstance(prob, Real) or not 0 < float(prob) < 1:
        raise ValueError(f"prob must lie between 0 and 1, such as 0.95, not {prob!r}.")
    return (1 - prob) / 2, (1 + prob) / 2


def describe(distribution: Distribution, prob: float) -> dict[str, Array]:
    lower, upper = map(distribution.quantile, tails(prob))
    return {"mean": distribution.mean, "sd": distribution.sd, "lower": lower, "upper": upper}


def blocks_for(posterior: Posterior, n_rows: int, dense: bool = True) -> Iterator[slice]:
    width = posterior.block_width + (n_leading(posterior) if dense else SPARSE_WIDTH)
    least = 1024 if dense else 4096  # every block of sparse rows converts the priors' dictionaries
    return row_blocks(n_rows, width, at_least=min(least, 1 + MOST_CELLS // width))


def summarize(posterior: Posterior, rows: Matrix, prob: float) -> dict[str, Array]:
    """Of rows · θ."""
    blocks = blocks_for(posterior, rows.shape[0], dense=isinstance(rows, np.ndarray))
    described = [describe(posterior.linear(rows[block]), prob) for block in blocks]
    return {name: np.concatenate([each[name] for each in described]) for name in described[0]}
