"""The design-based se of `frequentist()`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import bayesfda as bf
from tests.support import simulate

OPTIONS = {"weighting": "survey", "engine": "laplace", "draws": 200, "random_state": 0, "quadrature": "sum"}
X, Y = simulate(200, 5, noise=1)
WEIGHTS = np.exp(np.abs(Y - Y.mean()) / Y.std())  # they follow the outcome
FEATURES = np.column_stack([np.ones(len(X)), X])


def sandwich(curvatures, slopes, penalty=0.0):
    """With each row's slope corrected for its leverage."""
    inverse = np.linalg.inv(FEATURES.T * curvatures @ FEATURES + penalty * np.diag([0, 1, 1, 1, 1, 1]))
    leverage = curvatures * np.sum(FEATURES @ inverse * FEATURES, axis=1)
    return np.linalg.norm(inverse @ FEATURES.T * slopes / (1 - leverage), axis=1)[1:]


@pytest.mark.parametrize("penalty", [0, 3])
def test_a_regression_has_the_sandwich_of_dense_algebra(penalty, tmp_path):
    fit = bf.FunctionalRegressor(bf.Ridge(standardize=False), smoothing=penalty, **OPTIONS).fit(X, Y, WEIGHTS)
    weights = WEIGHTS * WEIGHTS.sum() / np.sum(WEIGHTS**2)
    errors = Y - X @ fit.frequentist()["estimate"].to_numpy()
    errors -= np.average(errors, weights=weights)
    assert_allclose(fit.frequentist()["se"], sandwich(weights, weights * errors, penalty), rtol=1e-6)
    fit.save(tmp_path / "model.nc")
    assert bf.load(tmp_path / "model.nc").frequentist().equals(fit.frequentist())


def test_a_classifier_has_the_sandwich_of_its_score():
    is_high = np.median(Y) < Y
    fit = bf.FunctionalClassifier(bf.Flat(), **OPTIONS).fit(X, is_high, WEIGHTS)
    chances = special.expit(FEATURES @ np.r_[fit.intercept_, fit.coef_])
    expected = sandwich(WEIGHTS * chances * (1 - chances), WEIGHTS * (is_high - chances))
    assert_allclose(fit.frequentist()["se"], expected, rtol=0.1)


def test_long_curves_are_stretched_within_the_rows_span_as_they_would_be_whole(monkeypatch):
    curves, y = simulate(30, 80, noise=1)
    estimator = bf.FunctionalRegressor(bf.Ridge(), **OPTIONS)
    within = estimator.fit(curves, y, WEIGHTS[:30]).coefficient()
    monkeypatch.setattr("bayesfda.inference.laplace.sandwich._seen_by_data", lambda unknowns, _: unknowns)
    whole = estimator.fit(curves, y, WEIGHTS[:30]).coefficient()
    assert_allclose(within["sd"], whole["sd"], rtol=1e-8)
    assert_allclose(within["upper"], whole["upper"], atol=1e-8 * float(whole["sd"].max()))
