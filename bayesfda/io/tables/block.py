"""Find the table among titles, details and notes: it is the largest regular block of numbers, with its headings."""

from typing import NamedTuple

import numpy as np

from bayesfda.arrays import Array
from bayesfda.inputs.labels import AXIS_NAME, ID_NAME
from bayesfda.io.tables.cells import Cells, Kind
from bayesfda.io.tables.layout import Layout
from bayesfda.io.tables.vocabulary import COMMENT_MARK, UNIT, is_counter, is_ordered, lacks_names
from bayesfda.messages import warn
from bayesfda.options import Option

_KEY = "(?s).*[:=]|sep=.*|```.*"  # as in "Operator:"
_RECORD = "(?s)##.*=.*"  # as in "##LOCALITY=Minas Gerais, Brazil", which is no header for having two cells
_NARROW = 8  # columns; beside a wider table, details are told by their width alone
_LEAST_POINTS = 3  # fewer rows of numbers, set apart from the rest, are details


def find_table(cells: Cells, layout: Layout) -> Cells:
    """The rows from the table's first heading to its last line, without the empty ones."""
    is_kept = cells.filled.any(axis=1)
    if not is_kept.any():
        raise ValueError("It is empty.")
    if cells.at.shape[1] == 1:  # in a lone column of numbers, an empty cell is a missing value
        is_kept[1:-1] |= cells[2:, 0].has(Kind.NUMBER)
    if isinstance(layout.header, int):
        if layout.header not in cells[is_kept, 0].lines:
            raise ValueError(f"The line that {Option.HEADER}{layout.header} names is empty, or past the end.")
        is_kept &= cells[:, 0].lines >= layout.header
    cells = _with_names(cells if is_kept.all() else cells[is_kept])
    rows = _compare(cells, layout)
    top, end = _span_of_samples(rows) if rows.points is None else _span_of_points(rows, rows.points, layout.header)
    if end < len(cells):
        warn(f"Skipped {len(cells) - end} line(s) below the table, from {cells[end].describe(cells[end].filled)}.")
    if isinstance(layout.header, int):
        top = int(rows.counts[0] == 1 and not rows.is_wide[0])  # "#DATA" only shows where the table starts
    elif layout.header is None:
        top += _header_among(cells[top:end], has_points=rows.points is not None)
        top -= top > 0 and _completes(cells[top - 1 : end])
    return cells[top:end]


def _with_names(cells: Cells) -> Cells:
    """What stands above each copy of the grid, and nowhere else, is a sample's name even if it is a number."""
    row = int(cells[:, 0].matches(AXIS_NAME).argmax())
    is_grid = cells[row].matches(AXIS_NAME)
    are_names = row > 0 and is_grid.sum() > 1 and np.array_equal(cells[row - 1].filled, is_grid)
    return cells.with_words((row - 1, is_grid)) if are_names else cells


class _Rows(NamedTuple):
    """How each row compares with the largest block of numbers."""

    first: Cells  # its cell in the block's first column
    counts: Array  # of its filled cells
    is_data: Array  # it has about as many numbers as a row of the block
    is_key: Array  # it starts as a detail does
    is_just_above: Array  # it is the row of words above the block
    is_complete: Array  # it reaches the block's last column, and no further
    is_wide: Array  # it fills most of the block's columns, and more than a key and a value would
    width: int
    points: Array | None  # the rows of a grid that runs down a narrow table


def _compare(cells: Cells, layout: Layout) -> _Rows:
    filled = cells.filled
    numbers = np.count_nonzero(cells.has(Kind.NUMBER) if cells.has(Kind.NUMBER).any() else filled, axis=1)
    usual = np.bincount(numbers, weights=numbers).argmax()
    is_data = 2 * numbers > usual
    first = cells[:, filled[np.flatnonzero(is_data)[is_data.sum() // 2]].argmax()]
    is_key = first.matches(_KEY) & (numbers <= _NARROW)
    is_record = np.zeros(len(cells), bool)
    if usual <= _NARROW:
        is_record = cells.matches(_RECORD).any(axis=1)
        is_key |= is_record | (cells.matches(_KEY).any(axis=1) & (filled.sum(axis=1) == 2))
    is_data &= ~is_key | is_key[is_data].all()
    points = _points(first, is_data) if usual <= _NARROW and layout.orientation != "rows" else None
    block = np.flatnonzero(is_data) if points is None else points
    columns = np.flatnonzero(filled[block].any(axis=0))
    length = cells.lengths[block].max()
    counts = np.count_nonzero(filled, axis=1) - first.matches(COMMENT_MARK)
    is_just_above = (np.arange(len(cells)) == block[0] - 1) & (numbers == 0) & ~is_record
    is_within = ~filled[:, length:].any(axis=1) | (is_just_above & (counts <= length + (points is None)))
    is_complete = is_within & (cells.lengths > columns[-1])
    is_wide = is_within & filled[:, columns[:3][-1] :].any(axis=1) & ((2 * counts > len(columns)) | (len(columns) == 2))
    return _Rows(first, counts, is_data, is_key, is_just_above, is_complete, is_wide, len(columns), points)


def _span_of_samples(rows: _Rows) -> tuple[int, int]:
    """From the first wide row to the last sample, whatever lies between: a sample may be empty."""
    is_header = rows.is_just_above & (rows.counts >= max(2, rows.width - 1)) & ~rows.first.matches(".*=")
    is_note = rows.is_key | ((rows.counts == 1) & rows.first.filled & (rows.width > 2))
    top = np.argmax(rows.is_data | is_header | (rows.is_wide & ~rows.is_key))
    return int(top), np.flatnonzero(rows.is_data | (rows.is_complete & ~is_note))[-1] + 1


def _span_of_points(rows: _Rows, points: Array, header: int | str | None) -> tuple[int, int]:
    """The points, with the unbroken run of headings and lab values around them."""
    first = rows.first
    is_detail = rows.is_key | first.matches("(?s).*(=|: ).*") | (first.matches("(?s)[#;%].*") & ~rows.is_just_above)
    fits = rows.is_wide & ~is_detail
    if rows.width > 2:  # lab values may have gaps, and below a known header any name
        is_headed = np.maximum.accumulate(rows.is_wide & (first.matches(ID_NAME) | first.matches(AXIS_NAME)))
        fits |= rows.is_complete & (~is_detail | (is_headed & (np.arange(len(first)) < points[0])))
    fits[points[0] : points[-1] + 1] = True
    runs = np.cumsum(~fits)
    kept = np.union1d(points, np.flatnonzero(fits & rows.is_wide & (runs == runs[points[0]])))
    top = points[0] if header == "none" else kept[0]
    if header is None and (strays := (rows.is_data & first.has(Kind.NUMBER) & (rows.counts > 1))[:top]).any():
        warn(f"Skipped the numbers above the table, from {first[:top].describe(strays)}.")
    return top, kept[-1] + 1


def _points(first: Cells, is_data: Array) -> Array | None:
    """The rows of a grid that runs down the first column. A damaged line among them does not end it."""
    is_point = first.has(Kind.NUMBER)
    runs = np.cumsum(~is_point)
    sizes = np.bincount(runs, weights=is_point & is_data)[runs]
    points = np.flatnonzero(is_point & (sizes >= _LEAST_POINTS))
    grid = first[points].numbers
    is_grid = is_ordered(grid[np.isfinite(grid)], 0.9) and 2 * len(np.unique(grid)) > len(grid)
    return points if is_grid and not is_counter(grid) else None


def _header_among(table: Cells, has_points: bool) -> int:
    """Unmarked details can be as wide as a narrow table. Then only the header's words give it away."""
    used = table[len(table) // 2 :].used
    first = table[:, used[0]]
    if len(used) > 2 and (not first[0].filled or first[:1].matches(ID_NAME)):
        return 0
    is_worded = ~table.has(Kind.NUMBER).any(axis=1)
    is_early = is_worded if len(used) <= 2 else np.minimum.accumulate(is_worded)  # lower, "Name" may be a signature's
    for name, where in ((AXIS_NAME, is_worded), (ID_NAME, is_early)):
        for row in np.flatnonzero(where)[first[where].matches(name)]:
            if len(used) <= 2 or not lacks_names(table[row, used[1:]].labels):
                return row
    above = first[: first.has(Kind.NUMBER).argmax()] if first.has(Kind.NUMBER).any() else first[:_NARROW]
    is_name = above.has(Kind.TEXT) & ~above.matches(UNIT) & ~above.matches("[<>].*")
    if not first.has(Kind.NUMBER).any():  # among classes, only an empty line or a comment sets the header apart
        is_name[1:] &= (np.diff(above.lines) > 1) | above[:-1].matches("#.*")
        is_name &= [first.texts.count(text) == 1 for text in above.texts]
    is_spectrum = len(used) == 2 and has_points and first[0].filled and table[: len(above)].has(Kind.NUMBER).any()
    header = int(np.flatnonzero(is_name).max(initial=0)) if len(table.used) == 1 or is_spectrum else 0
    if header > 0:
        warn(f"Took {first.describe([header])} for the header. If not, set {Option.HEADER}N.")
    return header


def _completes(rows: Cells) -> bool:
    """Whether the first row, though sparse, holds the names that the header below it lacks."""
    above = rows[0]
    used = rows[1:].used
    if not above[used[2:]].filled.any() or above.has(Kind.NUMBER).any() or above[:1].matches(_KEY)[0]:
        return False
    return lacks_names(rows[1, used].labels) and used[-1] < rows.lengths[0] and len(rows.used) == len(used)
