"""Split a CSV, TSV or TXT file into cells."""

import csv
import re
from collections.abc import Iterator
from itertools import chain

from bayesfda.io.tables.cells import SEPARATOR, Cells
from bayesfda.io.tables.layout import Layout
from bayesfda.io.tables.limits import MAX_LINES, refuse_above

DELIMITERS = "\t;|, "  # the earlier wins a tie
_NUMBER = r'"?[-+−]?\d*[.,]?\d+(?:[eE][-+]?\d+)?"?'
_OTHER_THAN_SPACE = re.compile(r"[\t;|]|(?<!\d),|,(?!\d)")
_SAMPLE_LINES = 40
_SAMPLE_CHARACTERS = 600  # of each line


def read_delimited(text: str, layout: Layout, delimiter: str | None = None) -> Cells:
    lines = text.split("\n", MAX_LINES + 1)
    refuse_above(MAX_LINES, len(lines) - 1, "lines or more")
    delimiter = delimiter or _delimiter(lines, layout)
    likely_mark = "," if delimiter == ";" else "."
    if delimiter == " " or '"' in text:
        return Cells.from_rows(dict(_rows(lines, delimiter)), layout.decimal, likely_mark)
    rows = {number: line for number, line in enumerate(lines, start=1) if line.strip(" ")}
    return Cells.from_rows(rows, layout.decimal, likely_mark, delimiter)


def _delimiter(lines: list[str], layout: Layout) -> str:
    sample = [line[-_SAMPLE_CHARACTERS:].strip(" ") for line in lines[:: 1 + len(lines) // _SAMPLE_LINES]]
    is_one_column = "," not in lines[0] and all(re.fullmatch(r"-?\d*(,\d+)?|NA", line) for line in sample[1:])
    if is_one_column and layout.orientation == "rows" and layout.header is None:
        return ";"  # lab values with decimal commas
    return max(DELIMITERS, key=lambda candidate: _fit(sample, candidate, layout.decimal))


def _fit(sample: list[str], delimiter: str, decimal: str | None) -> tuple[int, int]:
    """How many characters the delimiter makes into numbers, and how many lines it splits."""
    lines = [line for line in sample if delimiter in line and (delimiter != decimal or '"' in line)]
    if delimiter == " ":
        lines = [line for line in lines if not _OTHER_THAN_SPACE.search(line)]
    numbers = re.findall(rf"(?<![^{delimiter}\n]) *({_NUMBER}) *(?![^{delimiter}\n])", "\n".join(lines))
    has_header = " " in sample[0] and 2 * len(numbers) > len(lines)
    is_prose = delimiter == " " and len(numbers) <= len(lines) and not has_header
    return (0, 0) if is_prose else (sum(map(len, numbers)), len(lines))


def _rows(lines: list[str], delimiter: str) -> Iterator[tuple[int, str]]:
    """Each row with the number of its line."""
    numbered = enumerate(lines, start=1)
    for number, line in numbered:
        if delimiter == " ":
            line = " ".join(line.split())
        quoted, quote, rest = line.rpartition('"')
        if not line.strip(" "):
            continue
        if not quote:
            yield number, line.replace(delimiter, SEPARATOR)
        elif quoted.count('"') % 2:  # the numbers after a quoted id are split far faster without the csv module
            yield number, _unquoted([quoted + quote], number, delimiter) + rest.replace(delimiter, SEPARATOR)
        else:
            yield number, _unquoted(chain([line + "\n"], (more + "\n" for _, more in numbered)), number, delimiter)


def _unquoted(lines: Iterator[str] | list[str], number: int, delimiter: str) -> str:
    try:
        row = next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        raise ValueError(f"Line {number} has an unclosed quotation mark or an overlong cell.") from None
    if any("\n" in cell and cell.count(delimiter) >= len(row) - 1 for cell in row):  # it swallowed other rows
        raise ValueError(f"A quotation mark on line {number} is not closed.")
    return SEPARATOR.join(row)
