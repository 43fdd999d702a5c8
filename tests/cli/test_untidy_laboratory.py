"""Scans in files of their own, samples that turn up twice, and results that could land on the data."""

import shlex
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import bayesfda as bf
from bayesfda.cli import app
from bayesfda.inputs.scan_names import samples_of_scans

SPECTRA, OCTANE = bf.load_gasoline()
IDS = pd.Index([f"G{row}" for row in range(60)], name="sample")
X = SPECTRA.iloc[:, ::16].set_axis(IDS).rename(columns=int)
LAB = pd.DataFrame({"octane": OCTANE, "inverse": 100 / OCTANE}).set_axis(IDS)
MOVED = 1.05 * X + 0.002
FIT = "--target octane --model ridge --against none"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch, no_report):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("bayesfda.cli.results._write_picture", lambda *_: None)
    LAB.join(X)[:40].to_csv("old.csv")
    LAB.join(MOVED)[40:50].to_csv("references.csv")


@pytest.fixture
def old():
    fits = {target: bf.FunctionalRegressor(bf.Ridge()).fit(X[:40], LAB[target][:40]) for target in LAB}
    for target, fit in fits.items():
        fit.save(f"{target}.nc")
    return fits


def run(line, status=0):
    result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def scanned(rows, numbers):
    scans = pd.concat([X[rows].rename(index=f"{{}}_{number}".format) for number in numbers])
    noise = np.random.default_rng(numbers).normal(0, 1e-3, scans.shape)
    return pd.concat([LAB[rows]] * len(numbers)).set_axis(scans.index).join(scans + noise)


def test_scan_numbers_are_told_from_sample_numbers():
    scans = pd.Index(["C7_1", "C7 (2)", "C7-rep3", "C7b", "C7_a", "C7.001", "C7_00002.asd", "C7/scan1", "C7:1"])
    assert set(samples_of_scans(scans)) == {"C7"}
    assert list(samples_of_scans(pd.Index(["C7", "71", "oat", "lot_2024"]))) == ["C7", "71", "oat", "lot_2024"]


def test_excluding_a_sample_takes_its_numbered_scans():
    scanned(slice(20), [1, 2]).to_csv("scans.csv")
    assert "Excluded 3 rows: G1, G2_1." in run(f"fit scans.csv {FIT} --exclude G1,G2_1").stdout


def test_another_scan_of_a_calibration_sample_is_no_test():
    scanned(slice(20), [1, 2]).to_csv("scans.csv")
    scanned(slice(18, 30), [3]).to_csv("test.csv")
    assert "too good: 'G18_3', 'G19_3'." in run(f"fit scans.csv {FIT} --test test.csv").stderr


def test_a_lone_spectrum_is_named_by_its_file(old):
    X.iloc[50].rename("Absorbance").rename_axis("nm").to_csv("G50.csv")
    rows = pd.read_csv(StringIO(run("predict octane.nc G50.csv").stdout), index_col=0)
    assert rows["predicted"].to_dict() == pytest.approx({"G50": old["octane"].predict(X[50:51])[0]})


def test_no_scan_counts_twice_in_an_update(old):
    run("update octane.nc references.csv --out new")
    LAB.join(MOVED)[48:].to_csv("more.csv")
    assert "'G48', 'G49', which would count twice" in run("update new/model.nc more.csv", status=1).stderr
    assert "would count twice" in run("update octane.nc old.csv", status=1).stderr
    assert "too good: 'G48', 'G49'." in run("predict new/model.nc more.csv").stderr
    run("update new/model.nc more.csv --exclude G48,G49")

    LAB.join(MOVED)[:10].to_csv("standards.csv")
    run("update octane.nc standards.csv")
    (LAB + 0.013).join(X)[:10].to_csv("another-laboratory.csv")
    run("update octane.nc another-laboratory.csv")


def test_an_updated_model_knows_its_references_without_their_ids(old):
    run("update octane.nc references.csv --out new")
    LAB.join(MOVED)[48:].to_csv("unnamed.csv", index=False)
    assert "too good: 1, 2." in run("predict new/model.nc unnamed.csv").stderr


def test_several_models_are_updated_together(old):
    assert "All targets" in run("update octane.nc inverse.nc references.csv --out new").stdout
    for target, fit in old.items():
        expected = fit.update(MOVED[40:50], LAB[target][40:50]).predict(MOVED)
        equation = pd.read_csv(f"new/{target}/equation.csv", index_col="column")["coefficient"]
        assert_allclose(equation["intercept"] + MOVED.to_numpy() @ equation[X.columns.astype(str)], expected)
    assert set(pd.read_csv("new/summary.csv")["target"]) == set(old)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict octane.nc summary.csv --summary summary.csv", "would overwrite 'summary.csv'"),
        ("predict octane.nc old.csv --summary octane.nc", "would overwrite 'octane.nc'"),
        (f"fit summary.csv {FIT} --out .", "would overwrite 'summary.csv'"),
        (f"fit spectra {FIT} --out spectra/results", "among the spectra in 'spectra'"),
        ("predict spectra old.csv", "is a folder"),
    ],
)
def test_nothing_is_written_over_what_is_read(old, line, message):
    Path("spectra").mkdir()
    Path("summary.csv").write_bytes(Path("old.csv").read_bytes())
    before = {file: file.read_bytes() for file in Path().rglob("*.*")}
    assert message in run(line, status=1).stderr
    assert {file: file.read_bytes() for file in Path().rglob("*.*")} == before


def test_models_that_an_earlier_run_left_are_named():
    assert "earlier" not in run(f"fit old.csv {FIT} --target inverse --out out").stderr
    assert str(Path("out/inverse/model.nc")) in run(f"fit old.csv {FIT} --out out").stderr


def test_a_word_in_a_covariate_does_not_make_levels_of_its_values():
    ash = pd.Series(np.random.default_rng(0).uniform(1, 3, 60).round(2), IDS, name="ash")
    table = LAB.join(ash).join(X)
    table.drop("G3").to_csv("clean.csv")
    typed = table.assign(ash=ash.astype(str).str.replace(".", ",").mask(IDS == "G3", "<0,1"))
    typed.to_csv("typed.csv", sep=";", decimal=",")
    assert "it holds '<0,1' in rows 'G3'." in run(f"fit typed.csv {FIT} --covariate ash", status=1).stderr
    assert "it holds '<0,1' in rows 'G3'. Correct" in run("fit typed.csv --target ash", status=1).stderr

    run(f"fit typed.csv {FIT} --covariate ash --exclude G3 --out typed")
    run(f"fit clean.csv {FIT} --covariate ash --out clean")
    pd.testing.assert_frame_equal(pd.read_csv("typed/equation.csv"), pd.read_csv("clean/equation.csv"))


def test_a_mistyped_lab_value_is_named():
    assert "held-out prediction" not in run(f"fit old.csv {FIT}").stderr
    LAB.assign(octane=LAB["octane"].mask(IDS == "G7", 8.83)).join(X).to_csv("typed.csv")
    assert "The octane of 'G7' is far from its held-out prediction: at worst 8.83" in run(f"fit typed.csv {FIT}").stderr


def test_scans_that_are_named_by_their_files_are_excluded_and_recognized():
    scanned(slice(20), [1, 2]).rename(index="{}.sam".format).to_csv("scans.csv")
    scanned(slice(19, 30), [3]).rename(index="{}.sam".format).to_csv("test.csv")
    result = run(f"fit scans.csv {FIT} --exclude G1 --test test.csv")
    assert "Excluded 2 rows: G1." in result.stdout
    assert "too good: 'G19_3.sam'." in result.stderr


def test_spectra_without_lab_values_are_told_of_references():
    X.to_csv("spectra.csv")
    result = CliRunner().invoke(app, f"fit spectra.csv {FIT}")
    assert "only curves. Give a file of lab values with --references." in result.stderr
