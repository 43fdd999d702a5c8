"""`bayesfda compare`, and the alternatives that a report shows."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import pandas as pd

from bayesfda.assessment.comparison import on_shared_units
from bayesfda.cli import specs
from bayesfda.cli.commands import CompareOptions, Study
from bayesfda.cli.overlap import warn_of_overlap
from bayesfda.cli.problems import read_problems
from bayesfda.cli.study import Problem
from bayesfda.cli.terminal import naming, say, say_each, show_table
from bayesfda.families import FAMILIES
from bayesfda.fitting.weighting import SURVEY
from bayesfda.messages import warn
from bayesfda.presentation.scores import flexible_verdict, ranking, standings

PENALIZED = ("averaged", "ridge", "pspline")
COMPONENTS = ("pcr", "pls", "fpcr", "fpls")
FLEXIBLE = "flexible"


def compare(options: CompareOptions) -> None:
    chains = {name: specs.chain(name) for name in options.chains or ()}
    if len(chains) == 1:
        raise ValueError("Give --chain at least twice, as in --chain none --chain snv. For one, use --preprocess.")
    if options.models and len(set(options.models)) < 2 and not chains:
        raise ValueError("Give --model at least twice, with different models, or leave it out for a standard set.")
    if options.test and options.hold_out:
        raise ValueError("--hold-out does not apply with --test.")
    problems, exclusions = read_problems(options)
    say_each(exclusions)
    for problem in problems:
        fits = _by_chain(problem, options.models, chains) if chains else _by_model(problem, options.models)
        test = problem.test
        if test is None:
            table = standings(fits, problem.groups)
        else:
            with naming("In the test set"):
                table = standings(fits, test=(test.X, test.y, test.exposure))
            warn_of_overlap(next(iter(fits.values())), test)
        show_comparison(problem, table, fits)


def _by_model(problem: Problem, chosen: list[str] | None) -> dict[str, Any]:
    smoothing = problem.options.smoothing
    if chosen:
        return {model: problem.fit(model, smoothing) for model in chosen}
    models: tuple[str, ...] = PENALIZED + COMPONENTS if refits_are_cheap(problem) else PENALIZED
    models += flexible_if_it_applies(problem)
    fits, failures = fit_what_suits(problem, models, smoothing, cross_validate=problem.test is None)
    if len(fits) < 2:
        raise next(iter(failures.values()))
    warn_of(failures)
    return fits


def _by_chain(problem: Problem, models: Sequence[str | None] | None, chains: dict[str, list[str]]) -> dict[str, Any]:
    """Every model after every chain; without --model, the default model."""
    fits = {}
    for model, (label, steps) in product(models or [None], chains.items()):
        name = label if model is None else f"{model} after {label}"
        with naming(f"Cannot fit {name!r}"):
            fits[name] = problem.fit(model, problem.options.smoothing, steps)
    return fits


def show_comparison(problem: Problem, table: pd.DataFrame, fits: dict[str, Any]) -> None:
    say(f"Models of {problem.y.name}, best first, holding out {table['held_out'].iloc[0]}")
    show_table(ranking(table))
    if verdict := flexible_verdict(table, fits):
        say(f"\n{verdict}")
    say()


def flexible_if_it_applies(problem: Problem) -> tuple[str, ...]:
    options = problem.options
    applies = _has_closed_form(options) and _has_one_omega(options) and not options.offsets
    return (FLEXIBLE,) if applies and options.engine in ("auto", "exact") else ()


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
    fits: dict[str, Any] = {}
    failures = {}
    for model in sorted(models, key=lambda model: model != FLEXIBLE):  # its folds spare the others a refit a row
        try:
            fit = problem.fit(model, smoothing)
            if cross_validate:
                on_shared_units([each._fitted for each in (*fits.values(), fit)], problem.groups)
            fits[model] = fit
        except ValueError as error:
            failures[model] = error
    return _in_order(fits, models), _in_order(failures, models)


def _in_order[T](by_model: dict[str, T], models: Sequence[str]) -> dict[str, T]:
    return {model: by_model[model] for model in models if model in by_model}


def warn_of(failures: dict[str, ValueError]) -> None:
    for model, error in failures.items():
        warn(f"Left {model} out of the comparison: {error}")
