import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal

from bayesfda.inputs.irregular import common_grid, pivot_curves, regrid


@pytest.fixture
def table():
    return pd.DataFrame(
        {
            "who": ["b", "a", "b", "a", "c"],
            "day": [2.5, 1, 1, 10, 1],
            "level": [1, 2, 3, 4, nan],
            "y": [nan, 7, 5, 7, nan],
            "sex": pd.Categorical(["f", "m", "f", "m", "f"]),
        }
    )


def test_pivot_keeps_every_id_and_carries_constant_columns(table):
    before = table.copy()
    wide = pivot_curves(table, "who", "day", "level")
    assert (wide.index.name, list(wide.index)) == ("who", ["b", "a", "c"])
    assert list(wide.columns) == ["y", "sex", 1.0, 2.5, 10.0]
    assert_array_equal(wide[[1.0, 2.5, 10.0]], [[3, 1, nan], [2, nan, 4], [nan, nan, nan]])
    assert_array_equal(wide["y"], [5, 7, nan])
    assert wide["sex"].dtype == table["sex"].dtype
    pd.testing.assert_frame_equal(table, before)


def test_pivot_labels_with_a_prefix(table):
    wide = pivot_curves(table[["who", "day", "level"]], "who", "day", "level", prefix="x_")
    assert list(wide.columns) == ["x_1", "x_2.5", "x_10"]


def test_pivot_names_the_columns_it_leaves_out(table):
    with pytest.warns(UserWarning, match="vary within an id.*'dose'"):
        assert "dose" not in pivot_curves(table.assign(dose=range(5)), "who", "day", "level")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"day": [1, 1, 1, 2, 3]}, r"repeated: \('b', 1\)"),
        ({"who": ["b", None, "b", "a", "c"]}, "'who' is missing or infinite in rows 1"),
        ({"day": [1, 2, nan, np.inf, 3]}, "'day' is missing or infinite in rows 2, 3"),
        ({"level": [1, 2, "<LOD", 4, 5]}, "'level' must be numeric, but holds '<LOD'"),
        ({"day": pd.date_range("2020-01-01", periods=5)}, "dates"),
        ({"x_1": 0}, "already has columns named x_1"),
    ],
)
def test_pivot_names_bad_input(table, change, message):
    with pytest.raises(ValueError, match=message):
        pivot_curves(table.assign(**change), "who", "day", "level", prefix="x_")


def test_pivot_names_an_absent_column(table):
    with pytest.raises(ValueError, match="no column 'time'"):
        pivot_curves(table, "who", "time", "level")


@pytest.mark.parametrize(("shape", "missing"), [((4, 300), 0.2), ((100, 40), 0.8), ((1, 10), 0)])
def test_a_shared_grid_with_gaps_is_kept(shape, missing):
    values = np.where(np.random.default_rng(0).random(shape) < missing, nan, 1.0)
    assert common_grid(values, np.arange(shape[1], dtype=float)) is None


@pytest.mark.parametrize(("n", "each", "size"), [(60, 8, 50), (2, 100, 200)])
def test_subjects_own_times_get_a_working_grid(n, each, size):
    points = np.random.default_rng(0).uniform(3, 9, n * each)
    values = np.where(np.arange(n * each) % n == np.arange(n)[:, None], 1.0, nan)
    assert_allclose(common_grid(values, points), np.linspace(points.min(), points.max(), size))


def test_regrid_averages_at_the_nearest_point():
    rng = np.random.default_rng(0)
    points, grid = rng.uniform(-0.04, 1.04, 60), np.linspace(0, 1, 21)
    values = np.where(rng.random((5, 60)) < 0.6, nan, rng.normal(size=(5, 60)))
    nearest = np.abs(points[:, None] - grid).argmin(axis=1)
    expected = pd.DataFrame(values.T).groupby(nearest).mean().reindex(range(21)).T
    assert_allclose(regrid(values, points, grid), expected)


@pytest.mark.parametrize("unit", [0.1, 1 / 3, 7e-9])
def test_regrid_settles_ties_the_same_way_in_any_units(unit):
    values = np.arange(20.0)[None]
    assert_array_equal(regrid(values, unit * (values[0] + 0.5), np.linspace(0, 20 * unit, 21))[:, :20], values)


def test_regrid_refuses_only_observed_points_far_outside():
    points, grid = np.array([0.5, 1.5, -2]), np.linspace(0, 1, 3)
    assert_array_equal(regrid(np.array([[1, nan, nan]]), points, grid), [[nan, 1, nan]])
    with pytest.raises(ValueError, match=r"from 0 to 1.*at -2, 1\.5"):
        regrid(np.ones((1, 3)), points, grid)
