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

from bayesfda.inference.hierarchy.laws import log_lambda_for


class Bounds(NamedTuple):
    """For each of several numbers, a guess at its posterior mean and SD, and the ends of its prior's support."""

    centre: Any
    scale: Any
    low: Any
    high: Any
    has_density: Any  # 0 on a point mass


class Directions(NamedTuple):
    """One entry for each element of w, and so for each coefficient."""

    information: Any  # e
    pull: Any  # b
    floor: Any  # the coefficient's prior precision, apart from any λ that is sampled
    is_flat: Any  # 1 if it has no Gaussian prior
    energy: Any  # b²/(e r₀), in the penalized sum of squares R(λ) = r₀ + Σ (b²/e) λ/(e + λ); or 0


class Coordinates(NamedTuple):
    scales: Bounds
    levels: Bounds  # of the first coefficients, which are those with a user's prior
    directions: Directions
    mixing: Any  # Tᵀ
    ownership: Any  # (scales, coefficients): 1 where the scale is the coefficient's λ


class Roles(NamedTuple):
    """What the code depends on, as against the numbers."""

    has_sigma: bool
    sds: tuple[int, ...]  # the scales that are a group's log SD
    n_levels: int


class Unknowns(NamedTuple):
    scales: Any  # as they are sampled
    logs: Any  # the same, with log λ in place of each log SD
    log_sigma: Any
    strength: Any  # each coefficient's λ
    coefficients: Any
    padding: Any
    log_jacobian: Any


class Bounded(NamedTuple):
    values: Any
    log_slopes: Any


def unknowns(xp: Any, point: Any, coordinates: Coordinates, roles: Roles) -> Unknowns:
    """`xp` is NumPy or `pytensor.tensor`. Draws may lead."""
    directions = coordinates.directions
    n_scales = coordinates.scales.centre.shape[0]
    size = n_scales + directions.pull.shape[0]
    z = point[..., n_scales:size]
    scales, log_slopes = _bounded(xp, point[..., :n_scales], coordinates.scales)
    log_jacobian = log_slopes.sum(axis=-1)

    log_sigma = scales[..., 0, None] if roles.has_sigma else xp.zeros(1)
    logs = scales
    for place in roles.sds:
        log_lambda = log_lambda_for(log_sigma[..., 0], scales[..., place])
        logs = _with(xp, logs, place, log_lambda)
    strength = xp.exp(logs) @ coordinates.ownership
    precision = directions.information + strength
    if roles.has_sigma:  # the first scale is log σ − ½ log(R(λ)/r₀)
        residual = 1 + (directions.energy * strength / precision).sum(axis=-1, keepdims=True)
        log_sigma = log_sigma + xp.log(residual) / 2

    log_sd = log_sigma - xp.log(precision) / 2
    coefficients = (directions.pull / precision + xp.exp(log_sd) * z) @ coordinates.mixing
    log_jacobian += log_sd.sum(axis=-1)
    for place in range(roles.n_levels):
        bounds = Bounds._make(each[place] for each in coordinates.levels)
        level, log_slope = _bounded(xp, (coefficients[..., place] - bounds.centre) / bounds.scale, bounds)
        coefficients = _with(xp, coefficients, place, level)
        log_jacobian += log_slope - xp.log(bounds.scale)
    return Unknowns(scales, logs, log_sigma, strength, coefficients, point[..., size:], log_jacobian)


def _with(xp: Any, array: Any, place: int, value: Any) -> Any:
    """A copy with this value at one place of the last axis."""
    if xp is not np:
        return array[place].set(value)
    return np.where(np.arange(array.shape[-1]) == place, value[..., None], array)


def _bounded(xp: Any, standard: Any, bounds: Bounds) -> Bounded:
    """Map the real line smoothly into the support. Away from both ends it is a plain rescaling.

    x = centre + scale · (z + softplus(low − z) − softplus(z − high)), with the ends in the units of z
    """
    low = (bounds.low - bounds.centre) / bounds.scale
    high = (bounds.high - bounds.centre) / bounds.scale
    below = _softplus(xp, low - standard)
    above = _softplus(xp, standard - high)
    values = bounds.centre + bounds.scale * (standard + below - above)
    return Bounded(values, xp.log(-bounds.scale * xp.expm1(low - high)) - below - above)


def _softplus(xp: Any, values: Any) -> Any:
    return xp.logaddexp(0, values)
