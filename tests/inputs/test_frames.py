"""Other libraries' tables give the pandas result."""

from decimal import Decimal

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from pandas.testing import assert_frame_equal

import bayesfda as bf
from tests.support import fit, simulate

X, y = simulate(24, 24)
T = 900 + 2 * np.arange(24)
TABLE = pd.DataFrame(X, columns=T.astype(str)).assign(
    fat=y, sex=pd.Categorical(["m", "f"] * 12), subject=np.repeat(list("abcdef"), 4), weight=np.linspace(1, 2, 24)
)
MODEL = bf.PSpline(8)
KINDS = {
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
    "batch": pa.RecordBatch.from_pandas,
    "dask": lambda table: dd.from_pandas(table, npartitions=3),
    "lazy": lambda table: pl.from_pandas(table).lazy(),
}


@pytest.mark.parametrize("terms", [None, [bf.Curve(), "sex", bf.Group("subject")]], ids=["curve", "study"])
@pytest.mark.parametrize("kind", KINDS)
def test_every_call_gives_the_pandas_result(kind, terms):
    table = KINDS[kind](TABLE)
    reversed_table = KINDS[kind](TABLE.iloc[:, ::-1])
    columns = table.collect() if kind == "lazy" else table
    options = {"terms": terms, "smoothing": "reml", "draws": 8, "random_state": 0}
    ours = fit(MODEL, table, columns["fat"], sample_weight=columns["weight"], **options)
    theirs = fit(MODEL, TABLE, TABLE["fat"], sample_weight=TABLE["weight"], **options)

    assert_frame_equal(ours.predict_interval(reversed_table), theirs.predict_interval(TABLE))
    assert_frame_equal(ours.outliers(reversed_table), theirs.outliers(TABLE))
    assert_frame_equal(ours.fixed_effects_, theirs.fixed_effects_)
    xr.testing.assert_allclose(ours.predict_draws(table), theirs.predict_draws(TABLE))
    assert ours.score(table, columns["fat"]) == pytest.approx(theirs.score(TABLE, y))
    assert ours.validate(table, columns["fat"]).rmse == pytest.approx(theirs.validate(TABLE, y).rmse)
    for groups in ("subject", columns["subject"]):
        assert ours.loo(groups).elpd == pytest.approx(theirs.loo("subject").elpd)


def test_a_dask_column_keeps_its_row_labels():
    labelled = TABLE.set_axis([f"s{row}" for row in range(24)])
    with pytest.raises(ValueError, match="different order"):
        fit(MODEL, labelled, KINDS["dask"](labelled)["fat"])  # Dask sorts the rows by label
    fitted = fit(MODEL, labelled, y)
    assert fitted.loo(KINDS["dask"](labelled)["subject"]).elpd == pytest.approx(fitted.loo("subject").elpd)


def test_a_column_without_labels_is_taken_by_position():
    shuffled = TABLE.sample(frac=1, random_state=0)
    with pytest.warns(UserWarning, match="column-vector"):
        lazily = fit(MODEL, shuffled, KINDS["lazy"](shuffled[["fat"]]))
    for fitted in (lazily, fit(MODEL, shuffled, pl.Series(shuffled["fat"]))):
        assert fitted.coef_ == pytest.approx(fit(MODEL, TABLE, y).coef_)


def test_the_baseline_of_a_polars_category_is_that_of_pandas():
    table = pl.from_pandas(TABLE.astype({"sex": str}))
    for dtype, effect in ((pl.Categorical, "sex[m]"), (pl.Enum(["m", "f"]), "sex[f]")):
        assert effect in fit(MODEL, table.cast({"sex": dtype}), y, terms=[bf.Curve(), "sex"]).fixed_effects_.index


def test_a_covariate_of_decimals_is_a_number():
    dose = [Decimal(row % 5) / 2 for row in range(24)]
    ours = fit(MODEL, pa.Table.from_pandas(TABLE.assign(dose=dose)), y, terms=[bf.Curve(), "dose"])
    theirs = fit(MODEL, TABLE.assign(dose=np.array(dose, float)), y, terms=[bf.Curve(), "dose"])
    assert_frame_equal(ours.fixed_effects_, theirs.fixed_effects_)


@pytest.mark.parametrize("kind", KINDS)
def test_a_long_table_is_pivoted(kind):
    long = pd.DataFrame({"id": [1, 1, 2, 2], "t": [0, 1, 0, 1], "x": [5.0, 6, 7, 8]})
    assert bf.pivot_curves(KINDS[kind](long), "id", "t", "x").to_numpy().tolist() == [[5, 6], [7, 8]]


def square(samples, axis):
    return xr.DataArray(X, dims=(samples, axis), coords={axis: T})


@pytest.mark.parametrize("dims", [("sample", "t"), ("obs", "time"), ("time", "wavelength"), ("cow", "wavenumber")])
def test_a_data_array_is_read_by_the_names_of_its_dimensions(dims):
    array = square(*dims)
    expected = fit(MODEL, X, y, grid=T).predict(X)
    assert fit(MODEL, array.T, y).predict(array) == pytest.approx(expected)
    assert fit(MODEL, array, y).predict(array.T.chunk(9)) == pytest.approx(expected)


def test_other_names_are_checked_against_the_outcome_and_the_fit():
    array = square("core", "depth")
    outcome = xr.DataArray(y, dims="core")
    with pytest.raises(ValueError, match=r"y runs along 'core'.*X.transpose\('core', ...\)"):
        fit(MODEL, array.T, outcome)
    with pytest.raises(ValueError, match=r"along 'depth'.*X.transpose\(..., 'depth'\)"):
        fit(MODEL, array, outcome).predict(array.T)


def test_what_a_dask_array_masks_is_missing():
    curves = np.ma.masked_array(X, np.arange(X.size).reshape(X.shape) == 50)
    outcome = np.ma.masked_array(y, np.arange(24) == 5)
    lazy = da.from_array(curves, chunks=9, asarray=False)
    with pytest.raises(ValueError, match=r"missing values \(NaN\) in rows 2 \(columns 2\)"):
        fit(MODEL, lazy, y)
    terms = [bf.Curve(missing="impute")]
    with pytest.warns(UserWarning, match="Left out 1 row"):
        ours = fit(MODEL, lazy, da.from_array(outcome, chunks=9, asarray=False), terms=terms)
    with pytest.warns(UserWarning, match="Left out 1 row"):
        theirs = fit(MODEL, curves, outcome, terms=terms)
    assert ours.predict(lazy) == pytest.approx(theirs.predict(curves))
