"""Simulation-based calibration: with the truth drawn from the prior, its posterior CDF must be uniform."""

import numpy as np
import pytest
from scipy import stats

import bayesfda as bf
from tests.support import dense, dense_priors, fit, simulate

REPLICATES = 300


@pytest.mark.parametrize(("model", "n", "p"), [(bf.Averaged(), 15, 24), (bf.PSpline(10), 30, 20), (bf.Ridge(), 12, 30)])
def test_the_exact_engine_is_calibrated(model, n, p):
    """The flat coefficients and σ are held fixed. Their priors are invariant, so any values give uniform ranks."""
    (X, y), rng = simulate(n + 1, p), np.random.default_rng(0)
    template = fit(model, X[:n], y[:n])
    design, features = template._fit.design, template._new(X).rows().features
    priors = dense_priors(template, np.arange(-20, 20, 0.1))
    mass = np.exp([log_mass for *_, log_mass in priors])
    omega_row = dense(design.omega_rows(design.curves[0]))[[p // 3]]
    ranks = []
    for choice in rng.choice(len(priors), REPLICATES, p=mass / mass.sum()):
        flat, random, _ = priors[choice]
        theta = flat.sum(axis=1) + 0.5 * random @ rng.normal(size=random.shape[1])
        outcome = features @ theta + 0.5 * rng.normal(size=n + 1)
        fitted = fit(model, X[:n], outcome[:n])
        posterior = fitted._fit.posterior
        sigma = posterior.draws(100, rng).parameters["sigma"]
        ranks.append(
            [
                posterior.linear(omega_row).cdf(omega_row @ theta)[0],
                posterior.predictive(fitted._new(X[n:]).rows()).cdf(outcome[n:])[0],
                (np.sum(sigma < 0.5) + rng.random()) / 101,
            ]
        )
    assert min(stats.kstest(column, "uniform").pvalue for column in np.transpose(ranks)) > 0.003
