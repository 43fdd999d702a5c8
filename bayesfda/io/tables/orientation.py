"""Tell whether a table has one row a sample, or one column a sample with the grid down the first."""

import numpy as np

from bayesfda.arrays import Array
from bayesfda.inputs.labels import AXIS_NAME, ID_NAME, parse_label
from bayesfda.io.tables.cells import Cells, Kind, Label
from bayesfda.io.tables.header import labels_of
from bayesfda.io.tables.vocabulary import (
    MIN_CURVE_POINTS,
    SAMPLE_PREFIX,
    UNIT,
    UNNAMED,
    curve_families,
    is_counter,
    is_evenly_spaced,
    is_monotone,
    is_steady,
    prefix_of,
)
from bayesfda.messages import listing, warn


def with_grid_first(table: Cells) -> Cells:
    """If the only grid runs down a column that says so, put it first and set aside columns that are not samples."""
    labels = table[0].labels
    axes = [column for column, label in enumerate(labels) if AXIS_NAME.fullmatch(str(label))]
    if len(axes) != 1 or any(ID_NAME.fullmatch(str(label)) for label in labels):
        return table
    body = table[1:][table[1:, axes[0]].kinds >= Kind.NUMBER]
    if len(body) < MIN_CURVE_POINTS or 2 * len(np.unique(body[:, axes[0]].numbers)) <= len(body):
        return table
    for family in curve_families(labels):  # numbers along the top are a grid, unless they only number the samples
        names_samples = SAMPLE_PREFIX.fullmatch(prefix_of(labels[min(family)]))
        if not names_samples and not (is_monotone(body[:, axes[0]].numbers) and _runs_down(body[:, list(family)])):
            return table
    is_note = (body.kinds == Kind.TEXT).any(axis=0) & (body.kinds < Kind.NUMBER).all(axis=0)
    if is_note.any():
        warn(f"Skipped the text in {listing(table[0][is_note].labels)}, as samples are in columns.")
    skipped = {axes[0], *np.flatnonzero(is_note)}
    if is_counter(body[:, 0].numbers):  # row or pixel numbers
        skipped.add(0)
    return table[:, axes + [column for column in range(len(labels)) if column not in skipped]]


def _runs_down(block: Cells) -> bool:
    """Whether the values are far smoother down the columns than along the rows, the means of both aside."""
    values = block.numbers
    values = values[np.isfinite(values).all(axis=1)]
    if len(values) < MIN_CURVE_POINTS:
        return False
    values = values - values.mean(axis=0)
    values = values - values.mean(axis=1, keepdims=True)
    down, across = (np.abs(np.diff(values, axis=axis)).mean() for axis in (0, 1))
    return bool(2 * down < across)


def has_samples_in_columns(table: Cells) -> bool:
    down = _grid_down(table)
    if down is None:
        return False
    corner, *header = table[0].labels
    family = next(iter(curve_families(header)), {})
    across = np.array(list(family.values()))
    prefix = prefix_of(header[min(family)]) if family else ""
    names_samples = bool(SAMPLE_PREFIX.fullmatch(prefix))
    has_grid_across = bool(family) and not names_samples and is_monotone(across)

    if isinstance(corner, float):  # no header at all, or a header of numbers alone
        return is_steady(np.append(corner, down)) and not is_evenly_spaced(table[0].numbers)
    if AXIS_NAME.fullmatch(corner) or _has_named_axis(table):  # but the corner can also name a grid along the top
        is_grid_on_top = has_grid_across and not prefix and not is_counter(across)
        return not (is_grid_on_top and (is_counter(down) or not is_monotone(down)))
    if names_samples:
        return is_evenly_spaced(down) or (is_monotone(down) and bool(UNNAMED.fullmatch(corner)))
    if not is_steady(down) or is_counter(down):
        return False
    if ID_NAME.fullmatch(corner):
        return not has_grid_across and bool((down % 1).any() or _has_lab_rows(table))
    if not has_grid_across:
        return not family or len(down) > len(header) or not is_counter(across)
    if UNNAMED.fullmatch(corner) and len(family) == len(header) and is_counter(across):
        if AXIS_NAME.fullmatch(prefix):
            return False
        raise ValueError(
            "Both the first row and the first column could be the grid. "
            "Head the first column 'wavelength' if it is the grid, or 'id' if it holds sample ids."
        )
    return False


def _grid_down(table: Cells) -> Array | None:
    """The positions in the first column, if few repeat and they have numbers beside them."""
    if table.at.shape[1] < 2:
        return None
    first = table[1:, 0]
    rows = np.flatnonzero(first.kinds >= Kind.NUMBER)
    positions = first.numbers[rows]
    if not len(rows) and _is_grid_label(first[-1:].texts):
        family = next(iter(curve_families(first.texts)), {})
        rows = np.array(list(family), int)
        positions = np.array(list(family.values()))
    if len(positions) < MIN_CURVE_POINTS or 2 * len(np.unique(positions)) <= len(first):  # as in long format
        return None
    has_text_column = ((table[1:, 1:][rows].kinds == Kind.TEXT).mean(axis=0) > 0.5).any()
    return None if has_text_column else positions


def _is_grid_label(texts: list[str]) -> bool:
    """Whether the text is like "wl900" or "900 nm", and unlike the id "S900"."""
    parsed = parse_label(texts[0]) if texts else None
    return parsed is not None and any(AXIS_NAME.fullmatch(part) for part in (parsed.prefix, parsed.unit))


def _has_named_axis(table: Cells) -> bool:
    first = table[1:, 0]
    words = first[first.kinds == Kind.TEXT]
    return _is_grid_label(first[-1:].texts) or any(map(AXIS_NAME.fullmatch, words[-1:].texts))


def _has_lab_rows(table: Cells) -> bool:
    """Whether the first column starts with a name such as "fat" before its numbers."""
    return bool(table[1, 0].kinds == Kind.TEXT)


def transpose(table: Cells) -> tuple[list[Label], Cells]:
    """Labels and rows of data for a table with samples in columns. Its header, if any, becomes the ids."""
    first = table[:, 0]
    has_numbers = (table[:, 1:].kinds >= Kind.NUMBER).any(axis=1)
    # A second header row, such as "nm, absorbance, absorbance", holds nothing about the samples.
    keep = np.ones(len(table), bool)
    for row in np.flatnonzero(~has_numbers & (first.kinds < Kind.NUMBER)):
        name = first[row : row + 1].texts[0]
        keep[row] = row == 0 or not (name == "" or UNIT.fullmatch(name) or AXIS_NAME.fullmatch(name))
    if any(AXIS_NAME.fullmatch(text) for row in (0, 1) for text in table[row][1:].texts):
        raise ValueError(
            "It has more than one column of wavelengths. Keep the first, with one column a sample after it."
        )
    labels = labels_of(first[keep])
    if isinstance(labels[0], str) and not ID_NAME.fullmatch(labels[0]):
        labels[0] = ""
    return labels, table[keep][:, 1:].transposed()
