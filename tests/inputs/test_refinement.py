"""The fast algebra of the curves' model, against dense Gaussians."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg
from scipy.stats import multivariate_normal

from bayesfda.inputs import refinement
from bayesfda.inputs.factor_model import FactorModel
from bayesfda.inputs.imputation import CurveDistribution

T = np.linspace(0, 1, 12)


def small_model(noisy=False):
    rng = np.random.default_rng(0)
    scale, noise = rng.uniform(0.5, 1, (2, len(T)))
    return FactorModel(T, rng.normal(size=len(T)), rng.normal(size=(3, len(T))), scale, 3.0, 0.4, noise / 4, noisy)


def of_signal(model):
    markov = model.rate * model.reach * np.exp(-np.abs(model.t - model.t[:, None]) / model.reach)
    return model.factors.T @ model.factors + np.outer(model.scale, model.scale) * markov


def of_measurements(model):
    return of_signal(model) + np.diag(model.noise * model.scale**2)


def drawn(model, n, share_missing, seed=1):
    rng = np.random.default_rng(seed)
    curves = rng.multivariate_normal(model.mean, of_measurements(model), n)
    return np.where(rng.random(curves.shape) < share_missing, np.nan, curves)


def with_scores(model, mean, covariance):
    return replace(model, mean=model.mean + mean @ model.factors, factors=linalg.cholesky(covariance) @ model.factors)


@pytest.mark.parametrize("share_missing", [0, 0.5])
def test_noisy_curves_are_conditioned_as_by_the_dense_gaussian(share_missing):
    model = small_model(noisy=True)
    curves = drawn(model, 5, share_missing)
    signal = of_signal(model)
    deviance = 0
    for curve, completed in zip(curves, model.complete(curves), strict=True):
        seen = ~np.isnan(curve)
        measured = of_measurements(model)[seen][:, seen]
        gain = np.linalg.solve(measured, signal[seen]).T
        assert_allclose(completed, model.mean + gain @ (curve - model.mean)[seen])
        assert_allclose(model.deviations(curve).T @ model.deviations(curve), signal - gain @ signal[seen])
        deviance -= 2 * multivariate_normal(model.mean[seen], measured).logpdf(curve[seen])
        deviance -= np.log(2 * np.pi * model.scale[seen] ** 2).sum()
    assert_allclose([model.deviance(curves), model.given(curves).deviance], deviance)


def test_moving_the_broad_shapes_into_factors_keeps_the_covariance():
    t = np.linspace(0, 1, 90)
    model = FactorModel(t, t, np.sin(5 * t)[None], 1 + t, rate=3.0, reach=0.5, noise=np.ones(90))
    split = refinement.with_broad_shapes_as_factors(model)
    assert split.reach < 0.05
    assert_allclose(of_signal(split), of_signal(model), atol=0.01)


def test_the_refined_model_is_the_mode_of_the_dense_posterior():
    start = small_model()
    curves = drawn(with_scores(start, np.array([0.5, 0, -0.3]), np.diag([2, 0.5, 1]) + 0.3), 80, 0.5)
    refined = refinement.refine(start, curves).model
    onto_scores = np.linalg.pinv(start.factors)
    mean = (refined.mean - start.mean) @ onto_scores
    root = refined.factors @ onto_scores
    log_covariance = linalg.logm(root.T @ root)

    def log_posterior(mean, log_covariance):
        log_prior = -(mean @ mean + np.sum(log_covariance**2) / refinement.SPREAD**2) / 2
        return log_prior - with_scores(start, mean, linalg.expm(log_covariance)).deviance(curves) / 2

    best = log_posterior(mean, log_covariance)
    assert best > log_posterior(np.zeros(3), np.zeros((3, 3))) + 10
    for step in np.random.default_rng(2).normal(0, 0.05, (20, 4, 3)):
        assert log_posterior(mean + step[0], log_covariance + step[1:] + step[1:].T) < best


def test_the_errors_of_complete_scores_are_those_of_a_sample_covariance():
    n = 1000
    model = replace(small_model(), rate=1e-6, noise=np.full(len(T), 1e-6))
    errors = refinement.refine(model, drawn(model, n, 0)).errors.leading
    assert np.mean(errors.mean**2) == pytest.approx(1 / n, rel=0.25)
    assert np.mean(errors.covariance[:, [0, 1, 2], [0, 1, 2]] ** 2) == pytest.approx(2 / n, rel=0.25)
    assert np.mean(errors.covariance[:, [0, 0, 1], [1, 2, 2]] ** 2) == pytest.approx(1 / n, rel=0.25)


def test_the_errors_of_completion_are_its_derivatives():
    curves = drawn(small_model(), 30, 0.5)
    model, errors, _ = refinement.refine(small_model(), curves)
    size = 1e-6
    moved = with_scores(model, size * errors.leading.mean[4], np.eye(3) + size * errors.leading.covariance[4])
    slopes = (moved.complete(curves) - model.complete(curves)) / size
    assert_allclose(refinement.completion_errors(model, errors, curves)[:, 4], slopes, atol=1e-5)


@pytest.mark.parametrize("noise_sd", [0.3, 2.0])
def test_the_size_of_the_noise_is_found(noise_sd):
    rng = np.random.default_rng(3)
    t = np.linspace(0, 1, 60)
    truth = rng.normal(size=(100, 5)) @ np.sin(np.outer(np.arange(1, 6), 3 * t))
    measured = truth + rng.normal(0, noise_sd, truth.shape)
    distribution = CurveDistribution.learn(measured, t, noisy=True)
    assert distribution.noise_sd == pytest.approx(noise_sd, rel=0.05)
    assert np.std(distribution.complete(measured) - truth) < 0.4 * noise_sd
