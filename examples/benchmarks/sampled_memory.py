"""The peak memory of sampled fits on long curves, beside the exact fit's. It needs Linux or macOS.

Each case runs in a process of its own, which fits, predicts, finds bands and regions, summarizes and saves.

    python examples/benchmarks/sampled_memory.py [--points 50000] [CASE ...]
"""

import argparse
import resource
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

import bayesfda as bf

ROWS = 100
CASES = {  # each beside the exact fit that it is compared with
    "default-exact": (bf.FunctionalRegressor(), "default-exact"),
    "default-nuts": (bf.FunctionalRegressor(engine="pymc"), "default-exact"),
    "default-laplace": (bf.FunctionalRegressor(family="poisson", engine="laplace"), "default-exact"),
    "sparse": (bf.FunctionalRegressor(bf.Sparse()), "default-exact"),
    "ridge-exact": (bf.FunctionalRegressor(bf.Ridge()), "ridge-exact"),
    "ridge-nuts": (bf.FunctionalRegressor(bf.Ridge(), engine="pymc"), "ridge-exact"),
    "ridge-laplace": (bf.FunctionalRegressor(bf.Ridge(), family="poisson", engine="laplace"), "ridge-exact"),
}


def peak() -> float:
    """The process's largest resident size so far, in GB."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


def peaks(case: str, n_points: int) -> dict[str, float]:
    """After each call in turn."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((ROWS, n_points)).cumsum(axis=1) / np.sqrt(n_points)
    signal = X @ np.sin(np.linspace(0, 2 * np.pi, n_points))
    signal = (signal - signal.mean()) / signal.std()
    model = CASES[case][0].set_params(random_state=0)
    y = rng.poisson(np.exp(1 + signal / 2)) if model.family == "poisson" else rng.normal(signal, 0.5)
    found = {}
    with tempfile.TemporaryDirectory() as folder:
        calls = {
            "fit": lambda: model.fit(X, y),
            "predict": lambda: (model.predict(X), model.predict_interval(X)),
            "coefficient": model.coefficient,
            "regions": model.regions,
            "summary": model.summary,
            "save": lambda: model.save(Path(folder) / "model.nc"),
        }
        for name, call in calls.items():
            call()
            found[name] = peak()
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", choices=CASES, metavar="CASE", help=f"of {', '.join(CASES)}")
    parser.add_argument("--points", type=int, default=50_000)
    options = parser.parse_args()
    highest = {}
    for case in options.cases or CASES:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            found = pool.submit(peaks, case, options.points).result()
        highest[case] = found["save"]
        exact = highest.get(CASES[case][1])
        steps = ", ".join(f"{name} {size:.2f}" for name, size in found.items())
        print(f"{case}: {steps} GB" + (f"; {highest[case] / exact:.2f}× the exact fit" if exact else ""), flush=True)


if __name__ == "__main__":
    main()
