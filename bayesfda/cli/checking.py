"""The figures that `predict` gives where the lab values are known. They never go to standard output."""

import sys
from contextlib import redirect_stdout
from typing import Any

import pandas as pd

from bayesfda.cli import tables, validating
from bayesfda.cli.commands import PredictOptions
from bayesfda.cli.labelled import Labelled
from bayesfda.cli.overlap import warn_of_overlap
from bayesfda.cli.saved import Saved
from bayesfda.cli.sources import has_column
from bayesfda.inputs.follow_up import given_follow_up
from bayesfda.io.atomic import write_files
from bayesfda.io.csv_output import as_csv
from bayesfda.messages import counted, warn
from bayesfda.presentation.summaries import Entry, summary_table


def check(models: dict[str, Saved], read: list[pd.DataFrame], options: PredictOptions) -> None:
    """The predictions stand even if their figures cannot be had."""
    entries = []
    with redirect_stdout(sys.stderr):
        for name, model in models.items():
            try:
                if validation := _validated(model, read, options):
                    validating.show_test(name, validation)
                    entries.append(Entry(name, "test", validation))
            except ValueError as error:
                warn(f"There are no figures for {name}: {error}")
        validating.show_all_targets(entries)
    if options.summary:
        if not entries:
            raise ValueError("There are no figures to write to --summary. Give the lab values, with --references.")
        write_files({options.summary: as_csv(summary_table(entries)).encode()})


def _validated(model: Saved, read: list[pd.DataFrame], options: PredictOptions) -> Any:
    """None where no lab values were meant to be given."""
    labelled = [table for table in read if has_column(table, model.target)]
    if not labelled and options.references and not model.claimed:
        tables.label(read[0], model.target)  # it names the columns that there are
    if not labelled:
        return None
    if n_without := len(read) - len(labelled):
        warn(f"The figures leave out {counted(n_without, 'file')} with no column {model.target!r}.")
    table = pd.concat(labelled)
    if table.index.name == "row":  # each file counts its rows afresh, which must not make them replicates
        table.index = pd.RangeIndex(1, len(table) + 1, name="row")
    y: Any = model.outcome(table)
    if y.isna().all():
        return None
    if model.estimator._fitted.family.censored:
        if options.event is None:
            raise ValueError("Name the column of events with --event.")
        y = given_follow_up(y, table[tables.label(table, options.event)])
    rows = Labelled(model.predictors(table), y, tables.amounts(table, options.exposure or options.trials))
    validation = validating.validate(model.estimator, rows)
    warn_of_overlap(model.estimator, rows)
    return validation
