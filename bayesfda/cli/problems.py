"""From the files to one `Problem` for each target."""

from typing import Any, NamedTuple

import pandas as pd

from bayesfda.cli import specs, tables
from bayesfda.cli.commands import Study
from bayesfda.cli.labelled import Labelled
from bayesfda.cli.sources import Reader, read_samples, replicates_in
from bayesfda.cli.study import OF_CLASSES, SURVIVAL, Problem, term_columns
from bayesfda.cli.terminal import naming
from bayesfda.families import FAMILIES
from bayesfda.inputs.follow_up import given_follow_up
from bayesfda.messages import listing


class Problems(NamedTuple):
    by_target: list[Problem]
    exclusions: list[str]


def read_problems(options: Study) -> Problems:
    """No target, exposure or weight is left in X, where it could enter a curve."""
    if options.family not in (families := [*FAMILIES, *OF_CLASSES, SURVIVAL]):
        raise specs.unknown(options.family, "family", families)
    _check_outcome_options(options)
    terms = term_columns(options)
    named = _named_columns(options, terms)
    labelling = [name for name in (options.hold_out, options.replicates) if name and name not in (specs.NONE, *named)]
    as_text = [*(options.groups or ()), *filter(None, [options.by, *labelling])]
    reader = Reader(options, [*named, *labelling], as_text)
    table, test, exclusions = read_samples(options.files, options, reader, named)
    for name in terms:
        if not isinstance(tables.label(table, name), str):
            raise ValueError(f"A covariate or group needs a name, but {name!r} is a number. Rename the column.")
    for name in options.covariates or ():
        tables.refuse_stray_words(table, name)

    outcomes = [_outcome(table, name, options) for name in options.targets]
    weights = tables.amounts(table, options.weights)
    exposure = tables.amounts(table, options.exposure or options.trials)
    hold_out = None if options.hold_out is None else table[tables.label(table, options.hold_out)]
    replicates = replicates_in(table, options.replicates)
    roles = [each.name for each in (weights, exposure, hold_out, replicates) if isinstance(each, pd.Series)]
    roles += [tables.label(table, name) for name in filter(None, [*options.targets, options.event])]
    roles = [name for name in roles if name not in terms]
    X = table.drop(columns=roles)
    X = X if options.axis is None else X.rename_axis(columns=options.axis)
    tests = [None if test is None else _test_set(test, name, roles, options) for name in options.targets]
    problems = [
        Problem(options, X, y, weights, exposure, hold_out, replicates, rows)
        for y, rows in zip(outcomes, tests, strict=True)
    ]
    return Problems(problems, exclusions)


def _named_columns(options: Study, terms: list[str]) -> list[str]:
    listed = [*(options.covariates or ()), *(options.groups or ())]
    named = [*options.targets, *filter(None, [options.event]), *listed, *(name for name in terms if name not in listed)]
    if repeated := sorted({name for name in named if named.count(name) > 1}):
        raise ValueError(f"{listing(repeated)} is given more than once among the targets and the terms.")
    return named


def _test_set(test: pd.DataFrame, target: str, roles: list[Any], options: Study) -> Labelled:
    """It needs no weights, and need not say which of its rows are replicates."""
    with naming("In the test set"):
        return Labelled(
            X=test.drop(columns=roles, errors="ignore"),
            y=_outcome(test, target, options),
            exposure=tables.amounts(test, options.exposure or options.trials),
            replicates=replicates_in(test, options.replicates, needed=False),
        )


def _check_outcome_options(options: Study) -> None:
    if options.method != "auto" and options.family not in OF_CLASSES:
        raise ValueError("--method is for classifying, so it needs --family classes.")
    if options.order and options.method != "ordinal":
        raise ValueError("--order is for ordered classes, so it needs --method ordinal.")
    if (options.event is None) == (options.family == SURVIVAL):
        raise ValueError("--family survival and --event go together: the target holds the times.")
    if (options.trials is None) == (options.family == "binomial"):
        raise ValueError("--family binomial and --trials go together: the target holds the successes.")
    if options.trials and options.exposure:
        raise ValueError("--exposure does not apply to the binomial family.")


def _outcome(table: pd.DataFrame, name: str, options: Study) -> Any:
    y = tables.outcome(table, name, options.family in OF_CLASSES)
    if options.event is not None:
        return given_follow_up(y, table[tables.label(table, options.event)])
    if options.order is None:
        return y
    order = [label.strip() for label in options.order.split(",")]
    if len(set(order)) < len(order):
        raise ValueError(f"--order names a class more than once: {options.order}.")
    labels = y.dropna().drop_duplicates()
    if len(others := labels[~labels.astype(str).isin(order)]):
        raise ValueError(f"--order leaves out {listing(others)}, which {name!r} holds.")
    return y.astype(pd.CategoricalDtype(sorted(labels, key=lambda label: order.index(str(label))), ordered=True))
