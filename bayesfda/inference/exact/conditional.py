"""The posterior of v = Vᵀu given the rungs and λ: normal with covariance σ²H⁻¹, where H = SᵀS + Λ and S = UD."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from bayesfda.arrays import Array, squared_norms
from bayesfda.inference.form.canonical import Canonical, floored, log_fit
from bayesfda.inference.form.mixed_form import MixedForm
from bayesfda.inference.form.projection import Projection
from bayesfda.inference.form.whitened import Whitened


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


class Eliminated:
    """With a large group at one λ for each of its effects. The other terms are solved on the whitened form.

    The members are those of `Diagonal`, with v for the coefficients θ that are not the group's.
    """

    def __init__(self, whitened: Whitened, inner: Diagonal | Dense) -> None:
        self.whitened = whitened
        self.inner = inner
        self.rungs = inner.rungs + (0,) * len(whitened.log_lambdas)
        self.log_lambdas = np.hstack([inner.log_lambdas, np.tile(whitened.log_lambdas, (len(inner.log_lambdas), 1))])
        self._factor = whitened.levels.basis.factor

    @property
    def log_evidence(self) -> Array:
        return self.inner.log_evidence + self.whitened.log_constant

    @property
    def residual(self) -> Array:
        return self.inner.residual

    @property
    def squared_error(self) -> Array:
        """‖V⁻¹(y − Xθ)‖²."""
        return np.sum(self._errors @ (self.whitened.gram - self.whitened.absorbed_gram) * self._errors, axis=1)

    @property
    def residual_dof(self) -> Array:
        return self.inner.residual_dof - self._free_lengths @ np.exp(-self.whitened.log_lambdas)

    @property
    def variance_slopes(self) -> Array:
        """Of the evidence at the first λ, along each effect's 1/λ: (m ‖GₖᵀV⁻¹(y − Xθ)‖²/R − tr GₖᵀPGₖ)/2."""
        squares = self.whitened.effect_grams @ self._errors[0] @ self._errors[0]
        return (self.whitened.form.dof * squares / self.residual[0] - self._free_lengths[0]) / 2

    @cached_property
    def means(self) -> Array:
        return self._mean_of(self._coordinates(np.eye(self.whitened.levels.n_leading)))

    def sampling_variance(self, scores: Array) -> Array:
        """The diagonal of scores · H⁻¹XᵀV⁻²XH⁻¹ · scoresᵀ."""
        gram = self.whitened.gram - self.whitened.absorbed_gram
        return np.column_stack([np.sum(each @ gram * each, axis=1) for each in self._covariances(scores)])

    def bias(self, truth: Array) -> Array:
        """E θ̂ − θ, where the levels' true effects are their estimates given this θ."""
        fitted = self._factor[:, :-1] @ truth
        expected = self.whitened.gram @ fitted + self.whitened.absorbed_gram @ (self._factor[:, -1] - fitted)
        return np.array([each @ expected for each in self._covariances(np.eye(len(truth)))]) - truth

    @cached_property
    def _rows(self) -> "_Coordinates":
        """Of the factor R, from whose rows all the others are made."""
        return self._coordinates(self._factor[:, :-1], training=True)

    @cached_property
    def _errors(self) -> Array:
        return self._factor[:, -1] - self._mean_of(self._rows)

    @cached_property
    def _free_lengths(self) -> Array:
        """tr GₖᵀPGₖ, for P = V⁻¹ − V⁻¹XH⁻¹XᵀV⁻¹. Of shape (λs, effects)."""
        grams = self.whitened.effect_grams
        flat, _, rotated = self._rows
        by_flat = np.sum(grams @ flat * flat, axis=(1, 2))
        by_penalties = self.inner.variances @ np.sum(grams @ rotated * rotated, axis=1).T
        return self.whitened.effect_lengths - by_flat - by_penalties

    def _coordinates(self, rows: Array, training: bool = False) -> "_Coordinates":
        projection = Projection(self.whitened.form, rows, training)
        scores = projection.along(self.inner.rungs).scores
        return _Coordinates(projection.flat, scores, self.inner.rotated(scores))

    def _mean_of(self, rows: "_Coordinates") -> Array:
        return rows.flat @ self.whitened.form.flat_outcome + self.inner.means @ rows.scores.T

    def _covariances(self, scores: Array) -> Iterator[Array]:
        """scores · H⁻¹Rᵀ, for each λ."""
        own = self._coordinates(scores)
        by_flat = own.flat @ self._rows.flat.T
        return (by_flat + own.rotated * variances @ self._rows.rotated.T for variances in self.inner.variances)


class _Coordinates(NamedTuple):
    flat: Array
    scores: Array
    rotated: Array


type Conditional = Diagonal | Dense | Eliminated


@dataclass(frozen=True)
class Parts:
    """The parts of a posterior mixture: a rung and a λ for each penalty, and a weight. They are sorted by rung."""

    rungs: Array  # (parts, penalties)
    log_lambdas: Array  # (parts, penalties)
    weights: Array
    effective_size: float = np.inf  # finite where the parts are an importance sample

    @classmethod
    def single(cls, rungs: Sequence[int] | Array, log_lambdas: Sequence[float] | Array) -> "Parts":
        return cls(np.array([rungs], dtype=int), np.array([log_lambdas], dtype=float), np.ones(1))

    def __len__(self) -> int:
        return len(self.weights)

    def take(self, chosen: Array) -> "Parts":
        weights = self.weights[chosen]
        return Parts(self.rungs[chosen], self.log_lambdas[chosen], weights / weights.sum(), self.effective_size)

    def batches(self) -> Iterator[slice]:
        """Runs of parts that can be solved at once."""
        several = self.rungs.shape[1] > 1
        starts = range(1, len(self)) if several else (np.flatnonzero(np.diff(self.rungs, axis=0)) + 1).tolist()
        return map(slice, [0, *starts], [*starts, len(self)])

    def main(self, negligible: float) -> "Parts":
        """Without the lightest, whose total weight is `negligible`."""
        weights = np.sort(self.weights)
        return self.take(self.weights >= weights[np.searchsorted(np.cumsum(weights), negligible)])

    def thinned(self, count: int, phase: float = 0.5) -> "Parts":
        """At most `count` of them, by systematic sampling."""
        if len(self) <= count:
            return self
        cumulative = np.cumsum(self.weights)
        drawn = np.searchsorted(cumulative, (np.arange(count) + phase) / count * cumulative[-1])
        chosen, counts = np.unique(drawn, return_counts=True)
        return Parts(self.rungs[chosen], self.log_lambdas[chosen], counts / count, self.effective_size)

    def with_levels(self, log_lambdas: Array) -> "Parts":
        """With an eliminated group's penalties, at these log λs."""
        added = np.tile(log_lambdas, (len(self), 1))
        rungs = np.hstack([self.rungs, np.zeros(added.shape, dtype=int)])
        return Parts(rungs, np.hstack([self.log_lambdas, added]), self.weights, self.effective_size)

    def nodes(self, form: MixedForm) -> Iterator["Node"]:
        """Runs of parts that share the λs of an eliminated group."""
        count = form.n_dense
        starts = (np.flatnonzero(np.diff(self.log_lambdas[:, count:], axis=0).any(axis=1)) + 1).tolist()
        for run in map(slice, [0, *starts], [*starts, len(self)]):
            weights = self.weights[run]
            others = Parts(self.rungs[run, :count], self.log_lambdas[run, :count], weights / weights.sum())
            yield Node(run, float(weights.sum()), Whitened.kept(form, self.log_lambdas[run.start, count:]), others)

    def solve(self, form: MixedForm, batch: slice = slice(0, 1)) -> Any:
        """The `Conditional` that suits the form."""
        if form.levels:
            (node,) = self.take(np.arange(len(self))[batch]).nodes(form)
            return Eliminated(node.whitened, node.parts.solve(node.whitened.form, slice(0, len(node.parts))))
        solver = Dense if len(form.penalties) > 1 else Diagonal
        return solver(form, self.rungs[batch.start].tolist(), self.log_lambdas[batch])

    def solved(self, form: MixedForm) -> Iterator[tuple[slice, Any]]:
        batches = self._batches_by_node(form) if form.levels else self.batches()
        return ((batch, self.solve(form, batch)) for batch in batches)

    def _batches_by_node(self, form: MixedForm) -> Iterator[slice]:
        for node in self.nodes(form):
            for batch in node.parts.batches():
                yield slice(node.run.start + batch.start, node.run.start + batch.stop)


class Node(NamedTuple):
    """The parts of a posterior at one value of an eliminated group's λs."""

    run: slice
    weight: float
    whitened: Whitened
    parts: Parts  # of the other penalties
