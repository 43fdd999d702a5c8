"""The priors of σ, the family's parameters, the intercept, effects, SDs and each λ: the defaults, or the user's own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bayesfda.arrays import Array
from bayesfda.families import Family
from bayesfda.inference.form.mixed_form import MixedForm, Penalty
from bayesfda.inference.hierarchy.density import Density
from bayesfda.inference.hierarchy.laws import GaussianLaw, SparseLaw
from bayesfda.messages import listing
from bayesfda.terms.base import suffixed
from bayesfda.terms.design import Design


class Given(NamedTuple):
    """The user's distributions, by name."""

    distributions: Mapping[str, Any]
    unit_noise: float  # a prior on σ is on that of a row of weight 1, which is σ √unit_noise


NONE_GIVEN = Given({}, unit_noise=1.0)


@dataclass(frozen=True)
class EffectPrior:
    """A user's prior on one covariate's effect."""

    name: str
    column: int  # of θ
    density: Density


def check_names(given: Mapping[str, Any], family: Family, design: Design, form: MixedForm) -> None:
    known = ["intercept", *family.parameter_names, *design.effects[1:]]
    known += [sd_name(term.name) for term in design.with_levels]
    known += sorted({name for penalty in form.penalties for name in _lambda_names(penalty)}, key=len)
    if unknown := [name for name in given if name not in known]:
        raise ValueError(f"priors names {listing(unknown)}, but this model's parameters are {listing(known, 20)}.")
    if ambiguous := [name for name in given if known.count(name) > 1]:
        raise ValueError(f"priors names {listing(ambiguous)}, which is a covariate and a parameter. Rename the column.")


def of_parameters(
    given: Mapping[str, Any], family: Family, level: float, spread: float, unit_noise: float
) -> dict[str, Density]:
    """By name. The linear predictor's rough `level` and `spread` say only how far the densities must reach."""
    priors = {"intercept": Density.flat(level - 1e4 * spread, level + 1e4 * spread, "flat")}
    if "intercept" in given:
        priors["intercept"] = _own(given, "intercept", level - 20 * spread, level + 20 * spread, by_log=False)
    if family.has_sigma:
        priors["sigma"] = Density.flat(np.log(spread) - 30, np.log(spread) + 30, "p(σ²) ∝ 1/σ²")
        if "sigma" in given:
            priors["sigma"] = _own_sd(given, "sigma", spread).shifted(-np.log(unit_noise) / 2)
    for parameter in family.parameters:
        priors[parameter.name] = Density(parameter.log_values, parameter.log_density, parameter.description)
        if parameter.name in given:
            priors[parameter.name] = _own(given, parameter.name, -7, 17, by_log=True)
    return priors


def of_effects(given: Mapping[str, Any], design: Design, sizes: Array) -> tuple[EffectPrior, ...]:
    """`sizes` has a row for each element of θ, whose length is that of an effect which would explain the outcome."""
    priors = []
    for column, name in enumerate(design.effects[1:], start=1):
        # A fold may lack a rare category, whose effect is then zero.
        if name in given and (reach := 20 * float(np.linalg.norm(sizes[column]))):
            priors.append(EffectPrior(name, column, _own(given, name, -reach, reach, by_log=False)))
    return tuple(priors)


def of_sds(given: Mapping[str, Any], design: Design, spread: float) -> dict[str, Density]:
    """By group, the prior of the log of its SD."""
    groups = [term.name for term in design.with_levels if sd_name(term.name) in given]
    return {group: _own_sd(given, sd_name(group), spread) for group in groups}


def of_lambdas(given: Mapping[str, Any], laws: Sequence[GaussianLaw | SparseLaw]) -> tuple[tuple[Density, ...], ...]:
    """For each penalty and each of its rungs, the prior of log λ."""
    names = [lambda_prior_name(given, law.penalty) for law in laws]
    possible = {name for law in laws for name in _lambda_names(law.penalty)}
    if idle := [name for name in given if name in possible and name not in names]:
        raise ValueError(f"priors {listing(idle)} would not be used: other entries give the prior of every such λ.")
    return tuple(_of_rungs(given, name, law) for name, law in zip(names, laws, strict=True))


def sd_name(group: str) -> str:
    return suffixed("sd", group)


def lambda_prior_name(given: Mapping[str, Any], penalty: Penalty) -> str | None:
    """The entry that gives this λ its prior. One for the term's SD goes before any."""
    if sd_name(penalty.name) in given:
        return None
    return next((name for name in _lambda_names(penalty) if name in given), None)


def is_on_log(name: str) -> bool:
    """Whether this entry of `priors` is the distribution of a log λ."""
    return name.startswith("log_lambda")


def _lambda_names(penalty: Penalty) -> list[str]:
    own = [f"lambda_{penalty.name}", f"log_lambda_{penalty.name}"]
    return own if penalty.is_automatic else [*own, "lambda", "log_lambda"]


def _of_rungs(given: Mapping[str, Any], name: str | None, law: GaussianLaw | SparseLaw) -> tuple[Density, ...]:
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
    return (_own(given, name, low, high, by_log=not is_on_log(name), of_log=is_on_log(name)),)


def _own_sd(given: Mapping[str, Any], name: str, spread: float) -> Density:
    return _own(given, name, np.log(spread) - 15, np.log(spread) + 10, by_log=True)


def _own(given: Mapping[str, Any], name: str, low: float, high: float, by_log: bool, of_log: bool = False) -> Density:
    from bayesfda.inference.hierarchy.tabulation import tabulated  # it loads PyMC

    return tabulated(name, given[name], low, high, by_log, of_log)
