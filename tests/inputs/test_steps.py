"""Each step against a slow version, and in a whole fit."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import bayesfda as bf

RNG = np.random.default_rng(0)
T = np.r_[np.geomspace(900, 1100, 25), np.linspace(1400, 1550, 20)][::-1]
SEGMENTS = (T > 1200).astype(int)
PEAKS = np.exp(-(((T - np.array([[950], [1040], [1470]])) / 18) ** 2))
AMOUNTS = RNG.uniform(0.1, 0.3, (24, 3))
VALUES = (0.2 + T / 9000 + AMOUNTS @ PEAKS) * RNG.uniform(0.9, 1.1, (24, 1)) + RNG.normal(0, 1e-3, (24, 45))
VALUES.flags.writeable = False
X = pd.DataFrame(VALUES, columns=T)
Y = AMOUNTS[:, 0] + RNG.normal(0, 0.005, 24)
EVERY_STEP = [
    bf.Absorbance(),
    bf.Resample(9),
    bf.Baseline("modpoly", order=1),
    bf.EMSC(1),
    bf.Detrend(),
    bf.Normalize("area"),
]


def corrected(step, values=VALUES):
    return step.learn(VALUES[:10], T, SEGMENTS).apply(values)


def test_absorbance_is_the_same_from_fractions_and_percentages():
    assert_allclose(10 ** -corrected(bf.Absorbance()), VALUES)
    assert_allclose(10 ** -bf.Absorbance().learn(100 * VALUES, T, SEGMENTS).apply(100 * VALUES), VALUES)
    assert_allclose(10 ** -corrected(bf.Absorbance(percent=True)), VALUES / 100)


def test_absorbance_refuses_the_other_scale():
    with pytest.raises(ValueError, match="look like percentages"):
        corrected(bf.Absorbance(), 100 * VALUES)
    with pytest.raises(ValueError, match="look like fractions"):
        bf.Absorbance().learn(100 * VALUES, T, SEGMENTS).apply(VALUES)


def test_absorbance_needs_a_floor_for_dark_points():
    dark = VALUES.copy()
    dark[3, 7] = 0
    with pytest.raises(ValueError, match=r"at or below 0: see rows 3\."):
        corrected(bf.Absorbance(), dark)
    assert corrected(bf.Absorbance(floor=1e-4), dark)[3, 7] == pytest.approx(4)


@pytest.mark.parametrize("order", [0, 1, 2])
def test_detrend_leaves_the_residuals_of_a_polynomial(order):
    expected = [row - np.polyval(np.polyfit(T, row, order), T) for row in VALUES]
    assert_allclose(corrected(bf.Detrend(order)), expected, atol=1e-12)


@pytest.mark.parametrize("water", [None, PEAKS[2], pd.Series(PEAKS[2], T).sort_index()], ids=["none", "array", "t"])
def test_emsc_is_a_regression_on_the_training_mean(water):
    nuisance = np.column_stack([np.vander(T / 1000, 3), *([] if water is None else [PEAKS[2]])])
    expected = []
    for row in VALUES:
        slope, *others = np.linalg.lstsq(np.column_stack([VALUES[:10].mean(axis=0), nuisance]), row)[0]
        expected.append((row - nuisance @ others) / slope)
    assert_allclose(corrected(bf.EMSC(2, interferents=water)), expected)


def test_emsc_of_order_zero_is_msc():
    assert_allclose(corrected(bf.EMSC(0)), corrected(bf.MSC()))


@pytest.mark.parametrize(
    ("step", "slow"),
    [
        (bf.Normalize(), lambda x: x / sum(x**2) ** 0.5),
        (bf.Normalize("l1"), lambda x: x / sum(abs(x))),
        (bf.Normalize("max"), lambda x: x / max(abs(x))),
        (bf.Normalize("minmax"), lambda x: (x - min(x)) / (max(x) - min(x))),
        (bf.Normalize("peak", at=1549), lambda x: x / x[0]),
        (bf.Normalize("area"), lambda x: -x / (np.trapezoid(x[:20], T[:20]) + np.trapezoid(x[20:], T[20:]))),
    ],
)
def test_normalize(step, slow):
    assert_allclose(corrected(step), [slow(row) for row in VALUES])


def test_a_baseline_is_found_in_each_stretch():
    def asymmetric_least_squares(curve):
        second = np.diff(np.eye(len(curve)), 2, axis=0)
        weights = np.ones(len(curve))
        for _ in range(50):
            baseline = np.linalg.solve(np.diag(weights) + 300 * second.T @ second, weights * curve)
            weights = np.where(curve > baseline, 0.05, 0.95)
        return baseline

    expected = [row - np.r_[asymmetric_least_squares(row[:20]), asymmetric_least_squares(row[20:])] for row in VALUES]
    assert_allclose(corrected(bf.Baseline("asls", lam=300, p=0.05)), expected, atol=1e-8)


@pytest.mark.parametrize("method", ["arpls", "airpls", "modpoly", "imodpoly", "rubberband", "snip", "rolling_ball"])
def test_every_baseline_takes_away_the_offset_and_keeps_the_peak(method):
    t = np.arange(200.0)
    curve = 5 + t / 200 + 3 * np.exp(-(((t - 90) / 4) ** 2)) + np.random.default_rng(0).normal(0, 0.01, (1, 200))
    flattened = bf.Baseline(method).learn(curve, t, np.zeros(200, int)).apply(curve)[0]
    assert abs(np.median(flattened)) < 0.1
    assert flattened[90] == pytest.approx(3, abs=0.3)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (bf.Absorbance(percent="yes"), "percent must be"),
        (bf.Absorbance(floor=0), "floor must be a positive"),
        (bf.Detrend(-1), "order must be a whole"),
        (bf.Detrend(44), "would leave nothing"),
        (bf.EMSC(reference=np.ones(45)), "cannot be told from the polynomial"),
        (bf.EMSC(interferents=np.ones(7)), "each of the 45 kept points"),
        (bf.Normalize("unit"), "norm must be one of"),
        (bf.Normalize(at=950), "applies to the norm 'peak'"),
        (bf.Normalize("peak", at=1250), "among the kept points"),
        (bf.Baseline("als"), "method must be one of"),
        (bf.Baseline("arpls", p=0.1), "'p' does not apply to 'arpls'"),
        (bf.Baseline("asls", p=1), "between 0 and 1"),
        (bf.Resample(2, grid=T), "not both"),
        (bf.Resample(1e-12), "It is a spacing"),
        (bf.Resample(T), r"Resample\(grid="),
    ],
)
def test_bad_parameters_are_named(step, message):
    with pytest.raises(ValueError, match=message):
        corrected(step)


@pytest.mark.parametrize("options", [{}, {"missing": "impute"}, {"noisy": True}], ids=["clean", "gaps", "noisy"])
def test_the_steps_travel_with_a_fit(options, tmp_path):
    table = X.copy()
    if "missing" in options:
        table.iloc[::3, 30:33] = np.nan
    curve = bf.Curve(ranges=[(905, 1090), (1400, 1550)], preprocess=EVERY_STEP, **options)
    fit = clone(bf.FunctionalRegressor(bf.Ridge(), terms=[curve], random_state=0)).fit(table, Y)
    assert fit.validate().r2 > 0.6
    fit.save(tmp_path / "model.nc")
    loaded = bf.load(tmp_path / "model.nc")
    assert loaded.predict_interval(table[:4]).equals(fit.predict_interval(table[:4]))
    assert_allclose(clone(loaded).fit(table, Y).predict(table[:4]), fit.predict(table[:4]))


def test_chunks_give_the_same_fit():
    model = bf.FunctionalRegressor(bf.Ridge(), terms=[bf.Curve(grid=T, preprocess=EVERY_STEP)])
    chunks = da.from_array(VALUES, chunks=(12, -1))
    assert_allclose(clone(model).fit(chunks, Y).predict(chunks), model.fit(VALUES, Y).predict(VALUES))


def test_a_straight_curve_is_all_baseline():
    assert not corrected(bf.Baseline("rubberband"), np.array([T / 7, 0 * T])).any()


def test_the_summary_does_not_list_a_steps_curves():
    fit = bf.FunctionalRegressor(bf.Ridge(), terms=[bf.Curve(preprocess=[bf.EMSC(1, X.mean())])]).fit(X, Y)
    assert "EMSC(order=1, reference=…)" in " ".join(fit.summary().split())


def test_a_refused_curve_is_named_by_its_id():
    X, y = bf.load_gasoline()
    X = X.rename(index="G{}".format)
    flat = X.mul(X.index != "G7", axis=0)
    estimator = bf.FunctionalRegressor(bf.Ridge(), terms=[bf.Curve(preprocess=[bf.SNV()])])
    with pytest.raises(ValueError, match="see rows 'G7'"):
        estimator.fit(flat, y.to_numpy())
    with pytest.raises(ValueError, match="see rows 'G7'"):
        estimator.fit(X, y.to_numpy()).predict(flat)
