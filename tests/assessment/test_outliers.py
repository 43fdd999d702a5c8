import numpy as np
import pytest
from numpy.testing import assert_allclose

from bayesfda.assessment.outliers import CalibrationSet, _principal_axes


def spectra(rng, n, p=150, shift=0.0):
    t = np.linspace(0, 1, p) + shift
    peaks = np.exp(-0.5 * ((t - np.linspace(0.1, 0.9, 5)[:, None]) / 0.08) ** 2)
    return rng.normal(1, 0.1, (n, 5)) @ peaks + rng.normal(0, 0.002, (n, p))


def test_statistics_match_their_definitions():
    rng = np.random.default_rng(0)
    training, new = spectra(rng, 40), spectra(rng, 5)
    calibration = CalibrationSet.learn(training)
    standardized, k = (new - training.mean(axis=0)) / calibration.scale, len(calibration.components)
    variances, axes = np.linalg.eigh(np.cov(training / calibration.scale, rowvar=False))
    checked = calibration.check(new)
    leverage = ((standardized @ axes[:, -k:]) ** 2 / variances[-k:]).sum(axis=1)
    assert_allclose(checked["leverage"] * calibration.leverage_limit, leverage)
    residual = np.linalg.norm(standardized @ axes[:, :-k], axis=1)
    assert_allclose(checked["spectral_residual"] * calibration.residual_limit, residual)


@pytest.mark.parametrize("shape", [(30, 50), (50, 30)])
def test_leading_axes_match_the_full_decomposition(shape):
    centred = np.random.default_rng(0).normal(size=shape)
    sds, axes = _principal_axes(centred, 5, 0.0)
    _, singular, expected = np.linalg.svd(centred)
    assert_allclose(sds, singular[:5] / np.sqrt(shape[0] - 1))
    assert_allclose(np.abs(axes @ expected[:5].T), np.eye(5), atol=1e-9)


@pytest.mark.parametrize(("n", "p"), [(4, 150), (12, 150), (40, 500), (100, 20), (30, 1), (30, 2)])
def test_few_ordinary_new_curves_are_flagged(n, p):
    rng = np.random.default_rng(1)
    flagged = [CalibrationSet.learn(spectra(rng, n, p)).check(spectra(rng, 200, p))["outside"] for _ in range(20)]
    assert np.mean(flagged) < 0.03


def test_faults_raise_the_right_statistic():
    rng = np.random.default_rng(2)
    calibration, new, t = CalibrationSet.learn(spectra(rng, 50)), spectra(rng, 20), np.linspace(0, 1, 150)
    spike, peak = 0.1 * (t == t[70]), 0.03 * np.exp(-0.5 * ((t - 0.4) / 0.02) ** 2)
    for faulty in (new + spike, new + peak, spectra(rng, 20, shift=0.01)):
        assert (calibration.check(faulty)["spectral_residual"] > 1).all()
    concentrated = calibration.check(new + calibration.mean)
    assert (concentrated["leverage"] > 1).all()
    assert concentrated["outside"].all()


def test_order_units_repeats_and_batching_change_nothing():
    rng = np.random.default_rng(3)
    training, new, columns = spectra(rng, 45), spectra(rng, 4), rng.permutation(150)
    expected = CalibrationSet.learn(training).check(new)
    changed = CalibrationSet.learn(1e-7 * np.vstack([training[::-1], training[:20]])[:, columns])
    for name, statistic in changed.check(1e-7 * new[2:3, columns]).items():
        assert_allclose(statistic, expected[name][2:3])


@pytest.mark.parametrize("rank", [0, 1, 3])
def test_rounding_is_not_mistaken_for_a_residual(rank):
    rng = np.random.default_rng(4)
    curves = 5 + rng.normal(size=(40, rank)) @ rng.normal(size=(rank, 25))
    calibration = CalibrationSet.learn(curves[:30])
    assert (calibration.check(curves[30:])["spectral_residual"] < 1).all()
    assert calibration.check(curves[30:] + 1e-3 * np.eye(25)[3])["outside"].all()
