"""Which columns form a curve, and what their labels say about t."""

from datetime import date, time

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayesfda as bf
from bayesfda.inputs.columns import Columns
from bayesfda.inputs.grid import Grid
from bayesfda.inputs.table import Table
from tests.support import fit, simulate

X, y = simulate(40, 30)
T = 900 + 10 * np.arange(30)
FRAME = pd.DataFrame(X, columns=T)
MODEL = bf.PSpline(8)
EXPECTED = fit(MODEL, FRAME, y).predict(FRAME)


@pytest.mark.parametrize(
    ("pattern", "unit"),
    [
        ("{} nm", "nm"),
        ("wl{}_nm", "nm"),
        ("{} cm-1", "cm-1"),
        ("{} (MHz)", "MHz"),
        ("{}", ""),
        ("wl{}", ""),
        ("2020-01-{}", ""),
        ("06:{}", ""),
    ],
)
def test_the_unit_is_kept_as_written(pattern, unit):
    X = pd.DataFrame(np.eye(4), columns=[pattern.format(t) for t in range(10, 14)])
    columns = Columns.select(Table.of(X), None)
    assert (columns.unit, columns.axis) == (unit, "")


def test_a_data_array_names_its_axis_and_unit():
    X = xr.DataArray(np.eye(4), dims=("sample", "shift"), coords={"shift": ("shift", range(4), {"units": "cm-1"})})
    columns = Columns.select(Table.of(X.chunk(2)).take(np.arange(3)).loaded(), None)
    assert (columns.unit, columns.axis) == ("cm-1", "shift")
    assert Columns.select(Table.of(xr.DataArray(np.eye(4))), None).axis == ""


@pytest.mark.parametrize("spell", [int, str])
@pytest.mark.parametrize(("before", "after"), [([], [2024]), ([2024], []), ([], [2023, 2024]), ([1], []), ([1003], [])])
def test_stray_numbers_stay_out_of_the_curve(before, after, spell):
    strays = pd.DataFrame(dict.fromkeys(before + after, y))
    table = pd.concat([strays[before], FRAME, strays[after]], axis=1).rename(columns=spell)
    with pytest.warns(UserWarning, match=f"Left '?{(before + after)[0]}.*from 900 to 1190"):
        fitted = fit(MODEL, table, y)
    for new in (table, table.iloc[:, ::-1], table.to_numpy(), FRAME):
        assert fitted.predict(new) == pytest.approx(EXPECTED)
    assert fit(MODEL, FRAME, y).predict(table) == pytest.approx(EXPECTED)


def test_a_year_is_a_stray_even_on_a_coarse_grid():
    table = pd.DataFrame(np.ones((2, 18)), columns=[*range(900, 1701, 50), 2024])
    with pytest.warns(UserWarning, match="Left 2024 out"):
        assert Columns.select(Table.of(table), None).positions.max() == 1700


@pytest.mark.parametrize(
    "grid",
    [
        [*range(13), 52],
        [*range(1990, 2021), 2030],
        [*range(900, 940, 2), *range(2000, 2010, 2)],
        [*range(900, 920, 2), *range(922, 940, 2), 920],
        np.geomspace(1, 1e6, 19),
    ],
)
def test_far_or_moved_points_that_belong_are_kept(grid):
    table = pd.DataFrame(np.ones((2, len(grid))), columns=grid)
    assert Columns.select(Table.of(table), None).positions.tolist() == list(grid)


def test_a_far_point_that_was_asked_for_is_kept():
    table = FRAME.rename(columns={1190: 2024})
    for data, terms in ((table, [bf.Curve(list(table))]), (xr.DataArray(table), None)):
        fitted = fit(MODEL, data, y, terms=terms)
        assert fitted.predict(table) == pytest.approx(X @ fitted.coef_ + fitted.intercept_)


@pytest.mark.parametrize(
    "damage",
    [
        {900: "about 900"},
        {1190: "1190?"},
        {1000: "about 1000"},
        {1000: "1OOO"},
        {1000: "Unnamed: 10"},
        {1000: "x", 1010: "1010 nm"},
    ],
)
def test_a_damaged_label_is_refused_by_name(damage):
    table = FRAME.cumsum(axis=1).rename(columns=damage)
    message = f"The label '{next(iter(damage.values()))[:4]}.*where the grid has a point"
    with pytest.raises(ValueError, match=message):
        fit(MODEL, table, y)
    with pytest.raises(ValueError, match=message):
        fit(MODEL, FRAME, y, terms=[bf.Curve(missing="impute")]).predict(table)


def test_other_columns_beside_and_among_the_points_are_not_damaged_labels():
    days = pd.DataFrame(X, columns=range(1, 31))
    days.insert(0, "Unnamed: 0", np.arange(40))
    days.insert(10, "fat", y)
    assert Columns.select(Table.of(days), None).positions.tolist() == list(range(1, 31))
    halves = FRAME.cumsum(axis=1).rename(columns=lambda t: f"{'vis' if t < 1000 else 'nir'}_{t}")
    assert len(Columns.select(Table.of(halves), "nir_").indices) == 20


def in_unit(unit):
    return FRAME.rename(columns=f"{{}} {unit}".format)


def array_in_unit(unit):
    return xr.DataArray(X, dims=("sample", "t"), coords={"t": ("t", T, {"units": unit})})


@pytest.mark.parametrize("old", [in_unit, array_in_unit])
@pytest.mark.parametrize("new", [in_unit, array_in_unit])
def test_units_must_agree_at_prediction(old, new):
    fitted = fit(MODEL, old("cm-1"), y)
    for table in (new("1/cm"), new("(cm^-1)"), new("cm⁻¹"), FRAME):
        assert fitted.predict(table) == pytest.approx(EXPECTED)
    for unit in ("nm", "cm"):
        with pytest.raises(ValueError, match=f"in 'cm-1', but X's is in '{unit}'"):
            fitted.predict(new(unit))
    with pytest.raises(ValueError, match="X's is in 'nm'"):
        fitted.predict(array_in_unit("nm").chunk(20))


@pytest.mark.parametrize(
    ("labels", "grid"),
    [
        (["0 days 12:00:00", "1 days 00:00:00", "1 day, 12:00:00", "120:00:00"], [12, 24, 36, 120]),
        ([time(6), time(6, 30), time(7, 0, 1, 800_000)], [6, 6.5, 7.0005]),
        ([date(1970, 1, 31), date(1970, 2, 1)], [30, 31]),
    ],
)
def test_durations_times_and_dates(labels, grid):
    table = pd.DataFrame(np.ones((2, len(labels))), columns=labels)
    assert Columns.select(Table.of(table), None).positions == pytest.approx(grid)


@pytest.mark.parametrize("grid", [[10, 100, 1000, 10000], [0, 1, 10, 100], 2.0 ** np.arange(20), [100, 50, 10, 5, 1]])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_widening_grid_is_one_stretch(grid, sign):
    t = sign * np.array(grid, dtype=float)
    assert Grid.build(t, "trapezoid").weights @ np.sin(t) == pytest.approx(np.trapezoid(np.sin(np.sort(t)), np.sort(t)))


def test_a_column_with_a_name_of_its_own_is_no_damaged_label():
    table = pd.DataFrame(
        np.random.default_rng(0).normal(size=(30, 25)), columns=[*(f"h{t}" for t in range(1, 25)), "pm25"]
    )
    assert len(bf.FunctionalRegressor(bf.Ridge()).fit(table, table["pm25"]).coef_) == 24


def test_the_unit_in_the_name_of_the_columns_is_checked(gasoline):
    spectra, octane = gasoline
    fitted = bf.FunctionalRegressor(bf.Ridge()).fit(spectra, octane)
    for other in (spectra.rename(columns="{:g} cm-1".format), spectra.rename_axis(columns="wavenumber (cm-1)")):
        with pytest.raises(ValueError, match="grid in 'nm', but X's is in 'cm-1'"):
            fitted.predict(other)


def test_the_samples_of_a_trial_are_its_points():
    signals = xr.DataArray(np.random.default_rng(0).normal(size=(20, 20)), dims=("trial", "sample"))
    assert np.array_equal(Table.of(signals).data, signals)
