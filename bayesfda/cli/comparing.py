"""`bayesfda compare`, and the alternatives that a report shows."""

from collections.abc import Sequence
from copy import copy
from typing import Any

import pandas as pd

import bayesfda as bf
from bayesfda.cli.commands import CompareOptions, Study
from bayesfda.cli.study import Problem
from bayesfda.cli.terminal import say, show_table
from bayesfda.families import FAMILIES
from bayesfda.fitting.weighting import SURVEY
from bayesfda.messages import warn
from bayesfda.presentation.scores import flexible_verdict, ranking

PENALIZED = ("averaged", "ridge", "pspline")
COMPONENTS = ("pcr", "pls", "fpcr", "fpls")


def compare(options: CompareOptions) -> None:
    if options.models and len(set(options.models)) < 2:
        raise ValueError("Give --model at least twice, with different models, or leave it out for a standard set.")
    if options.test and options.hold_out:
        raise ValueError("--hold-out does not apply with --test.")
    problems = Problem.each_in(options.file, options)
    tests = Problem.each_in(options.test, _for_scoring(options)) if options.test else [None] * len(problems)
    for problem, test in zip(problems, tests, strict=True):
        if options.models:
            fits = {model: problem.fit(model, options.smoothing) for model in options.models}
        else:
            models: tuple[str, ...] = PENALIZED + COMPONENTS if refits_are_cheap(problem) else PENALIZED
            models += flexible_if_it_applies(problem)
            fits, failures = fit_what_suits(problem, models, options.smoothing, cross_validate=test is None)
            if len(fits) < 2:
                raise next(iter(failures.values()))
            warn_of(failures)
        table = bf.compare(fits, problem.groups, None if test is None else (test.X, test.y, test.exposure))
        show_comparison(problem, table, fits)


def _for_scoring(options: CompareOptions) -> CompareOptions:
    """A test file need not say which of its rows are replicates."""
    options = copy(options)
    options.replicates = None
    return options


def show_comparison(problem: Problem, table: pd.DataFrame, fits: dict[str, Any]) -> None:
    say(f"Models of {problem.y.name}, best first, holding out {table['held_out'].iloc[0]}")
    show_table(ranking(table))
    if verdict := flexible_verdict(table, fits):
        say(f"\n{verdict}")
    say()


def flexible_if_it_applies(problem: Problem) -> tuple[str, ...]:
    options = problem.options
    applies = _has_closed_form(options) and _has_one_omega(options) and not options.offsets
    return ("flexible",) if applies and options.engine in ("auto", "exact") else ()


def refits_are_cheap(problem: Problem) -> bool:
    """Component models are refitted for every held-out row, which takes minutes with sampling or several penalties."""
    options = problem.options
    return _has_closed_form(options) and _has_one_omega(options) and not (options.groups or options.smooths)


def _has_closed_form(options: Study) -> bool:
    return options.family in FAMILIES and FAMILIES[options.family].conjugate and options.weighting != SURVEY


def _has_one_omega(options: Study) -> bool:
    return len(options.curves or ()) < 2 and options.by is None


def fit_what_suits(
    problem: Problem, models: Sequence[str], smoothing: str, cross_validate: bool = True
) -> tuple[dict[str, Any], dict[str, ValueError]]:
    """The fits, and why the others failed. A model that the user did not ask for must not stop the run."""
    fits = {}
    failures = {}
    for model in models:
        try:
            fit = problem.fit(model, smoothing)
            if cross_validate:
                fit.loo(problem.groups)
            fits[model] = fit
        except ValueError as error:
            failures[model] = error
    return fits, failures


def warn_of(failures: dict[str, ValueError]) -> None:
    for model, error in failures.items():
        warn(f"Left {model} out of the comparison: {error}")
