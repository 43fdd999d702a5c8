"""Integrals of ω over windows of t, as linear functions of a curve's coefficients."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from bayesfda.arrays import Array, Matrix
from bayesfda.inputs.grid import Grid
from bayesfda.models.base import Basis

ROUNDING = 1e-9  # of a width: a point that lies on a window's end is inside it


@dataclass(frozen=True)
class Windows:
    """Each window's ends, counted in cells in order of t: from 2.5 to 4 is half of the third cell, and the fourth.

    A point adds its weight times the share of its cell that lies in the window, so neighbouring windows add up.
    """

    basis: Basis
    begins: Array
    ends: Array

    @classmethod
    def between(cls, basis: Basis, quadrature: str, starts: Array, stops: Array) -> Self:
        """From each start to its stop. A window that is one point of the grid stands for that point's whole cell."""
        points = np.sort(basis.grid.points)
        left, right = (points, points) if quadrature == "sum" else _cell_edges(basis.grid)
        begins = _cells_below(starts, left, right, inclusive=False)
        ends = _cells_below(stops, left, right, inclusive=True)
        place = np.searchsorted(points, starts).clip(max=len(points) - 1)
        one_point = (starts == stops) & (starts == points[place])
        return cls(basis, np.where(one_point, place, begins), np.where(one_point, place + 1, ends))

    @classmethod
    def around(cls, basis: Basis, quadrature: str, places: Array, width: Array | float) -> Self:
        """Centred on the grid's points at `places`, and cut short at the ends of their unbroken stretches."""
        centres = basis.grid.points[places]
        reach = width / 2 * (1 + ROUNDING)
        whole = cls.between(basis, quadrature, centres - reach, centres + reach)
        segments = np.sort(basis.grid.segments)
        own = basis.grid.segments[places]
        begins = np.maximum(whole.begins, np.searchsorted(segments, own, side="left"))
        ends = np.minimum(whole.ends, np.searchsorted(segments, own, side="right"))
        return cls(basis, begins, ends)

    def __len__(self) -> int:
        return len(self.begins)

    def take(self, chosen: slice | Array) -> Self:
        return replace(self, begins=self.begins[chosen], ends=self.ends[chosen])

    @cached_property
    def lengths(self) -> Array:
        """∫1 over each window."""
        return self.sums(self.basis.widths)

    def rows(self) -> Matrix:
        """One row a window, whose product with β is ∫ω."""
        if self.basis.shapes is not None:
            return self._shape_integrals.T
        first = self.begins.astype(int)
        counts = np.ceil(self.ends).astype(int) - first
        bounds = np.r_[0, counts.cumsum()]
        cells = np.arange(bounds[-1]) + (first - bounds[:-1]).repeat(counts)
        shares = np.minimum(self.ends.repeat(counts), cells + 1) - np.maximum(self.begins.repeat(counts), cells)
        return sparse.csr_array((shares, self._order[cells], bounds), shape=(len(self), self.basis.size))

    def integrals(self, beta: Array) -> Array:
        """`beta @ rows().T`, at a cost that does not grow with the windows' width."""
        return self.sums(beta) if self.basis.shapes is None else beta @ self._shape_integrals

    def sums(self, amounts: Array) -> Array:
        """Of one amount a point, along the last axis."""
        ordered = amounts.take(self._order, axis=-1)
        totals = ordered.cumsum(axis=-1)

        def up_to(ends: Array) -> Array:
            cell = ends.astype(int).clip(max=len(self._order) - 1)
            return totals.take(cell, axis=-1) - (cell + 1 - ends) * ordered.take(cell, axis=-1)

        return up_to(self.ends) - up_to(self.begins)

    @cached_property
    def _shape_integrals(self) -> Array:
        return self.sums(self.basis.coef(np.eye(self.basis.size)))

    @cached_property
    def _order(self) -> Array:
        return np.argsort(self.basis.grid.points, kind="stable")


def _cell_edges(grid: Grid) -> tuple[Array, Array]:
    """In order of t. A cell reaches halfway to each neighbour, but not into a cut-out."""
    points = np.sort(grid.points)
    halves = np.diff(points) / 2 * (np.diff(np.sort(grid.segments)) == 0)
    return points - np.r_[0, halves], points + np.r_[halves, 0]


def _cells_below(t: Array, left: Array, right: Array, inclusive: bool) -> Array:
    """How many cells lie below each t, with a share of the one that holds it.

    A cell without width that lies exactly at t counts if `inclusive`.
    """
    whole = np.searchsorted(right, t, side="right" if inclusive else "left")
    cell = whole.clip(max=len(right) - 1)
    width = right[cell] - left[cell]
    share = np.divide(t - left[cell], width, out=np.zeros(len(t)), where=(width > 0) & (whole == cell))
    return whole + share.clip(0, 1)
