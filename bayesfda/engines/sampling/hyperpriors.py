"""The priors of σ, the family's shape, the intercept and each λ: the defaults, or the user's own."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayesfda.arrays import Array
from bayesfda.engines.mixed_form import MixedForm, Penalty
from bayesfda.engines.sampling.tables import Table
from bayesfda.engines.spectrum import Spectrum
from bayesfda.families import Family
from bayesfda.messages import listing


def check_names(given: Mapping[str, Any], family: Family, form: MixedForm) -> None:
    known = ["intercept", *([] if family.discrete else ["sigma"]), *filter(None, [family.shape_name])]
    known += sorted({name for penalty in form.penalties for name in _lambda_names(penalty)}, key=len)
    if unknown := [name for name in given if name not in known]:
        raise ValueError(f"priors names {listing(unknown)}, but this model's parameters are {listing(known, 12)}.")


def of_parameters(given: Mapping[str, Any], family: Family, rough: Array, unit_noise: float) -> dict[str, Table]:
    """By name. `rough` holds a guess at each row's linear predictor, which says only how far the tables must reach."""
    level, spread = float(rough.mean()), 1.0 if family.discrete else float(rough.std())
    tables = {"intercept": Table.flat(level - 1e4 * spread, level + 1e4 * spread, "flat")}
    reaches = {"intercept": (level - 20 * spread, level + 20 * spread)}
    if not family.discrete:
        log_spread = np.log(spread)
        tables["sigma"] = Table.flat(log_spread - 30, log_spread + 30, "p(σ²) ∝ 1/σ²")
        reaches["sigma"] = log_spread - 15, log_spread + 10
    if family.shape_name:
        tables[family.shape_name], reaches[family.shape_name] = Table(*family.shape_prior()), (-7, 17)
    for name in tables.keys() & given.keys():
        table = Table.of_distribution(name, given[name], *reaches[name], by_log=name != "intercept")
        tables[name] = table.shifted(-np.log(unit_noise) / 2) if name == "sigma" else table
    return tables


def of_lambdas(given: Mapping[str, Any], form: MixedForm) -> tuple[tuple[Table, ...], ...]:
    """For each penalty and each of its rungs, the prior of log λ."""
    names = [lambda_prior_name(given, penalty) for penalty in form.penalties]
    if idle := [name for name in given if "lambda" in name and name not in names]:
        raise ValueError(f"priors {listing(idle)} would not be used: other entries give the prior of every such λ.")
    return tuple(_of_rungs(given, name, penalty) for name, penalty in zip(names, form.penalties, strict=True))


def lambda_prior_name(given: Mapping[str, Any], penalty: Penalty) -> str | None:
    return next((name for name in _lambda_names(penalty) if name in given), None)


def _lambda_names(penalty: Penalty) -> list[str]:
    return [f"lambda_{penalty.name}", f"log_lambda_{penalty.name}", "lambda", "log_lambda"]


def _of_rungs(given: Mapping[str, Any], name: str | None, penalty: Penalty) -> tuple[Table, ...]:
    defaults = tuple(_uniform_on_edf(block.spectrum) for block in penalty.blocks)
    if penalty.prior.slots:
        nodes = np.linspace(-40, 25, 651)
        defaults = (Table(nodes, -2 * np.logaddexp(nodes / 2, -nodes / 2), "λ/(1 + λ) ~ Uniform(0, 1)"),)
    if name is None:
        return defaults
    if len(defaults) > 1:
        raise ValueError(
            f"priors[{name!r}] does not apply to {penalty.name!r}, whose rungs have λs that cannot be compared. "
            "Use PSpline() or Ridge() for that curve, or name another term's λ, as in 'lambda_subject'."
        )
    low, high = defaults[0].nodes[[0, -1]]
    return (Table.of_distribution(name, given[name], low, high, by_log=not name.startswith("log")),)


def _uniform_on_edf(spectrum: Spectrum) -> Table:
    """The exact engine's prior. It reaches far down, as other terms may leave this one far less noise than it sees."""
    lowest, highest = spectrum.limits
    nodes = np.arange(highest, min(lowest, highest - 50), -0.1)[::-1]
    return Table(nodes, spectrum.log_prior(spectrum.shrinkage(nodes)), "uniform on the effective degrees of freedom")
