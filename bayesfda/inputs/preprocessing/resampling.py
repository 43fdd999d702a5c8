"""Move curves from one grid to another, by a weighted sum of the points around each new one.

A new point is the cubic through the four nearest, so it is exact where the grids meet. Where the new grid is the
coarser, that would skip points and fold their detail into false slow waves. There the weights start as a Lanczos
kernel, four new steps to each side, and get the least change that makes them exact for cubics too.

A calibration can lean on the very detail that averaging changes. So a table on another grid is averaged only as the
training curves were: it is interpolated to their points, and then goes the way that they went.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from bayesfda.arrays import Array
from bayesfda.inputs.grid import GAP_FACTOR, Grid
from bayesfda.inputs.preprocessing.base import Layout
from bayesfda.inputs.rounding import SAME_POINT, match_positions
from bayesfda.options import Option

CUBIC = 3
QUINTIC = 5  # for points that will be averaged: a cubic blurs a coarse table, and the average would blur it again
LOBES = 4  # of the kernel; fewer blur the bands enough to bias a calibration
COARSER = 1.25  # from this ratio of steps, points are averaged
WIDEST_GAP = 16  # new steps; even a regular grid that is coarser than this has lost the curve's shape
MOST_GAIN = 3  # Σ|weights|: more comes of points that nearly coincide, and would magnify their noise
NEGLIGIBLE = 1e-12


@dataclass(frozen=True)
class Resampling:
    """New curves are values[:, used] · matrixᵀ."""

    used: Array  # the columns that count, by increasing t
    matrix: sparse.csr_array

    @classmethod
    def between(cls, points: Array, target: Layout, what: str = "the curve", trained_on: Array | None = None) -> Self:
        """Each stretch of the target draws on the points within it, and on one more where none lies at its end.

        `trained_on` is the grid of the training curves, unless it is `points` itself.
        """
        order = np.argsort(points)
        source = points[order]
        training = source if trained_on is None else np.sort(trained_on)
        blocks = []
        for wanted, steps in _stretches(target, np.ptp(source)):
            snapped = _snapped(source, wanted)
            _refuse_extrapolation(snapped, wanted, steps, what)
            _refuse_gaps(snapped, wanted, steps, what)
            if np.array_equal(source, training):
                blocks.append(_weights(snapped, wanted, steps))
            else:
                blocks.append(_as_in_training(snapped, _snapped(training, wanted), wanted, steps))
        matrix = sparse.vstack(blocks, format="csr")[np.argsort(np.concatenate(target.stretches()))]
        counted = np.unique(matrix.indices)
        return cls(order[counted], matrix[:, counted])

    def of_used(self, values: Array) -> Array:
        return np.ascontiguousarray(values @ self.matrix.T)

    def folded(self, coef: Array, width: int) -> Array:
        """The coefficient of each of the `width` old columns."""
        return np.bincount(self.used, coef @ self.matrix, minlength=width)


def is_averaged(points: Array, target: Layout) -> bool:
    """Whether the target is anywhere so much the coarser that it averages these points."""
    source = np.sort(points)
    stretches = _stretches(target, np.ptp(source))
    return any(_is_coarser(source[_span(source, wanted, steps)], wanted, steps).any() for wanted, steps in stretches)


def _stretches(target: Layout, lone_step: float) -> Iterator[tuple[Array, Array]]:
    """Each one's points, and the step at each."""
    typical = np.median(np.diff(np.sort(target.points))) if len(target.points) > 1 else lone_step
    for columns in target.stretches():
        wanted = target.points[columns]
        yield wanted, np.gradient(wanted) if len(wanted) > 1 else np.array([typical])


def _as_in_training(source: Array, training: Array, wanted: Array, steps: Array) -> sparse.csr_array:
    """Training may have drawn on a point beyond the source's ends, and the end itself then stands in."""
    passed = training[_span(training, wanted, steps)]
    if not _is_coarser(passed, wanted, steps).any():
        return _weights(source, wanted, steps, averages=False)
    passed = np.unique(passed.clip(source[0], source[-1]))
    to_training = _weights(_snapped(source, passed), passed, _cells(passed, steps), averages=False, degree=QUINTIC)
    return _weights(passed, wanted, steps) @ to_training


def _snapped(source: Array, wanted: Array) -> Array:
    """Where the source holds the wanted points but for rounding, it takes their labels."""
    found = match_positions(wanted, source)
    snapped = source.copy()
    if (found >= 0).all() and (np.diff(found) == 1).all():
        snapped[found] = wanted
    return snapped


def _refuse_extrapolation(source: Array, wanted: Array, steps: Array, what: str) -> None:
    if wanted[0] < source[0] - SAME_POINT * steps[0] or wanted[-1] > source[-1] + SAME_POINT * steps[-1]:
        raise ValueError(
            f"Resample does not extrapolate: {what} needs t = {wanted[0]:g} to {wanted[-1]:g}, but X runs from "
            f"{source[0]:g} to {source[-1]:g}. Fit it on a part that every table covers, with {Option.RANGES}."
        )


def _refuse_gaps(source: Array, wanted: Array, steps: Array, what: str) -> None:
    if len(source) == 1:
        return
    after = np.searchsorted(source, wanted).clip(1, len(source) - 1)
    left = source[after - 1]
    right = source[after]
    is_inside = np.minimum(wanted - left, right - wanted) > SAME_POINT * steps
    is_cut_out = np.diff(Grid.build(source, "trapezoid").segments)[after - 1] > 0
    too_wide = is_inside & (right - left > np.where(is_cut_out, GAP_FACTOR, WIDEST_GAP) * steps)
    if too_wide.any():
        at = too_wide.argmax()
        raise ValueError(
            f"Resample does not bridge a large gap: X has no point between t = {left[at]:g} and {right[at]:g}, where "
            f"{what} needs one every {steps[at]:g}. Fit it on a coarser grid, or cut the gap out with {Option.RANGES}."
        )


def _span(source: Array, wanted: Array, steps: Array) -> slice:
    """The points that a stretch draws on."""
    first = max(np.searchsorted(source, wanted[0] + SAME_POINT * steps[0], "right") - 1, 0)
    last = max(min(np.searchsorted(source, wanted[-1] - SAME_POINT * steps[-1]), len(source) - 1), first)
    return slice(first, last + 1)


def _cells(near: Array, steps: Array) -> Array:
    return np.gradient(near) if len(near) > 1 else steps[:1]


def _is_coarser(near: Array, wanted: Array, steps: Array) -> Array:
    return steps > COARSER * np.interp(wanted, near, _cells(near, steps))


def _weights(
    source: Array, wanted: Array, steps: Array, averages: bool = True, degree: int = CUBIC
) -> sparse.csr_array:
    """Of shape (wanted, source). Both are increasing."""
    span = _span(source, wanted, steps)
    near = source[span]
    cells = _cells(near, steps)

    degree = min(degree, len(near) - 1)
    reach = np.where(averages & _is_coarser(near, wanted, steps), LOBES * steps, 0)
    nearest_start = (np.searchsorted(near, wanted) - (degree + 1) // 2).clip(0, len(near) - degree - 1)
    start = np.minimum(nearest_start, np.searchsorted(near, wanted - reach, "right"))
    stop = np.maximum(nearest_start + degree + 1, np.searchsorted(near, wanted + reach))
    places = start[:, None] + np.arange((stop - start).max())
    is_in_window = places < stop[:, None]
    places = np.minimum(places, stop[:, None] - 1)

    distances = near[places] - wanted[:, None]
    widths = np.maximum(steps[:, None], np.abs(distances).max(axis=1, keepdims=True) / LOBES)
    scaled = distances / widths
    rough = is_in_window * np.sinc(scaled) * np.sinc(scaled / LOBES) * cells[places] / widths
    weights = _made_exact(rough, scaled, is_in_window, degree)
    is_wild = np.abs(weights).sum(axis=1) > MOST_GAIN
    weights[is_wild] = _made_exact(rough, scaled, is_in_window, min(degree, 1))[is_wild]

    rows, slots = np.nonzero(np.abs(weights) > NEGLIGIBLE)
    columns = span.start + places[rows, slots]
    return sparse.csr_array((weights[rows, slots], (rows, columns)), (len(wanted), len(source)))


def _made_exact(weights: Array, distances: Array, is_in_window: Array, degree: int) -> Array:
    """The nearest weights with Σw = 1 and Σw·dᵏ = 0, for k from 1 to `degree`. Close points change most."""
    powers = distances[:, :, None] ** np.arange(degree + 1)
    shortfall = np.eye(degree + 1)[0] - np.einsum("np,npk->nk", weights, powers)
    closeness = is_in_window * np.exp(-(distances**2) / 2)
    return weights + closeness * np.einsum("nk,nkp->np", shortfall, np.linalg.pinv(closeness[:, :, None] * powers))
