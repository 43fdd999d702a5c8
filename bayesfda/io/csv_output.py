"""Write CSV that a spreadsheet will not run."""

import re
from typing import Any

import pandas as pd

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?")


def as_csv(table: pd.DataFrame) -> str:
    """The columns, without the index. Text that starts like a formula gets a leading apostrophe."""
    safe = table.apply(lambda column: column if column.dtype.kind in "fiub" else column.map(_inert))
    # Ending lines with both characters makes the writer quote a cell that holds either.
    return safe.rename(columns=_inert).to_csv(index=False, lineterminator="\r\n").replace("\r\n", "\n")


def _inert(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell
