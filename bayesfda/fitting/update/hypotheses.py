"""What may have changed, and what the reference samples say of it.

A candidate's residuals are r = Gu + ε, with ε ~ N(0, s²) and u ~ N(0, s² · diag(sds²)). The columns of G are a bias,
the slopes, and a change in θ along the directions in which the old posterior was unsure. A hypothesis gives each of
the three its SD. With P = I + diag(sds) GᵀG diag(sds), and R the penalized sum of squares,

    log p(r | hypothesis, s) = −½ log|P| − n log s − R/2s²,

so one small inverse serves every s.
"""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from bayesfda.arrays import Array, squared_norms

# How much each kind of change moves a typical prediction, in units of s, with its prior probability.
BIASES = dict.fromkeys((2, 40, 10_000), 1 / 3)
SLOPES = {0: 0.5, 0.3: 0.18, 1: 0.18, 3: 0.08, 10: 0.04, 30: 0.02}
RESHAPINGS = {0.3: 0.3, 0.8: 0.3, 2: 0.3, 5: 0.1}

ONLY_BIAS = 1 / 3  # is set apart for no slope and the least reshaping, so that straying from a bias takes evidence
UNCHANGED = 0.2  # the prior probability that nothing has changed, if the old calibration is the best start
NOISES = np.exp(np.arange(-0.6, 10, 0.15))  # s/σ
NOISE_DECAY = 2.0  # above its floor, the density of log s falls by e in this distance
FLOOR_SD = 0.3  # and below, as a normal density with this SD: a new instrument is seldom the better one
UNCHANGED_SD = 0.14  # of log s, where nothing has changed


class Doubt(NamedTuple):
    """The old posterior's SD of the reference samples' predictions, in units of σ."""

    of_mean: float
    about_mean: float


@dataclass(frozen=True)
class Hypotheses:
    """One a row. If there is one that nothing has changed, it is the last."""

    sds: Array  # (hypotheses, 3): of the bias, a slope and the reshaping
    log_prior: Array  # (hypotheses, noises)

    @classmethod
    def of(cls, doubt: Doubt, least_noise: float, may_be_unchanged: bool) -> Self:
        kinds = (BIASES, SLOPES, RESHAPINGS)
        sds = np.array(list(product(*kinds)))
        weights = np.prod(list(product(*(kind.values() for kind in kinds))), axis=1)
        is_only_bias = (sds[:, 1] == 0) & (sds[:, 2] == min(RESHAPINGS))
        weights = (1 - ONLY_BIAS) * weights + ONLY_BIAS * is_only_bias / is_only_bias.sum()

        # Neither the noise nor the doubt about θ can be much less than it was.
        floors = np.maximum(least_noise, doubt.about_mean / sds[:, 2])
        excess = np.log(NOISES / np.minimum(floors, NOISES[-1])[:, None])
        log_density = np.where(excess > 0, -excess / NOISE_DECAY, -((excess / FLOOR_SD) ** 2) / 2)
        if may_be_unchanged:
            sds = np.vstack([sds, [doubt.of_mean, 0, doubt.about_mean]])
            weights = np.append(weights * (1 - UNCHANGED), UNCHANGED)
            log_density = np.vstack([log_density, -((np.log(NOISES) / UNCHANGED_SD) ** 2) / 2])
        return cls(sds, np.log(weights)[:, None] + special.log_softmax(log_density, axis=1))


@dataclass(frozen=True)
class Regressions:
    """The posterior of u under each hypothesis. Everything is in units of σ."""

    means: Array  # (hypotheses, columns)
    covariances: Array  # (hypotheses, columns, columns), over s²
    inflations: Array  # (hypotheses,): the variance of a typical left-out sample, over s²
    log_evidence: Array  # (hypotheses, noises)

    @classmethod
    def solve(cls, columns: Array, residuals: Array, sds: Array) -> Self:
        """For whitened rows, and an SD for each hypothesis and column."""
        gram = columns.T @ columns
        scaling = sds[:, :, None] * sds[:, None, :]
        precisions = np.eye(len(gram)) + scaling * gram
        inverses = np.linalg.inv(precisions)
        standardized = np.matvec(inverses, sds * (residuals @ columns))
        means = sds * standardized
        covariances = scaling * inverses

        leverages = np.einsum("hik,ik->hi", columns @ covariances, columns)
        inflations = np.mean(1 / np.maximum(1 - leverages, 1e-9), axis=1)
        squares = squared_norms(residuals - means @ columns.T) + squared_norms(standardized)
        log_determinants = np.linalg.slogdet(precisions).logabsdet
        log_fit = -squares[:, None] / (2 * NOISES**2) - len(residuals) * np.log(NOISES)
        return cls(means, covariances, inflations, log_fit - log_determinants[:, None] / 2)
