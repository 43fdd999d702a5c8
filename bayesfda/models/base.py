"""What a model must say: a basis for ω, and a prior on the basis's coefficients."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from bayesfda.arrays import Array, Matrix
from bayesfda.inputs.grid import Grid
from bayesfda.models.smoothing import Smoothing
from bayesfda.models.term_data import TermData


@dataclass(frozen=True)
class Basis:
    """ω = shapes · β, and coef = widths · ω. Without shapes, β is coef itself."""

    grid: Grid
    widths: Array
    shapes: Array | None = None
    roughness: Array | None = None  # P, for the penalty βᵀPᵀPβ

    @property
    def size(self) -> int:
        return len(self.grid) if self.shapes is None else self.shapes.shape[1]

    @cached_property
    def to_omega(self) -> Matrix:
        return sparse.diags_array(1 / self.widths, format="csr") if self.shapes is None else self.shapes

    def coef(self, beta: Array) -> Array:
        """The coefficient of each point, for β along the last axis."""
        return beta if self.shapes is None else beta @ self.shapes.T * self.widths


@dataclass(frozen=True)
class Rung:
    """One Gaussian prior: β = dictionary[:, atoms] · scales · u, with u ~ N(0, σ²/λ · I)."""

    name: str
    atoms: Array
    scales: Array
    weight: float = 1.0


@dataclass(frozen=True)
class Prior:
    """β = flat · a + the penalized part, with `a` flat and the penalized part drawn from one of the rungs."""

    is_gaussian: ClassVar[bool] = True

    description: str
    flat: Array
    dictionary: Matrix = None
    rungs: tuple[Rung, ...] = ()
    notes: tuple[str, ...] = ()
    n_components: int | None = None  # set where ω is confined to that many components
    shaping_lambda: float | None = None  # set where λ shapes the components instead of the prior
    used_outcome: bool = False  # if so, held-out scores must build the prior again
    rank: int | None = None  # set where only that many directions count in the prior of λ, the rest being noise

    @classmethod
    def gaussian(cls, description: str, dictionary: Matrix, flat: Array | None = None) -> Self:
        """β = flat · a + dictionary · u."""
        size, count = dictionary.shape
        rungs = (Rung("", np.arange(count), np.ones(count)),) if count else ()
        return cls(description, np.empty((size, 0)) if flat is None else flat, dictionary, rungs)

    @classmethod
    def penalized(cls, description: str, roughness: Array, within: Array | None = None) -> Self:
        """The prior with precision λPᵀP/σ², flat on P's null space, on the orthonormal directions `within`."""
        _, strengths, directions = np.linalg.svd(roughness if within is None else roughness @ within)
        rank = int((strengths > 1e-12 * np.linalg.norm(roughness)).sum())
        directions = directions.T if within is None else within @ directions.T
        return cls.gaussian(description, directions[:, :rank] / strengths[:rank], directions[:, rank:])

    def under(self, smoothing: Smoothing, model: object) -> Self:
        """With a given λ taken into account. Zero frees the penalized directions."""
        if not smoothing.is_given or not self.rungs:
            return self
        if len(self.rungs) > 1:
            raise ValueError(
                f"A numeric smoothing does not apply to {model!r}, whose rungs have λs that cannot be compared. "
                "Use a model with one penalty, or a criterion such as 'reml'."
            )
        if smoothing.strength != 0:
            return self
        freed = self.dictionary.toarray() if sparse.issparse(self.dictionary) else self.dictionary
        return replace(self, flat=np.hstack([self.flat, freed]), dictionary=None, rungs=(), shaping_lambda=0.0)


class Model(BaseEstimator, ABC):
    """A belief about ω. A new model overrides `prior`, and `basis` too unless it works on the points themselves."""

    def basis(self, grid: Grid) -> Basis:
        return Basis(grid, grid.cells)

    @abstractmethod
    def prior(self, basis: Basis, data: TermData, smoothing: Smoothing) -> Prior:
        """On the basis's coefficients β."""


def check_count(name: str, value: Any, least: int, most: int = 5000) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise ValueError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")
    return int(value)
