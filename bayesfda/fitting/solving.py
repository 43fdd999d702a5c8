"""From a design and a sample to a posterior. Fitting and every refit go through `solve`."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from bayesfda.arrays import Array
from bayesfda.families import Family
from bayesfda.families.categorical import Categorical
from bayesfda.families.continuous import LogNormal
from bayesfda.fitting import flexible
from bayesfda.fitting.deferred import Deferred
from bayesfda.fitting.shifted import Shift
from bayesfda.fitting.weighting import AUTO, SURVEY
from bayesfda.inference import sampling
from bayesfda.inference.chains.sampled import Sampled
from bayesfda.inference.exact import search
from bayesfda.inference.exact.classes.discriminant import ClassSample, Discriminant
from bayesfda.inference.exact.mixture import Mixture
from bayesfda.inference.exact.parts import Parts
from bayesfda.inference.flexible.engine import build_ensemble
from bayesfda.inference.flexible.ensemble import Ensemble
from bayesfda.inference.form.mixed_form import MixedForm
from bayesfda.inference.hierarchy.hierarchy import Hierarchy
from bayesfda.inference.hierarchy.hyperpriors import Given
from bayesfda.inference.laplace import centre, pilot, sandwich
from bayesfda.inference.laplace import engine as laplace
from bayesfda.inference.laplace.approximation import Approximation, Reweighting, WorkingFit
from bayesfda.inference.posterior import CHAINS, Posterior, Rows
from bayesfda.messages import listing, warn
from bayesfda.models.base import Prior, check_count
from bayesfda.models.sample import Sample
from bayesfda.models.smoothing import Smoothing
from bayesfda.models.term_data import TermData
from bayesfda.options import Option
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
    weighting: str = AUTO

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
    least_squares: WorkingFit | Deferred[WorkingFit]  # neither predictions nor bands need a sampled fit's
    posterior: Posterior
    average_row: Array  # the weighted mean of the features
    unit_noise: float  # the noise variance of a row of weight 1, in units of σ²: below 1 if rows were copied
    typical_noise: float  # that of a new row whose weight is not given
    shift: Shift | None = None  # what `posterior` lacks because it takes completed curves as known

    @property
    def gaussian(self) -> Mixture:
        """The exact posterior; for a sampled fit, its Gaussian approximation at one λ."""
        return self._working_fit.mixture

    @property
    def reweighting(self) -> Reweighting | None:
        return self._working_fit.reweighting

    @property
    def reml(self) -> Parts | None:
        """Set where `form` alone cannot give it."""
        return self._working_fit.reml

    @property
    def _working_fit(self) -> WorkingFit:
        return self.least_squares.get() if isinstance(self.least_squares, Deferred) else self.least_squares

    @property
    def form(self) -> MixedForm:
        return self.gaussian.form

    @property
    def ensemble(self) -> Ensemble | None:
        """The posterior of `Flexible`, whose predictions are not linear in the features."""
        return self.posterior if isinstance(self.posterior, Ensemble) else None

    @property
    def used_outcome(self) -> bool:
        """Whether any term's components were chosen with y."""
        return any(prior.used_outcome for prior in self.priors)

    def working(self, sample: Sample) -> Sample:
        """The Gaussian sample that `form` was built from."""
        return self.reweighting.applied(sample) if self.reweighting else sample.merged().sample.less_offset()

    def rows(self, sample: Sample) -> Rows:
        """Rows of a sample, to be predicted with their own weights."""
        noise = self.unit_noise / sample.weights
        return Rows(sample.features, noise, sample.offset, np.zeros(len(sample)), sample.trials)


def solve(design: Design, sample: Sample, settings: Settings, refit: bool = False) -> Solution:
    """A `refit` serves only to predict the rows that it leaves out."""
    family = settings.family
    if isinstance(family, Categorical):
        if sample.offset.any():
            raise ValueError("An Offset does not apply to a discriminant, which has no one linear predictor.")
        return _by_discriminant(design, ClassSample.of(sample), len(family.classes), settings.smoothing)
    merged, places = sample.merged()
    rough = merged
    if not family.is_linear:
        rough = replace(merged, outcome=family.first_guess(merged.outcomes).predictor)
    rough = rough.less_offset()
    priors = tuple(term.prior(TermData(rough, design.fixed, term.columns), settings.smoothing) for term in design.terms)
    noise = _noise_levels(merged.weights, places)
    average_row = rough.average_row
    flexible_curve = flexible.flexible_curve(design, priors)
    if flexible_curve:
        flexible.refuse_obstacles(merged, settings.engine, _beyond_a_closed_form(settings, priors))
    if not _needs_draws(settings, priors):
        form = MixedForm.build(design, priors, rough, integrated=settings.smoothing.is_integrated)
        exact = search.posterior(form, design, rough, settings.smoothing)
        posterior: Posterior = exact
        if flexible_curve:
            is_logged = isinstance(family, LogNormal)
            posterior = build_ensemble(exact, flexible_curve, rough.loaded("Flexible()"), is_logged, design.with_levels)
        return Solution(priors, WorkingFit(exact), posterior, average_row, noise.unit, noise.typical)

    form = MixedForm.build(design, priors, rough)
    merged = merged.loaded("Sampling")
    given = Given(settings.priors or {}, noise.unit)
    hierarchy = Hierarchy.of(family, design, form, rough.outcome, given)
    guess = centre.guess if settings.engine == "laplace" else pilot.guess
    approximation = Approximation(design, priors, merged, places, guess)
    hierarchy, chosen = approximation.smoothed(hierarchy, settings.smoothing)
    sampled = _by_laplace(hierarchy, merged, settings, priors, refit)
    if sampled is None:
        sampled = sampling.sample(hierarchy, design, merged, settings.draws, settings.rng(stream=4), given)
    least_squares = chosen or Deferred(partial(approximation.around, sampled))
    if settings.weighting == SURVEY:
        sampled = sandwich.design_based(sampled, merged)
    return Solution(priors, least_squares, sampled, average_row, noise.unit, noise.typical)


def _by_discriminant(design: Design, sample: ClassSample, n_classes: int, smoothing: Smoothing) -> Solution:
    priors = sample.priors(design, smoothing)
    if flexible.flexible_curve(design, priors):
        flexible.refuse(["classes"])
    posterior = Discriminant.fit(design, priors, sample, n_classes, smoothing)
    average_row = np.average(sample.features, axis=0, weights=sample.shared_weights)
    last = WorkingFit(posterior.functions[-1])
    return Solution(priors, last, posterior, average_row, unit_noise=1.0, typical_noise=1.0)


def _by_laplace(
    hierarchy: Hierarchy, sample: Sample, settings: Settings, priors: tuple[Prior, ...], refit: bool
) -> Sampled | None:
    """The Laplace engine's posterior, if it was asked for or can stand in for the sampler's.

    It can in a refit, and for Gaussian noise with survey weights, where it is all but exact.
    """
    asked = settings.engine == "laplace"
    may_stand_in = (
        (refit or settings.family.conjugate) and settings.engine == "auto" and not _other_priors(settings, priors)
    )
    if not (asked or may_stand_in):
        return None
    posterior = laplace.approximate(hierarchy, sample, settings.draws, settings.rng(stream=4))
    check = posterior.convergence
    if asked and not check.passed:
        warn(
            f"The Laplace approximation{' of a refit' * refit} failed its check: {check}. "
            f"Treat the {'held-out scores' if refit else 'intervals'} as rough, "
            f"or sample the posterior with {Option.PYMC}."
        )
    return posterior if asked or check.passed else None


def _needs_draws(settings: Settings, priors: tuple[Prior, ...]) -> bool:
    obstacles = _other_priors(settings, priors)
    if obstacles and settings.engine == "laplace":
        raise ValueError(
            f"{Option.LAPLACE} does not apply with {' or '.join(obstacles)}: it approximates only the built-in "
            f"Gaussian priors. Use {Option.AUTO}, which samples."
        )
    obstacles = _beyond_a_closed_form(settings, priors)
    if obstacles and settings.engine == "exact":
        raise ValueError(f"{Option.EXACT} does not apply: there is no closed form with {' or '.join(obstacles)}.")
    return bool(obstacles) or settings.engine == "pymc"


def _beyond_a_closed_form(settings: Settings, priors: tuple[Prior, ...]) -> list[str]:
    present = {f"the {settings.family.name} family": not settings.family.conjugate}
    present["survey weights"] = settings.weighting == SURVEY
    return [name for name, found in present.items() if found] + _other_priors(settings, priors)


def _other_priors(settings: Settings, priors: tuple[Prior, ...]) -> list[str]:
    """Those that only a sampler can take."""
    present = {"priors=": settings.priors, "Sparse()": not all(prior.is_gaussian for prior in priors)}
    return [name for name, found in present.items() if found]


@dataclass(frozen=True)
class _NoiseLevels:
    unit: float
    typical: float


def _noise_levels(weights: Array, places: Array) -> _NoiseLevels:
    """Summing the weights of copies inflates σ², so a single row's noise is scaled back."""
    typical = float(np.mean(1 / weights))
    return _NoiseLevels(unit=typical / float(np.mean(np.bincount(places) / weights)), typical=typical)
