"""Tell whether a table has one row a sample, or one column a sample beside a column that holds the grid."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.inputs.labels import AXIS_NAME, ID_NAME, parse_label
from bayesfda.io.tables import vocabulary as words
from bayesfda.io.tables.cells import Cells, Kind, Label
from bayesfda.io.tables.header import labels_of, within_data
from bayesfda.io.tables.layout import Layout
from bayesfda.io.tables.vocabulary import curve_families, is_counter, is_evenly_spaced, is_ordered, is_steady
from bayesfda.messages import listing, warn
from bayesfda.options import Option

_MOST_REPEATS = 0.05  # of the points, as where a detector's windows were joined
_LEAST_SMOOTH = 8  # rows; fewer cannot show which way the curves run


def grid_column(table: Cells, layout: Layout) -> int | None:
    """The column down which the grid runs, or None if samples are in rows."""
    if layout.orientation == "rows" or table.at.shape[1] < 2:
        return None
    named = _named_axes(table)
    shifts = [column for column in named if "shift" in named[column].lower()]  # a Raman file gives wavelengths too
    column = next(iter(shifts or named), 0)
    if not named and _has_grid_after_row_numbers(table):
        if layout.orientation == "columns":
            return 1
        if table[0, 2:].has(Kind.NUMBER).all() and _runs_down(table[1:]):
            raise _either_way()
    is_grid = layout.orientation == "columns" or _is_grid(table, column, bool(named), layout.header == "none")
    return column if is_grid else None


def _has_grid_after_row_numbers(table: Cells) -> bool:
    if len(table) <= _LEAST_SMOOTH or table.at.shape[1] < 3:
        return False
    return is_counter(table[1:, 0].numbers) and is_steady(table[1:, 1].numbers)


def _either_way() -> ValueError:
    return ValueError(
        f"Both the first row and a column could be the grid. Set {Option.ORIENTATION}'rows' if each row is a sample, "
        f"or {Option.ORIENTATION}'columns' if each column is."
    )


def _named_axes(table: Cells) -> dict[int, str]:
    """The columns of numbers that the header, or the row of units below it, calls a grid."""
    named = {}
    for row in range(min(2, len(table))):
        columns = np.flatnonzero(table[row].has(Kind.TEXT) & ~table[0].has(Kind.NUMBER))
        for column, text in zip(columns.tolist(), table[row, columns].texts, strict=True):
            if column not in named and AXIS_NAME.fullmatch(text) and table[:, column].has(Kind.NUMBER).any():
                named[column] = text
    return named


class _Rivals(NamedTuple):
    """What could be the grid: the numbers down a column, and those in the labels of the other columns."""

    down: Array
    across: Array
    corner: Label
    header: list[Label]
    first_across: Label

    @property
    def names_samples(self) -> bool:
        return bool(words.SAMPLE_NAME.fullmatch(str(self.first_across)))

    @property
    def has_grid_across(self) -> bool:
        return not self.names_samples and is_ordered(self.across, 0.9)


def _is_grid(table: Cells, column: int, is_named: bool, is_headless: bool) -> bool:
    cells = table[1:, column]
    down = cells[cells.has(Kind.NUMBER)].numbers
    if len(down) == 0 and len(cells) > 0 and _is_grid_label(cells[-1:].texts[0]):
        down = np.array(list(_longest_curve(cells.texts).values()))
        is_named = True
    if len(down) < words.MIN_CURVE_POINTS or 2 * len(np.unique(down)) <= len(cells):  # as in long format
        return False
    header = table[0].labels
    corner = header.pop(column)
    curve = _longest_curve(header)
    rivals = _Rivals(down, np.array(list(curve.values())), corner, header, header[min(curve)] if curve else "")
    if is_named:
        return _is_named_grid(table, column, rivals)
    if (table[1:].has(Kind.TEXT)[cells.has(Kind.NUMBER)].mean(axis=0) > 0.5).any():  # a column of words
        return False
    if isinstance(corner, float):  # no header at all, or a header of numbers alone
        down = np.append(corner, down)
        is_long_and_sorted = len(down) > 10 * len(header) and is_ordered(down, 0.95)
        return (is_steady(down) or is_long_and_sorted) and (is_headless or not is_evenly_spaced(table[0].numbers))
    return _is_unnamed_grid(table, rivals)


def _longest_curve(labels: Sequence[Label]) -> dict[int, float]:
    return next(iter(curve_families(labels)), {})


def _is_named_grid(table: Cells, column: int, rivals: _Rivals) -> bool:
    """A name such as "nm" settles it, unless it may be a lab value's, or in the corner, that of a grid on top."""
    if column > 0 or str(rivals.corner).lower() == "ppm":
        has_ids = any(ID_NAME.fullmatch(str(label)) for label in rivals.header[:column])
        if has_ids or (column > 0 and table[-1, 0].has(Kind.TEXT)) or not is_ordered(rivals.down, 0.65):
            return False
        return rivals.names_samples or len(rivals.across) == 0 or _runs_down(table[1:])
    if rivals.has_grid_across and isinstance(rivals.first_across, float) and not is_counter(rivals.across):
        return is_ordered(rivals.down, 0.95) and not is_counter(rivals.down)
    return True


def _is_unnamed_grid(table: Cells, rivals: _Rivals) -> bool:
    """Steady steps down the first column make a grid, if the header has none."""
    down = rivals.down
    is_blank = bool(words.UNNAMED.fullmatch(str(rivals.corner)))
    if rivals.names_samples:
        return is_evenly_spaced(down) or is_steady(down) or (is_blank and is_ordered(down))
    if not is_steady(down) or is_counter(down):
        return False
    if not rivals.has_grid_across:  # under "sample", it takes lab values above the grid, or fractions in it
        return not ID_NAME.fullmatch(str(rivals.corner)) or bool(table[1, 0].has(Kind.TEXT) or (down % 1).any())
    is_bare = is_blank and len(rivals.across) == len(rivals.header) and not _is_grid_label(rivals.first_across)
    if is_bare and (is_counter(rivals.across) or _runs_down(table[1:])):
        raise _either_way()
    return False


def _runs_down(block: Cells) -> bool:
    """Whether the values are far smoother down the columns than along the rows, the means of both aside."""
    values = block[:, 2:].numbers[:, block[:, 2:].has(Kind.NUMBER).any(axis=0)]
    values = values[np.isfinite(values).all(axis=1)]
    if len(values) < _LEAST_SMOOTH or values.shape[1] < 2:
        return False
    values = values - values.mean(axis=0)
    values = values - values.mean(axis=1, keepdims=True)
    return bool(2 * np.abs(np.diff(values, axis=0)).mean() < np.abs(np.diff(values, axis=1)).mean())


def _is_grid_label(label: Label) -> bool:
    """Whether the label is like "wl900" or "900 nm", and unlike the id "S900"."""
    parsed = parse_label(label)
    return parsed is not None and any(AXIS_NAME.fullmatch(part) for part in (parsed.prefix, parsed.unit))


def transpose(table: Cells, column: int, header: int | str | None) -> tuple[list[Label], Cells]:
    """Labels and rows of data for a table with the grid down this column. Its header, if any, becomes the ids."""
    grid = table[:, column]
    samples = table[:, _sample_columns(table, column)]
    keep = _point_and_lab_rows(grid, samples)
    labels = labels_of(grid[keep])
    if isinstance(labels[0], str) or grid.lines[grid[0].stored_rows] == header:
        if header is None and not AXIS_NAME.fullmatch(str(labels[0])) and _are_values(samples[0], samples[1:10]):
            raise ValueError(
                f"The grid has {grid.describe(keep)} in place of a position. If not, set {Option.HEADER}N."
            )
        labels[0] = labels[0] if ID_NAME.fullmatch(str(labels[0])) else ""
    return labels, samples[keep].transposed()


def _are_values(row: Cells, below: Cells) -> bool:
    return bool(np.isfinite(row.numbers).all() and (row.numbers % 1).any()) and within_data(row.numbers, below)


def _point_and_lab_rows(grid: Cells, samples: Cells) -> Array:
    """The header, the points, and named rows above or below them. Not rows such as "nm, absorbance, absorbance"."""
    keep = np.ones(len(grid), bool)
    points = np.flatnonzero(grid[1:].has(Kind.NUMBER)) + 1
    for row in np.flatnonzero(~grid[1:].has(Kind.NUMBER)) + 1:
        name = grid[row : row + 1].texts[0]
        is_heading = words.UNIT.fullmatch(name) or AXIS_NAME.fullmatch(name)
        keep[row] = name != "" and (not is_heading or samples[row].has(Kind.NUMBER).any())
        if keep[row] and len(points) > 0 and points[0] < row < points[-1]:
            raise ValueError(f"The grid has {grid[row:].describe(keep[row:])} in place of a position.")
    if (unplaced := ~keep[:, None] & samples.has(Kind.NUMBER)).any():
        warn(f"Skipped {unplaced.any(axis=1).sum()} line(s) with no position, from {samples.describe(unplaced)}.")
    repeats = pd.Index(grid.numbers).duplicated() & grid.has(Kind.NUMBER)
    if 0 < repeats.sum() <= _MOST_REPEATS * len(points):
        warn(f"Skipped {repeats.sum()} line(s) that repeat a position, from {grid.describe(repeats)}.")
        keep &= ~repeats
    return keep


def _sample_columns(table: Cells, column: int) -> list[int]:
    """Leave out the grid and its copies, the same points in other units, row or pixel numbers, and remarks."""
    axes = _named_axes(table)
    body = table[table[:, column].has(Kind.NUMBER)] if table[:, column].has(Kind.NUMBER).any() else table[1:]
    is_copy = (body.numbers == body[:, [column]].numbers).all(axis=0)
    if any(name == axes.get(column) and not is_copy[other] for other, name in axes.items() if other != column):
        raise ValueError("It has more than one column of wavelengths, and they differ. Save each spectrum on its own.")
    for copy in np.flatnonzero(is_copy[:-1] & is_copy[1:].any() & table[0, 1:].has(Kind.BLANK)):
        table.at[0, copy + 1] = table.at[0, copy]  # a name above a pair of columns
        table.kinds[0, copy + 1] = table.kinds[0, copy]
    is_sample = body.has(Kind.NUMBER).any(axis=0) | ~body.has(Kind.TEXT).any(axis=0)
    if not is_sample[np.arange(len(is_sample)) != column].all():
        warn(f"Skipped the text in {listing(table[0, ~is_sample].labels)}, as samples are in columns.")
    is_sample[0] &= column == 0 or 2 * np.sum(np.diff(body[:, 0].numbers) == 1) < len(body)
    return [other for other in np.flatnonzero(is_sample & ~is_copy).tolist() if other != column and other not in axes]
