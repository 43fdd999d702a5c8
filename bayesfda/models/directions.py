"""Principal and partial-least-squares directions, plain or smoothed."""

from collections.abc import Callable
from dataclasses import dataclass
from math import sqrt
from typing import Self

import numpy as np

from bayesfda.arrays import Array
from bayesfda.models.term_data import Residuals

type Extractor = Callable[[Residuals, int], Array]

NEGLIGIBLE = 1e-11  # relative to the first component


def principal(data: Residuals, count: int) -> Array:
    """The top right singular vectors of E: at most `count`, and no more than its rank."""
    curves = data.curves
    wide = len(data.curves) < data.curves.shape[1]
    if count < min(curves.shape):  # squaring is twice as fast, and harmless while the last component is not faint
        power, vectors = np.linalg.eigh(curves @ curves.T if wide else curves.T @ curves)
        power = power[: -count - 1 : -1]
        vectors = vectors[:, : -count - 1 : -1]
        if power[-1] > 1e-7 * power[0]:
            return curves.T @ (vectors / np.sqrt(power)) if wide else vectors
    directions, sizes, _ = np.linalg.svd(curves.T, full_matrices=False)
    return directions[:, sizes > NEGLIGIBLE * sizes[0]][:, :count]


def partial_least_squares(data: Residuals, count: int) -> Array:
    """Orthonormal weights w ∝ Eᵀf, with f what the earlier scores Ew leave of the outcome.

    They span the same space as the weights of NIPALS and SIMPLS. They stop early once f is orthogonal to E.
    """
    curves = np.ascontiguousarray(data.curves)
    left = data.outcome
    count = min(count, *curves.shape)
    weights = np.zeros((count, curves.shape[1]))
    scores = np.zeros((count, len(curves)))
    floor = (NEGLIGIBLE / 100 * np.linalg.norm(curves) * np.linalg.norm(left)) ** 2
    for index in range(count):
        weight = left @ curves
        weight -= weights @ weight @ weights
        if (size := weight @ weight) <= floor:
            return weights[:index].T
        weights[index] = weight / sqrt(size)
        score = curves @ weights[index]
        score -= scores @ score @ scores
        score -= scores @ score @ scores  # once is not enough where the score has almost cancelled
        scores[index] = score = score / sqrt(score @ score)
        left = left - (left @ score) * score
    return weights.T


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
