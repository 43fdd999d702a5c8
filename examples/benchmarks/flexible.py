"""`Flexible` beside the default model and PLS, on five folds of each task; its speed; and its cost on many rows.

    uv run python examples/benchmarks/flexible.py [--peer-python PYTHON] [--table FILE:TARGET ...]

`--peer-python` has the package nirs4all-aom, whose AOMRidgeRegressor is then timed on the same rows.
"""

import argparse
import resource
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from default_accuracy import Task, raw_spectra, real_tasks
from timing import best_time

import bayesfda as bf

MODELS = {"Flexible": bf.Flexible(), "Averaged": bf.Averaged(), "PLS": bf.PLS()}
PEER = """
import sys, numpy as np
from aom_nirs.ridge import AOMRidgeRegressor
from timing import best_time
rows = np.load(sys.argv[1])
X, y = rows["X"], rows["y"]
print(best_time(lambda: AOMRidgeRegressor(selection="global", operator_bank="compact").fit(X, y), budget=1))
"""


def read_task(spec: str) -> Task:
    path, _, target = spec.rpartition(":")
    table = pd.read_csv(path).dropna(subset=target)
    return table.filter(regex=r"^\d").to_numpy(), table[target].to_numpy()


def folds_of(y: np.ndarray) -> np.ndarray:
    return np.random.default_rng(1).permutation(len(y)) % 5


def accuracy(X: np.ndarray, y: np.ndarray) -> dict[str, float]:
    folds = folds_of(y)
    rmse = {}
    coverage = {}
    for name, model in MODELS.items():
        fits = [bf.FunctionalRegressor(model).fit(X[folds != fold], y[folds != fold]) for fold in range(5)]
        results = [fit.validate(X[folds == fold], y[folds == fold]) for fold, fit in enumerate(fits)]
        rmse[name] = np.sqrt(np.mean([result.rmse**2 for result in results]))
        coverage[name] = np.mean([result.coverage for result in results])
    ratios = {f"{name} ÷ PLS": rmse[name] / rmse["PLS"] for name in ("Flexible", "Averaged")}
    return ratios | {"coverage": coverage["Flexible"]}


def speed(X: np.ndarray, y: np.ndarray, peer_python: str | None) -> dict[str, float]:
    rows = folds_of(y) > 0
    seconds = {"seconds": best_time(lambda: bf.FunctionalRegressor(bf.Flexible()).fit(X[rows], y[rows]), budget=1)}
    if peer_python:
        with tempfile.TemporaryDirectory() as folder:
            np.savez(path := Path(folder) / "rows.npz", X=X[rows], y=y[rows])
            printed = subprocess.check_output([peer_python, "-c", PEER, path], cwd=Path(__file__).parent)
        seconds["AOM ÷ ours"] = float(printed) / seconds["seconds"]
    return seconds


def on_many_rows(n: int, p: int) -> str:
    X, y = raw_spectra(n + 2000, p, seed=0)
    start = time.perf_counter()
    fit = bf.FunctionalRegressor(bf.Flexible()).fit(X[:n], y[:n])
    seconds = time.perf_counter() - start
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    errors = f"RMSE {fit.validate().rmse:.4g} held out, and {fit.validate(X[n:], y[n:]).rmse:.4g} on new rows"
    return f"{n:,} × {p}: {seconds:.1f} s, {gigabytes:.2f} GB at the process's peak; {errors}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--peer-python")
    parser.add_argument("--table", action="append", default=[], help="a further task, which is only timed")
    options = parser.parse_args()
    tasks = real_tasks() | {f"raw spectra, n = {n}": raw_spectra(n, 180, seed=n) for n in (40, 120)}
    rows = {name: accuracy(*task) | speed(*task, options.peer_python) for name, task in tasks.items()}
    rows |= {Path(spec).name: speed(*read_task(spec), options.peer_python) for spec in options.table}
    print(pd.DataFrame(rows).T.round(3).to_string())
    for n in (5000, 20_000):
        print(on_many_rows(n, 500))
