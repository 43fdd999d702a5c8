"""Fit, predict and cross-validate from a Zarr store on a two-process Dask cluster, with 1 GB a worker.

    uv run python examples/benchmarks/scale_out.py

The largest set takes 4 GB of temporary disk space.
"""

import argparse
import resource
import tempfile
import time

import dask
import dask.array as da
import numpy as np
import xarray as xr
from distributed import Client
from timing import simulated_spectra

import bayesfda as bf

CHUNK, POINTS = 10_000, 500


def write_store(path: str, n: int) -> None:
    blocks = [dask.delayed(simulated_spectra, nout=2)(CHUNK, POINTS, seed) for seed in range(n // CHUNK)]
    X = da.concatenate([da.from_delayed(curves, (CHUNK, POINTS), float) for curves, _ in blocks])
    y = da.concatenate([da.from_delayed(outcome, (CHUNK,), float) for _, outcome in blocks])
    dataset = xr.Dataset({"X": (("sample", "t"), X), "y": ("sample", y)}, {"t": np.linspace(1000, 2500, POINTS)})
    dataset.to_zarr(path, consolidated=False, encoding={"X": {"compressors": None}})


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main(sizes: list[int]) -> None:
    options = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": "1GB", "dashboard_address": None}
    with Client(host="127.0.0.1", **options) as client:
        for n in sizes:
            with tempfile.TemporaryDirectory() as folder:
                write_store(folder, n)
                data, clock = xr.open_zarr(folder, consolidated=False), [time.perf_counter()]
                fit = bf.FunctionalRegressor().fit(data["X"], data["y"])
                clock.append(time.perf_counter())
                fit.predict(data["X"])
                clock.append(time.perf_counter())
                rmse = fit.loo().rmse
                clock.append(time.perf_counter())
            seconds = ", ".join(
                f"{name} {each:.1f} s" for name, each in zip(("fit", "predict", "loo"), np.diff(clock), strict=True)
            )
            memory = f"worker {max(client.run(peak_megabytes).values()):.0f} MB, client {peak_megabytes():.0f} MB"
            print(
                f"{n:,} × {POINTS}: {seconds}; peak memory: {memory}; RMSE ÷ σ = {rmse / fit.noise_sd_:.4f}", flush=True
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=[250_000, 500_000, 1_000_000])
    main(parser.parse_args().rows)
