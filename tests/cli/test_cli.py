import shlex
import subprocess
import sys
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import bayesfda as bf
from bayesfda.cli import app
from bayesfda.cli.results import folder_names
from bayesfda.io.csv_output import as_csv

SPECTRA, OCTANE = bf.load_gasoline()
X, y = SPECTRA.iloc[:30, ::16], OCTANE[:30]
IDS = pd.Index(["=1+1", "007", *(f"s{row}" for row in range(2, 30))], name="sample")
LAB = pd.DataFrame({"octane": y, "C18": y**2, "site": list("abcde") * 6, "grade": np.where(y > 87, "high", "low")})


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    LAB.join(X).set_axis(IDS).to_csv("data.csv")


def run(line, status=0):
    result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def predicted(line):
    return pd.read_csv(StringIO(run(f"predict {line}").stdout), dtype={"sample": str})


def test_fit_then_predict():
    output = run("fit data.csv --target octane --out out").stdout
    fit = bf.FunctionalRegressor().fit(X, y)
    for expected in ("Averaged() on 26 points", "Leave-one-out", f"{fit.validate().rmse:.4g}", "fpls", "report.html"):
        assert expected in output
    written = {file.name for file in Path("out").iterdir()}
    tables = {"coefficient.csv", "equation.csv", "regions.csv", "residuals.csv", "summary.csv"}
    assert written == {"report.html", "model.nc", "coefficient.png", *tables}
    table = pd.read_csv("out/coefficient.csv")
    assert_allclose(
        table[["t", "mean", "upper"]], fit.coefficient().to_dataframe().reset_index()[["t", "mean", "upper"]]
    )

    regions = pd.read_csv("out/regions.csv")
    assert list(regions) == ["term", *fit.regions()]
    assert len(regions) > 0
    assert_allclose(regions.drop(columns="term"), fit.regions())

    new = X.iloc[[0, 2, 3]].set_axis(IDS[:3])
    new.iloc[2, 5] += 1
    new.iloc[:, ::-1].to_csv("new.csv", sep=";", decimal=",")
    rows = predicted("out/model.nc new.csv --prob 0.8")
    assert list(rows["sample"]) == ["'=1+1", "007", "s2"]
    assert list(rows["outside"]) == [False, False, True]
    assert_allclose(rows[["predicted", "lower", "upper"]], fit.predict_interval(new, 0.8))


def test_options_reach_the_estimator(no_report):
    X.set_axis(IDS).to_csv("spectra.csv")
    LAB.assign(precision=np.arange(1, 31)).set_axis(IDS)[::-1].to_csv("lab.csv")
    output = run(
        "fit spectra.csv --references lab.csv --target octane --model pspline:8,order=1 --smoothing gcv --grid 0:25 "
        "--range 0:9 --range 14:25 --preprocess savgol:5,2,1 --preprocess snv --family lognormal --quadrature sum "
        "--covariate grade --weights precision --hold-out site --against none --out out"
    ).stdout
    steps = [bf.SavitzkyGolay(5, 2, 1), bf.SNV()]
    terms = [bf.Curve(grid=np.arange(26), ranges=[(0, 9), (14, 25)], preprocess=steps), "grade"]
    fit = bf.FunctionalRegressor(bf.PSpline(8, 1), terms=terms, smoothing="gcv", family="lognormal", quadrature="sum")
    fit.fit(table := X.join(LAB["grade"]), y, np.arange(1, 31))
    assert_allclose(predicted("out/model.nc spectra.csv --references lab.csv")["predicted"], fit.predict(table))
    assert "one site at a time (5 in all)" in output
    assert f"{fit.validate(groups=LAB['site']).rmse:.4g}" in output


def test_the_dti_model(dti, no_report):
    table = dti.iloc[30:90, np.r_[0:5, 5 : dti.shape[1] : 8]]
    table.to_csv("dti.csv", index=False)
    result = run(
        "fit dti.csv --target pasat --curve cca_=pspline:6 --curve rcst_=ridge --covariate sex --group subject "
        "--impute --smoothing 1 --out out"
    )
    assert result.stderr == "Warning: Left out 12 rows with no outcome (NaN): 1, 2, 3, 4, 5 and 7 more.\n"
    curves = [bf.Curve("cca_", bf.PSpline(6), missing="impute"), bf.Curve("rcst_", bf.Ridge(), missing="impute")]
    fit = bf.FunctionalRegressor(terms=[*curves, "sex", bf.Group("subject")], smoothing=1)
    fit.fit(table[12:], table["pasat"][12:])
    assert_allclose(predicted("out/model.nc dti.csv")["upper"], fit.predict_interval(table)["upper"])
    assert list(pd.read_csv("out/coefficient.csv")["term"].unique()) == ["cca", "rcst"]


def test_two_classes():
    table = SPECTRA.iloc[:, ::16].assign(high=(OCTANE > 87).astype(int))
    table.to_csv("classes.csv", index=False)
    output = run("fit classes.csv --target high --family binary --model pcr:3 --against none --out out").stdout
    fit, rows = bf.load("out/model.nc"), predicted("out/model.nc classes.csv")
    held_out = fit.validate().predictions
    assert f"{np.mean(held_out['predicted'].round() == table['high'].to_numpy()):.1%}" in output
    assert "the log-odds of 1" in Path("out/report.html").read_text(encoding="utf-8")
    assert_allclose(rows[["probability_of_1", "lower", "upper"]], fit.predict_interval(table))
    assert list(rows["predicted"]) == list(rows["probability_of_1"].round()) == list(fit.predict(table))
    assert "does not apply" in run("predict out/model.nc classes.csv --exposure 1", status=1).stderr


def test_targets_stay_out_of_the_curve_and_get_safe_folders(no_report):
    pd.concat([y.rename("../[bold]a"), X, (2 * y).rename("1750")], axis=1).to_csv("two.csv", index=False)
    output = run("fit two.csv --target ../[bold]a --target 1750 --model ridge --against pcr:2 --out out").stdout
    assert "../[bold]a (gaussian)" in output
    assert {folder.name for folder in Path("out").iterdir()} == {"bold_a", "1750", "summary.csv"}
    expected = bf.FunctionalRegressor(bf.Ridge()).fit(X, 2 * y).predict(X)
    assert_allclose(predicted("out/1750/model.nc two.csv")["predicted"], expected)
    assert folder_names(["..", "Fat %", "fat", "NUL", "é/x"]) == ["target", "Fat", "fat_3", "NUL_", "é_x"]


def test_columns_without_a_grid_must_be_named():
    LAB[["C18", "octane"]].join(X.set_axis(list("abcdefghijklmnopqrstuvwxyz"), axis=1)).to_csv("bare.csv", index=False)
    assert "--curve FIRST:LAST" in run("fit bare.csv --target octane", status=1).stderr
    assert "on 26 points, t = 900 to 1700" in run("fit bare.csv --target octane --curve a:z --grid 900:1700").stdout


def test_compare():
    fits = {"ridge": bf.FunctionalRegressor(bf.Ridge()), "pcr:2": bf.FunctionalRegressor(bf.PCR(2))}
    fits = {name: fit.fit(X, y) for name, fit in fits.items()}
    test = SPECTRA.iloc[30:, ::16], OCTANE[30:]
    pd.concat(test, axis=1).to_csv("test.csv", index=False)
    for option, table in (("", bf.compare(fits)), ("--test test.csv", bf.compare(fits, test=test))):
        lines = run(f"compare data.csv --target octane --model pcr:2 --model ridge {option}").stdout.splitlines()
        shown = [(line.split()[0], line.split()[4]) for line in lines[3:5]]
        assert shown == [(name, f"{rmse:.4g}") for name, rmse in table.filter(like="rmse").squeeze().items()]


def test_flexible_is_compared_and_fitted():
    assert "Flexible does not predict clearly better" in run("compare data.csv --target octane").stdout
    assert "Heaviest members" in run("fit data.csv --target octane --model flexible --against none --out out").stdout
    assert pd.read_csv("out/coefficient.csv")["frequentist"].isna().all()
    assert_allclose(
        predicted("out/model.nc data.csv")["predicted"], bf.FunctionalRegressor(bf.Flexible()).fit(X, y).predict(X)
    )


def test_the_standard_set_names_what_it_leaves_out():
    result = run("compare data.csv --target octane --smoothing reml --hold-out site")
    ranked = {line.split()[0] for line in result.stdout.splitlines()[3:-1]}
    assert ranked == {"averaged", "ridge", "pspline", "fpcr", "fpls"}
    assert [line.split()[2] for line in result.stderr.splitlines()] == ["pcr", "pls", "flexible"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit data.csv --target Octan", "There is no column 'Octan'. Did you mean 'octane'?"),
        ("fit data.csv --target protein", "Choose from 'octane', 'C18', 'site', 'grade'."),
        ("fit data.csv --target site", "The numeric columns are 'octane', 'C18'."),
        ("fit data.csv --target grade", "add --family binary"),
        ("fit absent.csv --target octane", "No such file or directory: 'absent.csv'"),
        ("fit data.csv --target octane --covariate octane", "more than once"),
        ("fit data.csv --target octane --model rigde", "Did you mean 'ridge'?"),
        ("fit data.csv --target octane --model pls:rank=3", "pls takes 'n_components'"),
        ("fit data.csv --target octane --model pls:many", "n_components must be a whole number"),
        ("fit data.csv --target octane --model ridge:standardize=no", "true or false"),
        ("fit data.csv --target octane --model flat --smoothing gcv", "--smoothing 'gcv' does not apply"),
        ("fit data.csv --target octane --family gausian", "Did you mean 'gaussian'?"),
        ("fit data.csv --target octane --range 900-1000", "--range takes START:STOP"),
        ("fit data.csv --target octane --exposure C18", "exposure does not apply"),
        ("fit data.csv --target octane --curve nir_", "no columns labelled 'nir_'"),
        ("compare data.csv --target octane --model ridge", "at least twice"),
        ("compare data.csv --target octane --smoothing often", "smoothing must be one of"),
        ("predict data.csv data.csv", "Cannot load 'data.csv'"),
    ],
)
def test_a_mistake_gets_one_line(line, message):
    result = run(line, status=1)
    (shown,) = result.stderr.splitlines()
    assert shown.startswith("Error: ")
    assert message in shown
    assert result.stdout == ""


def test_dropouts_are_warned_of_and_gaps_point_to_the_option():
    table = (X + 1).assign(octane=y)
    table.iloc[4, 8:12], table.iloc[6, 2] = 0, np.nan
    table.to_csv("faulty.csv", index=False)
    warning, error = run("fit faulty.csv --target octane", status=1).stderr.splitlines()
    assert warning.startswith("Warning: Runs of exact zeros look like detector dropouts: row 5 ")
    assert "rows 7 " in error
    assert error.endswith("use --impute.")


def test_a_failed_run_leaves_the_old_results(monkeypatch):
    def fill_the_disk(*arguments, **options):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(bf, "write_report", fill_the_disk)
    Path("out").mkdir()
    Path("out/model.nc").write_text("old")
    result = run("fit data.csv --target octane --model ridge --against none --out out", status=1)
    assert result.stderr == "Error: No space left on device\n"
    assert [(file.name, file.read_text()) for file in Path("out").iterdir()] == [("model.nc", "old")]


def test_csv_cells_are_never_formulas():
    table = pd.DataFrame({"=id": ["@a", " +b", "-5", "-1+2", "a\r=b"], "x": [-1.5, 0, 1, 2, 3]})
    assert as_csv(table) == "'=id,x\n'@a,-1.5\n' +b,0.0\n-5,1.0\n'-1+2,2.0\n\"a\r=b\",3.0\n"


def test_help_imports_nothing_heavy_and_survives_an_ascii_locale(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    script = "import sys, bayesfda.cli; bayesfda.cli.app(['fit', '--help'], standalone_mode=False); print(*sys.modules)"
    words = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, encoding="utf-8", check=True
    ).stdout.split()
    assert {"--target", "λ."} <= set(words)
    assert not {"numpy", "pandas", "sklearn", "matplotlib"} & set(words)
