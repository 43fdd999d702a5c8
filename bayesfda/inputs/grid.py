"""Where a curve is observed, and how much of t each point stands for."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bayesfda.arrays import Array
from bayesfda.messages import listing

QUADRATURES = ("auto", "trapezoid", "sum")
GAP_FACTOR = 3.5  # a step this many times its larger neighbours is a cut-out region
GROWTH = 1.05  # steps that each exceed the last by this factor are a widening grid, such as a logarithmic one
NEIGHBOURS = 8  # steps looked at on each side


@dataclass(frozen=True, eq=False)
class Grid:
    """A curve's points in the input's order, with the weights of ∫ X ω dt ≈ Σ weights · X · ω."""

    points: Array
    segments: Array  # which unbroken stretch each point lies in
    weights: Array
    cells: Array  # as `weights`, but the ends of a stretch get a full cell

    @classmethod
    def build(cls, points: Array, quadrature: str, regions: Array | None = None) -> Self:
        """Weigh the points. No integral runs across a cut-out, or from one of the `regions` to another."""
        order = np.argsort(points, kind="stable")  # linear where the points are already in order
        steps = np.diff(points[order])
        broken = _cut_outs(steps)
        if regions is not None:
            broken |= np.diff(regions[order]) != 0
        sides = np.zeros((2, len(points)))
        sides[0, 1:] = sides[1, :-1] = np.where(broken, 0, steps)
        alone = ~sides.any(axis=0)
        if alone.any():
            sides[:, alone] = np.median(steps) if len(steps) else 1
        if quadrature == "sum":
            sides[:] = 1
        rank = np.argsort(order, kind="stable")
        total = sides.sum(axis=0)
        segments = np.concatenate([[0], np.cumsum(broken)])
        return cls(points, segments[rank], total[rank] / 2, (total / np.count_nonzero(sides, axis=0))[rank])

    def __len__(self) -> int:
        return len(self.points)

    @cached_property
    def span(self) -> float:
        return float(np.ptp(self.points)) or 1.0

    @cached_property
    def unit(self) -> Array:
        """The points on [0, 1]."""
        return (self.points - self.points.min()) / self.span

    def __hash__(self) -> int:
        return hash((self.points.tobytes(), self.weights.tobytes()))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Grid) and all(
            np.array_equal(getattr(self, name), getattr(other, name)) for name in ("points", "segments", "weights")
        )


def checked_points(points: object, n_columns: int) -> Array:
    """One finite, distinct position for each column."""
    try:
        checked = np.array(points, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"The grid must be numbers: {error}") from error
    if checked.shape != (n_columns,):
        raise ValueError(
            f"The grid has shape {checked.shape}, but the curves have {n_columns} columns. "
            "X needs one row a curve and one column a grid point; if it is the other way round, transpose it."
        )
    if not np.isfinite(checked).all():
        raise ValueError(f"The grid is NaN or infinite at positions {listing(np.flatnonzero(~np.isfinite(checked)))}.")
    ordered = np.sort(checked)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    if len(repeated):
        raise ValueError(f"The grid has repeated values: {listing(np.unique(repeated))}. Each column needs its own.")
    return checked


def _cut_outs(steps: Array) -> Array:
    """Which steps are far longer than those around them. Two other long steps nearby do not hide one."""
    broken = steps > GAP_FACTOR * steps.min(initial=np.inf)
    if broken.any():
        growth = steps[1:] / steps[:-1]
        if (growth > GROWTH).all() or (growth < 1 / GROWTH).all():
            return np.zeros_like(broken)
        around = sliding_window_view(np.pad(steps, NEIGHBOURS, constant_values=np.nan), 2 * NEIGHBOURS + 1)[broken]
        around = np.sort(np.delete(around, NEIGHBOURS, axis=1), axis=1)
        large = (0.87 * (np.isfinite(around).sum(axis=1) - 1)).astype(int)
        broken[broken.copy()] = steps[broken] > GAP_FACTOR * around[np.arange(len(around)), large]
    return broken
