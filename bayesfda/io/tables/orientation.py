"""Tell whether a table has one row a sample, or one column a sample beside a column that holds the grid."""

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.inputs.labels import AXIS_NAME, ID_NAME, parse_label
from bayesfda.io.tables.cells import Cells, Kind, Label
from bayesfda.io.tables.header import labels_of, within_data
from bayesfda.io.tables.layout import Layout
from bayesfda.io.tables.vocabulary import (
    MIN_CURVE_POINTS,
    SAMPLE_NAME,
    UNIT,
    UNNAMED,
    is_counter,
    is_evenly_spaced,
    is_ordered,
    is_steady,
    longest_curve,
)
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
    column = next(iter(shifts or named), int(_is_grid_second(table)))
    is_grid = layout.orientation == "columns" or _is_grid(table, column, named.get(column), layout.header == "none")
    return column if is_grid else None


def _is_grid_second(table: Cells) -> bool:
    """It may follow row numbers, or the values of a lone spectrum."""
    if len(table) <= _LEAST_SMOOTH or not is_steady(table[1:, 1].numbers):
        return False
    first = table[1:, 0].numbers
    return is_counter(first) if table.at.shape[1] > 2 else bool(np.isfinite(first).all() and not is_steady(first))


def _named_axes(table: Cells) -> dict[int, str]:
    """The columns of numbers that the header, or the row of units below it, calls a grid."""
    is_name = table[:2].matches(AXIS_NAME) & ~table[0].has(Kind.NUMBER) & table.has(Kind.NUMBER).any(axis=0)
    columns = np.flatnonzero(is_name.any(axis=0))
    return dict(zip(columns.tolist(), table[is_name.argmax(axis=0)[columns], columns].texts, strict=True))


def _is_grid(table: Cells, column: int, name: str | None, is_headless: bool) -> bool:
    """A grid has a name, or steady steps. Where the header could be the grid too, the curves' smoothness decides."""
    cells = table[1:, column]
    down = cells.numbers[np.isfinite(cells.numbers)]
    if len(down) == 0 and len(cells) > 0 and _is_grid_label(name := cells[-1:].texts[0]):
        down = np.array(list(longest_curve(cells.texts).values()))
    if len(down) < MIN_CURVE_POINTS or 2 * len(np.unique(down)) <= len(cells):  # as in long format
        return False
    header = table[0].labels
    corner = header.pop(column)
    curve = longest_curve(header)
    across = np.array(list(curve.values()))
    names_samples = bool(curve and SAMPLE_NAME.fullmatch(str(header[min(curve)])))
    has_rival = is_ordered(across, 0.9) and not names_samples
    is_bare = has_rival and isinstance(header[min(curve)], float)
    is_worded = 2 * np.count_nonzero(table[1:].has(Kind.TEXT), axis=0) > len(table)

    if name and (column > 0 or name.lower() == "ppm"):  # it may be a lab value's name
        ids = [other for other in range(column) if ID_NAME.fullmatch(str(header[other]))]
        has_ids = is_worded[:column].any() or (ids and not (table[1:, ids].numbers % 1 > 0).any())
        return not has_ids and is_ordered(down, 0.65) and (not curve or names_samples or _runs_down(table))
    if name:  # in the corner, it may name the grid on top
        return not is_bare or is_counter(across) or (is_ordered(down, 0.95) and not is_counter(down))
    if is_worded.any() and len(down) > len(cells) / 2:
        return False
    if isinstance(corner, float):  # no header at all, or a header of numbers alone
        down = np.append(corner, down)
        is_long_and_sorted = len(down) > 10 * len(header) and is_ordered(down, 0.95)
        return (is_steady(down) or is_long_and_sorted) and (is_headless or not is_evenly_spaced(table[0].numbers))
    is_blank = bool(UNNAMED.fullmatch(corner))
    if names_samples and column == 0:
        return is_evenly_spaced(down) or is_steady(down) or (is_blank and is_ordered(down))
    if not is_steady(down) or is_counter(down):
        return False
    if not has_rival and column == 0:  # under "sample", it takes lab values above the grid, or fractions in it
        return not ID_NAME.fullmatch(corner) or bool(cells[0].has(Kind.TEXT) or (down % 1).any())
    is_alone = has_rival and len(curve) == len(header) - column and not _is_grid_label(header[-1])
    if is_alone and ((is_blank and is_counter(across)) or ((is_blank or column > 0) and _runs_down(table))):
        raise ValueError(
            f"Both the first row and a column could be the grid. Set {Option.ORIENTATION}'rows' if each row is a "
            f"sample, or {Option.ORIENTATION}'columns' if each column is."
        )
    return False


def _runs_down(table: Cells) -> bool:
    """Whether the values are far smoother down the columns than along the rows, the means of both aside."""
    values = table[1:, 2:].numbers[:, table[1:, 2:].has(Kind.NUMBER).any(axis=0)]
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
    samples = _samples(table, column)
    keep = _point_and_lab_rows(grid, samples)
    labels = labels_of(grid[keep])
    if isinstance(labels[0], str) or grid[0].lines == header:
        top = samples[0].numbers
        is_point = np.isfinite(top).all() and (top % 1).any() and within_data(top, samples[1:10])
        if is_point and header is None and not grid[:1].matches(AXIS_NAME):
            raise ValueError(f"The grid has {grid.describe([0])} in place of a position. If not, set {Option.HEADER}N.")
        labels[0] = labels[0] if ID_NAME.fullmatch(str(labels[0])) else ""
    return labels, samples[keep].transposed()


def _point_and_lab_rows(grid: Cells, samples: Cells) -> Array:
    """The header, the points, and named rows above or below them. Not rows such as "nm, absorbance, absorbance"."""
    is_point = grid.has(Kind.NUMBER)
    is_heading = grid.matches(UNIT) | grid.matches(AXIS_NAME) | samples[:, :1].matches(UNIT).any(axis=1)
    is_heading |= grid.has(Kind.MISSING)  # as in a row of dashes
    keep = grid.filled & (~is_heading | samples.has(Kind.NUMBER).any(axis=1))
    keep[0] = True
    is_among_points = np.maximum.accumulate(is_point) & np.maximum.accumulate(is_point[::-1])[::-1]
    if (damaged := keep & ~is_point & is_among_points).any():
        raise ValueError(f"The grid has {grid.describe(damaged)} in place of a position.")
    if (unplaced := ~keep[:, None] & samples.has(Kind.NUMBER)).any():
        warn(f"Skipped {unplaced.any(axis=1).sum()} line(s) with no position, from {samples.describe(unplaced)}.")
    repeats = pd.Index(grid.numbers).duplicated() & is_point
    if 0 < repeats.sum() <= _MOST_REPEATS * is_point.sum():
        warn(f"Skipped {repeats.sum()} line(s) that repeat a position, from {grid.describe(repeats)}.")
        keep &= ~repeats
    return keep


def _samples(table: Cells, column: int) -> Cells:
    """Leave out the grid and its copies, the same points in other units, row or pixel numbers, and remarks."""
    axes = _named_axes(table)
    body = table[table[:, column].has(Kind.NUMBER)] if table[:, column].has(Kind.NUMBER).any() else table[1:]
    is_grid = (body.numbers == body[:, [column]].numbers).all(axis=0)
    is_grid[column] = True
    if any(name == axes.get(column) and not is_grid[other] for other, name in axes.items()):
        raise ValueError("It has more than one column of wavelengths, and they differ. Save each spectrum on its own.")
    is_text = body.has(Kind.TEXT).any(axis=0) & ~body.has(Kind.NUMBER).any(axis=0) & ~is_grid
    if is_text.any():
        warn(f"Skipped the text in {listing(table[0, is_text].labels)}, as samples are in columns.")
    is_count = 2 * (np.diff(body.numbers, axis=0) == 1).sum(axis=0) >= len(body)
    is_count[1:] &= (body[:1, 1:].numbers == 0).all(axis=0) & (len(body) > _LEAST_SMOOTH)
    is_sample = ~(is_grid | is_text | is_count)
    is_sample[list(axes)] = False
    if not is_sample.any():
        raise ValueError("It has a grid, but no column of values beside it.")
    columns = np.tile(np.flatnonzero(is_sample), (len(table), 1))
    if 1 < is_grid.sum() == is_sample.sum() and not table[0, is_sample].filled.any():
        columns[0] = np.flatnonzero(is_grid)  # a name above each pair of columns
    return table[np.arange(len(table))[:, None], columns]
