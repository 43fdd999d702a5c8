"""Classes and counts."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayesfda.arrays import Array
from bayesfda.families.base import Family
from bayesfda.inputs.outcome import per_row
from bayesfda.inputs.table import Table
from bayesfda.messages import listing

LARGEST_LOG_MEAN = 40.0  # NumPy draws no Poisson count much beyond e^43
GAMMA_TERMS = 4


class Discrete(Family):
    """A likelihood that is, or is close to, e^(yψ) / (1 + e^ψ)^trials, where ψ = η − shift."""

    conjugate, discrete = False, True

    def logistic_form(self, y: Array, shape: float) -> tuple[Any, Any]:
        """`trials` and `shift`."""
        raise NotImplementedError

    def weighted_log_density(self, y: Array, predictor: Array, weights: Array, sigma: Any, shape: Any) -> Array:
        return weights * self.log_density(y, predictor, sigma, shape)

    def augment(
        self,
        y: Array,
        predictor: Array,
        weights: Array,
        shares: Array,
        sigma: float,
        shape: float,
        rng: np.random.Generator,
    ) -> tuple[Array, Array]:
        trials, shift = self.logistic_form(y, shape)
        frequencies = weights * shares
        latent = polya_gamma(frequencies * trials, predictor - shift, rng)
        return shift + frequencies * (y - trials / 2) / latent, latent

    def remainder(self, y: Array, predictor: Array, weights: Array, shape: float) -> float:
        trials, shift = self.logistic_form(y, shape)
        logistic = y * (predictor - shift) - trials * special.softplus(predictor - shift)
        return float(weights @ (self.log_density(y, predictor, 1.0, shape) - logistic))


@dataclass(frozen=True)
class Bernoulli(Discrete):
    """P(y = 1) = 1/(1 + e^−η)."""

    name = "bernoulli"
    classes: Array = field(default_factory=lambda: np.arange(2), compare=False)  # the labels of 0 and of 1

    def encode(self, y: Any, table: Table) -> Array:
        labels = per_row(y, table, "y")
        codes, missing = pd.Index(self.classes, dtype=object).get_indexer(labels.astype(object)), pd.isna(labels)
        if (unknown := (codes < 0) & ~missing).any():
            raise ValueError(
                f"The classes are {listing(self.classes)}, but rows {listing(table.index[unknown])} hold "
                f"{listing(labels[unknown], 3)}."
            )
        return np.where(missing, np.nan, codes)

    def expected(self, predictor: Array, noise_variance: Array | float) -> Array:
        return special.expit(predictor)

    def log_density(self, y: Array, predictor: Array, sd: Any, shape: Any) -> Array:
        return -special.softplus((1 - 2 * y) * predictor)

    def cdf(self, y: Array, predictor: Array, sd: Any, shape: Any) -> Array:
        return np.where(y >= 1, 1.0, (y >= 0) * special.expit(-predictor))

    def draw(self, predictor: Array, sd: Any, shape: Any, rng: np.random.Generator) -> Array:
        return (rng.logistic(size=predictor.shape) < predictor).astype(float)

    def in_pymc(self, pm: Any, predictor: Any, sd: Any, shape: Any) -> tuple[Any, dict[str, Any]]:
        return pm.Bernoulli, {"logit_p": predictor}

    def rough_predictor(self, y: Array) -> Array:
        return 2 * y - 1

    def working(self, y: Array, predictor: Array, sd: Any, shape: Any, doubt: Any = 0.0) -> tuple[Array, Array]:
        """Averaged over η by the probit approximation. At the mode alone, well-separated rows would weigh nothing."""
        flattening = (1 + np.pi * doubt / 8) ** -0.5
        chance = special.expit(flattening * predictor)
        variance = np.maximum(flattening * chance * (1 - chance), 1e-8)
        return predictor + (y - chance) / variance, variance

    def logistic_form(self, y: Array, shape: float) -> tuple[Any, Any]:
        return 1.0, 0.0


class Poisson(Discrete):
    """y ~ Poisson(e^η), where η includes the log of the exposure."""

    name, takes_exposure = "poisson", True

    def check(self, outcome: Array, index: pd.Index) -> None:
        if (bad := (outcome < 0) | (outcome != np.round(outcome))).any():
            raise ValueError(
                f"The {self.name} family needs counts (whole numbers from 0), but rows {listing(index[bad])} hold "
                f"{listing(outcome[bad], 3)}. For a rate, give the count as y and its denominator as exposure=."
            )

    def expected(self, predictor: Array, noise_variance: Array | float) -> Array:
        return np.exp(np.minimum(predictor, LARGEST_LOG_MEAN))

    def log_density(self, y: Array, predictor: Array, sd: Any, shape: Any) -> Array:
        return y * predictor - np.exp(predictor) - special.gammaln(y + 1)

    def cdf(self, y: Array, predictor: Array, sd: Any, shape: Any) -> Array:
        return special.gammaincc(y + 1, self.expected(predictor, 0))

    def draw(self, predictor: Array, sd: Any, shape: Any, rng: np.random.Generator) -> Array:
        return rng.poisson(self.expected(predictor, 0)).astype(float)

    def in_pymc(self, pm: Any, predictor: Any, sd: Any, shape: Any) -> tuple[Any, dict[str, Any]]:
        return pm.Poisson, {"mu": pm.math.exp(predictor)}

    def rough_predictor(self, y: Array) -> Array:
        return np.log(y + 0.5)

    def working(self, y: Array, predictor: Array, sd: Any, shape: Any, doubt: Any = 0.0) -> tuple[Array, Array]:
        mean = np.maximum(self.expected(predictor, 0), 1e-8)
        return predictor + (y - mean) / mean, mean

    def logistic_form(self, y: Array, shape: float) -> tuple[Any, Any]:
        """A negative binomial close to Poisson. A closer one would leave less remainder, but mix more slowly."""
        size = np.minimum(10 * (y + 2), shape if self.shape_name else np.inf)
        return y + size, np.log(size)


class NegativeBinomial(Poisson):
    """Counts with mean μ = e^η and variance μ + μ²/φ, where φ is the dispersion."""

    name, shape_name = "negative_binomial", "dispersion"

    def log_density(self, y: Array, predictor: Array, sd: Any, shape: Any) -> Array:
        odds = predictor - np.log(shape)
        ways = special.gammaln(y + shape) - special.gammaln(shape) - special.gammaln(y + 1)
        return ways + y * odds - (y + shape) * special.softplus(odds)

    def cdf(self, y: Array, predictor: Array, sd: Any, shape: Any) -> Array:
        return (y >= 0) * special.betainc(shape, np.maximum(y, 0) + 1, special.expit(np.log(shape) - predictor))

    def draw(self, predictor: Array, sd: Any, shape: Any, rng: np.random.Generator) -> Array:
        frailty = np.maximum(rng.gamma(shape, 1 / shape, predictor.shape), 1e-300)
        return super().draw(predictor + np.log(frailty), sd, shape, rng)

    def in_pymc(self, pm: Any, predictor: Any, sd: Any, shape: Any) -> tuple[Any, dict[str, Any]]:
        return pm.NegativeBinomial, {"mu": pm.math.exp(predictor), "alpha": shape}

    def shape_prior(self) -> tuple[Array, Array, str]:
        log_size = np.linspace(-7, 17, 601)
        return log_size, -log_size / 2 - np.exp(-log_size / 2), "1/√φ ~ Exponential(1), for a variance of μ + μ²/φ"

    def working(self, y: Array, predictor: Array, sd: Any, shape: Any, doubt: Any = 0.0) -> tuple[Array, Array]:
        outcome, mean = super().working(y, predictor, sd, shape)
        return outcome, mean / (1 + mean / shape)


def polya_gamma(size: Array, tilt: Array, rng: np.random.Generator) -> Array:
    """PG(b, c) = Σ Gamma(b) / (2π²(k − ½)² + c²/2): its first terms, and one gamma with the rest's two moments."""
    tilt = np.maximum(np.abs(tilt), 0.01)
    scales = 1 / (2 * (np.pi * (np.arange(GAMMA_TERMS)[:, None] + 0.5)) ** 2 + tilt**2 / 2)
    tanh = np.tanh(tilt / 2)
    mean = tanh / (2 * tilt) - scales.sum(axis=0)
    variance = (2 * tanh - tilt * (1 - tanh**2)) / (4 * tilt**3) - (scales**2).sum(axis=0)
    return np.maximum(
        rng.gamma(size, scales).sum(axis=0) + rng.gamma(size * mean**2 / variance, variance / mean), 1e-30
    )
