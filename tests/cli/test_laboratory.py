"""Test sets, exclusions, several targets, chains of steps, and predictions from several models and files."""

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

SPECTRA, OCTANE = bf.load_gasoline()
IDS = pd.Index([f"s{row}" for row in range(60)], name="sample")
X = SPECTRA.iloc[:, ::16].set_axis(IDS)
LAB = pd.DataFrame({"octane": OCTANE, "C18": 100 / OCTANE}).set_axis(IDS)
y = LAB["octane"]
FIT = "--target octane --model ridge --against none"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    LAB.to_csv("lab.csv")
    LAB[:40].to_csv("lab-old.csv")
    LAB[40:].to_csv("lab-new.csv")
    for name, rows in {"old": slice(40), "new": slice(40, 60), "a": slice(40, 50), "b": slice(50, 60)}.items():
        X[rows].to_csv(f"{name}.csv")
        LAB.join(X)[rows].to_csv(f"whole-{name}.csv")


@pytest.fixture(scope="module")
def ridge():
    return bf.FunctionalRegressor(bf.Ridge()).fit(X[:40], y[:40])


@pytest.fixture(scope="module")
def models(ridge, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    ridge.save(folder / "octane.nc")
    bf.FunctionalRegressor(bf.Ridge()).fit(X[:40], LAB["C18"][:40]).save(folder / "C18.nc")
    return folder


def run(line, status=0):
    result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


@pytest.mark.parametrize(
    "sources",
    [
        "whole-old.csv --test whole-new.csv",
        "--test whole-new.csv whole-old.csv",
        "old.csv --test new.csv --references lab.csv",
        "old.csv --test whole-new.csv --references lab-old.csv",
        "old.csv --test new.csv --references lab-old.csv --test-references lab-new.csv",
        "old.csv --test a.csv b.csv --references lab.csv",  # as a shell expands a glob
    ],
)
def test_a_test_set_finds_its_lab_values(sources, ridge):
    result = run(f"fit {sources} {FIT}")
    expected = ridge.validate(X[40:], y[40:])
    shown = result.stdout.partition("on the test set, of 20 rows")[2]
    for figure in (expected.rmse, *expected.tests["upper"]):
        assert f"{figure:.4g}" in shown
    assert "Unmatched" not in result.stderr
    assert "too good" not in result.stderr


def test_files_after_test_are_never_taken_for_calibration():
    assert "Put FILE before --test" in run(f"fit --test whole-a.csv whole-b.csv whole-old.csv {FIT}", status=2).stderr


def test_a_calibration_sample_in_the_test_set_is_known_by_its_id_or_its_curve():
    test = LAB.join(X).iloc[[3, 5, *range(40, 50)]].rename(index={"s5": "renamed", "s40": "s7"})
    test.iloc[0, 2:] += 1e-3 * np.random.default_rng(0).normal(size=X.shape[1])  # scanned again
    test.to_csv("test.csv")
    warnings = run(f"fit whole-old.csv --test test.csv {FIT}").stderr
    assert "2 samples that the model was fitted to, so its figures are too good: 's3', 'renamed'." in warnings


def test_the_report_and_the_tables_hold_the_test_set_and_the_exclusions():
    output = run(f"fit whole-old.csv --test whole-new.csv --exclude s1,s45 --exclude s0 {FIT} --out out").stdout
    fit = bf.FunctionalRegressor(bf.Ridge()).fit(X[2:40], y[2:40])
    expected = fit.validate(X[40:].drop("s45"), y[40:].drop("s45"))
    report = Path("out/report.html").read_text("utf-8")
    for text in ("Excluded 2 rows: s1, s0.", "Excluded 1 row of the test set: s45.", f"{expected.rmse:.4g}", "ISO"):
        assert text in output
        assert text in report
    rows = pd.read_csv("out/residuals.csv", index_col=["set", "sample"])
    assert_allclose(rows.loc["test"], expected.predictions)
    assert_allclose(rows.loc["cross-validation"], fit.validate().predictions)


def test_rows_without_ids_are_excluded_by_number_before_they_are_read():
    table = LAB.join(X)[:40].astype({"octane": object})
    table.iloc[0, 0] = "lost"
    table.to_csv("numbered.csv", index=False)
    expected = bf.FunctionalRegressor(bf.Ridge()).fit(X[1:39], y[1:39]).validate()
    assert f"{expected.rmse:.4g}" in run(f"fit numbered.csv --exclude 1,40 {FIT}").stdout
    assert "row numbers from 1 to 40" in run(f"fit numbered.csv --exclude 41 {FIT}", status=1).stderr


def test_several_targets_share_one_table(ridge, no_report):
    output = run(f"fit whole-old.csv --test whole-new.csv --target C18 {FIT} --out out").stdout
    table = pd.read_csv("out/summary.csv", index_col=["target", "set"])
    assert list(table.index) == [(name, rows) for name in ("C18", "octane") for rows in ("cross-validation", "test")]
    expected = ridge.validate(X[40:], y[40:])
    row = table.loc["octane", "test"]
    assert_allclose(row[expected.figures.index].astype(float), expected.figures)
    assert row["sep_upper"] == pytest.approx(expected.tests.loc["sep", "upper"])
    shown = output.partition("All targets")[2]
    assert all(f"{rmse:.4g}" in shown for rmse in table["rmse"])


def test_chains_follow_the_shared_steps():
    line = "compare whole-old.csv --target octane --model ridge --preprocess savgol:5,2 --chain none --chain snv+msc"
    shown = {line.split()[2]: line.split()[6] for line in run(line).stdout.splitlines() if " after " in line}
    for name, chain in {"none": [], "snv+msc": [bf.SNV(), bf.MSC()]}.items():
        curve = bf.Curve(preprocess=[bf.SavitzkyGolay(5, 2), *chain])
        fit = bf.FunctionalRegressor(bf.Ridge(), terms=[curve]).fit(X[:40], y[:40])
        assert shown[name] == f"{fit.validate().rmse:.4g}"


def test_predict_gives_its_figures_beside_unchanged_csv(ridge, models):
    plain = run(f"predict {models}/octane.nc new.csv")
    expected = ridge.validate(X[40:], y[40:])
    assert "RMSE" not in plain.stderr
    for source in ("new.csv --references lab-new.csv", "whole-new.csv"):
        result = run(f"predict {models}/octane.nc {source} --summary figures.csv")
        assert result.stdout == plain.stdout
        assert f"{expected.rmse:.4g}" in result.stderr
        assert pd.read_csv("figures.csv")["bias"][0] == pytest.approx(expected.bias)


def test_predictions_outlive_lab_values_that_cannot_be_used(models):
    X[40:].assign(octane="pending").to_csv("pending.csv")
    result = run(f"predict {models}/octane.nc pending.csv")
    assert len(result.stdout.splitlines()) == 21
    assert "There are no figures for octane" in result.stderr


def test_several_models_and_files_give_one_row_a_sample(ridge, models):
    result = run(f"predict {models}/octane.nc {models}/C18.nc b.csv a.csv --references lab-new.csv")
    rows = pd.read_csv(StringIO(result.stdout), index_col="sample")
    assert list(rows["file"]) == ["b.csv"] * 10 + ["a.csv"] * 10
    expected = ridge.predict_interval(X.loc[rows.index])
    assert_allclose(rows[["octane_predicted", "octane_lower", "octane_upper"]], expected)
    assert_allclose(rows["C18_predicted"], bf.load(models / "C18.nc").predict(X.loc[rows.index]), rtol=1e-5)
    assert "Error of C18 on the test set, of 20 rows" in result.stderr
    assert "Unmatched" not in result.stderr


def test_the_readers_flags_reach_the_file_and_the_test_set(ridge, models):
    for name, rows in {"old": slice(40), "new": slice(40, 60)}.items():
        table = X[rows].rename(index=lambda id: f"проба {id}").T.rename_axis("nm")
        table.to_csv(f"{name}.txt", sep=";", decimal=",", encoding="cp1251")
    LAB.rename(index=lambda id: f"проба {id}").to_csv("lab.txt", encoding="cp1251")
    flags = "--references lab.txt --orientation columns --header 1 --decimal , --encoding cp1251"
    rmse = f"{ridge.validate(X[40:], y[40:]).rmse:.4g}"
    assert rmse in run(f"fit old.txt --test new.txt {FIT} {flags}").stdout
    assert "проба s40," in run(f"predict {models}/octane.nc new.txt {flags}").stdout
    assert "--sheet" in run(f"predict {models}/octane.nc new.txt {flags} --sheet north", status=1).stderr


def test_a_bad_file_names_itself(models):
    X[50:].mask(X[50:] == X.iloc[52, 3]).to_csv("gap.csv")
    result = run(f"predict {models}/octane.nc a.csv gap.csv b.csv", status=1)
    assert "Cannot predict 'gap.csv'" in result.stderr
    assert result.stdout == ""


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"fit whole-old.csv --exclude s1,s99 {FIT}", "Cannot exclude 's99'"),
        (f"fit whole-old.csv --test new.csv {FIT}", "In the test set: There is no column 'octane'"),
        (f"fit whole-old.csv --test-references lab.csv {FIT}", "needs --test"),
        ("compare whole-old.csv --target octane --chain snv", "at least twice"),
        ("compare whole-old.csv --target octane --chain none --chain snv+smc", "no preprocessing step 'smc'"),
        ("predict model.nc other.nc", "Give the curves to predict"),
        ("predict model.nc a.csv a.csv", "more than once"),
    ],
)
def test_a_mistake_is_named(line, message):
    assert message in run(line, status=1).stderr
