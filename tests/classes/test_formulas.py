"""The discriminant's shortcuts, against dense algebra and refits."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import bayesfda as bf
from bayesfda.inference.exact.classes.held_out import fitted_and_held_out
from tests.classes.curves import classes

X, y = classes([14, 9, 7])
MEMBERS = (y.to_numpy()[:, None] == np.unique(y)).astype(float)
RIDGE = bf.Ridge(standardize=False)


def test_each_function_is_the_regression_of_its_indicator():
    table = X.assign(age=np.arange(30.0) % 7)
    options = {"terms": [bf.Curve(), "age"], "smoothing": 3.0}
    weights = 1 + np.arange(30) % 3
    fit = bf.FunctionalClassifier(RIDGE, **options).fit(table, y, weights)
    for label in fit.classes_:
        alone = bf.FunctionalRegressor(RIDGE, **options).fit(table, 1.0 * (y == label), weights)
        for name in ("mean", "lower", "simultaneous_upper"):
            assert_allclose(fit.coefficient()[name].sel({"class": label}), alone.coefficient()[name], atol=2e-3)
        assert_allclose(fit.fixed_effects_.loc[label], alone.fixed_effects_, atol=1e-9)
    assert_allclose(fit.coef_.sum(axis=0), 0, atol=1e-12)
    assert fit.intercept_.sum() == pytest.approx(1)


def test_lambda_follows_the_joint_evidence_of_the_contrasts():
    posterior = bf.FunctionalClassifier(RIDGE).fit(X, y)._fit.posterior
    rotation = np.linalg.svd(np.ones((1, 30)))[2][1:]
    curves = rotation @ X.to_numpy()
    contrasts = np.linalg.qr(rotation @ MEMBERS[:, 1:])[0]
    log_lambda = posterior.parts.log_lambdas[:, 0]
    log_posterior = posterior.form.penalties[0].blocks[0].canonical.log_prior(log_lambda)
    for index, strength in enumerate(np.exp(log_lambda)):
        covariance = np.eye(29) + curves @ curves.T / strength
        squares = np.sum(contrasts * np.linalg.solve(covariance, contrasts))
        log_posterior[index] -= np.linalg.slogdet(covariance)[1] + 29 * np.log(squares)
    assert_allclose(posterior.parts.weights, special.softmax(log_posterior), atol=1e-9)


@pytest.mark.parametrize("unit_size", [1, 2, 15])
def test_held_out_values_are_those_of_refits(unit_size):
    curves = X.iloc[:, ::4]
    weights = 1.0 + np.arange(30) % 4
    units = np.arange(30) % (30 // unit_size)
    fit = bf.FunctionalClassifier(RIDGE, smoothing=2.0).fit(curves, y, weights)._fit
    sample = replace(fit.training.sample, units=units)
    outcomes = MEMBERS - np.average(MEMBERS, axis=0, weights=weights)
    values = fitted_and_held_out(fit.posterior.form, fit.posterior.parts, sample, outcomes)
    for unit in np.unique(units):
        rest = units != unit
        centred = curves.to_numpy() - np.average(curves[rest], axis=0, weights=weights[rest])
        weighted = centred[rest].T * weights[rest]
        slopes = np.linalg.solve(weighted @ centred[rest] + 2 * np.eye(10), weighted @ outcomes[rest])
        assert_allclose(values.held_out[~rest], centred[~rest] @ slopes, atol=1e-6)


def test_probabilities_follow_bayes_rule():
    fit = bf.FunctionalClassifier(RIDGE).fit(X, y)
    posterior = fit._fit.posterior
    densities = posterior.densities
    scores = (X.to_numpy() @ fit.coef_.T + fit.intercept_) @ posterior.targets
    shapes = np.linalg.inv(densities.whiteners.mT @ densities.whiteners)
    by_class = [stats.multivariate_t(*each, df=densities.dof) for each in zip(densities.means, shapes, strict=True)]
    joint = densities.shares * np.column_stack([each.pdf(scores) for each in by_class])
    informed = joint / joint.sum(axis=1, keepdims=True)
    assert_allclose(fit.predict_proba(X), densities.trust * informed + (1 - densities.trust) * densities.shares)


def test_draws_have_the_bands_spread_and_the_classes_dependence():
    fit = bf.FunctionalClassifier(bf.PSpline(10), random_state=0).fit(X, y)
    omega = fit.to_arviz()["posterior"]["omega"]
    bands = fit.coefficient()
    assert omega.dims == ("chain", "draw", "class", "t")
    assert_allclose(omega.std(("chain", "draw")), bands["sd"], rtol=0.08)
    assert (abs(omega.mean(("chain", "draw")) - bands["mean"]) < 0.1 * bands["sd"]).all()
    assert_allclose(omega.sum("class"), 0, atol=0.02 * float(bands["sd"].max()))
