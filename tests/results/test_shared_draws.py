"""The curves of one fit share their draws of θ."""

import numpy as np
import pandas as pd

import bayesfda as bf
from bayesfda.results import omega


def test_remembered_draws_are_those_that_each_curve_would_make(monkeypatch):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(30, 16)), columns=[f"{name}_{t}" for name in "ab" for t in range(8)])
    estimator = bf.FunctionalRegressor(bf.Ridge(), terms=[bf.Curve("a_"), bf.Curve("b_")], smoothing=1.0)
    fit = estimator.fit(table, rng.normal(size=30))._fit

    def drawn():
        return [np.vstack(list(omega.drawn_coefficients(fit, curve, 50))) for curve in fit.design.curves]

    shared = drawn()
    assert fit.memory
    monkeypatch.setattr(omega, "MOST_KEPT", 0)
    np.testing.assert_array_equal(shared, drawn())
