"""From the sampler's point to the model's unknowns. The same lines run on PyTensor variables and on arrays of draws.

A point holds the standardized scales, then z, and then padding. The scales are log σ, the log of each of the family's
own parameters, and each free log λ, or the log SD of a group that has a prior on that. With T, e and b from a pilot
fit, the coefficients are c = Tw, where

    w = (b + σ √(e + λ) z) / (e + λ)

For a Gaussian outcome and one penalty, z is then standard normal whatever σ and λ are. Otherwise it is only a change
of variables, with its Jacobian.
"""

from typing import Any, NamedTuple

import numpy as np

from bayesfda.inference.hierarchy.definition import Precisions
from bayesfda.inference.hierarchy.laws import log_lambda_for
from bayesfda.inference.nuts.product import times


class Bounds(NamedTuple):
    """For each of several numbers, a guess at its posterior mean and SD, and the ends of its prior's support."""

    centre: Any
    scale: Any
    low: Any  # in those SDs from that mean
    high: Any
    has_density: Any  # 0 on a point mass


class Directions(NamedTuple):
    """One entry for each element of w, and so for each coefficient."""

    information: Any  # e
    pull: Any  # b
    energy: Any  # b²/(e r₀), in the penalized sum of squares R(λ) = r₀ + Σ (b²/e) λ/(e + λ); or 0


class Change(NamedTuple):
    """The numbers of the change of variables."""

    scales: Bounds
    levels: Bounds  # of the first coefficients, which are those with a user's prior
    directions: Directions
    mixing: Any  # Tᵀ
    precisions: Precisions


class Roles(NamedTuple):
    """What the code depends on, as against the numbers."""

    has_sigma: bool
    sds: tuple[int, ...]  # the scales that are a group's log SD
    n_levels: int


class Unknowns(NamedTuple):
    scales: Any  # as they are sampled
    logs: Any  # the same, with log λ in place of each log SD
    log_sigma: Any
    coefficients: Any
    padding: Any
    log_jacobian: Any


class Bounded(NamedTuple):
    values: Any
    log_slopes: Any


def unknowns(xp: Any, point: Any, change: Change, roles: Roles) -> Unknowns:
    """`xp` is NumPy or `pytensor.tensor`. Draws may lead."""
    directions = change.directions
    n_scales = change.scales.centre.shape[0]
    size = n_scales + directions.pull.shape[0]
    z = point[..., n_scales:size]
    scales, log_slopes = _bounded(xp, point[..., :n_scales], change.scales)
    log_jacobian = log_slopes.sum(axis=-1)

    log_sigma = scales[..., 0] if roles.has_sigma else xp.zeros(point.shape[:-1])
    logs = scales
    for place in roles.sds:
        logs = _with(xp, logs, place, log_lambda_for(log_sigma, scales[..., place]))
    strength = _times(xp, xp.exp(logs), change.precisions.ownership)
    precision = directions.information + strength
    if roles.has_sigma:  # the first scale is log σ − ½ log(R(λ)/r₀)
        log_sigma = log_sigma + xp.log1p((directions.energy * strength / precision).sum(axis=-1)) / 2

    log_sd = log_sigma[..., None] - xp.log(precision) / 2
    coefficients = _times(xp, directions.pull / precision + xp.exp(log_sd) * z, change.mixing)
    log_jacobian += log_sd.sum(axis=-1)
    for place in range(roles.n_levels):
        bounds = Bounds._make(each[place] for each in change.levels)
        level, log_slope = _bounded(xp, (coefficients[..., place] - bounds.centre) / bounds.scale, bounds)
        coefficients = _with(xp, coefficients, place, level)
        log_jacobian += log_slope - xp.log(bounds.scale)
    return Unknowns(scales, logs, log_sigma, coefficients, point[..., size:], log_jacobian)


def _times(xp: Any, vector: Any, matrix: Any) -> Any:
    return vector @ matrix if xp is np else times(vector, matrix)


def _with(xp: Any, array: Any, place: int, value: Any) -> Any:
    """A copy with this value at one place of the last axis."""
    if xp is not np:
        return array[place].set(value)
    return np.where(np.arange(array.shape[-1]) == place, value[..., None], array)


def _bounded(xp: Any, standard: Any, bounds: Bounds) -> Bounded:
    """Map the real line smoothly into the support. Away from both ends it is a plain rescaling.

    x = centre + scale · (z + softplus(low − z) − softplus(z − high))
    """
    below = _softplus(xp, bounds.low - standard)
    above = _softplus(xp, standard - bounds.high)
    values = bounds.centre + bounds.scale * (standard + below - above)
    return Bounded(values, xp.log(-bounds.scale * xp.expm1(bounds.low - bounds.high)) - below - above)


def _softplus(xp: Any, values: Any) -> Any:
    return np.logaddexp(0, values) if xp is np else xp.softplus(values)
