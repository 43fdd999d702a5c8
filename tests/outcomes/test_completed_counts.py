"""Poisson and binomial outcomes have no parameter that could take up the errors of completed curves."""

import numpy as np
import pytest
from scipy import special

import bayesfda as bf
from examples.benchmarks.outcomes import study_table


@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_held_out_intervals_allow_for_each_rows_gaps(family):
    rng = np.random.default_rng(1)
    table, signal = study_table(rng, 200)
    gaps = rng.random((200, 20)) < 0.85
    gaps[np.arange(200), rng.integers(0, 20, 200)] = False
    gaps[::3] = False
    table = table.filter(like="x").mask(gaps)
    y = rng.poisson(np.exp(2.5 + signal)) if family == "poisson" else rng.binomial(100, special.expit(signal))
    trials = None if family == "poisson" else 100
    options = {"terms": [bf.Curve("x", missing="impute")], "engine": "laplace", "draws": 200, "random_state": 0}
    fit = bf.FunctionalRegressor(bf.PSpline(8), family=family, **options).fit(table, y, trials=trials)

    assert "overdispersed" not in fit.summary()
    assert fit.validate().coverage == pytest.approx(0.95, abs=0.03)
    assert 0 < fit.loo().p < 15
