"""Smooths, offsets and levels, from a file to a report and predictions."""

import shlex
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import bayesfda as bf
from bayesfda.cli import app, specs


def run(line):
    result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_fit_report_and_predict(study, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("bayesfda.presentation.page._picture", lambda plot, *arguments: plot.__name__)
    table = study.head(60).assign(y=study.eval("signal + known + noise + sin(age / 6)"))
    table.to_csv("data.csv", index=False)
    options = "--curve x_ --by arm --smooth age:6 --smooth date:4,periodic=365.25 --offset known"
    run(f"fit data.csv --target y {options} --model spline:5 --against none --out out")

    terms = [bf.Curve("x_", by="arm"), bf.Smooth("age", 6), bf.Smooth("date", 4, 365.25), bf.Offset("known")]
    fit = bf.FunctionalRegressor(bf.Spline(5), terms=terms).fit(table, table["y"])
    assert_allclose(pd.read_csv(StringIO(run("predict out/model.nc data.csv")))["predicted"], fit.predict(table), 1e-5)
    assert_allclose(pd.read_csv("out/smooths.csv").query("term == 'age'")["upper"], fit.smooth("age")["upper"], 1e-5)
    assert_allclose(pd.read_csv("out/coefficient.csv")["mean"], np.ravel(fit.coefficient()["mean"]), 1e-5)
    report = Path("out/report.html").read_text(encoding="utf-8")
    assert [report.count(plot) for plot in ("plot_smooth", "plot_coefficient", "plot_contrast")] == [2, 2, 1]


def test_a_column_with_a_colon_ends_with_another():
    assert specs.smooth("a:b:").column == "a:b"
    assert specs.smooth("a:b:7").n_basis == 7
