"""The posterior of an updated fit."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayesfda.arrays import Array, Matrix, squared_norms
from bayesfda.inference.exact.student import StudentMixture
from bayesfda.inference.flexible.ensemble import Ensemble
from bayesfda.inference.posterior import Draws, Posterior, Rows, Scores
from bayesfda.models.sample import Sample


@dataclass(frozen=True)
class Updated:
    """θ = mean + k · z @ root and σ = k · noise_sd, with z ~ N(0, I) and k² = dof/χ².

    σ and each λ keep the original's scale, so that σ/√λ is still a group's SD. The fit's `unit_noise` says how much
    noisier the new rows are.
    """

    original: Posterior
    mean: Array
    root: Array
    dof: int
    tail_dof: float | None = None  # ν, where the noise is itself Student-t

    @property
    def noise_sd(self) -> float:
        return self.original.noise_sd

    @property
    def edf(self) -> float:
        return self.original.edf

    @property
    def block_width(self) -> int:
        return len(self.root)

    def linear(self, rows: Matrix, extra_variance: Array | float = 0.0) -> StudentMixture:
        variances = np.maximum(squared_norms(rows @ self.root.T) + extra_variance, 1e-280)
        return StudentMixture(np.ones(1), (rows @ self.mean)[:, None], np.sqrt(variances)[:, None], self.dof)

    def predictive(self, rows: Rows) -> StudentMixture:
        predicted = self.linear(rows.features, self.noise_sd**2 * rows.noise + rows.input_variance)
        dof = self.dof if self.tail_dof is None else max(3, round(1 / (1 / self.dof + 1 / self.tail_dof)))
        return replace(predicted, centres=predicted.centres + rows.offset[:, None], dof=dof)

    def draws(self, count: int, rng: np.random.Generator) -> Draws:
        ratios = self.sigma_ratios(count, rng)
        theta = self.mean + ratios[:, None] * rng.standard_normal((count, len(self.root))) @ self.root
        log_lambdas = self._log_lambdas(ratios, rng)
        parameters = {"sigma": self.noise_sd * ratios}
        if self.tail_dof is not None:
            parameters["nu"] = np.full(count, self.tail_dof)
        return Draws(theta, log_lambdas, np.zeros(log_lambdas.shape, dtype=int), parameters)

    def scale_draws(self) -> tuple[Array, Array]:
        rng = np.random.default_rng(0)
        ratios = self.sigma_ratios(len(self._log_sds), rng)
        return self.noise_sd * ratios, self._log_lambdas(ratios, rng)

    def log_lambda_quantiles(self, probabilities: Array) -> Array:
        return self.original.log_lambda_quantiles(probabilities)

    def rung_weights(self, index: int) -> Array:
        return self.original.rung_weights(index)

    def leave_out(self, sample: Sample, units: Array, noise: Array) -> Scores:
        """The reference rows were scored when it was made."""
        return Scores.blank(len(sample))

    def sigma_ratios(self, count: int, rng: np.random.Generator) -> Array:
        """Draws of k."""
        return np.sqrt(self.dof / rng.chisquare(self.dof, count))

    @cached_property
    def _log_sds(self) -> Array:
        """The original's draws of each log σ/√λ."""
        sigmas, log_lambdas = self.original.scale_draws()
        assert sigmas is not None
        return np.log(sigmas)[:, None] - log_lambdas / 2

    def _log_lambdas(self, ratios: Array, rng: np.random.Generator) -> Array:
        return 2 * (np.log(self.noise_sd * ratios)[:, None] - rng.choice(self._log_sds, len(ratios)))


@dataclass(frozen=True)
class Readings:
    """An ensemble's predictions as more features: one for each displacement that is taken from the curves first."""

    ensemble: Ensemble
    displacements: Array  # (readings, points); the first is zero

    def extended(self, features: Array) -> Array:
        ensemble = self.ensemble
        others = features @ ensemble.axes
        readings = [ensemble.expected_at(others, features[:, ensemble.columns] - each) for each in self.displacements]
        return np.column_stack([features, *readings])

    def variance(self, features: Array) -> Array:
        """The ensemble's own, of each outcome, under the last displacement."""
        moved = features.copy()
        moved[:, self.ensemble.columns] -= self.displacements[-1]
        zeros = np.zeros(len(moved))
        return self.ensemble.predictive(Rows(moved, zeros + 1, zeros, zeros)).sd ** 2


@dataclass(frozen=True)
class UpdatedEnsemble:
    """A linear posterior over the features and the ensemble's readings. Its θ is the average slope of the whole."""

    combined: Updated
    readings: Readings
    typical_variance: float  # the readings' `variance`, among the reference rows

    @cached_property
    def _slopes(self) -> Updated:
        """Each reading's coefficient multiplies the ensemble's average slope."""
        slope = self.readings.ensemble.mean
        both = np.vstack([self.combined.mean, self.combined.root])
        folded = both[:, : self.n_leading] + np.outer(both[:, self.n_leading :].sum(axis=1), slope)
        return replace(self.combined, mean=folded[0], root=folded[1:])

    @property
    def share(self) -> float:
        """The coefficient of the ensemble's predictions. The rest is linear."""
        return float(self.combined.mean[self.n_leading :].sum())

    @property
    def mean(self) -> Array:
        return self._slopes.mean

    @property
    def noise_sd(self) -> float:
        return self.combined.noise_sd

    @property
    def edf(self) -> float:
        return self.combined.edf

    @property
    def n_leading(self) -> int:
        return self.readings.ensemble.n_leading

    @property
    def block_width(self) -> int:
        return max(self.combined.block_width, self.readings.ensemble.block_width)

    def expected(self, features: Array) -> Array:
        return self.readings.extended(features) @ self.combined.mean

    def predictive(self, rows: Rows) -> StudentMixture:
        return self.combined.predictive(self._extended(rows))

    def of_means(self, rows: Rows) -> StudentMixture:
        return self.combined.linear(self.readings.extended(rows.features), rows.input_variance)

    def prior_sd(self, column: int) -> float:
        """Of a coefficient that no row has, such as a new level's effect."""
        return float(np.linalg.norm(self.combined.root[:, column]))

    def outcome_draws(self, rows: Rows, count: int, seed: int, rng: np.random.Generator, added: Array | float) -> Array:
        """As `Ensemble.outcome_draws`."""
        combined = self.combined
        shared = np.random.default_rng(seed)
        rows = self._extended(rows)
        deviations = shared.standard_normal((count, len(combined.root))) @ (combined.root @ rows.features.T)
        noise_sds = np.sqrt(self.noise_sd**2 * rows.noise + rows.input_variance)
        deviations += added + noise_sds * rng.standard_normal(deviations.shape)
        return rows.features @ combined.mean + combined.sigma_ratios(count, shared)[:, None] * deviations

    def linear(self, rows: Matrix, extra_variance: Array | float = 0.0) -> StudentMixture:
        own = self.share * self.readings.ensemble.linear(rows).sd
        return self._slopes.linear(rows, extra_variance + own**2)

    def draws(self, count: int, rng: np.random.Generator) -> Draws:
        ensemble = self.readings.ensemble
        draws = self._slopes.draws(count, rng)
        ratios = draws.parameters["sigma"][:, None] / self.noise_sd
        own = self.share * ratios * (ensemble.draws(count, rng).theta - ensemble.mean)
        return replace(draws, theta=draws.theta + own)

    def scale_draws(self) -> tuple[Array, Array]:
        return self.combined.scale_draws()

    def log_lambda_quantiles(self, probabilities: Array) -> Array:
        return self.combined.log_lambda_quantiles(probabilities)

    def rung_weights(self, index: int) -> Array:
        return self.combined.rung_weights(index)

    def leave_out(self, sample: Sample, units: Array, noise: Array) -> Scores:
        return self.combined.leave_out(sample, units, noise)

    def _extended(self, rows: Rows) -> Rows:
        noise = rows.noise * relative_noise(self.readings.variance(rows.features), self.typical_variance)
        return replace(rows, features=self.readings.extended(rows.features), noise=noise)


def relative_noise(variance: Array, typical: float) -> Array:
    """Half of a row's noise follows the ensemble's own variance there, and half is the instrument's, and is even."""
    return (1 + variance / typical) / 2


@dataclass(frozen=True)
class Update:
    """What updating found."""

    posterior: Updated | UpdatedEnsemble
    changes: Array  # (3, 3): the mean and the 95% limits of the bias, the slope and the noise ratio
    unchanged: float  # the probability that nothing had changed
    old_rmse: float  # of the model before, on the reference rows that were used
    gross: Array  # the reference rows that were set aside for their outcomes
    odd: Array  # and for their curves
    only_bias: bool  # the outcomes were too alike to show more
    outcome_sd: float  # of the original's training rows, on the modelling scale
    history: tuple[int, ...]  # the number of samples in the original fit, and in each update
