"""Take the cells of the table in an xlsx workbook."""

import re
import unicodedata
import zipfile
import zlib
from collections import Counter
from datetime import date, datetime, time, timedelta
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from bayesfda.io.tables.cells import SEPARATOR, Cells, Kind
from bayesfda.io.tables.layout import Layout
from bayesfda.io.tables.limits import MAX_CELLS, MAX_UNPACKED_BYTES, refuse_above
from bayesfda.messages import listing, warn
from bayesfda.options import Option

_FILLED_CELL = re.compile(rb""" r=["']([A-Z]{1,3})(\d{1,9})["'][^<>/]*>""")
_CHUNK_BYTES = 1 << 22
_NUMBERS_IN_A_TABLE = 10  # a sheet with fewer holds notes
_DAY_ZERO = pd.Timestamp(1899, 12, 31)  # of a spreadsheet's calendar


def read_workbook(content: bytes, layout: Layout) -> dict[str, Cells]:
    """The sheets that were asked for, or else the visible one with the most numbers."""
    try:
        _refuse_huge(content)
        book = CalamineWorkbook.from_filelike(BytesIO(content))
        states = {sheet.name: sheet.visible for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet}
        if absent := [name for name in layout.sheets if name not in states]:
            raise ValueError(f"It has no sheet {listing(absent)}. Its sheets are {listing(states, 20)}.")
        names = layout.sheets or [name for name in states if states[name] == SheetVisibleEnum.Visible]
        sheets = {name: _cells(book.get_sheet_by_name(name, load_merged_cells=True), layout) for name in names}
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        raise ValueError("It is not an xlsx workbook, or it is damaged.") from None
    if layout.sheets:
        return sheets
    numbers = {name: cells.has(Kind.NUMBER).sum() for name, cells in sheets.items()}
    if (hidden := [name for name in states if name not in names]) and not any(numbers.values()):
        raise ValueError(f"No visible sheet has numbers. Unhide the one to read, from {listing(hidden)}.")
    if not sheets:
        raise ValueError("It has no worksheet.")
    chosen = max(numbers, key=numbers.__getitem__)
    if unread := [name for name in names if name != chosen and numbers[name] >= _NUMBERS_IN_A_TABLE]:
        advice = f"Choose with {Option.SHEET}NAME, or write the path as book.xlsx:NAME."
        warn(f"Read sheet {chosen!r}, which has the most numbers, and not {listing(unread)}. {advice}")
    return {chosen: sheets[chosen]}


def _refuse_huge(content: bytes) -> None:
    """Sheets are loaded as full rectangles, so one stray cell in a far corner could take all memory."""
    with zipfile.ZipFile(BytesIO(content)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise zipfile.BadZipFile
        refuse_above(MAX_UNPACKED_BYTES, sum(part.file_size for part in archive.infolist()), "bytes when unpacked")
        cells = 0
        for name in archive.namelist():
            if "worksheets/" not in name:
                continue
            height = width = 0
            with archive.open(name) as part:
                while chunk := part.read(_CHUNK_BYTES):
                    addresses = _FILLED_CELL.findall(chunk)
                    height = max([height, *map(int, {row for _, row in addresses})])
                    width = max([width, *map(_column_number, {column for column, _ in addresses})])
                    refuse_above(MAX_CELLS, cells + height * width, "cells or more, counting the empty ones")
            cells += height * width


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def _cells(sheet: CalamineSheet, layout: Layout) -> Cells:
    rows = sheet.to_python(skip_empty_area=False)
    _fill_merged(rows, sheet)
    if any(time in map(type, row) for row in rows):
        rows = [list(map(_past_midnight, row)) for row in rows]
    texts = {line: SEPARATOR.join(map(_text, row)) for line, row in enumerate(rows, start=1)}
    cells = Cells.from_rows(texts, layout.decimal)
    typed = np.array([[value if type(value) in (int, float) else np.nan for value in row] for row in rows], ndmin=2)
    is_typed = np.nonzero(~np.isnan(typed))  # no doubt about decimal marks applies to these
    cells.numbers[is_typed] = typed[is_typed]
    cells.kinds[is_typed] = Kind.NUMBER
    return cells


def _fill_merged(rows: list[list[Any]], sheet: CalamineSheet) -> None:
    """A cell that is merged over several samples holds for each. A title, or one number across a curve, does not."""
    ranges = sheet.merged_cell_ranges or []
    in_row = Counter(top for (top, left), (_, right) in ranges if right > left)
    _, first_column = sheet.start or (0, 0)
    for (top, left), (bottom, right) in ranges:
        block = [row for row in rows[top : bottom + 1] if left < len(row)]
        for row in block:
            is_across = left > first_column and (type(block[0][left]) is str or in_row[top] > 1)
            columns = slice(left, right + 1 if is_across else left + 1)
            row[columns] = [block[0][left]] * len(row[columns])


def _past_midnight(value: Any) -> Any:
    """Among times of day, 24:00 and later come as dates in January 1900."""
    if isinstance(value, date) and (value.year, value.month) == (1900, 1):
        return (pd.Timestamp(value) - _DAY_ZERO).to_pytimedelta()
    return value


def _text(value: object) -> str:
    """A cell as it would be typed, so that workbooks and text files are read by the same rules."""
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, timedelta):
        return _duration(value)
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return unicodedata.normalize("NFC", str(value)).replace(SEPARATOR, " ")


def _duration(length: timedelta) -> str:
    """As a spreadsheet shows it: "36:00:00"."""
    hours, rest = divmod(abs(length), timedelta(hours=1))
    return f"{'-' if length < timedelta() else ''}{hours:02}{str(rest).removeprefix('0')}"
