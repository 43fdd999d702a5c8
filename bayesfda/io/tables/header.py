"""Take labels from the rows of the header, and refuse rows that are not samples."""

import numpy as np

from bayesfda.arrays import Array
from bayesfda.inputs.labels import AXIS_NAME, ID_NAME
from bayesfda.io.tables.cells import Cells, Kind, Label
from bayesfda.io.tables.vocabulary import (
    DECLARATION,
    MIN_CURVE_POINTS,
    SUMMARY,
    UNIT,
    UNNAMED,
    is_evenly_spaced,
    is_monotone,
)
from bayesfda.messages import listing, warn


def split_header(table: Cells, above: list[str]) -> tuple[list[Label], Cells]:
    """One label a column, from one header row or two, and the rows of data."""
    labels = labels_of(table[0])
    body = table[1:]
    while len(body) > 1 and _declares_columns(body[0]):
        body = body[1:]
    if len(body) > 1 and (_holds_grid(labels, body) or _holds_words(body)):
        labels = _merge(labels, body)
        body = body[1:]
    if above:
        labels = [
            upper if label == "" or _is_unit(label) else label for upper, label in zip(above, labels, strict=True)
        ]
    if len(body) == 0:
        raise ValueError("It has a header but no rows of data.")
    _refuse_data_as_header(labels, body)
    _refuse_repeated_header(table[0], body)
    _refuse_summary(body)
    return labels, body


def labels_of(row: Cells) -> list[Label]:
    if (grouped := row.kinds == Kind.GROUPED).any():
        raise ValueError(f"The label {row.describe(grouped)} may have a thousands separator. Write it without one.")
    lost = row[row.kinds == Kind.MISSING]
    is_error = np.array([len(text) > 2 for text in lost.texts], bool)  # "Na" is sodium, and "-" is a unit
    if is_error.any() and (row.kinds == Kind.NUMBER).any():
        raise ValueError(f"The grid has {lost.describe(is_error)} in place of a position.")
    return row.labels


def _is_unit(label: Label) -> bool:
    return isinstance(label, str) and bool(UNIT.fullmatch(label))


def _declares_columns(row: Cells) -> bool:
    """Whether a row gives the columns' types or roles, such as "continuous" and "class"."""
    words = row[row.kinds != Kind.BLANK].texts
    return row.kinds.max() < Kind.NUMBER and 2 * sum(bool(DECLARATION.fullmatch(word)) for word in words) > len(words)


def _holds_grid(labels: list[Label], body: Cells) -> bool:
    """Whether the first row under the labels is the grid itself, as under "Absorbance" or "wl1"."""
    columns = np.flatnonzero(body[0].kinds == Kind.NUMBER)
    grid = body[0].numbers[columns]
    if not is_monotone(grid):
        return False
    if len({labels[column] for column in columns}) <= len(columns) / 2:
        return True
    corner = body[0][:1].texts[0]
    if any(name.fullmatch(corner) for name in (AXIS_NAME, ID_NAME)):
        return is_evenly_spaced(grid)
    return corner == "" and is_evenly_spaced(grid, tolerance=0.05) and not _within_data(grid, body[1:][:, columns])


def _holds_words(body: Cells) -> bool:
    """Whether the first row has units or words, and no numbers, where the rows below have numbers."""
    first = body[0].kinds
    numeric = (body[1:].kinds >= Kind.NUMBER).mean(axis=0) > 0.5
    worded = numeric & (first == Kind.TEXT)
    if (first >= Kind.NUMBER).any():
        return False
    if all(map(_is_unit, body[0][first != Kind.BLANK].texts)) or 2 * worded.sum() > numeric.sum():
        return True
    return bool(worded.any()) and (first[0] == Kind.BLANK or all(map(_is_unit, body[0][worded].texts)))


def _merge(upper: list[Label], body: Cells) -> list[Label]:
    """The row that tells more columns apart gives the labels, and the other fills its gaps."""
    lower = labels_of(body[0])
    has_grid = any(isinstance(label, float) for label in lower)
    if has_grid or len(set(lower) - {""}) > len(set(upper) - {""}):
        names_the_grid = has_grid and isinstance(lower[0], str) and AXIS_NAME.fullmatch(lower[0])
        lower[0] = upper[0] if names_the_grid else lower[0]
        return [high if low == "" or (high and _is_unit(low)) else low for high, low in zip(upper, lower, strict=True)]
    if lower[0] and not _is_unit(lower[0]):  # it could be a sample whose measurement failed
        row = body[0].describe(body[0].kinds != Kind.BLANK)
        warn(f"Took the row of {row} for a second header, as it has no numbers.")
    return [low if high == "" and not _is_unit(low) else high for high, low in zip(upper, lower, strict=True)]


def _within_data(values: Array, data: Cells) -> bool:
    """Whether most values are of a size with the numbers in their columns."""
    numbers = data.numbers
    numbers[np.isinf(numbers)] = np.nan
    low = np.fmin.reduce(numbers, axis=0)
    high = np.fmax.reduce(numbers, axis=0)
    margin = np.maximum(high - low, np.maximum(abs(low), abs(high)) / 2)
    return bool(np.mean((values >= low - margin) & (values <= high + margin)) > 0.5)


def _refuse_data_as_header(labels: list[Label], body: Cells) -> None:
    columns = [column for column, label in enumerate(labels) if isinstance(label, float)]
    grid = np.array([labels[column] for column in columns])
    if len(grid) == 0 or is_evenly_spaced(np.sort(grid)):
        return
    if len(labels) == 1:
        raise ValueError(f"Its one column starts with the number {grid[0]:g}. Add a header that names the column.")
    if not _within_data(grid, body[:, columns]):
        return
    numeric = (body.kinds >= Kind.NUMBER).any(axis=0)
    names = [
        label for label, has_numbers in zip(labels, numeric, strict=True) if has_numbers and isinstance(label, str)
    ]
    if not any(not UNNAMED.fullmatch(name) for name in names) and not ID_NAME.fullmatch(str(labels[0])):
        raise ValueError(f"Its first row looks like data ({listing(grid[:2])}, …). Add a header with the grid.")


def _refuse_repeated_header(header: Cells, body: Cells) -> None:
    """Where files were pasted together, a second row of wavelengths would pass for a spectrum."""
    numeric = header.kinds == Kind.NUMBER
    if numeric.sum() < MIN_CURVE_POINTS:
        return
    repeats = (body.kinds == header.kinds).all(axis=1) & (body[:, numeric].numbers == header[numeric].numbers).all(
        axis=1
    )
    if repeats.any():
        raise ValueError(f"The header is repeated at {body[repeats][0].describe(numeric)}. Delete that line.")


def _refuse_summary(body: Cells) -> None:
    """A row of totals or means would be fitted as one more sample."""
    last = body[-1]
    words = last[last.kinds == Kind.TEXT]
    is_summary = np.array([bool(SUMMARY.fullmatch(word)) for word in words.texts], bool)
    for column in np.flatnonzero(last.kinds == Kind.TEXT)[is_summary]:
        texts = body[:, column].texts
        if len(texts) > 2 and texts.count(texts[-1]) == 1:  # a class that is called "average" recurs
            raise ValueError(f"The row of {words.describe(is_summary)} is a summary, not a sample. Delete it.")
