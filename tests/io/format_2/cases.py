"""The questions for the kinds of model that format 1 lacked. The other files are asked what its files are."""

import numpy as np

from tests.io.format_1 import cases as format_1
from tests.io.format_1.cases import NEW, study

# The columns that each has beside its curve.
OTHER_COLUMNS = {
    "flexible": [],
    "discriminant": [],
    "more_terms": ["age", "sex", "hours", "batch"],
    "large_group": ["batch"],
    "survival": [],
    "steps": [],
    "updated": [],
    "updated_flexible": [],
}


def inputs(name, rows):
    table = study()[rows]
    curves = table.filter(like="b_")
    return 1 / (1 + np.exp(curves / 4)) if name == "steps" else curves.join(table[OTHER_COLUMNS[name]])


def answers(name, fit):
    if name not in OTHER_COLUMNS:
        return format_1.answers(name, fit)
    new = inputs(name, NEW)
    found = {
        "outliers": fit.outliers(new),
        "loo": [fit.loo().elpd, fit.loo().p],
        "coefficient": fit.coefficient()[["mean", "sd", "lower", "upper"]].to_dataarray(),
        "fixed_effects_": fit.fixed_effects_,
        "group_effects_": fit.group_effects_[:12],
    }
    if name == "discriminant":
        found["predict_proba"] = fit.predict_proba(new)
    else:
        found["predict_interval"] = fit.predict_interval(new)
    if name == "survival":
        found["predict_survival"] = fit.predict_survival(new, [5, 10])["mean"]
    if name == "more_terms":
        found["smooth"] = fit.smooth(at=[40, 50])["mean"]
    if name.startswith("updated"):
        found["changes_"] = fit.changes_
    return {call: np.asarray(values, dtype=float).ravel() for call, values in found.items()}
