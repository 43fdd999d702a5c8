"""Ids that look like numbers, and that reading them as numbers would merge: 1.1 and 1.10, or long barcodes."""

import re

import numpy as np
import pandas as pd

from bayesfda.inputs.labels import ID_NAME
from bayesfda.io.tables.cells import Cells, Kind, Label
from bayesfda.messages import listing, warn

NAMES_IDS = re.compile(
    rf"{ID_NAME.pattern}|(.*[ _.-])?(id|code)|barcode|"
    r"(subject|patient|participant|animal|group|batch|lot|block|plot|site|plate)([ _.-]?(id|no\.?|nr\.?|number))?",
    re.IGNORECASE,
)
_WHOLE = r"-?(0|[1-9]\d{0,14})([.,]0+)?"  # a float keeps all that this says
_LONG = r"\d{16,}"
_COUNTED = (r"\d+", r"[1-9]\d*[.,][1-9]\d*")  # 007, or the tenth plant of plot 1
_SHORTENED = re.compile(r"\d([.,]\d+)?[eE]\+\d\d")


def holds_ids(name: str, cells: Cells) -> bool:
    """Whether a column of numbers must stay text. Lab values may also be typed as both 2.5 and 2.50, and must not."""
    if cells.has(Kind.TEXT).any():
        return False
    numbers = cells[cells.has(Kind.NUMBER)]
    if NAMES_IDS.fullmatch(name):
        return not _spellings(numbers).str.fullmatch(_WHOLE).all()
    if np.abs(numbers.numbers).max(initial=0) >= 1e15:
        return bool(_spellings(numbers).str.fullmatch(_LONG).all())
    n_values = len(np.unique(numbers.numbers))
    if not 0 < 2 * n_values <= len(numbers):  # levels recur
        return False
    spellings = _spellings(numbers)
    if len(spellings) == n_values or not any(spellings.str.fullmatch(form).all() for form in _COUNTED):
        return False
    values = spellings.str.replace(",", ".").astype(float)
    alike = spellings[values == values[values.duplicated()].iloc[0]]
    warn(f"Column {name!r} is read as text, so that {listing(alike)} stay distinct. Write numbers in one way.")
    return True


def written_ids(texts: pd.Series) -> pd.Series:
    """Ids as written, but for the ".0" that some programs save after whole numbers."""
    if texts.dropna().str.fullmatch(r"-?\d+([.,]0+)?").all():
        return texts.str.replace(r"[.,]0+$", "", regex=True)
    return texts


def refuse_shortened(label: Label, cells: Cells) -> None:
    """A spreadsheet cuts long ids down to 1.23457E+17. Where two are then equal, they may have differed."""
    large = cells[cells.numbers >= 1e11]
    if len(large) == 0:
        return
    texts = pd.Index(large.texts, dtype=str)
    shortened = np.array([bool(_SHORTENED.fullmatch(text)) for text in texts], bool) & texts.duplicated(keep=False)
    if shortened.any():
        raise ValueError(
            f"Column {label!r} has the id {large.describe(shortened)}, which has lost its last digits. "
            "Store the ids as text."
        )


def _spellings(cells: Cells) -> pd.Series:
    return pd.Series(cells.texts, dtype=str).drop_duplicates()
