"""`bayesfda fit`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bayesfda as bf
from bayesfda.cli import comparing, results, specs, validating
from bayesfda.cli.commands import FitOptions
from bayesfda.cli.problems import read_problems
from bayesfda.cli.sources import described, paths_read, refuse_to_replace
from bayesfda.cli.study import Problem
from bayesfda.cli.terminal import say, say_each
from bayesfda.presentation.scores import standings
from bayesfda.presentation.summaries import Entry, residual_table, summary_table

MOST_ROWS_FOR_FLEXIBLE = 3000
MOST_CELLS_FOR_FLEXIBLE = 3_000_000


@dataclass(frozen=True)
class Outcome:
    """One target's fits, their figures, and the warnings that concern it."""

    problem: Problem
    estimator: Any
    alternatives: dict[str, Any]
    cross_validation: Any
    test: Any
    notes: list[str]

    @property
    def entries(self) -> list[Entry]:
        sets = {"cross-validation": self.cross_validation, "test": self.test}
        return [Entry(str(self.problem.y.name), name, each) for name, each in sets.items() if each is not None]


def fit(options: FitOptions, warned: list[str]) -> None:
    if specs.NONE in (options.against or ()) and options.against != [specs.NONE]:
        raise ValueError("--against none does not go with other models.")
    if options.model in (options.against or ()):
        raise ValueError(f"{options.model!r} is both the --model and a model to compare --against.")
    if options.out is not None:
        refuse_to_replace(paths_read(options), [options.out])
    problems, exclusions = read_problems(options)
    say_each(exclusions)
    about_files = [*exclusions, *warned]
    outcomes = [_fit_one(problem, options, about_files, warned) for problem in problems]
    entries = [entry for outcome in outcomes for entry in outcome.entries]
    validating.show_all_targets(entries)
    if options.out is None:
        say("Add --out DIR to write a report and save the model.")
        return

    folders = results.folder_names(options.targets)
    with results.writing(options.out, paths_read(options)) as scratch:
        results.write_csv(summary_table(entries), scratch / results.SUMMARY)
        for outcome, folder in zip(outcomes, folders, strict=True):
            _write(outcome, scratch / folder)
    for folder in folders:
        say(f"The report is {options.out / folder / 'report.html'}, beside the model and its tables.")


def _fit_one(problem: Problem, options: FitOptions, about_files: list[str], warned: list[str]) -> Outcome:
    start = len(warned)
    name = problem.y.name
    estimator = problem.fit(options.model, options.smoothing)
    say(f"{estimator.summary()}\n")
    cross_validation = estimator.validate(groups=problem.groups)
    kind = "Leave-one-out" if cross_validation.held_out.startswith("one ") else "Cross-validated"
    validating.show(f"{kind} error of {name}, holding out {cross_validation.held_out}", cross_validation)
    validating.warn_of_blunders(cross_validation, name)
    test = None
    if problem.test is not None:
        test = validating.validate_test_set(estimator, problem.test)
        validating.show_test(name, test)
    notes = list(dict.fromkeys(about_files + warned[start:]))
    if alternatives := _alternatives(problem, options):
        fits = {options.model or "this model": estimator} | alternatives
        comparing.show_comparison(problem, standings(fits, problem.groups), fits)
    return Outcome(problem, estimator, alternatives, cross_validation, test, notes)


def _alternatives(problem: Problem, options: FitOptions) -> dict[str, Any]:
    """They integrate λ out whatever `--smoothing` says, since that is the one rule that every model takes."""
    if options.against:
        return {model: problem.fit(model, "bayes") for model in options.against if model != specs.NONE}
    if options.out is None or problem.curves_have_models:
        return {}
    linear = ("ridge", "pls", "fpcr", "fpls") if comparing.refits_are_cheap(problem) else ("ridge", "pspline")
    flexible = comparing.flexible_if_it_applies(problem)
    if flexible and (len(problem.y) > MOST_ROWS_FOR_FLEXIBLE or problem.X.size > MOST_CELLS_FOR_FLEXIBLE):
        say("Flexible takes minutes to compare on so large a table. Ask for it with --against flexible.\n")
        flexible = ()
    usual = (*linear, "averaged", *flexible)
    own = repr(specs.model(options.model or "averaged"))
    fits, failures = comparing.fit_what_suits(
        problem, [name for name in usual if repr(specs.model(name)) != own], "bayes"
    )
    comparing.warn_of(failures)
    return fits


def _write(outcome: Outcome, folder: Path) -> None:
    problem = outcome.problem
    folder.mkdir(exist_ok=True)
    results.write_model(outcome.estimator, folder, problem.groups)
    results.write_csv(residual_table(outcome.entries), folder / "residuals.csv")
    bf.write_report(
        outcome.estimator,
        problem.X,
        folder / "report.html",
        test=outcome.test,
        alternatives=outcome.alternatives,
        groups=problem.groups,
        title=f"Predicting {problem.y.name} from {described(problem.options.files)}",
        notes=outcome.notes,
    )
