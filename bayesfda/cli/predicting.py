"""`bayesfda predict`."""

import sys

import pandas as pd

from bayesfda.cli import specs, tables
from bayesfda.cli.commands import PredictCommand
from bayesfda.io.csv_output import as_csv
from bayesfda.io.saving import load
from bayesfda.messages import counted, listing, warn


def predict(options: PredictCommand) -> None:
    estimator = load(options.model)
    layout, target = estimator._fitted.layout, estimator._fitted.observed.name
    terms = [reader.name for reader in (*layout.covariates, *layout.groups)]
    table = tables.read(options.file, options.references, options.id, terms)
    exposure = tables.amounts(table, options.exposure)
    X = table.drop(columns=[name for name in (target, specs.value(target)) if name in table and name not in terms])

    predictions = estimator.predict_interval(X, options.prob, exposure=exposure)
    if hasattr(estimator, "classes_"):
        predictions = predictions.rename(columns={"mean": f"probability_of_{estimator.classes_[1]}"})
        predictions.insert(0, "predicted", estimator.predict(X))
    else:
        predictions = predictions.rename(columns={"mean": "predicted"})
    if layout.curves:
        outliers = estimator.outliers(X)
        predictions = pd.concat([predictions, outliers], axis=1)
        if len(outside := X.index[outliers["outside"]]):
            warn(f"{counted(len(outside), 'row')} outside the calibration set: {listing(outside)}.")
    rows = predictions.rename_axis(table.index.name or "id").reset_index(allow_duplicates=True)
    sys.stdout.write(as_csv(rows))
