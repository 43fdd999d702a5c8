"""SEC, repeatability, and the tests of bias, slope and SEP."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bayesfda as bf
from bayesfda.assessment.acceptance import Predicted, Spread
from tests.support import fit, simulate

X, y = simulate(60, 20)
TRAINING, TEST = slice(0, 40), slice(40, 60)


def scanned(rows, scans, noise):
    """Each sample's scans, with its id."""
    ids = np.arange(60)[rows].repeat(scans)
    curves = X[ids] + noise * np.random.default_rng(1).normal(size=(len(ids), 20))
    return pd.DataFrame(curves, [f"s{each}" for each in ids]), y[ids]


def test_the_tests_are_the_textbook_ones():
    fitted = fit(bf.Ridge(), X[TRAINING], y[TRAINING])
    observed = 1.1 * y[TEST]
    result = fitted.validate(X[TEST], observed)
    predicted = result.predictions["predicted"].to_numpy()
    assert_allclose(predicted, fitted.predict(X[TEST]), rtol=1e-5)
    tests = result.tests
    sep = np.std(predicted - observed, ddof=1)
    assert_allclose(result.predictions["residual"], predicted - observed)
    assert result.bias == pytest.approx(result.predictions["residual"].mean())
    assert_allclose(tests["value"], [result.bias, result.slope, result.sep])

    assert tests.loc["bias", "upper"] == pytest.approx(stats.t.ppf(0.975, 19) * sep / np.sqrt(20))
    assert tests.loc["bias", "p_value"] == pytest.approx(stats.ttest_rel(predicted, observed).pvalue)
    line = stats.linregress(predicted, observed)
    assert tests.loc["slope", "lower"] == pytest.approx(1 - stats.t.ppf(0.975, 18) * line.stderr)
    assert tests.loc["slope", "p_value"] == pytest.approx(stats.linregress(predicted, observed - predicted).pvalue)
    secv = fitted.validate().predictions["residual"].std()
    assert result.secv == pytest.approx(secv)
    assert tests.loc["sep", "upper"] == pytest.approx(secv * np.sqrt(stats.f.ppf(0.95, 19, 39)))
    assert tests.loc["sep", "p_value"] == pytest.approx(stats.f.sf((sep / secv) ** 2, 19, 39))

    assert list(tests["passed"]) == list(tests["value"].between(tests["lower"], tests["upper"]))
    assert not tests.loc["bias", "passed"]
    assert fitted.validate().tests is None


def test_sec_is_that_of_least_squares():
    design = np.column_stack([np.ones(60), X])
    residual_sum = np.linalg.lstsq(design, y)[1][0]
    assert fit(bf.Flat(), X, y).validate().sec == pytest.approx(np.sqrt(residual_sum / (60 - 21)))


def test_more_scans_of_the_same_samples_add_no_degrees_of_freedom():
    once = fit(bf.Spline(6), *scanned(TRAINING, 1, 0)).validate(*scanned(TEST, 1, 0))
    fitted = fit(bf.Spline(6), *scanned(TRAINING, 3, 1e-6))
    curves, outcome = scanned(TEST, 3, 1e-6)
    for test_set in (curves, curves.to_numpy()):  # by their ids, and by their likeness
        thrice = fitted.validate(test_set, outcome)
        assert thrice.n_samples == 20
        assert thrice.sec == pytest.approx(once.sec, rel=1e-3)
        assert_allclose(thrice.tests.astype(float), once.tests.astype(float), rtol=1e-3)


def test_repeatability_is_the_pooled_sd_within_samples():
    fitted = fit(bf.Ridge(), X[TRAINING], y[TRAINING])
    curves, outcome = scanned(slice(40, 43), [1, 2, 4], 0.05)
    scans = pd.Series(fitted.predict(curves), curves.index).groupby(level=0)
    pooled = np.sqrt((scans.var() * (scans.size() - 1)).sum() / 4)
    assert fitted.validate(curves, outcome).repeatability == pytest.approx(pooled)
    assert np.isnan(fitted.validate().repeatability)


def test_a_test_sets_replicates_can_be_given():
    fitted = fit(bf.Ridge(), X[TRAINING], y[TRAINING])
    curves, outcome = scanned(TEST, 2, 0.01)
    assert fitted.validate(curves, outcome, replicates=False).n_samples == 40
    assert fitted.validate(curves, outcome, replicates=np.arange(40) // 4).n_samples == 10


def test_two_samples_cannot_test_a_slope():
    tests = fit(bf.Ridge(), X[TRAINING], y[TRAINING]).validate(X[40:42], y[40:42]).tests
    assert list(tests["passed"].isna()) == [False, True, False]


@pytest.mark.parametrize("scans", [1, 3, [1, 2, 3, 6] * 3], ids=["one", "three", "uneven"])
def test_a_sound_calibration_fails_one_time_in_twenty(scans):
    rng = np.random.default_rng(0)
    samples = np.arange(12).repeat(scans)
    repeats = 2000
    p_values = []
    for _ in range(repeats):
        truth = rng.normal(0, 10, 12)
        predicted = truth[samples] + rng.normal(0, 0.2, len(samples))
        residuals = predicted - (truth + rng.normal(size=12))[samples]
        rows = Predicted(predicted, residuals, samples)
        secv = Spread(rng.normal(0, np.hypot(1, 0.2), 30).std(ddof=1), 29)
        sep = residuals.std() * np.sqrt(12 / 11)
        p_values.append([rows.bias_test().p_value, rows.slope_test().p_value, rows.sep_test(sep, secv).p_value])
    assert_allclose(np.mean(np.less(p_values, 0.05), axis=0), 0.05, atol=3 * np.sqrt(0.05 * 0.95 / repeats))


def test_a_saved_model_has_the_same_figures_and_tests(tmp_path):
    fitted = fit(bf.Ridge(), *scanned(TRAINING, 2, 0.01))
    fitted.save(tmp_path / "model.nc")
    original, loaded = (each.validate(*scanned(TEST, 2, 0.01)) for each in (fitted, bf.load(tmp_path / "model.nc")))
    assert original.figures.notna().all()
    pd.testing.assert_series_equal(loaded.figures, original.figures)
    pd.testing.assert_frame_equal(loaded.tests, original.tests)
