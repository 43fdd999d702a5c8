"""`bayesfda predict`."""

import sys
from typing import Any

import pandas as pd

from bayesfda.cli import specs, tables
from bayesfda.cli.commands import PredictOptions
from bayesfda.estimators.saving import load
from bayesfda.families import Bernoulli
from bayesfda.io.csv_output import as_csv
from bayesfda.messages import counted, listing, warn


def predict(options: PredictOptions) -> None:
    estimator = load(options.model)
    design = estimator._fitted.design
    target = estimator._fitted.observed.name
    terms = design.claimed
    with_levels = [name for term in design.terms for name in term.text_columns]
    table = tables.read(options.file, options.references, options.id, terms, with_levels)
    exposure = tables.amounts(table, options.exposure)
    X = table.drop(columns=[name for name in (target, specs.value(target)) if name in table and name not in terms])

    predictions = _predictions(estimator, X, options.prob, exposure)
    if design.curves:
        outliers = estimator.outliers(X)
        predictions = pd.concat([predictions, outliers], axis=1)
        if len(outside := X.index[outliers["outside"]]):
            warn(f"{counted(len(outside), 'row')} outside the calibration set: {listing(outside)}.")
    rows = predictions.rename_axis(table.index.name or "id").reset_index(allow_duplicates=True)
    sys.stdout.write(as_csv(rows))


def _predictions(estimator: Any, X: pd.DataFrame, prob: float | None, exposure: Any) -> pd.DataFrame:
    level = {} if prob is None else {"prob": prob}
    if not hasattr(estimator, "classes_"):
        return estimator.predict_interval(X, exposure=exposure, **level).rename(columns={"mean": "predicted"})
    tables.refuse_exposure_of_classes(exposure)
    names = [f"probability_of_{label}" for label in estimator.classes_]
    if isinstance(estimator._fitted.family, Bernoulli):
        chances = estimator.predict_interval(X, **level).rename(columns={"mean": names[1]})
    elif level:
        raise ValueError("--prob does not apply to this model, which gives each class's probability and no interval.")
    else:
        chances = pd.DataFrame(estimator.predict_proba(X), X.index, names)
    chances.insert(0, "predicted", estimator.predict(X))
    return chances
