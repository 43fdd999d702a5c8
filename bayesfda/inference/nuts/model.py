"""The PyMC model that `fit` samples: the definition, in whitened coordinates.

Every number is data, and the point is padded to one of a few sizes. So one compilation serves every model, rung, fold
and fit that has the same family and the same priors of the user's.
"""

import gc
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from bayesfda.families.likelihood import Likelihood, Outcomes, Parameters
from bayesfda.inference.hierarchy import distributions
from bayesfda.inference.hierarchy.definition import Scales, define
from bayesfda.inference.hierarchy.toolkit import nutpie, pm, pt
from bayesfda.inference.nuts.coordinates import Roles, unknowns
from bayesfda.inference.nuts.data import CELLS, Data, Matrices
from bayesfda.inference.nuts.product import times

SMALLEST_SIZE = 64  # of the point. Each next size is four times the last.
RARE_COLLECTIONS = 200_000  # new objects between two runs of the garbage collector


@dataclass(frozen=True)
class OwnPrior:
    """A user's distribution, and which of the scales or levels it is the prior of."""

    distribution: Any = field(compare=False)
    fingerprint: Hashable
    place: int
    by_log: bool  # the distribution is of e to the power of what is sampled


@dataclass(frozen=True)
class Structure:
    """All that a compilation depends on."""

    family: Likelihood
    size: int
    roles: Roles
    scale_priors: tuple[OwnPrior, ...]
    level_priors: tuple[OwnPrior, ...]


def padded(size: int) -> int:
    return SMALLEST_SIZE if size <= SMALLEST_SIZE else 4 * padded(-(-size // 4))


def build(structure: Structure) -> Any:
    with pm.Model(check_bounds=False) as model:
        data = Data.of(Matrices._make(pm.Data(name, np.ones((8, 8))) for name in Matrices._fields))
        define(structure.family, data.change.precisions, data.features, data.rows.offset, Whitened(structure, data))
    return model


@lru_cache(maxsize=64)
def compiled(structure: Structure) -> Any:
    with _collecting_rarely():
        return nutpie.compile_pymc_model(build(structure), var_names=[])


class Whitened:
    """Each unknown is a function of one point, so its prior is a potential."""

    def __init__(self, structure: Structure, data: Data) -> None:
        self.structure = structure
        self.data = data
        self.found = unknowns(pt, pm.Flat("point", shape=structure.size), data.change, structure.roles)
        pm.Potential("jacobian", self.found.log_jacobian)
        pm.Potential("padding", pm.logp(pm.Normal.dist(), self.found.padding))

    def scales(self) -> Scales:
        found = self.found
        pm.Potential("default_priors", _tabulated(found.logs, self.data))
        for prior in self.structure.scale_priors:
            value = found.scales[prior.place] + self.data.scale_priors.shift[prior.place]
            _as_given(f"scale_{prior.place}", prior, value, self.data.change.scales.has_density)
        return Scales(found.log_sigma, found.logs)

    def coefficients(self, precision: Any) -> Any:
        values = self.found.coefficients
        change = self.data.change
        log_density = (pt.log(precision / (2 * np.pi)) - precision * values**2) / 2
        pm.Potential("coefficients", (1 - change.precisions.is_flat) * log_density)
        for prior in self.structure.level_priors:
            _as_given(f"level_{prior.place}", prior, values[prior.place], change.levels.has_density)
        return values

    def observe(self, predictor: Any, parameters: Parameters) -> None:
        rows = self.data.rows
        outcomes = Outcomes(rows.outcome, rows.weights, rows.shares, rows.trials)
        pm.Potential("y", self.structure.family.log_likelihood_in_pymc(pm, outcomes, predictor, parameters))

    def times(self, vector: Any, matrix: Any) -> Any:
        return times(vector, matrix)


def _tabulated(values: Any, data: Data) -> Any:
    """Linear within each cell, and beyond the last."""
    priors = data.scale_priors
    places = (values - priors.start) / priors.step
    cells = pt.clip(places.astype("int64"), 0, CELLS - 1)
    columns = priors.column.astype("int64")
    left = data.heights[cells, columns]
    right = data.heights[cells + 1, columns]
    return left + (right - left) * (places - cells)


def _as_given(name: str, prior: OwnPrior, value: Any, has_density: Any) -> None:
    distribution = distributions.with_parameters_in_model(name, prior.distribution)
    if prior.by_log:
        log_density = distributions.log_density(distribution, pt.exp(value)) + value
    else:
        log_density = distributions.log_density(distribution, value)
    pm.Potential(name, pt.where(has_density[prior.place], log_density, 0))


@contextmanager
def _collecting_rarely() -> Iterator[None]:
    """Numba makes millions of objects, and each full collection walks all that the process holds."""
    thresholds = gc.get_threshold()
    gc.set_threshold(RARE_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
