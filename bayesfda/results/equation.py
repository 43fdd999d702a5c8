"""The fit as an intercept and a coefficient for each column, for software that has never heard of it."""

from collections import Counter
from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesfda.families import LogNormal, Ordinal
from bayesfda.families.categorical import Categorical
from bayesfda.fitting.record import Fit
from bayesfda.inputs.equation import ByLabel, Summand
from bayesfda.inputs.table import Table
from bayesfda.messages import warn
from bayesfda.results import ordinal, survival

INTERCEPT = "intercept"
AVERAGED = "This is at the posterior mean. The model averages over the posterior, so its predictions differ."
INVERSE_LINKS = {"log": "exp(sum)", "logit": "1 / (1 + exp(-sum))"}


class _Ending(NamedTuple):
    """How the sum becomes a prediction."""

    after: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    constant: float = 0.0  # added to the intercept


def equation(fit: Fit, table: Table | None = None) -> pd.Series:
    """With a warning unless it can be applied to the columns as they are."""
    series = _equation(fit, table)
    if needed := [*series.attrs["apply_first"], *series.attrs["apply_after"]]:
        warn(f"The equation alone does not give the prediction; its attrs hold the rest. {' '.join(needed)}")
    return series


def equation_table(fit: Fit, table: Table | None = None) -> pd.DataFrame:
    """For a file: `column` and `coefficient`. Any instructions are in the first row, and any constants are columns."""
    series = _equation(fit, table)
    constants = series.attrs["constants"]
    labels = list(dict.fromkeys([*series.index, *(label for curve in constants.values() for label in curve)]))
    columns: dict[str, Any] = {"column": _index(labels)}
    for name, values in {"coefficient": series.to_dict(), **constants}.items():
        columns[name] = [values.get(label, np.nan) for label in labels]
    for name in ("apply_first", "apply_after", "notes"):
        if sentences := series.attrs[name]:
            columns[name] = [" ".join(sentences)] + [""] * (len(labels) - 1)
    return pd.DataFrame(columns)


def _equation(fit: Fit, table: Table | None) -> pd.Series:
    if fit.solution.ensemble:
        raise ValueError(
            "Flexible() has no equation, since it is an ensemble of linear and nonlinear models. "
            "Deploy the saved model itself, or fit the default model."
        )
    ending = _ending(fit)
    summands = _summands(fit, table)
    constant = float(fit.posterior.mean[0]) + ending.constant + sum(each.constant for each in summands)
    coefficients: ByLabel = {INTERCEPT: constant}
    constants: dict[str, ByLabel] = {}
    for summand in summands:
        if INTERCEPT in summand.coefficients:
            raise ValueError(f"A column is called {INTERCEPT!r}, as the equation's first entry is. Rename it.")
        for label, coefficient in (summand.coefficients | summand.indicators).items():
            coefficients[label] = coefficients.get(label, 0.0) + coefficient
        for name, curve in summand.constants.items():
            _add_constant(constants, name, curve)

    series = pd.Series(list(coefficients.values()), _index(coefficients), name="coefficient")
    series.attrs = {  # plain lists and dicts, which pandas can compare when it joins Series
        "apply_first": list(dict.fromkeys(line for each in summands for line in each.first)),
        "constants": constants,
        "apply_after": list(ending.after),
        "notes": [*dict.fromkeys(line for each in summands for line in each.notes), *ending.notes],
    }
    return series


def _summands(fit: Fit, table: Table | None) -> list[Summand]:
    """The curves come first, in the order of their columns."""
    terms = sorted(fit.design.terms, key=lambda term: min(term.used_columns().tolist(), default=np.inf))
    summands = [term.equation(fit.posterior.mean[term.columns], table) for term in terms]
    # Two curves may take one column. Its coefficients add up only where both take it as it is.
    uses = Counter(label for summand in summands for label in summand.coefficients)
    for place, (term, summand) in enumerate(zip(terms, summands, strict=True)):
        is_shared = any(uses[label] > 1 for label in summand.coefficients)
        if summand.first and is_shared:
            summands[place] = summand.prefixed(term.name)
    return summands


def _add_constant(constants: dict[str, ByLabel], name: str, curve: ByLabel) -> None:
    known = constants.setdefault(name, {})
    if any(known.get(label, value) != value for label, value in curve.items()):
        raise ValueError(f"There is no equation, since two curves on the same columns each need their own {name!r}.")
    known |= curve


def _index(labels: Iterable[Hashable]) -> pd.Index:
    return pd.Index(list(labels), dtype=object, name="column", tupleize_cols=False)


def _ending(fit: Fit) -> _Ending:
    family = fit.family
    if isinstance(family, Categorical):
        raise ValueError(
            "A discriminant has no equation, since its probabilities are not linear in one sum. "
            "discriminant(label).equation() gives one class's score, and the logistic method has an equation."
        )
    if isinstance(family, LogNormal):
        return _lognormal_ending(fit)
    if isinstance(family, Ordinal):
        cutpoints = ", ".join(f"{value!r} for {label}" for label, value in ordinal.cutpoints(fit)["mean"].items())
        after = f"The probability of a class or a higher one is 1 / (1 + exp(c - sum)), where c is {cutpoints}."
        return _Ending((after,), (AVERAGED,))
    if family.censored:
        note = "The sum is the log of the hazard, relative to that of the average training row."
        return _Ending(notes=(note,), constant=-survival.average_predictor(fit))
    if family.is_linear:
        return _Ending()
    classes = getattr(family, "classes", None)
    what = "The expected outcome" if classes is None else f"The probability of the class {classes[1]}"
    scaled = f", times the {family.exposure_name}" if fit.observed.exposed or family.takes_trials else ""
    return _Ending((f"{what} is {INVERSE_LINKS[family.link]}{scaled}.",), (AVERAGED,))


def _lognormal_ending(fit: Fit) -> _Ending:
    """The mean is exp(η + v/2), where v is the variance of log y, with that of any level whose effect is unknown."""
    half_variance = fit.posterior.noise_sd**2 / 2
    constant = half_variance * fit.solution.typical_noise
    after = ["The expected outcome is exp(sum)."]
    for term in fit.design.with_levels:
        added = float(half_variance * fit.level_noise[term.name])
        if term.is_error:
            constant += added
        else:
            after.append(f"For a level that is not listed, first add {term.times_squared_loading(added)} to the sum.")
    note = f"The intercept includes {constant:.6g}, half the variance of log y. Without that, exp(sum) is the median."
    return _Ending(tuple(after), (note,), float(constant))
