"""Split a CSV, TSV or TXT file into cells."""

import csv
import re
import unicodedata
from collections.abc import Iterator

import chardet
from clevercsv import Detector

from bayesfda.io.tables.cells import Cells
from bayesfda.io.tables.limits import MAX_CELLS, MAX_LINES, refuse_above

# A table of digits gives a detector little to go on, so it chooses among the common encodings only.
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "cp1251", "cp932", "gb18030")
DELIMITERS = [",", ";", "\t", "|", " "]
_SAMPLE_CHARACTERS = 30_000


def read_delimited(content: bytes) -> Cells:
    text = _decode(content)
    refuse_above(MAX_LINES, text.count("\n"), "lines")
    delimiter = _delimiter(text)
    if delimiter != " ":  # runs of spaces count once
        refuse_above(MAX_CELLS, text.count(delimiter), "cells or more")
    return Cells.from_rows(_rows(text, delimiter), likely_mark="," if delimiter == ";" else ".")


def _decode(content: bytes) -> str:
    encoding = chardet.detect(content, include_encodings=ENCODINGS, max_bytes=len(content) + 1)["encoding"]
    if encoding is None:
        raise ValueError("It is neither text nor an xlsx workbook. Save it as CSV or xlsx.")
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError:
        raise ValueError("Its text encoding is mixed or unknown. Save it as UTF-8.") from None
    text = text.replace("\0", "").rstrip("\x1a")  # padding and the end-of-file mark of old instruments
    return unicodedata.normalize("NFC", text).replace("\r\n", "\n").replace("\r", "\n")


def _delimiter(text: str) -> str:
    end = text.find("\n", _SAMPLE_CHARACTERS, 20 * _SAMPLE_CHARACTERS)
    sample = re.sub(" +", " ", text[: end if end > 0 else 20 * _SAMPLE_CHARACTERS])
    sample = re.sub(r" ?([,;\t|\n]) ?", r"\1", sample)  # padding is not a delimiter
    dialect = Detector().detect(sample, delimiters=DELIMITERS, method="consistency")
    if dialect is None:
        raise ValueError("Its columns cannot be told apart. Separate them with commas, semicolons or tabs.")
    return dialect.delimiter or ","  # a single column has none


def _rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    lines = (match[0] for match in re.finditer(r"[^\n]*\n|[^\n]+", text))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for row in reader:
            if reader.line_num > line and _swallowed_a_row(row, delimiter):
                raise ValueError(f"A quotation mark on line {line} is not closed.")
            if row:
                yield line, row
            line = reader.line_num + 1
    except csv.Error:
        raise ValueError(f"Line {line} has an unclosed quotation mark or an overlong cell.") from None


def _swallowed_a_row(row: list[str], delimiter: str) -> bool:
    """Whether a cell of several lines has enough delimiters to be rows of the table."""
    return any("\n" in cell and cell.count(delimiter) >= len(row) - 1 for cell in row)
