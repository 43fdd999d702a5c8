"""Measurements: η plus noise of scale σ/√weight."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayesfda.arrays import Array
from bayesfda.families.base import Family
from bayesfda.families.likelihood import Augmented, Outcomes, Parameter, Parameters, WorkingResponse
from bayesfda.messages import listing

_LOG_NU = np.linspace(0, 6, 301)


class Measurement(Family):
    link = "identity"
    has_sigma = True
    support = (-np.inf, np.inf)

    def check(self, outcome: Array, index: pd.Index) -> None:
        """Any number will do."""

    def spread(self, predictor: Array, parameters: Parameters) -> Array:
        return parameters["sigma"]


class Gaussian(Measurement):
    """y ~ N(η, σ²)."""

    name = "gaussian"
    conjugate = True

    def in_scipy(self, predictor: Array, parameters: Parameters) -> Any:
        from scipy import stats

        return stats.norm(predictor, parameters["sigma"])

    def in_pymc(self, pm: Any, predictor: Any, parameters: Parameters) -> Any:
        return pm.Normal.dist(predictor, parameters["sigma"])

    def log_density(self, y: Array, predictor: Array, parameters: Parameters) -> Array:
        sd = parameters["sigma"]
        return (y - predictor) ** 2 * (-0.5 / sd**2) - np.log(sd * np.sqrt(2 * np.pi))

    def cdf(self, y: Array, predictor: Array, parameters: Parameters) -> Array:
        return special.ndtr((y - predictor) / parameters["sigma"])

    def draw(self, predictor: Array, parameters: Parameters, rng: np.random.Generator) -> Array:
        outcomes = rng.standard_normal(predictor.shape)
        outcomes *= parameters["sigma"]
        outcomes += predictor
        return outcomes

    def working(
        self, outcomes: Outcomes, predictor: Array, parameters: Parameters, predictor_variance: Any = 0.0
    ) -> WorkingResponse:
        return WorkingResponse(outcomes.values, np.ones(len(outcomes.values)))

    def augment(
        self, outcomes: Outcomes, predictor: Array, parameters: Parameters, rng: np.random.Generator
    ) -> Augmented:
        return Augmented(outcomes.values, outcomes.weights * outcomes.shares)


class LogNormal(Gaussian):
    """log y ~ N(η, σ²). The engines work with log y."""

    name = "lognormal"

    def in_pymc(self, pm: Any, predictor: Any, parameters: Parameters) -> Any:
        return pm.LogNormal.dist(predictor, parameters["sigma"])

    @property
    def predictor_label(self) -> str:
        return "log {}"

    def check(self, outcome: Array, index: pd.Index) -> None:
        if (bad := outcome <= 0).any():
            raise ValueError(f"The lognormal family needs positive outcomes, but rows {listing(index[bad])} are not.")

    def transform(self, outcome: Array) -> Array:
        return np.log(outcome)

    def restore(self, modelled: Array) -> Array:
        return np.exp(modelled)

    def log_jacobian(self, outcome: Array) -> Array:
        return -np.log(outcome)

    def expected(self, predictor: Array, noise_variance: Array | float) -> Array:
        return np.exp(predictor + noise_variance / 2)


class StudentT(Measurement):
    """(y − η)/σ ~ Student-t(ν): Gaussian noise whose precision in each row is Gamma(ν/2, ν/2)."""

    name = "student_t"
    scale_mixture = True
    parameters = (Parameter("nu", "ν", _LOG_NU, 2 * _LOG_NU - np.exp(_LOG_NU) / 10, "Gamma(2, 0.1), above 1"),)

    def in_scipy(self, predictor: Array, parameters: Parameters) -> Any:
        from scipy import stats

        return stats.t(parameters["nu"], predictor, parameters["sigma"])

    def in_pymc(self, pm: Any, predictor: Any, parameters: Parameters) -> Any:
        return pm.StudentT.dist(parameters["nu"], mu=predictor, sigma=parameters["sigma"])

    def log_density(self, y: Array, predictor: Array, parameters: Parameters) -> Array:
        nu = parameters["nu"]
        sd = parameters["sigma"]
        constant = special.gammaln((nu + 1) / 2) - special.gammaln(nu / 2) - np.log(np.pi * nu) / 2
        return constant - np.log(sd) - (nu + 1) / 2 * np.log1p(((y - predictor) / sd) ** 2 / nu)

    def cdf(self, y: Array, predictor: Array, parameters: Parameters) -> Array:
        return special.stdtr(parameters["nu"], (y - predictor) / parameters["sigma"])

    def draw(self, predictor: Array, parameters: Parameters, rng: np.random.Generator) -> Array:
        return predictor + parameters["sigma"] * rng.standard_t(parameters["nu"], predictor.shape)

    def working(
        self, outcomes: Outcomes, predictor: Array, parameters: Parameters, predictor_variance: Any = 0.0
    ) -> WorkingResponse:
        """Each row's expected latent precision."""
        nu = parameters["nu"]
        squares = outcomes.weights * ((outcomes.values - predictor) ** 2 + predictor_variance)
        return WorkingResponse(outcomes.values, (nu + 1) / (nu + squares / parameters["sigma"] ** 2))

    def augment(
        self, outcomes: Outcomes, predictor: Array, parameters: Parameters, rng: np.random.Generator
    ) -> Augmented:
        nu = parameters["nu"]
        squares = outcomes.weights * ((outcomes.values - predictor) / parameters["sigma"]) ** 2
        latent = rng.chisquare((nu + 1) * outcomes.shares) / (nu + squares)
        return Augmented(outcomes.values, outcomes.weights * latent)
