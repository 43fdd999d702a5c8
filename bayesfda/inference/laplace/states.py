"""The coefficients' posterior at many states of several λs at once, for one choice of rungs.

Alone, F and the largest penalty have independent coordinates w whatever its λ, with precisions D. The other penalties'
coefficients c meet them through a matrix C that depends on no λ. So a state needs only the Cholesky factor of

    XᵀX + P − CᵀD⁻¹C

for the features X and the prior precisions P of c. Given c, w ~ N(D⁻¹(pull − Cc), σ²D⁻¹).
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from bayesfda.arrays import Array, squared_norms
from bayesfda.inference.hierarchy.hierarchy import Choice
from bayesfda.inference.laplace.quadratic import Conditional, Quadratic

SLIVER = 1e-13  # of the diagonal: it keeps the matrix positive definite where the terms overlap and every λ is tiny


class States:
    """Its methods are those of `Conditional`, with each draw's state in place of its λ."""

    def __init__(self, quadratic: Quadratic, first: Conditional, rungs: Sequence[int], log_lambdas: Array) -> None:
        """`first` has F and the largest free penalty alone, and `log_lambdas` has a row for each state."""
        hierarchy = quadratic.hierarchy
        others = {index: rung for index, rung in enumerate(rungs) if index != first.free}
        directions = np.hstack([quadratic.directions.of_rung(index, rung) for index, rung in others.items()])
        extra = [hierarchy.laws[index].extra_precision(rung) for index, rung in others.items()]
        owners = np.repeat(list(others), [len(each) for each in extra])
        strengths = np.exp(log_lambdas)[:, owners]
        is_free = np.isin(owners, hierarchy.free)

        self.directions = np.hstack([first.directions, directions])
        self.precision = np.concatenate([first.precision, np.concatenate(extra) + strengths[0] * ~is_free])
        self.order = [*first.order, *others]
        self._first = first
        self._size = len(first.pull)
        self._first_strength = np.exp(log_lambdas[:, first.free])
        self._free_strengths = strengths * is_free
        self._precisions = first.precisions(self._first_strength)

        features = quadratic.features @ directions
        self._coupling = first.basis.T @ (first.directions.T @ (quadratic.features.T @ features))
        scaled = self._coupling / np.sqrt(self._precisions)[:, :, None]
        products = features.T @ features
        priors = self.precision[self._size :] + self._free_strengths
        complements = products - scaled.mT @ scaled
        diagonal = np.arange(len(owners))
        complements[:, diagonal, diagonal] += priors + SLIVER * products.diagonal()
        self._inverse_roots = np.array([_inverse_root(each) for each in complements])
        pulls = quadratic.outcome @ features - first.pull / self._precisions @ self._coupling
        self._pulls = np.vecmat(pulls, self._inverse_roots)

        alone = first.residual(self._first_strength)
        self._residuals = np.maximum(alone - squared_norms(self._pulls), SLIVER * alone)
        log_occam = np.log(np.sqrt(priors) * self._inverse_roots[:, diagonal, diagonal]).sum(axis=1)
        self.log_evidence = first.log_occam(self._first_strength) + log_occam + quadratic.log_fit(self._residuals)

    def coefficients(self, states: Array, noise: Array) -> Array:
        """A draw for each, written over its row of N(0, σ²) `noise`."""
        first, others = np.split(noise, [self._size], axis=1)
        others[:] = _products(others + self._pulls[states], self._inverse_roots.mT, states)
        first *= np.sqrt(self._precisions)[states]
        first += self._first.pull - others @ self._coupling.T
        first /= self._precisions[states]
        first[:] = first @ self._first.basis.T
        return noise

    def along_noise(self, states: Array, slopes: Array) -> Array:
        """Slopes along the coefficients, as slopes along the `noise` that they are drawn from."""
        first = slopes[:, : self._size] @ self._first.basis
        others = slopes[:, self._size :] - first / self._precisions[states] @ self._coupling
        return np.hstack([first / np.sqrt(self._precisions)[states], _products(others, self._inverse_roots, states)])

    def residual(self, states: Array) -> Array:
        return self._residuals[states]

    def mean_edf(self, states: Array) -> float:
        """Each of c adds 1 − tr(P · covariance), for the variance that it gives to itself and passes on to w."""
        first = self._first
        passed_on = self._coupling / self._precisions[:, :, None] @ self._inverse_roots
        by_strength = self._first_strength * (squared_norms(passed_on) @ first.own)
        by_bound = squared_norms(first.basis @ passed_on) @ first.precision
        own = np.vecdot(squared_norms(self._inverse_roots), self.precision[self._size :] + self._free_strengths)
        edf = first.edf(self._first_strength) + self._pulls.shape[1] - by_strength - by_bound - own
        return float(edf[states].mean())


class Elimination:
    """Makes `States`. The largest free penalty is decomposed once for each of its rungs."""

    def __init__(self, quadratic: Quadratic) -> None:
        self.quadratic = quadratic
        self._firsts: dict[int, Conditional] = {}

    @cached_property
    def largest(self) -> int:
        hierarchy = self.quadratic.hierarchy
        return max(hierarchy.free, key=lambda index: hierarchy.form.penalties[index].blocks[0].right.shape[1])

    def cells(self, rungs: Sequence[int]) -> int:
        """About how many numbers one state holds."""
        ranks = [block.right.shape[1] for block in self.quadratic.hierarchy.form.blocks(rungs)]
        return sum(ranks) * (sum(ranks) - ranks[self.largest])

    def at(self, rungs: Sequence[int], log_lambdas: Array) -> States:
        rung = rungs[self.largest]
        if rung not in self._firsts:
            self._firsts[rung] = self.quadratic.conditional({self.largest: Choice(rung, np.nan)}, self.largest)
        return States(self.quadratic, self._firsts[rung], rungs, log_lambdas)


def _inverse_root(matrix: Array) -> Array:
    """R⁻¹, for matrix = RᵀR."""
    return lapack.dtrtri(lapack.dpotrf(matrix)[0])[0]


def _products(rows: Array, matrices: Array, states: Array) -> Array:
    """Each row times its own state's matrix."""
    products = np.empty(rows.shape)
    order = np.argsort(states)
    for members in np.split(order, np.flatnonzero(np.diff(states[order])) + 1):
        products[members] = rows[members] @ matrices[states[members[0]]]
    return products
