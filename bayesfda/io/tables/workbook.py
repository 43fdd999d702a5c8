"""Take the cells of the table in an xlsx workbook."""

import re
import unicodedata
import zipfile
import zlib
from datetime import datetime, time
from io import BytesIO

import numpy as np
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum

from bayesfda.io.tables.cells import Cells, Kind
from bayesfda.io.tables.limits import MAX_CELLS, MAX_UNPACKED_BYTES, refuse_above
from bayesfda.messages import listing, warn

_FILLED_CELL = re.compile(rb""" r=["']([A-Z]{1,3})(\d{1,9})["'][^<>/]*>""")
_CHUNK_BYTES = 1 << 22
_NUMBERS_IN_A_TABLE = 10  # a sheet with fewer holds notes


def read_workbook(content: bytes) -> Cells:
    """The sheet with the most numbers."""
    try:
        _refuse_huge(content)
        book = CalamineWorkbook.from_filelike(BytesIO(content))
        names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        sheets = {name: _cells(book.get_sheet_by_name(name, load_merged_cells=False)) for name in names}
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        raise ValueError("It is not an xlsx workbook, or it is damaged.") from None
    if not sheets:
        raise ValueError("It has no worksheet.")
    numbers = {name: np.count_nonzero(cells.kinds == Kind.NUMBER) for name, cells in sheets.items()}
    chosen = max(numbers, key=numbers.__getitem__)
    if unread := [name for name in names if name != chosen and numbers[name] >= _NUMBERS_IN_A_TABLE]:
        warn(f"Read sheet {chosen!r}, which has the most numbers, and not {listing(unread)}.")
    return sheets[chosen]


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


def _cells(sheet: CalamineSheet) -> Cells:
    rows = enumerate(sheet.to_python(skip_empty_area=False), start=1)
    return Cells.from_rows(((line, list(map(_text, row))) for line, row in rows), likely_mark=".")


def _text(value: object) -> str:
    """A cell as it would be typed, so that workbooks and text files are read by the same rules."""
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return unicodedata.normalize("NFC", str(value))
