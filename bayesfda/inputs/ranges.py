"""The regions of t that a curve keeps."""

from typing import Any

import numpy as np

from bayesfda.arrays import Array


def checked_ranges(ranges: Any, points: Array) -> Array | None:
    """Ascending regions that do not overlap."""
    if ranges is None:
        return None
    bounds = np.array(ranges, dtype=float)
    if bounds.ndim != 2 or bounds.shape[1] != 2 or not len(bounds):
        raise ValueError(f"ranges must be a list of (start, stop) pairs, such as [(950, 1650)], not {ranges!r}.")
    merged: list[list[float]] = []
    for start, stop in sorted(np.sort(bounds, axis=1).tolist()):
        if not ((start <= points) & (points <= stop)).any():
            raise ValueError(
                f"The range ({start:g}, {stop:g}) holds no point of the grid, {points.min():g} to {points.max():g}."
            )
        if merged and start <= merged[-1][1]:
            merged[-1][1] = max(stop, merged[-1][1])
        else:
            merged.append([start, stop])
    return np.array(merged)


def range_of(points: Array, ranges: Array | None) -> Array:
    """Which range each point lies in, or −1."""
    if ranges is None:
        return np.zeros(len(points), dtype=int)
    inside = (ranges[:, :1] <= points) & (points <= ranges[:, 1:])
    return np.where(inside.any(axis=0), inside.argmax(axis=0), -1)
