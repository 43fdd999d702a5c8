"""`bayesfda update`."""

from pathlib import Path
from typing import Any

import pandas as pd

import bayesfda as bf
from bayesfda.cli import results, specs, tables, validating
from bayesfda.cli.commands import UpdateOptions
from bayesfda.cli.saved import Saved, reader_for
from bayesfda.cli.sources import described, read_samples, replicates_in
from bayesfda.cli.terminal import naming, say, say_each, show_table
from bayesfda.cli.validating import Labelled
from bayesfda.presentation.summaries import Entry, overview, residual_table, summary_table


def update(options: UpdateOptions, warned: list[str]) -> None:
    old = Saved.load(options.model, options.resample)
    if options.out is not None:
        _refuse_to_overwrite(options.model, options.out / results.MODEL)
    target = options.target or old.target
    labelling = [] if options.replicates in (None, specs.NONE) else [str(options.replicates)]
    table, test_table, exclusions = read_samples(options, reader_for([old], options, labelling), [target, *old.claimed])
    rows = _labelled(old, table, target, options, is_test=False)
    with naming("In the test set"):
        test = None if test_table is None else _labelled(old, test_table, target, options, is_test=True)

    new = old.estimator.update(rows.X, rows.y, tables.amounts(table, options.weights), replicates=rows.replicates)
    validations = {"references, before": validating.validate(old.estimator, rows), "references, after": new.validate()}
    if test is not None:
        after = validating.validate_test_set(new, test, rows.X)
        validating.warn_of_overlap(old.estimator, test)
        validations |= {"test, before": validating.validate(old.estimator, test), "test, after": after}
    entries = [Entry(old.target, name, each) for name, each in validations.items()]

    say_each([*exclusions, str(new.summary())])
    say("Before and after the update. After it, each reference sample is predicted without its own lab value")
    show_table(overview(entries).drop(columns="target"))
    say()
    if test is not None:
        validating.show_test(f"{old.target} after the update", validations["test, after"])
    if options.out is None:
        say("Add --out DIR to write a report and save the new model.")
        return

    notes = list(dict.fromkeys([*exclusions, *warned]))
    with results.writing(options.out) as scratch:
        results.write_model(new, scratch, columns_of=rows.X)
        results.write_csv(summary_table(entries), scratch / "summary.csv")
        results.write_csv(residual_table(entries), scratch / "residuals.csv")
        bf.write_report(
            new,
            rows.X,
            scratch / "report.html",
            test=validations.get("test, after"),
            side_by_side=validations,
            title=f"Predicting {old.target}, updated with {described(options.files)}",
            notes=notes,
        )
    say(f"The report is {options.out / 'report.html'}, beside the new model and its tables.")


def _labelled(old: Saved, table: pd.DataFrame, target: str, options: UpdateOptions, is_test: bool) -> Labelled:
    """The outcome keeps the old model's name for it, whatever its column is called here."""
    y: Any = old.outcome(table, target).rename(old.target)
    replicates = replicates_in(table, options.replicates, needed=not is_test)
    return Labelled(old.predictors(table, [target]), y, replicates=replicates)


def _refuse_to_overwrite(model: Path, destination: Path) -> None:
    """Only the result of an earlier update may be replaced, since it can be made again from what is here."""
    if not destination.exists():
        return
    if destination.samefile(model):
        raise ValueError(f"That would overwrite the old model, {str(model)!r}. Give --out another folder.")
    if bf.load(destination)._fitted.update is None:
        raise ValueError(f"That would overwrite the calibration {str(destination)!r}. Give --out another folder.")
