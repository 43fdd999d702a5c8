"""Tables of every kind give the same curves, and new data are lined up with them."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayesfda as bf
from bayesfda.inputs.grid import Grid
from tests.support import fit, simulate, study

X, y = simulate(40, 20)
T = 900.0 + 2 * np.arange(20)
FRAME = pd.DataFrame(X, columns=T)
MODEL = bf.PSpline(8)
EXPECTED = fit(MODEL, X, y, grid=T)


@pytest.mark.parametrize(
    "table",
    [
        FRAME,
        *(
            FRAME.rename(columns=style.format)
            for style in ("{:g}", "wl{:g}", "{:g} nm", "X{:.1f}", "wl-{:g}", "{:g} cm-1")
        ),
        FRAME.assign(octane=y, lab2=y, C18=y, sample="a"),
        FRAME.astype("Float64"),
        xr.DataArray(X, dims=("sample", "wavelength"), coords={"wavelength": T}),
    ],
)
def test_every_kind_of_table_gives_the_same_fit(table):
    fitted = fit(MODEL, table, y)
    xr.testing.assert_allclose(fitted.coefficient(), EXPECTED.coefficient())
    for new in (table, X, FRAME.iloc[:, ::-1]):
        assert fitted.predict(new) == pytest.approx(EXPECTED.predict(X))


def test_unused_columns_are_listed():
    assert "'octane', 'id'" in fit(MODEL, FRAME.assign(octane=y, id=range(40)), y).summary()


def test_omega_keeps_the_inputs_order():
    descending = fit(MODEL, FRAME.iloc[:, ::-1], y)
    assert descending.coefficient()["t"].to_numpy().tolist() == T[::-1].tolist()
    assert X[:, ::-1] @ descending.coef_ + descending.intercept_ == pytest.approx(EXPECTED.predict(X))


def test_columns_without_grid_labels_are_aligned_by_name():
    named = pd.DataFrame(X, columns=list("abcdefghijklmnopqrst"))
    assert fit(MODEL, named, y).predict(named.iloc[:, ::-1]) == pytest.approx(EXPECTED.predict(X))


def test_a_given_grid_overrides_labels_that_only_count():
    counted = pd.DataFrame(X, columns=[f"wl{i}" for i in range(1, 21)])
    fitted = fit(MODEL, counted, y, grid=T)
    assert fitted.coefficient()["t"].to_numpy().tolist() == T.tolist()
    assert fitted.predict(counted.iloc[:, ::-1]) == pytest.approx(fitted.predict(FRAME))


@pytest.mark.parametrize(
    ("new", "message"),
    [
        (FRAME.rename(columns=lambda t: t + 1), "lacks t = 900.*adds t = 901"),
        (FRAME.drop(columns=904.0), "lacks t = 904"),
        (FRAME.join(pd.Series(0.0, FRAME.index, name=940.0)), "adds t = 940"),
        (X[:, :-1], "19 features"),
        (pd.DataFrame(X, columns=list("abcdefghijklmnopqrst")), "no grid-labelled columns"),
    ],
)
def test_a_different_grid_is_refused_by_name(new, message):
    with pytest.raises(ValueError, match=message):
        fit(MODEL, FRAME, y).predict(new)


def test_another_curve_of_the_same_length_is_refused():
    table = study(sizes=(9, 9))
    with pytest.raises(ValueError, match="fitted on columns 'a_'"):
        fit(MODEL, table.filter(like="a_"), table["y"]).predict(table.filter(like="b_"))


def test_trapezoid_weights_integrate_on_an_uneven_grid():
    t = np.r_[np.arange(0, 20.0), np.arange(20, 100, 8.0)]
    assert Grid.build(t[::-1], "trapezoid").weights[::-1] @ np.sin(t) == pytest.approx(np.trapezoid(np.sin(t), t))


def test_omega_is_a_density_whatever_the_spacing():
    t = np.linspace(0, 1, 60) ** 1.5
    rng = np.random.default_rng(0)
    curves = rng.normal(size=(200, 12)) @ np.cos(np.outer(np.arange(12), np.pi * t))
    outcome = np.trapezoid(curves * np.sin(5 * t), t) + 1e-4 * rng.normal(size=200)
    assert fit(bf.PSpline(10), curves, outcome, grid=t).coefficient()["mean"].to_numpy() == pytest.approx(
        np.sin(5 * t), abs=0.03
    )


def test_a_cut_out_gives_its_edges_no_extra_weight():
    grid = Grid.build(np.r_[0:20:2.0, 100:120:2.0, 300.0], "trapezoid")
    assert grid.segments.tolist() == [0] * 10 + [1] * 10 + [2]
    assert grid.weights.tolist() == [1, *[2] * 8, 1] * 2 + [2]
    assert set(grid.cells) == {2}


@pytest.mark.parametrize("model", [None, bf.Spline(20), bf.PSpline()], ids=str)
def test_ranges_equal_dropping_the_columns(gasoline, model):
    curves, octane = gasoline
    ranged = fit(model, curves, octane, terms=[bf.Curve(ranges=[(1100, 1300), (1650, 1500)])])
    kept = curves.loc[:, np.r_[1100:1302:2, 1500:1652:2]]
    assert ranged.predict(kept) == pytest.approx(fit(model, kept, octane).predict(kept))
    assert ranged.predict(curves.assign(**{"1800": np.nan})) == pytest.approx(ranged.predict(curves.to_numpy()))


def test_preprocessing_travels_with_the_fit(gasoline):
    curves, octane = gasoline
    fitted = fit(MODEL, curves[:45], octane[:45], terms=[bf.Curve(preprocess=[bf.SNV()])])
    by_hand = curves.sub(curves.mean(axis=1), axis=0).div(curves.std(axis=1), axis=0)
    assert fitted.predict(3 * curves[45:] + 1) == pytest.approx(
        fit(MODEL, by_hand[:45], octane[:45]).predict(by_hand[45:])
    )


DAYS = pd.date_range("2020-01-20", periods=20)


@pytest.mark.parametrize(
    ("labels", "grid"),
    [
        ([f"{t:,.0f}" for t in T + 80], T + 80),
        ([f"day{t}" for t in range(-19, 1)], np.arange(-19, 1)),
        ([f"f-{t}" for t in range(20)], np.arange(20)),
        (DAYS, 18281 + np.arange(20)),
        (DAYS.strftime("%Y-%m-%d"), 18281 + np.arange(20)),
        ([f"{t // 2:02}:{30 * (t % 2):02}" for t in range(20)], np.arange(20) / 2),
        (pd.to_timedelta(np.arange(20) ** 1.2, "h"), np.arange(20) ** 1.2),
        (pd.MultiIndex.from_product([["nir"], T]), T),
    ],
)
def test_other_styles_of_label(labels, grid):
    assert fit(MODEL, pd.DataFrame(X, columns=labels), y).coefficient()["t"].to_numpy() == pytest.approx(grid)


def test_a_curve_of_few_columns_among_many_is_questioned():
    with pytest.warns(UserWarning, match="Only 2 of X's 20 columns"):
        fit(None, pd.DataFrame(X, columns=["x1", "x2", *"abcdefghijklmnopqr"]), y)


def test_rows_with_misplaced_labels_are_refused_and_a_counting_index_is_not():
    ids = [f"s{i}" for i in range(41)]
    labelled = xr.DataArray(X, dims=("id", "t"), coords={"id": ids[:40], "t": T})
    for index in (ids[1:], ids[39::-1]):
        with pytest.raises(ValueError, match="different order"):
            fit(MODEL, labelled, pd.Series(y, index))
    assert fit(MODEL, FRAME, pd.Series(y, np.arange(5, 45))).coef_ == pytest.approx(EXPECTED.coef_)
