"""Give every row of a table one cell a column, or refuse it."""

import numpy as np

from bayesfda.inputs.labels import AXIS_NAME, ID_NAME
from bayesfda.io.tables.cells import Cells, Kind
from bayesfda.io.tables.vocabulary import COMMENT_MARK, DECLARATION, UNIT
from bayesfda.messages import warn
from bayesfda.options import Option


def regular(table: Cells) -> Cells:
    """The table without empty columns, and without rows of units, types or roles, which are often short."""
    remarks = [row for row in range(1, min(3, len(table) - 1)) if _only_describes(table[row], table[0])]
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


def _only_describes(row: Cells, header: Cells) -> bool:
    """Whether a row holds only units, or mostly types and roles such as "continuous" and "class"."""
    cells = row[row.filled]
    names_grid = row[:1].matches(AXIS_NAME) and not header[:1].matches(AXIS_NAME)
    if len(cells) == 0 or cells.has(Kind.NUMBER).any() or names_grid:
        return False
    are_short_types = len(cells) > 2 and cells.matches("[cd]").all()  # Orange's, which alone could be classes
    return bool(are_short_types or cells.matches(UNIT).all() or cells.matches(DECLARATION).mean() > 0.5)


def _aligned(table: Cells) -> Cells | None:
    """One label a column may lie beside doubled tabs or a comment mark. R writes none above its row names."""
    used = table[1:].used
    named = np.flatnonzero(table[0].filled & ~table[0].matches(COMMENT_MARK))
    if not table[0, 0].filled or len(named) < 2 or len(used) == 0 or len(used) <= used[-1]:
        return None
    is_short = table[:1].lengths[0] == len(named) == len(used) - 1
    has_corner = table[0, :1].matches(ID_NAME) or table[0, :1].matches(AXIS_NAME)
    if is_short and not has_corner and len(set(table[1:, 0].texts)) == len(table) - 1:
        warn("The header is one cell short, so the first column is taken for row names, as R writes them.")
        named = np.append(len(named), named)
    elif len(named) != len(used) or named[-1] == used[-1]:
        return None
    columns = np.tile(used, (len(table), 1))
    columns[0] = named
    return table[np.arange(len(table))[:, None], columns]
