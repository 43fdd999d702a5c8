"""Give every row of a table one cell a column, or refuse it."""

import numpy as np

from bayesfda.inputs.labels import AXIS_NAME, ID_NAME
from bayesfda.io.tables.cells import Cells, Kind
from bayesfda.io.tables.vocabulary import COMMENT_MARK, DECLARATION, UNIT
from bayesfda.messages import warn
from bayesfda.options import Option


def regular(table: Cells) -> Cells:
    """The table without empty columns, and without rows of units, types or roles, which are often short."""
    corner = table[0, :1].texts[0]
    remarks = [row for row in range(1, min(3, len(table) - 1)) if _only_describes(table[row], corner)]
    if remarks and table[2:].has(Kind.NUMBER).any():
        table = table[np.delete(np.arange(len(table)), remarks)]
    lengths = table.lengths
    if (aligned := _aligned(table)) is not None:
        table = aligned
        lengths[0] = table.at.shape[1]
    used = table.used
    is_odd = np.minimum(lengths, used[-1] + 1) != min(lengths[0], used[-1] + 1)
    if is_odd.any():  # no one can tell which values moved
        raise ValueError(
            f"Line {table[is_odd, 0].lines[0]} has {lengths[is_odd][0]} cells, but the header on line "
            f"{table[0, 0].lines} has {lengths[0]}. Correct it, or give the header's line with {Option.HEADER}N."
        )
    return table if len(used) == table.at.shape[1] else table[:, used]


def _only_describes(row: Cells, corner: str) -> bool:
    """Whether a row holds only units, or mostly types and roles such as "continuous" and "class"."""
    texts = [] if row.has(Kind.NUMBER).any() else row[row.filled].texts
    if row[0].has(Kind.MISSING):
        return False
    if len(texts) > 2 and set(texts) <= {"c", "d"}:  # Orange's short forms, which alone could be classes
        return True
    names_grid = AXIS_NAME.fullmatch(row[:1].texts[0]) and not AXIS_NAME.fullmatch(corner)
    are_units = bool(texts) and all(map(UNIT.fullmatch, texts)) and not names_grid
    return are_units or 2 * sum(bool(DECLARATION.fullmatch(text)) for text in texts) > len(texts)


def _aligned(table: Cells) -> Cells | None:
    """One label a column may lie beside doubled tabs or a comment mark. R writes none above its row names."""
    used = table[1:].used
    named = np.flatnonzero(table[0].filled & ~table[0].matches(COMMENT_MARK))
    if not table[0, 0].filled or len(named) < 2 or len(used) == 0 or len(used) <= used[-1]:
        return None
    if table[:1].lengths[0] == len(named) == len(used) - 1 and _are_row_names(table[:, 0]):
        warn("The header is one cell short, so the first column is taken for row names, as R writes them.")
        named = np.append(len(named), named)
    elif len(named) != len(used) or named[-1] == used[-1]:
        return None
    columns = np.tile(used, (len(table), 1))
    columns[0] = named
    return table[np.arange(len(table))[:, None], columns]


def _are_row_names(column: Cells) -> bool:
    corner, *names = column.texts
    return len(set(names)) == len(names) and not ID_NAME.fullmatch(corner) and not AXIS_NAME.fullmatch(corner)
