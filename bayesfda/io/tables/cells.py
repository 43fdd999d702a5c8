"""A rectangle of cells, each known both as text and as a number, before any of them is taken for a label."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayesfda.arrays import Array
from bayesfda.io.tables.limits import MAX_CELLS, MAX_COLUMNS, refuse_above

type Label = str | float
type Selection = int | slice | Sequence[int] | Array

_BATCH = 200_000  # cells held as Python strings at one time
_PADDING = " \t\r\n\0\u00a0\u2009\u202f\u3000\ufeff"
_NUMBER = r"^[-+−]?((\d+[.,]?\d*|[.,]\d+)([eE][-+−]?\d+)?|(?i:inf|infinity))$"
_MISSING = r"^(?i:n/?a|n\.a\.|<na>|-?nan|null|#[a-z/0]+[!?]?|[-–—.?]|--)$"
_GROUPED = r"^[-+−]?[1-9]\d{0,2}([.,' \x{a0}\x{202f}]\d{3})+([.,]\d+)?$"  # could hold a thousands separator


class Kind(IntEnum):
    BLANK = 0
    MISSING = 1  # "NA", "#DIV/0!"
    TEXT = 2
    NUMBER = 3
    GROUPED = 4  # "1,234.5", or "1,234" where nothing shows the comma to be a decimal mark


@dataclass(frozen=True)
class Cells:
    """A view on a file's cells. Slicing and transposing rearrange `at`, and leave the contents where they are."""

    strings: pa.Array
    all_numbers: Array
    all_kinds: Array
    at: Array  # (rows, columns) of indices into the three above
    lines: Array  # the line of the file that each stored row came from
    lengths: Array  # the number of cells each stored row had before padding
    anchors: Array | None = None  # in a workbook, for each stored cell, the first of the cells merged with it

    @classmethod
    def from_rows(cls, rows: Iterable[tuple[int, list[str]]], likely_mark: str, typed: Array | None = None) -> Self:
        """Store numbered rows. `likely_mark` is the decimal mark to assume if no number shows it.

        `typed` marks the cells that a workbook holds as numbers, to which no doubt about marks applies.
        """
        lines = []
        lengths = []
        batches = []
        width = 0
        batch: list[str] = [""]  # cell 0 pads short rows
        for line, row in rows:
            lines.append(line)
            lengths.append(len(row))
            width = max(width, len(row))
            refuse_above(MAX_COLUMNS, width, "columns")
            refuse_above(MAX_CELLS, width * len(lines), "cells or more")
            batch += row
            if len(batch) >= _BATCH:
                batches.append(_parse(batch))
                batch = []
        strings, numbers, kinds = zip(*batches, _parse(batch), strict=True)
        present = np.arange(width) < np.array(lengths)[:, None]
        at = np.zeros(present.shape, np.int32)
        at[present] = np.arange(1, sum(lengths) + 1, dtype=np.int32)
        text = pa.concat_arrays(strings)
        all_numbers = np.concatenate(numbers)
        all_kinds = np.concatenate(kinds)
        is_written = np.ones(len(text), bool)
        if typed is not None:
            is_written[at[typed]] = False
            all_kinds[~is_written & (all_kinds == Kind.GROUPED)] = Kind.NUMBER
        _settle_decimal_mark(text, all_numbers, all_kinds, is_written, likely_mark)
        return cls(text, all_numbers, all_kinds, at, np.array(lines), np.array(lengths))

    def __len__(self) -> int:
        return len(self.at)

    def __getitem__(self, key: Selection | tuple[Selection, Selection]) -> Self:
        return replace(self, at=self.at[key])

    def transposed(self) -> Self:
        return replace(self, at=self.at.T)

    @property
    def continued(self) -> Array:
        """Which cells are merged with the one above."""
        continued = np.zeros(self.at.shape, bool)
        if self.anchors is not None:
            anchors = self.anchors[self.at]
            continued[1:] = anchors[1:] == anchors[:-1]
        return continued

    def filled_down(self) -> Self:
        """A cell that is merged over several rows holds for each of them."""
        if self.anchors is None:
            return self
        rows = np.where(self.continued, 0, np.arange(len(self))[:, None])
        return replace(self, at=np.take_along_axis(self.at, np.maximum.accumulate(rows), axis=0))

    @property
    def kinds(self) -> Array:
        return self.all_kinds[self.at]

    @property
    def numbers(self) -> Array:
        """NaN where a cell is not a number."""
        return self.all_numbers[self.at]

    @property
    def texts(self) -> list[str]:
        """The text of one row or column."""
        return self.strings.take(self.at).to_pylist()

    @property
    def labels(self) -> list[Label]:
        """One row or column, with plain numbers as floats."""
        return [float(x) if np.isfinite(x) else text for text, x in zip(self.texts, self.numbers, strict=True)]

    @property
    def stored_rows(self) -> Array:
        return np.searchsorted(np.cumsum(self.lengths), self.at)

    def describe(self, where: Array) -> str:
        """Quote the first of the chosen cells, with its line in the file."""
        first = self[where][:1]
        return f"{first.texts[0][:60]!r} on line {self.lines[first.stored_rows[0]]}"


def _matches(strings: pa.Array, pattern: str) -> Array:
    return pc.match_substring_regex(strings, pattern).to_numpy(zero_copy_only=False)


def _parse(batch: list[str]) -> tuple[pa.Array, Array, Array]:
    """Strip and classify cells, and read numbers with either decimal mark."""
    strings = pc.utf8_trim(pa.array(batch, pa.string()), _PADDING)
    plain = strings
    if (full_width := _matches(strings, "^[０-９．－]+$")).any():
        plain = pc.if_else(full_width, pc.utf8_normalize(strings, "NFKC"), strings)
    is_number = _matches(plain, _NUMBER)
    numbers = np.full(len(batch), np.nan)
    standard = pc.replace_substring(pc.replace_substring(plain.filter(is_number), ",", "."), "−", "-")
    numbers[is_number] = standard.cast(pa.float64()).to_numpy()
    others = strings.filter(~is_number)
    kinds = np.full(len(batch), Kind.NUMBER, np.int8)
    kinds[~is_number] = np.select(
        [_matches(others, "^$"), _matches(others, _MISSING)], [Kind.BLANK, Kind.MISSING], Kind.TEXT
    )
    kinds[_matches(strings, _GROUPED)] = Kind.GROUPED
    return strings, numbers, kinds


def _settle_decimal_mark(strings: pa.Array, numbers: Array, kinds: Array, is_written: Array, likely_mark: str) -> None:
    """Accept "1,234" as a decimal if another cell, such as "0,5", shows the comma to be a decimal mark."""
    doubtful = (kinds == Kind.GROUPED) & ~np.isnan(numbers)
    if not doubtful.any():
        return
    certain = is_written & (kinds == Kind.NUMBER)
    holds = {mark: pc.match_substring(strings, mark).to_numpy(zero_copy_only=False) for mark in ".,"}
    shown = "".join(mark for mark in holds if (holds[mark] & certain).any())
    for mark in shown or likely_mark:
        kinds[doubtful & holds[mark]] = Kind.NUMBER
