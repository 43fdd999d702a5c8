"""Checks and scores that are particular to counts and classes."""

import numpy as np
import pandas as pd
import pytest

import bayesfda as bf
from tests.support import simulate

OPTIONS = {"draws": 2000, "random_state": 0}


def poisson(X, y, weights=None, **options):
    return bf.FunctionalRegressor(bf.Ridge(), family="poisson", **OPTIONS | options).fit(X, y, weights)


@pytest.mark.parametrize("n_points", [12, 90])
def test_overdispersion_is_named_even_where_the_curves_could_absorb_it(n_points):
    X, y = simulate(50, n_points)[0], np.random.default_rng(0).negative_binomial(2, 0.1, 50)
    with pytest.warns(UserWarning, match="overdispersed.*negative_binomial"):
        fit = poisson(X, y)
    with pytest.warns(UserWarning, match="negative_binomial"):
        fit.regions()
    assert "overdispersed" in fit.summary()
    assert fit._fit.dispersion.ratio > 4


def test_the_dispersion_is_that_of_refitted_residuals(curves):
    X, y = curves[0][:, ::4], np.random.default_rng(0).poisson(np.exp(4 + 0.2 * curves[0][:, 4]))
    fit = bf.FunctionalRegressor(bf.Flat(), family="poisson", **OPTIONS).fit(X, y)
    design, squares = np.c_[np.ones(60), X], []
    for row in range(60):
        others, coefficients = np.delete(np.arange(60), row), np.r_[4.0, 0, 0, 0]
        for _ in range(10):
            means = np.exp(design[others] @ coefficients)
            information = design[others].T * means @ design[others]
            coefficients += np.linalg.solve(information, (y[others] - means) @ design[others])
        mean = np.exp(design[row] @ coefficients)
        squares.append(
            (y[row] - mean) ** 2 / (mean + mean**2 * design[row] @ np.linalg.solve(information, design[row]))
        )
    assert fit._fit.dispersion.ratio == pytest.approx(np.mean(squares), rel=0.02)
    assert "passed: held-out residuals" in fit.summary()


def test_held_out_scores_count_a_weighted_row_as_its_copies(curves, tmp_path):
    X, y, counts = curves[0], np.random.default_rng(0).poisson(np.exp(1 + curves[1] / 2)), np.arange(60) % 3 + 1
    weighted, copied = poisson(X, y, counts), poisson(X.repeat(counts, axis=0), y.repeat(counts))
    weighted.save(tmp_path / "model.nc")
    for fit in (weighted, bf.load(tmp_path / "model.nc")):
        assert [fit.loo().elpd, fit.loo().se] == pytest.approx([copied.loo().elpd, copied.loo().se], rel=0.03)
        pd.testing.assert_series_equal(fit.validate().figures, copied.validate().figures, rtol=0.03, atol=0.02)
    with pytest.raises(ValueError, match="sample_weight differs"):
        bf.compare({"weighted": weighted, "plain": poisson(X, y)})


def test_missing_test_outcomes_may_lack_their_exposure_too(curves):
    X, y, hours = curves[0], np.random.default_rng(0).poisson(3, 60).astype(float), np.linspace(1, 1.2, 60)
    y[5] = hours[5] = np.nan
    with pytest.warns(UserWarning, match="Left out 1 row"):
        fit = bf.FunctionalRegressor(bf.Ridge(), family="poisson", **OPTIONS).fit(X, y, exposure=hours)
    with pytest.warns(UserWarning, match="Left out 1 row"):
        assert fit.score(X, y, exposure=hours) == pytest.approx(fit.validate(X, y, exposure=hours).r2)
