"""engine="laplace" beside mgcv, on the same P-spline model of classes or counts.

    OPENBLAS_NUM_THREADS=1 python laplace_speed.py [--rscript PATH] [--rows N ...] [--families NAME ...]

Times are the least processor milliseconds of repeated whole fits, from the curves to the coefficients. bayesfda
integrates λ out, checks the approximation and makes 4,000 draws; gam(method = "REML") and bam() choose one λ.

    k        the Pareto k of the check
    apart    the root mean square distance between bayesfda's ω and gam's, in posterior SDs
"""

import argparse
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

import bayesfda as bf

FAMILIES = ("bernoulli", "poisson", "negative_binomial")
POINTS = 100
SPLINES = {100: 20, 500: 20, 2_000: 40, 20_000: 40, 100_000: 40}  # by the number of rows


def simulated(family: str, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Random walks, and outcomes whose linear predictor has a smooth ω."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, POINTS)).cumsum(axis=1) / 10
    signal = X @ np.sin(np.linspace(0, 9, POINTS))
    signal /= signal.std()
    if family == "bernoulli":
        return X, (rng.logistic(size=n_rows) < 1.5 * signal).astype(float)
    frailty = rng.gamma(3, 1 / 3, n_rows) if family == "negative_binomial" else 1
    return X, rng.poisson(frailty * np.exp(1 + signal / 2)).astype(float)


def fitted(family: str, X: np.ndarray, y: np.ndarray) -> bf.FunctionalClassifier | bf.FunctionalRegressor:
    options = {"model": bf.PSpline(SPLINES[len(X)]), "quadrature": "sum", "engine": "laplace", "random_state": 0}
    if family == "bernoulli":
        return bf.FunctionalClassifier(**options).fit(X, y)
    return bf.FunctionalRegressor(family=family, **options).fit(X, y)


def least_time(job: Callable[[], object]) -> float:
    times: list[float] = []
    while len(times) < 3 or sum(times) < 0.8:
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return min(times)


def by_mgcv(rscript: str, family: str, X: np.ndarray, y: np.ndarray) -> tuple[float, float, np.ndarray]:
    """The seconds of gam and of bam, and gam's ω."""
    with tempfile.TemporaryDirectory() as folder:
        X.tofile(Path(folder, "X"))
        y.tofile(Path(folder, "y"))
        arguments = [Path(__file__).with_suffix(".R"), folder, family, *X.shape, SPLINES[len(X)]]
        subprocess.run([rscript, *map(str, arguments)], check=True)
        answer = np.fromfile(Path(folder, "answer"))
    return answer[0], answer[1], answer[2:]


def compared(rscript: str | None, family: str, n_rows: int) -> dict[str, float]:
    X, y = simulated(family, n_rows)
    fit = fitted(family, X, y)
    seconds = least_time(lambda: fitted(family, X, y).coef_)
    figures = {"bayesfda": 1000 * seconds, "k": fit._fit.posterior.convergence.pareto_k}
    if rscript is None:
        return figures
    gam, bam, omega = by_mgcv(rscript, family, X, y)
    distances = (fit.coef_ - omega) / fit.coefficient()["sd"].to_numpy()
    return figures | {
        "gam": 1000 * gam,
        "bam": 1000 * bam,
        "gam ÷ ours": gam / seconds,
        "bam ÷ ours": bam / seconds,
        "apart": np.sqrt(np.mean(distances**2)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rscript", metavar="PATH", help="an Rscript that has mgcv; without it only bayesfda runs")
    parser.add_argument("--rows", nargs="+", type=int, choices=list(SPLINES), default=list(SPLINES))
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=FAMILIES)
    given = parser.parse_args()
    cases = [(family, n_rows) for family in given.families for n_rows in given.rows]
    table = pd.DataFrame({case: compared(given.rscript, *case) for case in cases}).T
    print(table.to_string(float_format="{:,.2f}".format))


if __name__ == "__main__":
    main()
