"""Draws of θ, kept as the few numbers that the data inform. On long curves, θ itself would fill memory.

    θ = flat · a + Σ (each penalty's part) + shift

A Gaussian penalty keeps Vᵀu. Outside V, u has its prior, which is drawn only when θ is asked for. A sparse penalty
keeps each bump's atom and height.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse, special

from bayesfda.arrays import Array, Matrix, row_blocks, squared_norms
from bayesfda.inference.hierarchy.hierarchy import Hierarchy
from bayesfda.inference.hierarchy.laws import SparseLaw

MOST_WHOLE = 1 << 23  # numbers in all the draws of θ, up to which they are multiplied out: 67 MB
ROUNDING = 1e-14  # of ‖z̃‖², in the part of it outside V: a tiny λ would blow that up


def even_normals(count: int, rng: np.random.Generator) -> Array:
    """Evenly spaced quantiles of the normal, with mean 0 and variance 1 exactly, in random order."""
    quantiles = special.ndtri((np.arange(count) + 0.5) / count)
    return rng.permutation(quantiles / quantiles.std())


class Moments(NamedTuple):
    """Of rows · θ, given what is kept of each draw. Both have the shape (draws, rows)."""

    mean: Array
    variance: Array


class _OnRung(NamedTuple):
    rung: int
    draws: Array
    directions: Array  # V
    inside: Array  # Vᵀu


@dataclass(frozen=True)
class GaussianPart:
    inside: Array  # Vᵀu, padded with zeros to the widest rung's
    rungs: Array
    prior_sd: Array  # σ/√λ

    def take(self, draws: Array) -> Self:
        return type(self)(self.inside[draws], self.rungs[draws], self.prior_sd[draws])

    def mean(self, hierarchy: Hierarchy, index: int) -> Array:
        totals = [
            hierarchy.theta(index, each.rung, each.inside.sum(axis=0, keepdims=True) @ each.directions.T)[0]
            for each in self._by_rung(hierarchy, index)
        ]
        return np.sum(totals, axis=0) / len(self.rungs)

    def add_to(self, theta: Array, hierarchy: Hierarchy, index: int, rng: np.random.Generator) -> None:
        for each in self._by_rung(hierarchy, index):
            for block in row_blocks(len(each.draws), max(theta.shape[1], len(each.directions)), at_least=16):
                draws = each.draws[block]
                theta[draws] += hierarchy.completed(index, each.rung, each.inside[block], self.prior_sd[draws], rng)

    def add_moments(self, moments: Moments, hierarchy: Hierarchy, index: int, rows: Matrix) -> None:
        on_dictionary = hierarchy.on_dictionary(index, rows)
        for each in self._by_rung(hierarchy, index):
            rung = hierarchy.form.penalties[index].prior.rungs[each.rung]
            on_atoms = on_dictionary[:, rung.atoms] * rung.scales
            scores = on_atoms @ each.directions
            moments.mean[each.draws] += each.inside @ scores.T
            total = (on_atoms * on_atoms).sum(axis=1)
            outside = total - squared_norms(scores)
            outside[outside < ROUNDING * total] = 0
            moments.variance[each.draws] += np.outer(self.prior_sd[each.draws] ** 2, outside)

    def _by_rung(self, hierarchy: Hierarchy, index: int) -> Iterator[_OnRung]:
        for rung in np.flatnonzero(np.bincount(self.rungs)).tolist():
            draws = np.flatnonzero(self.rungs == rung)
            directions = hierarchy.laws[index].directions(rung)
            yield _OnRung(rung, draws, directions, self.inside[draws, : directions.shape[1]])


@dataclass(frozen=True)
class SparsePart:
    """Both have the shape (draws, bumps)."""

    atoms: Array
    heights: Array

    def take(self, draws: Array) -> Self:
        return type(self)(self.atoms[draws], self.heights[draws])

    def mean(self, hierarchy: Hierarchy, index: int) -> Array:
        return hierarchy.theta(index, 0, self._effects(hierarchy, index).mean(axis=0)[None])[0]

    def add_to(self, theta: Array, hierarchy: Hierarchy, index: int, rng: np.random.Generator) -> None:
        effects = self._effects(hierarchy, index)
        for block in row_blocks(len(theta), effects.shape[1], at_least=16):
            theta[block] += hierarchy.theta(index, 0, effects[block].toarray())

    def add_moments(self, moments: Moments, hierarchy: Hierarchy, index: int, rows: Matrix) -> None:
        [rung] = hierarchy.form.penalties[index].prior.rungs
        on_atoms = hierarchy.on_dictionary(index, rows)[:, rung.atoms] * rung.scales
        product = self._effects(hierarchy, index) @ on_atoms.T
        moments.mean[:] += product.toarray() if sparse.issparse(product) else product

    def _effects(self, hierarchy: Hierarchy, index: int) -> Matrix:
        """u, of shape (draws, atoms)."""
        law = hierarchy.laws[index]
        assert isinstance(law, SparseLaw)
        return law.on_atoms(self.atoms, self.heights)


@dataclass(frozen=True)
class Factored:
    """It stands in for an array of shape (draws, coefficients)."""

    hierarchy: Hierarchy
    flat: Array  # a
    parts: tuple[GaussianPart | SparsePart, ...]  # one for each penalty
    seed: int  # of the prior's part
    shift: Array | float = 0.0

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.flat), len(self.hierarchy.flat)

    def __len__(self) -> int:
        return len(self.flat)

    def __add__(self, shift: Array) -> Self:
        return replace(self, shift=self.shift + shift)

    def __getitem__(self, draws: Array) -> Array:
        """These draws in full. The same choice gives the same numbers, and another has its own from the prior."""
        return self._multiplied_out(draws, np.random.default_rng([self.seed, *draws.tolist()]))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return self._multiplied_out(np.arange(len(self)), np.random.default_rng(self.seed))

    def unless_small(self) -> Matrix:
        """The array itself, if that costs little memory or would save none."""
        count, size = self.shape
        is_small = count * size <= MOST_WHOLE or size <= 2 * self.hierarchy.n_informed
        return np.asarray(self) if is_small else self

    def mean(self, axis: int = 0) -> Array:
        """Over the draws. The prior's part has the mean zero."""
        assert axis == 0
        of_parts = sum(part.mean(self.hierarchy, index) for index, part in enumerate(self.parts))
        return self.hierarchy.flat @ self.flat.mean(axis=0) + of_parts + self.shift

    def marginals(self, rows: Matrix) -> Array:
        """Draws of rows · θ, of shape (draws, rows). Each column has the right distribution, but only by itself.

        The prior's part is normal with a known variance, so one number a draw serves every row.
        """
        mean = self.flat @ (rows @ self.hierarchy.flat).T + rows @ np.broadcast_to(self.shift, rows.shape[1])
        moments = Moments(mean, np.zeros(mean.shape))
        for index, part in enumerate(self.parts):
            part.add_moments(moments, self.hierarchy, index, rows)
        from_prior = np.sqrt(moments.variance, out=moments.variance)
        from_prior *= self._normals[:, None]
        mean += from_prior
        mean -= from_prior.mean(axis=0)  # so that they average to rows · `mean`
        return mean

    @cached_property
    def _normals(self) -> Array:
        return even_normals(len(self), np.random.default_rng(self.seed))

    def _multiplied_out(self, draws: Array, rng: np.random.Generator) -> Array:
        theta = self.flat[draws] @ self.hierarchy.flat.T
        theta += self.shift
        for index, part in enumerate(self.parts):
            part.take(draws).add_to(theta, self.hierarchy, index, rng)
        return theta
