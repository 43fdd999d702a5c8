"""Further outcomes beside the values that make_outcome_values.R wrote, to a quarter of mgcv's standard error."""

import json
from pathlib import Path

import numpy as np
import pytest

import bayesfda as bf

VALUES = json.loads((Path(__file__).parent / "outcome_values.json").read_text())
DATA = VALUES["data"]
MODELS = ["binomial", "gamma", "beta", "ordinal", "cox"]


@pytest.fixture(scope="module")
def table(dti):
    return dti.dropna(subset=dti.filter(like="cca_").columns)


def fitted(table, name, smoothing):
    model = bf.PSpline(12)
    options = {"terms": [bf.Curve("cca_"), "sex"], "quadrature": "sum", "engine": "laplace", "random_state": 0}
    options["smoothing"] = smoothing
    if name == "cox":
        return bf.FunctionalSurvival(model, **options).fit(table, DATA["days"], event=DATA["event"])
    if name == "ordinal":
        return bf.FunctionalClassifier(model, method="ordinal", **options).fit(table, DATA["grade"])
    y = DATA[{"binomial": "successes", "gamma": "amount", "beta": "share"}[name]]
    trials = DATA["trials"] if name == "binomial" else None
    return bf.FunctionalRegressor(model, family=name, **options).fit(table, y, trials=trials)


@pytest.mark.parametrize("name", MODELS)
def test_the_posterior_at_the_reml_lambda_is_that_of_mgcv(table, name):
    expected = VALUES[name]
    fit = fitted(table, name, "reml")
    bands = fit.coefficient()
    male = fit.fixed_effects_.loc["sex[male]"]
    assert fit.lambda_ == pytest.approx(expected["lambda"], rel=0.15)
    assert np.abs((bands["mean"] - expected["omega"]) / expected["se"]).max() < 0.25
    assert np.abs((fit.frequentist()["estimate"] - expected["omega"]) / expected["se"]).max() < 0.25
    assert bands["sd"].to_numpy() == pytest.approx(expected["se"], rel=0.1)
    assert abs(male["mean"] - expected["male"]) < expected["male_se"] / 4
    assert male["sd"] == pytest.approx(expected["male_se"], rel=0.1)


@pytest.mark.parametrize(("name", "parameter"), [("gamma", "shape"), ("beta", "precision")])
def test_the_precision_is_that_of_mgcv(table, name, parameter):
    draws = fitted(table, name, "reml").to_arviz()["posterior"][parameter]
    assert abs(draws.median() - VALUES[name][parameter]) < draws.std() / 4


def test_the_cutpoints_are_as_far_apart_as_those_of_mgcv(table):
    cutpoints = fitted(table, "ordinal", "reml").cutpoints_.drop(index=3)
    expected = np.delete(VALUES["ordinal"]["cutpoints"], 1) - VALUES["ordinal"]["cutpoints"][1]
    assert np.abs((cutpoints["mean"] - expected) / cutpoints["sd"]).max() < 0.25


def test_the_survival_curves_are_near_those_of_mgcv(table):
    """Its baseline is a step function, which wanders about a smooth one."""
    curves = fitted(table, "cox", "reml").predict_survival(table.head(4), [150, 300, 500])
    se = np.array(VALUES["cox"]["survival_se"])
    assert np.abs((curves["mean"].to_numpy().ravel() - VALUES["cox"]["survival"]) / se).max() < 0.5
    assert (curves["upper"] - curves["lower"]).to_numpy().ravel() == pytest.approx(3.92 * se, rel=0.2)
