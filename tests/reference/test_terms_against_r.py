"""Smooths, offsets and curves by a factor, beside the values that make_term_values.R wrote."""

import json
from pathlib import Path

import numpy as np
import pytest

import bayesfda as bf

VALUES = json.loads((Path(__file__).parent / "term_values.json").read_text())
SMOOTHS = [bf.Curve("cca_"), bf.Smooth("age"), bf.Smooth("hour", 8, periodic=True), bf.Offset("known")]


@pytest.fixture(scope="module")
def table(dti):
    return dti.filter(like="cca_").dropna().assign(**VALUES["columns"])


def fitted(table, terms, outcome, **options):
    options |= {"terms": terms, "quadrature": "sum", "smoothing": "reml", "random_state": 0}
    return bf.FunctionalRegressor(bf.PSpline(12), **options).fit(table, table[outcome])


def bands_of_smooths(fit):
    return {name: fit.smooth(name, at) for name, at in VALUES["at"].items()} | {"omega": fit.coefficient()}


def assert_same_gaussian(fit, found, expected):
    """mgcv's standard error is the scale of the posterior's Student-t."""
    dof = fit._fit.solution.form.dof
    assert np.abs(found["mean"] - expected["mean"]).max() < 1e-5 * np.abs(expected["mean"]).max()
    assert found["sd"].to_numpy() * np.sqrt((dof - 2) / dof) == pytest.approx(expected["se"], rel=1e-5)


def assert_close_counts(found, expected):
    assert np.abs((found["mean"] - expected["mean"]) / expected["se"]).max() < 0.25
    assert found["sd"].to_numpy() == pytest.approx(expected["se"], rel=0.1)


def test_gaussian_smooths_and_an_offset(table):
    fit = fitted(table, SMOOTHS, "y")
    expected = VALUES["gaussian"]
    for name, found in bands_of_smooths(fit).items():
        assert_same_gaussian(fit, found, expected[name])
    assert fit.predict(table.head(20)) == pytest.approx(expected["fitted"], abs=1e-5)
    assert fit.edf_ == pytest.approx(expected["edf"], rel=1e-5)


def test_poisson_smooths_and_an_offset(table):
    fit = fitted(table, SMOOTHS, "count", family="poisson", engine="laplace")
    expected = VALUES["poisson"]
    for name, found in bands_of_smooths(fit).items():
        assert_close_counts(found, expected[name])
    assert fit.predict(table.head(20)) == pytest.approx(expected["fitted"], rel=0.02)


def bands_by_arm(fit):
    return {level: fit.coefficient().sel(arm=level) for level in "ab"} | {"contrast": fit.contrast("b", "a")}


def test_a_gaussian_curve_by_a_factor(table):
    fit = fitted(table, [bf.Curve("cca_", by="arm")], "y_by_arm")
    expected = VALUES["gaussian_by_arm"]
    for name, found in bands_by_arm(fit).items():
        assert_same_gaussian(fit, found, expected[name])
    assert fit.predict(table.head(20)) == pytest.approx(expected["fitted"], abs=1e-5)


def test_a_poisson_curve_by_a_factor(table):
    fit = fitted(table, [bf.Curve("cca_", by="arm")], "count_by_arm", family="poisson", engine="laplace")
    for name, found in bands_by_arm(fit).items():
        assert_close_counts(found, VALUES["poisson_by_arm"][name])
