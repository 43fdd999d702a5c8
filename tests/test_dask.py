"""A Dask-backed array gives the in-memory results."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import Client, LocalCluster

import bayesfda as bf
from tests.support import fit, simulate

X, y = simulate(300, 24)
X[250], y[250], X[40] = X[3], y[3], X[170]  # a copied row and a replicate, each in another chunk
EAGER = xr.DataArray(X, dims=("sample", "t"), coords={"t": np.linspace(900, 1000, 24)})
LAZY = EAGER.chunk({"sample": 32, "t": 10})


def assert_same(lazy, eager, table):
    assert lazy.coef_ == pytest.approx(eager.coef_, abs=1e-7)
    assert lazy.predict(table) == pytest.approx(eager.predict(EAGER))
    pd.testing.assert_frame_equal(lazy.predict_interval(table), eager.predict_interval(EAGER))
    ours, theirs = lazy.loo(), eager.loo()
    assert ours.elpd_i.to_numpy() == pytest.approx(theirs.elpd_i.to_numpy(), abs=1e-6)
    assert ours.p == pytest.approx(theirs.p, abs=1e-4)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (None, {}),
        (bf.PSpline(10), {"sample_weight": np.linspace(1, 2, 300)}),
        (bf.PLS(3), {}),
        (bf.Ridge(), {"terms": [bf.Curve(ranges=[(910, 980)], preprocess=[bf.SNV()])], "family": "lognormal"}),
    ],
)
def test_chunks_give_the_in_memory_fit(model, options):
    outcome = y - y.min() + 1
    assert_same(fit(model, LAZY, outcome, **options), fit(model, EAGER, outcome, **options), LAZY)


def test_other_calls_take_a_dask_array_that_fits_in_memory():
    lazy, eager = (fit(bf.PCR(), table, y) for table in (LAZY, EAGER))
    assert lazy.validate(LAZY, y).rmse == pytest.approx(eager.validate(EAGER, y).rmse)
    pd.testing.assert_frame_equal(lazy.outliers(LAZY), eager.outliers(EAGER))
    lazy, eager = (fit(bf.Ridge(), table, y, draws=8) for table in (LAZY, EAGER))
    assert lazy.loo(np.arange(300) % 60).elpd == pytest.approx(eager.loo(np.arange(300) % 60).elpd)
    assert lazy.to_arviz()["log_likelihood"]["y"].shape == lazy.predict_draws(LAZY).shape == (4, 2, 300)


def test_a_zarr_store_on_a_cluster(tmp_path):
    LAZY.to_dataset(name="X").to_zarr(tmp_path / "curves.zarr", consolidated=False)
    stored = xr.open_zarr(tmp_path / "curves.zarr", consolidated=False)["X"]
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(processes=False, protocol="tcp://", host="127.0.0.1", **options) as cluster, Client(cluster):
        assert_same(fit(None, stored, y), fit(None, EAGER, y), stored)


def test_a_fault_in_a_late_chunk_names_its_row():
    curves, outcome = simulate(4500, 6)
    curves[4001, 2] = np.nan
    with pytest.raises(ValueError, match=r"rows 4001 \(columns 2\)"):
        fit(None, da.from_array(curves, chunks=(1000, 6)), outcome)
