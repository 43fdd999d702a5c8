import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayesfda as bf

RNG = np.random.default_rng(0)
T = np.arange(900.0, 1101, 4)
AMOUNTS = RNG.uniform(1, 2, (20, 3))
Y = AMOUNTS[:, 0] + RNG.normal(0, 0.02, 20)
OTHER_GRIDS = {
    "shifted": np.arange(898.0, 1103, 4),
    "fine": np.arange(880.3, 1120, 0.7),
    "coarse": np.arange(897.0, 1106, 6),
    "wavenumbers": 1e7 / np.arange(9000, 11200, 16),
}


def spectra(t):
    return pd.DataFrame(AMOUNTS @ np.exp(-(((t - np.array([[950], [1000], [1060]])) / 30) ** 2)), columns=t)


def fitted(*steps, **options):
    noisy = spectra(T) + np.random.default_rng(1).normal(0, 1e-3, (20, len(T)))
    return bf.FunctionalRegressor(bf.Ridge(), terms=[bf.Curve(preprocess=steps, **options)]).fit(noisy, Y)


def resampled(values, old, new):
    return bf.Resample(grid=new).learn(values, old, np.zeros(len(old), int)).apply(values)


def test_a_finer_grid_gets_the_cubic_through_the_nearest_points():
    old = np.cumsum(RNG.uniform(1, 2, 20))
    new = np.linspace(old[0], old[-1], 50)
    curve = np.sin(old)
    starts = (np.searchsorted(old, new) - 2).clip(0, 16)
    expected = [np.polyfit(old[i : i + 4] - t, curve[i : i + 4], 3)[-1] for t, i in zip(new, starts, strict=True)]
    assert_allclose(resampled(curve[None, ::-1], old[::-1], new)[0], expected, atol=1e-10)


def test_a_coarser_grid_averages_without_aliasing_or_blurring():
    old = np.arange(401.0)
    new = old[::8]
    ripple = np.cos(2 * np.pi * old / 8)  # picking every eighth point would make this a constant 1
    cubic = (old / 100 - 2) ** 3
    spike = 1.0 * (old == 203)
    result = resampled(np.array([ripple, cubic, spike]), old, new)
    assert np.abs(result[0, 4:-4]).max() < 0.01
    assert_allclose(result[1], cubic[::8], atol=1e-12)
    assert 8 * result[2].sum() == pytest.approx(1, abs=0.01)


def test_points_that_nearly_coincide_do_not_magnify_noise():
    old = np.sort(np.r_[np.arange(20.0), 10.001])
    assert np.abs(resampled(np.eye(21), old, np.arange(0.5, 19))).sum(axis=0).max() < 3


@pytest.mark.parametrize("grid", OTHER_GRIDS)
@pytest.mark.parametrize(
    ("steps", "options"),
    [
        ([bf.Resample()], {}),
        ([bf.Resample(8), bf.SNV()], {"ranges": [(910, 980), (1020, 1090)]}),
        ([bf.SavitzkyGolay(5, 2, 1), bf.Resample(8)], {}),
        ([bf.Resample()], {"columns": list(T[3:-3])}),
    ],
    ids=["plain", "ranges", "last", "listed"],
)
def test_a_model_takes_any_grid_that_covers_its_own(grid, steps, options):
    fit = fitted(*steps, **options)
    other = spectra(OTHER_GRIDS[grid])
    assert_allclose(fit.predict(other), fit.predict(spectra(T)), atol=0.003)
    assert fit.validate(other, Y).rmse == pytest.approx(fit.validate(spectra(T), Y).rmse, abs=0.002)
    assert not fit.outliers(other)["outside"].all()


def test_the_training_grid_is_left_as_it_is():
    wider = spectra(np.arange(880.0, 1121, 4))
    wider[880.0] = np.nan
    assert_allclose(fitted(bf.Resample()).predict(wider), fitted().predict(spectra(T)), rtol=1e-12)


def test_a_table_need_cover_only_the_given_grid():
    fit = fitted(bf.Resample(grid=np.arange(930, 1071, 5)))
    assert fit.coefficient()["t"].to_numpy().tolist() == list(range(930, 1071, 5))
    assert_allclose(fit.predict(spectra(np.arange(929.0, 1073, 2))), fit.predict(spectra(T)), atol=0.003)


def test_gaps_on_another_grid_are_imputed():
    fit = fitted(bf.Resample(), missing="impute")
    other = spectra(OTHER_GRIDS["fine"])
    other.iloc[0, 100:104] = np.nan
    assert_allclose(fit.predict(other), fit.predict(spectra(T)), atol=0.003)


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        (T + 2, "does not extrapolate: 'curve' needs t = 900 to 1100, but X runs from 902"),
        (np.r_[890:980:3, 1010:1110:3], "large gap: X has no point between t = 977 and 1010"),
        (np.arange(900, 1101, 100), "large gap"),
    ],
)
def test_what_a_table_does_not_hold_is_not_made_up(grid, message):
    with pytest.raises(ValueError, match=message):
        fitted(bf.Resample()).predict(spectra(grid))


@pytest.mark.parametrize("options", [{}, {"columns": list(T)}])
def test_without_the_step_another_grid_is_refused_with_advice(options):
    with pytest.raises(ValueError, match=r"with_resampling\(\)"):
        fitted(**options).predict(spectra(OTHER_GRIDS["shifted"]))


def test_a_table_is_averaged_only_as_the_training_curves_were():
    X, y = bf.load_tecator()
    coarse = X.iloc[:, ::4]
    as_read = bf.FunctionalRegressor().fit(coarse[:150], y[:150]).with_resampling()
    assert_allclose(as_read.predict(X), as_read.predict(coarse), atol=1e-6)

    steps = [bf.Resample(grid=coarse.columns)]
    averaged = bf.FunctionalRegressor(terms=[bf.Curve(preprocess=steps)]).fit(X[:150], y[:150])
    assert averaged.validate(coarse[150:], y[150:]).rmse < 2 * averaged.validate(X[150:], y[150:]).rmse
    for fit, table in (as_read, X), (averaged, coarse):
        equation = fit.equation(table)
        assert_allclose(equation["intercept"] + table @ equation[table.columns], fit.predict(table), atol=1e-6)
