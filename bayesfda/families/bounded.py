"""Measurements whose noise shrinks towards a bound: positive amounts, and proportions."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayesfda.arrays import Array
from bayesfda.families.base import Family
from bayesfda.families.likelihood import FirstGuess, Outcomes, Parameter, Parameters, WorkingResponse
from bayesfda.messages import listing

LEAST_SHARE = 1e-12  # keeps a proportion's mean off 0 and 1
_LOG_PRECISION = np.linspace(-8, 20, 281)


def _precision(name: str) -> Parameter:
    """Its prior leaves room both for very skewed outcomes and for an instrument's four digits."""
    log_density = -0.5 * ((_LOG_PRECISION - 2) / 3) ** 2
    return Parameter(name, log_values=_LOG_PRECISION, log_density=log_density, description="LogNormal(2, 3)")


class Gamma(Family):
    """A positive outcome with the mean μ = e^η and the variance μ²/shape."""

    name = "gamma"
    link = "log"
    support = (0.0, np.inf)
    log_concave = True
    orthogonal = True
    parameters = (_precision("shape"),)

    def in_scipy(self, predictor: Array, parameters: Parameters) -> Any:
        from scipy import stats

        return stats.gamma(parameters["shape"], scale=np.exp(predictor) / parameters["shape"])

    def in_pymc(self, pm: Any, predictor: Any, parameters: Parameters) -> Any:
        return pm.Gamma.dist(parameters["shape"], parameters["shape"] * pm.math.exp(-predictor))

    def check(self, outcome: Array, index: pd.Index) -> None:
        if (bad := outcome <= 0).any():
            raise ValueError(f"The gamma family needs positive outcomes, but rows {listing(index[bad])} are not.")

    def log_density(self, y: Array, predictor: Array, parameters: Parameters) -> Array:
        shape = parameters["shape"]
        log_ratio = np.log(y) - predictor
        constant = shape * np.log(shape) - special.gammaln(shape)
        return shape * (log_ratio - np.exp(log_ratio)) + constant - np.log(y)

    def cdf(self, y: Array, predictor: Array, parameters: Parameters) -> Array:
        return special.gammainc(parameters["shape"], parameters["shape"] * y * np.exp(-predictor))

    def first_guess(self, outcomes: Outcomes) -> FirstGuess:
        y = outcomes.values
        return FirstGuess(self.rough_predictor(y), {"shape": y.mean() ** 2 / y.var()})

    def working(
        self, outcomes: Outcomes, predictor: Array, parameters: Parameters, predictor_variance: Any = 0.0
    ) -> WorkingResponse:
        relative_error = outcomes.values / self.expected(predictor, 0) - 1
        return WorkingResponse(predictor + relative_error, np.full(len(predictor), parameters["shape"]))


class Beta(Family):
    """A proportion with the mean μ = 1/(1 + e^−η) and the variance μ(1 − μ)/(1 + precision)."""

    name = "beta"
    link = "logit"
    support = (0.0, 1.0)
    parameters = (_precision("precision"),)

    def in_scipy(self, predictor: Array, parameters: Parameters) -> Any:
        from scipy import stats

        return stats.beta(*_shapes(predictor, parameters))

    def in_pymc(self, pm: Any, predictor: Any, parameters: Parameters) -> Any:
        precision = parameters["precision"]
        return pm.Beta.dist(precision * pm.math.sigmoid(predictor), precision * pm.math.sigmoid(-predictor))

    def check(self, outcome: Array, index: pd.Index) -> None:
        if (bad := (outcome <= 0) | (outcome >= 1)).any():
            raise ValueError(
                f"The beta family needs proportions strictly between 0 and 1, but rows {listing(index[bad])} hold "
                f"{listing(outcome[bad], 3)}. Divide percentages by 100. For successes, use the family binomial."
            )

    def log_density(self, y: Array, predictor: Array, parameters: Parameters) -> Array:
        first, second = _shapes(predictor, parameters)
        constant = special.gammaln(parameters["precision"]) - special.gammaln(first) - special.gammaln(second)
        return (first - 1) * np.log(y) + (second - 1) * np.log1p(-y) + constant

    def cdf(self, y: Array, predictor: Array, parameters: Parameters) -> Array:
        return special.betainc(*_shapes(predictor, parameters), y)

    def first_guess(self, outcomes: Outcomes) -> FirstGuess:
        y = outcomes.values
        return FirstGuess(self.rough_predictor(y), {"precision": y.mean() * (1 - y.mean()) / y.var()})

    def working(
        self, outcomes: Outcomes, predictor: Array, parameters: Parameters, predictor_variance: Any = 0.0
    ) -> WorkingResponse:
        """Fisher scoring. The sufficient statistic is logit y, and not y."""
        first, second = _shapes(predictor, parameters)
        slope = first * second / parameters["precision"]  # of the first shape, along η
        error = special.logit(outcomes.values) - special.digamma(first) + special.digamma(second)
        variance = special.polygamma(1, first) + special.polygamma(1, second)
        return WorkingResponse(predictor + error / (slope * variance), slope**2 * variance)


def _shapes(predictor: Array, parameters: Parameters) -> tuple[Array, Array]:
    mean = special.expit(predictor).clip(LEAST_SHARE, 1 - LEAST_SHARE)
    return parameters["precision"] * mean, parameters["precision"] * (1 - mean)
