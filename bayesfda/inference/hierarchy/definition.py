"""The model at one rung of each penalty, for PyMC.

    s ~ its table, or a user's prior                 the scales: σ, the family's parameters, each free λ or group's SD
    c ~ N(0, σ²/(floor + λ)), flat, or a user's      the coefficients: `a`, and each penalty's Vᵀu
    y ~ family(offset + c · features)

`Definition` holds the priors, and `define` joins the unknowns. Which variables stand for those is up to `Coordinates`:
the sampler has whitened ones, and `to_pymc()` has the user's.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from bayesfda.families.likelihood import Likelihood, Parameters
from bayesfda.inference.form.scatter import Scatter
from bayesfda.inference.hierarchy.density import Density
from bayesfda.inference.hierarchy.hierarchy import Choice
from bayesfda.inference.hierarchy.hyperpriors import Given, is_on_log, lambda_prior_name, sd_name
from bayesfda.inference.hierarchy.problem import Problem
from bayesfda.inference.hierarchy.toolkit import pt


class Scale(NamedTuple):
    """A positive unknown, which is taken by its log."""

    name: str  # of the parameter, or of the penalty
    table: Density  # the prior of the log, unless the user gives a distribution
    distribution: Any = None  # the user's
    by_log: bool = True  # that is of the scale itself, not of its log
    shift: float = 0.0  # from the log to the units that users know
    is_sd: bool = False  # a group's SD, which stands for its λ
    scatter: Scatter | None = None  # a further factor, in λ


class Level(NamedTuple):
    """An element of `a` that has a user's prior."""

    name: str
    place: int
    distribution: Any
    density: Density


class Precisions(NamedTuple):
    """Those of the coefficients' priors, with σ = 1."""

    floor: Any  # apart from any λ that is free
    is_flat: Any  # 1 where there is no Gaussian prior
    ownership: Any  # (scales, coefficients): 1 where the scale gives the coefficient's λ


@dataclass(frozen=True)
class Definition:
    problem: Problem
    rungs: Sequence[int]
    parameters: list[Scale]  # σ, if there is one, and then the family's own
    penalties: dict[int, Scale]  # those whose λ is free, by their place
    levels: list[Level]
    precisions: Precisions

    @classmethod
    def of(cls, problem: Problem, rungs: Sequence[int], given: Given) -> Self:
        parameters = list(_parameters(problem, given))
        free = problem.hierarchy.free
        penalties = {index: _penalty(problem, index, rungs[index], given.distributions) for index in free}
        levels = list(_levels(problem, given.distributions))
        return cls(problem, rungs, parameters, penalties, levels, _precisions(problem, rungs))

    @property
    def scales(self) -> list[Scale]:
        return [*self.parameters, *self.penalties.values()]

    @property
    def sds(self) -> tuple[int, ...]:
        """The places of the scales that are a group's SD."""
        return tuple(place for place, scale in enumerate(self.scales) if scale.is_sd)


class Scales(NamedTuple):
    log_sigma: Any  # 0 where there is no σ
    logs: Any  # of all the scales, with log λ in place of each log SD. The entry of σ is not read.


class Coordinates(Protocol):
    """They give each part of the model its place in the current `pm.Model`."""

    def scales(self) -> Scales:
        """Under their priors."""

    def coefficients(self, precision: Any) -> Any:
        """Those of the features. c has this prior precision, apart from its flat elements."""

    def observe(self, predictor: Any, parameters: Parameters) -> None:
        """The outcomes."""

    def times(self, vector: Any, matrix: Any) -> Any:
        """The product with a matrix of data."""


def define(family: Likelihood, precisions: Precisions, features: Any, offset: Any, coordinates: Coordinates) -> None:
    """Fill the current `pm.Model`. `features` has a column for each row of the data."""
    log_sigma, logs = coordinates.scales()
    parameters = {name: pt.exp(logs[place]) for place, name in enumerate(family.parameter_names)}
    parameters["sigma"] = pt.exp(log_sigma)
    # A flat element gets a precision too, which nothing uses: a zero would leave NaN in the gradient.
    precision = precisions.floor + precisions.is_flat + coordinates.times(pt.exp(logs), precisions.ownership)
    coefficients = coordinates.coefficients(precision / parameters["sigma"] ** 2)
    coordinates.observe(offset + coordinates.times(coefficients, features), parameters)


def _parameters(problem: Problem, given: Given) -> Iterator[Scale]:
    for name in problem.family.parameter_names:
        shift = np.log(given.unit_noise) / 2 if name == "sigma" else 0.0
        yield Scale(name, problem.hierarchy.parameters[name], given.distributions.get(name), shift=shift)


def _penalty(problem: Problem, index: int, rung: int, given: Mapping[str, Any]) -> Scale:
    law = problem.hierarchy.laws[index]
    name = law.penalty.name
    scale = Scale(name, law.log_lambda_prior(rung), scatter=law.scatter(rung))
    if name in problem.hierarchy.log_sds:
        return scale._replace(distribution=given[sd_name(name)], is_sd=True)
    if entry := lambda_prior_name(given, law.penalty):
        return scale._replace(distribution=given[entry], by_log=not is_on_log(entry))
    return scale


def _levels(problem: Problem, given: Mapping[str, Any]) -> Iterator[Level]:
    hierarchy = problem.hierarchy
    if "intercept" in given:
        yield Level("intercept", 0, given["intercept"], hierarchy.parameters["intercept"])
    for place, effect in enumerate(hierarchy.effects, start=hierarchy.effect_places.start):
        yield Level(effect.name, place, given[effect.name], effect.density)


def _precisions(problem: Problem, rungs: Sequence[int]) -> Precisions:
    hierarchy = problem.hierarchy
    free = hierarchy.free
    held = {
        index: Choice(rung, -np.inf if index in free else hierarchy.log_lambdas[index][rung].nodes[0])
        for index, rung in enumerate(rungs)
    }
    floor = problem.columns(held).precision
    of_parameters = np.zeros((len(problem.family.parameter_names), len(floor)))
    of_penalties = np.equal.outer(free, problem.owners(rungs))
    is_flat = (floor == 0) & ~of_penalties.any(axis=0)
    return Precisions(floor, is_flat.astype(float), np.vstack([of_parameters, of_penalties]))
