"""`Flexible` on the scale of log y."""

import numpy as np

import bayesfda as bf


def test_the_units_of_the_outcome_change_nothing(tecator):
    X, fat = tecator
    X = X.iloc[:, ::4]
    percent = fat[::4] + 1  # all above 1, so that no logarithm is negative
    fits = [bf.FunctionalRegressor(bf.Flexible(), family="lognormal").fit(X[::4], y) for y in (percent, percent / 100)]
    assert set(fits[0].members_["outcome"]) == {"log y"}
    np.testing.assert_allclose(fits[0].predict_interval(X), 100 * fits[1].predict_interval(X), rtol=1e-3)
