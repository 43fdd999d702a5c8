"""Dask arrays, a chunk of rows at a time. Dask is optional, and is imported only once a Dask array has been seen."""

import sys
from collections.abc import Callable
from itertools import batched, pairwise
from typing import Any

import numpy as np

MOST_IN_MEMORY = 250_000_000  # cells


class TooLargeError(ValueError):
    """A Dask array cannot be brought into memory."""


def is_lazy(array: Any) -> bool:
    return "dask.array" in sys.modules and isinstance(array, sys.modules["dask.array"].Array)


def whole_rows(array: Any) -> Any:
    """Floats in chunks of whole rows, with NaN for what was masked."""
    from dask.array import ma

    sized = array.compute_chunk_sizes() if np.isnan(array.size) else array
    return ma.filled(sized.astype(float), np.nan).rechunk({1: -1})


def chunk_rows(array: Any) -> list[slice]:
    return [slice(start, stop) for start, stop in pairwise(np.cumsum([0, *array.chunks[0]]).tolist())]


def map_chunks(
    function: Callable[..., Any],
    array: Any,
    arguments: Callable[[slice], tuple[Any, ...]],
    combine: Callable[[Any], Any],
) -> Any:
    """`function(chunk, *arguments(its rows))` on the workers. `combine` merges neighbouring results, in a tree.

    An array in memory is its own one chunk.
    """
    if not is_lazy(array):
        return function(array, *arguments(slice(None)))
    import dask

    task = dask.delayed(function, traverse=False)  # wrapped once, so that what it carries is sent once
    results = [
        dask.delayed(_call)(task, chunk, dask.delayed(arguments(rows), traverse=False))
        for rows, chunk in zip(chunk_rows(array), array.rechunk({1: -1}).to_delayed().ravel(), strict=True)
        if rows.stop > rows.start
    ]
    while len(results) > 1:
        results = [dask.delayed(combine)(list(batch)) for batch in batched(results, 8)]
    # Outcomes and weights travel in the graph. They are a few numbers a row, which is no cause for a warning.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "10GB"}):
        return results[0].compute()


def in_memory(array: Any, purpose: str) -> np.ndarray:
    if is_lazy(array) and array.size > MOST_IN_MEMORY:
        raise TooLargeError(
            f"{purpose} needs every row in memory, and {array.size:,} cells is over {MOST_IN_MEMORY:,}."
        )
    return np.asarray(array)


def _call(function: Callable[..., Any], chunk: Any, arguments: tuple[Any, ...]) -> Any:
    return function(chunk, *arguments)


def whole_runs(array: Any, codes: np.ndarray) -> Any:
    """A Dask array with its chunks moved so that none splits a run of equal codes."""
    if not is_lazy(array):
        return array
    starts = np.r_[np.flatnonzero(np.diff(codes, prepend=-1)), len(codes)]
    edges = np.unique(starts[np.searchsorted(starts, np.cumsum([0, *array.chunks[0]]))])
    return array.rechunk({0: tuple(np.diff(edges).tolist())})
