"""Tell whether a table has one row a sample, or one column a sample beside a column that holds the grid."""

import numpy as np

from bayesfda.inputs.labels import AXIS_NAME, ID_NAME, parse_label
from bayesfda.io.tables import vocabulary as words
from bayesfda.io.tables.cells import Cells, Kind, Label
from bayesfda.io.tables.header import labels_of
from bayesfda.io.tables.layout import Layout
from bayesfda.io.tables.vocabulary import curve_families, is_counter, is_evenly_spaced, is_ordered, is_steady
from bayesfda.messages import listing, warn
from bayesfda.options import Option

_LEAST_SMOOTH = 8  # rows; fewer cannot show which way the curves run


def grid_column(table: Cells, layout: Layout) -> int | None:
    """The column down which the grid runs, or None if samples are in rows."""
    if layout.orientation == "rows" or table.at.shape[1] < 2:
        return None
    named = _named_axes(table)
    shifts = [column for column in named if "shift" in named[column].lower()]  # a Raman file gives wavelengths too
    column = next(iter(shifts or named), 0)
    is_grid = layout.orientation == "columns" or _is_grid(table, column, bool(named), layout.header == "none")
    return column if is_grid else None


def _named_axes(table: Cells) -> dict[int, str]:
    """The columns of numbers that the header, or the row of units below it, calls a grid."""
    named = {}
    for row in range(min(2, len(table))):
        columns = np.flatnonzero(table[row].has(Kind.TEXT) & ~table[0].has(Kind.NUMBER))
        for column, text in zip(columns.tolist(), table[row, columns].texts, strict=True):
            if column not in named and AXIS_NAME.fullmatch(text) and table[:, column].has(Kind.NUMBER).any():
                named[column] = text
    return named


def _is_grid(table: Cells, column: int, is_named: bool, is_headless: bool) -> bool:
    """Weigh the claim of the numbers down this column against that of the numbers along the top."""
    first = table[1:, column]
    down = first[first.has(Kind.NUMBER)].numbers
    if len(down) == 0 and len(first) > 0 and _is_grid_label(first[-1:].texts[0]):
        down = np.array(list(next(iter(curve_families(first.texts)), {}).values()))
        is_named = True
    if len(down) < words.MIN_CURVE_POINTS or 2 * len(np.unique(down)) <= len(first):  # as in long format
        return False
    header = table[0].labels
    corner = header.pop(column)
    family = next(iter(curve_families(header)), {})
    across = np.array(list(family.values()))
    names_samples = bool(family and words.SAMPLE_NAME.fullmatch(str(header[min(family)])))
    has_grid_across = not names_samples and is_ordered(across, 0.9)

    if not is_named and (table[1:].has(Kind.TEXT)[first.has(Kind.NUMBER)].mean(axis=0) > 0.5).any():
        return False
    if isinstance(corner, float):  # no header at all, or a header of numbers alone
        down = np.append(corner, down)
        is_long_and_sorted = len(down) > 10 * len(header) and is_ordered(down, 0.95)
        return (is_steady(down) or is_long_and_sorted) and (is_headless or not is_evenly_spaced(table[0].numbers))
    if is_named and (column > 0 or corner.lower() == "ppm"):  # it could be a lab value
        has_ids = any(ID_NAME.fullmatch(str(label)) for label in header[:column])
        has_ids |= column > 0 and bool(table[-1, 0].has(Kind.TEXT))
        return not has_ids and is_ordered(down, 0.65) and (names_samples or not family or _runs_down(table[1:]))
    if is_named:  # but the corner can also name a grid along the top
        is_plain_grid = has_grid_across and isinstance(header[min(family)], float) and not is_counter(across)
        return not (is_plain_grid and (is_counter(down) or not is_ordered(down, 0.95)))
    if names_samples:
        return is_evenly_spaced(down) or is_steady(down) or (is_ordered(down) and bool(words.UNNAMED.fullmatch(corner)))
    if not is_steady(down) or is_counter(down):
        return False
    if ID_NAME.fullmatch(corner):  # with lab values such as "fat" above the grid, or with fractions in it
        return not has_grid_across and bool(first[0].has(Kind.TEXT) or (down % 1).any())
    is_bare = words.UNNAMED.fullmatch(corner) and len(family) == len(header)
    if has_grid_across and is_bare and not _is_grid_label(header[0]) and (is_counter(across) or _runs_down(table[1:])):
        raise ValueError(
            f"Both the first row and the first column could be the grid. Set {Option.ORIENTATION}'rows' "
            f"if each row is a sample, or {Option.ORIENTATION}'columns' if each column is."
        )
    return not has_grid_across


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
    keep = np.ones(len(table), bool)
    for row in np.flatnonzero(~grid[1:].has(Kind.NUMBER)) + 1:
        name = grid[row : row + 1].texts[0]
        is_heading = words.UNIT.fullmatch(name) or AXIS_NAME.fullmatch(name)  # as in "nm, absorbance, absorbance"
        keep[row] = name != "" and (not is_heading or samples[row].has(Kind.NUMBER).any())
    if (unplaced := ~keep[:, None] & samples.has(Kind.NUMBER)).any():
        warn(f"Skipped {unplaced.any(axis=1).sum()} line(s) with no position, from {samples.describe(unplaced)}.")
    is_point = grid.has(Kind.NUMBER)
    is_inside = (
        np.maximum.accumulate(is_point & (np.arange(len(grid)) > 0)) & np.maximum.accumulate(is_point[::-1])[::-1]
    )
    if (strays := keep & is_inside & grid.has(Kind.TEXT)).any():
        raise ValueError(f"The grid has {grid.describe(strays)} in place of a position.")
    labels = labels_of(grid[keep])
    has_header = isinstance(labels[0], str) or (isinstance(header, int) and grid.lines[grid[0].stored_rows] == header)
    if has_header and not ID_NAME.fullmatch(str(labels[0])):
        labels[0] = ""
    return labels, samples[keep].transposed()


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
    is_sample[0] &= column == 0 or (np.diff(body[:, 0].numbers) != 1).any()
    return [other for other in np.flatnonzero(is_sample & ~is_copy).tolist() if other != column and other not in axes]
