"""The posterior of `Flexible`. It predicts with its members, and its θ is their average slope."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bayesfda.arrays import Array, Matrix, squared_norms
from bayesfda.inference.exact.mixture import SCALE_DRAWS, Mixture
from bayesfda.inference.exact.student import StudentMixture
from bayesfda.inference.flexible.blend import Blend
from bayesfda.inference.flexible.member import Member, Uncertainty
from bayesfda.inference.flexible.panel import Panel
from bayesfda.inference.flexible.spread import PowerStudent, Spread
from bayesfda.inference.flexible.tangent import MemberTangent, Tangent
from bayesfda.inference.posterior import Draws, Rows, Scores
from bayesfda.models.sample import Sample


@dataclass(frozen=True)
class Ensemble:
    members: tuple[Member, ...]
    blend: Blend
    spread: Spread
    columns: slice  # the curve's part of θ
    axes: Array  # the other terms' directions in θ
    anchor_others: Array  # the anchors' coordinates along those
    noise_sd: float
    start: Mixture  # the default linear model, which gave the other terms their prior SDs
    panel: Panel | None = None  # kept where there are so many rows that it can stand in for refits

    @property
    def mean(self) -> Array:
        return self._tangent.mean

    @property
    def edf(self) -> float:
        return float(self.blend.weights @ [member.edf for member in self.members])

    @property
    def noise_reduction(self) -> float:
        """The linear model's σ over its own."""
        return self.start.noise_sd / self.noise_sd

    @property
    def n_leading(self) -> int:
        """The size of θ, which spares a prediction the cost of the slopes."""
        return len(self.axes)

    @property
    def block_width(self) -> int:
        return max(len(member.coefficients) for member in self.members)

    def expected(self, features: Array) -> Array:
        return self.spread.bounded(self.blend.mean(self._predictions(features)))

    def expected_at(self, others: Array, curves: Array) -> Array:
        return self.blend.mean(self._predictions_at(others, curves))

    def predictive(self, rows: Rows) -> PowerStudent:
        predictions = self._predictions(rows.features)
        variance = self._relative_variance(rows, predictions) + self._relative_noise * rows.noise
        return self.spread.of_outcomes(self.blend.mean(predictions), variance)

    def of_means(self, rows: Rows) -> PowerStudent:
        """The rows' expected outcomes."""
        predictions = self._predictions(rows.features)
        return self.spread.of_means(self.blend.mean(predictions), self._relative_variance(rows, predictions))

    def prior_sd(self, column: int) -> float:
        """Of a coefficient that no training row has, such as a new level's effect, as a root of a relative variance."""
        return float(np.sqrt(self._relative_noise) * np.linalg.norm(self.axes[column]))

    def outcome_draws(self, rows: Rows, count: int, seed: int, rng: np.random.Generator, added: Array | float) -> Array:
        """Draws of `predictive`, over (draw, row). What rows share comes from `seed`, and their noise from `rng`.

        `added` holds draws of any effects that the rows' features leave out, in the units of `prior_sd`.
        """
        shared = np.random.default_rng(seed)
        predictions = self._predictions(rows.features)
        mean = self.blend.mean(predictions)
        deviations = shared.standard_normal((count, len(self.members))) @ self.blend.disagreement(predictions)
        independent = self._relative_noise * rows.noise + self.spread.relative(rows.input_variance, mean)
        for weight, (root, leftover) in zip(self.blend.weights, self._uncertainties(rows.features), strict=True):
            deviations += np.sqrt(weight) * shared.standard_normal((count, root.shape[1])) @ root.T
            independent += weight * leftover
        deviations += added + np.sqrt(independent) * rng.standard_normal(deviations.shape)
        deviations *= np.sqrt(self.spread.dof / shared.chisquare(self.spread.dof, (count, 1)))
        return self.spread.outcomes(mean, deviations)

    def linear(self, rows: Matrix, extra_variance: Array | float = 0.0) -> StudentMixture:
        return self._tangent.linear(rows, extra_variance)

    def draws(self, count: int, rng: np.random.Generator) -> Draws:
        ratios = self._sigma_ratios(count, rng)
        log_lambdas = np.repeat(self.log_lambda_quantiles(np.array([0.5])), count, axis=0)
        rungs = np.zeros(log_lambdas.shape, dtype=int)
        return Draws(self._tangent.draws(ratios, rng), log_lambdas, rungs, {"sigma": self.noise_sd * ratios})

    def scale_draws(self) -> tuple[Array, Array]:
        sigmas = self.noise_sd * self._sigma_ratios(SCALE_DRAWS, np.random.default_rng(0))
        return sigmas, self.start.scale_draws()[1] + self._log_lambda_change

    def log_lambda_quantiles(self, probabilities: Array) -> Array:
        return self.start.log_lambda_quantiles(probabilities) + self._log_lambda_change

    def rung_weights(self, index: int) -> Array:
        return self.start.rung_weights(index)

    def leave_out(self, sample: Sample, units: Array, noise: Array) -> Scores:
        """The weights and each λ looked at y. Only among many rows is it enough to make the weights again."""
        are_distinct_rows = np.array_equal(pd.factorize(units)[0], pd.factorize(sample.identity)[0])
        if self.panel is None or not are_distinct_rows:
            return Scores.blank(len(sample))
        merged, places = sample.merged()
        scores = self.panel.scores(merged)
        return Scores(scores.mean[places], scores.log_density[places], scores.pit[places])

    @cached_property
    def _tangent(self) -> Tangent:
        members = [MemberTangent(member, self.axes, self.columns, self.anchor_others) for member in self.members]
        return Tangent(members, self.blend.weights, self.start.form.dof)

    @property
    def _log_lambda_change(self) -> float:
        """From the linear model's, so that each σ/√λ is as it was there."""
        return -2 * float(np.log(self.noise_reduction))

    @property
    def _relative_noise(self) -> float:
        return float(self.blend.weights @ [member.noise_share for member in self.members])

    def _sigma_ratios(self, count: int, rng: np.random.Generator) -> Array:
        dof = self.start.form.dof
        return np.sqrt(dof / rng.chisquare(dof, count))

    def _predictions(self, features: Array) -> Array:
        return self._predictions_at(features @ self.axes, features[:, self.columns])

    def _predictions_at(self, others: Array, curves: Array) -> Array:
        return np.array([member.expected(member.predictor(others, curves)) for member in self.members])

    def _uncertainties(self, features: Array) -> Iterator[Uncertainty]:
        others = features @ self.axes
        return (member.uncertainty(others, features[:, self.columns]) for member in self.members)

    def _relative_variance(self, rows: Rows, predictions: Array) -> Array:
        own = np.array([squared_norms(root) + leftover for root, leftover in self._uncertainties(rows.features)])
        of_inputs = self.spread.relative(rows.input_variance, self.blend.mean(predictions))
        return self.blend.relative_variance(predictions, own) + of_inputs
