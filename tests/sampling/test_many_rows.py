"""Held-out scores of a sampled fit with many rows, most of which a few draws score."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bayesfda as bf
from bayesfda.inference.chains import sampled
from bayesfda.inference.chains.deletion import Deletion
from tests.support import simulate

X, Y = simulate(sampled.MANY_ROWS, 20, noise=1)
COUNTS = np.random.default_rng(0).poisson(np.exp(1 + (Y - Y.mean()) / Y.std() / 2))
COUNTS[0] += 25  # a row that moves the posterior, and so needs every draw


def fitted():
    return bf.FunctionalRegressor(bf.PSpline(8), family="poisson", engine="laplace", random_state=0).fit(X, COUNTS)


@pytest.mark.filterwarnings("ignore:.*dispers")
def test_few_draws_give_the_scores_of_all(monkeypatch):
    quick = fitted()
    found = quick.validate().predictions
    loo = quick.loo()
    monkeypatch.setattr(sampled, "MANY_ROWS", np.inf)
    whole = fitted()
    expected = whole.validate().predictions

    is_same = found["log_density"] == expected["log_density"]
    assert np.isclose(found["log_density"].iloc[0], expected["log_density"].iloc[0], rtol=1e-9)
    assert is_same.mean() < 0.1
    assert_allclose(found["predicted"], expected["predicted"], rtol=0.03)
    assert_allclose(found["pit"], expected["pit"], atol=0.02)
    assert loo.elpd == pytest.approx(whole.loo().elpd, abs=0.7)
    assert loo.p == pytest.approx(whole.loo().p, abs=1)


def test_plain_weights_are_the_inverse_likelihoods_where_those_hardly_vary():
    log_likelihoods = np.array([[0.1], [1.0]]) * np.random.default_rng(0).normal(size=500)
    log_weights, is_sound = Deletion.plain(log_likelihoods)
    inverses = np.exp(-log_likelihoods)
    assert_allclose(np.exp(log_weights), inverses / inverses.sum(axis=1, keepdims=True))
    assert is_sound.tolist() == [True, False]
