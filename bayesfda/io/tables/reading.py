"""Read a table of spectra as an instrument or a spreadsheet saved it."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

import pandas as pd

from bayesfda.io.tables.cells import Cells, Kind, Label
from bayesfda.io.tables.extent import trim
from bayesfda.io.tables.frame import build_frame, evident_id_column, find_column
from bayesfda.io.tables.header import split_header
from bayesfda.io.tables.layout import Layout
from bayesfda.io.tables.limits import MAX_FILE_BYTES, refuse_above
from bayesfda.io.tables.orientation import has_samples_in_columns, transpose, with_grid_first
from bayesfda.io.tables.references import join_references
from bayesfda.io.tables.vocabulary import curve_families
from bayesfda.messages import listing
from bayesfda.options import Option

_ZIP_SIGNATURE = b"PK\x03\x04"
_XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"


def read_table(
    path: str | PathLike[str],
    references: str | PathLike[str] | None = None,
    id: str | None = None,
    *,
    sheet: str | Sequence[str] | None = None,
    orientation: str | None = None,
    header: int | str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    channel: str | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, TXT or xlsx file as a table with one row a sample.

    Args:
        path: The file of curves, with samples in rows or in columns. It may also hold outcomes and covariates.
        references: A second file of lab values, joined by sample id. Unmatched ids are reported in a warning.
        id: The column of sample ids. By default, an unnamed first column or one with a name like "id" or "sample".

    Returns:
        A DataFrame indexed by the ids, as text, if there are any. Labels that are plain numbers are floats.
        Columns are float64, with NaN for missing cells, or text. Ids that a number would alter are text.

    Raises:
        ValueError: The file is ambiguous, malformed or too large. The message names the cause.
        OSError: The file cannot be opened.
    """
    layout = Layout(
        sheet=sheet, orientation=orientation, header=header, decimal=decimal, encoding=encoding, channel=channel
    )
    return read_with_roles(path, references, id, (), layout)


def read_with_roles(
    path: str | PathLike[str],
    references: str | PathLike[str] | None,
    id: str | None,
    as_text: Collection[str],
    layout: Layout,
) -> pd.DataFrame:
    """As `read_table`, for a caller who knows that the columns `as_text` hold ids or categories."""
    if layout != Layout():
        raise ValueError("The layout of a file cannot be set yet.")
    with _naming(Path(path)):
        labels, body = _read_samples(Path(path), id)
        body = body.filled_down()
        if not (body.kinds >= Kind.NUMBER).any():
            raise ValueError("It has no column of numbers. Separate columns with commas, semicolons or tabs.")
        id_column = evident_id_column(labels, body) if id is None else find_column(labels, id)
        if id_column is None and (id is not None or references is not None):
            raise _no_ids(labels, id)
        ids = pd.Index([] if id_column is None else body[:, id_column].texts)
        is_long = ids.has_duplicates and not curve_families(labels)
        table = build_frame(labels, body, id_column, as_text, as_index=not is_long)
    if references is None or id_column is None:
        return table
    with _naming(Path(references)):
        return join_references(table, ids, _read_references(Path(references), str(labels[id_column]), as_text))


def _read_samples(path: Path, id: str | None) -> tuple[list[Label], Cells]:
    table, above = trim(_read_cells(path))
    first_column_is_id = id is not None and table[0][:1].texts == [id]
    if not first_column_is_id and has_samples_in_columns(spectra := with_grid_first(table)):
        return transpose(spectra)
    return split_header(table, above)


def _read_references(path: Path, id: str, as_text: Collection[str]) -> pd.DataFrame:
    labels, body = split_header(*trim(_read_cells(path)))
    id_column = find_column(labels, id) if id else None
    if id_column is None and (id_column := evident_id_column(labels, body)) is None:
        raise _no_ids(labels, id or "id")
    return build_frame(labels, body.filled_down(), id_column, as_text)


def _read_cells(path: Path) -> Cells:
    refuse_above(MAX_FILE_BYTES, path.stat().st_size, "bytes")
    with path.open("rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)  # a pipe has no size to check beforehand
    refuse_above(MAX_FILE_BYTES, len(content), "bytes or more")
    if not content or content.isspace():
        raise ValueError("It is empty.")
    if content.startswith(_XLS_SIGNATURE):
        raise ValueError("It is an old xls or a password-protected workbook. Save it as plain xlsx or CSV.")
    if content.startswith(_ZIP_SIGNATURE):
        from bayesfda.io.tables.workbook import read_workbook

        return read_workbook(content)
    from bayesfda.io.tables.delimited import read_delimited

    return read_delimited(content)


def _no_ids(labels: list[Label], id: str | None) -> ValueError:
    names = [label for label in labels if isinstance(label, str)] or labels
    wanted = (
        f"column of sample ids to join by; name one with {Option.ID}" if id is None else f"column {id!r} of sample ids"
    )
    return ValueError(f"It has no {wanted}. Its columns are {listing(names)}.")


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Say which file a complaint is about."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"Cannot use {path.name!r}. {error}") from None
