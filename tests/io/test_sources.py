"""Folders, globs, zips, sheets, and formats that are not text."""

import gzip
import struct
import sys
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy.io import savemat

from bayesfda.cli import tables
from bayesfda.io.tables.reading import read_table

GRID = 900 + 2.0 * np.arange(12)
X = np.random.default_rng(0).uniform(size=(4, 12)).round(4)
FAT = [1.5, 4.25, 3.0, 2.5]
TABLE = pd.DataFrame(X, pd.Index(["007", "008", "oat", "rye"], name="sample"), GRID)
SAMPLES = Path(__file__).parents[3] / "shared" / "files" / "instruments"


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def spectrum(row, grid=GRID):
    return "".join(f"{x},{y}\n" for x, y in zip(grid, X[row], strict=True))


def zipped(files):
    with zipfile.ZipFile("scans.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return "scans.zip"


UNTIDY = {
    "scans/s10.csv": spectrum(2),
    "scans/s2.csv.gz": gzip.compress(spectrum(1).encode()),
    "scans/oat 1.5.CSV": spectrum(0),
    "scans/.DS_Store": b"\0\1",
    "scans/Thumbs.db": b"\0\1",
    "scans/__MACOSX/._s10.csv": b"\0\1",
}


@pytest.mark.parametrize("source", ["scans", "scans/*", "scans.zip"])
def test_ids_come_from_the_names_in_natural_order(source):
    zipped(UNTIDY)
    for name, content in UNTIDY.items():
        save(name, content)
    table = read_table(source)
    assert list(table.index) == ["oat 1.5", "s2", "s10"]
    assert_array_equal(table, X[:3])


def test_other_files_among_the_spectra_are_named_and_the_references_are_used():
    save("scans/a.csv", spectrum(0))
    save("scans/b.csv", spectrum(1))
    lab = save("scans/lab.csv", "File,fat\nb.csv,2\na.csv,1\n")
    save("scans/README.txt", "Scanned on 3 May, twice\n")
    save("scans/weights.csv", "id,weight\na,1\nb,2\n")
    with pytest.warns(UserWarning, match="no curve was found: 'README.txt', 'weights.csv'.$"):
        assert read_table("scans", lab)["fat"].to_dict() == {"a": 1, "b": 2}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("c.csv", "", "In 'c.csv': It is empty"),
        ("c.csv", spectrum(2, GRID + 2), "'a.csv' has 12 points from 900 to 922, but 'c.csv' has 12 points from 902"),
        ("c.csv", spectrum(2)[:12], "In 'c.csv'"),
        ("a.txt", spectrum(2), "'a.csv' and 'a.txt' would have the same id"),
    ],
)
def test_a_file_that_does_not_fit_is_refused_by_name(name, content, cause):
    with pytest.raises(ValueError, match=cause):
        read_table(zipped({"a.csv": spectrum(0), "b.csv": spectrum(1), name: content}))


def test_absorbance_and_transmittance_are_not_mixed():
    files = {"a.csv": "nm,Abs\n" + spectrum(0), "b.csv": "nm,Absorbance (AU)\n" + spectrum(1)}
    assert_array_equal(read_table(zipped(files)), X[:2])
    with pytest.raises(ValueError, match=r"'c\.csv' gives transmittance"):
        read_table(zipped(files | {"c.csv": "nm,%T\n" + spectrum(2)}))


def test_files_of_values_alone_are_numbered_on_request():
    files = {f"{row}.txt": "\n".join(map(str, X[row])) for row in range(2)}
    table = read_table(zipped(files), header="none", orientation="columns")
    assert_array_equal(table.columns, np.arange(1, 13))
    assert_array_equal(table, X[:2])


def test_rounded_and_reversed_grids_are_one_grid():
    grid = 704.38 + 0.487 * np.arange(12)
    reversed_lines = "\n".join(spectrum(2, grid.round(2)).splitlines()[::-1])
    files = {"a.csv": spectrum(0, grid.round(2)), "b.csv": spectrum(1, grid.round(1)), "c.csv": reversed_lines}
    table = read_table(zipped(files))
    assert_array_equal(table.columns, grid.round(2))
    assert_array_equal(table, X[:3])


def test_subfolders_become_a_column_and_tell_equal_names_apart():
    table = read_table(zipped({"oat/1.csv": spectrum(0), "rye/1.csv": spectrum(1)}))
    assert table["folder"].to_dict() == {"oat/1": "oat", "rye/1": "rye"}


def test_files_of_several_spectra_keep_them_all():
    table = read_table(zipped({"may.csv": TABLE[:3].to_csv(), "june.csv": TABLE[3:].to_csv()}))
    assert_frame_equal(table.sort_index(), TABLE)
    scans = pd.DataFrame(X[:2].T, pd.Index(GRID, name="nm"), ["first", "second"]).to_csv()
    assert list(read_table(zipped({"a.csv": scans, "b.csv": scans})).index) == [
        "a:first",
        "a:second",
        "b:first",
        "b:second",
    ]


def test_archives_that_unpack_to_too_much_are_refused(monkeypatch):
    monkeypatch.setattr("bayesfda.io.tables.sources.members.MAX_UNPACKED_BYTES", 10_000)
    monkeypatch.setattr("bayesfda.io.tables.sources.files.MAX_FILE_BYTES", 10_000)
    for path in (zipped({"a.csv": " " * 20_000}), save("a.csv.gz", gzip.compress(b" " * 20_000))):
        with pytest.raises(ValueError, match="when unpacked; the limit is 10,000"):
            read_table(path)


def test_sheets_are_chosen_for_the_spectra_and_for_the_references():
    with pd.ExcelWriter("book.xlsx") as book:
        TABLE[:1].to_excel(book, sheet_name="north")
        TABLE[1:].to_excel(book, sheet_name="south")
        pd.DataFrame({"fat": FAT}, TABLE.index).to_excel(book, sheet_name="lab")
    assert_frame_equal(read_table("book.xlsx:north"), TABLE[:1])
    table = read_table("book.xlsx", "book.xlsx:lab", sheet=["north", "south"])
    assert table[["fat", "sheet"]].to_dict("list") == {"fat": FAT, "sheet": ["north"] + 3 * ["south"]}
    with pytest.raises(ValueError, match=r"no sheet 'east'. Its sheets are 'north', 'south', 'lab'"):
        read_table("book.xlsx", sheet="east")


def test_lab_values_without_ids_are_paired_by_row_only_if_the_counts_agree():
    spectra = save("a.csv", TABLE.to_csv(index=False))
    with pytest.warns(UserWarning, match="by position"):
        assert read_table(spectra, save("lab.csv", "fat\n1,5\n4,25\n3\n2,5\n"))["fat"].tolist() == FAT
    with pytest.warns(UserWarning, match="by position"):
        assert read_table(spectra, save("lab.csv", "origin\na\nb\nb\na\n"))["origin"].tolist() == list("abba")
    with pytest.raises(ValueError, match="3 rows cannot be paired with 4"):
        read_table(spectra, save("lab.csv", "fat\n1\n2\n3\n"))


def test_whole_ids_match_however_many_zeros_follow_and_references_may_be_a_frame():
    spectra = save("a.csv", TABLE.set_axis(pd.Index(["1.00", "2.00", "3.00", "4.00"], name="Index")).to_csv())
    lab = pd.DataFrame({"Index": [4, 3, 2, 1], "fat": FAT[::-1]})
    assert read_table(spectra, lab, id="Index")["fat"].tolist() == FAT
    assert read_table(spectra, pd.Series(FAT, list("1234"), name="fat"), id="Index")["fat"].tolist() == FAT


def test_tables_that_share_references_are_matched_together():
    sources = [save("a.csv", TABLE[:3].to_csv()), [save("rye.dpt", spectrum(3))]]
    lab = save("lab.csv", pd.DataFrame({"fat": FAT}, TABLE.index).to_csv())
    assert [table["fat"].tolist() for table in tables.read_each(sources, lab, None, [])] == [FAT[:3], FAT[3:]]


def test_parquet_keeps_ids_and_every_digit():
    table = TABLE / 3
    table.rename(columns=str).to_parquet("a.parquet")
    assert_frame_equal(read_table("a.parquet"), table, check_exact=True)


def save_matlab_7_3(name, variables):
    with h5py.File(name, "w", userblock_size=512) as file:
        for key, value in variables.items():
            is_text = np.asarray(value).dtype.kind == "U"
            file[key] = np.array([list(map(ord, text)) for text in value] if is_text else value, ndmin=2).T
            file[key].attrs["MATLAB_class"] = np.bytes_("char" if is_text else "double")
    with Path(name).open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")


@pytest.mark.parametrize("write", [savemat, save_matlab_7_3])
@pytest.mark.parametrize("matrix", [X, X.T])
def test_matlab_vectors_find_their_side_of_the_matrix(write, matrix):
    write("a.mat", {"X": matrix, "fat": FAT, "wavelength": GRID, "names": list(TABLE.index)})
    table = read_table("a.mat")
    assert list(table.index) == list(TABLE.index)
    assert list(table.columns) == ["fat", *GRID]
    assert_array_equal(table, np.column_stack([FAT, X]))


def test_matlab_data_sets_are_chosen_by_name():
    def data_set(data, scale, names):
        return {"data": data, "axisscale": np.array([[], scale], object), "label": np.array([[], names], object)}

    lab = data_set(np.column_stack([FAT, X[:, 0]]), [1, 2], np.array(["fat", "oil"]))
    savemat("a.mat", {"first": data_set(X, GRID, "t"), "second": data_set(2 * X, GRID + 1, "t"), "lab": lab})
    with pytest.raises(ValueError, match="channel=NAME, from 'first', 'second'"):
        read_table("a.mat")
    table = read_table("a.mat", channel="second")
    assert list(table.columns) == ["fat", "oil", *GRID + 1]
    assert_array_equal(table.iloc[:, 2:], 2 * X)


def record(title, data="900 1 2 3\n906 4 5", units="ABSORBANCE", more=""):
    return (
        f"##TITLE={title}\n##JCAMP-DX=4.24 $$ made up\n##YUNITS={units}\n##YFACTOR=0.5\n##FIRSTX=900\n##LASTX=908\n"
        f"##NPOINTS=5 $$ five\n{more}##XYDATA=(X++(Y..Y))\n{data}\n##END=\n"
    )


LINK = "##TITLE=both\n##JCAMP-DX=4.24\n##DATA TYPE=LINK\n##BLOCKS={}\n"


@pytest.mark.parametrize("start", ["", LINK.format(2)])
def test_jcamp_records_each_give_a_row_with_their_lab_values(start):
    oat = record("oat", more="##CONCENTRATIONS=(NCU)\n(<fat, raw>,2.5,%)\n(oil,3,%)\n")
    table = read_table(save("a.dx", start + oat + record("rye", "900AJT\n904CKL")))
    assert table.loc["oat"].to_dict() == {"fat, raw": 2.5, "oil": 3, 900: 0.5, 902: 1, 904: 1.5, 906: 2, 908: 2.5}
    assert table.loc["rye"].tolist()[2:] == [0.5, 1, 1.5, 2.5, 4]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (record("a", "900 1 2 3"), "declares 5 points, but holds 3"),
        (record("a", "900AJT\n904DKL"), "fail their own check"),
        (record("a", "900AJCDE"), "mixed compression"),
        (LINK.format(3) + record("a"), "declares 3 blocks"),
        (record("a", units="counts") + record("a", units="volts"), "channel="),
    ],
)
def test_jcamp_that_would_come_out_wrong_is_refused_without_printing(text, cause, capsys):
    with pytest.raises(ValueError, match=cause):
        read_table(save("a.dx", text))
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(("data", "values"), [("900BS2", [1] * 12), ("900@BS1", [0] + [1] * 11), ("900B%S1", [1] * 12)])
def test_jcamp_repeats_may_run_past_nine(data, values):
    assert read_table(save("a.dx", record("a", data).replace("NPOINTS=5", "NPOINTS=12"))).iloc[0].tolist() == values


def test_a_compressed_check_value_is_not_an_exponent():
    assert read_table(save("a.dx", record("a", "900E0KV\n908E8"))).iloc[0].tolist() == [25, 26, 27, 28, 29]


def test_a_missing_library_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "jcamp", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[instruments\]"'):
        read_table(save("a.dx", record("a")))


def spc(rows, exponent=-128):
    """Values are floats, or else integers to be multiplied by 2 ** (exponent - 32)."""
    header = struct.pack("<BBBbIddI", 4 * (len(rows) > 1), 0x4B, 0, exponent, 12, GRID[0], GRID[-1], len(rows))
    stored = rows.astype("<f4") if exponent == -128 else (rows * 2.0 ** (32 - exponent)).astype("<i4")
    return header.ljust(512, b"\0") + b"".join(bytes(32) + row.tobytes() for row in stored)


def opus(blocks):
    """Each block of data has one of status, under the same code."""
    parts = []
    for code, values in blocks.items():
        status = b"".join(
            name + struct.pack(f"<xhh{form}", form == "d", struct.calcsize(form) // 2, value)
            for name, form, value in [(b"NPT", "i", 12), (b"FXV", "d", 900), (b"LXV", "d", 922), (b"CSF", "d", 1)]
        )
        parts += [(code, values.astype("<f4").tobytes()), (code + 16, status + b"END" + bytes(5))]
    starts = 144 + np.cumsum([0, *(len(part) for _, part in parts)])
    entries = [(0x3400, 30, 24), *((code, len(part) // 4, at) for (code, part), at in zip(parts, starts, strict=False))]
    directory = b"".join(struct.pack("<3i", *entry) for entry in entries).ljust(120, b"\0")
    return (
        b"\n\n\xfe\xfe" + struct.pack("<d3i", 920622, 24, 10, len(entries)) + directory + b"".join(p for _, p in parts)
    )


def asd(counts, white):
    header = bytearray(b"as6".ljust(484, b"\0"))
    struct.pack_into("<6h", header, 160, 0, 0, 0, 1, 0, 120)
    struct.pack_into("<ffB4xH", header, 191, 900, 2, 2, 12)
    struct.pack_into("<I", header, 390, 17)
    return bytes(header) + counts.tobytes() + struct.pack("<hddh", -1, 4e4, 4e4, 0) + white.tobytes() + bytes(60)


def test_spc_gives_every_subfile_and_scales_whole_numbers():
    table = read_table(save("a.spc", spc(X)))
    assert_array_equal(table.columns, GRID)
    assert_allclose(table, X, rtol=1e-6)
    assert_allclose(read_table(save("a.spc", spc(X[:1], exponent=3))), X[:1], atol=1e-8)
    with pytest.raises(ValueError, match="damaged"):
        read_table(save("a.spc", spc(X)[:-20]))


def test_opus_suffixes_are_scans_of_one_sample():
    files = {name: opus({0x100F: X[row], 0x0407: 9 * X[row]}) for row, name in enumerate(["a.0", "a.1", "b.1.0"])}
    table = read_table(zipped(files))
    assert list(table.index) == ["a", "a", "b.1"]
    assert_array_equal(table.columns, GRID)
    assert_allclose(table, X[:3], rtol=1e-6)
    assert_allclose(read_table("scans.zip", channel="sample"), 9 * X[:3], rtol=1e-6)
    with pytest.raises(ValueError, match=r"cut short|damaged"):
        read_table(save("a.0", files["a.0"][:-30]))


def test_asd_gives_reflectance_and_leaves_no_log():
    table = read_table(save("a.asd", asd(X[0], X[1])))
    assert_array_equal(table.columns, GRID)
    assert_allclose(table, X[:1] / X[1])
    assert_array_equal(read_table("a.asd", channel="raw"), X[:1])
    assert [path.name for path in Path().iterdir()] == ["a.asd"]
    with pytest.raises(ValueError, match="cut short"):
        read_table(save("a.asd", asd(X[0], X[1])[:620]))


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="the instruments' own files may not be copied into the project")
@pytest.mark.parametrize(
    ("name", "shape", "first", "last"),
    [
        ("test_spectra.0", (1, 4819), 7498.29, 599.92),
        ("s_evenx.spc", (1, 1844), 447.48, 4002.28),
        ("m_evenz.spc", (32, 171), 200, 800),
        ("v6sample00000.asd", (1, 2151), 350, 2500),
        ("PE1800.DX", (1, 3301), 4000, 700),
        ("VIAVI.dx", (99, 3 + 125), 908.1, 1676.2),
    ],
)
def test_instruments_own_files(name, shape, first, last):
    table = read_table(SAMPLES / name)
    grid = [label for label in table.columns if isinstance(label, float)]
    assert table.shape == shape
    assert_allclose([grid[0], grid[-1]], [first, last], atol=0.01)
    assert np.isfinite(table.to_numpy()).all()


@pytest.mark.parametrize("lines", ["(NCU)\n<fat>,2.5,<%>", "(N,C,U)\n(fat,2.5,%)"])
def test_jcamp_concentrations_as_foss_and_others_write_them(lines):
    table = read_table(save("a.dx", record("oat", more=f"##CONCENTRATIONS= {lines}\n")))
    assert table.iloc[0].to_dict() == {"fat": 2.5, 900: 0.5, 902: 1, 904: 1.5, 906: 2, 908: 2.5}


def test_evenly_spaced_standards_in_matlab_are_not_taken_for_a_grid():
    savemat("a.mat", {"X": X, "dose": [0, 5, 10, 15]})
    with pytest.raises(ValueError, match="orientation='rows'"):
        read_table("a.mat")
