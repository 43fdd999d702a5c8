"""`Flexible` on curves with gaps or noise."""

import numpy as np
import pytest

import bayesfda as bf


@pytest.mark.parametrize("noisy", [False, True])
def test_intervals_are_as_wide_as_the_errors_and_agree_with_the_draws(tecator, noisy):
    X, fat = tecator
    rng = np.random.default_rng(0)
    X = X.iloc[:, ::4]
    X = X + rng.normal(0, 0.02, X.shape) if noisy else X.mask(rng.random(X.shape) < 0.1)
    fit = bf.FunctionalRegressor(bf.Flexible(), terms=[bf.Curve(missing="impute", noisy=noisy)], draws=1000)
    fit.fit(X[::3], fat[::3])
    new = X[1::3]
    test = fit.validate(new, fat[1::3])
    width = fit.predict_interval(new).eval("upper - lower").median()
    assert test.coverage > 0.88
    assert width < 8 * test.rmse
    lower, upper = fit.predict_draws(new).quantile([0.025, 0.975], ("chain", "draw"))
    assert np.median(upper - lower) == pytest.approx(width, rel=0.15)
