"""Turn labels and cells into a DataFrame of numeric columns, text columns and an index of sample ids."""

from collections import Counter
from collections.abc import Collection

import numpy as np
import pandas as pd

from bayesfda.inputs.labels import ID_NAME
from bayesfda.io.tables.cells import Cells, Kind, Label
from bayesfda.io.tables.ids import holds_ids, refuse_shortened, written_ids
from bayesfda.io.tables.vocabulary import UNNAMED, curve_families, is_counter
from bayesfda.messages import warn


def build_frame(
    labels: list[Label], body: Cells, id_column: int | None, as_text: Collection[str], *, as_index: bool = True
) -> pd.DataFrame:
    """The columns named in `as_text` hold ids or categories, whatever they look like."""
    kinds = body.kinds
    if id_column != 0 and UNNAMED.fullmatch(str(labels[0])):  # row names beside the ids
        labels = ["row", *labels[1:]]
        columns = list(range(is_counter(body[:, 0].numbers), len(labels)))
    else:
        columns = list(range(len(labels)))
    if as_index and id_column is not None:
        columns.remove(id_column)
    _refuse_bad_labels(labels, body, columns)

    is_text = ((kinds == Kind.TEXT) | (kinds == Kind.GROUPED)).any(axis=0)
    if id_column is not None:
        refuse_shortened(labels[id_column], body[:, id_column])
    on_grid = {column for family in curve_families(labels) for column in family}
    texts = {}
    for column in columns:
        label = labels[column]
        may_hold_ids = isinstance(label, str) and column not in on_grid
        if column == id_column:
            texts[column] = pd.Series(body[:, column].texts)
        elif label in as_text or (may_hold_ids and holds_ids(str(label), body[:, column])):
            refuse_shortened(label, body[:, column])
            texts[column] = written_ids(_text_column(body[:, column]))
        elif is_text[column]:
            _report_stray_text(label, body[:, column], on_grid=column in on_grid)
            texts[column] = _text_column(body[:, column])

    numeric = [column for column in columns if column not in texts]
    frame = pd.DataFrame(body[:, numeric].numbers, columns=numeric, copy=False)
    if texts:
        frame = pd.concat([frame, pd.DataFrame(texts)], axis=1)[columns]
    frame.columns = pd.Index([labels[column] for column in columns])
    if as_index and id_column is not None:
        name = labels[id_column]
        frame.index = pd.Index(body[:, id_column].texts, name=None if UNNAMED.fullmatch(str(name)) else name)
    return frame


def find_column(labels: list[Label], name: str) -> int | None:
    """The column with this label, or failing that with this label in another case."""
    for spell in (str, str.casefold):
        spelt = [spell(str(label)) for label in labels]
        if spell(name.strip()) in spelt:
            return spelt.index(spell(name.strip()))
    return None


def evident_id_column(labels: list[Label], body: Cells) -> int | None:
    """A column with a name like "sample", or a first column with no name. Ids win over names and row numbers."""
    named = [column for column, label in enumerate(labels) if ID_NAME.fullmatch(str(label))]
    named = [column for column in named if (body[:, column].kinds != Kind.BLANK).any()]
    named.sort(key=lambda column: not str(labels[column]).lower().endswith("id"))
    if UNNAMED.fullmatch(str(labels[0])) and not (named and is_counter(body[:, 0].numbers)):
        return 0
    return named[0] if named else None


def _refuse_bad_labels(labels: list[Label], body: Cells, columns: list[int]) -> None:
    for column in columns:
        if labels[column] == "":
            cells = body[:, column]
            raise ValueError(f"The column with {cells.describe(cells.kinds == cells.kinds.max())} has no label.")
    for label, count in Counter(labels).items():
        if count > 1 and label != "":
            shown = f"{label:.12g}" if isinstance(label, float) else repr(label)
            raise ValueError(f"The label {shown} appears {count} times. Keep one, or rename the others.")


def _report_stray_text(label: Label, cells: Cells, *, on_grid: bool) -> None:
    """A word in a curve is an error. One in another column of numbers matters only if that column is used."""
    kinds = cells.kinds
    if (grouped := kinds == Kind.GROUPED).any() and (on_grid or not (kinds == Kind.TEXT).any()):
        raise ValueError(
            f"Column {label!r} has {cells.describe(grouped)}, which may have a thousands separator. "
            "Save the numbers without one, and with one decimal mark throughout."
        )
    words = kinds == Kind.TEXT
    numbers = np.count_nonzero(kinds >= Kind.NUMBER)
    problem = f"Column {label!r} has {cells.describe(words)}, which is not a number"
    if isinstance(label, float) or (on_grid and numbers):
        raise ValueError(f"{problem}. Correct it, or leave the cell empty.")
    if numbers >= words.sum():
        warn(f"{problem}, so the column is read as text.")


def _text_column(cells: Cells) -> pd.Series:
    texts = pd.Series(cells.texts)
    is_sign = texts.str.len() == 1  # "-" is missing among numbers, but a class beside "+"
    return texts.mask((cells.kinds <= Kind.MISSING) & ~is_sign)
