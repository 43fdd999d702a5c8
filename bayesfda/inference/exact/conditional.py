"""The posterior of v = Vᵀu given the rungs and λ: normal with covariance σ²H⁻¹, where H = SᵀS + Λ and S = UD."""

from collections.abc import Sequence
from functools import cached_property
from math import exp

import numpy as np
from scipy.linalg import blas, lapack

from bayesfda.arrays import Array, squared_norms
from bayesfda.inference.exact.precision_root import PrecisionRoot
from bayesfda.inference.form.canonical import Canonical, floored, log_fit
from bayesfda.inference.form.mixed_form import MixedForm

MOST_SIGNAL = 1e8  # d²/λ: beyond it, adding the noise to a term's covariance would keep under half its digits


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
        return 1 / (self._canonical.power + np.exp(self._log_lambda)[:, None])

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
    """Several penalties at one λ each. The members are those of `Diagonal`."""

    def __init__(self, form: MixedForm, rungs: Sequence[int], log_lambdas: Array) -> None:
        self.rungs = tuple(rungs)
        self.log_lambdas = log_lambdas
        self._form = form
        self._blocks = form.blocks(rungs)

    @cached_property
    def owner(self) -> Array:
        """The penalty that each coordinate of v belongs to."""
        return np.repeat(np.arange(len(self._blocks)), [block.canonical.size for block in self._blocks])

    @cached_property
    def strengths(self) -> Array:
        """The diagonal of Λ."""
        return np.exp(self.log_lambdas[0])[self.owner]

    @property
    def log_evidence(self) -> Array:
        log_evidence = log_fit(self.residual, self._form.dof, self._form.known_scale) - self._log_det / 2
        for index, block in enumerate(self._blocks):
            if block.canonical.scatter:
                log_evidence += block.canonical.log_scatter(self.log_lambdas[:, index])
        return log_evidence

    @cached_property
    def residual(self) -> Array:
        return self.squared_error + self.means**2 @ self.strengths

    @cached_property
    def squared_error(self) -> Array:
        outcome = self._form.outcome
        loadings = self._singular * self.means[0]
        error = outcome - sum(block.left @ loadings[self.owner == j] for j, block in enumerate(self._blocks))
        return np.array([floored(error @ error, outcome @ outcome)])

    @property
    def residual_dof(self) -> Array:
        freedom = np.concatenate([block.canonical.freedom for block in self._blocks])
        return np.array([self._form.dof - freedom.sum() + self.shrinkage @ freedom])

    @property
    def shrinkage(self) -> Array:
        """The diagonal of H⁻¹Λ."""
        return self._root.inverse_diagonal() * self.strengths

    @property
    def variances(self) -> Array:
        return np.ones_like(self.means)

    @cached_property
    def means(self) -> Array:
        projected = np.concatenate([block.canonical.projected for block in self._blocks])
        return self._root.solved(self._singular * projected)

    def rotated(self, scores: Array) -> Array:
        return self._root.rotated(scores)

    def draw(self, parts: Array, noise: Array) -> Array:
        return self.means + self._root.unrotated(noise)

    def sampling_variance(self, scores: Array) -> Array:
        rotated = self.rotated(scores)
        return (squared_norms(rotated) - self._root.unrotated(rotated) ** 2 @ self.strengths)[:, None]

    def bias(self, truth: Array) -> Array:
        return -self._root.solved(self.strengths * truth)

    @property
    def _log_det(self) -> float:
        """log |Λ⁻¹H|."""
        return self._root.log_det - np.log(self.strengths).sum()

    @cached_property
    def _singular(self) -> Array:
        return np.concatenate([block.canonical.singular for block in self._blocks])

    @cached_property
    def _root(self) -> PrecisionRoot:
        # The extra sliver keeps H positive definite where the terms overlap and every λ is tiny.
        return PrecisionRoot(self._form, self.rungs, self._singular**2 * (1 + 1e-13) + self.strengths)


class Wide(Dense):
    """The same where the rows are fewer than the coefficients, so that C = I + SΛ⁻¹Sᵀ is smaller than H.

    |Λ⁻¹H| = |C|        R = ỹᵀC⁻¹ỹ        E v = Λ⁻¹SᵀC⁻¹ỹ        edf = tr(I − C⁻¹)

    H is then factored only for a question about the spread of v.
    """

    def __init__(self, form: MixedForm, rungs: Sequence[int], log_lambdas: Array) -> None:
        super().__init__(form, rungs, log_lambdas)
        self._prior_variances = np.exp(-log_lambdas[0]).tolist()
        self._covariance_root = covariance_root([block.row_products for block in self._blocks], self._prior_variances)
        self._error = lapack.dpotrs(self._covariance_root, form.outcome, lower=True)[0]
        self.residual = form.outcome[None] @ self._error

    @staticmethod
    def suits(form: MixedForm, rungs: Sequence[int], log_lambdas: Array) -> bool:
        sizes = []
        for block, log_lambda in zip(form.blocks(rungs), log_lambdas[0].tolist(), strict=True):
            canonical = block.canonical
            if canonical.scatter or canonical.power[0] > MOST_SIGNAL * exp(log_lambda):
                return False
            sizes.append(canonical.size)
        return len(form.outcome) <= sum(sizes) - max(sizes)

    @property
    def residual_dof(self) -> Array:
        inverse_root = lapack.dtrtri(self._covariance_root, lower=True)[0].ravel("K")
        return np.array([self._form.dof - len(self._error) + inverse_root @ inverse_root])

    @cached_property
    def means(self) -> Array:
        pairs = zip(self._blocks, self._prior_variances, strict=True)
        return np.concatenate([variance * self._error @ block.left for block, variance in pairs])[None] * self._singular

    @property
    def _log_det(self) -> float:
        return 2 * np.log(self._covariance_root.diagonal()).sum()


def covariance_root(row_products: Sequence[Array], variances: Sequence[float]) -> Array:
    """The lower Cholesky factor of I + Σ variance · ZZᵀ."""
    covariance = np.eye(len(row_products[0]))
    for products, variance in zip(row_products, variances, strict=True):
        blas.daxpy(products.ravel(), covariance.ravel(), a=variance)  # in place
    return lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)[0]


def conditional_of(form: MixedForm, rungs: Sequence[int], log_lambdas: Array) -> Diagonal | Dense:
    """Whichever suits a form that has no eliminated group."""
    if len(form.penalties) <= 1:
        return Diagonal(form, rungs, log_lambdas)
    solver = Wide if Wide.suits(form, rungs, log_lambdas) else Dense
    return solver(form, rungs, log_lambdas)
