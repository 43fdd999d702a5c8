"""Many states of several λs at once, against the dense posterior of each."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayesfda as bf
from bayesfda.inference.hierarchy.hierarchy import Choice
from bayesfda.inference.laplace.centre import Centre
from bayesfda.inference.laplace.states import Elimination


@pytest.mark.filterwarnings("ignore:The Laplace approximation failed")
@pytest.mark.parametrize(("family", "smoothing"), [("poisson", "bayes"), ("poisson", 3.0), ("student_t", "bayes")])
def test_each_state_is_its_dense_posterior(family, smoothing):
    rng = np.random.default_rng(0)
    curves = pd.DataFrame(rng.normal(size=(80, 10)).cumsum(axis=1)).add_prefix("x_")
    table = curves.assign(age=rng.random(80), site=np.arange(80) % 9)
    y = rng.poisson(np.exp(2 + curves["x_3"] / 4 + np.sin(5 * table["age"]) / 2))
    terms = [bf.Curve("x_", bf.PSpline(6)), bf.Smooth("age", 6), bf.Group("site")]
    options = {"family": family, "smoothing": smoothing, "engine": "laplace", "random_state": 0}
    fit = bf.FunctionalRegressor(terms=terms, **options).fit(table, y)._fit
    quadratic = Centre.find(fit.posterior.hierarchy, fit.training.sample).quadratic
    log_lambdas = fit.posterior.chains.log_lambdas[:3]
    states = Elimination(quadratic).at([0, 0, 0], log_lambdas)

    size = len(states.precision)
    unpenalized = np.zeros(1)
    for state, row in enumerate(log_lambdas):
        dense = quadratic.conditional({index: Choice(0, value) for index, value in enumerate(row)})
        moments = dense.moments(0.0)
        keys = np.full(size, state)
        mean = states.coefficients(keys, np.zeros((size, size)))
        deviations = states.coefficients(keys, np.eye(size)) - mean
        root = states.directions @ deviations.T
        assert_allclose(states.directions @ mean[0], moments.mean, atol=1e-8)
        assert_allclose(root @ root.T, moments.root @ moments.root.T, atol=1e-8)
        assert_allclose(states.along_noise(keys, np.eye(size)), deviations.T, atol=1e-8)
        assert states.log_evidence[state] == pytest.approx(quadratic.log_evidence(dense, unpenalized)[0])
        assert states.residual(keys)[0] == pytest.approx(dense.residual(unpenalized)[0])
        assert states.mean_edf(keys) == pytest.approx(dense.mean_edf(unpenalized))
