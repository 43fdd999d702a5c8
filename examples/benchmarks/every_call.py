"""Time every public call, in milliseconds on one thread, on small, tall and wide data.

uv run python examples/benchmarks/every_call.py
"""

import os

os.environ.update(OPENBLAS_NUM_THREADS="1", MPLBACKEND="agg")

import io
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from timing import simulated_spectra

import bayesfda as bf

SIZES = [(90, 250), (5_000, 300), (200, 20_000)]
R = bf.FunctionalRegressor

type Call = tuple[str, Callable[[], object]]


def fits(X: pd.DataFrame, y: np.ndarray) -> Iterator[Call]:
    shaped = bf.FPCR(smooth="components"), bf.FPLS(smooth="components")
    for model in (
        bf.Averaged(),
        bf.Ridge(),
        bf.Spline(),
        bf.PSpline(),
        bf.PCR(),
        bf.PLS(),
        bf.FPCR(),
        bf.FPLS(),
        *shaped,
    ):
        yield f"fit {model}", lambda model=model: R(model).fit(X, y)
    for criterion in ("reml", "gcv", "mise", "loo"):
        yield f"fit PSpline(), {criterion}", lambda criterion=criterion: R(bf.PSpline(), smoothing=criterion).fit(X, y)
    table, middle = X.join(pd.Series(np.arange(len(X)) % 30, name="batch")), X.shape[1] // 2
    terms = [
        bf.Curve(list(X.columns[:middle]), name="a"),
        bf.Curve(list(X.columns[middle:]), name="b"),
        bf.Group("batch"),
    ]
    yield "fit two curves and a group", lambda: R(terms=terms).fit(table, y)


def queries(X: pd.DataFrame, y: np.ndarray, folder: Path) -> Iterator[Call]:
    """On the default model. A fit remembers its answers, so each call is timed once, the first time."""
    fit, pls, figure = R().fit(X, y), R(bf.PLS(8)).fit(X, y), Figure()
    yield "predict, 1 row", lambda: fit.predict(X[:1])
    yield "predict_interval, 1 row", lambda: fit.predict_interval(X[:1])
    yield "predict_interval, every row", lambda: fit.predict_interval(X)
    if X.shape[1] < 1000:
        million = np.resize(X.to_numpy(), (1_000_000, X.shape[1]))
        yield "predict, a million rows", lambda: fit.predict(million)
        yield "predict_interval, a million rows", lambda: fit.predict_interval(million)
    for name in ("summary", "coefficient", "frequentist", "criteria", "loo", "relevance", "to_arviz"):
        yield name, getattr(fit, name)
    yield "outliers", lambda: fit.outliers(X)
    yield "compare with PLS(8), refitted", lambda: bf.compare({"default": fit, "pls": pls})
    yield "plot, as PNG", lambda: (fit.plot(ax=figure.subplots()), figure.savefig(io.BytesIO()))
    yield "save", lambda: fit.save(folder / "model.nc")
    yield "load", lambda: bf.load(folder / "model.nc")


def commands(X: pd.DataFrame, y: np.ndarray, folder: Path) -> Iterator[Call]:
    file, program = folder / "spectra.csv", Path(sys.executable).with_name("bayesfda")
    X.assign(y=y).to_csv(file, index=False, float_format="%.6g")
    yield "read_table", lambda: bf.read_table(file)
    for name, command in {
        "bayesfda fit": [program, "fit", file, "--target", "y"],
        "bayesfda fit --out": [program, "fit", file, "--target", "y", "--out", folder],
        "bayesfda predict": [program, "predict", folder / "model.nc", file],
        "python: import bayesfda": [sys.executable, "-c", "import bayesfda"],
        "python: import the regressor": [sys.executable, "-c", "from bayesfda import FunctionalRegressor"],
    }.items():
        yield name, lambda command=command: subprocess.run(command, check=True, capture_output=True)


def timings(n: int, p: int) -> dict[str, float]:
    curves, y = simulated_spectra(n, p)
    X, times = pd.DataFrame(curves, columns=900.0 + np.arange(p)), {}
    with tempfile.TemporaryDirectory() as folder:
        for calls in (fits(X, y), queries(X, y, Path(folder)), commands(X, y, Path(folder))):
            for name, call in calls:
                start = time.perf_counter()
                call()
                times[name] = 1000 * (time.perf_counter() - start)
    return times


if __name__ == "__main__":
    timings(40, 24)  # loads every module
    print(pd.DataFrame({f"{n:,} × {p:,}": timings(n, p) for n, p in SIZES}).to_string(float_format="{:,.1f}".format))
