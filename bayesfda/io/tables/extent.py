"""Find where the table lies among titles, details and notes."""

import numpy as np

from bayesfda.arrays import Array
from bayesfda.inputs.labels import AXIS_NAME, ID_NAME
from bayesfda.io.tables.cells import Cells, Kind
from bayesfda.messages import warn

_MOST_DETAIL_LINES = 200


def trim(cells: Cells) -> tuple[Cells, list[str]]:
    """The table without empty rows, titles and footnotes, and the row above it, which may hold more labels."""
    filled = cells.kinds != Kind.BLANK
    if not filled.any():
        raise ValueError("It is empty.")
    cells = cells[filled.any(axis=1)]
    filled = filled[filled.any(axis=1)]
    top = _first_table_row(cells, filled)
    end = len(cells)
    while end > top + 2 and _is_footnote(cells[end - 1], filled[end - 1], filled[top]):
        end -= 1
    if end < len(cells):
        note = cells[end].describe(filled[end])
        warn(f"Skipped {len(cells) - end} line(s) of text below the table, from {note}.")
    used = filled[top:end].any(axis=0)
    _refuse_short_rows(cells[top:end], needed=np.flatnonzero(used)[-1] + 1)
    is_title = top == 0 or not filled[top - 1, used][2:].any()
    return cells[top:end][:, used], [] if is_title else cells[top - 1][used].texts


def _first_table_row(cells: Cells, filled: Array) -> int:
    """Titles and "key, value" lines fill less of the width than the header does."""
    counts = filled.sum(axis=1)
    # Ids that are each merged over a sample's columns fill their row. One merged title does not.
    continued = cells.transposed().continued.T
    n_merged = (filled[:, :-1] & continued[:, 1:]).sum(axis=1)
    counts += np.where(n_merged > 1, continued.sum(axis=1), 0)
    if counts.max() > 2:
        third_column = np.flatnonzero(filled[counts.argmax()])[2]
        return int(np.argmax((2 * counts > counts.max()) & filled[:, third_column:].any(axis=1)))
    # Beside a table of two columns, details are as wide as the header, which only its words give away.
    reaches_last_column = filled[:, np.flatnonzero(filled.any(axis=0))[-1]]
    candidates = np.flatnonzero(reaches_last_column)[:_MOST_DETAIL_LINES].tolist()
    for name in (AXIS_NAME, ID_NAME):
        for row in candidates:
            if any(map(name.fullmatch, cells[row][filled[row]].texts[:1])):
                return row
    return candidates[0]


def _is_footnote(row: Cells, filled: Array, header_filled: Array) -> bool:
    if filled.sum() > 1 or header_filled.sum() < 3 or row.kinds.max() != Kind.TEXT:
        return False
    return bool(filled.argmax() <= header_filled.argmax())


def _refuse_short_rows(table: Cells, needed: int) -> None:
    """In a line with too few or too many cells, no one can tell which values moved."""
    rows = table[:, 0].stored_rows
    lengths = np.minimum(table.lengths[rows], needed)
    if (odd := lengths != lengths[0]).any():
        first = rows[0]
        other = rows[odd.argmax()]
        raise ValueError(
            f"Line {table.lines[other]} has {table.lengths[other]} cells, "
            f"but the header on line {table.lines[first]} has {table.lengths[first]}."
        )
