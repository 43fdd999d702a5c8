"""The whitening map, the log prior with its Jacobian, and their gradient.

They are the same for every family and every size, so they are written out and compiled once. As a PyTensor graph they
took several times longer to compile than a fit takes to sample.

A point holds the standardized scalars but the intercept, and then z. The `data` are as `packing` describes them.
"""

import math

import numpy as np

from bayesfda.arrays import Array
from bayesfda.inference.gibbs.jit import compiled
from bayesfda.inference.nuts.packing import unpacked

VALUE, SLOPE, LOG_PRIOR, PRIOR_SLOPE = range(4)  # of a scalar, with slopes taken along its standardized form
STRENGTH, ROOT, COEFFICIENT = range(3)  # of a coefficient: λ, 1/√(e + λ), and c


@compiled
def forward(point: Array, data: Array) -> tuple[Array, Array, Array]:
    """The linear predictor, and what it was made from: the scalars and the coefficients."""
    _, _, offset, columns, mixing, owned, each, units, starts, tables, unexplained = unpacked(data)
    count, width = len(units) - 1, len(owned)
    scalars, state, whitened = np.empty((4, count + 1)), np.empty((3, width)), np.empty(width)
    for j in range(count):
        _place(scalars, j, point[j], units, starts, tables)
    residual = unexplained
    for k in range(width):
        state[STRENGTH, k] = math.exp(scalars[VALUE, int(owned[k])]) if owned[k] >= 0 else 0.0
        state[ROOT, k] = 1 / math.sqrt(each[0, k] + state[STRENGTH, k])
        residual += each[4, k] * state[STRENGTH, k] * state[ROOT, k] ** 2
    scalars[VALUE, 0] = 0.0 if math.isnan(unexplained) else scalars[VALUE, 0] + math.log(residual) / 2
    sigma = math.exp(scalars[VALUE, 0])
    for k in range(width):
        whitened[k] = (each[1, k] * state[ROOT, k] + sigma * point[count + k]) * state[ROOT, k]
    for k in range(width):
        state[COEFFICIENT, k] = _dot(mixing[k, k:], whitened[k:])
    _place(scalars, count, (state[COEFFICIENT, 0] - units[count, 0]) / units[count, 1], units, starts, tables)
    predictor = np.empty(len(offset))
    for i in range(len(offset)):
        predictor[i] = offset[i] + scalars[VALUE, count]
    for k in range(1, width):
        _add(predictor, state[COEFFICIENT, k], columns[k - 1])
    return predictor, scalars, state


@compiled
def backward(
    by_predictor: Array, by_scalar: Array, scalars: Array, state: Array, point: Array, data: Array
) -> tuple[float, Array]:
    """The log prior, and the log posterior's gradient. `by_` names a slope: the first two are the likelihood's."""
    _, _, _, columns, mixing, owned, each, units, _, _, unexplained = unpacked(data)
    count, width, sigma = len(units) - 1, len(owned), math.exp(scalars[VALUE, 0])
    gradient, by_whitened = np.zeros(count + width), np.zeros(width)
    total, by_sigma, by_intercept, residual = 0.0, by_scalar[0], 0.0, unexplained
    for i in range(len(by_predictor)):
        by_intercept += by_predictor[i]
    for k in range(width):
        strength, root, coefficient = state[STRENGTH, k], state[ROOT, k], state[COEFFICIENT, k]
        pull = (each[2, k] + strength) * coefficient / sigma**2
        if k:
            by_coefficient = _dot(columns[k - 1], by_predictor) - pull
        else:
            by_coefficient = (by_intercept * scalars[SLOPE, count] + scalars[PRIOR_SLOPE, count]) / units[count, 1]
        _add(by_whitened[k:], by_coefficient, mixing[k, k:])
        gradient[count + k] = by_whitened[k] * sigma * root
        # σ cancels between the prior and the Jacobian of every penalized coefficient.
        total += (math.log((each[2, k] + strength + each[3, k]) * root**2) - pull * coefficient) / 2
        total += each[3, k] * scalars[VALUE, 0]
        by_sigma += pull * coefficient + each[3, k] + gradient[count + k] * point[count + k]
        residual += each[4, k] * strength * root**2
    by_sigma, by_residual = (0.0, 0.0) if math.isnan(unexplained) else (by_sigma, by_sigma / (2 * residual))
    gradient[0], gradient[1] = by_sigma, by_scalar[1]
    for k in range(width):
        if owned[k] >= 0:
            strength, variance = state[STRENGTH, k], state[ROOT, k] ** 2
            by_prior = (1 / (each[2, k] + strength) - variance - (state[COEFFICIENT, k] / sigma) ** 2) / 2
            by_map = (by_whitened[k] * each[1, k] * variance + gradient[count + k] * point[count + k] / 2) * variance
            gradient[int(owned[k])] += strength * (
                by_prior - by_map + by_residual * each[4, k] * each[0, k] * variance**2
            )
    for j in range(count):
        gradient[j] = gradient[j] * scalars[SLOPE, j] + scalars[PRIOR_SLOPE, j]
        total += scalars[LOG_PRIOR, j]
    return total + scalars[LOG_PRIOR, count], gradient


@compiled
def _place(scalars: Array, j: int, standard: float, units: Array, starts: Array, tables: Array) -> None:
    """Map a standardized scalar into its prior's support, smoothly, and as a plain rescaling away from both ends."""
    centre, scale, first, last = units[j, 0], units[j, 1], int(starts[j]), int(starts[j + 1]) - 1
    low, high = (tables[0, first] - centre) / scale, (tables[0, last] - centre) / scale
    below, above = _softplus(low - standard), _softplus(standard - high)
    value, slope = (
        centre + scale * (standard + below - above),
        -scale * math.expm1(low - high) * math.exp(-below - above),
    )
    while last - first > 1:
        middle = (first + last) // 2
        first, last = (middle, last) if tables[0, middle] <= value else (first, middle)
    rise = (tables[1, last] - tables[1, first]) / (tables[0, last] - tables[0, first])
    scalars[VALUE, j], scalars[SLOPE, j] = value, slope
    scalars[LOG_PRIOR, j] = tables[1, first] + rise * (value - tables[0, first]) - below - above
    scalars[PRIOR_SLOPE, j] = rise * slope + math.exp(-above) - math.exp(-below)


@compiled
def _softplus(value: float) -> float:
    return max(value, 0.0) + math.log1p(math.exp(-abs(value)))


@compiled
def _dot(first: Array, second: Array) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@compiled
def _add(target: Array, factor: float, values: Array) -> None:
    for i in range(len(target)):
        target[i] += factor * values[i]
