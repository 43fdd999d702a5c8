"""Time bayesfda beside its peers, in one run and on one thread. docs/benchmarks.md says how to install them.

uv run python examples/benchmarks/speed.py --rscript R_ENV/bin/Rscript --python PEER_ENV/bin/python
uv run python examples/benchmarks/speed.py --python PEER_ENV/bin/python --only ikpls
"""

import os

os.environ.update(dict.fromkeys(["OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "RAYON_NUM_THREADS"], "1"))

import argparse
import subprocess
import tempfile
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from timing import best_time, simulated_spectra

import bayesfda as bf

HERE = Path(__file__).parent
DTI = HERE.parent / "data" / "dti.csv"
SIZES = ["60x401", "150x700", "300x1000", "500x100", "1000x2000", "2000x200", "50000x200"]
BUDGET = 0.3  # seconds of repeats, for each of our timings

# Our model and smoothing, and the peers that do the same job.
JOBS = [
    (bf.PSpline(40), "reml", ["bam", "pfr", "scikit-fda LinearRegression"]),
    (bf.FPCR(30), "reml", ["fpcr"]),
    (bf.FPLS(30), "reml", ["fpcr"]),
    (bf.Averaged(), "bayes", ["plsr", "ikpls", "one pass over X"]),
    (bf.Ridge(standardize=False), "bayes", ["RidgeCV", "BayesianRidge"]),
    (bf.PCR(10), "bayes", ["scikit-fda FPCARegression", "fdars fregre_lm"]),
    (bf.PCR(), "bayes", ["fdars fregre_cv"]),
    (bf.PLS(10), "bayes", ["scikit-fda FPLSRegression", "fdars fregre_pls"]),
    (bf.PLS(), "bayes", ["plsr", "ikpls"]),
    (bf.PSpline(40), "bayes", ["one pass over X"]),
]
PEERS = sorted({peer for _, _, rivals in JOBS for peer in rivals})


class Timing(NamedTuple):
    """In seconds."""

    data: str
    model: str
    peer: str
    theirs: float
    fit: float
    on_a_new_grid: float = np.nan
    with_predict: float = np.nan
    with_intervals: float = np.nan


def peer_times(*command: object) -> dict[str, float]:
    output = subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True).stdout
    timed = (line.split("\t") for line in output.splitlines() if "\t" in line)
    return {name: float(seconds) for name, seconds in timed}


def our_times(estimator: bf.FunctionalRegressor, X: np.ndarray, y: np.ndarray) -> list[float]:
    """A fit; one that finds nothing cached for its grid; and a fit with the first answers about ten rows."""
    grids = (start + np.arange(X.shape[1]) for start in count(1))
    on_a_grid = clone(estimator)
    jobs = [
        lambda: estimator.fit(X, y),
        lambda: on_a_grid.set_params(grid=next(grids)).fit(X, y),
        lambda: estimator.fit(X, y).predict(X[:10]),
        lambda: estimator.fit(X, y).predict_interval(X[:10]),
    ]
    return [best_time(job, BUDGET) for job in jobs]


def single_curve(size: str, options: argparse.Namespace) -> list[Timing]:
    n, p = map(int, size.split("x"))
    X, y = map(np.ascontiguousarray, bf.load_gasoline()) if (n, p) == (60, 401) else simulated_spectra(n, p)
    peers = {"one pass over X": best_time(lambda: X @ np.ones(p), budget=0.05)}
    with tempfile.TemporaryDirectory() as folder:
        X.tofile(Path(folder) / "X")
        y.tofile(Path(folder) / "y")
        if options.rscript:
            peers |= peer_times(options.rscript, HERE / "peers.R", folder, n, p)
        if options.python:
            peers |= peer_times(options.python, HERE / "peers.py", folder, n, p, *options.only)
    timings = []
    for model, smoothing, rivals in JOBS:
        if timed := [peer for peer in rivals if peer in peers and peer in options.only]:
            ours = our_times(bf.FunctionalRegressor(model, smoothing=smoothing), X, y)
            timings += [Timing(f"{n:,} × {p:,}", f"{model}, {smoothing}", peer, peers[peer], *ours) for peer in timed]
    return timings


def several_terms(rscript: str) -> list[Timing]:
    table = pd.read_csv(DTI).dropna()
    terms = [bf.Curve("cca_"), bf.Curve("rcst_"), "sex", bf.Group("subject")]
    ((peer, theirs),) = peer_times(rscript, HERE / "peers.R", "--dti", DTI).items()
    rows = []
    for model in (bf.PSpline(40), bf.Averaged()):
        estimator = bf.FunctionalRegressor(model, terms=terms, smoothing="reml")
        ours = best_time(lambda estimator=estimator: estimator.fit(table, table["pasat"]))
        rows.append(Timing("DTI", f"{model}, reml", peer, theirs, ours))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rscript", help="Rscript with mgcv, refund and pls")
    parser.add_argument("--python", help="Python with scikit-fda, fdars, ikpls and scikit-learn")
    parser.add_argument("--only", nargs="+", choices=PEERS, default=PEERS, metavar="PEER", help=", ".join(PEERS))
    parser.add_argument("--sizes", nargs="+", default=SIZES, metavar="ROWSxPOINTS")
    options = parser.parse_args()
    timings = [timing for size in options.sizes for timing in single_curve(size, options)]
    timings += several_terms(options.rscript) if options.rscript and "pfr" in options.only else []
    table = pd.DataFrame(timings, columns=Timing._fields)
    table.loc[:, "theirs":] *= 1000
    table["ratio"] = table["theirs"] / table["fit"]
    print("Milliseconds, and how many times as long as the fit the peer takes")
    print(table.to_string(index=False, float_format="{:.2f}".format))


if __name__ == "__main__":
    main()
