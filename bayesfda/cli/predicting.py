"""`bayesfda predict`."""

import sys
from collections.abc import Sequence
from contextlib import suppress

import pandas as pd

from bayesfda.cli import tables
from bayesfda.cli.commands import PredictOptions
from bayesfda.cli.predictions import predictions
from bayesfda.cli.saved import Arguments, Saved, reader_for
from bayesfda.cli.sources import has_column, refuse_to_replace
from bayesfda.cli.terminal import naming
from bayesfda.io.csv_output import as_csv
from bayesfda.messages import counted, listing, warn


def predict(options: PredictOptions) -> None:
    models, files = Arguments.parted(options.paths, options.resample)
    if options.summary:
        refuse_to_replace([*options.paths, options.references], [options.summary])
    if options.event and not any(model.estimator._fitted.family.censored for model in models.values()):
        raise ValueError("--event does not apply to this model; it is for survival.")
    sources = [[file] for file in files]  # so that a lone spectrum is named by its file
    read = reader_for(list(models.values()), options).read(sources, options.references)
    by_file = dict(zip(map(str, files), read, strict=True))

    columns = {name: _predict_each(model, by_file, options, models) for name, model in models.items()}
    if len(models) > 1:
        columns = {name: each.add_prefix(f"{name}_") for name, each in columns.items()}
    rows = pd.concat([_labels(by_file), *(each.reset_index(drop=True) for each in columns.values())], axis=1)
    sys.stdout.write(as_csv(rows))

    has_lab_values = any(has_column(table, model.target) for table in read for model in models.values())
    if has_lab_values or options.references or options.summary:
        from bayesfda.cli import checking  # a plain prediction is spared its imports

        checking.check(models, read, options)


def _predict_each(
    model: Saved, by_file: dict[str, pd.DataFrame], options: PredictOptions, models: dict[str, Saved]
) -> pd.DataFrame:
    targets = [each.target for each in models.values()]
    first, *others = by_file.values()
    rows = None
    if others and all(table.columns.equals(first.columns) for table in others):
        with suppress(ValueError):  # the files are then taken one by one, to find which is at fault
            rows = _predict(model, pd.concat(by_file.values()), targets, options)
    if rows is None:
        is_alone = len(models) == len(by_file) == 1
        parts = []
        for file, table in by_file.items():
            with naming(None if is_alone else f"Cannot predict {file!r} with {str(model.path)!r}"):
                parts.append(_predict(model, table, targets, options))
        rows = pd.concat(parts)
    if "outside" in rows and len(outside := rows.index[rows["outside"]]):
        whose = "" if len(models) == 1 else f" of {str(model.path)!r}"
        warn(f"{counted(len(outside), 'row')} outside the calibration set{whose}: {listing(outside)}.")
    return rows


def _predict(model: Saved, table: pd.DataFrame, targets: Sequence[str], options: PredictOptions) -> pd.DataFrame:
    X = model.predictors(table, targets)
    amounts = {"exposure": tables.amounts(table, options.exposure), "trials": tables.amounts(table, options.trials)}
    rows = predictions(model.estimator, X, options, amounts)
    return pd.concat([rows, model.estimator.outliers(X)], axis=1) if model.estimator._fitted.design.curves else rows


def _labels(by_file: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Each row's id, after its file if there are several."""
    names = {table.index.name for table in by_file.values()}
    name = (names.pop() if len(names) == 1 else None) or "id"
    labels = [(file, label) for file, table in by_file.items() for label in table.index]
    rows = pd.DataFrame(labels, columns=["file", name])
    return rows if len(by_file) > 1 else rows.iloc[:, 1:]
