"""The further outcomes from the command line, with their reports."""

import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from typer.testing import CliRunner

import bayesfda as bf
from bayesfda.cli import app

QUICK = "--model pspline:8 --engine laplace --draws 400 --against none"


@pytest.fixture
def run(cohort, tmp_path, monkeypatch):
    table, signal = cohort
    rng = np.random.default_rng(0)
    onset = rng.exponential(np.exp(-signal))
    table.assign(
        days=np.ceil(100 * onset.clip(max=2)),
        died=1 * (onset < 2),
        grade=np.array(["low", "medium", "high"])[np.digitize(signal + rng.logistic(size=200), [-1, 1])],
        germinated=rng.binomial(12, 1 / (1 + np.exp(-signal))),
        seeds=12,
        weight=rng.uniform(5_000, 50_000, 200),
    ).to_csv(tmp_path / "study.csv", index=False)
    monkeypatch.chdir(tmp_path)

    def run(command):
        result = CliRunner().invoke(app, command.split(), catch_exceptions=False)
        return result.exit_code, result.stdout, " ".join(result.stderr.split())

    return run


def test_survival_is_fitted_reported_and_predicted(run, cohort, tmp_path):
    code, out, _ = run(f"fit study.csv --target days --family survival --event died --out out {QUICK}")
    assert code == 0
    assert "Concordance" in out
    assert "the log hazard" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
    rows = pd.read_csv(io.StringIO(run("predict out/model.nc study.csv --time 50 --prob 0.8")[1]))
    fit = bf.load("out/model.nc")
    band = fit.predict_survival(cohort[0], 50, prob=0.8)
    assert rows["log_relative_hazard"].to_numpy() == pytest.approx(fit.predict(cohort[0]), abs=1e-4)
    assert rows["survival_to_50_lower"].to_numpy() == pytest.approx(band["lower"][:, 0], abs=1e-4)
    lines = bf.plot_survival(fit, cohort[0].head(2), ax=Figure().subplots()).lines
    assert lines[1].get_ydata()[25] == pytest.approx(band["mean"][1, 0])


def test_ordered_classes_need_their_order(run):
    command = f"fit study.csv --target grade --family classes --method ordinal {QUICK}"
    assert "order them with --order" in run(command)[2]
    assert "--order leaves out 'medium'" in run(f"{command} --order low,high")[2]
    assert run(f"{command} --order low,medium,high --out out")[0] == 0
    rows = pd.read_csv(io.StringIO(run("predict out/model.nc study.csv")[1]))
    names = [f"probability_of_{label}" for label in ("low", "medium", "high")]
    assert rows.columns[2:11:3].tolist() == names
    assert rows[names].sum(axis=1).to_numpy() == pytest.approx(1, abs=1e-4)


def test_successes_are_fitted_with_survey_weights(run):
    command = f"fit study.csv --target germinated --family binomial --trials seeds --weights weight {QUICK}"
    assert "give --weighting survey" in run(command)[2]
    assert "Weights are a survey's" in run(f"{command} --weighting survey")[1]
    table = pd.read_csv("study.csv")
    options = {"terms": [bf.Curve("x"), "age"], "engine": "laplace", "draws": 400, "random_state": 0}
    bf.FunctionalRegressor(bf.PSpline(8), family="binomial", **options).fit(table, table["germinated"], trials=12).save(
        "model.nc"
    )
    one, twelve = (pd.read_csv(io.StringIO(run(f"predict model.nc study.csv {n}")[1])) for n in ("", "--trials seeds"))
    assert twelve["predicted"].to_numpy() == pytest.approx(12 * one["predicted"], rel=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--family survival", "--event go together"),
        ("--event died", "--event go together"),
        ("--family poisson --trials 3", "--trials go together"),
        ("--order a,b", "needs --method ordinal"),
    ],
)
def test_an_option_without_its_family_is_refused(run, options, message):
    code, _, error = run(f"fit study.csv --target days {options}")
    assert code
    assert message in error
