"""The rows that the files in models/ are asked about, and the questions."""

from pathlib import Path

import numpy as np
import pandas as pd

HERE = Path(__file__).parent
MODELS = HERE / "models"
TRAINING = slice(0, 24)
NEW = slice(21, 28)  # known and new batches, and a curve with a gap


def study():
    return pd.read_csv(HERE / "study.csv")


def inputs(name, rows):
    """The table that a case is fitted on, or predicts. Its name says which columns it has."""
    table = study()[rows]
    if name.startswith("terms"):
        return table.drop(columns=["y", "count", "grade", "hours"])
    curves = table.filter(like="b_")
    if name == "array":
        return curves.to_numpy()
    if name == "irregular":
        return _irregular(curves)
    return curves


def _irregular(curves):
    """Each row is observed at times of its own."""
    times = np.arange(curves.shape[1]) + curves.index.to_numpy()[:, None] % 24 / 30
    rows = [pd.Series(values, t) for values, t in zip(curves.to_numpy(), times, strict=True)]
    return pd.DataFrame(rows, curves.index).sort_index(axis=1)


def answers(name, fit):
    """Every number that a loaded model promises, by the call that gives it."""
    new = inputs(name, NEW)
    options = {"exposure": study()["hours"][NEW].to_numpy()} if "exposure" in name else {}
    found = {
        "predict_interval": fit.predict_interval(new, **options),
        "predict_draws": fit.predict_draws(new, **options)[0, :2],
        "outliers": fit.outliers(new),
        "validate": fit.validate().predictions.eval("residual = observed - predicted"),  # the sign that was recorded
        "loo": [fit.loo().elpd, fit.loo().p],
        "fixed_effects_": fit.fixed_effects_,
        "group_effects_": fit.group_effects_,
        "variance_components_": fit.variance_components_,
        "row_weights_": fit.row_weights_,
        "lambda_": fit.lambda_,
        "estimates": [fit.intercept_, fit.edf_, fit.noise_sd_],
        "to_arviz": fit.to_arviz()["posterior"]["intercept"][0, :5],
    }
    for term in ("a", "b") if name.startswith("terms") else (None,):
        found[f"coefficient {term}"] = fit.coefficient(term, prob=0.9).to_dataframe()[:12]
        found[f"effect {term}"] = fit.effect(2, 5, term)
        found[f"frequentist {term}"] = fit.frequentist(term)["estimate"][:12]
        found[f"frequentist se {term}"] = fit.frequentist(term)["se"][:12]
        try:
            found[f"criteria {term}"] = fit.criteria(term)[::60]
            found[f"shrinkage {term}"] = fit.shrinkage(term)["factor"]
        except ValueError as error:
            if "has no penalty" not in str(error):
                raise
    return {call: np.asarray(values, dtype=float).ravel() for call, values in found.items()}
