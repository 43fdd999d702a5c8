"""Time the Python peers on one data set, in their own environment: python peers.py FOLDER ROWS POINTS."""

import multiprocessing
import sys
from pathlib import Path

import numpy as np
import skfda
from fdars import regression
from ikpls.fast_cross_validation.numpy import PLS
from skfda.misc.operators import LinearDifferentialOperator
from skfda.misc.regularization import L2Regularization
from skfda.ml.regression import FPCARegression, FPLSRegression, LinearRegression
from skfda.representation.basis import BSplineBasis
from sklearn.linear_model import BayesianRidge, RidgeCV
from timing import best_time

PATIENCE = 40  # seconds

folder, n, p = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
X, y, t = np.fromfile(folder / "X").reshape(n, p), np.fromfile(folder / "y"), np.linspace(0, 1, p)
X *= 1000  # in absorbance units, fdars takes the PLS scores for singular


def penalized_spline() -> None:
    basis, penalty = (
        BSplineBasis((0, 1), 40),
        L2Regularization(LinearDifferentialOperator(2), regularization_parameter=1e-6),
    )
    LinearRegression(coef_basis=[basis], regularization=penalty).fit(skfda.FDataGrid(X, t).to_basis(basis), y)


def cross_validated_pls() -> None:
    def error(observed: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        return np.mean((observed - predicted) ** 2, axis=(1, 2))

    PLS(scale_X=False, scale_Y=False).cross_validate(X, y, 20, np.arange(n) % 10, error, n_jobs=1, verbose=0)


JOBS = {
    "scikit-fda LinearRegression": penalized_spline,
    "scikit-fda FPCARegression": lambda: FPCARegression(10).fit(skfda.FDataGrid(X, t), y),
    "scikit-fda FPLSRegression": lambda: FPLSRegression(10).fit(skfda.FDataGrid(X, t), y),
    "fdars fregre_lm": lambda: regression.fregre_lm(X, y, 10),
    "fdars fregre_pls": lambda: regression.fregre_pls(X, t, y, 10),
    "fdars fregre_cv": lambda: regression.fregre_cv(X, y, 1, 30, 10),
    "RidgeCV": lambda: RidgeCV(np.logspace(-6, 3, 30)).fit(X, y),
    "BayesianRidge": lambda: BayesianRidge().fit(X, y),
    "ikpls": cross_validated_pls,
}


def report(name: str) -> None:
    print(f"{name}\t{best_time(JOBS[name], budget=1)}", flush=True)


# Each in a process of its own, since some fail or do not finish at some sizes.
for name in JOBS:
    process = multiprocessing.get_context("fork").Process(target=report, args=[name])
    process.start()
    process.join(PATIENCE)
    if process.exitcode != 0:
        process.kill()
        print(f"{name}\tnan", flush=True)
