"""Find the table among titles, details and notes: it is the largest regular block of numbers, with its headings."""

import re

import numpy as np

from bayesfda.arrays import Array
from bayesfda.inputs.labels import AXIS_NAME, ID_NAME
from bayesfda.io.tables.cells import Cells, Kind
from bayesfda.io.tables.vocabulary import DECLARATION, UNIT
from bayesfda.messages import warn
from bayesfda.options import Option

_COMMENT = re.compile("[#;%]")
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
    table = _aligned(cells[top:end])
    used = np.flatnonzero(~table.has(Kind.BLANK).all(axis=0))
    if top > 0 and header is None and _completes(cells[top - 1, used], table[0, used]):
        table = cells[top - 1 : end]
    return table.columns(used)


def _extent(cells: Cells, header: int | str | None) -> tuple[int, int]:
    """The first row of the table, and the row after its last."""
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
    width = counts[widest]
    columns = np.flatnonzero(filled[widest])
    first = cells[:, columns[0]]

    # Beside a narrow listing of numbers, such as one spectrum, details can be as wide as the table.
    is_listing = width <= _NARROW and numeric[columns[0]] and not first[is_data].has(Kind.TEXT).all()
    is_regular = (lengths >= columns[-1] + (width <= 2)) & (counts <= usual_length + 1)
    if width <= _NARROW:
        is_regular &= ~_starts_with(first, r"(?s).*(:|=.*|: .*)" if is_listing else r".*:")
        is_regular &= ~_starts_with(first, _COMMENT) | np.roll(is_data, -1)  # the last comment may be the header
    is_wide = is_regular & (2 * counts > width) & filled[:, columns[:3][-1] :].any(axis=1)
    is_sample = is_regular & (lengths > columns[-1]) & ((counts > 1) | first.has(Kind.BLANK))
    if is_listing:
        is_data = np.where(first.has(Kind.NUMBER), is_data | is_regular, is_data & is_regular)
        is_under_ids = np.maximum.accumulate(is_wide & _starts_with(first, ID_NAME))
        is_among_data = is_under_ids & is_regular & np.maximum.accumulate(is_data[::-1])[::-1]
        fits = is_data | is_wide | is_among_data | (is_sample & first.has(Kind.BLANK))
        top, end = _largest_runs(fits, is_data, least=_LEAST_ROWS if width <= 2 else 1)
        top += int((is_data if header == "none" else is_data | is_wide)[top:].argmax())
        if (stray := is_data[:top] & (counts[:top] > 1)).any():
            warn(f"Skipped the numbers above the table, from {first[:top].describe(stray)}.")
    else:
        top = int(np.argmax(is_wide | (is_data & (width > _NARROW))))
        end = int(np.flatnonzero(is_data | is_sample | (is_regular & (width <= 2)))[-1]) + 1
    if isinstance(header, int):
        return int(counts[0] == 1 < width), end  # a line such as "#DATA" only shows where the table starts
    if width <= 2 and header is None:  # only its words give the header away
        named = [row for name in (AXIS_NAME, ID_NAME) for row in np.flatnonzero(_starts_with(first[top:end], name))]
        top += int(named[0]) if named else 0
    return top, end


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


def _largest_runs(fits: Array, is_data: Array, least: int) -> tuple[int, int]:
    """The span of the largest unbroken run of rows, and of any other with `least` rows of data."""
    runs = np.cumsum(~fits)
    sizes = np.bincount(runs, weights=is_data)
    rows = np.flatnonzero(fits & (sizes[runs] >= min(sizes.max(), least)))
    return (rows[0], rows[-1] + 1) if len(rows) else (0, len(fits))


def _completes(above: Cells, top: Cells) -> bool:
    """Whether a sparse row holds the names that the table's first row lacks."""
    if above[2:].has(Kind.BLANK).all() or above.has(Kind.NUMBER).any() or above.texts[0].endswith(":"):
        return False
    words = top[~top.has(Kind.NUMBER)].texts
    return len({word for word in words if word and not UNIT.fullmatch(word)}) < len(words)


def _aligned(table: Cells) -> Cells:
    """Without rows of types and roles. In a line with too few or too many cells, no one can tell which moved."""
    if len(table) < 2:
        return table
    if declarations := [row for row in range(1, min(3, len(table) - 1)) if _only(DECLARATION, table[row])]:
        table = table[np.delete(np.arange(len(table)), declarations)]
    rows = table[:, 0].stored_rows
    lengths = table.lengths[rows]
    if lengths[0] > lengths[1]:  # as with doubled tabs, or a comment mark, in the header alone
        named = [column for column, text in enumerate(table[0].texts) if text and not _COMMENT.fullmatch(text)]
        if len(named) == lengths[1]:
            order = np.tile(np.arange(len(named)), (len(table), 1))
            order[0] = named
            if table[1:, len(named) :].has(Kind.BLANK).all():
                table = table[np.arange(len(table))[:, None], order]
    needed = np.flatnonzero(~table.has(Kind.BLANK).all(axis=0))[-1] + 1
    is_odd = np.minimum(lengths, needed) != min(lengths[0], needed)
    is_odd[1] &= not _only(UNIT, table[1])
    if is_odd.any():
        raise ValueError(
            f"Line {table.lines[rows[is_odd][0]]} has {lengths[is_odd][0]} cells, but the header on line "
            f"{table.lines[rows[0]]} has {lengths[0]}. Correct it, or give the header's line with {Option.HEADER}N."
        )
    return table


def _only(words: re.Pattern[str], row: Cells) -> bool:
    """Whether a row has no numbers, and mostly these words."""
    texts = [] if row.has(Kind.NUMBER).any() else row[~row.has(Kind.BLANK)].texts
    return 2 * sum(bool(words.fullmatch(text)) for text in texts) > len(texts)
