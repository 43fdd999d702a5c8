"""The posterior of the mean and covariance of a `FactorModel`'s leading scores, given incomplete or noisy curves.

The model as it stands has a ~ N(0, I). Here its leading scores are N(η, C) instead, with the priors η ~ N(0, I) and
log C ~ N(0, spread²) along each direction. Fisher scoring finds the mode, and the information there gives draws.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import linalg

from bayesfda.arrays import Array, row_blocks
from bayesfda.inputs.factor_model import FactorModel
from bayesfda.inputs.kernels import kernel_factors
from bayesfda.inputs.tuning import NOISE_STEPS

N_REFINED = 24
SPREAD = 0.4
NOISY_SPREAD = 0.8  # noise inflates the faint factors, so their sizes are trusted less
SHORTEST_REACH = 1 / 32  # about the finest scale that the factors of a kernel resolve
N_DRAWS = 100
MOST_STEPS = 30
TOLERANCE = 0.05  # of the log posterior


class Step(NamedTuple):
    """From N(0, I) to about N(mean, I + covariance), as the distribution of the leading scores."""

    mean: Array
    covariance: Array


class ModelErrors(NamedTuple):
    """Draws of how the curves' true distribution differs from the model. Every array leads with the draw."""

    leading: Step
    # Factors learned from noisy curves also err outside their own span: each by its `mix` times one `stray` curve.
    mix: Array
    stray: Array


class Refined(NamedTuple):
    model: FactorModel
    errors: ModelErrors
    n_seen: Array  # for each curve, the effective number of leading scores that its points pin down


def refine(model: FactorModel, curves: Array) -> Refined:
    size = min(N_REFINED, len(model.factors))
    mode = _mode(_Evidence.of(model, curves, size), NOISY_SPREAD if model.noisy else SPREAD)
    leading = model.factors[:size]
    factors = np.vstack([mode.axes @ mode.root.T @ leading, model.factors[size:]])
    n_seen = np.trace(mode.evidence.information, axis1=1, axis2=2).repeat(mode.evidence.copies)
    model = replace(model, mean=model.mean + mode.mean @ leading, factors=factors)

    rng = np.random.default_rng(0)
    mix = rng.standard_normal((N_DRAWS, len(factors)))
    return Refined(model, ModelErrors(mode.drawn_steps(rng), mix, _stray_curves(model, curves, rng)), n_seen)


def completion_errors(model: FactorModel, errors: ModelErrors, curves: Array) -> Array:
    """How far each draw of the errors moves each completed curve, to first order: (n, draws, p).

    Scores with the posterior N(â, P⁻¹) move by P⁻¹(mean + covariance · â).
    """
    leading = errors.leading
    size = leading.mean.shape[1]
    given = model.given(curves)
    pulls = leading.mean + np.tensordot(given.scores[:, :size], leading.covariance, axes=(1, 2))
    responses = np.linalg.solve(given.precision, given.leftover)[:, :size]
    changes = pulls @ (responses * model.scale * model.uncertain(curves)[: len(responses), None])
    if model.noisy:
        changes += (given.scores @ errors.mix.T)[:, :, None] * errors.stray
    return changes


def _stray_curves(model: FactorModel, curves: Array, rng: np.random.Generator) -> Array:
    """Draws of the training curves' mean noise, less the part that would pass for a true curve."""
    per_point = np.sum(~np.isnan(curves)) / len(model.t)
    noise = rng.standard_normal((N_DRAWS, len(model.t))) * model.scale * np.sqrt(model.noise / per_point)
    return noise + model.mean - model.complete(noise + model.mean)


def with_broad_shapes_as_factors(model: FactorModel) -> FactorModel:
    """Nearly the same model, with orthogonal factors in order of size, and only fine detail left to r.

    Two Markov covariances with one rate differ by a smooth covariance, which a few factors can hold.
    """
    unlike_noise = NOISE_STEPS / len(model.t) if model.noisy else 0.0
    reach = min(model.reach, max(SHORTEST_REACH, unlike_noise))

    def broad(distances: Array) -> Array:
        return model.rate * (model.reach * np.exp(-distances / model.reach) - reach * np.exp(-distances / reach))

    stacked = np.vstack([model.factors, kernel_factors(broad, model.t) * model.scale])
    _, sizes, axes = np.linalg.svd(stacked, full_matrices=False)
    count = max(1, np.sum(sizes > 1e-9 * sizes[0]))
    signs = np.copysign(1, axes @ np.exp(model.t))  # so that rounding does not settle them
    return replace(model, factors=((signs * sizes)[:, None] * axes)[:count], reach=reach)


class _Evidence(NamedTuple):
    """All that each curve says of its leading scores: LV⁻¹(x − mean) and LV⁻¹Lᵀ, for factors L and x's covariance V."""

    scores: Array  # (n, k)
    information: Array  # (n, k, k); or (1, k, k) if no curve has a gap, as it is then the same for all

    @classmethod
    def of(cls, model: FactorModel, curves: Array, size: int) -> Self:
        scores = np.empty((len(curves), size))
        information = np.empty((len(curves), size, size))
        for block in row_blocks(len(curves), model.factors.size, at_least=1):
            given = model.given_only_seen(curves[block])
            scores[block] = given.scores[:, :size]
            information[block] = np.eye(size) - np.linalg.inv(given.precision)[:, :size, :size]
        return cls(scores, information if np.isnan(curves).any() else information[:1])

    @property
    def copies(self) -> int:
        """How many curves share each matrix of information."""
        return len(self.scores) // len(self.information)

    @property
    def total_information(self) -> Array:
        return self.copies * self.information.sum(axis=0)


@dataclass(frozen=True)
class _Point:
    """A value of η and of C = TTᵀ. Steps from it are whitened: η + T·step, and T·exp(step)·Tᵀ."""

    mean: Array
    root: Array  # T: the eigenvectors of C, each times its standard deviation
    log_variances: Array
    evidence: _Evidence  # for the whitened scores
    spread: float
    log_posterior: float

    @classmethod
    def at(cls, mean: Array, covariance: Array, original: _Evidence, spread: float) -> Self:
        """By Woodbury's identity, as V gains Lᵀ(C − I)L."""
        identity = np.eye(len(mean))
        variances, axes = np.linalg.eigh(covariance)
        root = axes * np.sqrt(variances)
        centred = original.scores - original.information @ mean
        growth = identity + original.information @ (covariance - identity)
        as_columns = centred.reshape(len(growth), original.copies, len(mean)).mT
        solved = np.linalg.solve(growth, np.concatenate([original.information @ root, as_columns], axis=2))
        scores = solved[:, :, len(mean) :].mT.reshape(centred.shape)
        explained = (original.scores + centred).sum(axis=0) @ mean + np.sum(centred @ (covariance - identity) * scores)
        log_likelihood = (explained - original.copies * np.linalg.slogdet(growth)[1].sum()) / 2
        log_variances = np.log(variances)
        log_prior = -(mean @ mean + log_variances @ log_variances / spread**2) / 2
        whitened = _Evidence(scores @ root, root.T @ solved[:, :, : len(mean)])
        return cls(mean, root, log_variances, whitened, spread, log_likelihood + log_prior)

    @property
    def axes(self) -> Array:
        return self.root * np.exp(-self.log_variances / 2)

    @cached_property
    def mean_precision(self) -> Array:
        return self.evidence.total_information + self.root.T @ self.root

    @cached_property
    def covariance_precision(self) -> Array:
        """Of the entries of a step: ½ Σ H ⊗ H for each curve's information H, and the prior's curvature."""
        (rows, columns, weights) = _entries(len(self.mean))
        packed = self.evidence.information[:, rows, columns]
        products = self.evidence.copies * (packed.T @ packed)
        place = np.empty((len(self.mean), len(self.mean)), dtype=int)
        place[rows, columns] = place[columns, rows] = np.arange(len(rows))
        straight = products[place[np.ix_(rows, rows)], place[np.ix_(columns, columns)]]
        crossed = products[place[np.ix_(rows, columns)], place[np.ix_(columns, rows)]]
        half_gaps = np.maximum(np.abs(self.log_variances[rows] - self.log_variances[columns]) / 2, 1e-8)
        curvature = half_gaps / np.tanh(half_gaps) / self.spread**2
        return np.outer(weights, weights) * (straight + crossed) / 2 + np.diag(curvature)

    def scoring_step(self) -> Step:
        scores = self.evidence.scores
        information = self.evidence.total_information
        (rows, columns, weights) = _entries(len(self.mean))
        mean_slope = scores.sum(axis=0) - self.mean @ self.root
        slope = (scores.T @ scores - information) / 2 - np.diag(self.log_variances) / self.spread**2
        entries = np.linalg.solve(self.covariance_precision, slope[rows, columns] * weights * np.sqrt(2))
        return Step(np.linalg.solve(self.mean_precision, mean_slope), _symmetric(entries, len(self.mean)))

    def moved(self, step: Step, length: float, original: _Evidence) -> Self:
        covariance = self.root @ linalg.expm(length * step.covariance) @ self.root.T
        return self.at(self.mean + length * self.root @ step.mean, covariance, original, self.spread)

    def drawn_steps(self, rng: np.random.Generator) -> Step:
        """For the scores that C's symmetric root whitens."""

        def draws(precision: Array) -> Array:
            return linalg.solve_triangular(linalg.cholesky(precision), rng.standard_normal((len(precision), N_DRAWS))).T

        mean = draws(self.mean_precision)
        covariance = _symmetric(draws(self.covariance_precision), len(self.mean))
        return Step(mean @ self.axes.T, self.axes @ covariance @ self.axes.T)


def _mode(evidence: _Evidence, spread: float) -> _Point:
    size = evidence.scores.shape[1]
    best = _Point.at(np.zeros(size), np.eye(size), evidence, spread)
    for _ in range(MOST_STEPS):
        step = best.scoring_step()
        longest = 1 / max(1.0, float(np.linalg.norm(step.covariance, 2)) / 2)
        trials = (best.moved(step, longest / 2**halvings, evidence) for halvings in range(6))
        previous = best
        best = next((trial for trial in trials if trial.log_posterior > previous.log_posterior), previous)
        if best.log_posterior < previous.log_posterior + TOLERANCE:
            break
    return best


class _Entries(NamedTuple):
    """The upper triangle of a symmetric matrix. An orthonormal coordinate is √2 · weight · entry."""

    rows: Array
    columns: Array
    weights: Array


def _entries(size: int) -> _Entries:
    rows, columns = np.triu_indices(size)
    return _Entries(rows, columns, np.where(rows == columns, np.sqrt(0.5), 1.0))


def _symmetric(coordinates: Array, size: int) -> Array:
    (rows, columns, weights) = _entries(size)
    matrices = np.empty((*coordinates.shape[:-1], size, size))
    matrices[..., rows, columns] = matrices[..., columns, rows] = coordinates / (np.sqrt(2) * weights)
    return matrices
