import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import multivariate_normal

from bayesfda.inputs.factor_model import FactorModel
from bayesfda.inputs.imputation import CurveDistribution

T = np.linspace(0, 1, 80)


def smooth(rng, n):
    peaks = np.exp(-0.5 * ((T - np.linspace(0, 1, 10)[:, None]) / 0.06) ** 2)
    return rng.normal(2, 1, (n, 10)) @ peaks + rng.normal(0, 1e-3, (n, len(T)))


def rough(rng, n):
    return rng.normal(size=(n, len(T))).cumsum(axis=1) + rng.normal(0, 0.5, (n, len(T)))


def noisy(rng, n):
    return 3 * T + rng.normal(size=(n, 3)) @ [T**0, np.sin(6 * T), np.cos(6 * T)] + rng.normal(0, 0.2, (n, len(T)))


def hide(rng, curves, pattern):
    n, p = curves.shape
    start = rng.integers(-6, p - 6, (n, 1))
    gaps = {
        "nothing": False,
        "points": rng.random((n, p)) < 0.2,
        "stretches": (np.arange(p) >= start) & (np.arange(p) < start + 12),
        "most": rng.random((n, p)).argsort(axis=1) >= rng.integers(5, 21, (n, 1)),
    }
    return np.where(gaps[pattern], np.nan, curves)


def interpolated(values):
    return np.array([np.interp(T, T[~np.isnan(row)], row[~np.isnan(row)]) for row in values])


def rms(errors):
    return np.sqrt(np.mean(np.square(errors)))


def test_conditioning_matches_the_dense_gaussian():
    rng = np.random.default_rng(0)
    t, mean, factors = np.sort(rng.random(12)), rng.normal(size=12), rng.normal(size=(3, 12))
    scale, noise = rng.uniform(0.5, 2, (2, 12))
    model = FactorModel(t, mean, factors, scale, rate=3.0, reach=0.4, noise=noise)
    residual = 3.0 * 0.4 * np.exp(-np.abs(t - t[:, None]) / 0.4) + np.diag(noise)
    covariance = factors.T @ factors + np.outer(scale, scale) * residual
    curves = np.where(rng.random((4, 12)) < 0.4, np.nan, rng.normal(size=(4, 12)))
    given, deviance = model.given(curves), 0
    for curve, completed, variances in zip(curves, model.complete(curves), model.variances(given), strict=True):
        gaps, seen = np.isnan(curve), ~np.isnan(curve)
        gain = np.linalg.solve(covariance[seen][:, seen], covariance[seen][:, gaps]).T
        conditional = covariance[gaps][:, gaps] - gain @ covariance[seen][:, gaps]
        assert_allclose(completed[gaps], mean[gaps] + gain @ (curve - mean)[seen])
        assert_allclose(model.deviations(curve).T @ model.deviations(curve), conditional)
        assert_allclose(variances[gaps], np.diag(conditional))
        deviance -= 2 * multivariate_normal(mean[seen], covariance[seen][:, seen]).logpdf(curve[seen])
        deviance -= np.log(2 * np.pi * scale[seen] ** 2).sum()
    assert_allclose(given.deviance, deviance)


@pytest.mark.parametrize(
    ("simulate", "n", "in_training", "in_new", "share_of_interpolation_error"),
    [
        (smooth, 40, "points", "points", 0.2),
        (smooth, 40, "stretches", "stretches", 0.2),
        (smooth, 40, "nothing", "stretches", 0.1),
        (rough, 100, "points", "points", 1.1),
        (rough, 100, "stretches", "stretches", 1.1),
        (noisy, 150, "most", "most", 0.8),
    ],
)
def test_new_curves_are_completed_well_and_honestly(simulate, n, in_training, in_new, share_of_interpolation_error):
    rng = np.random.default_rng(1)
    distribution = CurveDistribution.learn(hide(rng, simulate(rng, n), in_training), T)
    truth = simulate(rng, 200)
    values = hide(rng, truth, in_new)
    errors = distribution.complete(values) - truth
    assert rms(errors) < share_of_interpolation_error * rms(interpolated(values) - truth)
    functionals = np.c_[1 + T, np.sin(20 * T), rng.normal(size=len(T))]
    sds = [np.linalg.norm(distribution.deviations(row) @ functionals, axis=0) for row in values]
    assert 0.5 < rms(errors @ functionals / sds) < 1.25  # with few curves the model errs on the side of doubt


def test_training_curves_are_completed_as_well_as_new_ones():
    rng = np.random.default_rng(2)
    truth = smooth(rng, 60)
    values = hide(rng, truth, "points")
    errors = CurveDistribution.learn(values[:30], T).complete(values) - truth
    assert rms(errors[:30]) < 1.5 * rms(errors[30:])


def test_observed_points_are_left_alone():
    rng = np.random.default_rng(3)
    values = hide(rng, rough(rng, 20), "points")
    values.flags.writeable = False
    distribution, seen = CurveDistribution.learn(values, T), ~np.isnan(values)
    completed = distribution.complete(values)
    assert_array_equal(completed[seen], values[seen])
    assert_array_equal(distribution.deviations(values[0]).any(axis=0), ~seen[0])
    assert distribution.deviations(completed[0]).shape == (0, len(T))


@pytest.mark.parametrize("simulate", [smooth, rough])
def test_order_units_repeats_and_batching_change_nothing(simulate):
    rng = np.random.default_rng(4)
    values, columns = hide(rng, simulate(rng, 30), "points"), rng.permutation(len(T))
    plain = CurveDistribution.learn(values, T)
    changed = 1e-6 * values[:, columns]
    other = CurveDistribution.learn(np.vstack([changed[::-1], changed[:5]]), 900 + 800 * T[columns])
    assert_allclose(1e6 * other.complete(changed[7:8]), plain.complete(values)[7:8, columns], atol=1e-6)
    assert_allclose(1e6 * other.deviations(changed[7]), plain.deviations(values[7])[:, columns], atol=1e-6)


@pytest.mark.parametrize("simulate", [smooth, rough])
def test_a_column_never_observed_is_interpolated_with_enough_doubt(simulate):
    truth = simulate(np.random.default_rng(5), 150)
    values = np.where(np.arange(len(T)) == 30, np.nan, truth)
    distribution = CurveDistribution.learn(values[:50], T)
    error = rms((distribution.complete(values) - truth)[50:, 30])
    assert error < 1.3 * rms((interpolated(values) - truth)[50:, 30])
    assert error < 1.2 * np.linalg.norm(distribution.deviations(values[-1]))


@pytest.mark.parametrize(("n", "p"), [(1, 5), (2, 2), (4, 3), (5, 1), (30, 20)])
@pytest.mark.parametrize("level", [0.0, 2.5])
def test_identical_curves_are_completed_with_their_own_value(n, p, level):
    distribution = CurveDistribution.learn(np.full((n, p), level), np.arange(float(p)))
    row = np.where(np.arange(p) == 1, np.nan, level)
    assert_allclose(distribution.complete(row[None]), level)
    assert np.linalg.norm(distribution.deviations(row)) < 1e-2


def test_noise_free_curves_of_low_rank_are_recovered():
    rng = np.random.default_rng(6)
    truth = rng.normal(size=(60, 2)) @ [np.sin(6 * T), T]
    values = hide(rng, truth, "stretches")
    distribution = CurveDistribution.learn(truth[:30], T)
    assert_allclose(distribution.complete(values), truth, atol=1e-5)
    assert np.linalg.norm(distribution.deviations(values[-1])) < 1e-3
