"""The log prior that the Gibbs sampler records for `Sparse`."""

import numpy as np
import pytest
from scipy import stats

import bayesfda as bf
from bayesfda.inference.chains.convergence import Convergence
from bayesfda.inference.gibbs import gibbs
from bayesfda.inference.gibbs.sparse import Bumps
from bayesfda.inference.hierarchy.problem import Problem
from bayesfda.inference.laplace.pilot import Pilot


@pytest.fixture
def fitted(curves, monkeypatch):
    monkeypatch.setattr(gibbs, "LEAST_LENGTH", 1)
    monkeypatch.setattr(gibbs, "WARM_UP", gibbs.BATCH)
    monkeypatch.setattr(Convergence, "passed", True)
    X, signal = curves
    y = np.random.default_rng(0).poisson(np.exp(1 + signal / 2))
    return lambda **options: bf.FunctionalRegressor(bf.Sparse(3), draws=80, random_state=0, **options).fit(X, y)._fit


def test_a_sampled_lambda_has_the_density_of_a_uniform_share(fitted):
    chains = fitted().posterior.chains
    wanted = stats.logistic.logpdf(chains.log_lambdas[:, 0])
    np.testing.assert_allclose(chains.log_prior["log_lambda"], wanted, atol=1e-3)
    assert "omega" not in chains.log_prior  # only the priors at the top of the hierarchy are recorded


@pytest.mark.parametrize(("family", "largest_sd"), [("gaussian", np.inf), ("poisson", 25)])
def test_at_a_fixed_lambda_omega_has_the_exponent_of_its_heights(fitted, family, largest_sd):
    fit = fitted(family=family, smoothing=2.0)
    hierarchy = fit.posterior.hierarchy
    problem = Problem(hierarchy, fit.training.sample)
    chain = gibbs.Chain(problem, Pilot.of(problem), [Bumps(problem, 0, hierarchy.laws[0])], np.random.default_rng(0))
    log_prior = chain.run(thinning=1).as_draws(hierarchy).log_prior

    [state] = chain.states
    sds = chain.sigma / np.hypot(np.exp(-state.log_scales / 2), 1 / largest_sd)
    exponent = stats.norm.logpdf(state.coefficients, scale=sds) - stats.norm.logpdf(0, scale=sds)
    assert log_prior["omega"][-1] == pytest.approx(exponent.sum())
    assert "log_lambda" not in log_prior
