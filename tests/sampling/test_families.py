import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats

import bayesfda as bf
from bayesfda import families
from bayesfda.families.discrete import softplus
from bayesfda.families.likelihood import Outcomes
from bayesfda.families.polya_gamma import polya_gamma
from bayesfda.inference.chains.empirical import Predictive

QUICK = {"draws": 1000, "random_state": 0}


@pytest.mark.parametrize(
    ("family", "reference"),
    [
        (families.StudentT(), stats.t(3, 0.7, 2)),
        (families.Bernoulli(), stats.bernoulli(1 / (1 + np.exp(-0.7)))),
        (families.Poisson(), stats.poisson(np.exp(0.7))),
        (families.NegativeBinomial(), stats.nbinom(3, 3 / (3 + np.exp(0.7)))),
    ],
)
def test_densities_and_draws_match_scipy(family, reference):
    y, predictor, parameters = np.array([0.0, 1.0]), np.full(2, 0.7), {"sigma": 2.0, "nu": 3.0, "dispersion": 3.0}
    density = reference.logpmf if family.integer_valued else reference.logpdf
    for methods in (type(family), bf.Family):  # its own, and those that follow from `in_scipy`
        np.testing.assert_allclose(methods.log_density(family, y, predictor, parameters), density(y))
        np.testing.assert_allclose(methods.cdf(family, y, predictor, parameters), reference.cdf(y))
    drawn = family.draw(np.full(40_000, 0.7), parameters, np.random.default_rng(0))
    np.testing.assert_allclose(np.mean(drawn[:, None] <= y, axis=0), reference.cdf(y), atol=4 * 0.5 / 200)


@pytest.mark.parametrize("family", [families.Bernoulli(), families.Poisson(), families.NegativeBinomial()])
def test_a_summed_log_likelihood_is_that_of_its_rows(family):
    rng = np.random.default_rng(0)
    predictor = rng.normal(0, 1, (3, 30)) * np.r_[np.ones(28), 30, 60]
    parameters = {"dispersion": rng.lognormal(size=(3, 1))}
    outcomes = Outcomes(family.draw(np.zeros(30), {"dispersion": 2.0}, rng), *rng.uniform(0.5, 2, (2, 30)))
    by_rows = bf.Family.log_likelihood(family, outcomes, predictor, parameters)
    np.testing.assert_allclose(family.log_likelihood(outcomes, predictor, parameters), by_rows, rtol=1e-12)
    np.testing.assert_allclose(softplus(predictor), np.logaddexp(0, predictor), rtol=1e-14)


@pytest.mark.parametrize(("size", "tilt"), [(1, 0), (1, 8), (30, -2), (1 / 3, 1), (2.7, 0), (64.5, 2.5)])
def test_polya_gamma_draws_have_the_right_laplace_transform(size, tilt):
    values = np.exp(-4 / size * polya_gamma(np.full(100_000, size), np.full(100_000, tilt), np.random.default_rng(0)))
    exact = (np.cosh(tilt / 2) / np.cosh(np.sqrt(tilt**2 / 4 + 2 / size))) ** size
    assert values.mean() == pytest.approx(exact, abs=4 * stats.sem(values))


def test_student_t_ignores_gross_errors_and_names_their_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 12)).cumsum(axis=1)
    y = X @ np.sin(np.arange(12) / 2) + rng.normal(size=500)
    bad, dirty = [3, 20, 41, 77, 90], y[:100].copy()
    dirty[bad] += 40

    def error(fit):
        return np.sqrt(np.mean((fit.predict(X[100:]) - y[100:]) ** 2))

    robust = bf.FunctionalRegressor(family="student_t", **QUICK).fit(X[:100], dirty)
    clean, plain = (bf.FunctionalRegressor().fit(X[:100], outcome) for outcome in (y[:100], dirty))
    assert error(robust) < 1.15 * error(clean) < error(plain) / 1.5
    assert list(robust.row_weights_.index[robust.row_weights_ < 0.1]) == bad
    assert "all but ignores" in robust.summary()
    assert "Gamma(2, 0.1)" in robust.summary()


@pytest.mark.parametrize("family", ["student_t", "negative_binomial"])
def test_intervals_are_the_quantiles_of_the_predictive_draws(curves, family):
    X, signal = curves
    y = np.random.default_rng(0).poisson(np.exp(2 + signal))
    fit = bf.FunctionalRegressor(bf.PSpline(6), family=family, random_state=0).fit(X, y)
    interval, drawn = fit.predict_interval(X[:8], prob=0.8), fit.predict_draws(X[:8]).to_numpy().reshape(-1, 8)
    for name, share in (("lower", 0.1), ("upper", 0.9)):
        bound = interval[name].to_numpy()
        assert (np.mean(drawn < bound, axis=0) < share + 0.02).all()
        assert (np.mean(drawn <= bound, axis=0) > share - 0.02).all()
    np.testing.assert_allclose(fit.predict_interval(X[5:6], prob=0.8), interval[5:6], rtol=1e-9)


def test_counts_scale_with_their_exposure_and_copies_count_twice(curves):
    X, signal = curves
    exposure = np.random.default_rng(0).uniform(1, 20, 60)
    y = np.random.default_rng(1).poisson(exposure * np.exp(signal / 2))
    model = bf.FunctionalRegressor(bf.Spline(5), family="poisson", random_state=0)
    once = model.fit(X, y, exposure=exposure).coefficient()["sd"]
    assert np.abs(np.log(model.predict(X, exposure=1)) - signal / 2).mean() < 0.1
    np.testing.assert_allclose(model.predict(X, exposure=3), 3 * model.predict(X, exposure=1))
    twice = model.fit(np.tile(X, (2, 1)), np.tile(y, 2), exposure=np.tile(exposure, 2)).coefficient()["sd"]
    np.testing.assert_allclose(once / twice, np.sqrt(2), rtol=0.1)


def test_lognormal_stays_exact_and_its_scores_include_the_jacobian(curves):
    X, signal = curves
    y = np.exp(signal + np.random.default_rng(0).normal(0, 0.3, 60))
    logged = bf.FunctionalRegressor(bf.Ridge(), family="lognormal").fit(X, y)
    assert "exact" in logged.summary()
    assert logged.loo().elpd == pytest.approx(
        bf.FunctionalRegressor(bf.Ridge()).fit(X, np.log(y)).loo().elpd - np.log(y).sum()
    )


def test_separated_classes_give_finite_probabilities_for_any_labels(curves):
    X, signal = curves
    labels = pd.Series(np.where(signal > 0, "ill", "well"))
    fit = bf.FunctionalClassifier(bf.PSpline(8), **QUICK).fit(X, labels)
    interval = fit.predict_interval(X)
    assert list(fit.classes_) == ["ill", "well"]
    assert fit.score(X, labels) > 0.9
    assert ((interval > 0) & (interval < 1)).all(axis=None)
    np.testing.assert_allclose(interval["mean"], fit.predict_proba(X)[:, 1])
    assert fit.validate(X, labels).rmse < 0.25
    with pytest.raises(ValueError, match=r"rows 0, .* hold 'unsure'"):
        fit.validate(X, ["unsure"] * 60)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": "poisson"}, r"needs counts .* rows 0, 1"),
        ({"family": "student_t", "engine": "exact"}, "no closed form with the student_t family"),
        ({"model": bf.Sparse(), "engine": "exact"}, "no closed form with Sparse"),
        ({"model": bf.Sparse(), "smoothing": "reml"}, "does not apply to Sparse"),
        ({"priors": {"nu": pm.Gamma.dist(2, 1)}}, "priors names 'nu'"),
        ({"priors": {"sigma": pm.Normal.dist(0, 1)}}, "positive values"),
        ({"priors": {"sigma": pm.Poisson.dist(1)}}, "continuous"),
        ({"priors": {"sigma": stats.halfnorm()}}, "must be a PyMC distribution"),
        ({"priors": {"lambda": pm.Gamma.dist(2, 1)}}, "cannot be compared"),
        ({"model": bf.Ridge(), "smoothing": 1, "priors": {"lambda": pm.Gamma.dist(2, 1)}}, "smoothing fixes it"),
    ],
)
def test_what_cannot_apply_is_refused(curves, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        bf.FunctionalRegressor(**options).fit(*curves)


@pytest.mark.parametrize("probability", [1e-4, 0.025, 0.5, 0.9])
@pytest.mark.parametrize("nu", [1.5, 30.0])
def test_predictive_quantiles_invert_the_distribution_function(nu, probability):
    rng = np.random.default_rng(0)
    predictor = rng.normal(size=(200, 5)) * [0, 0.1, 1, 3, 10]
    sigma = rng.lognormal(0, 0.3, (200, 1))
    predictive = Predictive(families.StudentT(), predictor, {"sigma": sigma, "nu": nu}, np.full((200, 1), -np.log(200)))
    below = stats.t.cdf(predictive.quantile(probability), nu, predictor, sigma).mean(axis=0)
    np.testing.assert_allclose(below, probability, rtol=1e-4)
