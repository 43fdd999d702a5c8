"""CPU seconds for many subjects, beside lme4 and mgcv: python groups.py [--rscript PATH] [--subjects N …].

Each subject has four visits, each with a curve of 100 points. Set OPENBLAS_NUM_THREADS=1 for one thread.
"""

import argparse
import subprocess
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from timing import simulated_spectra

import bayesfda as bf

VISITS = 4
POINTS = 100


def study(n_subjects: int) -> tuple[pd.DataFrame, pd.Series]:
    rng = np.random.default_rng(0)
    X, y = simulated_spectra(VISITS * n_subjects, POINTS)
    subject = np.arange(n_subjects).repeat(VISITS)
    times = rng.uniform(0, 4, len(y))
    own = rng.normal(size=n_subjects)[subject] + 0.3 * rng.normal(size=n_subjects)[subject] * (times - 2)
    table = pd.concat([pd.DataFrame(X).add_prefix("t"), pd.DataFrame({"subject": subject, "time": times})], axis=1)
    return table, pd.Series(y / y.std() + own + rng.normal(size=len(y)), name="y")


def cpu_seconds(job: Callable[[], object], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return min(times)


def estimator(model: bf.Model, smoothing: str, slope: bool) -> bf.FunctionalRegressor:
    terms = [bf.Curve("t"), "time", bf.Group("subject", slope="time" if slope else None)]
    return bf.FunctionalRegressor(model, terms=terms, smoothing=smoothing, draws=400, random_state=0)


def peer_seconds(rscript: str, peer: str, table: pd.DataFrame, y: pd.Series, slope: bool, patience: float) -> str:
    with tempfile.TemporaryDirectory() as folder:
        np.ascontiguousarray(table.iloc[:, :POINTS]).tofile(Path(folder) / "X")
        table[["subject", "time"]].assign(y=y).to_csv(Path(folder) / "rows.csv")
        command = [rscript, str(Path(__file__).with_suffix(".R")), folder, peer, str(slope)]
        try:
            return subprocess.run(command, capture_output=True, text=True, timeout=patience, check=True).stdout
        except subprocess.TimeoutExpired:
            return f"stopped after {patience:g} s"


def time_fits(options: argparse.Namespace) -> None:
    table, y = study(10_000)
    for slope in (False, True):
        print(f"\n10,000 subjects, {'intercepts and slopes' if slope else 'intercepts'}")
        for model, smoothing in [(bf.PSpline(40), "reml"), (bf.PSpline(40), "bayes"), (bf.Averaged(), "bayes")]:
            seconds = cpu_seconds(partial(estimator(model, smoothing, slope).fit, table, y), repeats=3)
            print(f"  {model!r}, {smoothing}: {seconds:.2f}")
        for peer in options.peers if options.rscript else ():
            print(f"  {peer}: {peer_seconds(options.rscript, peer, table, y, slope, options.patience)}")


def time_calls(n_subjects: int, folder: Path) -> dict[str, float]:
    """Of the default model with intercepts. `save` comes last, and so finds the held-out scores made."""
    table, y = study(n_subjects)
    fit = estimator(bf.Averaged(), "bayes", slope=False)
    tracemalloc.start()
    fit.fit(table, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    calls = {
        "fit": lambda: fit.fit(table, y),
        "summary": fit.summary,
        "group_effects_": lambda: fit.group_effects_,
        "predict_interval, every row": lambda: fit.predict_interval(table),
        "predict_draws, 400 of 10 rows": lambda: fit.predict_draws(table.head(10)),
        "validate": fit.validate,
        "save": lambda: fit.save(folder / "model.nc"),
    }
    return {name: cpu_seconds(call) for name, call in calls.items()} | {"the fit's peak memory, MB": peak / 1e6}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rscript", help="An Rscript that has lme4 and mgcv. Without it, the peers are not timed.")
    parser.add_argument("--peers", nargs="*", default=["lme4", "bam"])
    parser.add_argument("--patience", type=float, default=120, help="Seconds after which a peer is stopped.")
    parser.add_argument("--subjects", type=int, nargs="*", default=[10_000, 100_000], help="For timing every call.")
    options = parser.parse_args()
    time_fits(options)
    with tempfile.TemporaryDirectory() as folder:
        print(pd.DataFrame({size: time_calls(size, Path(folder)) for size in options.subjects}).round(2))
