"""A member's slope along the raw curve, averaged over the anchors.

Each anchor's gradient ∇ᵢ is taken in its scores ψᵢ. With cᵢ its share of the average over its size, the view gives

    slope = along · Σ cᵢ∇ᵢ − Σ growthᵢ · cᵢψᵢᵀ∇ᵢ = explained · u + unexplained · v,

where v has the prior of u, and the data say nothing of it.
"""

from functools import cached_property

import numpy as np
from scipy import sparse

from bayesfda.arrays import Array, Matrix
from bayesfda.inference.flexible.features import FeatureMap, distances
from bayesfda.models.flexible.kernels import Kernel

NEGLIGIBLE = 1e-12  # of the largest variance


def average_slope(features: FeatureMap, shares: Array) -> "LinearSlope | KernelSlope":
    kernel = features.recipe.kernel
    return LinearSlope(features, shares) if kernel is None else KernelSlope(features, kernel, shares)


class LinearSlope:
    """Every gradient is u."""

    def __init__(self, features: FeatureMap, shares: Array) -> None:
        view = features.recipe.view
        along, growth, sizes = view.derivative(features.anchors, features.recipe.metric)
        self.explained: Matrix = along * np.sum(shares / sizes)
        if not view.is_raw:
            self.explained -= growth.T * (shares / sizes) @ features.anchor_scores
        self.unexplained = np.empty((along.shape[0], 0))

    def at(self, coefficients: Array) -> Array:
        return self.explained @ coefficients


class KernelSlope:
    """With δ = ψᵢ − ψⱼ: cov(∇ᵢ, fⱼ) = −decay · δ, and cov(∇ᵢ, ∇ⱼ) = decay · I − bend · δδᵀ.

    Its parts are Σ cᵢ∇ᵢ, and then each cᵢψᵢᵀ∇ᵢ.
    """

    def __init__(self, features: FeatureMap, kernel: Kernel, shares: Array) -> None:
        along, growth, sizes = features.recipe.view.derivative(
            features.anchors, features.recipe.metric / features.length
        )
        loadings = np.hstack([along.toarray() if sparse.issparse(along) else along, -growth.T])
        self._used = loadings.any(axis=0)  # the raw view has no growth
        self._loadings = loadings[:, self._used]
        self._features = features
        self._kernel = kernel
        self._shares = shares / sizes
        self._scores = features.anchor_scores
        self._centred = self._scores - self._scores.mean(axis=0)

    def at(self, coefficients: Array) -> Array:
        return self._loadings @ (self._with_function() @ self._features.on_anchors(coefficients))

    @cached_property
    def explained(self) -> Array:
        return self._loadings @ self._with_coefficients

    @cached_property
    def unexplained(self) -> Array:
        variances, axes = np.linalg.eigh(self._prior() - self._with_coefficients @ self._with_coefficients.T)
        kept = variances > NEGLIGIBLE * max(variances[-1], 0)
        return self._loadings @ (axes[:, kept] * np.sqrt(variances[kept]))

    @cached_property
    def _with_coefficients(self) -> Array:
        return self._features.whitened(self._with_function())

    def _with_function(self) -> Array:
        """The parts' covariance with the function at each anchor."""
        pull = self._shares[:, None] * self._kernel.decay(distances(self._scores, self._scores))
        return -np.vstack([self._differences(pull), pull * self._outward()])[self._used]

    def _prior(self) -> Array:
        """The parts' own covariance."""
        scores = self._scores
        distance = distances(scores, scores)
        pairs = np.outer(self._shares, self._shares)
        decay = pairs * self._kernel.decay(distance)
        bend = pairs * self._kernel.bend(distance)
        outward = self._outward()
        of_sum = decay.sum() * np.eye(scores.shape[1]) + 2 * self._differences(bend) @ self._centred
        between = scores.T * decay.sum(axis=0) + self._differences(bend * outward.T)
        of_each = decay * (scores @ scores.T) + bend * outward * outward.T
        return np.block([[of_sum, between], [between.T, of_each]])[np.ix_(self._used, self._used)]

    def _outward(self) -> Array:
        """δ · ψᵢ."""
        products = self._scores @ self._centred.T
        return products.diagonal()[:, None] - products

    def _differences(self, pair_weights: Array) -> Array:
        """Σᵢ weightᵢⱼ · δ, with a column for each j."""
        return self._centred.T @ pair_weights - self._centred.T * pair_weights.sum(axis=0)
