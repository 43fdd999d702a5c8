"""A shift along t and a change of resolution, which the mean of a few curves shows without their outcomes.

To second order, either is undone by x + c₁x′ + c₂x″. The two cs come from regressing the old mean curve, less the new
one, on the old mean's derivatives, beside whatever else can move a mean: a gain, a baseline, and the choice of samples.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from bayesfda.arrays import Array
from bayesfda.inputs.grid import Grid
from bayesfda.terms.curve import LearnedCurve

BASELINE_DEGREE = 6
LEAST_FREEDOM = 20  # points beyond those that the regression uses up
LEAST_EXPLAINED = 0.25  # of what the other causes leave of the difference


class MeanCurves(NamedTuple):
    old: Array
    new: Array
    components: Array  # (components, points): the ways in which the old curves vary


def realigned(curve: LearnedCurve, means: MeanCurves, beta: Array) -> Array:
    """The β that reads new curves as this one reads them once realigned; or this one, if they need none."""
    basis = curve.basis
    slope = _differentiation(basis.grid)
    operators = [slope, slope @ slope]
    if len(basis.grid) < BASELINE_DEGREE + len(means.components) + LEAST_FREEDOM:
        return beta
    baselines = np.polynomial.legendre.legvander(2 * basis.grid.unit - 1, BASELINE_DEGREE)
    others = np.column_stack([means.old, baselines[:, 1:], means.components.T])

    # Slopes are compared, as they stress the bands, and their errors are nearer to independent.
    columns = slope @ np.column_stack([means.old - means.new, *(each @ means.old for each in operators)])
    others = np.linalg.qr(slope @ others)[0]
    columns -= others @ (others.T @ columns)
    amounts = np.linalg.lstsq(columns[:, 1:], columns[:, 0])[0]
    if np.sum((columns[:, 1:] @ amounts) ** 2) <= LEAST_EXPLAINED * np.sum(columns[:, 0] ** 2):
        return beta

    change = sum(amount * each.T @ basis.coef(beta) for amount, each in zip(amounts, operators, strict=True))
    return beta + (change if basis.shapes is None else np.linalg.lstsq(basis.shapes, change / basis.widths)[0])


def _differentiation(grid: Grid) -> sparse.csr_array:
    """Central differences along t, and one-sided ones at the ends of each stretch."""
    order = np.argsort(grid.points)
    places = np.arange(len(order))
    is_joined = np.diff(grid.segments[order]) == 0
    before = order[places - np.append(False, is_joined)]
    after = order[places + np.append(is_joined, False)]
    spans = np.where(before == after, np.inf, grid.points[after] - grid.points[before])
    entries = np.concatenate([1 / spans, -1 / spans]), (np.tile(order, 2), np.concatenate([after, before]))
    return sparse.csr_array(entries, shape=(len(order), len(order)))
