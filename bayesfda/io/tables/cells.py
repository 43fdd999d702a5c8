"""A rectangle of cells, each known both as text and as a number, before any of them is taken for a label."""

from contextlib import suppress
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayesfda.arrays import Array
from bayesfda.io.tables.limits import MAX_CELLS, MAX_COLUMNS, refuse_above

type Label = str | float

SEPARATOR = "\x1f"  # between the cells of a row, whatever the file had there
_BATCH = 1 << 15
_PADDING = " \t\r\n\0\u00a0\u2009\u202f\u3000\ufeff"
_MISSING = r"^(?i:n/?a|n\.a\.|<na>|-?nan|null|#[a-z/0]+[!?]|#\w/\w\w?|#n[abv]|[-–—.?]|--)$"
_SWAPPED_MARKS = bytes.maketrans(b".,", b",.")


class Kind(IntEnum):
    BLANK = 0
    MISSING = 1  # "NA", "#DIV/0!"
    TEXT = 2
    NUMBER = 3
    GROUPED = 4  # "1,234.5", or "1,234" where nothing shows the comma to be a decimal mark


@dataclass(frozen=True)
class Cells:
    """A view on a file's cells. Slicing and transposing leave `strings` and `values` where they are."""

    strings: pa.Array
    values: Array
    at: Array  # (rows, columns) of indices into the two above
    kinds: Array  # (rows, columns)
    starts: Array  # the index of the first cell of each line
    line_numbers: Array

    @classmethod
    def from_rows(
        cls, rows: dict[int, str], decimal: str | None, likely_mark: str = ".", separator: str = SEPARATOR
    ) -> Self:
        """Store rows by their lines. Without `decimal`, the mark is `likely_mark` unless a number shows another."""
        split = pc.split_pattern(pa.array(["", *rows.values()], pa.string()), separator)  # cell 0 pads short rows
        strings = split.flatten()
        lengths = split.value_lengths().to_numpy()[1:]
        width = int(lengths.max(initial=0))
        refuse_above(MAX_COLUMNS, width, "columns")
        refuse_above(MAX_CELLS, width * len(rows), "cells or more")
        places = np.arange(width, dtype=np.int32)
        starts = split.offsets.to_numpy()[1:-1]
        at = starts[:, None] + places
        at[places >= lengths[:, None]] = 0
        values = np.full(len(strings), np.nan)
        if len(strings) > _BATCH:
            _cast_plain_numbers(strings, at, values, decimal, likely_mark)
        kinds = np.full(len(strings), Kind.NUMBER, np.int8)
        rest = np.flatnonzero(np.isnan(values))
        values[rest], kinds[rest] = _parse(strings.take(rest), decimal, likely_mark)
        return cls(strings, values, at, kinds[at], starts, np.fromiter(rows, int))

    def __len__(self) -> int:
        return len(self.at)

    def __getitem__(self, key: Any) -> Self:
        return type(self)(self.strings, self.values, self.at[key], self.kinds[key], self.starts, self.line_numbers)

    def transposed(self) -> Self:
        return replace(self, at=self.at.T, kinds=self.kinds.T)

    def has(self, kind: Kind) -> Array:
        """Which cells are of this kind. A number in doubt is a number too."""
        return self.kinds >= kind.value if kind is Kind.NUMBER else self.kinds == kind.value

    def matches(self, pattern: str) -> Array:
        """Which cells of one row or column hold this pattern."""
        return _matches(pc.utf8_trim(self.strings.take(self.at), _PADDING), pattern)

    @property
    def filled(self) -> Array:
        return self.kinds != Kind.BLANK.value

    @property
    def used(self) -> Array:
        """The columns that are not empty."""
        return np.flatnonzero(self.kinds.any(axis=0))

    @property
    def lengths(self) -> Array:
        """How many cells each row had before padding."""
        return self.at.shape[1] - (self.at[:, ::-1] > 0).argmax(axis=1)

    @property
    def numbers(self) -> Array:
        """NaN where a cell is not a number."""
        return self.values[self.at]

    @property
    def texts(self) -> list[str]:
        """The text of one row or column."""
        return pc.utf8_trim(self.strings.take(self.at), _PADDING).to_pylist() if len(self) else []

    @property
    def labels(self) -> list[Label]:
        """One row or column, with plain numbers as floats."""
        labels = self.numbers.astype(object)
        is_word = ~np.isfinite(self.numbers)
        labels[is_word] = self[is_word].texts
        return labels.tolist()

    @property
    def lines(self) -> Array:
        return self.line_numbers[np.searchsorted(self.starts, self.at, side="right") - 1]

    def describe(self, where: Array) -> str:
        """Quote the first of the chosen cells, with its line in the file."""
        first = self[where][:1]
        return f"{first.texts[0][:60]!r} on line {first.lines[0]}"


def _matches(strings: pa.Array, pattern: str) -> Array:
    return pc.match_substring_regex(strings, pattern).to_numpy(zero_copy_only=False)


def _parse(strings: pa.Array, decimal: str | None, likely_mark: str) -> tuple[Array, Array]:
    """The value and the kind of each cell."""
    plain = pc.utf8_trim(strings, _PADDING)
    if (full_width := _matches(plain, "^[０-９．－]+$")).any():
        plain = pc.if_else(full_width, pc.utf8_normalize(plain, "NFKC"), plain)
    mark = f"[{decimal or '.,'}]"
    separator = "[" + ".,' \u00a0\u202f".replace(decimal or "no mark", "") + "]"
    is_grouped = _matches(plain, rf"^[-+−]?[1-9]\d{{0,2}}({separator}\d{{3}})+({mark}\d+)?$")
    if decimal:
        plain = pc.if_else(is_grouped, pc.replace_substring_regex(plain, separator, ""), plain)
    is_number = _matches(plain, rf"^[-+−]?((\d+{mark}?\d*|{mark}\d+)([eE][-+−]?\d+)?|(?i:inf|infinity))$")
    values = np.full(len(plain), np.nan)
    standard = pc.replace_substring(pc.replace_substring(plain.filter(is_number), ",", "."), "−", "-")
    values[is_number] = standard.cast(pa.float64()).to_numpy()
    kinds = np.where(is_number, Kind.NUMBER, Kind.TEXT).astype(np.int8)
    kinds[_matches(plain, _MISSING)] = Kind.MISSING
    kinds[_matches(plain, "^([-=_]{3,})?$")] = Kind.BLANK  # or a ruled line
    if is_grouped.any() and not decimal:  # "1,234" is a decimal if another cell, such as "0,5", shows that mark
        shown = "".join(each for each in ".," if _matches(plain.filter(is_number & ~is_grouped), f"[{each}]").any())
        kinds[is_grouped & ~(is_number & _matches(plain, f"[{shown or likely_mark}]"))] = Kind.GROUPED
    return values, kinds


def _cast_plain_numbers(strings: pa.Array, at: Array, values: Array, decimal: str | None, likely_mark: str) -> None:
    """Spare `_parse` the bulk of a large table: the columns in which a middle row has no words, where they cast."""
    middle = at[len(at) // 2]
    sample = strings.take(middle)
    kinds = _parse(sample, decimal, likely_mark)[1]
    is_plain = pc.and_(pc.not_equal(strings, ""), pc.not_equal(strings, "NA")).to_numpy(zero_copy_only=False)
    is_plain[at[:, np.isin(kinds, (Kind.TEXT, Kind.GROUPED))]] = False
    is_plain[middle] = False  # so that it still shows the decimal mark
    if decimal == "," or _matches(sample.filter(kinds == Kind.NUMBER), ",").any():
        valid, offsets, letters = strings.buffers()
        swapped = pa.py_buffer(letters.to_pybytes().translate(_SWAPPED_MARKS))
        strings = pa.Array.from_buffers(strings.type, len(strings), [valid, offsets, swapped])
    for start in range(0, len(strings), _BATCH):
        batch = slice(start, start + _BATCH)
        with suppress(pa.ArrowInvalid):
            values[batch][is_plain[batch]] = strings[batch].filter(is_plain[batch]).cast(pa.float64()).to_numpy()
