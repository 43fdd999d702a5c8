"""`Flexible` beside groups, and with outcomes that are often zero."""

import numpy as np
import pytest

import bayesfda as bf

BATCH_SD = 3.0


@pytest.fixture(scope="module")
def batches(tecator):
    X, fat = tecator
    rng = np.random.default_rng(0)
    batch = rng.integers(20, size=len(X))
    X = X.iloc[:, ::4].assign(batch=batch)
    y = fat + rng.normal(0, BATCH_SD, 20)[batch]
    terms = [bf.Curve(), bf.Group("batch")]
    return X, y, bf.FunctionalRegressor(bf.Flexible(), terms=terms, random_state=0).fit(X[::3], y[::3])


def test_a_group_keeps_its_sd_though_the_noise_is_far_below_the_linear_models(batches):
    X, y, fit = batches
    linear = bf.FunctionalRegressor(terms=fit.terms).fit(X[::3], y[::3])
    assert fit.noise_sd_ < linear.noise_sd_ / 3
    sd, linear_sd = (each.variance_components_.loc["batch", "sd"] for each in (fit, linear))
    assert sd == pytest.approx(linear_sd, rel=0.15)

    in_a_new_batch = fit.predict_draws(X[:30].assign(batch=99)).std(("chain", "draw")).median()
    assert in_a_new_batch == pytest.approx(np.hypot(BATCH_SD, fit.noise_sd_), rel=0.15)


def test_each_new_level_is_drawn_apart_and_has_its_interval(batches):
    X, _, fit = batches
    new = X.iloc[[1, 1, 1, 1]].assign(batch=[50, 50, 51, 0])
    draws = fit.predict_draws(new).to_numpy().reshape(-1, len(new))
    correlations = np.corrcoef(draws.T)[0]
    assert correlations[1] > 0.8
    assert abs(correlations[2]) < 0.2
    interval = fit.predict_interval(new, prob=0.8)
    inside = (interval["lower"].to_numpy() <= draws) & (draws <= interval["upper"].to_numpy())
    assert np.abs(inside.mean(axis=0) - 0.8).max() < 4 * np.sqrt(0.8 * 0.2 / 4000)


def test_a_curve_by_level_is_refused_as_such(batches):
    X, y, _ = batches
    with pytest.raises(ValueError, match="an ω for each level"):
        bf.FunctionalRegressor(bf.Flexible(), terms=[bf.Curve(by="batch")]).fit(X.assign(batch=X["batch"] % 2), y)


def test_no_prediction_is_below_a_limit_of_zero(tecator):
    X, fat = tecator
    X = X.iloc[:, ::4]
    fit = bf.FunctionalRegressor(bf.Flexible()).fit(X[::3], (fat[::3] - 18).clip(0))
    interval = fit.predict_interval(X)
    assert interval["lower"].min() == interval["mean"].min() == 0
