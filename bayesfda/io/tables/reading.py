"""Read a table of spectra as an instrument or a spreadsheet saved it."""

from collections.abc import Sequence

import pandas as pd

from bayesfda.io.tables.frame import Request, Samples
from bayesfda.io.tables.layout import Layout
from bayesfda.io.tables.sources.joining import with_references
from bayesfda.io.tables.sources.paths import Location, naming, read_source, refuse_without_column


def read_table(
    path: Location | Sequence[Location],
    references: Location | pd.DataFrame | None = None,
    id: str | None = None,
    *,
    sheet: str | Sequence[str] | None = None,
    orientation: str | None = None,
    header: int | str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    channel: str | None = None,
) -> pd.DataFrame:
    """Read curves, and lab values, as a table with one row a sample.

    Args:
        path: A table (text, xlsx, Parquet or .mat), an instrument's file (JCAMP-DX, OPUS, SPC or ASD), or a folder,
            glob, zip or list of them. Any file may be gzipped.
        references: Lab values to join by sample id: a file, a sheet such as "book.xlsx:lab", or a DataFrame.
        id: The column of sample ids. By default, an unnamed first column or one with a name like "id" or "sample".
        sheet: The name of a workbook's sheet, or several names.
        orientation: Whether the samples are in "rows" or in "columns".
        header: The number of the header's line, counted from 1, or "none".
        decimal: The decimal mark, "." or ",". The other is then a thousands separator.
        encoding: The encoding of text files, such as "cp1252". No other option applies to `references` too.
        channel: Which of a sample's spectra to read, such as "absorbance", or which matrix of a .mat file.

    Returns:
        A DataFrame indexed by the ids, as text, if there are any. Labels that are plain numbers are floats.
        Columns are float64, with NaN for missing cells, or text. Ids that a number would alter are text.

    Raises:
        ValueError: The file is ambiguous, malformed or too large. The message names the cause.
        OSError: The file cannot be opened.
        ImportError: An instrument's format needs the extra `instruments`.
    """
    layout = Layout(
        sheet=sheet, orientation=orientation, header=header, decimal=decimal, encoding=encoding, channel=channel
    )
    return read_tables([path], references, Request(layout, id))[0]


def read_tables(
    sources: Sequence[Location | Sequence[Location]], references: Location | pd.DataFrame | None, request: Request
) -> list[pd.DataFrame]:
    """As `read_table`, for several sources that share one table of references."""
    read = [read_source(source, request, references) for source in sources]
    if references is not None:
        return list(map(_finished, with_references(read, sources, references, request)))
    for samples, source in zip(read, sources, strict=True):
        with naming(source):
            refuse_without_column(samples, request.id)
    return list(map(_finished, read))


def _finished(samples: Samples) -> pd.DataFrame:
    """In long format, the ids stay a column."""
    table = samples.table
    if not table.index.has_duplicates or samples.has_curve:
        return table
    long = table.reset_index(drop=True)
    long.insert(samples.id_position, table.index.name or "id", table.index)
    return long
