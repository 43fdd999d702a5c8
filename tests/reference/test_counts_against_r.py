"""λ, the estimate and its standard error for counts and classes, beside the values that make_count_values.R wrote."""

import json
from pathlib import Path

import numpy as np
import pytest

import bayesfda as bf

VALUES = json.loads((Path(__file__).parent / "count_values.json").read_text())

pytestmark = pytest.mark.filterwarnings("ignore:The counts are overdispersed")


def fitted(dti, name, model, **options):
    table = dti.dropna(subset=dti.filter(like="cca_").columns).copy()
    terms = [bf.Curve("cca_"), *[bf.Group("batch")] * name.endswith("group")]
    options |= {"terms": terms, "quadrature": "sum", "draws": 400, "random_state": 0}
    table = table.assign(batch=table["subject"] % 20)
    if name.startswith("binomial"):
        return bf.FunctionalClassifier(model, **options).fit(table, VALUES["class"])
    return bf.FunctionalRegressor(model, family="poisson", **options).fit(table, VALUES["count"])


def assert_same_estimate(fit, expected):
    found = fit.frequentist()
    assert found["se"].to_numpy() == pytest.approx(expected["se"], rel=0.005)
    assert np.abs((found["estimate"] - expected["omega"]) / expected["se"]).max() < 0.005


@pytest.mark.parametrize("name", ["binomial", "poisson", "poisson_group"])
def test_reml_is_the_laplace_reml_of_mgcv(dti, name):
    fit = fitted(dti, name, bf.PSpline(12), smoothing="reml")
    assert np.ravel(fit.lambda_) == pytest.approx(np.ravel(VALUES[name]["lambda"]), rel=0.005)
    assert_same_estimate(fit, VALUES[name])


def test_a_fit_that_integrates_lambda_out_has_the_same_frequentist_estimate(dti):
    assert_same_estimate(fitted(dti, "poisson", bf.PSpline(12)), VALUES["poisson"])


@pytest.mark.parametrize("name", ["binomial_glm", "poisson_glm"])
def test_without_a_penalty_the_errors_are_those_of_the_glm(dti, name):
    assert_same_estimate(fitted(dti, name, bf.Spline(5)), VALUES[name])
