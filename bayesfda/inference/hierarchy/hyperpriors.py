"""The priors of σ, the family's shape, the intercept and each λ: the defaults, or the user's own."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bayesfda.arrays import Array
from bayesfda.families import Family
from bayesfda.inference.form.mixed_form import MixedForm, Penalty
from bayesfda.inference.hierarchy.laws import GaussianLaw, SparseLaw
from bayesfda.inference.hierarchy.tables import Table
from bayesfda.messages import listing


def check_names(given: Mapping[str, Any], family: Family, form: MixedForm) -> None:
    known = ["intercept", *family.parameter_names]
    known += sorted({name for penalty in form.penalties for name in _lambda_names(penalty)}, key=len)
    if unknown := [name for name in given if name not in known]:
        raise ValueError(f"priors names {listing(unknown)}, but this model's parameters are {listing(known, 12)}.")


def of_parameters(given: Mapping[str, Any], family: Family, rough: Array, unit_noise: float) -> dict[str, Table]:
    """By name. `rough` holds a guess at each row's linear predictor, which says only how far the tables must reach."""
    level, spread = float(rough.mean()), float(rough.std()) if family.has_sigma else 1.0
    tables = {"intercept": Table.flat(level - 1e4 * spread, level + 1e4 * spread, "flat")}
    reaches = {"intercept": (level - 20 * spread, level + 20 * spread)}
    if family.has_sigma:
        log_spread = np.log(spread)
        tables["sigma"] = Table.flat(log_spread - 30, log_spread + 30, "p(σ²) ∝ 1/σ²")
        reaches["sigma"] = log_spread - 15, log_spread + 10
    for parameter in family.parameters:
        tables[parameter.name] = Table(parameter.log_values, parameter.log_density, parameter.description)
        reaches[parameter.name] = -7, 17
    for name in tables.keys() & given.keys():
        table = Table.of_distribution(name, given[name], *reaches[name], by_log=name != "intercept")
        tables[name] = table.shifted(-np.log(unit_noise) / 2) if name == "sigma" else table
    return tables


def of_lambdas(given: Mapping[str, Any], laws: Sequence[GaussianLaw | SparseLaw]) -> tuple[tuple[Table, ...], ...]:
    """For each penalty and each of its rungs, the prior of log λ."""
    names = [lambda_prior_name(given, law.penalty) for law in laws]
    if idle := [name for name in given if "lambda" in name and name not in names]:
        raise ValueError(f"priors {listing(idle)} would not be used: other entries give the prior of every such λ.")
    return tuple(_of_rungs(given, name, law) for name, law in zip(names, laws, strict=True))


def lambda_prior_name(given: Mapping[str, Any], penalty: Penalty) -> str | None:
    return next((name for name in _lambda_names(penalty) if name in given), None)


def _lambda_names(penalty: Penalty) -> list[str]:
    return [f"lambda_{penalty.name}", f"log_lambda_{penalty.name}", "lambda", "log_lambda"]


def _of_rungs(given: Mapping[str, Any], name: str | None, law: GaussianLaw | SparseLaw) -> tuple[Table, ...]:
    penalty = law.penalty
    defaults = tuple(law.log_lambda_prior(rung) for rung in range(len(penalty.blocks)))
    if name is None:
        return defaults
    if len(defaults) > 1:
        raise ValueError(
            f"priors[{name!r}] does not apply to {penalty.name!r}, whose rungs have λs that cannot be compared. "
            "Use PSpline() or Ridge() for that curve, or name another term's λ, as in 'lambda_subject'."
        )
    low, high = defaults[0].nodes[[0, -1]]
    return (Table.of_distribution(name, given[name], low, high, by_log=not name.startswith("log")),)
