"""What the commands make of options that combine."""

from io import StringIO

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import bayesfda as bf
from bayesfda.cli import app, comparing
from bayesfda.cli.commands import CompareOptions
from bayesfda.cli.problems import read_problems


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    curves = pd.DataFrame(rng.normal(size=(30, 8)), columns=[f"wl{t}" for t in range(900, 908)])
    table = curves.assign(hits=rng.binomial(20, 0.3, 30), age=rng.random(30), kind=list("abc") * 10)
    table.to_csv("data.csv", index=False)
    return table


def run(line):
    return CliRunner().invoke(app, line.split(), catch_exceptions=False)


def test_a_binomial_probability_gets_its_own_interval(table):
    fit = bf.FunctionalRegressor(bf.Ridge(), family="binomial", engine="laplace", draws=1000, random_state=0)
    fit.fit(table.filter(like="wl"), table["hits"], trials=20).save("model.nc")
    rows = pd.read_csv(StringIO(run("predict model.nc data.csv").stdout))
    assert rows.eval("0.1 < lower < predicted < upper < 0.6").all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--target hits --curve wl=ridge --model pls", "Take =MODEL off a --curve"),
        ("--target kind --family classes --method ordinal --order a,b,c,a", "more than once"),
    ],
)
def test_options_that_contradict_are_refused(table, options, message):
    result = run(f"fit data.csv {options}")
    assert result.exit_code == 1
    assert message in result.stderr


@pytest.mark.parametrize(
    ("given", "has_components", "has_flexible"),
    [
        ({}, True, True),
        ({"by": "kind"}, False, False),
        ({"smooths": ["age"]}, False, True),
        ({"offsets": ["age"]}, True, False),
        ({"weights": "age", "weighting": "survey"}, False, False),
    ],
)
def test_the_default_models_suit_the_terms(table, tmp_path, given, has_components, has_flexible):
    options = CompareOptions(files=[tmp_path / "data.csv"], targets=["hits"], **given)
    (problem,) = read_problems(options).by_target
    assert comparing.refits_are_cheap(problem) == has_components
    assert bool(comparing.flexible_if_it_applies(problem)) == has_flexible
