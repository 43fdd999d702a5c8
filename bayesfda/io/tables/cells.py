"""A rectangle of cells, each known both as text and as a number, before any of them is taken for a label."""

import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayesfda.arrays import Array, row_blocks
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
    """A view on a file's cells, which can be sliced and transposed like an array."""

    numbers: Array  # NaN where a cell is not a number
    kinds: Array
    at: Array  # where each cell is in `strings`
    strings: pa.Array  # the whole file, row by row, padded to a rectangle
    stored_lines: Array  # for each of those rows, its line in the file
    stored_lengths: Array  # and how many cells it had before padding

    @classmethod
    def from_rows(
        cls, rows: dict[int, str], decimal: str | None, likely_mark: str = ".", separator: str = SEPARATOR
    ) -> Self:
        """Store rows by their lines. Without `decimal`, the mark is `likely_mark` unless a number shows another."""
        lengths = [row.count(separator) + 1 for row in rows.values()]
        width = max(lengths, default=0)
        refuse_above(MAX_COLUMNS, width, "columns")
        refuse_above(MAX_CELLS, width * len(rows), "cells or more")
        padded = [row + separator * (width - length) for row, length in zip(rows.values(), lengths, strict=True)]
        strings = _split(padded, separator, width)
        at = np.arange(len(strings), dtype=np.int32).reshape(len(rows), width)
        numbers = np.full(at.shape, np.nan)
        if at.size > _BATCH:
            _cast_plain_numbers(strings, numbers, decimal, likely_mark)
        kinds = np.full(at.shape, Kind.NUMBER, np.int8)
        rest = np.isnan(numbers)
        numbers[rest], kinds[rest] = _parse(strings.take(at[rest]), decimal, likely_mark)
        return cls(numbers, kinds, at, strings, np.fromiter(rows, int), np.array(lengths))

    def __len__(self) -> int:
        return len(self.at)

    def __getitem__(self, key: Any) -> Self:
        return type(self)(
            self.numbers[key], self.kinds[key], self.at[key], self.strings, self.stored_lines, self.stored_lengths
        )

    def transposed(self) -> Self:
        return replace(self, numbers=self.numbers.T, kinds=self.kinds.T, at=self.at.T)

    def with_words(self, where: Any) -> Self:
        copy = replace(self, numbers=self.numbers.copy(), kinds=self.kinds.copy())
        copy.numbers[where] = np.nan
        copy.kinds[where] = Kind.TEXT
        return copy

    def has(self, kind: Kind) -> Array:
        """Which cells are of this kind. A number in doubt is a number too."""
        return self.kinds >= kind.value if kind is Kind.NUMBER else self.kinds == kind.value

    def matches(self, pattern: re.Pattern[str] | str) -> Array:
        """Which cells are words that match this pattern in full."""
        found = self.has(Kind.TEXT)
        found[found.nonzero()] = list(map(bool, map(re.compile(pattern).fullmatch, self[found].texts)))
        return found

    @property
    def filled(self) -> Array:
        return self.kinds != Kind.BLANK.value

    @property
    def used(self) -> Array:
        """The columns that are not empty."""
        return np.flatnonzero(self.kinds.any(axis=0))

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
        """The line of the file that each cell is on."""
        return self.stored_lines[self.at // (len(self.strings) // len(self.stored_lines))]

    @property
    def lengths(self) -> Array:
        """How many cells each row had before padding."""
        return self.stored_lengths[np.searchsorted(self.stored_lines, self[:, 0].lines)]

    def describe(self, where: Array | list[int]) -> str:
        """Quote the first of the chosen cells, with its line in the file."""
        first = self[where][:1]
        return f"{first.texts[0][:60]!r} on line {first.lines[0]}"


def _on_all_cores[T](job: Callable[[slice], T], blocks: list[slice]) -> list[T]:
    """Arrow works without the interpreter's lock."""
    if len(blocks) < 2:
        return list(map(job, blocks))
    with ThreadPoolExecutor(pa.cpu_count()) as threads:
        return list(threads.map(job, blocks))


def _split(rows: list[str], separator: str, width: int) -> pa.Array:
    def split(block: slice) -> pa.Array:
        return pc.split_pattern(pa.array(rows[block], pa.string()), separator).values

    blocks = list(row_blocks(len(rows), width, at_least=1))
    return pa.chunked_array(_on_all_cores(split, blocks), pa.string()).combine_chunks()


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
    if is_grouped.any() and not decimal:  # "1,234" is a decimal if most other cells, such as "0,5", show that mark
        telling = plain.filter(is_number & ~is_grouped)
        shown = max(likely_mark + ".,", key=lambda each: _matches(telling, f"[{each}]").sum())
        kinds[is_grouped & ~(is_number & _matches(plain, f"[{shown}]"))] = Kind.GROUPED
    return values, kinds


def _cast_plain_numbers(strings: pa.Array, numbers: Array, decimal: str | None, likely_mark: str) -> None:
    """Spare `_parse` the bulk of a large table: the columns in which a middle row has no words, where they cast."""
    middle = len(numbers) // 2
    sample = strings.slice(middle * numbers.shape[1], numbers.shape[1])
    kinds = _parse(sample, decimal, likely_mark)[1]
    is_plain = np.tile(~np.isin(kinds, (Kind.TEXT, Kind.GROUPED)), (len(numbers), 1))
    is_plain[middle] = False  # so that it still shows the decimal mark
    if decimal == "," or _matches(sample.filter(kinds == Kind.NUMBER), ",").any():
        valid, offsets, letters = strings.buffers()
        swapped = pa.py_buffer(letters.to_pybytes().translate(_SWAPPED_MARKS))
        strings = pa.Array.from_buffers(strings.type, len(strings), [valid, offsets, swapped])

    def cast(batch: slice) -> None:
        chosen = is_plain.ravel()[batch]
        with suppress(pa.ArrowInvalid):
            numbers.ravel()[batch][chosen] = _cast(strings[batch].filter(chosen))

    _on_all_cores(cast, [slice(start, start + _BATCH) for start in range(0, len(strings), _BATCH)])


def _cast(strings: pa.Array) -> Array:
    try:
        return strings.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        is_gap = pc.is_in(strings, pa.array(["", "NA"]))
        return pc.if_else(is_gap, "nan", strings).cast(pa.float64()).to_numpy()
