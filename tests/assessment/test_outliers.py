import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayesfda as bf
from bayesfda.assessment.distances import ReducedCurves, principal_axes
from bayesfda.assessment.outliers import outlying_rows
from bayesfda.assessment.screen import CalibrationSet
from tests.io.format_1.cases import MODELS

GASOLINE, OCTANE = bf.load_gasoline()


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
    sds, axes = principal_axes(centred, 5, 0.0)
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


def test_held_out_distances_match_a_refit_without_each_sample():
    rng = np.random.default_rng(5)
    scores, samples = rng.normal(size=(26, 6)) * np.arange(1, 7), np.arange(26) // 2
    rows = np.arange(26) != 3
    distances = ReducedCurves(scores, np.full(26, 0.5), samples, 1e-9).held_out(rows, 20)
    for row in range(26):
        others = scores[rows & (samples != samples[row])]
        _, singular, axes = np.linalg.svd(others - others.mean(axis=0))
        squares = (axes @ (scores[row] - others.mean(axis=0))) ** 2
        assert_allclose(distances.leverage[row], (squares / singular**2)[:3].sum() * (len(others) - 1))
        assert_allclose(distances.residuals[:, row], [0.5 + squares[k:].sum() for k in range(4)])


def spoilt(curves, fault, rng):
    """Faults for the spectra that `spectra` makes."""
    if fault == "mixed":
        return np.array([spoilt(curve[None], FAULTS[row % 5], rng)[0] for row, curve in enumerate(curves)])
    n, p = curves.shape
    return {
        "spike": curves + 0.15 * np.eye(p)[rng.integers(p, size=n)],
        "same spike": curves + 0.15 * np.eye(p)[70],
        "noise": curves + rng.normal(0, 0.01, (n, p)),
        "wrong mode": 10**-curves,
        "shift": np.column_stack([curves[:, 1:], curves[:, -1]]),
        "sentinel": np.where(np.arange(p) == 9, -1e12, curves),
    }[fault]


FAULTS = ["spike", "same spike", "noise", "wrong mode", "shift", "sentinel", "mixed"]


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize(("n", "n_spoilt"), [(30, 3), (60, 1), (60, 6), (300, 30)])
def test_spoilt_training_curves_hide_neither_themselves_nor_new_ones(fault, n, n_spoilt):
    rng = np.random.default_rng(6)
    training, new = spectra(rng, n), spectra(rng, 100)
    training[:n_spoilt] = spoilt(training[:n_spoilt], fault, rng)
    calibration = CalibrationSet.learn(training)
    flagged = calibration.check(np.vstack([training, new]))["outside"]
    assert flagged[:n_spoilt].all()
    assert flagged[n_spoilt:].mean() <= 0.03
    assert calibration.check(spoilt(new, fault, rng))["outside"].mean() >= 0.9


@pytest.mark.parametrize("load", [bf.load_gasoline, bf.load_tecator])
@pytest.mark.parametrize("rows", [[5], [5, 17, 40]])
def test_reflectances_among_absorbances_are_found(load, rows):
    X, y = load()
    Z = X.copy()
    Z.iloc[rows] = 10 ** -Z.iloc[rows]
    fit = bf.FunctionalRegressor(bf.Ridge()).fit(Z, y)
    named = outlying_rows(fit._fitted)
    assert set(named[: len(rows)]) == set(X.index[rows])
    assert len(named) - len(rows) <= 0.03 * len(X)
    assert fit.outliers(10**-X)["outside"].all()
    assert fit.outliers(X + 0.1 * np.eye(X.shape[1])[50])["outside"].all()


def test_a_second_kind_of_sample_is_not_a_fault():
    rng = np.random.default_rng(7)
    training = np.vstack([spectra(rng, 75), spectra(rng, 25, shift=0.05)])
    assert CalibrationSet.learn(training).check(spectra(rng, 200, shift=0.05))["outside"].mean() < 0.05


@pytest.mark.parametrize("scan_noise", [0, 1e-7, 2e-4, 2e-3])
def test_replicate_scans_neither_vouch_for_each_other_nor_shrink_the_limits(scan_noise):
    rng = np.random.default_rng(8)
    training, samples = spectra(rng, 40), np.arange(120) // 3
    training[:4] = spoilt(training[:4], "noise", rng)
    scans, new = (each + rng.normal(0, scan_noise, each.shape) for each in (training[samples], spectra(rng, 200)))
    calibration = CalibrationSet.learn(scans, samples)
    checked = calibration.check(scans)
    assert checked["outside"][:12].all()
    assert checked["outside"][12:].mean() <= 0.03
    assert calibration.check(new)["outside"].mean() <= 0.03
    usual = np.median(calibration.check(new)["spectral_residual"])
    assert np.median(checked["spectral_residual"][12:]) == pytest.approx(usual, rel=0.05)


def test_a_robust_screen_ignores_order_and_units():
    rng = np.random.default_rng(9)
    samples, order = np.arange(100) // 2, rng.permutation(100)
    training = spectra(rng, 50)[samples] + rng.normal(0, 1e-3, (100, 150))
    training[::11] = spoilt(training[::11], "mixed", rng)
    expected = CalibrationSet.learn(training, samples).check(training)
    changed = CalibrationSet.learn(1e6 * training[order] + 3, samples[order]).check(1e6 * training + 3)
    assert np.flatnonzero(expected["outside"]).tolist() == list(range(0, 100, 11))
    for name, statistic in changed.items():
        assert_allclose(statistic, expected[name], rtol=1e-6)


def test_training_rows_are_named_farthest_first_and_known_again_after_saving(tmp_path):
    X, y = GASOLINE.rename(index="s{}".format), OCTANE.to_numpy(copy=True)
    X.iloc[[20, 30, 40], 100] += [0.2, 0.6, 0.4]
    y[0] = np.nan
    with pytest.warns(UserWarning, match="Left out 1 row"):
        fit = bf.FunctionalRegressor(bf.Ridge()).fit(X, y)
    fit.save(tmp_path / "model.nc")
    loaded, table = bf.load(tmp_path / "model.nc"), fit.outliers(X[1:])
    named = outlying_rows(loaded._fitted)
    assert named[:3].equals(X.index[[30, 40, 20]])
    assert set(named) == set(table.index[table["outside"]])
    pd.testing.assert_frame_equal(loaded.outliers(X[:0:-1].astype("float32")), table[::-1], rtol=1e-4)
    own = table["spectral_residual"].median()
    assert own > 1.2 * fit.outliers(X[1:] + 1e-4)["spectral_residual"].median()  # no longer the training curves


def test_a_released_file_names_no_rows():
    assert outlying_rows(bf.load(MODELS / "terms.nc")._fitted).empty


def test_a_large_fit_names_rows_among_those_that_it_keeps():
    rng = np.random.default_rng(10)
    X = spectra(rng, 2100, 12)
    X[[1000, 1001], 5] += 1
    fit = bf.FunctionalRegressor(bf.Ridge()).fit(X, rng.normal(size=2100))
    assert outlying_rows(fit._fitted)[0] == 1000
    assert fit.outliers(X[1000:1002])["outside"].all()


@pytest.mark.parametrize("size", [3, 30])
def test_replicates_are_the_samples_whether_a_group_names_them_or_sites(size):
    rng = np.random.default_rng(11)
    samples = np.arange(120) // 3
    scans = spectra(rng, 40)[samples] + rng.normal(0, 1e-4, (120, 150))
    table = pd.DataFrame(scans).add_prefix("x_").assign(level=np.arange(120) // size)
    fit = bf.FunctionalRegressor(bf.Ridge(), terms=[bf.Curve("x_"), bf.Group("level")])
    fit.fit(table, rng.normal(size=40)[samples])
    assert_allclose(fit.outliers(table)["leverage"], CalibrationSet.learn(scans, samples).check(scans)["leverage"])
