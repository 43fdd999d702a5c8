"""Mixtures of Student-t distributions, one for each row: the marginals of a normal–inverse-gamma mixture."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
from scipy import special

from bayesfda.arrays import Array, row_blocks
from bayesfda.inference.quantiles import Search, newton_quantiles

TABLE_STEPS = 8192
TOLERANCE = 2e-6  # of the probability beyond a quantile, before its last step


@dataclass(frozen=True)
class StudentMixture:
    weights: Array  # (parts,), or (rows, parts)
    centres: Array  # (rows, parts)
    scales: Array
    dof: int

    @cached_property
    def mean(self) -> Array:
        return self._average(self.centres)

    @cached_property
    def sd(self) -> Array:
        inflation = self.dof / (self.dof - 2) if self.dof > 2 else np.inf
        return np.sqrt(
            self._average(self.scales**2) * inflation + self._average((self.centres - self.mean[:, None]) ** 2)
        )

    def widened(self, factor: Array | float) -> Self:
        factor = np.reshape(factor, (-1, 1))
        mean = self.mean[:, None]
        return replace(self, centres=mean + factor * (self.centres - mean), scales=factor * self.scales)

    def cdf(self, values: Array) -> Array:
        return self._average(_cdf_and_density((values[:, None] - self.centres) / self.scales, self.dof)[0])

    def log_density(self, values: Array) -> Array:
        logs = log_student((values[:, None] - self.centres) / self.scales, self.dof) - np.log(self.scales)
        logs += np.log(np.maximum(self.weights, 1e-300))
        largest = logs.max(axis=1)
        return largest + np.log(np.exp(logs - largest[:, None]).sum(axis=1))

    def own_quantiles(self, probability: float) -> Array:
        """Of each part by itself."""
        return self.centres + self.scales * special.stdtrit(self.dof, probability)

    def quantile(self, probability: float) -> Array:
        own = self.own_quantiles(probability)
        if own.shape[1] == 1:
            return own[:, 0]
        blocks = row_blocks(len(own), 16 * own.shape[1], at_least=8)
        return np.concatenate([self._solve(probability, rows, own[rows]) for rows in blocks])

    def rough_quantile(self, probability: float) -> Array:
        """That of the Student-t with this mean and SD, after one step of Newton's method on the log of the tail."""
        guess = self.mean + self.sd * np.sqrt(1 - 2 / self.dof) * special.stdtrit(self.dof, probability)
        side = 1 if probability < 0.5 else -1
        tails, densities = _cdf_and_density(side * (guess[:, None] - self.centres) / self.scales, self.dof)
        tail = self._average(tails) + 1e-300
        density = self._average(densities / self.scales) + 1e-300
        return guess + side * np.log(min(probability, 1 - probability) / tail) * tail / density

    def _solve(self, probability: float, rows: slice, own: Array) -> Array:
        """It lies between the least and the greatest of the parts' `own` quantiles."""
        centres = self.centres[rows]
        precisions = 1 / self.scales[rows]
        weights = np.broadcast_to(self.weights, self.centres.shape)[rows]

        def cdf_and_density(values: Array) -> tuple[Array, Array]:
            cdf, density = _cdf_and_density((values[:, None] - centres) * precisions, self.dof)
            return np.einsum("ij,ij->i", cdf, weights), np.einsum("ij,ij,ij->i", density, precisions, weights)

        guess = np.einsum("ij,ij->i", own, weights)
        search = Search(self.mean[rows], self.sd[rows], guess, low=own.min(axis=1), high=own.max(axis=1))
        return newton_quantiles(cdf_and_density, probability, search, TOLERANCE).refined

    def _average(self, values: Array) -> Array:
        return values @ self.weights if self.weights.ndim == 1 else np.einsum("ij,ij->i", values, self.weights)


def log_student(t: Array, dof: Array | float) -> Array:
    return -(dof + 1) / 2 * np.log1p(t**2 / dof) - np.log(dof) / 2 - special.betaln(0.5, dof / 2)


def _cdf_and_density(t: Array, dof: int) -> tuple[Array, Array]:
    """By linear interpolation in t/(2 + |t|): within 1e-7 of SciPy's CDF, and many times faster."""
    levels, slopes = _table(dof)
    squeeze = 1 / (2 + np.abs(t))
    position = (t * squeeze + 1) * (TABLE_STEPS / 2)
    cell = position.astype(np.intp)
    slope = slopes.take(cell, mode="clip")
    return levels.take(cell, mode="clip") + slope * (position - cell), slope * squeeze**2 * TABLE_STEPS


@lru_cache(maxsize=64)
def _table(dof: int) -> tuple[Array, Array]:
    squeezed = np.linspace(-1, 0, TABLE_STEPS // 2 + 1)[1:]
    lower = np.concatenate([[0], special.stdtr(dof, 2 * squeezed / (1 + squeezed))])
    levels = np.concatenate([lower, 1 - lower[-2::-1]])
    return levels, np.diff(levels, append=1)
