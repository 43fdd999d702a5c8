"""What classes and counts share, and two classes."""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from bayesfda.arrays import Array
from bayesfda.families.base import Family
from bayesfda.families.likelihood import Augmented, Outcomes, Parameters, WorkingResponse
from bayesfda.families.polya_gamma import polya_gamma
from bayesfda.inputs.outcome import per_row
from bayesfda.inputs.table import Table
from bayesfda.messages import listing

LEAST_WEIGHT = 1e-8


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
        trials, shift = self.logistic_form(outcomes.values, self.weighted(outcomes, parameters))
        frequencies = self.powers(outcomes)
        latent = polya_gamma(frequencies * trials, predictor - shift, rng)
        return Augmented(shift + frequencies * (outcomes.values - trials / 2) / latent, latent)

    def remainder(self, outcomes: Outcomes, predictor: Array, parameters: Parameters) -> float:
        parameters = self.weighted(outcomes, parameters)
        trials, shift = self.logistic_form(outcomes.values, parameters)
        logistic = outcomes.values * (predictor - shift) - trials * softplus(predictor - shift)
        return float(self.powers(outcomes) @ (self.log_density(outcomes.values, predictor, parameters) - logistic))


def class_codes(classes: Array, y: Any, table: Table) -> Array:
    """The place of each row's label among the classes, or NaN where it has none."""
    labels = per_row(y, table, "y")
    codes = pd.Index(classes, dtype=object).get_indexer(labels.astype(object))
    missing = pd.isna(labels)
    if (unknown := (codes < 0) & ~missing).any():
        raise ValueError(
            f"The classes are {listing(classes)}, but rows {listing(table.index[unknown])} hold "
            f"{listing(labels[unknown], 3)}."
        )
    return np.where(missing, np.nan, codes)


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
        return class_codes(self.classes, y, table)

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
        return logistic_working(outcomes.values, predictor, predictor_variance)

    def logistic_form(self, y: Array, parameters: Parameters) -> LogisticForm:
        return LogisticForm(trials=1.0, shift=0.0)


def logistic_working(share: Array, predictor: Array, predictor_variance: Any) -> WorkingResponse:
    """Averaged over η by the probit approximation. At the mode alone, well-separated rows would weigh nothing."""
    flattening = (1 + np.pi * predictor_variance / 8) ** -0.5
    chance = special.expit(flattening * predictor)
    variance = np.maximum(flattening * chance * (1 - chance), LEAST_WEIGHT)
    return WorkingResponse(predictor + (share - chance) / variance, variance)


def softplus(values: Array) -> Array:
    """log(1 + eˣ). SciPy's is not vectorized, and takes several times as long."""
    return np.maximum(np.log1p(np.exp(np.minimum(values, 40))), values)  # beyond 40 it is x to the last digit
