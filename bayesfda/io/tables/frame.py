"""Turn a file's cells into a DataFrame of numeric columns, text columns and an index of sample ids."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesfda.inputs.labels import ID_NAME
from bayesfda.io.tables.block import find_table
from bayesfda.io.tables.cells import Cells, Kind, Label
from bayesfda.io.tables.header import decimal_advice, split_header, within_data
from bayesfda.io.tables.ids import holds_ids, refuse_shortened, written_ids
from bayesfda.io.tables.layout import Layout
from bayesfda.io.tables.orientation import grid_column, transpose
from bayesfda.io.tables.regular import regular
from bayesfda.io.tables.stray_words import are_measured
from bayesfda.io.tables.vocabulary import UNNAMED, curve_families, is_counter, is_steady
from bayesfda.messages import warn


@dataclass(frozen=True)
class Request:
    """What the caller asks of each file."""

    layout: Layout
    id: str | None = None
    as_text: Collection[str] = ()  # columns that hold ids or categories, whatever they look like
    may_be_words: bool = False  # as in references that hold only classes


@dataclass(frozen=True)
class Samples:
    table: pd.DataFrame  # indexed by the ids, if there are any
    id_position: int = 0  # where the ids stood among the columns
    were_columns: bool = False  # so that they may be one sample's channels
    channel: str | None = None  # what was measured, where the file says

    @property
    def has_curve(self) -> bool:
        return self.were_columns or bool(curve_families(self.table.columns.tolist()))

    @property
    def is_one_spectrum(self) -> bool:
        return len(self.table) == 1 and self.has_curve

    @property
    def has_ids(self) -> bool:
        return not isinstance(self.table.index, pd.RangeIndex)


def samples_in(cells: Cells, request: Request) -> Samples:
    table = regular(find_table(cells, request.layout))
    starts_with_ids = request.layout.orientation is None and table[0, :1].texts == [request.id]
    column = None if starts_with_ids else grid_column(table, request.layout)
    if column is None:
        labels, body = split_header(table, request.layout.header)
        if request.layout.orientation == "columns":  # one sample with no grid beside it
            labels = np.arange(1.0, len(body) + 1).tolist()
            body = body.transposed()
    else:
        labels, body = transpose(table, column, request.layout.header)
    are_classes = len(labels) == 1 and not body[-1].matches(r".*\d[.,]\d+[ \t,;]+-?\d.*")
    if not (are_classes or request.may_be_words or body.has(Kind.NUMBER).any()):
        raise ValueError("It has no column of numbers. Separate columns with commas, semicolons or tabs.")
    id_column = find_column(labels, request.id) if request.id else None
    if id_column is None:
        id_column = _evident_id_column(labels, body)
    return Samples(_frame(labels, body, id_column, request.as_text), id_column or 0, column is not None)


def _frame(labels: list[Label], body: Cells, id_column: int | None, as_text: Collection[str]) -> pd.DataFrame:
    columns = [column for column in range(len(labels)) if column != id_column]
    if id_column != 0 and UNNAMED.fullmatch(str(labels[0])):  # row names beside the ids
        labels = ["row", *labels[1:]]
        columns = columns[int(is_counter(body[:, 0].numbers)) :]
    _refuse_bad_labels(labels, body, columns)

    is_text = (body.has(Kind.TEXT) | body.has(Kind.GROUPED)).any(axis=0).tolist()
    on_grid = set().union(*curve_families(labels))
    texts = {}
    for column in columns:
        label = labels[column]
        may_hold_ids = isinstance(label, str) and column not in on_grid
        if label in as_text or (may_hold_ids and holds_ids(str(label), body[:, column])):
            refuse_shortened(label, body[:, column])
            texts[column] = written_ids(_text_column(body[:, column]))
        elif is_text[column]:
            _report_stray_text(label, body[:, column], on_grid=column in on_grid)
            texts[column] = _with_points(body[:, column])

    numeric = [column for column in columns if column not in texts]
    frame = pd.DataFrame(body.numbers, copy=False).iloc[:, numeric]
    if texts:
        frame = pd.concat([pd.DataFrame(texts), frame], axis=1)[columns]
    frame.columns = pd.Index([labels[column] for column in columns])
    if id_column is not None:
        name = labels[id_column]
        refuse_shortened(name, body[:, id_column])
        frame.index = pd.Index(body[:, id_column].texts, name=None if UNNAMED.fullmatch(str(name)) else name)
    return frame


def find_column(labels: list[Label], name: str) -> int | None:
    """The column with this label, or failing that with this label in another case."""
    for spell in (str, str.casefold):
        spelt = [spell(str(label)) for label in labels]
        if spell(name.strip()) in spelt:
            return spelt.index(spell(name.strip()))
    return None


def _evident_id_column(labels: list[Label], body: Cells) -> int | None:
    """A column with a name like "sample", or a first column with no name. Ids win over names and row numbers."""
    names = [str(labels[0]).split("/")[0], *labels[1:]]  # a corner may name both ways, as "Sample ID/nm"
    named = [column for column, name in enumerate(names) if isinstance(name, str) and ID_NAME.fullmatch(name)]
    named = [column for column in named if not body[:, column].has(Kind.BLANK).all()]
    named.sort(key=lambda column: not str(labels[column]).lower().endswith("id"))
    first = body[:, 0].numbers
    if UNNAMED.fullmatch(str(labels[0])) and not (named and is_counter(first)):
        is_measured = np.isfinite(first).all() and (first % 1).any() and not is_steady(first) and len(labels) > 1
        if is_measured and within_data(first, body[:, 1:4].transposed()):
            raise ValueError(f"The column with {body[:, 0].describe([0])} has no label. Name it.")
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
    words = cells.has(Kind.TEXT)
    if (grouped := cells.has(Kind.GROUPED)).any() and (on_grid or not words.any()):
        problem = f"Column {label!r} has {cells.describe(grouped)}, which may have a thousands separator"
        raise ValueError(f"{problem}. {decimal_advice()}")
    numbers = cells.has(Kind.NUMBER).sum()
    problem = f"Column {label!r} has {cells.describe(words)}, which is not a number"
    if isinstance(label, float) or (on_grid and numbers):
        raise ValueError(f"{problem}. Correct it, or leave the cell empty.")
    if numbers >= words.sum():
        warn(f"{problem}, so the column is read as text while it holds a word.")


def _with_points(cells: Cells) -> pd.Series:
    """Measurements among words get a decimal point, since whoever drops the words no longer knows the file's mark."""
    texts = _text_column(cells)
    if not are_measured(cells.numbers, cells.has(Kind.TEXT).sum()):
        return texts
    is_misread = np.isfinite(cells.numbers) & ~np.isclose(pd.to_numeric(texts, errors="coerce"), cells.numbers)
    return texts.mask(is_misread, cells.numbers.astype(str))


def _text_column(cells: Cells) -> pd.Series:
    texts = pd.Series(cells.texts)
    is_sign = texts.str.len() == 1  # "-" is missing among numbers, but a class beside "+"
    return texts.mask((cells.kinds <= Kind.MISSING) & ~is_sign)
