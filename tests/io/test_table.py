import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from bayesfda.io.tables.reading import read_table

CLEAN = """\
sample,fat,900,902.5,905,907.5
007,22.5,0.61,0.72,-0.5,1.234
008,40,0.43,,0.2,0.9
A 9,8.25,0.5,0.1,0.33,0.4
"""
EXPECTED = pd.DataFrame(
    [[22.5, 0.61, 0.72, -0.5, 1.234], [40, 0.43, np.nan, 0.2, 0.9], [8.25, 0.5, 0.1, 0.33, 0.4]],
    index=pd.Index(["007", "008", "A 9"], name="sample"),
    columns=["fat", 900.0, 902.5, 905.0, 907.5],
)
HEADER, BODY = CLEAN.split("\n", 1)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
TRANSPOSED = "\n".join(map(",".join, zip(*(line.split(",") for line in CLEAN.splitlines()), strict=True)))


@pytest.fixture
def read(tmp_path):
    def read(content, references=None, **options):
        (tmp_path / "spectra.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        if references is not None:
            options["references"] = tmp_path / "lab.csv"
            options["references"].write_text(references)
        return read_table(tmp_path / "spectra.csv", **options)

    return read


def save_workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


SAME_TABLE = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": GERMAN,
    "decimal commas in the header alone": GERMAN.split("\n")[0] + "\n" + BODY.replace(",", ";"),
    "quoted decimal commas": "\n".join('"' + line.replace(";", '","') + '"' for line in GERMAN.splitlines()),
    "padding": CLEAN.replace(",,", ",NA,").replace(",", " ,   "),
    "error cell": CLEAN.replace(",,", ",#DIV/0!,"),
    "typographic minus": CLEAN.replace("-", "−"),
    "titles": "NIR export, May\nOperator:,Ann\n\n" + CLEAN,
    "sep line": "sep=;\n" + GERMAN,
    "empty rows and columns": "\n" + CLEAN.replace("\n", ",\n,,\n"),
    "NUL padding": CLEAN.replace("A 9", "A 9\0"),
    "full-width digits": CLEAN.replace("22.5", "２２．５").replace("900", "９００"),
    "old line ends": CLEAN.replace("\n", "\r"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "units below": f"{HEADER}\n,%,nm,nm,nm,nm\n{BODY}",
    "one unit below": f"{HEADER}\n,g/100g,,,,\n{BODY}",
    "dashes for units": f"{HEADER}\n,-,-,-,-,-\n{BODY}",
    "groups above": f",Lab,NIR,NIR,NIR,NIR\n{CLEAN}",
    "merged groups above": f",Lab,NIR,,,\n{CLEAN}",
    "grid below a word": f"sample,fat,Abs,Abs,Abs,Abs\n,%,900,902.5,905,907.5\n{BODY}",
    "grid below a merged word": f"sample,fat,Abs,,,\n,,900,902.5,905,907.5\n{BODY}",
    "grid below channels": f"sample,fat,ch1,ch2,ch3,ch4\n,,900,902.5,905,907.5\n{BODY}",
    "samples in columns": TRANSPOSED,
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_each_form_gives_the_clean_table(read, form):
    assert_frame_equal(read(SAME_TABLE[form]), EXPECTED, check_exact=True)


def test_columns_aligned_with_spaces(read):
    text = CLEAN.replace("A 9", '"A 9"').replace(",,", ",NA,").replace(",", "    ")
    assert_frame_equal(read(text), EXPECTED)


@pytest.mark.parametrize(
    ("word", "encoding"),
    [("Köln", "cp1252"), ("São Paulo", "cp1252"), ("5 µm 20 °C", "cp1252"), ("Пшеница", "cp1251")],
)
def test_older_encodings_are_guessed_aloud(read, word, encoding):
    with pytest.warns(UserWarning, match=f"which gives '{word}'. Set encoding="):
        assert read(CLEAN.replace("A 9", word).encode(encoding)).index[2] == word


@pytest.mark.parametrize("word", ["Größe", "Açúcar", "Белок", "小麦", "µm"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
def test_unicode_shows_itself(read, word, encoding):
    assert read(CLEAN.replace("fat", word).encode(encoding)).columns[0] == word


@pytest.mark.parametrize(("word", "encoding"), [("Białko", "cp1250"), ("Жир", "cp1251"), ("Größe", "mac_roman")])
def test_a_named_encoding_is_used(read, word, encoding):
    content = CLEAN.replace("fat", word).encode(encoding)
    assert read(content, encoding=encoding).columns[0] == word
    with pytest.raises(ValueError, match=r"not in utf-8.*encoding="):
        read(content, encoding="utf-8")


def test_labels_text_columns_and_two_curves(read):
    table = read(
        "subject,sex,cca_1,cca_2,cca_3, Wave_500 ,900 nm\n1001,f,1,2,3,4,5\n1002,NA,2,NA,1,7,0\n1003,-,0,0,1,2,2"
    )
    assert list(table.columns) == ["subject", "sex", "cca_1", "cca_2", "cca_3", "Wave_500", "900 nm"]
    assert isinstance(table.index, pd.RangeIndex)
    assert table["sex"].fillna("missing").tolist() == ["f", "missing", "-"]
    assert set(table.drop(columns="sex").dtypes) == {np.dtype("float64")}


@pytest.mark.parametrize("rows", [["0.5,0.4,0.3,0.2"], ["1,2,3,4", "2,3,4,5", "3,4,5,6", "4,5,6,7"]])
def test_curves_alone_with_descending_wavenumbers(read, rows):
    table = read("\n".join(["4000,3996,3992,3988", *rows]))
    assert list(table.columns) == [4000.0, 3996.0, 3992.0, 3988.0]
    assert table.to_numpy().tolist() == [[float(cell) for cell in row.split(",")] for row in rows]


@pytest.mark.parametrize(
    ("text", "options", "ids", "columns"),
    [
        (",1,2,3\n01,5,6,7\n01,7,6,5", {}, ["01", "01"], [1.0, 2.0, 3.0]),
        ("fat,Sample ID,1\n5,NA,7\n7,1.10,5", {}, ["NA", "1.10"], ["fat", 1.0]),
        (",name,id,1\n0,oat,a,5\n1,rye,b,7", {}, ["a", "b"], ["name", 1.0]),
        ("vial,sample,1\n01,a,5\n02,b,7", {"id": "vial"}, ["01", "02"], ["sample", 1.0]),
        ("id,wl1,wl2,wl3\n10,5,6,7\n20,7,6,5\n30,1,1,2", {}, ["10", "20", "30"], ["wl1", "wl2", "wl3"]),
        (",900,902,904\n10,5,6,7\n20,7,6,5\n30,1,1,2", {}, ["10", "20", "30"], [900.0, 902.0, 904.0]),
    ],
)
def test_ids_become_the_index_as_written(read, text, options, ids, columns):
    table = read(text, **options)
    assert (list(table.index), list(table.columns)) == (ids, columns)


@pytest.mark.parametrize("first", ["octane", "time", "subject"])
def test_a_sorted_first_column_is_not_a_grid(read, first):
    table = read(f"{first},wl1,wl2,wl3\n84,5,6,7\n86,7,6,5\n88,1,1,2\n90,2,2,1")
    assert table[first].tolist() == [84, 86, 88, 90]


@pytest.mark.parametrize(
    ("header", "ids"),
    [
        ("Wavelength (nm),oat,rye,malt\n", ["oat", "rye", "malt"]),
        ("cm-1,01,02,03\n", ["01", "02", "03"]),
        (",S1,S2,S3\n", ["S1", "S2", "S3"]),
        ("x,oat,rye,malt\nnm,Abs,Abs,Abs\n", ["oat", "rye", "malt"]),
        ("", [0, 1, 2]),
    ],
)
def test_samples_in_columns(read, header, ids):
    table = read(header + "900,0.1,0.5,0.2\n902,0.2,0.7,0.1\n904,0.4,0.6,0.3\n906,0.3,0.9,0.8\n")
    assert list(table.index) == ids
    assert table.iloc[1].to_dict() == {900.0: 0.5, 902.0: 0.7, 904.0: 0.6, 906.0: 0.9}


def test_samples_in_columns_after_row_numbers_and_with_overlapping_detectors(read):
    table = read(",wavelength,a,b\n0,900,1,2\n1,904,3,4\n2,903,5,6\n3,907,7,8")
    assert table.loc["b"].to_dict() == {900.0: 2, 904.0: 4, 903.0: 6, 907.0: 8}


def test_a_named_grid_in_a_later_column_beside_remarks(read):
    with pytest.warns(UserWarning, match="Skipped the text in 'remarks'"):
        table = read("oat,rye,nm,remarks\n1,2,900,\n4,3,902,noisy\n2,5,904,")
    assert table.T.to_dict("list") == {"oat": [1, 4, 2], "rye": [2, 3, 5]}
    assert list(table.columns) == [900.0, 902.0, 904.0]


def test_labels_such_as_wave_500_in_either_direction(read):
    wide = read(",Wave_500,Wave_502,Wave_504\n1,5,6,8\n2,7,3,1\n3,4,4,2")
    assert wide.loc["2"].to_dict() == {"Wave_500": 7, "Wave_502": 3, "Wave_504": 1}
    assert_frame_equal(read(wide.T.to_csv()), wide)


@pytest.mark.parametrize("top", ["", "Instrument\tX1\nScans\t32\nWavelength\tAbsorbance\n"])
def test_one_spectrum_in_two_columns(read, top):
    table = read(top + "900\t0.1\n902\t0.4\n904\t0.3\n906\t0.2\n")
    assert table.to_dict("records") == [{900.0: 0.1, 902.0: 0.4, 904.0: 0.3, 906.0: 0.2}]


@pytest.mark.parametrize("order", [["id", "t", "value"], ["t", "id", "value"]])
def test_long_format_is_left_as_it_is(read, order):
    long = pd.DataFrame({"id": list("111222"), "t": [0.0, 1, 2] * 2, "value": [5.0, 3, 4, 1, 2, 8]})
    long = long.sort_values(order[0], ignore_index=True)[order]
    assert_frame_equal(read(long.to_csv(index=False)), long)


REFUSED = {
    "It is empty": "\n \n",
    "no rows of data": HEADER,
    "neither text nor": bytes(range(256)) * 4,
    "old xls": b"\xd0\xcf\x11\xe0 and more",
    "damaged": b"PK\x03\x04 cut short",
    "label 900 appears 2 times": CLEAN.replace("902.5", "900.0"),
    "label 902 appears 2 times": "nm,a,b\n900,1,2\n902,2,1\n902,4,4\n904,3,3",
    "Column 905.0 has 'about 0.2' on line 3": CLEAN.replace("0.2,", "about 0.2,"),
    "'1,234' on line 2, which may have a thousands": CLEAN.replace("1.234", '"1,234"'),
    "'1.234' on line 2, which may have a thousands": GERMAN.replace("1,234", "1.234"),
    "label '1,100' on line 1 may have a thousands": 'fat,998,"1,100"\n1.5,0.5,0.2',
    "Line 4 has 5 cells, but the header on line 1 has 6": CLEAN.removesuffix(",0.4\n"),
    "Line 3 has 7 cells": CLEAN.replace("0.43", "0,43"),
    "quotation mark on line 3": CLEAN.replace("0.9", '"0.9'),
    "'22.5' on line 2 has no label": CLEAN.replace("fat", ""),
    "first row looks like data": BODY,
    "'Total' on line 5 is a summary": CLEAN + "Total,70.75,1.54,0.82,0.03,2.534",
    "header is repeated at '900' on line 5": CLEAN + CLEAN,
    "more than one column of wavelengths": "a,,b,\nnm,Abs,nm,Abs\n1,5,2,6\n2,7,3,4\n3,6,4,6",
    "grid has '#REF!' on line 1": CLEAN.replace("905", "#REF!"),
    "could be the grid": ",1,2,3\n900,5,6,7\n902,7,6,5\n904,1,1,2",
    "no column of numbers": "name,site\noat,north\n",
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusals_name_the_file_and_the_cause_in_one_line(read, cause):
    with pytest.raises(ValueError, match=rf"\ACannot use 'spectra.csv'\. .*{cause}.*\Z"):
        read(REFUSED[cause])


def test_missing_file_and_missing_id_column(read, tmp_path):
    with pytest.raises(FileNotFoundError):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(ValueError, match=r"no column 'vial'.*'sample', 'fat'"):
        read(CLEAN, id="vial")


def test_a_word_among_lab_values_is_reported(read):
    with pytest.warns(UserWarning, match="'fat' has '<1' on line 3"):
        assert read(CLEAN.replace(",40,", ",<1,"))["fat"].tolist() == ["22.5", "<1", "8.25"]


def test_skipped_rows_are_reported(read):
    with pytest.warns(UserWarning, match="'End of export' on line 6"):
        assert_frame_equal(read(CLEAN + "\nEnd of export\n"), EXPECTED)
    with pytest.warns(UserWarning, match="'A 6' on line 2"):
        assert_frame_equal(read(f"{HEADER}\nA 6,,err,err,err,err\n{BODY}"), EXPECTED)


SPECTRA = "sample,900,902,904\n01,1,2,4\n02,3,1,2\n01,5,5,1\n"


def test_references_are_joined_by_id_to_every_replicate(read):
    table = read(SPECTRA, "Lab results\n\nfat;Sample\n2,5;02\n1,5;01\n1,5;01\n")
    assert list(table.columns) == ["fat", 900.0, 902.0, 904.0]
    assert list(zip(table.index, table["fat"], table[900.0], strict=True)) == [
        ("01", 1.5, 1),
        ("02", 2.5, 3),
        ("01", 1.5, 5),
    ]


def test_unmatched_ids_are_reported_and_no_spectrum_is_dropped(read):
    with pytest.warns(UserWarning, match=r"no reference values \('02'\).*no spectrum \('2'\)"):
        table = read(SPECTRA, "id,fat\n01,1.5\n2,2.5\n")
    np.testing.assert_array_equal(table["fat"], [1.5, np.nan, 1.5])


@pytest.mark.parametrize(
    ("spectra", "references", "cause"),
    [
        (SPECTRA, "id,fat\n01,1\n01,2\n02,3", "different values for the same id: '01'"),
        (SPECTRA, "id,fat\n1,1\n2,2", "No sample id is in both"),
        (SPECTRA, "id,fat\n01,1\n,2", "Row 2 of the references has no sample id"),
        (SPECTRA, "fat,water\n1,1\n2,2", "'lab.csv'. It has no column 'sample'"),
        (CLEAN, "id,fat\n007,1", "Both files have the column 'fat'"),
        ("900,902,904\n1,2,4", "id,fat\n01,1", "'spectra.csv'. It has no column of sample ids"),
    ],
)
def test_references_that_cannot_be_joined(read, spectra, references, cause):
    with pytest.raises(ValueError, match=cause):
        read(spectra, references)


ROWS = [["sample", *EXPECTED.columns], *EXPECTED.astype(object).where(EXPECTED.notna(), None).itertuples(name=None)]


def test_workbook_with_notes_and_a_title(tmp_path):
    path = save_workbook(tmp_path / "a.xlsx", notes=[["Read me"]], data=[["Title"], [], *([None, *r] for r in ROWS)])
    assert_frame_equal(read_table(path), EXPECTED, check_exact=True)


def test_workbook_ids_stored_as_numbers_and_unread_sheets(tmp_path):
    path = save_workbook(tmp_path / "a.xlsx", test=ROWS, train=[*ROWS, [12, 1, 2, 3, 4, 5]])
    with pytest.warns(UserWarning, match="Read sheet 'train'.*not 'test'"):
        assert list(read_table(path).index) == ["007", "008", "A 9", "12"]


def test_a_stray_cell_in_a_far_corner_is_refused_before_loading(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["ZZ200000"] = "sample", 1
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(ValueError, match="140,400,000 cells"):
        read_table(tmp_path / "a.xlsx")


def test_a_workbook_that_unpacks_to_too_much_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("bayesfda.io.tables.workbook.MAX_UNPACKED_BYTES", 100_000)
    path = save_workbook(tmp_path / "a.xlsx", data=ROWS)
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", " " * 100_000)
    with pytest.raises(ValueError, match="when unpacked; the limit is 100,000"):
        read_table(path)


@pytest.mark.parametrize(
    "limit",
    [
        "sources.files.MAX_FILE_BYTES",
        "delimited.MAX_LINES",
        "cells.MAX_CELLS",
        "cells.MAX_COLUMNS",
    ],
)
def test_limits(read, monkeypatch, limit):
    monkeypatch.setattr(f"bayesfda.io.tables.{limit}", 3)
    with pytest.raises(ValueError, match="the limit is 3"):
        read(CLEAN)


def test_a_large_table_keeps_every_digit(read):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(110, 2000)), columns=np.arange(2000) / 2 + 400)
    assert_frame_equal(read(table.to_csv(index=False)), table, check_exact=True)
