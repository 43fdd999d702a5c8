"""The posterior of v = Vᵀu given the rungs and λ: normal with covariance σ²H⁻¹, where H = SᵀS + Λ and S = UD."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from bayesfda.arrays import Array, squared_norms
from bayesfda.inference.form.canonical import Canonical, floored, log_fit
from bayesfda.inference.form.mixed_form import MixedForm


class Diagonal:
    """At most one penalty, so H is diagonal and many values of λ are solved at once. Arrays lead with λ."""

    def __init__(self, form: MixedForm, rungs: Sequence[int], log_lambdas: Array) -> None:
        self.rungs = tuple(rungs)
        self.log_lambdas = log_lambdas
        if form.penalties:
            self._canonical = form.blocks(rungs)[0].canonical
        else:
            residual = form.outcome @ form.outcome
            unexplained = floored(residual, residual + form.flat_outcome[1:] @ form.flat_outcome[1:])
            self._canonical = Canonical(np.empty(0), np.empty(0), unexplained, form.dof, known_scale=form.known_scale)
        self._log_lambda = log_lambdas.sum(axis=1)
        self._shrinkage = self._canonical.shrinkage(self._log_lambda)

    @property
    def log_evidence(self) -> Array:
        return self._canonical.log_evidence(self._log_lambda)

    @cached_property
    def residual(self) -> Array:
        """R, the penalized sum of squares: σ² ~ InvGamma(m/2, R/2)."""
        return self._canonical.residual(self._shrinkage)

    @property
    def squared_error(self) -> Array:
        return self._canonical.unexplained + self._shrinkage**2 @ self._canonical.projected**2

    @property
    def residual_dof(self) -> Array:
        return self._canonical.residual_dof(self._shrinkage)

    @cached_property
    def variances(self) -> Array:
        """Of the rotated coordinates, in units of σ²."""
        return 1 / (self._canonical.singular**2 + np.exp(self._log_lambda)[:, None])

    @cached_property
    def means(self) -> Array:
        return self._canonical.singular * self._canonical.projected * self.variances

    def rotated(self, scores: Array) -> Array:
        """Linear functions of v, in coordinates that are independent a posteriori."""
        return scores

    def draw(self, parts: Array, noise: Array) -> Array:
        """Draws of v from N(0, σ²) noise."""
        return self.means[parts] + np.sqrt(self.variances[parts]) * noise

    def sampling_variance(self, scores: Array) -> Array:
        """The diagonal of scores · H⁻¹SᵀSH⁻¹ · scoresᵀ, of shape (rows, λs)."""
        return scores**2 @ ((self._canonical.singular * self.variances) ** 2).T

    def bias(self, truth: Array) -> Array:
        """E v̂ − v = −H⁻¹Λv."""
        return -self._shrinkage * truth


class Dense:
    """Several penalties at one λ each. The members are those of `Diagonal`.

    Each penalty's own block of H is diagonal. The largest is eliminated, and only the rest needs a Cholesky factor.
    """

    def __init__(self, form: MixedForm, rungs: Sequence[int], log_lambdas: Array) -> None:
        self.rungs = tuple(rungs)
        self.log_lambdas = log_lambdas
        self._dof = form.dof
        self._blocks = blocks = form.blocks(rungs)
        ranks = [len(block.canonical.singular) for block in blocks]
        self.owner = np.repeat(np.arange(len(blocks)), ranks)
        self.strengths = np.exp(log_lambdas[0])[self.owner]
        singular = np.concatenate([block.canonical.singular for block in blocks])
        # The extra sliver keeps H positive definite where the terms overlap and every λ is tiny.
        diagonal = singular**2 * (1 + 1e-13) + self.strengths

        largest = ranks.index(max(ranks))
        others = [index for index in range(len(blocks)) if index != largest]
        self._large = self.owner == largest
        self._rest = self.owner != largest
        self._large_sd = diagonal[self._large] ** -0.5
        self._coupling = np.hstack([form.cross_product(rungs, largest, j) for j in others]) * self._large_sd[:, None]
        rest = np.vstack([np.hstack([form.cross_product(rungs, i, j) for j in others]) for i in others])
        np.fill_diagonal(rest, diagonal[self._rest])
        root = lapack.dpotrf(rest - self._coupling.T @ self._coupling, overwrite_a=True)[0]
        self._inverse_root = lapack.dtrtri(root)[0]

        self.means = self._solved(singular * np.concatenate([block.canonical.projected for block in blocks]))
        loadings = singular * self.means[0]
        error = form.outcome - sum(block.left @ loadings[self.owner == j] for j, block in enumerate(blocks))
        self.squared_error = np.array([floored(error @ error, form.outcome @ form.outcome)])
        self.residual = self.squared_error + self.means**2 @ self.strengths
        log_det = 2 * (np.log(root.diagonal()).sum() - np.log(self._large_sd).sum())
        scatter = sum(block.canonical.log_scatter(log_lambdas[:, j]) for j, block in enumerate(blocks))
        fit = log_fit(self.residual, form.dof, form.known_scale)
        self.log_evidence = (np.log(self.strengths).sum() - log_det) / 2 + fit + scatter
        self.variances = np.ones_like(self.means)

    @property
    def shrinkage(self) -> Array:
        """The diagonal of H⁻¹Λ."""
        variances = np.empty(len(self.strengths))
        variances[self._large] = self._large_sd**2 * (1 + squared_norms(self._coupling @ self._inverse_root))
        variances[self._rest] = squared_norms(self._inverse_root)
        return variances * self.strengths

    @property
    def residual_dof(self) -> Array:
        freedom = np.concatenate([block.canonical.freedom for block in self._blocks])
        return np.array([self._dof - freedom.sum() + self.shrinkage @ freedom])

    def rotated(self, scores: Array) -> Array:
        large = scores.compress(self._large, axis=1) * self._large_sd
        return np.hstack([large, (scores.compress(self._rest, axis=1) - large @ self._coupling) @ self._inverse_root])

    def draw(self, parts: Array, noise: Array) -> Array:
        return self.means + self._unrotated(noise)

    def sampling_variance(self, scores: Array) -> Array:
        rotated = self.rotated(scores)
        return (squared_norms(rotated) - self._unrotated(rotated) ** 2 @ self.strengths)[:, None]

    def bias(self, truth: Array) -> Array:
        return -self._solved(self.strengths * truth)

    def _unrotated(self, coordinates: Array) -> Array:
        size = len(self._large_sd)
        values = np.empty_like(coordinates)
        values[:, self._rest] = rest = coordinates[:, size:] @ self._inverse_root.T
        values[:, self._large] = (coordinates[:, :size] - rest @ self._coupling.T) * self._large_sd
        return values

    def _solved(self, vector: Array) -> Array:
        """H⁻¹ · vector, as a row."""
        return self._unrotated(self.rotated(vector[None]))
