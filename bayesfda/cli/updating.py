"""`bayesfda update`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

import bayesfda as bf
from bayesfda.cli import results, specs, tables, validating
from bayesfda.cli.commands import UpdateOptions
from bayesfda.cli.exclusions import Kept
from bayesfda.cli.labelled import Labelled
from bayesfda.cli.overlap import refuse_reused, warn_of_overlap
from bayesfda.cli.saved import Arguments, Saved, reader_for
from bayesfda.cli.sources import described, paths_read, read_samples, refuse_to_replace, replicates_in
from bayesfda.cli.terminal import naming, say, say_each, show_table
from bayesfda.presentation.summaries import Entry, overview, residual_table, summary_table


@dataclass(frozen=True)
class Moved:
    """One model after its update, its figures before and after, and the warnings that concern it."""

    target: str
    estimator: Any
    references: pd.DataFrame
    validations: dict[str, Any]
    notes: list[str]

    @property
    def entries(self) -> list[Entry]:
        return [Entry(self.target, name, each) for name, each in self.validations.items()]


def update(options: UpdateOptions, warned: list[str]) -> None:
    by_name, files = Arguments.parted([options.model, *options.files], options.resample)
    models = list(by_name.values())
    if options.target and len(models) > 1:
        raise ValueError("--target is for one model. With several, name the lab values as the models' targets are.")
    if len({model.target for model in models}) < len(models):
        raise ValueError("Two of the models have the same target. Update them one at a time.")
    folders = results.folder_names(list(by_name))
    if options.out is not None:
        refuse_to_replace(paths_read(options), [options.out])
        for folder in folders:
            _refuse_to_overwrite(models, options.out / folder / results.MODEL)

    targets = [options.target] if options.target else list(by_name)
    labelling = [] if options.replicates in (None, specs.NONE) else [str(options.replicates)]
    needed = [*targets, *(name for model in models for name in model.claimed)]
    samples = read_samples(files, options, reader_for(models, options, labelling), needed)
    say_each(samples.notes)
    about_files = [*samples.notes, *warned]
    moved = []
    for model in models:
        start = len(warned)
        with naming(f"Cannot update {str(model.path)!r}" if len(models) > 1 else None):
            each = _update_one(model, samples, targets, options)
        moved.append(replace(each, notes=list(dict.fromkeys(about_files + warned[start:]))))
    entries = [entry for each in moved for entry in each.entries]
    validating.show_all_targets(entries)
    if options.out is None:
        say("Add --out DIR to write a report and save the new model.")
        return

    with results.writing(options.out, paths_read(options)) as scratch:
        results.write_csv(summary_table(entries), scratch / results.SUMMARY)
        for each, folder in zip(moved, folders, strict=True):
            _write(each, scratch / folder, files)
    for folder in folders:
        say(f"The report is {options.out / folder / 'report.html'}, beside the new model and its tables.")


def _update_one(old: Saved, samples: Kept, targets: list[str], options: UpdateOptions) -> Moved:
    rows = _labelled(old, samples.table, targets, options, is_test=False)
    with naming("In the test set"):
        test = None if samples.test is None else _labelled(old, samples.test, targets, options, is_test=True)
    refuse_reused(old.estimator, rows)
    weights = tables.amounts(samples.table, options.weights)
    new = old.estimator.update(rows.X, rows.y, weights, replicates=rows.replicates)
    validations = {"references, before": validating.validate(old.estimator, rows), "references, after": new.validate()}
    if test is not None:
        after = validating.validate_test_set(new, test)
        warn_of_overlap(old.estimator, test)
        validations |= {"test, before": validating.validate(old.estimator, test), "test, after": after}
    moved = Moved(old.target, new, rows.X, validations, notes=[])

    say(f"{new.summary()}\n")
    say("Before and after the update. After it, each reference sample is predicted without its own lab value")
    show_table(overview(moved.entries).drop(columns="target"))
    say()
    if test is not None:
        validating.show_test(f"{old.target} after the update", validations["test, after"])
    return moved


def _write(moved: Moved, folder: Path, files: list[Path]) -> None:
    folder.mkdir(exist_ok=True)
    results.write_model(moved.estimator, folder, columns_of=moved.references)
    results.write_csv(residual_table(moved.entries), folder / "residuals.csv")
    bf.write_report(
        moved.estimator,
        moved.references,
        folder / "report.html",
        test=moved.validations.get("test, after"),
        side_by_side=moved.validations,
        title=f"Predicting {moved.target}, updated with {described(files)}",
        notes=moved.notes,
    )


def _labelled(old: Saved, table: pd.DataFrame, targets: list[str], options: UpdateOptions, is_test: bool) -> Labelled:
    """The outcome keeps the old model's name for it, whatever its column is called here."""
    y: Any = old.outcome(table, options.target).rename(old.target)
    replicates = replicates_in(table, options.replicates, needed=not is_test)
    return Labelled(old.predictors(table, targets), y, replicates=replicates)


def _refuse_to_overwrite(models: list[Saved], destination: Path) -> None:
    """Only the result of an earlier update may be replaced, since it can be made again from what is here."""
    if not destination.exists():
        return
    if any(destination.samefile(model.path) for model in models):
        raise ValueError(f"That would overwrite the old model, {str(destination)!r}. Give --out another folder.")
    if bf.load(destination)._fitted.update is None:
        raise ValueError(f"That would overwrite the calibration {str(destination)!r}. Give --out another folder.")
