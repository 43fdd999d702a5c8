"""`bayesfda fit`."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

import bayesfda as bf
from bayesfda.assessment.validation import ClassValidation
from bayesfda.cli import comparing, specs
from bayesfda.cli.commands import FitOptions
from bayesfda.cli.study import Problem
from bayesfda.cli.terminal import say, show_table
from bayesfda.fitting.classes import has_several_functions
from bayesfda.io.atomic import staged
from bayesfda.io.csv_output import as_csv
from bayesfda.presentation.scores import confusion_table, key_figures
from bayesfda.results.frequentist import both_estimates
from bayesfda.results.regions import regions_by_term
from bayesfda.results.smooths import smooths_by_term

LONGEST_NAME = 60  # characters, which is at most 240 bytes
MOST_ROWS_FOR_FLEXIBLE = 3000
_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)\d", re.IGNORECASE)  # names that Windows reserves


@dataclass(frozen=True)
class Outcome:
    """One target's fits, and the warnings that concern it."""

    problem: Problem
    estimator: Any
    alternatives: dict[str, Any]
    notes: list[str]


def fit(options: FitOptions, warned: list[str]) -> None:
    if "none" in (options.against or ()) and options.against != ["none"]:
        raise ValueError("--against none does not go with other models.")
    problems = Problem.each_in(options.file, options)
    about_file = list(warned)
    outcomes = []
    for problem in problems:
        start = len(warned)
        estimator = problem.fit(options.model, options.smoothing)
        _show(problem, estimator)
        notes = list(dict.fromkeys(about_file + warned[start:]))
        if alternatives := _alternatives(problem, options):
            fits = {options.model or "this model": estimator} | alternatives
            comparing.show_comparison(problem, bf.compare(fits, problem.groups), fits)
        outcomes.append(Outcome(problem, estimator, alternatives, notes))
    if options.out is None:
        say("Add --out DIR to write a report and save the model.")
        return
    folders = folder_names(options.targets) if len(problems) > 1 else [""]
    options.out.mkdir(parents=True, exist_ok=True)
    with staged(options.out) as scratch:
        for outcome, folder in zip(outcomes, folders, strict=True):
            _write(outcome, scratch / folder)
    for folder in folders:
        report = options.out / folder / "report.html"
        say(f"The report is {report}, beside model.nc, regions.csv, coefficient.csv and coefficient.png.")


def folder_names(targets: Sequence[str]) -> list[str]:
    """A safe name for each, distinct even on a file system that ignores case."""
    names: list[str] = []
    for target in targets:
        name = re.sub(r"[^\w-]+", "_", target)[:LONGEST_NAME].strip("_-") or "target"
        name += "_" if _DEVICE.fullmatch(name) else ""
        while name.casefold() in map(str.casefold, names):
            name += f"_{len(names) + 1}"
        names.append(name)
    return names


def _show(problem: Problem, estimator: Any) -> None:
    say(f"{estimator.summary()}\n")
    validation = estimator.validate(groups=problem.groups)
    kind = "Leave-one-out" if validation.held_out.startswith("one ") else "Cross-validated"
    say(f"{kind} error of {problem.y.name}, holding out {validation.held_out}")
    show_table(pd.DataFrame([key_figures(validation)]))
    say()
    if isinstance(validation, ClassValidation):
        show_table(confusion_table(validation))
        say()


def _alternatives(problem: Problem, options: FitOptions) -> dict[str, Any]:
    """They integrate λ out whatever `--smoothing` says, since that is the one rule that every model takes."""
    if options.against:
        if options.model in options.against:
            raise ValueError(f"{options.model!r} is both the --model and a model to compare --against.")
        return {model: problem.fit(model, "bayes") for model in options.against if model != "none"}
    if options.out is None or problem.curves_have_models:
        return {}
    linear = ("ridge", "pls", "fpcr", "fpls") if comparing.refits_are_cheap(problem) else ("ridge", "pspline")
    flexible = comparing.flexible_if_it_applies(problem)
    if flexible and len(problem.y) > MOST_ROWS_FOR_FLEXIBLE:
        say("Flexible takes minutes to compare on so many rows. Ask for it with --against flexible.\n")
        flexible = ()
    usual = (*linear, "averaged", *flexible)
    own = repr(specs.model(options.model or "averaged"))
    fits, failures = comparing.fit_what_suits(
        problem, [name for name in usual if repr(specs.model(name)) != own], "bayes"
    )
    comparing.warn_of(failures)
    return fits


def _write(outcome: Outcome, folder: Path) -> None:
    from matplotlib.figure import Figure  # a run that writes nothing is spared the import

    estimator = outcome.estimator
    problem = outcome.problem
    folder.mkdir(exist_ok=True)
    estimator.save(folder / "model.nc", groups=problem.groups)
    names = [curve.name for curve in estimator._fitted.design.curves]
    (folder / "coefficient.csv").write_text(as_csv(_by_class(estimator, _coefficients)), encoding="utf-8")
    regions = _by_class(estimator, lambda each: regions_by_term(each._fitted))
    (folder / "regions.csv").write_text(as_csv(regions), encoding="utf-8")
    n_panels = len(names) * max(len(_functions(estimator)), 1)
    figure = Figure((8, 0.5 + 3.7 * n_panels), layout="constrained")
    estimator.plot(ax=figure.subplots(n_panels))
    figure.savefig(folder / "coefficient.png", dpi=150)
    if estimator._fitted.design.smooths:
        smooths = _by_class(estimator, lambda each: smooths_by_term(each._fitted))
        (folder / "smooths.csv").write_text(as_csv(smooths), encoding="utf-8")
    bf.write_report(
        estimator,
        problem.X,
        folder / "report.html",
        alternatives=outcome.alternatives,
        groups=problem.groups,
        title=f"Predicting {problem.y.name} from {problem.options.file.name}",
        notes=outcome.notes,
    )


def _functions(estimator: Any) -> dict[Any, Any]:
    """Each class's own, where a discriminant has several."""
    labels = estimator.classes_ if has_several_functions(estimator._fitted) else ()
    return {label: estimator.discriminant(label) for label in labels}


def _by_class(estimator: Any, tabulate: Callable[[Any], pd.DataFrame]) -> pd.DataFrame:
    tables = {label: tabulate(function) for label, function in _functions(estimator).items()}
    return pd.concat(tables, names=["class"]).reset_index("class") if tables else tabulate(estimator)


def _coefficients(estimator: Any) -> pd.DataFrame:
    names = [curve.name for curve in estimator._fitted.design.curves]
    return pd.concat({name: _coefficient(estimator, name) for name in names}, names=["term"]).reset_index()


def _coefficient(estimator: Any, name: str) -> pd.DataFrame:
    both = both_estimates(estimator._fitted, name, 0.95).rename(estimate="frequentist", se="frequentist_se")
    return both.drop_vars("segment").to_dataframe()
