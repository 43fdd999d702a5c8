"""`bayesfda update`, the equation's file, and the example that goes from folders of spectra to both."""

import os
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import bayesfda as bf
from bayesfda.cli import app

SPECTRA, OCTANE = bf.load_gasoline()
X = SPECTRA.iloc[:, ::16]
MOVED = 1.05 * X + 0.002 * np.sin(np.arange(X.shape[1]))
EXAMPLE = Path(__file__).parents[2] / "examples" / "laboratory" / "calibrate.sh"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def old():
    fit = bf.FunctionalRegressor(bf.Ridge()).fit(X[:40], OCTANE[:40])
    Path("old").mkdir()
    fit.save("old/model.nc")
    MOVED.assign(lab=OCTANE)[40:50].to_csv("references.csv", index=False)
    MOVED.assign(lab=OCTANE)[50:].to_csv("test.csv", index=False)
    return fit


def run(line, status=0):
    result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def test_an_update_shows_before_and_after_and_spares_the_old_model(old, no_report):
    saved = Path("old/model.nc").read_bytes()
    line = "update old/model.nc references.csv --target lab --exclude 1 --test test.csv"
    output = run(f"{line} --out new").stdout
    new = old.update(MOVED[41:50], OCTANE[41:50])
    assert_allclose(bf.load("new/model.nc").predict(MOVED), new.predict(MOVED))
    expected = {
        "references, before": old.validate(MOVED[41:50], OCTANE[41:50]).rmse,
        "references, after": new.validate().rmse,
        "test, before": old.validate(MOVED[50:], OCTANE[50:]).rmse,
        "test, after": new.validate(MOVED[50:], OCTANE[50:]).rmse,
    }
    assert pd.read_csv("new/summary.csv", index_col="set")["rmse"].to_dict() == pytest.approx(expected)
    assert all(f"{rmse:.4g}" in output for rmse in expected.values())

    Path("link").symlink_to("old")
    assert "overwrite the old model" in run(f"{line} --out link", status=1).stderr
    assert "overwrite the calibration" in run("update new/model.nc test.csv --target lab --out old", status=1).stderr
    assert Path("old/model.nc").read_bytes() == saved


def test_reference_samples_are_no_test_of_an_update(old):
    warnings = run("update old/model.nc references.csv --target lab --test references.csv").stderr
    assert "10 samples that the model was fitted to" in warnings


def test_a_model_without_an_equation_leaves_no_stale_one(no_report):
    X.assign(grade=np.digitize(OCTANE, [86, 88])).to_csv("data.csv", index=False)
    Path("out").mkdir()
    Path("out/equation.csv").write_text("of an earlier model")
    output = run("fit data.csv --target grade --family classes --model ridge --against none --out out").stdout
    assert "There is no equation.csv for grade" in output
    assert not Path("out/equation.csv").exists()


def in_a_shell(monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    subprocess.run(["sh", EXAMPLE], check=True)


def in_this_process(monkeypatch):
    """The script's own commands, spared the imports of five processes and the drawing of two reports."""
    monkeypatch.setattr("bayesfda.presentation.page._picture", lambda plot, *arguments: plot.__name__)
    runpy.run_path(str(EXAMPLE.with_name("make_files.py")), run_name="__main__")
    for line in re.findall("^bayesfda (.*)", EXAMPLE.read_text().replace("\\\n", ""), re.MULTILINE):
        command, _, destination = line.partition(" > ")
        expanded = re.sub(r"\S*\*\S*", lambda pattern: shlex.join(map(str, Path().glob(pattern[0]))), command)
        Path(destination or os.devnull).write_text(run(expanded).stdout, "utf-8")


@pytest.mark.parametrize("run_example", [in_this_process, pytest.param(in_a_shell, marks=pytest.mark.slow)])
def test_the_example_ends_in_an_equation_that_gives_its_predictions(run_example, monkeypatch):
    run_example(monkeypatch)
    predictions = pd.read_csv("predictions.csv")
    equation = pd.read_csv("second/equation.csv", index_col="column")["coefficient"]
    spectra = np.array([pd.read_csv(file)["absorbance"] for file in predictions["file"]])
    assert spectra.shape == (20, 321)
    assert_allclose(equation["intercept"] + spectra @ equation.drop("intercept"), predictions["predicted"], rtol=1e-6)

    first = pd.read_csv("first/summary.csv", index_col="set").loc["test"]
    second = pd.read_csv("second/summary.csv", index_col="set")
    assert first[["bias_passed", "slope_passed", "sep_passed"]].all()
    assert not second.loc["test, before", "bias_passed"]
    assert second.loc["test, after", "rmse"] < 1.5 * first["rmse"] < second.loc["test, before", "rmse"]
    assert "Before and after the update" in Path("second/report.html").read_text("utf-8")
