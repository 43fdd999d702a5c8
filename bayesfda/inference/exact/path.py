"""The conditional posterior along one penalty's λ, with the other penalties held at theirs."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg

from bayesfda.arrays import Array, squared_norms
from bayesfda.inference.exact.eliminated import Eliminated
from bayesfda.inference.exact.parts import Parts
from bayesfda.inference.form.canonical import EXACT_FIT, log_fit
from bayesfda.inference.form.mixed_form import MixedForm

SLIVER = 1e-13  # of each d², as `Dense` adds to H


def solved_along(form: MixedForm, parts: Parts, index: int) -> Iterator[Any]:
    """The conditionals of parts that differ only in one penalty's λ, in their order."""
    if form.n_dense == 1 or index >= form.n_dense:
        yield from (conditional for _, conditional in parts.solved(form))
    elif form.levels:
        (node,) = parts.nodes(form)
        path: Any = Path(node.whitened.form, node.parts, index)
        yield Eliminated(node.whitened, path)
    else:
        yield Path(form, parts, index)


class Path:
    """One factorization serves every λ. The members are those of `Diagonal`, and lead with λ.

    Take the other penalties' columns of S first, with their prior as extra rows. Then [S, ỹ] = Q [A B a; 0 C c], and
    with C = UDWᵀ the coordinates Av₁ + Bv₂ and Wᵀv₂ are independent, of variances 1 and 1/(d² + λ).
    """

    def __init__(self, form: MixedForm, parts: Parts, index: int) -> None:
        self.rungs = tuple(parts.rungs[0].tolist())
        self.log_lambdas = parts.log_lambdas
        self._form = form
        self._blocks = form.blocks(self.rungs)
        sizes = [len(block.canonical.singular) for block in self._blocks]
        owner = np.repeat(np.arange(len(sizes)), sizes)
        self._strengths = np.exp(parts.log_lambdas)[:, owner]
        self._design = np.hstack([block.left * block.canonical.singular for block in self._blocks])

        is_own = owner == index
        order = np.argsort(is_own, kind="stable")
        prior = np.sqrt(SLIVER * squared_norms(self._design.T) + np.where(is_own, 0, self._strengths[0]))
        rows = np.block([[self._design[:, order], form.outcome[:, None]], [np.diag(prior[order]), 0 * prior[:, None]]])
        triangle = np.linalg.qr(rows, mode="r")
        others = slice(0, len(owner) - sizes[index])
        own = slice(others.stop, len(owner))
        left, singular, right = np.linalg.svd(triangle[own, own])
        inverse = linalg.solve_triangular(triangle[others, others], np.eye(others.stop))

        self._axes = np.zeros((len(owner), len(owner)))  # v = axes · coordinates
        self._axes[~is_own] = np.hstack([inverse, -inverse @ (triangle[others, own] @ right.T)])
        self._axes[is_own, own] = right.T
        self.variances = np.ones(self._strengths.shape)
        self.variances[:, own] = 1 / (singular**2 + self._strengths[:, is_own])
        projected = np.concatenate([triangle[others, -1], singular * (triangle[own, -1] @ left)])
        self.means = projected * self.variances @ self._axes.T
        self._log_det = 2 * np.log(np.abs(triangle.diagonal()[others])).sum() - np.log(self.variances).sum(axis=1)

    @property
    def log_evidence(self) -> Array:
        log_evidence = (np.log(self._strengths).sum(axis=1) - self._log_det) / 2
        for block, log_lambda in zip(self._blocks, self.log_lambdas.T, strict=True):
            log_evidence += block.canonical.log_scatter(log_lambda)
        return log_evidence + log_fit(self.residual, self._form.dof, self._form.known_scale)

    @property
    def residual(self) -> Array:
        return self.squared_error + np.sum(self._strengths * self.means**2, axis=1)

    @cached_property
    def squared_error(self) -> Array:
        outcome = self._form.outcome
        return np.maximum(squared_norms(outcome - self.means @ self._design.T), EXACT_FIT * outcome @ outcome)

    @cached_property
    def residual_dof(self) -> Array:
        freedom = np.concatenate([block.canonical.freedom for block in self._blocks])
        shrinkage = self._strengths * (self.variances @ self._axes.T**2)
        return self._form.dof - freedom.sum() + shrinkage @ freedom

    def rotated(self, scores: Array) -> Array:
        return scores @ self._axes

    def sampling_variance(self, scores: Array) -> Array:
        """Only the penalty's own coordinates change with λ, so the others' share is formed once."""
        rotated = self.rotated(scores)
        fitted = self.rotated(self._design)
        varies = (self.variances != 1).any(axis=0)
        fixed = rotated[:, ~varies] @ fitted[:, ~varies].T
        rotated, fitted = rotated[:, varies], fitted[:, varies]
        return np.column_stack([squared_norms(fixed + rotated * each @ fitted.T) for each in self.variances[:, varies]])

    def bias(self, truth: Array) -> Array:
        return -self.rotated(self._strengths * truth) * self.variances @ self._axes.T
