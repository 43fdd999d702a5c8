"""A posterior that allows for error in the model that completed the curves."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayesfda.arrays import Array, Matrix, squared_norms
from bayesfda.inference.chains.empirical import Predictive
from bayesfda.inference.chains.sampled import Sampled
from bayesfda.inference.posterior import Distribution, Draws, Posterior, Rows, Scores, WithLevels
from bayesfda.models.sample import Sample


class Shift(NamedTuple):
    """θ moves by mean + z · spread, with z ~ N(0, I). The effects of an eliminated group stay as they are."""

    mean: Array
    spread: Array
    own_variance: Array | None = None  # of each training row's η, where nothing in the family takes it up; not saved


@dataclass(frozen=True)
class Shifted:
    """The posterior given the completed curves, plus an independent `Shift`."""

    given_curves: Posterior
    shift: Shift

    @cached_property
    def _centred(self) -> Posterior:
        """Only a link makes the shift's mean other than zero, and such a posterior is known by its draws."""
        posterior = self.given_curves
        if not isinstance(posterior, Sampled):
            return posterior
        return replace(posterior, chains=replace(posterior.chains, theta=posterior.chains.theta + self.shift.mean))

    @property
    def mean(self) -> Array:
        return self._centred.mean

    @property
    def noise_sd(self) -> float:
        return self.given_curves.noise_sd

    @property
    def edf(self) -> float:
        return self.given_curves.edf

    @property
    def block_width(self) -> int:
        return self.given_curves.block_width

    @property
    def n_leading(self) -> int:
        return len(self.shift.mean)

    def linear(self, rows: Matrix, extra_variance: Array | float = 0.0) -> Distribution:
        return self._centred.linear(rows, extra_variance + self._variance(rows))

    def predictive(self, rows: Rows) -> Distribution:
        return self._centred.predictive(self.less_sure(rows))

    def mixture(self, rows: Rows) -> Predictive:
        assert isinstance(self._centred, Sampled)
        return self._centred.mixture(self.less_sure(rows))

    def draws(self, count: int, rng: np.random.Generator) -> Draws:
        return self._scattered(self._centred.draws(count, rng), rng)

    def leading_draws(self, count: int, rng: np.random.Generator) -> Draws:
        posterior = self._centred
        draw = posterior.leading_draws if isinstance(posterior, WithLevels) else posterior.draws
        return self._scattered(draw(count, rng), rng)

    def scale_draws(self) -> tuple[Array | None, Array]:
        return self.given_curves.scale_draws()

    def log_lambda_quantiles(self, probabilities: Array) -> Array:
        return self.given_curves.log_lambda_quantiles(probabilities)

    def rung_weights(self, index: int) -> Array:
        return self.given_curves.rung_weights(index)

    def leave_out(self, sample: Sample, units: Array, noise: Array) -> Scores:
        """A held-out curve is completed with the same error as the others, and the shift in θ only undoes that."""
        return self.given_curves.leave_out(sample, units, noise)

    def _variance(self, rows: Matrix) -> Array:
        return squared_norms(rows[:, : self.n_leading] @ self.shift.spread.T)

    def less_sure(self, rows: Rows) -> Rows:
        """With the variance that the shift adds, for the posterior that is given the curves."""
        return replace(rows, input_variance=rows.input_variance + self._variance(rows.features))

    def _scattered(self, draws: Draws, rng: np.random.Generator) -> Draws:
        theta = draws.theta.copy()
        theta[:, : self.n_leading] += rng.standard_normal((len(theta), len(self.shift.spread))) @ self.shift.spread
        return replace(draws, theta=theta)
