"""A Gaussian stand-in for the likelihood, and the linear algebra of a regression on it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import lapack

from bayesfda.arrays import Array
from bayesfda.engines.sampling.tables import Table
from bayesfda.linalg import triangular_factor


@dataclass(frozen=True)
class Anchor:
    """A Gaussian stand-in for the prior on the intercept."""

    mean: float = 0.0
    precision: float = 0.0

    @classmethod
    def of(cls, prior: Table) -> Self:
        """It has the prior's median and quartiles, which heavy tails do not disturb."""
        if not prior.own:
            return cls()
        low, middle, high = prior.quantile(np.array([0.25, 0.5, 0.75]))
        return cls(middle, (1.349 / (high - low)) ** 2)


@dataclass(frozen=True)
class Solved:
    """The posterior of coefficients c, which is N(R⁻¹ · projected, σ² (RᵀR)⁻¹)."""

    root: Array  # R
    projected: Array
    residual: float  # the penalized sum of squares

    def coefficients(self, noise: Array | float = 0.0) -> Array:
        """The mean; or a draw, given N(0, σ²) noise."""
        return lapack.dtrtrs(self.root, self.projected + noise)[0]


@dataclass(frozen=True)
class Working:
    """outcome ~ N(columns · c, σ²/weights), with any offset already taken out. The first column is the intercept."""

    outcome: Array
    weights: Array
    sigma: float
    anchor: Anchor

    def stacked(self, columns: Array, precision: Array) -> Array:
        """The weighted [columns, outcome], above one row for each coefficient's prior N(0, σ²/precision)."""
        size, width = columns.shape
        rows, root = np.zeros((size + width, width + 1), order="F"), np.sqrt(self.weights)
        rows[:size, :-1], rows[:size, -1] = columns * root[:, None], self.outcome * root
        np.fill_diagonal(rows[size:], np.sqrt(precision))
        rows[size, [0, -1]] = self.sigma * np.sqrt(self.anchor.precision) * np.array([1, self.anchor.mean])
        return rows

    def solve(self, columns: Array, precision: Array) -> Solved:
        factor = triangular_factor(self.stacked(columns, precision))
        return Solved(factor[:-1, :-1], factor[:-1, -1], float(factor[-1, -1] ** 2))
