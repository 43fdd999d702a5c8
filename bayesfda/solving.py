"""From a design and a sample to a posterior. Fitting and every refit go through `solve`."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from bayesfda.arrays import Array
from bayesfda.engines import exact
from bayesfda.engines.criteria import CRITERIA
from bayesfda.engines.mixed_form import MixedForm
from bayesfda.families import Family
from bayesfda.messages import listing
from bayesfda.models.base import Prior, Smoothing, check_count
from bayesfda.models.design import Design
from bayesfda.models.sample import Sample
from bayesfda.posterior.base import Posterior, Rows
from bayesfda.posterior.mixture import Mixture

CHAINS = 4
ENGINES = ("auto", "exact", "pymc")


@dataclass(frozen=True)
class Settings:
    family: Family
    smoothing: Smoothing
    priors: dict[str, Any] | None
    engine: str
    draws: int
    seed: int

    def __post_init__(self) -> None:
        names, smoothing = ("bayes", *CRITERIA), self.smoothing
        is_number = isinstance(smoothing, Real) and not isinstance(smoothing, bool) and 0 <= float(smoothing) < np.inf
        if not (is_number or (isinstance(smoothing, str) and smoothing in names)):
            raise ValueError(f"smoothing must be one of {listing(names)} or a number λ ≥ 0, not {smoothing!r}.")
        if self.engine not in ENGINES:
            raise ValueError(f"engine must be one of {listing(ENGINES)}, not {self.engine!r}.")
        if check_count("draws", self.draws, least=CHAINS, most=1_000_000) % CHAINS:
            raise ValueError(f"draws is the total of {CHAINS} chains, so it must be a multiple of {CHAINS}.")

    def rng(self, stream: int = 0) -> np.random.Generator:
        return np.random.default_rng([self.seed, stream])


@dataclass(frozen=True)
class Solution:
    priors: tuple[Prior, ...]  # one for each of the design's terms
    gaussian: Mixture  # the exact posterior; under another family, that of its Gaussian approximation
    posterior: Posterior
    average_row: Array  # the weighted mean of the features
    unit_noise: float  # the noise variance of a row of weight 1, in units of σ²: below 1 if rows were copied
    typical_noise: float  # that of a new row whose weight is not given

    @property
    def form(self) -> MixedForm:
        return self.gaussian.form

    def working(self, sample: Sample) -> Sample:
        """The Gaussian sample that `form` was built from."""
        return sample.merged()[0]

    def rows(self, sample: Sample) -> Rows:
        """Rows of a sample, to be predicted with their own weights."""
        return Rows(sample.features, self.unit_noise / sample.weights, sample.offset, np.zeros(len(sample)))


def solve(design: Design, sample: Sample, settings: Settings) -> Solution:
    merged, places = sample.merged()
    priors = tuple(term.prior(merged, design.fixed, settings.smoothing) for term in design.terms)
    form = MixedForm.build(design, priors, merged, integrated=settings.smoothing == "bayes")
    posterior = Mixture.of(form, exact.solve(form, design, merged, settings.smoothing))
    rows = merged.compressed
    average_row = rows[:, 0] @ rows[:, :-1] / (rows[:, 0] @ rows[:, 0])
    return Solution(priors, posterior, posterior, average_row, *_noise_levels(merged.weights, places))


def _noise_levels(weights: Array, places: Array) -> tuple[float, float]:
    """Summing the weights of copies inflates σ², so a single row's noise is scaled back."""
    typical = float(np.mean(1 / weights))
    return typical / float(np.mean(np.bincount(places) / weights)), typical
