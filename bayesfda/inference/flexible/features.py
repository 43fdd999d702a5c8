"""Every member is linear in some features φ of a curve, whose coefficients are u ~ N(0, σ²/λ · I)."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple, Self

import numpy as np
from scipy import linalg

from bayesfda.arrays import Array, row_blocks, squared_norms
from bayesfda.models.flexible.recipes import Recipe

JITTER = 1e-11  # keeps the kernel matrix of nearly equal curves positive definite
MOST_MEASURED = 200  # curves, for their median distance
ROUNDING = 1e-12  # scores that differ by less than this share of their size do not vary


class Features(NamedTuple):
    values: Array
    leftover: Array  # each row's prior variance that the features do not carry, in units of σ²/λ


@dataclass(frozen=True)
class FeatureMap:
    """A linear member's features are its scores. With a kernel they are φ(x) = L⁻¹ k(Z, x), for k(Z, Z) = LLᵀ.

    Where the anchors Z are all the training curves, that is exactly the Gaussian process. Fewer are inducing curves.
    """

    recipe: Recipe
    anchors: Array  # (anchors, points)
    length: float  # the unit of the scores
    anchor_scores: Array

    @classmethod
    def of(cls, recipe: Recipe, anchors: Array, length: float) -> Self:
        """The scores are summed in the order of `feature_maps`, so that a loaded model rounds as its original did."""
        return cls(recipe, anchors, length, recipe.scores(np.asfortranarray(anchors)) / length)

    @classmethod
    def learn(cls, recipe: Recipe, anchors: Array, viewed: Array | None = None) -> Self | None:
        """None if the recipe cannot tell the curves apart. `viewed` is its view of the anchors, if that is at hand."""
        scores = recipe.scores(anchors) if viewed is None else viewed @ recipe.metric
        centred = scores - scores.mean(axis=0)
        if np.abs(centred).max(initial=0) <= ROUNDING * np.abs(scores).max(initial=0):
            return None
        if recipe.kernel is None:
            return cls(recipe, anchors, 1.0, scores)
        some = centred[:: -(-len(centred) // MOST_MEASURED)]
        typical = np.median(distances(some, some))
        length = recipe.kernel.length * float(max(typical, np.sqrt(squared_norms(centred).mean()) / 10))
        return cls(recipe, anchors, length, scores / length)

    def __call__(self, curves: Array) -> Features:
        if curves is self.anchors:
            return Features(self._factor if self.recipe.kernel else self.anchor_scores, np.zeros(len(curves)))
        if self.recipe.kernel is None:
            return Features(self._scores(curves), np.zeros(len(curves)))
        values = np.empty((len(curves), len(self.anchors)))
        for block in row_blocks(*values.shape, at_least=1000):
            values[block] = self.whitened(self._similarities(self._scores(curves[block])))
        return Features(values, np.maximum(1 - squared_norms(values), 0))

    def times(self, curves: Array, coefficients: Array) -> Array:
        """φ · u, without forming φ."""
        scores = self._scores(curves)
        if self.recipe.kernel is None:
            return scores @ coefficients
        return self._similarities(scores) @ self.on_anchors(coefficients)

    def on_anchors(self, coefficients: Array) -> Array:
        """u as coefficients of k(Z, x)."""
        return linalg.solve_triangular(self._factor, coefficients, trans="T", lower=True, check_finite=False)

    def whitened(self, covariances: Array) -> Array:
        """Rows of covariances with the function at the anchors, as covariances with u."""
        return linalg.solve_triangular(self._factor, covariances.T, lower=True, check_finite=False).T

    @cached_property
    def _factor(self) -> Array:
        return np.linalg.cholesky(self._similarities(self.anchor_scores) + JITTER * np.eye(len(self.anchors)))

    def _scores(self, curves: Array) -> Array:
        return self.recipe.scores(curves) / self.length

    def _similarities(self, scores: Array) -> Array:
        assert self.recipe.kernel
        return self.recipe.kernel(distances(scores, self.anchor_scores))


def feature_maps(recipes: Iterable[Recipe], anchors: Array) -> Iterator[FeatureMap]:
    """Of the recipes that can tell the curves apart. Neighbours share a view, which is costly on long curves."""
    by_point = np.asfortranarray(anchors)  # a product with a sparse metric would otherwise copy them so
    for view, alike in groupby(recipes, key=lambda recipe: recipe.view):
        viewed = view(by_point)
        yield from filter(None, (FeatureMap.learn(recipe, anchors, viewed) for recipe in alike))


def distances(points: Array, others: Array) -> Array:
    """Both are centred first, since curves differ by little beside their size."""
    centre = others.mean(axis=0)
    points = points - centre
    others = others - centre
    squares = squared_norms(points)[:, None] + squared_norms(others) - 2 * points @ others.T
    return np.sqrt(np.maximum(squares, 0))
