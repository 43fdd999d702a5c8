"""Synthetic files in the layouts of real exports: the table that each holds, and its use in the commands."""

import re
import shlex
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from typer.testing import CliRunner

import bayesfda as bf
from bayesfda.cli import app

FILES = Path(__file__).parent / "files"


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(bf, "write_report", lambda estimator, X, path, **options: path.write_text("report"))


def run(line, status=0):
    """A word that starts with @ is one of the files."""
    words = [word.replace("@", f"{FILES}/") for word in shlex.split(line)]
    result = CliRunner().invoke(app, words, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


@pytest.mark.filterwarnings("ignore:Skipped 1 line")
@pytest.mark.parametrize(
    ("name", "shape", "start", "first_value", "other_columns"),
    [
        ("jcamp_xydata.dx", (1, 140), 1100, 0.566489, []),
        ("nano_details.csv", (3, 30), 900, 0.6299871, []),
        ("two_block_details.csv", (1, 30), 900, 0.6451296, []),
        ("hash_details.txt", (1, 60), 100, None, []),
        ("end_marker.txt", (1, 30), 900, 0.6619638, []),
        ("trailing_comment.dpt", (1, 30), 4000, 0.4571355, []),
        ("two_numeric_headers.csv", (6, 40), 14285.71, 0.608679, []),
        ("short_flag_row.csv", (6, 30), 900, 0.388858, ["kind"]),
        ("two_unlabelled_columns.txt", (6, 30), 900, 0.388858, ["column A", "column B"]),
        ("repeated_x.txt", (1, 59), 3200, 560.0779, []),
        ("sheets.xlsx:north", (5, 30), 900, None, []),
        ("sheets.xlsx:south", (7, 30), 900, None, []),
    ],
)
def test_each_file_gives_its_curves(name, shape, start, first_value, other_columns):
    curves = bf.read_table(FILES / name).drop(columns=other_columns)
    assert curves.shape == shape
    assert curves.columns[0] == start
    assert np.isfinite(curves.to_numpy(float)).all()
    if first_value is not None:
        assert curves.iloc[0, 0] == pytest.approx(first_value, abs=1e-6)


def test_a_long_table_under_doubled_tabs():
    table = bf.read_table(FILES / "doubled_tabs_long.txt")
    assert list(table.columns) == ["#X", "#Y", "#Wave", "#Intensity"]
    assert_array_equal(table, np.loadtxt(FILES / "doubled_tabs_long.txt"))


def test_every_container_holds_the_same_table():
    table = bf.read_table(FILES / "folder", FILES / "folder_lab.csv")
    assert list(table.index) == [f"s{number:02}" for number in range(12)]
    assert_frame_equal(bf.read_table(FILES / "folder.zip", FILES / "folder_lab.csv"), table)
    for name in ("table.parquet", "table.csv.gz", "matrices.mat"):
        other = bf.read_table(FILES / name)
        assert other.shape == (12, 31)
        assert_allclose(other[table.columns[1:]], table.iloc[:, 1:], rtol=1e-6)


def test_classes_alone_are_references():
    with pytest.warns(UserWarning, match="by position"):
        table = bf.read_table(FILES / "no_ids.csv", FILES / "labels_only.csv")
    assert table["origin"].tolist() == (FILES / "labels_only.csv").read_text().split()[1:]


@pytest.mark.parametrize(
    "line",
    [
        "@float_ids.csv --references @float_ids_lab.csv --id Index --target brix",
        "@no_ids.csv --references @no_ids_lab.csv --target glucose",
        "@sheets.xlsx --sheet north --sheet south --references @sheets.xlsx:lab --target carbon",
        "@folder.zip --references @folder_lab.csv --target fat",
        "@matrices.mat --target y",
    ],
)
def test_a_fit_has_all_twelve_samples(line):
    assert "(12 in all)" in run(f"fit {line} --model ridge --against none").stdout


def test_repeated_scans_do_not_predict_each_other():
    """The outcome is noise with a standard deviation of 0.94."""
    printed = run("fit @repeated_ids.csv --target y --against none").stdout
    assert "(10 in all)" in printed
    assert float(re.search(r"RMSE.*\n─+\n *(\S+)", printed)[1]) > 0.9


def test_labels_that_differ_by_rounding_are_one_grid_but_a_shift_is_not():
    run("fit @grid_1dp.csv --target brix --against none --out out")
    rows = pd.read_csv(StringIO(run("predict out/model.nc @grid_2dp.csv").stdout))
    assert_allclose(rows["predicted"], pd.read_csv(FILES / "grid_1dp.csv")["brix"][:3], atol=0.1)
    bf.read_table(FILES / "grid_2dp.csv").rename(columns=lambda t: round(t + 2, 2)).to_csv("shifted.csv")
    assert "not on the grid" in run("predict out/model.nc shifted.csv", status=1).output
