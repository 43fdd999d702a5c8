"""A Gaussian stand-in for the likelihood, and the linear algebra of a regression on it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import lapack

from bayesfda.arrays import Array, row_blocks, squared_norms
from bayesfda.families import Family
from bayesfda.families.likelihood import Likelihood
from bayesfda.inference.hierarchy.density import Density
from bayesfda.linalg import triangular_factor, upper_inverse


def row_variances(rows: Array, root: Array) -> Array:
    """Of rows · c, where c has the covariance root rootᵀ."""
    return np.concatenate([squared_norms(rows[block] @ root) for block in row_blocks(len(rows), 8 * len(root))])


def summed_blocks(likelihood: Likelihood, n_rows: int, n_points: int) -> Iterable[slice]:
    """Rows whose log likelihoods add up to the whole. Independent ones come in blocks that stay in the cache."""
    return row_blocks(n_rows, 8 * n_points) if isinstance(likelihood, Family) else [slice(None)]


@dataclass(frozen=True)
class Anchor:
    """A Gaussian stand-in for the prior on the intercept."""

    mean: float = 0.0
    precision: float = 0.0

    @classmethod
    def of(cls, prior: Density, mean: float, sd: float) -> Self:
        """It moves a likelihood N(mean, sd²) as the prior itself does, even far out in a heavy tail."""
        nodes = prior.nodes_around(mean, sd)
        moved, narrowed = Density(nodes, prior(nodes), "").moments(-(((nodes - mean) / sd) ** 2) / 2)
        precision = max(narrowed**-2 - sd**-2, 0.01 * sd**-2)
        return cls(moved + (moved - mean) / (sd**2 * precision), precision)


@dataclass(frozen=True)
class Solved:
    """The posterior of coefficients c, which is N(R⁻¹ · projected, σ² (RᵀR)⁻¹)."""

    root: Array  # R
    projected: Array
    residual: float  # the penalized sum of squares

    def coefficients(self, noise: Array | float = 0.0) -> Array:
        """The mean; or a draw, given N(0, σ²) noise."""
        return lapack.dtrtrs(self.root, self.projected + noise)[0]

    def spread(self, rows: Array) -> Array:
        """The SD of rows · c, in units of σ."""
        return np.sqrt(row_variances(rows, upper_inverse(self.root)))


@dataclass(frozen=True)
class Working:
    """outcome ~ N(columns · c, σ²/weights), with any offset already taken out. The first column is the intercept."""

    outcome: Array
    weights: Array
    sigma: float
    anchor: Anchor

    @classmethod
    def unweighted(cls, outcome: Array) -> Self:
        return cls(outcome, np.ones(len(outcome)), 1.0, Anchor())

    def stacked(self, columns: Array, precision: Array) -> Array:
        """The weighted [columns, outcome], above one row for each coefficient's prior N(0, σ²/precision)."""
        size, width = columns.shape
        root_weights = np.sqrt(self.weights)
        rows = np.zeros((size + width, width + 1), order="F")
        rows[:size, :-1] = columns * root_weights[:, None]
        rows[:size, -1] = self.outcome * root_weights
        np.fill_diagonal(rows[size:], np.sqrt(precision))
        rows[size, 0] = self.sigma * np.sqrt(self.anchor.precision)
        rows[size, -1] = rows[size, 0] * self.anchor.mean
        return rows

    def solve(self, columns: Array, precision: Array) -> Solved:
        factor = triangular_factor(self.stacked(columns, precision))
        return Solved(factor[:-1, :-1], factor[:-1, -1], float(factor[-1, -1] ** 2))

    def misfit(self, solved: Solved) -> float:
        """The part of the penalized sum of squares that scales with σ², which the anchor's does not."""
        anchor = self.sigma**2 * self.anchor.precision * (solved.coefficients()[0] - self.anchor.mean) ** 2
        return max(solved.residual - anchor, 1e-300)

    def anchored(self, prior: Density, columns: Array, precision: Array) -> Self:
        """With the anchor that stands in for this prior on the intercept."""
        free = replace(self, anchor=Anchor()).solve(columns, precision)
        sd = self.sigma * free.spread(np.eye(1, len(precision)))[0]
        return replace(self, anchor=Anchor.of(prior, free.coefficients()[0], sd))
