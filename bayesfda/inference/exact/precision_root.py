"""A square root of H = SᵀS + Λ, the posterior precision of several penalties' coefficients."""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate

import numpy as np
from scipy.linalg import blas, lapack

from bayesfda.arrays import Array, squared_norms
from bayesfda.inference.form.mixed_form import MixedForm


class PrecisionRoot:
    """Each penalty's own block of H is diagonal. The largest is eliminated, and only the rest is factored."""

    def __init__(self, form: MixedForm, rungs: Sequence[int], diagonal: Array) -> None:
        sizes = [block.canonical.size for block in form.blocks(rungs)]
        largest = sizes.index(max(sizes))
        self._large = slice(sum(sizes[:largest]), sum(sizes[: largest + 1]))
        self._rest = np.arange(len(diagonal) - sizes[largest])
        self._rest[self._large.start :] += sizes[largest]
        self._large_sd = diagonal[self._large] ** -0.5

        others = [index for index in range(len(sizes)) if index != largest]
        stops = accumulate(sizes[index] for index in others)
        places = {index: slice(stop - sizes[index], stop) for index, stop in zip(others, stops, strict=True)}
        self._coupling = np.empty((sizes[largest], len(self._rest)))
        rest = np.diag(diagonal[self._rest])
        for index, place in places.items():
            self._coupling[:, place] = form.cross_product(rungs, largest, index)
            for later in others[others.index(index) + 1 :]:  # LAPACK reads only one triangle
                rest[place, places[later]] = form.cross_product(rungs, index, later)
        self._coupling *= self._large_sd[:, None]
        complement = blas.dsyrk(-1.0, self._coupling.T, beta=1.0, c=rest.T, lower=True, overwrite_c=True)
        self._lower = lapack.dpotrf(complement, lower=True, overwrite_a=True)[0]

    @property
    def log_det(self) -> float:
        """Of H."""
        return 2 * (np.log(self._lower.diagonal()).sum() - np.log(self._large_sd).sum())

    def solved(self, vector: Array) -> Array:
        """H⁻¹ · vector, as a row."""
        large = vector[self._large] * self._large_sd
        rest = lapack.dpotrs(self._lower, vector[self._rest] - large @ self._coupling, lower=True)[0]
        return self._joined(large[None], rest[None])

    def rotated(self, scores: Array) -> Array:
        """scores · G, where GGᵀ = H⁻¹."""
        large = scores[:, self._large] * self._large_sd
        return np.hstack([large, (scores.take(self._rest, axis=1) - large @ self._coupling) @ self._inverse.T])

    def unrotated(self, coordinates: Array) -> Array:
        """coordinates · Gᵀ."""
        size = len(self._large_sd)
        return self._joined(coordinates[:, :size], coordinates[:, size:] @ self._inverse)

    def inverse_diagonal(self) -> Array:
        """Of H⁻¹."""
        variances = np.empty(len(self._large_sd) + len(self._rest))
        variances[self._large] = self._large_sd**2 * (1 + squared_norms(self._coupling @ self._inverse.T))
        variances[self._rest] = squared_norms(self._inverse.T)
        return variances

    @cached_property
    def _inverse(self) -> Array:
        return lapack.dtrtri(self._lower, lower=True)[0]

    def _joined(self, large: Array, rest: Array) -> Array:
        """Back-substitution, once the rest is known."""
        values = np.empty((len(rest), large.shape[1] + rest.shape[1]))
        values[:, self._rest] = rest
        values[:, self._large] = (large - rest @ self._coupling.T) * self._large_sd
        return values
