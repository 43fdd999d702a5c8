"""Time bayesfda beside its peers, in one run and on one thread. docs/benchmarks.md says how to install them.

uv run python examples/benchmarks/speed.py --rscript R_ENV/bin/Rscript --python PEER_ENV/bin/python
"""

import os

os.environ.update(dict.fromkeys(["OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "RAYON_NUM_THREADS"], "1"))

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from timing import best_time, simulated_spectra

import bayesfda as bf

HERE = Path(__file__).parent
DTI = HERE.parent / "data" / "dti.csv"
SIZES = [(60, 401), (2_000, 200), (50_000, 200)]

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


def peer_times(*command: object) -> dict[str, float]:
    output = subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True).stdout
    timed = (line.split("\t") for line in output.splitlines() if "\t" in line)
    return {name: float(seconds) for name, seconds in timed}


def single_curve(n: int, p: int, options: argparse.Namespace) -> list[tuple[str, str, str, float, float]]:
    X, y = map(np.ascontiguousarray, bf.load_gasoline()) if n == 60 else simulated_spectra(n, p)
    peers = {"one pass over X": best_time(lambda: X @ np.ones(p), budget=0.2)}
    with tempfile.TemporaryDirectory() as folder:
        X.tofile(Path(folder) / "X")
        y.tofile(Path(folder) / "y")
        for program, script in ((options.rscript, "peers.R"), (options.python, "peers.py")):
            peers |= peer_times(program, HERE / script, folder, n, p) if program else {}
    rows = []
    for model, smoothing, rivals in JOBS:
        estimator = bf.FunctionalRegressor(model, smoothing=smoothing)
        ours = best_time(lambda estimator=estimator: estimator.fit(X, y), budget=1)
        rows += [(f"{n:,} × {p}", f"{model}, {smoothing}", peer, ours, peers[peer]) for peer in rivals if peer in peers]
    return rows


def several_terms(rscript: str) -> list[tuple[str, str, str, float, float]]:
    table = pd.read_csv(DTI).dropna()
    terms = [bf.Curve("cca_"), bf.Curve("rcst_"), "sex", bf.Group("subject")]
    ((peer, theirs),) = peer_times(rscript, HERE / "peers.R", "--dti", DTI).items()
    rows = []
    for model in (bf.PSpline(40), bf.Averaged()):
        estimator = bf.FunctionalRegressor(model, terms=terms, smoothing="reml")
        ours = best_time(lambda estimator=estimator: estimator.fit(table, table["pasat"]))
        rows.append(("DTI", f"{model}, reml", peer, ours, theirs))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rscript", help="Rscript with mgcv, refund and pls")
    parser.add_argument("--python", help="Python with scikit-fda, fdars, ikpls and scikit-learn")
    parser.add_argument("--most-rows", type=int, default=50_000)
    options = parser.parse_args()
    rows = [row for n, p in SIZES if n <= options.most_rows for row in single_curve(n, p, options)]
    rows += several_terms(options.rscript) if options.rscript else []
    table = pd.DataFrame(rows, columns=["data", "bayesfda", "peer", "ours (ms)", "theirs (ms)"])
    table[["ours (ms)", "theirs (ms)"]] *= 1000
    table["ratio"] = table["theirs (ms)"] / table["ours (ms)"]
    print(table.to_string(index=False, float_format="{:.2f}".format))


if __name__ == "__main__":
    main()
