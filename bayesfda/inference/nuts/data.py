"""The numbers that the PyMC model reads.

nutpie's compilation grows by half a second with each array, so they travel as three matrices, one for each kind of
thing that they describe.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from bayesfda.arrays import Array
from bayesfda.inference.hierarchy.definition import Precisions
from bayesfda.inference.nuts.coordinates import Bounds, Change, Directions

CELLS = 1000  # of a tabulated prior


class RowData(NamedTuple):
    outcome: Any
    weights: Any
    shares: Any
    offset: Any
    trials: Any


class ScalePriors(NamedTuple):
    start: Any  # of the tabulated log density
    step: Any
    column: Any  # of its heights
    shift: Any  # from what is sampled to the units of a user's prior


class Matrices(NamedTuple):
    by_row: Any
    by_coefficient: Any
    by_scale: Any


class Data(NamedTuple):
    rows: RowData
    features: Any  # (coefficients, rows)
    change: Change
    scale_priors: ScalePriors
    heights: Any  # of their tabulated log densities, of shape (CELLS + 1, scales)

    def stacked(self) -> Matrices:
        change = self.change
        levels = [np.pad(each, (0, len(self.features) - len(each))) for each in change.levels]
        floor, is_flat, ownership = change.precisions
        return Matrices(
            by_row=np.vstack([self.rows, self.features]),
            by_coefficient=np.vstack([change.directions, floor, is_flat, levels, ownership, change.mixing]),
            by_scale=np.vstack([change.scales, self.scale_priors, self.heights]),
        )

    @classmethod
    def of(cls, matrices: Matrices) -> Self:
        rows, features = _split(RowData, matrices.by_row)
        scales, rest = _split(Bounds, matrices.by_scale)
        scale_priors, heights = _split(ScalePriors, rest)
        directions, rest = _split(Directions, matrices.by_coefficient)
        levels, maps = _split(Bounds, rest[2:])
        n_scales = matrices.by_scale.shape[1]
        precisions = Precisions(floor=rest[0], is_flat=rest[1], ownership=maps[:n_scales])
        change = Change(scales, levels, directions, mixing=maps[n_scales:], precisions=precisions)
        return cls(rows, features, change, scale_priors, heights)


def _split[Record: NamedTuple](record: type[Record], matrix: Array) -> tuple[Record, Array]:
    """The record whose fields are the first rows, and the other rows."""
    count = len(record._fields)
    return record._make(matrix[place] for place in range(count)), matrix[count:]
