"""From a design and a sample to a posterior. Fitting and every refit go through `solve`."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesfda.arrays import Array
from bayesfda.families import Family
from bayesfda.inference import sampling
from bayesfda.inference.exact import search
from bayesfda.inference.exact.conditional import Parts
from bayesfda.inference.exact.mixture import Mixture
from bayesfda.inference.form.mixed_form import MixedForm
from bayesfda.inference.hierarchy.hierarchy import Hierarchy
from bayesfda.inference.laplace import centre, pilot
from bayesfda.inference.laplace import engine as laplace
from bayesfda.inference.laplace.approximation import Approximation, Reweighting
from bayesfda.inference.posterior import CHAINS, Posterior, Rows
from bayesfda.messages import listing
from bayesfda.models.base import Prior, check_count
from bayesfda.models.sample import Sample, TermData
from bayesfda.models.smoothing import Smoothing
from bayesfda.terms.design import Design

ENGINES = ("auto", "exact", "laplace", "pymc")


@dataclass(frozen=True)
class Settings:
    family: Family
    smoothing: Smoothing
    priors: dict[str, Any] | None
    engine: str
    draws: int
    seed: int

    def __post_init__(self) -> None:
        if self.engine not in ENGINES:
            raise ValueError(f"engine must be one of {listing(ENGINES)}, not {self.engine!r}.")
        if not (
            self.priors is None or (isinstance(self.priors, dict) and all(isinstance(k, str) for k in self.priors))
        ):
            raise TypeError(f"priors must be a dict such as {{'sigma': pm.HalfNormal.dist(1)}}, not {self.priors!r}.")
        if check_count("draws", self.draws, least=CHAINS, most=1_000_000) % CHAINS:
            raise ValueError(f"draws is the total of {CHAINS} chains, so it must be a multiple of {CHAINS}.")

    def rng(self, stream: int = 0) -> np.random.Generator:
        return np.random.Generator(np.random.SFC64([self.seed, stream]))  # the fastest of NumPy's generators


@dataclass(frozen=True)
class Solution:
    priors: tuple[Prior, ...]  # one for each of the design's terms
    gaussian: Mixture  # the exact posterior; for a sampled fit, its Gaussian approximation at one λ
    posterior: Posterior
    average_row: Array  # the weighted mean of the features
    unit_noise: float  # the noise variance of a row of weight 1, in units of σ²: below 1 if rows were copied
    typical_noise: float  # that of a new row whose weight is not given
    reweighting: Reweighting | None = None
    reml: Parts | None = None  # set where `form` alone cannot give it

    @property
    def form(self) -> MixedForm:
        return self.gaussian.form

    @property
    def used_outcome(self) -> bool:
        """Whether any term's components were chosen with y."""
        return any(prior.used_outcome for prior in self.priors)

    def working(self, sample: Sample) -> Sample:
        """The Gaussian sample that `form` was built from."""
        return self.reweighting.applied(sample) if self.reweighting else sample.merged()[0]

    def rows(self, sample: Sample) -> Rows:
        """Rows of a sample, to be predicted with their own weights."""
        return Rows(sample.features, self.unit_noise / sample.weights, sample.offset, np.zeros(len(sample)))


def solve(design: Design, sample: Sample, settings: Settings) -> Solution:
    family = settings.family
    merged, places = sample.merged()
    rough = (
        replace(merged, outcome=family.rough_predictor(merged.outcome) - merged.offset)
        if not family.is_linear
        else merged
    )
    priors = tuple(term.prior(TermData(rough, design.fixed, term.columns), settings.smoothing) for term in design.terms)
    rows, noise_levels = rough.compressed, _noise_levels(merged.weights, places)
    average_row = rows[:, 0] @ rows[:, :-1] / (rows[:, 0] @ rows[:, 0])
    if not _needs_sampling(settings, priors):
        form = MixedForm.build(design, priors, merged, integrated=settings.smoothing.is_integrated)
        posterior = Mixture.of(form, search.solve(form, design, merged, settings.smoothing))
        return Solution(priors, posterior, posterior, average_row, *noise_levels)

    form = MixedForm.build(design, priors, rough)
    merged = merged.loaded("Sampling")
    hierarchy = Hierarchy.of(family, form, rough.outcome, settings.priors or {}, noise_levels[0])
    approximation = Approximation(
        design, priors, merged, places, centre.guess if settings.engine == "laplace" else pilot.guess
    )
    hierarchy, chosen = approximation.smoothed(hierarchy, settings.smoothing)
    rng = settings.rng(stream=4)
    if settings.engine == "laplace":
        sampled = laplace.approximate(hierarchy, merged, settings.draws, rng)
    else:
        sampled = sampling.sample(hierarchy, design, merged, settings.draws, rng)
    gaussian = chosen or approximation.around(sampled)
    return Solution(priors, gaussian.mixture, sampled, average_row, *noise_levels, gaussian.reweighting, gaussian.reml)


def _needs_sampling(settings: Settings, priors: tuple[Prior, ...]) -> bool:
    obstacles = {
        f"the {settings.family.name} family": not settings.family.conjugate,
        "priors=": settings.priors,
        "Sparse()": not all(prior.is_gaussian for prior in priors),
    }
    found = [name for name, present in obstacles.items() if present]
    if found and settings.engine == "exact":
        raise ValueError(f"engine='exact' does not apply: there is no closed form with {' or '.join(found)}.")
    if settings.engine == "laplace" and (beyond := [name for name in found if name in ("priors=", "Sparse()")]):
        raise ValueError(f"engine='laplace' does not apply with {' or '.join(beyond)}. Use engine='pymc'.")
    return bool(found) or settings.engine == "pymc"


def _noise_levels(weights: Array, places: Array) -> tuple[float, float]:
    """Summing the weights of copies inflates σ², so a single row's noise is scaled back."""
    typical = float(np.mean(1 / weights))
    return typical / float(np.mean(np.bincount(places) / weights)), typical
