"""Counts of events, and of successes among trials."""

from abc import abstractmethod
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayesfda.arrays import Array
from bayesfda.families.discrete import LEAST_WEIGHT, Discrete, LogisticForm, logistic_working, softplus
from bayesfda.families.likelihood import FirstGuess, Outcomes, Parameter, Parameters, WorkingResponse
from bayesfda.messages import listing

_LOG_SIZE = np.linspace(-7, 17, 601)


class Count(Discrete):
    """A count with the mean μ = e^η, where η includes the log of the exposure."""

    link = "log"
    takes_exposure = True

    def check(self, outcome: Array, index: pd.Index) -> None:
        _check_counts(self.name, outcome, index, "For a rate, give the count as y and its denominator as exposure=.")

    def rough_predictor(self, y: Array) -> Array:
        return np.log(y + 0.5)

    def working(
        self, outcomes: Outcomes, predictor: Array, parameters: Parameters, predictor_variance: Any = 0.0
    ) -> WorkingResponse:
        mean = np.maximum(self.expected(predictor, 0), LEAST_WEIGHT)
        return WorkingResponse(predictor + (outcomes.values - mean) / mean, mean / (1 + mean / self.size(parameters)))

    @abstractmethod
    def size(self, parameters: Parameters) -> Any:
        """φ, for a variance of μ + μ²/φ."""

    def logistic_form(self, y: Array, parameters: Parameters) -> LogisticForm:
        """A negative binomial close to this count. A closer one would leave less remainder, but mix more slowly."""
        size = np.minimum(10 * (y + 2), self.size(parameters))
        return LogisticForm(trials=y + size, shift=np.log(size))


class Poisson(Count):
    """y ~ Poisson(μ)."""

    name = "poisson"
    checks_dispersion = True

    def size(self, parameters: Parameters) -> Any:
        return np.inf

    def in_scipy(self, predictor: Array, parameters: Parameters) -> Any:
        from scipy import stats

        return stats.poisson(self.expected(predictor, 0))

    def in_pymc(self, pm: Any, predictor: Any, parameters: Parameters) -> Any:
        return pm.Poisson.dist(pm.math.exp(predictor))

    def log_density(self, y: Array, predictor: Array, parameters: Parameters) -> Array:
        return y * predictor - np.exp(predictor) - special.gammaln(y + 1)

    def log_likelihood(self, outcomes: Outcomes, predictor: Array, parameters: Parameters) -> Any:
        y = outcomes.values
        powers = self.powers(outcomes)
        return predictor @ (powers * y) - np.exp(predictor) @ powers - special.gammaln(y + 1) @ powers

    def cdf(self, y: Array, predictor: Array, parameters: Parameters) -> Array:
        return special.gammaincc(y + 1, self.expected(predictor, 0))

    def draw(self, predictor: Array, parameters: Parameters, rng: np.random.Generator) -> Array:
        return rng.poisson(self.expected(predictor, 0)).astype(float)


class NegativeBinomial(Count):
    """Counts with the variance μ + μ²/φ, where φ is the dispersion."""

    name = "negative_binomial"
    orthogonal = True
    parameters = (
        Parameter(
            name="dispersion",
            log_values=_LOG_SIZE,
            log_density=-_LOG_SIZE / 2 - np.exp(-_LOG_SIZE / 2),
            description="1/√φ ~ Exponential(1), for a variance of μ + μ²/φ",
        ),
    )

    def size(self, parameters: Parameters) -> Any:
        return parameters["dispersion"]

    def in_scipy(self, predictor: Array, parameters: Parameters) -> Any:
        from scipy import stats

        size = self.size(parameters)
        return stats.nbinom(size, size / (size + self.expected(predictor, 0)))

    def in_pymc(self, pm: Any, predictor: Any, parameters: Parameters) -> Any:
        return pm.NegativeBinomial.dist(mu=pm.math.exp(predictor), alpha=self.size(parameters))

    def log_density(self, y: Array, predictor: Array, parameters: Parameters) -> Array:
        size = self.size(parameters)
        odds = predictor - np.log(size)
        return _log_ways(y, size) + y * odds - (y + size) * softplus(odds)

    def log_likelihood(self, outcomes: Outcomes, predictor: Array, parameters: Parameters) -> Any:
        """The gamma functions are the slow part, so each distinct count gets them once."""
        y = outcomes.values
        powers = self.powers(outcomes)
        size = self.size(parameters)
        odds = predictor - np.log(size)
        counts, places = np.unique(y, return_inverse=True)
        ways = _log_ways(counts, size) @ np.bincount(places, powers)
        return ways + odds @ (powers * y) - ((y + size) * softplus(odds)) @ powers

    def cdf(self, y: Array, predictor: Array, parameters: Parameters) -> Array:
        size = self.size(parameters)
        return (y >= 0) * special.betainc(size, np.maximum(y, 0) + 1, special.expit(np.log(size) - predictor))

    def draw(self, predictor: Array, parameters: Parameters, rng: np.random.Generator) -> Array:
        size = self.size(parameters)
        frailty = np.maximum(rng.gamma(size, 1 / size, predictor.shape), 1e-300)
        return rng.poisson(self.expected(predictor + np.log(frailty), 0)).astype(float)


class Binomial(Discrete):
    """The successes among a row's trials, each of which has the chance 1/(1 + e^−η)."""

    name = "binomial"
    link = "logit"
    takes_trials = True
    checks_dispersion = True

    def in_scipy(self, predictor: Array, parameters: Parameters) -> Any:
        from scipy import stats

        return stats.binom(np.asarray(parameters["trials"], dtype=int), special.expit(predictor))

    def in_pymc(self, pm: Any, predictor: Any, parameters: Parameters) -> Any:
        return pm.Binomial.dist(parameters["trials"].astype("int64"), logit_p=predictor)

    def check(self, outcome: Array, index: pd.Index) -> None:
        _check_counts(self.name, outcome, index, "For a proportion, give the successes as y, or use the family beta.")

    def mean(self, predictor: Array, parameters: Parameters) -> Array:
        return parameters["trials"] * special.expit(predictor)

    def log_density(self, y: Array, predictor: Array, parameters: Parameters) -> Array:
        trials = parameters["trials"]
        return _log_ways(y, trials - y + 1) + y * predictor - trials * softplus(predictor)

    def cdf(self, y: Array, predictor: Array, parameters: Parameters) -> Array:
        failures = parameters["trials"] - y
        below = special.betainc(np.maximum(failures, 1), np.maximum(y, 0) + 1, special.expit(-predictor))
        return np.where(failures > 0, (y >= 0) * below, 1.0)

    def first_guess(self, outcomes: Outcomes) -> FirstGuess:
        return FirstGuess(special.logit((outcomes.values + 0.5) / (outcomes.trials + 1)), {})

    def working(
        self, outcomes: Outcomes, predictor: Array, parameters: Parameters, predictor_variance: Any = 0.0
    ) -> WorkingResponse:
        of_one = logistic_working(outcomes.values / outcomes.trials, predictor, predictor_variance)
        return WorkingResponse(of_one.outcome, outcomes.trials * of_one.factor)

    def logistic_form(self, y: Array, parameters: Parameters) -> LogisticForm:
        return LogisticForm(trials=parameters["trials"], shift=0.0)


def _check_counts(family: str, outcome: Array, index: pd.Index, advice: str) -> None:
    if (bad := (outcome < 0) | (outcome != np.round(outcome))).any():
        raise ValueError(
            f"The {family} family needs counts (whole numbers from 0), but rows {listing(index[bad])} hold "
            f"{listing(outcome[bad], 3)}. {advice}"
        )


def _log_ways(y: Array, size: Any) -> Array:
    """The log of the binomial coefficient (y + φ − 1 choose y)."""
    return special.gammaln(y + size) - special.gammaln(size) - special.gammaln(y + 1)
