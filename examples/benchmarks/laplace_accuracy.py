"""engine="laplace" beside NUTS, on each row's linear predictor η. The figures include both runs' Monte Carlo error.

python laplace_accuracy.py
"""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from laplace_speed import FAMILIES, simulated

import bayesfda as bf


class Case(NamedTuple):
    name: str
    family: str
    X: Any
    y: Any
    model: Any = bf.PSpline(20)
    terms: Any = None


def cases() -> Iterator[Case]:
    for family in FAMILIES:
        yield Case(f"Simulated, 100 rows, {family}", family, *simulated(family, 100))
    X, octane = bf.load_gasoline()
    yield Case("Gasoline, two classes, Averaged", "bernoulli", X, octane > 88, bf.Averaged())
    yield Case("Gasoline with a gross error", "student_t", X, octane + 9 * (np.arange(len(X)) == 7))
    X, fat = bf.load_tecator()
    yield Case("Tecator, two classes", "bernoulli", X, fat > 20)
    yield Case("Tecator fat", "student_t", X, fat)
    dti = pd.read_csv(Path(__file__).parents[1] / "data" / "dti.csv").dropna()
    curves = [bf.Curve("cca_"), bf.Curve("rcst_"), "sex"]
    yield Case("DTI, two curves, two classes", "bernoulli", dti, dti["pasat"] > 48, terms=curves)
    grouped = [bf.Curve("cca_"), bf.Group("subject")]
    yield Case("DTI, subjects, counts", "negative_binomial", dti, 60 - dti["pasat"], terms=grouped)
    yield Case("DTI, subjects, two classes", "bernoulli", dti, dti["pasat"] > 48, terms=grouped)


def fitted(case: Case, engine: str) -> Any:
    options = {"model": case.model, "terms": case.terms, "engine": engine, "random_state": 0}
    if case.family == "bernoulli":
        return bf.FunctionalClassifier(**options).fit(case.X, case.y)._fit
    return bf.FunctionalRegressor(family=case.family, **options).fit(case.X, case.y)._fit


def compared(case: Case) -> dict[str, Any]:
    fit = fitted(case, "laplace")
    check = fit.posterior.convergence
    ours = fit.posterior.linear(fit.training.sample.features)
    nuts = fitted(case, "pymc").posterior.linear(fit.training.sample.features)
    return {
        "passed": check.passed,
        "k": check.pareto_k,
        "efficiency": check.efficiency,
        "resampled": check.corrected,
        "largest shift in SDs": np.max(np.abs(ours.mean - nuts.mean) / nuts.sd),
        "least ratio of SDs": np.min(ours.sd / nuts.sd),
        "greatest": np.max(ours.sd / nuts.sd),
    }


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "The Laplace approximation failed")
    table = pd.DataFrame.from_dict({case.name: compared(case) for case in cases()}, orient="index")
    print(table.to_string(float_format="{:.2f}".format))
