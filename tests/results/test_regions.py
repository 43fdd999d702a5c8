import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import bayesfda as bf
from bayesfda.results.regions import regions_by_term
from bayesfda.results.scan import _cautious_risk, scan
from bayesfda.results.signs import sign_map
from tests.io.format_1.cases import MODELS
from tests.support import fit, simulate, study

COLUMNS = ["start", "stop", "sign", "effect", "lower", "upper", "probability"]
WEEKS = np.arange(40.0)
BOX = 1.0 * ((WEEKS >= 11) & (WEEKS <= 18))
UNEVEN = np.r_[np.geomspace(10, 40, 18), np.linspace(100, 122, 12)]  # with a cut-out


def exposures(truth, noise, n=300, seed=0):
    """Correlated weekly exposures. The noise is relative to the signal's SD, if there is one."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, len(WEEKS))) @ np.linalg.cholesky(0.7 ** np.abs(WEEKS[:, None] - WEEKS)).T
    signal = X @ truth
    return X, signal + noise * (signal.std() or 1) * rng.normal(size=n)


def ends_and_signs(regions):
    return regions[["start", "stop", "sign"]].to_numpy().tolist()


def assert_consistent(fitted, term=None, prob=0.95):
    regions = fitted.regions(term, prob)
    assert list(regions) == COLUMNS
    assert (regions["start"].to_numpy()[1:] > regions["stop"].to_numpy()[:-1]).all()
    assert (1 - regions["probability"]).sum() <= 1 - prob
    for region in regions.itertuples():
        effect = fitted.effect(region.start, region.stop, term, prob)
        assert_allclose([region.effect, region.lower, region.upper], effect[["mean", "lower", "upper"]], rtol=1e-6)
        assert region.probability == pytest.approx(0.5 + region.sign * (effect["prob_positive"] - 0.5))
        assert np.sign(region.lower) == np.sign(region.upper) == region.sign
    return regions


def test_gasoline_has_a_region_that_its_simultaneous_band_misses():
    fitted = bf.FunctionalRegressor().fit(*bf.load_gasoline())
    assert ends_and_signs(assert_consistent(fitted)) == [[1212, 1234, -1]]
    assert (fitted.coefficient()["simultaneous_upper"] > 0).all()


def test_a_window_of_exposure_is_found_end_to_end():
    assert ends_and_signs(fit(None, *exposures(BOX, 0.2), quadrature="sum").regions()) == [[11, 18, 1]]


def test_a_faint_effect_beside_a_strong_one_is_found_if_it_is_sure():
    truth = BOX - 0.15 * ((WEEKS >= 28) & (WEEKS <= 34))
    strong, faint = fit(None, *exposures(truth, 0.05)).regions().itertuples()
    assert (strong.sign, faint.sign) == (1, -1)
    assert 27 <= faint.start < faint.stop <= 35


@pytest.mark.parametrize("quadrature", ["trapezoid", "sum"])
def test_a_single_point_can_be_a_region(quadrature):
    fitted = fit(None, *exposures(-1.0 * (WEEKS == 7), 0.05), quadrature=quadrature)
    regions = assert_consistent(fitted)
    assert ends_and_signs(regions) == [[7, 7, -1]]
    assert regions["effect"].item() == pytest.approx(fitted.coef_[7])


@pytest.mark.parametrize("prob", [0.05, 0.5, 0.9, 0.999])
def test_every_sign_is_right_in_fresh_draws(prob):
    fitted = fit(None, *exposures(np.sin(WEEKS / 2), 1.5), quadrature="sum", draws=8000, random_state=5)
    regions = assert_consistent(fitted, prob=prob)
    omega = fitted.to_arviz()["posterior"]["omega"]
    right = [row.sign * omega.sel(t=slice(row.start, row.stop)).sum("t") > 0 for row in regions.itertuples()]
    assert len(regions) >= 2
    assert np.all(right, axis=0).mean() >= prob - 3 * np.sqrt(prob * (1 - prob) / 8000)


@pytest.mark.parametrize(
    ("model", "smoothing"), [(None, "bayes"), (bf.Flat(), "bayes"), (bf.Spline(10), "bayes"), (bf.Ridge(), 1e-6)]
)
def test_noise_rarely_has_a_region_even_without_shrinkage(model, smoothing):
    fits = [fit(model, *exposures(0 * BOX, 1, seed=seed), smoothing=smoothing) for seed in range(20)]
    assert sum(len(each.regions()) > 0 for each in fits) <= 2


def test_no_region_is_an_empty_table_with_the_same_types():
    empty = fit(None, *exposures(0 * BOX, 1)).regions()
    assert empty.empty
    assert empty.dtypes.equals(fit(None, *exposures(BOX, 1)).regions().dtypes)


@pytest.mark.parametrize("model", [None, bf.PSpline(12), bf.Ridge(), bf.Spline(8)], ids=repr)
@pytest.mark.parametrize("order", [slice(None), slice(None, None, -1)], ids=["ascending", "descending"])
def test_regions_stop_at_a_cut_out(model, order):
    X = np.random.default_rng(0).normal(size=(200, len(UNEVEN)))
    y = np.trapezoid(X[:, :18], UNEVEN[:18]) + np.trapezoid(X[:, 18:], UNEVEN[18:]) + 0.1 * np.cos(np.arange(200))
    regions = assert_consistent(fit(model, X[:, order], y, grid=UNEVEN[order]))
    assert (regions["sign"] == 1).all()
    assert set(regions["start"] > 50) == {False, True}
    assert ((regions["start"] > 50) == (regions["stop"] > 50)).all()


@pytest.mark.parametrize("points", [1, 2, 3])
def test_tiny_grids(points):
    X, noise = simulate(50, 3)[0][:, :points], np.cos(np.arange(50))
    fitted = fit(None, X, X.sum(axis=1) + 0.01 * noise, quadrature="sum")
    assert ends_and_signs(assert_consistent(fitted)) == [[0, points - 1, 1]]
    assert (sign_map(fitted._fitted, None)["prob_positive"] == 1).all()


def test_a_long_curve():
    X, y = exposures(BOX, 0.1, n=60)
    regions = assert_consistent(fit(bf.PSpline(), X.repeat(500, axis=1), y))
    strongest = regions.loc[regions["effect"].idxmax()]
    assert_allclose(strongest[["start", "stop"]], [11 * 500, 19 * 500], atol=600)  # a week is 500


def test_several_curves_are_tabled_by_term():
    table = study(n_subjects=40)
    fitted = fit(bf.Ridge(), table, table["y"], terms=[bf.Curve("a_"), bf.Curve("b_"), "age", bf.Group("subject")])
    both = regions_by_term(fitted._fitted)
    assert list(both["term"].unique()) == ["a", "b"]
    for term, rows in both.groupby("term"):
        assert_allclose(rows[COLUMNS], assert_consistent(fitted, term))
    without_curves = regions_by_term(fit(None, table, table["y"], terms=["age"])._fitted)
    assert without_curves.empty
    assert list(without_curves) == ["term", *COLUMNS]


def test_regions_depend_on_neither_the_seed_nor_earlier_answers(tmp_path):
    first, second = (fit(None, *exposures(BOX, 2), random_state=seed) for seed in (0, 1))
    spoiled = first.regions()
    spoiled.loc[0, "start"] = -1
    pd.testing.assert_frame_equal(first.regions(), second.regions())
    first.save(tmp_path / "model.nc")
    pd.testing.assert_frame_equal(bf.load(tmp_path / "model.nc").regions(), second.regions())
    with pytest.raises(ValueError, match="prob must lie between 0 and 1"):
        first.regions(prob=95)


@pytest.mark.filterwarnings("ignore:This model's file is too old")
def test_released_files_have_regions():
    found = 0
    for path in sorted(MODELS.glob("*.nc"))[::4]:
        loaded = bf.load(path)
        found += sum(len(assert_consistent(loaded, curve.name)) for curve in loaded._fitted.design.curves)
    assert found > 5


@pytest.mark.parametrize("quadrature", ["trapezoid", "sum"])
def test_the_scan_agrees_with_each_windows_own_effect(quadrature):
    fitted = fit(bf.Ridge(), *simulate(40, 30, noise=1), grid=UNEVEN[::-1], quadrature=quadrature)
    windows = scan(fitted._fitted, fitted._fitted.curve(None))
    assert len(windows) == 18 * 19 / 2 + 12 * 13 / 2
    some = windows.take(np.arange(0, len(windows), 7))
    exact = pd.DataFrame(map(fitted.effect, UNEVEN[some.first], UNEVEN[some.last]))
    assert_allclose(some.sign * some.height * some.length, exact["mean"], rtol=1e-4)
    assert_allclose(some.z, exact["mean"].abs() / exact["sd"], rtol=0.1)
    assert_allclose(some.risk, 0.5 - some.sign * (exact["prob_positive"] - 0.5), atol=0.06)


def test_forty_draws_rarely_pass_a_window_that_is_too_risky():
    draws = np.random.default_rng(0).normal(1.5, 1, (5000, 40))  # the true risk is 0.067
    share_wrong = np.mean(draws < 0, axis=1)
    risk = _cautious_risk(share_wrong, draws.mean(axis=1) / draws.std(axis=1), 40)
    assert np.mean(share_wrong <= 0.025) > 0.2
    assert np.mean(risk <= 0.025) < 0.005


@pytest.mark.parametrize("model", [None, bf.PSpline(12)], ids=repr)
@pytest.mark.parametrize("quadrature", ["trapezoid", "sum"])
def test_a_resolution_averages_omega_within_its_stretch(model, quadrature):
    fitted = fit(model, *simulate(60, 30), grid=UNEVEN[::-1], quadrature=quadrature)
    averaged = fitted.coefficient(prob=0.9, resolution=8)
    assert averaged.attrs["resolution"] == 8
    for t in UNEVEN[[0, 9, 17, 18, 23]]:
        start, stop = np.clip([t - 4, t + 4], *((10, 40) if t < 50 else (100, 122)))
        length = stop - start if quadrature == "trapezoid" else np.sum((start <= UNEVEN) & (stop >= UNEVEN))
        expected = fitted.effect(start, stop, prob=0.9)[["mean", "sd", "lower", "upper"]] / length
        assert_allclose([averaged[name].sel(t=t) for name in expected.index], expected, rtol=1e-5)
    xr.testing.assert_allclose(fitted.coefficient(resolution=1e-3), fitted.coefficient())


def test_the_simultaneous_band_holds_the_averaged_curve():
    fitted = fit(None, *simulate(60, 30), quadrature="sum")
    bands = fitted.coefficient(prob=0.8, resolution=4)
    averaged = fitted.to_arviz()["posterior"]["omega"].rolling(t=5, center=True, min_periods=1).mean()
    inside = (bands["simultaneous_lower"] <= averaged) & (averaged <= bands["simultaneous_upper"])
    assert inside.all("t").mean() == pytest.approx(0.8, abs=0.04)


@pytest.mark.parametrize("resolution", [0, -2, np.nan, np.inf, "10", True])
def test_a_resolution_is_a_positive_width(resolution):
    with pytest.raises(ValueError, match="resolution must be a positive width"):
        fit(bf.Ridge(), *simulate()).coefficient(resolution=resolution)


def test_the_map_of_signs_agrees_with_effects():
    fitted = fit(bf.Ridge(), *simulate(40, 30, noise=1), grid=UNEVEN[::-1])
    signs = sign_map(fitted._fitted, None)
    for width in signs["width"].to_numpy()[::7]:
        for t in UNEVEN[[2, 17, 24]]:
            start, stop = np.clip([t - width / 2, t + width / 2], *((10, 40) if t < 50 else (100, 122)))
            expected = fitted.effect(start, stop)["prob_positive"]
            assert signs["prob_positive"].sel(width=width, t=t) == pytest.approx(expected, abs=0.06)
