"""The PyMC model that `fit` samples.

Every number is data, and the point is padded to one of a few sizes. So one compilation serves every model, rung, fold
and fit that has the same family and the same priors of the user's.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from bayesfda.families.likelihood import Likelihood, Outcomes
from bayesfda.inference.hierarchy import distributions
from bayesfda.inference.hierarchy.toolkit import nutpie, pm, pt
from bayesfda.inference.nuts.coordinates import Directions, Roles, Unknowns, unknowns
from bayesfda.inference.nuts.data import CELLS, Data, Matrices, ScalePriors

SMALLEST_SIZE = 64  # of the point. Each next size is four times the last.


@dataclass(frozen=True)
class OwnPrior:
    """A user's distribution, and which of the scales or levels it is the prior of."""

    distribution: Any = field(compare=False)
    fingerprint: Hashable
    place: int
    of_level: bool
    by_log: bool  # the distribution is of e to the power of what is sampled


@dataclass(frozen=True)
class Structure:
    """All that a compilation depends on."""

    family: Likelihood
    size: int
    roles: Roles
    own_priors: tuple[OwnPrior, ...]


def padded(size: int) -> int:
    return SMALLEST_SIZE if size <= SMALLEST_SIZE else 4 * padded(-(-size // 4))


def define(structure: Structure) -> Any:
    family = structure.family
    with pm.Model(check_bounds=False) as model:
        data = Data.of(Matrices._make(pm.Data(name, np.ones((8, 8))) for name in Matrices._fields))
        point = pm.Flat("point", shape=structure.size)
        found = unknowns(pt, point, data.coordinates, structure.roles)
        pm.Potential("jacobian", found.log_jacobian)
        pm.Potential("padding", pm.logp(pm.Normal.dist(), found.padding))

        pm.Potential("default_priors", _tabulated(found.logs, data.scale_priors, data.heights))
        for index, prior in enumerate(structure.own_priors):
            pm.Potential(f"prior_{index}", _as_given(f"prior_{index}", prior, found, data))
        pm.Potential("coefficients", _gaussian(found, data.coordinates.directions))

        rows = data.rows
        predictor = rows.offset + found.coefficients @ data.features
        parameters = {name: pt.exp(found.scales[place]) for place, name in enumerate(family.parameter_names)}
        parameters["sigma"] = pt.exp(found.log_sigma[0])
        outcomes = Outcomes(rows.outcome, rows.weights, rows.shares)
        pm.Potential("y", family.log_likelihood_in_pymc(pm, outcomes, predictor, parameters))
    return model


@lru_cache(maxsize=64)
def compiled(structure: Structure) -> Any:
    return nutpie.compile_pymc_model(define(structure), var_names=[])


def _gaussian(found: Unknowns, directions: Directions) -> Any:
    """c ~ N(0, σ²/(floor + λ)), unless it is flat."""
    precision = (directions.floor + found.strength + directions.is_flat) * pt.exp(-2 * found.log_sigma)
    return (1 - directions.is_flat) * pm.logp(pm.Normal.dist(0, precision**-0.5), found.coefficients)


def _tabulated(values: Any, priors: ScalePriors, heights: Any) -> Any:
    """Linear within each cell, and beyond the last."""
    places = (values - priors.start) / priors.step
    cells = pt.clip(places.astype("int64"), 0, CELLS - 1)
    left = heights[cells].diagonal()
    right = heights[1:][cells].diagonal()
    return left + (right - left) * (places - cells)


def _as_given(name: str, prior: OwnPrior, found: Unknowns, data: Data) -> Any:
    distribution = distributions.with_parameters_in_model(name, prior.distribution)
    if prior.of_level:
        value = found.coefficients[prior.place]
        bounds = data.coordinates.levels
    else:
        value = found.scales[prior.place] + data.scale_priors.shift[prior.place]
        bounds = data.coordinates.scales
    if prior.by_log:
        log_density = distributions.log_density(distribution, pt.exp(value)) + value
    else:
        log_density = distributions.log_density(distribution, value)
    return pt.where(bounds.has_density[prior.place], log_density, 0)
