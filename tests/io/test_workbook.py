"""What only a workbook has: merged cells, hidden sheets, and cells with a type."""

from datetime import timedelta

import numpy as np
import openpyxl
import pytest

from bayesfda.inputs.columns import Columns
from bayesfda.inputs.table import Table
from bayesfda.io.tables.reading import read_table

SCANS = [
    ["sample", "fat", 900, 902, 904],
    ["oat", 5, 0.1, 0.2, 0.3],
    [None, None, 0.2, 0.4, 0.3],
    [None, None, 0.3, 0.1, 0.3],
    ["rye", 7, 0.5, 0.6, 0.8],
    [None, None, 0.4, 0.7, 0.9],
    [None, None, 0.6, 0.5, 0.7],
]


def workbook(rows, merged=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    return book


@pytest.fixture
def read(tmp_path):
    def read(book):
        book.save(tmp_path / "a.xlsx")
        return read_table(tmp_path / "a.xlsx")

    return read


MERGED = {
    "rows": (SCANS, ["A2:A4", "A5:A7", "B2:B4", "B5:B7"]),
    "columns": (list(zip(["nm", *SCANS[0][1:]], *SCANS[1:], strict=True)), ["B1:D1", "E1:G1", "B2:D2", "E2:G2"]),
    "a title and two header rows": (
        [["May"], ["sample", "fat", "Abs"], [None, None, 900, 902, 904], *SCANS[1:]],
        ["A1:E1", "A2:A3", "B2:B3", "C2:E2", "A4:A6", "A7:A9", "B4:B6", "B7:B9"],
    ),
}


@pytest.mark.parametrize("form", MERGED)
def test_a_cell_merged_over_replicates_holds_for_each(read, form):
    table = read(workbook(*MERGED[form]))
    assert list(table.index) == ["oat"] * 3 + ["rye"] * 3
    assert table["fat"].tolist() == [5] * 3 + [7] * 3
    assert table[[900.0, 902.0, 904.0]].to_numpy().tolist() == [row[2:] for row in SCANS[1:]]


def test_cells_that_are_only_empty_stay_missing(read):
    table = read(workbook(SCANS, ["B2:B3", "C2:D2"]))
    np.testing.assert_array_equal(table["fat"], [5, 5, np.nan, 7, np.nan, np.nan])
    assert np.isnan(table[902.0].iloc[0])


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_never_read(read, state):
    for visible, error in ((SCANS[:2], None), ([["Notes"]], "Unhide the one to read, from 'old'")):
        book = workbook(visible)
        old = book.create_sheet("old")
        old.sheet_state = state
        for row in SCANS:
            old.append(row)
        if error is None:
            assert list(read(book).index) == ["oat"]
        else:
            with pytest.raises(ValueError, match=error):
                read(book)


@pytest.mark.parametrize("style", ["[h]:mm:ss", "h:mm"])
def test_durations_run_past_a_day(read, style):
    hours = [0, 0.5, 12, 24, 36, 120]
    book = workbook([["sample", *(timedelta(hours=hour) for hour in hours)], ["oat", 3, 1, 4, 1, 5, 9]])
    for cell in book.active[1][1:]:
        cell.number_format = style
    assert Columns.select(Table.of(read(book)), None).positions.tolist() == hours


def test_typed_numbers_do_not_depend_on_the_marks_in_text(read):
    table = read(workbook([["sample", "fat", 1.125, 1.375], ["oat", "0,5", 1.234, 2.345], ["rye", "1,250", 3.456, 4]]))
    assert table.to_dict("list") == {"fat": [0.5, 1.25], 1.125: [1.234, 3.456], 1.375: [2.345, 4]}


def test_barcodes_stored_as_numbers_are_refused(read):
    rows = [[123456789012345670 + n, 1, 2, n] for n in range(3)]
    with pytest.raises(ValueError, match="lost its last digits"):
        read(workbook([["sample", 900, 902, 904], *rows]))
