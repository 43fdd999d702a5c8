"""Labels that mislead: a number that is no point of the curve, and a point whose label has lost its form."""

import re
from collections.abc import Collection, Hashable

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.inputs.grid import GAP_FACTOR
from bayesfda.inputs.labels import AXIS_NAME, label_families, parse_label
from bayesfda.inputs.table import Table
from bayesfda.messages import listing

LEAST_REGULAR = 10  # fewer points show no pattern for a label to break
MOST_STRAYS = 3  # at either end; more are a stretch of the curve
FAR = 50  # steps: a late visit after weekly ones is nearer than this
YEARS = np.arange(1900, 2101)
SAME_STEP = 0.25  # rounded labels make steps differ by up to this share
ALIKE = 3  # a point differs from its neighbour by at most this many times what the next two do

_NAMED = re.compile(r"([A-Za-z]{2,})\d+")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?")


def strays(positions: Array) -> Array:
    """Which labels, in the table's order, have no place on the regular grid that the others form."""
    none = np.zeros(len(positions), dtype=bool)
    if len(positions) <= LEAST_REGULAR:
        return none
    steps = np.diff(positions)
    if np.ptp(steps) <= SAME_STEP * abs(steps[0]):
        return none
    steps = np.diff(np.sort(positions))
    step = float(np.median(steps))
    if step == 0 or np.count_nonzero(_is_about(steps, step)) < 2 / 3 * len(steps):
        return none
    return _far_out(positions, step) | _out_of_turn(positions, step)


def _far_out(positions: Array, step: float) -> Array:
    """A few labels far beyond either end. One that reads as a year need only be cut off from the rest."""
    is_year = np.isin(positions, YEARS)
    reach = step * np.where(is_year & ~is_year.all(), GAP_FACTOR, FAR)
    far = np.zeros(len(positions), dtype=bool)
    ascending = np.argsort(positions)
    for inwards in (ascending, ascending[::-1]):
        for count in range(1, MOST_STRAYS + 1):
            outer, inner = inwards[count - 1 : count + 1]
            if abs(positions[outer] - positions[inner]) > reach[outer]:
                far[inwards[:count]] = True
    return far


def _out_of_turn(positions: Array, step: float) -> Array:
    """A first or last label that alone breaks the order, and is not a point of the grid that was moved there."""
    misplaced = np.zeros(len(positions), dtype=bool)
    for end in (0, -1):
        others = np.delete(positions, end)
        if _is_ordered(others) and not _is_ordered(positions):
            distance = np.abs(others - positions[end]).min()
            misplaced[end] = distance > 0 and not _is_about(distance, step)
    return misplaced


def refuse_damaged_labels(table: Table, columns: Array, positions: Array, taken: Collection[Hashable]) -> None:
    """A column that stands where the grid lacks a point is that point, and the curve must not go on without it."""
    if table.labels is None or len(columns) < 3 or len(columns) + len(taken) >= table.width:
        return
    breaks = np.flatnonzero(np.diff(columns) > 1)
    if not _is_ordered(positions) or 2 * len(breaks) >= len(columns):  # shuffled, or interleaved with another curve
        return
    suspects = _at_ends(table, columns, positions)
    for before in breaks.tolist():
        suspects += _in_hole(table, columns, positions, before)
    if damaged := [name for name in table.names(np.array(suspects, dtype=int)) if name not in taken]:
        raise ValueError(
            f"The label {listing(damaged)} stands where the grid has a point, but is not written like "
            f"{listing(table.names(columns[:1]))}. Correct it, or drop that column."
        )


def _in_hole(table: Table, columns: Array, positions: Array, before: int) -> list[int]:
    """The columns after point `before`, if the grid skips just so many steps there, or their labels would fit there."""
    between = np.arange(columns[before] + 1, columns[before + 1])
    low, high = np.sort(positions[before : before + 2])
    step = abs(np.median(np.diff(positions)))
    fills_hole = _is_about(high - low - len(between) * step, step)
    is_in_turn = all(any(low < t < high for t in _numbers_in(name)) for name in table.names(between))
    return between.tolist() if fills_hole or is_in_turn else []


def _at_ends(table: Table, columns: Array, positions: Array) -> list[int]:
    """Columns beside the curve whose labels and values both carry it on. "Unnamed: 0" before day 1 does only one."""
    found = []
    for end, inner, outwards in ((0, 1, -1), (-1, -2, 1)):
        beside = columns[end] + outwards
        if not 0 <= beside < table.width:
            continue
        step = positions[end] - positions[inner]
        [name] = table.names(np.array([beside]))
        is_next = any(_is_about(t - positions[end], step) for t in _numbers_in(name))
        if not is_next or _has_own_name(name, table.names(columns[:1])[0]):
            continue
        if _runs_on(table, [beside, columns[end], columns[inner]]) and not _starts_a_curve(table, beside):
            found.append(beside)
    return found


def _has_own_name(label: Hashable, sibling: Hashable) -> bool:
    """Such as "pm25" after "h24"; but not "wl850" before "852", nor "hr25"."""
    named = _NAMED.fullmatch(str(label))
    usual = parse_label(sibling)
    if not named or AXIS_NAME.fullmatch(named[1]):
        return False
    return not (usual and usual.prefix and named[1].lower().startswith(usual.prefix[0]))


def _starts_a_curve(table: Table, column: int) -> bool:
    """As "nir_700" may after "vis_698"."""
    families = label_families(table.names(np.arange(table.width)))
    return any(column in family and len(family) > MOST_STRAYS for family in families)


def _runs_on(table: Table, columns: list[int]) -> bool:
    """Whether the first column is as close to the second as the second is to the third."""
    values = pd.DataFrame(table.data).iloc[:, columns]
    changes = values.apply(pd.to_numeric, errors="coerce").astype(float).diff(axis=1).abs().mean()
    return bool(changes.iloc[1] <= ALIKE * changes.iloc[2])


def _numbers_in(label: Hashable) -> list[float]:
    return [float(number.replace(",", ".")) for number in _NUMBER.findall(str(label))]


def _is_about(length: Array | float, step: float) -> Array:
    return np.abs(length - step) <= SAME_STEP * abs(step)


def _is_ordered(positions: Array) -> bool:
    steps = np.diff(positions)
    return bool((steps >= 0).all() or (steps <= 0).all())
