"""Synthetic files in the layouts of real exports, read in Python and on the command line."""

import shlex
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import bayesfda as bf
from bayesfda.cli import app
from tests.support import simulate

FILES = Path(__file__).parent / "files"


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(bf, "write_report", lambda estimator, X, path, **options: path.write_text("report"))


def run(line, *files, status=0):
    result = CliRunner().invoke(app, [*shlex.split(line), *map(str, files)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def read(text, **options):
    Path("table.csv").write_text(text)
    return bf.read_table("table.csv", **options)


def test_row_numbers_before_the_grid_and_numbered_samples():
    spectra, lab = FILES / "index_then_wavelength.csv", FILES / "index_then_wavelength_lab.csv"
    expected = pd.read_csv(spectra, index_col=1).iloc[:, 1:].T
    table = bf.read_table(spectra, lab)
    assert list(table.index) == [str(sample) for sample in range(40)]
    assert list(table.columns) == ["y", *expected.columns]
    np.testing.assert_array_equal(table, np.column_stack([pd.read_csv(lab)["y"], expected]))
    assert "(40 in all)" in run("fit --target y --references", lab, spectra).stdout


def test_samples_numbered_from_anywhere():
    spectra = bf.load_gasoline()[0].iloc[:20].set_axis(range(101, 121))
    table = read(spectra.T.rename_axis("Wavelength").reset_index().to_csv())
    np.testing.assert_array_equal(table, spectra)


def test_sorted_standards_are_not_a_grid():
    ppm = np.arange(0, 100, 10)
    standards = pd.DataFrame(np.outer(ppm, np.sin(np.arange(60) / 9)), columns=range(1, 61))
    standards.insert(0, "ppm", ppm)
    assert read(standards.set_axis(list("abcdefghij")).to_csv())["ppm"].tolist() == ppm.tolist()


@pytest.mark.parametrize(("corner", "unit"), [("X-Axis", "rel. 1/cm"), ("position", "")])
def test_a_drifting_grid_down_the_first_column(corner, unit):
    file = FILES / "x_axis_columns.txt"
    expected = pd.read_csv(file, sep="\t", skiprows=[1], index_col=0).T
    table = read(file.read_text().replace("X-Axis", corner).replace("rel. 1/cm", unit))
    assert table.shape == (6, 60)
    pd.testing.assert_frame_equal(table, expected.astype(float), check_names=False)


def test_rows_of_types_and_roles():
    file = FILES / "three_header_rows.csv"
    table = bf.read_table(file)
    assert table.shape == (8, 31)
    np.testing.assert_array_equal(table, pd.read_csv(file, skiprows=[1, 2]))
    assert "(8 in all)" in run("fit --target fat", file).stdout


def test_a_logarithmic_grid_is_one_stretch():
    assert "10 to 10000" in run("fit --target y --curve 10:10000", FILES / "log_grid.csv").stdout


def test_a_lone_column_needs_a_header():
    with pytest.raises(ValueError, match=r"starts with the number 100\. Add a header"):
        bf.read_table(FILES / "one_column.dat")


PLANTS = ["1.1", "1.10", "1.2", "1.20", "2.1"]
BARCODES = [str(123456789012345670 + n) for n in range(5)]


def with_column(name, cells):
    return f"{name};900;902;904\n" + "".join(f"{cell};5;{row};7\n" for row, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("name", "ids"),
    [("subject", PLANTS), ("Plot no.", ["1.10"]), ("cow_id", ["007", "7"]), ("tube", BARCODES), ("batch", BARCODES)],
)
def test_ids_that_numbers_would_alter_stay_text(name, ids):
    assert read(with_column(name, ids))[name].tolist() == ids


@pytest.mark.parametrize("mark", ".,")
def test_recurring_ids_under_any_name_stay_distinct(mark):
    ids = [plant.replace(".", mark) for plant in PLANTS * 2]
    with pytest.warns(UserWarning, match=f"'1{mark}1', '1{mark}10' stay distinct"):
        assert read(with_column("tree", ids))["tree"].tolist() == ids


@pytest.mark.parametrize(
    ("name", "cells"),
    [("fat", ["22.5", "22.50", "8.25"]), ("dose", ["0.5", "0.50", "1", "1.0"] * 3), ("subject", ["7", "7.0", "8"])],
)
def test_numbers_typed_in_two_ways_stay_numbers(name, cells):
    assert read(with_column(name, cells))[name].tolist() == list(map(float, cells))


@pytest.mark.parametrize("name", ["sample", "subject"])
def test_ids_that_a_spreadsheet_cut_short_are_refused(name):
    with pytest.raises(ValueError, match=r"'1.23457E\+17' on line 2, which has lost its last digits"):
        read(with_column(name, ["1.23457E+17"] * 3))


@pytest.mark.filterwarnings("ignore:.*stay distinct")
@pytest.mark.parametrize(
    ("ids", "name", "option"),
    [
        (["0.1", "0.10", "1", "2", "3"], "tree", "--group"),
        (BARCODES, "tube", "--covariate"),
        (["7", "07", "007", "8", "9"], "id", "--group"),
    ],
)
def test_each_id_gets_its_own_effect_on_the_command_line(ids, name, option):
    X, y = simulate(30, 8)
    table = pd.DataFrame(X, columns=range(900, 908)).assign(y=y + 100 * (np.arange(30) % 5), **{name: ids * 6})
    table.to_csv("train.csv", index=False)
    run(f"fit train.csv --target y {option} {name} --model ridge --against none --out out")
    for row in (0, 1):  # alone in a file, nothing shows that 1.10 is not a number
        table.iloc[[row]].to_csv("new.csv", index=False)
        rows = pd.read_csv(StringIO(run("predict out/model.nc new.csv").stdout))
        assert rows["predicted"].item() == pytest.approx(table["y"][row], abs=10)


def test_rows_without_an_id_are_not_one_group():
    X, y = simulate(12, 8)
    pd.DataFrame(X, pd.Index(["a", "b", ""] * 4, name="sample"), range(900, 908)).assign(y=y).to_csv("train.csv")
    assert "'sample' has missing values" in run("fit train.csv --target y --group sample", status=1).output
