"""Classes and counts."""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from bayesfda.arrays import Array
from bayesfda.families.base import Family
from bayesfda.families.likelihood import Augmented, Outcomes, Parameter, Parameters, WorkingResponse
from bayesfda.inputs.outcome import per_row
from bayesfda.inputs.table import Table
from bayesfda.messages import listing

GAMMA_TERMS = 4
LEAST_WEIGHT = 1e-8
_LOG_SIZE = np.linspace(-7, 17, 601)


class LogisticForm(NamedTuple):
    """The likelihood e^(yψ) / (1 + e^ψ)^trials, where ψ = η − shift."""

    trials: Any
    shift: Any


class Discrete(Family):
    """A likelihood that has a logistic form, or is close to one."""

    integer_valued = True

    @abstractmethod
    def logistic_form(self, y: Array, parameters: Parameters) -> LogisticForm: ...

    def augment(
        self, outcomes: Outcomes, predictor: Array, parameters: Parameters, rng: np.random.Generator
    ) -> Augmented:
        trials, shift = self.logistic_form(outcomes.values, parameters)
        frequencies = self.powers(outcomes)
        latent = polya_gamma(frequencies * trials, predictor - shift, rng)
        return Augmented(shift + frequencies * (outcomes.values - trials / 2) / latent, latent)

    def remainder(self, outcomes: Outcomes, predictor: Array, parameters: Parameters) -> float:
        trials, shift = self.logistic_form(outcomes.values, parameters)
        logistic = outcomes.values * (predictor - shift) - trials * softplus(predictor - shift)
        return float(self.powers(outcomes) @ (self.log_density(outcomes.values, predictor, parameters) - logistic))


@dataclass(frozen=True, eq=False)
class Bernoulli(Discrete):
    """P(y = 1) = 1/(1 + e^−η)."""

    name = "bernoulli"
    link = "logit"
    classes: Array = field(default_factory=lambda: np.arange(2), compare=False)  # the labels of 0 and of 1

    def in_scipy(self, predictor: Array, parameters: Parameters) -> Any:
        from scipy import stats

        return stats.bernoulli(special.expit(predictor))

    def in_pymc(self, pm: Any, predictor: Any, parameters: Parameters) -> Any:
        return pm.Bernoulli.dist(logit_p=predictor)

    def encode(self, y: Any, table: Table) -> Array:
        labels = per_row(y, table, "y")
        codes = pd.Index(self.classes, dtype=object).get_indexer(labels.astype(object))
        missing = pd.isna(labels)
        if (unknown := (codes < 0) & ~missing).any():
            raise ValueError(
                f"The classes are {listing(self.classes)}, but rows {listing(table.index[unknown])} hold "
                f"{listing(labels[unknown], 3)}."
            )
        return np.where(missing, np.nan, codes)

    def outcome_remark(self) -> str:
        return f"the log odds of {listing(self.classes[1:])} against {listing(self.classes[:1])}"

    def check(self, outcome: Array, index: pd.Index) -> None:
        """`encode` gives nothing but 0 and 1."""

    def log_density(self, y: Array, predictor: Array, parameters: Parameters) -> Array:
        return -softplus((1 - 2 * y) * predictor)

    def log_likelihood(self, outcomes: Outcomes, predictor: Array, parameters: Parameters) -> Any:
        powers = self.powers(outcomes)
        return predictor @ (powers * outcomes.values) - softplus(predictor) @ powers

    def cdf(self, y: Array, predictor: Array, parameters: Parameters) -> Array:
        return np.where(y >= 1, 1.0, (y >= 0) * special.expit(-predictor))

    def draw(self, predictor: Array, parameters: Parameters, rng: np.random.Generator) -> Array:
        return (rng.logistic(size=predictor.shape) < predictor).astype(float)

    def rough_predictor(self, y: Array) -> Array:
        return 2 * y - 1

    def working(
        self, outcomes: Outcomes, predictor: Array, parameters: Parameters, predictor_variance: Any = 0.0
    ) -> WorkingResponse:
        """Averaged over η by the probit approximation. At the mode alone, well-separated rows would weigh nothing."""
        flattening = (1 + np.pi * predictor_variance / 8) ** -0.5
        chance = special.expit(flattening * predictor)
        variance = np.maximum(flattening * chance * (1 - chance), LEAST_WEIGHT)
        return WorkingResponse(predictor + (outcomes.values - chance) / variance, variance)

    def logistic_form(self, y: Array, parameters: Parameters) -> LogisticForm:
        return LogisticForm(trials=1.0, shift=0.0)


class Count(Discrete):
    """A count with the mean μ = e^η, where η includes the log of the exposure."""

    link = "log"
    takes_exposure = True

    def check(self, outcome: Array, index: pd.Index) -> None:
        if (bad := (outcome < 0) | (outcome != np.round(outcome))).any():
            raise ValueError(
                f"The {self.name} family needs counts (whole numbers from 0), but rows {listing(index[bad])} hold "
                f"{listing(outcome[bad], 3)}. For a rate, give the count as y and its denominator as exposure=."
            )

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


def _log_ways(y: Array, size: Any) -> Array:
    """The log of the binomial coefficient (y + φ − 1 choose y)."""
    return special.gammaln(y + size) - special.gammaln(size) - special.gammaln(y + 1)


def softplus(values: Array) -> Array:
    """log(1 + eˣ). SciPy's is not vectorized, and takes several times as long."""
    return np.maximum(np.log1p(np.exp(np.minimum(values, 40))), values)  # beyond 40 it is x to the last digit


def polya_gamma(size: Array, tilt: Array, rng: np.random.Generator) -> Array:
    """PG(b, c) = Σ Gamma(b) / (2π²(k − ½)² + c²/2): its first terms, and one gamma with the rest's two moments.

    The `polyagamma` library is no better here: its draws are biased at fractional sizes, and normal at large ones.
    """
    tilt = np.maximum(np.abs(tilt), 0.01)
    scales = 1 / (2 * (np.pi * (np.arange(GAMMA_TERMS)[:, None] + 0.5)) ** 2 + tilt**2 / 2)
    tanh = np.tanh(tilt / 2)
    mean = tanh / (2 * tilt) - scales.sum(axis=0)
    variance = (2 * tanh - tilt * (1 - tanh**2)) / (4 * tilt**3) - (scales**2).sum(axis=0)
    first_terms = rng.gamma(size, scales).sum(axis=0)
    rest = rng.gamma(size * mean**2 / variance, variance / mean)
    return np.maximum(first_terms + rest, 1e-30)
