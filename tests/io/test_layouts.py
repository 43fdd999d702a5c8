"""Made-up spectra in the layouts that instruments export, and the options that overrule the reader."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bayesfda.io.tables.reading import read_table

GRID = np.round(900 + 3.3 * np.arange(30) - 0.02 * np.arange(30) ** 2, 2)
Y = np.round(0.5 + 0.2 * np.sin(np.arange(30) / 4), 4)


def points(line, mark="."):
    """One line a point: x is its position, y its value, z another spectrum, and n its number."""
    lines = (line.format(x=x, y=y, z=round(1 - y, 4), n=n) for n, (x, y) in enumerate(zip(GRID, Y, strict=True)))
    return "".join(f"{line}\n" for line in lines).replace(".", mark)


def row(values, delimiter=","):
    return delimiter.join(map(str, values))


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "a.txt").write_text(text, encoding="utf-8")
        return read_table(tmp_path / "a.txt", **options)

    return read


ONE_SPECTRUM = {
    "OMNIC": points("{x:e},{y:e}"),
    "OMNIC in Europe": points("{x:e};{y:e}", ","),
    "spaces and decimal commas": points("  {x}   {y}", ","),
    "Renishaw": "#Wave\t\t#Intensity\n" + points("{x}\t{y}"),
    "Renishaw, saved again": "Run 3\n\n#Wave,,#Intensity\n" + points("{x},{y},"),
    "LabSpec": "#Acq. time (s)=\t1\n#Range=\tOff\n#Range=\t100...900\n#Date=\t1.2.2020 10:00\n" + points("{x}\t{y}"),
    "OceanView": "Data from a.txt Node\n\nDate: Mon Jan 01\nIntegration Time (sec): 1,0E-1\nNumber of Pixels: 30\n"
    ">>>>>Begin Spectral Data<<<<<\n" + points("{x}\t{y}", ","),
    "PerkinElmer": "PE IR       SUBTECH     SPECTRUM    ASCII       PEDS        4.00\n   -1\na.sp\n20/01/01\n\n"
    "400.0\n0\n0 0\n#HDR\n-1\n#GR\nCM-1\n%T\n1.0\n900.0\n30\n#DATA\n" + points("{x}\t{y}"),
    "PerkinElmer CSV": "Created as New Dataset,Sample 001 By Analyst\ncm-1,%T\n" + points("{x},{y}"),
    "Shimadzu": '"oat - RawData"\n"Wavelength nm.","Abs."\n' + points("{x},{y}"),
    "JASCO": "TITLE\toat\nXUNITS\tNANOMETERS\nFIRSTX\t900\nNPOINTS\t30\nXYDATA\n" + points("{x}\t{y}"),
    "RRUFF": "##NAMES=Quartz\n##LOCALITY=Hot Springs, Arkansas, USA\n##CELL=a: 4.9, b: 4.9\n" + points("{x}, {y}"),
    "ECOSTRESS": "Name: Granite\nDescription: A coarse rock of 3 minerals\nFirst X Value: 900\n\n"
    + points(" {x}\t {y}"),
    "NumPy": "# wavelength absorbance\n" + points("{x} {y}"),
    "a ruled header": "nm   value\n---- -----\n" + points("{x} {y}"),
    "details padded to the width": "TITLE,oat,\nFIRSTX,900,\nXYDATA,,\n" + points("{x},{y},"),
    "NIRscan beside its reference": "*Scan*,,,,*Reference*,,,\n,,,,Shift Vector:,1,2,3\n***Scan Data***,,,,,,,\n"
    "Wavelength (nm),Absorbance (AU)\n" + points("{x},{y}"),
    "LabSpec in a row": "".join(f"#Setting {n}=\t{n}\n" for n in range(40))
    + f"#AxisUnit[2]=\n\t{row(GRID, '\t')}\n1\t{row(Y, '\t')}\n",
    "channel numbers above the grid": f"{row(range(1, 31))}\n{row(GRID)}\n{row(Y)}\n",
    "values before the grid": points("{y},{x}"),
    "RRUFF, with values before the grid": "##NAMES=Quartz\n##LOCALITY=Bahia, Brazil\n" + points("{y}, {x}"),
    "NIRscan, mirrored": "Slew,Method:\nnoon,Time:\n6,Repeats:\nAbsorbance (AU),Wavelength (nm)\n" + points("{y},{x}"),
    "details with commas": "Coefficients: 1,2,3\nTemperature: 26,27\n" + points("{x},{y}"),
}
CHANNELS = {
    "NIRscan": "Method:,Column 1,,\nShift Vector Coefficients:,-1.5,0.02,-3e-05,,\nSection 1,,\n"
    "Wavelength (nm),Absorbance (AU),Reference Signal (unitless),Sample Signal (unitless)\n"
    + points("{x},{y},50{n},11{n}"),
    "Avantes": "\nIntegration time [ms]:  15,000\nAveraging Nr. [scans]: 10\nWave   ;Sample   ;Dark     ;Reference;"
    "Reflectance\n[nm]   ;[counts] ;[counts] ;[counts]\n\n" + points(" {x}; 1{n}.5;  -{n}.1; 9{n}.0;{y}", ","),
    "Spectral Evolution": "Version: 2.2\nTemperature (C): 26.14,8.67,-5.77\nColumns [4]:\nData:\n"
    "Wvl\tRad. (Ref.)\tRad. (Target)\tReflect. %\n" + points(" {x}\t2.{n}E+000\t1.{n}E-001\t {y}"),
    "B&W Tek": "File Version;BWSpec4.11\nlaser_wavelength;785\ncoefs_a0;200\n"
    "Pixel;Wavelength;Wavenumber;Raman Shift;Dark;Reference;Raw data #1;Dark Subtracted #1;%TR #1;Absorbance #1;\n"
    + points("{n};8{n:02}.5;1{z};{x};9{n};65535;{z};{y};0;0;", ","),
}
TWO_SPECTRA = {
    "Cary": "oat,,rye,,\nWavelength (nm),Abs,Wavelength (nm),Abs,\n" + points("{x},{y},{x},{z},"),
    "a comment mark": "; ENVI output\n; Wavelength oat rye\n" + points("{x}  {y}  {z}"),
    "details as wide as the table": "Gain,2,3\nScans,32,\nnm,oat,rye\n" + points("{x},{y},{z}"),
    "dashes for units": "nm,oat,rye\n-,-,-\n" + points("{x},{y},{z}"),
    "pixel numbers last": "Wavelength,oat,rye,Pixel\n" + points("{x},{y},{z},{n}"),
    "the grid after the samples": "oat;rye;Wave\n[counts];[counts];[nm]\n" + points("{y};{z};{x}"),
    "pixel numbers": "Pixel,Wavelength,oat,rye\n" + points("{n},{x},{y},{z}"),
    "Unscrambler": f"oats and ryes\n\t{row(GRID, '\t')}\noat\t{row(Y, '\t')}\nrye\t{row((1 - Y).round(4), '\t')}\n",
    "two grids": f"id,{row(GRID)}\nid/cm-1,{row((1e7 / GRID).round(-1))}\noat,{row(Y)}\nrye,{row((1 - Y).round(4))}\n",
    "channel numbers": f"id,{row(range(1, 31))}\nnm,{row(GRID)}\noat,{row(Y)}\nrye,{row((1 - Y).round(4))}\n",
}


def assert_spectra(table, *spectra):
    assert_allclose(table.columns.to_numpy(float), GRID)
    assert_allclose(table, spectra)


@pytest.mark.filterwarnings("ignore:Skipped the numbers above")
@pytest.mark.parametrize("layout", ONE_SPECTRUM)
def test_one_spectrum_under_details(read, layout):
    assert_spectra(read(ONE_SPECTRUM[layout]), Y)


@pytest.mark.parametrize("layout", TWO_SPECTRA)
def test_two_named_spectra(read, layout):
    table = read(TWO_SPECTRA[layout])
    assert list(table.index) == ["oat", "rye"]
    assert_spectra(table, Y, 1 - Y)


@pytest.mark.parametrize("layout", CHANNELS)
def test_a_folder_gives_the_result_of_each_measurement(tmp_path, layout):
    for name in ("oat", "rye"):
        (tmp_path / f"{name}.txt").write_text(CHANNELS[layout])
    table = read_table(tmp_path)
    assert list(table.index) == ["oat", "rye"]
    assert_spectra(table, Y, Y)


def test_a_lone_file_gives_every_channel_or_the_one_named(read):
    assert len(read(CHANNELS["NIRscan"])) == 3
    assert read(CHANNELS["NIRscan"], channel="reference").iloc[0, 0] == 500
    with pytest.raises(ValueError, match="channel='signal' fits several"):
        read(CHANNELS["NIRscan"], channel="signal")


def test_unnamed_columns_in_a_folder_are_not_taken_for_scans(tmp_path):
    details = "/*** Spectra Vista SIG Data ***/\nname= a.sig\nintegration= 1, 2, 3\ntemp= 25.1 8.2 -5.0\ndata= \n"
    for name in "ab":
        (tmp_path / f"{name}.sig").write_text(details + points("{x}  9{n}.1  4{n}.2  {y}"))
    with pytest.raises(ValueError, match=r"3 unnamed columns.*channel="):
        read_table(tmp_path)
    assert_spectra(read_table(tmp_path, channel="3"), Y, Y)
    assert list(read_table(tmp_path, channel="all").index)[2:4] == ["a:3", "b:1"]


@pytest.mark.parametrize(
    "notes",
    [">>>>>End Spectral Data<<<<<", "##END=", "\noat\nCollection Time: 1/1/2020\nStart (nm)  900.0\nScans: 3,4"],
)
def test_notes_below_are_reported(read, notes):
    with pytest.warns(UserWarning, match="below the table"):
        assert_spectra(read(points("{x},{y}") + notes), Y)


@pytest.mark.parametrize("damage", ["9O4.5,0.3", "here the lamp was changed", "904.5"])
def test_a_damaged_line_does_not_cut_a_spectrum_short(read, damage):
    lines = points("{x},{y}").splitlines()
    lines[20] = damage
    with pytest.raises(ValueError, match="ine 21"):
        read("\n".join(lines))


@pytest.mark.parametrize("header", ["id,fat,water", "sample,900,902,904", "vial,900,902,904"])
def test_an_empty_sample_does_not_split_a_narrow_table(read, header):
    width = header.count(",")
    rows = [f"{101 + n},{row(Y[n * n :][:width])}" for n in range(5)]
    table = read("\n".join([header, "blank" + "," * width, *rows]), id=header.split(",")[0])
    assert list(table.index) == ["blank", "101", "102", "103", "104", "105"]


@pytest.mark.filterwarnings("ignore:.*read as text")
@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ("code,fat\nQC,\n1,2.5\n2,3\n3,4\n", (4, 2)),
        ("fat\nn/a\n2\n3\n", (3, 1)),
        ("ID:,Fat:\na,1\nb,2\n", (2, 2)),
        ("Batch:,12\nid,fat\na,\nb,2\nc,\n", (3, 1)),
        ("id,fat,oil\na,<0.1,<0.1\nb,3,1\nc,4,2\n", (3, 2)),
        ("origin\nnorth east\nsouth 1\nsouth 2\n", (3, 1)),
        ("variety,fat,ppm\na,1,3\nb,2,5\nc,1,9\nd,2,11\n", (4, 3)),
        ("kind,900,902,904\nd,,,\nc,1,2,3\nd,2,3,4\n", (3, 4)),
    ],
)
def test_small_tables_keep_every_row(read, text, shape):
    assert read(text).shape == shape


@pytest.mark.parametrize("position", ["about 900", ""])
def test_a_damaged_first_point_is_not_taken_for_a_header(read, position):
    with pytest.raises(ValueError, match="in place of a position"):
        read(points("{x},{y}").replace("900.0", position))


def test_a_repeated_position_is_read_once(read):
    with pytest.warns(UserWarning, match=r"repeat a position, from '900\.0' on line 2"):
        assert_spectra(read(points("{x},{y}").replace("\n", "\n900.0,0.6\n", 1)), Y)


def test_orientation_settles_a_table_that_could_run_either_way(read):
    text = ",1,2,3\n900,5,6,7\n902,7,6,5\n904,1,1,2"
    with pytest.raises(ValueError, match="orientation='rows'"):
        read(text)
    assert read(text, orientation="rows").loc["902"].to_dict() == {1: 7, 2: 6, 3: 5}
    assert read(text, orientation="columns").loc["2"].to_dict() == {900: 6, 902: 6, 904: 1}
    assert read("nm,a,b\n" + points("{x},{y},{z}"), orientation="rows").shape == (30, 3)


def test_a_grid_under_an_unknown_name_after_row_numbers_is_not_passed_over(read):
    spectra = np.random.default_rng(0).normal(size=(9, 1)) * Y
    text = pd.DataFrame(spectra.T, pd.Index(GRID, name="golflengte")).reset_index().to_csv()
    with pytest.raises(ValueError, match="orientation='columns'"):
        read(text)
    assert_spectra(read(text, orientation="columns"), *spectra)


def test_header_names_a_line_or_none(read):
    text = f"made by,a,b,c\n\nid,900,902,904\noat,{row(Y[:3])}\nrye,{row(Y[3:6])}\n"
    assert read(text, header=3).loc["rye"].to_dict() == dict(zip([900, 902, 904], Y[3:6], strict=True))
    bare = f"oat,{row(Y)}\nrye,{row(Y + 0.01)}\n"
    with pytest.raises(ValueError, match="header='none'"):
        read(bare)
    table = read(bare, header="none")
    assert (list(table.index), list(table.columns)) == (["oat", "rye"], list(range(1, 31)))
    assert_array_equal(read(points("{y}"), header="none")[1.0], Y)
    assert list(read("0,11,12\n" + points("{x},{y},{z}"), header=1, orientation="columns").index) == ["11", "12"]
    assert_spectra(read("1 2\n3 4\n5 6\n#DATA\n" + points("{x} {y}"), header=4), Y)


def test_decimal_settles_thousands(read):
    text = "id;fat;1.000;1.100;1.200\noat;1.234,5;1,5;2.000;3\n"
    assert read(text, decimal=",").loc["oat"].to_dict() == {"fat": 1234.5, 1000: 1.5, 1100: 2000, 1200: 3}
    assert read('id,fat\noat,"1,234"\n', decimal=".")["fat"].item() == 1234
    assert read("fat\n1,5\n2,25\n", decimal=",")["fat"].tolist() == [1.5, 2.25]


@pytest.mark.parametrize(
    "options",
    [{"header": 0}, {"header": 9}, {"decimal": ";"}, {"orientation": "down"}, {"sheet": "a"}, {"channel": "a"}],
)
def test_an_option_that_cannot_be_obeyed_is_refused(read, options):
    with pytest.raises(ValueError, match=f"{next(iter(options))}="):
        read("id,900,902,904\noat,1,2,4\n", **options)


@pytest.mark.parametrize("style", [{}, {"sep": ";", "decimal": ","}, {"na_rep": "NA", "quoting": 2}])
def test_the_bulk_of_a_large_table_is_read_as_its_edges_are(read, style):
    values = np.random.default_rng(0).normal(size=(400, 200)).round(3)
    values[::7, ::5] = np.nan
    table = pd.DataFrame(values, pd.Index([f"{n:04}" for n in range(400)], name="id"), np.arange(200) + 900)
    table.insert(0, "day", "2020-01-31")
    table.iloc[300, 100] = 777.25
    text = table.to_csv(**style)
    pd.testing.assert_frame_equal(read(text), table, check_exact=True, check_column_type=False)
    other_mark = '"1,234"' if "decimal" not in style else "1.234"
    with pytest.raises(ValueError, match="on line 302, which may have a thousands"):
        read(text.replace("777.25", other_mark).replace("777,25", other_mark))


def test_a_channel_called_sample_does_not_hold_ids(read):
    assert_spectra(read("Sample;Wave;Dark\n" + points("{y};{x};{z}")), Y, 1 - Y)


@pytest.mark.parametrize("top", ["Lab results\n\n", "#Exported\n#Checked\n"])
@pytest.mark.parametrize("cells", [[2.5, 1.5, 3.0], ["north", "south", "north"]])
def test_titles_above_a_lone_column(read, top, cells):
    with pytest.warns(UserWarning, match="Took 'value' on line 3 for the header"):
        assert read(f"{top}value\n{row(cells, '\n')}")["value"].tolist() == cells


def test_a_unit_or_an_empty_cell_in_a_lone_column(read):
    assert read("fat\ng/kg\n1\n2\n3\n")["fat"].tolist() == [1, 2, 3]
    with pytest.warns(UserWarning, match="'-' on line 2 for a second header"):
        assert read("fat\n-\n1\n2\n3\n")["fat"].tolist() == [1, 2, 3]
    assert_array_equal(read('fat\n""\n1\n""\n2\n')["fat"], [np.nan, 1, np.nan, 2])
    assert read("dose\n10%\n20%\n10%\n")["dose"].tolist() == ["10%", "20%", "10%"]


def test_unmarked_details_above_one_spectrum_are_not_lab_values(read):
    with pytest.warns(UserWarning, match="Took 'Scans' on line 2"):
        assert_spectra(read("Instrument,X1\nScans,32\n" + points("{x},{y}")), Y)


@pytest.mark.parametrize("labels", [["fat", "oil"], ["fat", *GRID]])
@pytest.mark.parametrize("delimiter", [" ", "\t"])
def test_a_header_that_r_wrote_one_cell_short(read, labels, delimiter):
    values = np.random.default_rng(0).uniform(size=(3, len(labels))).round(3)
    table = pd.DataFrame(values, ["oat", "rye", "malt"], labels)
    with pytest.warns(UserWarning, match="one cell short"):
        pd.testing.assert_frame_equal(read(table.to_csv(sep=delimiter, index_label=False, quoting=2)), table)


def test_an_empty_last_column_does_not_shift_the_labels(read):
    assert read(",fat,note\n0,1.5,\n1,2.5,\n")["fat"].to_dict() == {"0": 1.5, "1": 2.5}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f",{row(GRID[1:])}\n{row(Y)}\n{row(Y + 0.01)}\n", "'0.5' on line 2 has no label"),
        ('"nm,oat"\n' + points('"{x},{y}"'), "no column of numbers"),
    ],
)
def test_a_lost_label_and_lines_quoted_whole_are_refused(read, text, cause):
    with pytest.raises(ValueError, match=cause):
        read(text)


def test_a_point_among_the_details_does_not_make_thousands_decimals(read):
    text = "Temperature:;31.2\nWavelength (nm);Absorbance;Reference\n" + points("{x};{y};50_000", ",").replace("_", ".")
    with pytest.raises(ValueError, match=r"'50\.000' on line 3, which may have a thousands separator"):
        read(text)


@pytest.mark.parametrize("header", [None, 1])
@pytest.mark.parametrize("n_samples", [3, 12])
def test_numbers_above_the_copies_of_a_grid_are_ids(read, header, n_samples):
    ids = [str(101 + number) for number in range(n_samples)]
    grid = 900 - 2 * np.arange(40)
    values = np.sin(grid / 20 + np.arange(n_samples)[:, None]).round(4)
    points = ["".join(f"{t},{value}," for value in column) for t, column in zip(grid, values.T, strict=True)]
    table = read("\n".join([",,".join(ids) + ",,", "Wavelength (nm),Abs," * n_samples, *points]), header=header)
    assert list(table.index) == ids
    np.testing.assert_allclose(table[grid], values)
