"""Find the table among titles, details and notes: it is the largest regular block of numbers, with its headings."""

import re
from typing import NamedTuple

import numpy as np

from bayesfda.arrays import Array
from bayesfda.inputs.labels import AXIS_NAME, ID_NAME
from bayesfda.io.tables.cells import Cells, Kind
from bayesfda.io.tables.vocabulary import DECLARATION, UNIT
from bayesfda.messages import warn
from bayesfda.options import Option

_COMMENT = re.compile("[#;%]")
_KEY = re.compile(r"(?s).*(:|=.*|: .*)")
_NARROW = 8  # columns; beside a wider table, details are told by their width alone
_MOST_DETAILS = 300  # lines
_LEAST_ROWS = 3  # fewer rows of numbers, set apart from the rest, are details


def find_table(cells: Cells, header: int | str | None) -> Cells:
    """The table, from its first heading to its last row, without empty rows and columns."""
    is_filled = ~cells.has(Kind.BLANK).all(axis=1)
    if not is_filled.any():
        raise ValueError("It is empty.")
    if isinstance(header, int):
        if header not in cells.lines[is_filled]:
            raise ValueError(f"The line that {Option.HEADER}{header} names is empty, or past the end.")
        is_filled &= cells.lines >= header
    cells = cells if is_filled.all() else cells[is_filled]
    top, end = _extent(cells, header)
    if end < len(cells):
        note = cells[end].describe(~cells[end].has(Kind.BLANK))
        warn(f"Skipped {len(cells) - end} line(s) below the table, from {note}.")
    if top > 0 and header is None and _completes(cells[top - 1], cells[top:end]):
        top -= 1
    table = _with_header_aligned(_without_declarations(cells[top:end]))
    _refuse_ragged(table)
    return table.columns(_used(table))


def _used(cells: Cells) -> Array:
    return np.flatnonzero(~cells.has(Kind.BLANK).all(axis=0))


class _Rows(NamedTuple):
    """How each row compares with the bulk of the numbers."""

    first: Cells  # its cell in the table's first column
    counts: Array  # of its filled cells
    is_data: Array  # it has numbers in most columns that hold numbers
    is_regular: Array  # it is about as long as the rows of data
    is_wide: Array  # it is regular, and fills most of the width
    is_complete: Array  # it reaches the last column
    width: int
    is_listing: bool  # narrow, with numbers down the first column, so that details can be as wide as the table


def _measure(cells: Cells) -> _Rows:
    filled = ~cells.has(Kind.BLANK)
    numbers = cells.has(Kind.NUMBER) if cells.has(Kind.NUMBER).any() else filled
    tally = np.count_nonzero(numbers, axis=0)
    numeric = 2 * tally >= tally.max()
    share = np.count_nonzero(numbers & numeric, axis=1)
    is_data = 2 * share > share.max()
    lengths = cells.lengths[cells[:, 0].stored_rows]
    usual_length = np.bincount(lengths[is_data]).argmax()
    counts = np.count_nonzero(filled | _merged_ids(cells, filled), axis=1)
    widest = np.where((lengths == usual_length) & np.maximum.accumulate(is_data), counts, 0).argmax()
    width = int(counts[widest])
    columns = np.flatnonzero(filled[widest])
    first = cells[:, columns[0]]
    is_regular = (lengths >= columns[-1] + (width <= 2)) & (counts <= usual_length + 1)
    passes_a_key_and_value = filled[:, columns[:3][-1] :].any(axis=1)
    is_wide = is_regular & passes_a_key_and_value & ((2 * counts > width) | (width == 2))
    is_listing = width <= _NARROW and numeric[columns[0]] and first[is_data].has(Kind.NUMBER).any()
    return _Rows(first, counts, is_data, is_regular, is_wide, lengths > columns[-1], width, bool(is_listing))


def _extent(cells: Cells, header: int | str | None) -> tuple[int, int]:
    """The first row of the table, and the row after its last."""
    rows = _measure(cells)
    top, end = _listing_extent(rows, header) if rows.is_listing else _table_extent(rows)
    if isinstance(header, int):
        is_marker = rows.counts[0] == 1 and not rows.is_wide[0]  # "#DATA" only shows where the table starts
        return int(is_marker), end
    if rows.width <= 2 and header is None:  # only its words give the header away
        for name in (AXIS_NAME, ID_NAME):
            if (is_named := _starts_with(rows.first[top:end], name)).any():
                return top + int(is_named.argmax()), end
    return top, end


def _table_extent(rows: _Rows) -> tuple[int, int]:
    """From the first wide row to the last sample, whatever lies between."""
    is_key = _starts_with(rows.first, ".*:") & (rows.width <= _NARROW)
    is_last_heading = ~rows.is_data & np.roll(rows.is_data, -1)
    top = np.argmax((rows.is_wide | (rows.is_data & (rows.width > _NARROW))) & (~is_key | is_last_heading))
    is_note = (rows.counts == 1) & ~rows.first.has(Kind.BLANK) & (rows.width > 2)
    is_sample = rows.is_regular & rows.is_complete & ~is_note & ~is_key
    return int(top), int(np.flatnonzero(rows.is_data | is_sample)[-1]) + 1


def _listing_extent(rows: _Rows, header: int | str | None) -> tuple[int, int]:
    """The largest unbroken run of rows, and any other that has too many numbers to be details."""
    is_last_heading = np.roll(rows.is_data, -1)
    is_detail = _starts_with(rows.first, _KEY) | (_starts_with(rows.first, _COMMENT) & ~is_last_heading)
    is_point = rows.first.has(Kind.NUMBER)
    is_data = (rows.is_data & is_point) | ((rows.is_data | is_point) & rows.is_regular & ~is_detail)
    starts = is_data | (rows.is_wide & ~is_detail)
    fits = starts | (rows.is_regular & rows.first.has(Kind.BLANK))
    between = slice(starts.argmax(), len(is_data) - is_data[::-1].argmax())
    fits[between] |= (rows.is_regular & rows.is_complete)[between].all()  # lab values, or samples without a number
    runs = np.cumsum(~fits)
    sizes = np.bincount(runs, weights=is_data)
    chosen = np.flatnonzero(fits & (sizes[runs] >= min(sizes.max(), _LEAST_ROWS)))
    top = chosen[0] + (is_data if header == "none" else starts)[chosen[0] :].argmax()
    if header is None and (strays := is_data[:top] & (rows.counts[:top] > 1)).any():
        warn(f"Skipped the numbers above the table, from {rows.first[:top].describe(strays)}.")
    return int(top), int(chosen[-1]) + 1


def _merged_ids(cells: Cells, filled: Array) -> Array:
    """Ids that are each merged over a sample's columns fill their row. One merged title does not."""
    continued = cells.transposed().continued.T
    return continued & ((filled[:, :-1] & continued[:, 1:]).sum(axis=1, keepdims=True) > 1)


def _starts_with(first: Cells, words: re.Pattern[str] | str) -> Array:
    """Which rows have these words as their first cell."""
    rows = np.flatnonzero(first.has(Kind.TEXT))[:_MOST_DETAILS]
    found = np.zeros(len(first), bool)
    found[rows] = [bool(re.fullmatch(words, text)) for text in first[rows].texts]
    return found


def _completes(above: Cells, table: Cells) -> bool:
    """Whether a sparse row holds the names that the table's first row lacks."""
    used = _used(table[1:])
    if above[used[2:]].has(Kind.BLANK).all() or above.has(Kind.NUMBER).any() or above[:1].texts[0].endswith(":"):
        return False
    words = table[0, used][~table[0, used].has(Kind.NUMBER)].texts
    lacks_names = len({word for word in words if word and not UNIT.fullmatch(word)}) < len(words)
    return lacks_names and used[-1] < above.lengths[above[0].stored_rows] and len(_used(table)) == len(used)


def _without_declarations(table: Cells) -> Cells:
    """Rows of types and roles, such as "continuous" and "class", may follow the header."""
    declarations = [row for row in range(1, min(3, len(table) - 1)) if _only(DECLARATION, table[row])]
    return table[np.delete(np.arange(len(table)), declarations)] if declarations else table


def _with_header_aligned(table: Cells) -> Cells:
    """A header that overhangs the data may have doubled tabs, or a comment mark, beside one label a column."""
    used = _used(table[1:])
    if len(used) == 0 or table[0, used[-1] + 1 :].has(Kind.BLANK).all():
        return table
    named = [column for column, text in enumerate(table[0].texts) if text and not _COMMENT.fullmatch(text)]
    if len(named) != len(used) or len(used) <= used[-1]:
        return table
    columns = np.tile(used, (len(table), 1))
    columns[0] = named
    return table[np.arange(len(table))[:, None], columns]


def _refuse_ragged(table: Cells) -> None:
    """In a line with too few or too many cells, no one can tell which values moved."""
    rows = table[:, 0].stored_rows
    lengths = table.lengths[rows]
    needed = _used(table).max(initial=0) + 1
    is_odd = np.minimum(lengths, needed) != min(lengths[0], needed)
    if is_odd[2:].any() or (is_odd.any() and not _only(UNIT, table[1])):
        raise ValueError(
            f"Line {table.lines[rows[is_odd][0]]} has {lengths[is_odd][0]} cells, but the header on line "
            f"{table.lines[rows[0]]} has {lengths[0]}. Correct it, or give the header's line with {Option.HEADER}N."
        )


def _only(words: re.Pattern[str], row: Cells) -> bool:
    """Whether a row has no numbers, and mostly these words."""
    texts = [] if row.has(Kind.NUMBER).any() else row[~row.has(Kind.BLANK)].texts
    if len(texts) > 2 and set(texts) <= {"c", "d"}:  # Orange's short forms, which alone could be classes
        return True
    return 2 * sum(bool(words.fullmatch(text)) for text in texts) > len(texts)
