"""Principal and partial-least-squares directions, plain or smoothed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from bayesfda.arrays import Array
from bayesfda.linalg import Eigensystem
from bayesfda.models.folds import Folds, Residuals

type Extractor = Callable[[Residuals, int], Array]

NEGLIGIBLE = 1e-11  # relative to the first component


def principal(data: Residuals, count: int) -> Array:
    """The top right singular vectors of E: at most `count`, and no more than its rank."""
    curves = data.curves
    if count < min(curves.shape):  # squaring is thrice as fast, and harmless while the last component is not faint
        squared = Eigensystem(curves)
        power = squared.values[:count]
        if len(power) == count and power[-1] > 1e-7 * power[0]:
            vectors = squared.leading(count)
            return curves.T @ (vectors / np.sqrt(power)) if squared.is_of_rows else vectors
    directions, sizes, _ = np.linalg.svd(curves.T, full_matrices=False)
    return directions[:, sizes > NEGLIGIBLE * sizes[0]][:, :count]


def partial_least_squares(data: Residuals, count: int) -> Array:
    """Orthonormal weights, which span the same space as those of NIPALS and SIMPLS."""
    return pls_path(data, min(count, len(data.curves)), data.covariance_bound).weights.T


class PLSPath(NamedTuple):
    weights: Array  # (fold, component, curves), where there are folds
    coefficients: Array  # (component, fold, curves): of least squares on the weights so far


def pls_path(data: Residuals | Folds, count: int, covariance_bound: float) -> PLSPath:
    """Each weight is w ∝ Eᵀf, with f what the earlier scores leave of the outcome. They stop once that is zero.

    The direction r is w, less enough of the earlier ones for the scores Er to be orthonormal. Its loading is EᵀEr.
    """
    covariances = data.covariances
    *batch, size = covariances.shape
    count = min(count, size)
    weights, directions, loadings = np.empty((3, *batch, count, size))
    coefficients = [np.zeros_like(covariances)]
    for index in range(count):
        earlier = np.s_[..., :index, :]
        weight = covariances - np.vecmat(np.matvec(weights[earlier], covariances), weights[earlier])
        length = np.sqrt(np.vecdot(weight, weight))[..., None]
        if length.min() <= NEGLIGIBLE / 100 * covariance_bound:
            break
        weights[..., index, :] = weight = weight / length
        direction = weight - np.vecmat(np.matvec(loadings[earlier], weight), directions[earlier])
        loading = data.times(direction)
        scale = np.abs(np.vecdot(direction, loading))[..., None] ** -0.5
        directions[..., index, :] = direction = scale * direction
        loadings[..., index, :] = loading = scale * loading
        slope = np.vecdot(direction, covariances)[..., None]
        coefficients.append(coefficients[-1] + slope * direction)
        covariances = covariances - slope * loading
    return PLSPath(weights[..., : len(coefficients) - 1, :], np.array(coefficients[1:]))


@dataclass(frozen=True)
class Smoother:
    """The norm vᵀ(I + λPᵀP)v. Directions extracted under it are the plain ones of E(I + λPᵀP)^(−½), mapped back."""

    roughness: Array  # eigenvalues of PᵀP
    axes: Array
    strength: float = 0.0

    @classmethod
    def of(cls, root: Array) -> Self:
        _, sizes, axes = np.linalg.svd(root)
        sizes = np.where(sizes > 1e-12 * sizes[0], sizes, 0)
        return cls(np.pad(sizes**2, (0, len(axes) - len(sizes))), axes.T)

    def extract(self, extractor: Extractor, data: Residuals, count: int) -> Array:
        softened = self.axes / np.sqrt(1 + self.strength * self.roughness)
        return softened @ extractor(Residuals(data.curves @ softened, data.outcome), count)
