"""Time Python peers on one data set, in their own environment: python peers.py FOLDER ROWS POINTS PEER...

Each imports its own library, so only those that are named need be installed.
"""

import multiprocessing
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from timing import best_time

PATIENCE = 40  # seconds

type Job = Callable[[], object]

folder = Path(sys.argv[1])
n, p = map(int, sys.argv[2:4])
X = np.fromfile(folder / "X").reshape(n, p) * 1000  # in absorbance units, fdars takes the PLS scores for singular
y = np.fromfile(folder / "y")
t = np.linspace(0, 1, p)


def scikit_fda() -> dict[str, list[Job]]:
    from skfda import FDataGrid
    from skfda.misc.operators import LinearDifferentialOperator
    from skfda.misc.regularization import L2Regularization
    from skfda.ml.regression import FPCARegression, FPLSRegression, LinearRegression
    from skfda.representation.basis import BSplineBasis

    def penalized_spline() -> None:
        basis = BSplineBasis((0, 1), 40)
        penalty = L2Regularization(LinearDifferentialOperator(2), regularization_parameter=1e-6)
        LinearRegression(coef_basis=[basis], regularization=penalty).fit(FDataGrid(X, t).to_basis(basis), y)

    return {
        "scikit-fda LinearRegression": [penalized_spline],
        "scikit-fda FPCARegression": [lambda: FPCARegression(10).fit(FDataGrid(X, t), y)],
        "scikit-fda FPLSRegression": [lambda: FPLSRegression(10).fit(FDataGrid(X, t), y)],
    }


def fdars() -> dict[str, list[Job]]:
    from fdars import regression

    return {
        "fdars fregre_lm": [lambda: regression.fregre_lm(X, y, 10)],
        "fdars fregre_pls": [lambda: regression.fregre_pls(X, t, y, 10)],
        "fdars fregre_cv": [lambda: regression.fregre_cv(X, y, 1, 30, 10)],
    }


def scikit_learn() -> dict[str, list[Job]]:
    from sklearn.linear_model import BayesianRidge, RidgeCV

    return {
        "RidgeCV": [lambda: RidgeCV(np.logspace(-6, 3, 30)).fit(X, y)],
        "BayesianRidge": [lambda: BayesianRidge().fit(X, y)],
    }


def ikpls() -> dict[str, list[Job]]:
    """Its first algorithm suits wide data, and its second tall."""
    from ikpls.fast_cross_validation.numpy import PLS

    def error(observed: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        return np.mean((observed - predicted) ** 2, axis=(1, 2))

    def cross_validate(algorithm: int) -> None:
        model = PLS(algorithm=algorithm, scale_X=False, scale_Y=False)
        model.cross_validate(X, y, 20, np.arange(n) % 10, error, n_jobs=1, verbose=0)

    return {"ikpls": [lambda: cross_validate(1), lambda: cross_validate(2)]}


LIBRARIES = {
    "scikit-fda": scikit_fda,
    "fdars": fdars,
    "RidgeCV": scikit_learn,
    "BayesianRidge": scikit_learn,
    "ikpls": ikpls,
}


def report(name: str, ways: list[Job]) -> None:
    """The time of the quickest way."""
    print(f"{name}\t{min(best_time(way, budget=0.5) for way in ways)}", flush=True)


# Each in a process of its own, since some fail or do not finish at some sizes.
for name in sys.argv[4:]:
    if library := LIBRARIES.get(name.split()[0]):
        process = multiprocessing.get_context("fork").Process(target=report, args=[name, library()[name]])
        process.start()
        process.join(PATIENCE)
        if process.exitcode != 0:
            process.kill()
            print(f"{name}\tnan", flush=True)
