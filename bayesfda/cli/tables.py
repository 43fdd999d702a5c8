"""Read the user's file, and find the columns that the options name."""

from collections.abc import Collection, Hashable, Sequence
from pathlib import Path

import pandas as pd

from bayesfda.cli import specs
from bayesfda.inputs.labels import label_families
from bayesfda.io.tables.dropouts import detector_dropouts
from bayesfda.io.tables.frame import Request
from bayesfda.io.tables.layout import Layout
from bayesfda.io.tables.reading import read_tables
from bayesfda.io.tables.stray_words import has_stray_words, words_in
from bayesfda.messages import listing, warn

LEAST_POINTS = 5  # fewer labels than this, such as C16 and C18, are lab values rather than a grid


type Source = Path | Sequence[Path]  # a file, folder, glob or zip; a list is read as one folder would be


def read(
    file: Source,
    references: Path | None,
    id: str | None,
    wanted: Collection[str | None],
    as_text: Collection[str] = (),
    layout: Layout | None = None,
) -> pd.DataFrame:
    """Rows without ids are numbered from 1. The ids are also a column if that is `wanted`, as for a group.

    The columns `as_text` hold levels, which are kept as they were written.
    """
    return read_each([file], references, id, wanted, as_text, layout)[0]


def read_each(
    sources: Sequence[Source],
    references: Path | None,
    id: str | None,
    wanted: Collection[str | None],
    as_text: Collection[str] = (),
    layout: Layout | None = None,
) -> list[pd.DataFrame]:
    """As `read`, for tables that share one sheet of lab values."""
    tables = read_tables(sources, references, Request(layout or Layout(), id, as_text))
    return [_prepared(table, wanted) for table in tables]


def _prepared(table: pd.DataFrame, wanted: Collection[str | None]) -> pd.DataFrame:
    if dropouts := detector_dropouts(table):
        warn(dropouts)
    if isinstance(table.index, pd.RangeIndex):
        return table.set_axis(pd.RangeIndex(1, len(table) + 1, name="row"))
    name = table.index.name
    if name is None or name not in wanted:
        return table
    ids = table.index.to_frame()
    return pd.concat([ids.mask(ids == ""), table], axis=1)  # rows without an id are not one group


def label(table: pd.DataFrame, name: str) -> Hashable:
    """The column that the user means. A label that is a number may be typed as one."""
    for candidate in (name, specs.value(name)):
        if type(candidate) in (str, int, float) and candidate in table.columns:
            return candidate
    if (others := off_grid(table)).empty:
        raise ValueError(f"There is no column {name!r}, only curves. Give a file of lab values with --references.")
    raise specs.unknown(name, "column", map(str, others))


def off_grid(table: pd.DataFrame) -> pd.Index:
    """The columns that are not plainly part of a curve."""
    families = [family for family in label_families(table.columns) if len(family) >= LEAST_POINTS]
    return table.columns.delete([column for family in families for column in family])


def outcome(table: pd.DataFrame, name: str, is_class: bool) -> pd.Series:
    column = table[label(table, name)].rename(name)
    if is_class:
        return column.convert_dtypes().astype(object)  # so that the classes are 0 and 1, not 0.0 and 1.0
    if column.dtype.kind == "f":
        return column
    words = words_in(column)
    if words.empty:
        return column.astype(float)
    if column.nunique() == 2:
        advice = "For two classes, add --family binary."
    elif 2 * len(words) <= column.count():
        advice = "Correct or empty those cells, or leave the samples out."
    else:
        numeric = [other for other in off_grid(table) if table[other].dtype.kind == "f"]
        advice = f"The numeric columns are {listing(numeric, 12)}." if numeric else "No other lab column is numeric."
        advice += " To classify, add --family classes."
    raise ValueError(f"The target {name!r} is not numeric: {_where(words)}. {advice}")


def refuse_stray_words(table: pd.DataFrame, name: str) -> None:
    """One "<0.1" among measurements would make a category of each value."""
    column = table[label(table, name)]
    if has_stray_words(column):
        raise ValueError(
            f"The covariate {name!r} is not numeric: {_where(words_in(column))}. Correct those cells, or leave the "
            "samples out. If its values are levels, give it as --group."
        )


def _where(words: pd.Series) -> str:
    return f"it holds {listing(words.unique(), 3)} in rows {listing(words.index.unique(), 3)}"


def amounts(table: pd.DataFrame, name: str | None) -> pd.Series | float | None:
    """Exposures or weights: a column, or one number for every row."""
    if name is None:
        return None
    number = specs.value(name)
    return float(number) if type(number) in (int, float) else table[label(table, name)]


def refuse_exposure_of_classes(exposure: pd.Series | float | None) -> None:
    if exposure is not None:
        raise ValueError("--exposure does not apply to classes or to survival; it is for counts.")
