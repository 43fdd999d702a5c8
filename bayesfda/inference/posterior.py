"""What every posterior offers, whichever engine made it."""

from dataclasses import dataclass, field, fields, replace
from typing import Protocol, Self, runtime_checkable

import numpy as np

from bayesfda.arrays import Array, Matrix
from bayesfda.models.sample import Sample

CHAINS = 4
MOST_DRAWN = 500_000_000  # numbers in one array of draws: 4 GB


class Distribution(Protocol):
    """One marginal distribution for each row."""

    @property
    def mean(self) -> Array: ...
    @property
    def sd(self) -> Array: ...
    def quantile(self, probability: float) -> Array: ...
    def cdf(self, values: Array) -> Array: ...
    def log_density(self, values: Array) -> Array: ...
    def widened(self, factor: Array | float) -> Self: ...


@dataclass(frozen=True)
class Rows:
    """Rows to predict."""

    features: Array
    noise: Array  # each row's noise variance, in units of σ²
    offset: Array
    input_variance: Array  # variance of the linear predictor that comes from imputed points
    trials: Array | None = None  # of a binomial outcome

    def __len__(self) -> int:
        return len(self.noise)

    def take(self, rows: slice | Array) -> Self:
        columns = {item.name: getattr(self, item.name) for item in fields(self)}
        return replace(self, **{name: column[rows] for name, column in columns.items() if column is not None})


@dataclass(frozen=True)
class Draws:
    """Posterior draws. Every array leads with the draw."""

    theta: Array
    log_lambdas: Array  # (draws, penalties)
    rungs: Array  # (draws, penalties)
    parameters: dict[str, Array]  # the family's own, such as sigma
    log_prior: dict[str, Array] = field(default_factory=dict)  # of the priors that depend on no other unknown

    def take(self, rows: Array) -> Self:
        parameters, log_prior = ({k: v[rows] for k, v in each.items()} for each in (self.parameters, self.log_prior))
        return type(self)(self.theta[rows], self.log_lambdas[rows], self.rungs[rows], parameters, log_prior)


@dataclass(frozen=True)
class Scores:
    """How each row was predicted. NaN marks rows that a shortcut could not score."""

    mean: Array
    log_density: Array
    pit: Array

    @classmethod
    def blank(cls, size: int) -> Self:
        return cls(*np.full((3, size), np.nan))

    def fill(self, rows: Array | slice, predicted: Distribution, outcome: Array) -> None:
        self.mean[rows] = predicted.mean
        self.log_density[rows] = predicted.log_density(outcome)
        self.pit[rows] = predicted.cdf(outcome)


class Posterior(Protocol):
    """Outcomes are on the family's modelling scale: for the lognormal family, log y."""

    @property
    def mean(self) -> Array:
        """Of θ."""

    @property
    def noise_sd(self) -> float:
        """σ, or NaN for a family that has none."""

    @property
    def edf(self) -> float:
        """The effective number of coefficients, with the intercept."""

    @property
    def block_width(self) -> int:
        """How many numbers a `Distribution` holds for each row."""

    def linear(self, rows: Matrix, extra_variance: Array | float = 0.0) -> Distribution:
        """rows · θ, plus independent noise of variance `extra_variance`."""

    def predictive(self, rows: Rows) -> Distribution:
        """New outcomes."""

    def draws(self, count: int, rng: np.random.Generator) -> Draws: ...

    def scale_draws(self) -> tuple[Array | None, Array]:
        """Draws of σ, if the family has one, and of each log λ, without the cost of drawing θ."""

    def log_lambda_quantiles(self, probabilities: Array) -> Array:
        """Of shape (probabilities, penalties)."""

    def rung_weights(self, index: int) -> Array:
        """The posterior probability of each rung of one penalty."""

    def leave_out(self, sample: Sample, units: Array, noise: Array) -> Scores:
        """Score each training row without its unit, where that needs no refit."""


@runtime_checkable
class WithLevels(Protocol):
    """A posterior whose θ ends in the effects of a large group, which most questions can do without."""

    @property
    def n_leading(self) -> int: ...
    def leading_draws(self, count: int, rng: np.random.Generator) -> Draws: ...


def n_leading(posterior: Posterior) -> int:
    """The number of coefficients before those of any eliminated group."""
    return getattr(posterior, "n_leading", None) or len(posterior.mean)


def leading_theta(posterior: Posterior, count: int, rng: np.random.Generator) -> Array:
    """Draws of those."""
    draw = posterior.leading_draws if isinstance(posterior, WithLevels) else posterior.draws
    return draw(count, rng).theta
