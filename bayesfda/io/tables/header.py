"""Take labels from the rows of the header, and refuse rows that are not samples."""

import re
from string import ascii_uppercase

import numpy as np

from bayesfda.arrays import Array
from bayesfda.inputs.labels import AXIS_NAME, ID_NAME
from bayesfda.io.tables.cells import Cells, Kind, Label
from bayesfda.io.tables.vocabulary import (
    LEAST_DRIFTING,
    MIN_CURVE_POINTS,
    SUMMARY,
    UNIT,
    UNNAMED,
    is_counter,
    is_evenly_spaced,
    is_ordered,
    is_steady,
)
from bayesfda.messages import listing, warn
from bayesfda.options import Option

_NM_PER_CM = 1e7  # the product of a wavelength and its wavenumber
_ROWS_SEEN = 200  # enough to show what the data are like


def split_header(table: Cells, header: int | str | None) -> tuple[list[Label], Cells]:
    """One label a column, from one header row or several, and the rows of data."""
    if header == "none":
        is_numeric = table.has(Kind.NUMBER).any(axis=0)
        points = np.cumsum(is_numeric, dtype=float).tolist()
        return _lettered([point if numeric else "" for point, numeric in zip(points, is_numeric, strict=True)], table)
    labels = labels_of(table[0])
    if commented := re.fullmatch(r"# ?(\d+\.?\d*)", str(labels[0])):  # as NumPy writes a header
        labels[0] = float(commented[1])
    body = table[1:]
    while len(body) > 1 and (_holds_grid(labels, body[:_ROWS_SEEN]) or _holds_words(body[:_ROWS_SEEN])):
        labels = _merge(labels, labels_of(body[0])) if header is None else labels
        body = body[1:]
    if len(body) == 0:
        raise ValueError("It has a header but no rows of data.")
    if header is None:
        _refuse_data_as_header(labels, body[:_ROWS_SEEN])
    _refuse_other_rows(table[0], body)
    return _lettered(labels, body) if labels[:2] == ["", ""] else (labels, body)


def labels_of(row: Cells) -> list[Label]:
    if (grouped := row.has(Kind.GROUPED)).any():
        raise ValueError(f"The label {row.describe(grouped)} may have a thousands separator. {decimal_advice()}")
    lost = row[row.has(Kind.MISSING)]
    is_error = np.array([len(text) > 2 for text in lost.texts], bool)  # "Na" is sodium, and "-" is a unit
    if is_error.any() and row.has(Kind.NUMBER).any():
        raise ValueError(f"The grid has {lost.describe(is_error)} in place of a position.")
    return row.labels


def decimal_advice() -> str:
    return f"Save the numbers without one, or give the decimal mark with {Option.DECIMAL}'.' or {Option.DECIMAL}','."


def _lettered(labels: list[Label], body: Cells) -> tuple[list[Label], Cells]:
    """Name unlabelled columns, such as a map's coordinates, as a spreadsheet does. Text in the first is ids."""
    for column, letter in enumerate(ascii_uppercase[: len(labels)]):
        if labels[column] == "" and (column > 0 or not body[:, 0].has(Kind.TEXT).any()):
            labels[column] = f"column {letter}"
    return labels, body


def _is_unit(label: Label) -> bool:
    return isinstance(label, str) and bool(UNIT.fullmatch(label))


def _holds_grid(labels: list[Label], body: Cells) -> bool:
    """Whether the first row is a grid: under "Absorbance" or "wl1", or the same grid in another unit."""
    columns = np.flatnonzero(body[0].has(Kind.NUMBER))
    grid = body[0, columns].numbers
    above = [labels[column] for column in columns]
    positions = np.array([label if isinstance(label, float) else np.nan for label in above])
    if 2 * np.isclose(grid * positions, _NM_PER_CM, rtol=0.01).sum() > max(len(grid), MIN_CURVE_POINTS):
        return True
    if not is_ordered(grid):
        return False
    corner = body[0, :1].texts[0]
    if len(set(above)) <= len(above) / 2 or AXIS_NAME.fullmatch(corner):
        return True
    if corner == "" or (is_counter(positions) and len(grid) >= LEAST_DRIFTING):
        return is_steady(grid) and not within_data(grid, body[1:, columns])
    return bool(ID_NAME.fullmatch(corner)) and is_evenly_spaced(grid)


def _holds_words(body: Cells) -> bool:
    """Whether the first row has units or words, and no numbers, where the rows below have numbers."""
    row = body[0]
    if row.has(Kind.NUMBER).any():
        return False
    below = row[body[1:].has(Kind.NUMBER).mean(axis=0) > 0.5]
    words = below[below.has(Kind.TEXT)]
    has_dashes = set(row[row.filled].texts) == {"-"} and len(below) > 0
    has_units = len(words) > 0 and (not row[0].filled or words.matches(UNIT).all())
    has_words = 2 * len(words) > max(len(below), 2) and not words.matches("[<>].*").any()
    is_sure = has_units or not row[0].filled or row[:1].matches(UNIT) or row[:1].matches(ID_NAME)
    if (has_words or has_dashes) and not is_sure:  # it could be a sample whose measurement failed
        warn(f"Took the row of {row.describe(row.filled)} for a second header, as it has no numbers.")
    return bool(has_dashes or has_units or has_words)


def _merge(upper: list[Label], lower: list[Label]) -> list[Label]:
    """The row that tells more columns apart, or has the more precise grid, gives the labels. The other fills gaps."""
    if _detail(lower) <= _detail(upper):
        return [low if high == "" and not _is_unit(low) else high for high, low in zip(upper, lower, strict=True)]
    if _detail(lower)[0] and (AXIS_NAME.fullmatch(str(lower[0])) or ID_NAME.fullmatch(str(upper[0]))):
        lower[0] = ""
    return [high if low == "" or (high and _is_unit(low)) else low for high, low in zip(upper, lower, strict=True)]


def _detail(labels: list[Label]) -> tuple[int, int]:
    grid = {f"{label:g}" for label in labels if isinstance(label, float)}
    return len(grid), sum(map(len, grid)) or len(set(labels) - {""})


def within_data(values: Array, data: Cells) -> bool:
    """Whether most values are of a size with the numbers in their columns."""
    numbers = np.where(np.isinf(data.numbers), np.nan, data.numbers)
    low = np.fmin.reduce(numbers, axis=0)
    high = np.fmax.reduce(numbers, axis=0)
    margin = np.maximum(high - low, np.maximum(abs(low), abs(high)) / 2)
    return bool(np.mean((values >= low - margin) & (values <= high + margin)) > 0.5)


def _refuse_data_as_header(labels: list[Label], body: Cells) -> None:
    columns = [column for column, label in enumerate(labels) if isinstance(label, float)]
    grid = np.array([labels[column] for column in columns])
    if len(grid) == 0 or is_evenly_spaced(np.sort(grid)) or ID_NAME.fullmatch(str(labels[0])):
        return
    advice = f"or set {Option.HEADER}'none', or give the header's line with {Option.HEADER}N."
    if len(labels) == 1:
        raise ValueError(f"Its one column starts with the number {grid[0]:g}. Add a header that names it, {advice}")
    named = [labels[column] for column in np.flatnonzero(body.has(Kind.NUMBER).any(axis=0))]
    has_names = any(isinstance(label, str) and not UNNAMED.fullmatch(label) for label in named)
    turned = f"If the grid runs down a column, set {Option.ORIENTATION}'columns'."
    if not has_names and within_data(grid, body[:, columns]):
        raise ValueError(f"Its first row looks like data ({listing(grid[:2])}, …). Add a header, {advice} {turned}")


def _refuse_other_rows(header: Cells, body: Cells) -> None:
    """A second row of wavelengths, where files were pasted together, or of totals would be fitted as a sample."""
    if (numeric := header.has(Kind.NUMBER)).sum() >= MIN_CURVE_POINTS:
        start = numeric.argmax()
        alike = body[body[:, start].numbers == header[start].numbers]
        repeats = ((alike.kinds == header.kinds) & ((alike.numbers == header.numbers) | ~numeric)).all(axis=1)
        if repeats.any():
            raise ValueError(f"The header is repeated at {alike[:, start].describe(repeats)}. Delete that line.")
    for column in np.flatnonzero(body[-1].matches(SUMMARY)):
        texts = body[:, column].texts
        if len(body) > 2 and texts.count(texts[-1]) == 1:  # a class that is called "average" recurs
            raise ValueError(f"The row of {body[:, column].describe([-1])} is a summary, not a sample. Delete it.")
