"""Everything that fitting learned, as one frozen record."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.families import Family
from bayesfda.fitting.dispersion import Dispersion
from bayesfda.fitting.shifted import Shifted
from bayesfda.fitting.solving import Settings, Solution
from bayesfda.fitting.uneven_rows import UnevenRows
from bayesfda.fitting.update.posterior import Update, UpdatedEnsemble
from bayesfda.inference.exact import search
from bayesfda.inference.exact.parts import Parts
from bayesfda.inference.flexible.ensemble import Ensemble
from bayesfda.inference.posterior import Posterior
from bayesfda.inputs.replicates import Replicates
from bayesfda.models.base import Prior
from bayesfda.models.sample import Sample
from bayesfda.terms.base import LearnedTerm
from bayesfda.terms.curve import LearnedCurve
from bayesfda.terms.design import Design, TermValues


class NotLinearError(AttributeError, ValueError):
    """An AttributeError too, so that `hasattr(fit, "coef_")` is false."""


@dataclass(frozen=True)
class Observed:
    """The rows that were fitted."""

    outcome: Array
    name: str
    index: pd.Index
    given_index: pd.Index  # of every row given, the left-out ones too
    kept: Array
    n_missing: int
    units: Array  # rows that are held out together by default
    group: str | None  # the term that defines them
    weighted: bool
    exposed: bool
    noun: str = "distinct curve"  # what they are called where no term defines them
    replicates: Replicates | None = None
    frequencies: Array | None = None  # how many times each row counts, for weighted counts and classes


@dataclass(frozen=True)
class Training:
    """The data that refits need. A saved model does not carry it."""

    sample: Sample
    kept: TermValues  # what each term keeps of the rows, or of an evenly spaced subset of many
    other_columns: pd.DataFrame | None
    uneven: UnevenRows | None = None  # set where the sample's weights allow for each row's gaps


@dataclass(frozen=True)
class Findings[HeldOut, Screen, Candidates]:
    """The answers that need the training data. A saved model carries them in its place.

    Its type parameters are records of `assessment` and `results`, which build on this module.
    """

    fitted_density: float | None = None
    fitted_error: float | None = None
    own_noise_share: float | None = None
    widening: float | None = None
    held_out: tuple[HeldOut, ...] = ()
    groupings: dict[str, Array] = field(default_factory=dict)  # each row's code, for the names that `groups` takes
    screens: dict[str, Screen] = field(default_factory=dict)  # for outliers, by curve
    criteria: dict[str, pd.DataFrame] = field(default_factory=dict)  # by penalty
    confirmed: dict[str, Candidates] = field(default_factory=dict)  # for regions, by confined curve
    confirmed_by_class: dict[int, dict[str, Candidates]] = field(default_factory=dict)  # of a discriminant's functions
    survey_errors: dict[str, Array] = field(default_factory=dict)  # the design-based se of `frequentist`, by curve


@dataclass(frozen=True, eq=False)
class Fit:
    design: Design
    settings: Settings
    solution: Solution
    observed: Observed
    training: Training | None
    memory: dict[str, Any] = field(default_factory=dict)  # only a cache: emptying it changes no answer
    dispersion: Dispersion | None = None  # of Poisson counts
    findings: Findings[Any, Any, Any] = field(default_factory=Findings)  # empty while there is `training`
    update: Update | None = None  # with one, `observed` is the reference rows, and `solution` is the original's

    @cached_property
    def posterior(self) -> Posterior:
        """What every answer rests on. Ask `solution.posterior` about the engine that made it."""
        if self.update:
            return self.update.posterior
        solution = self.solution
        return Shifted(solution.posterior, solution.shift) if solution.shift else solution.posterior

    @property
    def nonlinear(self) -> Ensemble | UpdatedEnsemble | None:
        """The posterior, if its predictions are not features · θ."""
        return self.posterior if isinstance(self.posterior, Ensemble | UpdatedEnsemble) else None

    @property
    def family(self) -> Family:
        return self.settings.family

    @property
    def noise_sd(self) -> float:
        """Of a row of weight 1."""
        return self.posterior.noise_sd * float(np.sqrt(self.solution.unit_noise))

    @property
    def level_noise(self) -> dict[str, float]:
        """The variance of the effects of each term with levels, in units of σ²."""
        if not self.design.with_levels:
            return {}
        form = self.solution.form
        variances = np.exp(-self.posterior.log_lambda_quantiles(np.array([0.5]))[0])
        return {term.name: variances[form.index_of(term.name)] for term in self.design.with_levels}

    @property
    def plug_in(self) -> Parts:
        """The fit's own λ; or, where it was integrated out, the REML λ of the most probable rung."""
        if self.settings.smoothing.is_integrated:
            return self.reml_point
        parts = self.solution.gaussian.parts
        return parts.take(np.array([parts.weights.argmax()]))

    @property
    def reml_point(self) -> Parts:
        return self.solution.reml or self.remembered("reml", lambda: search.reml_point(self.solution.form))

    def curve(self, term: str | None) -> LearnedCurve:
        return self.design.curves[self.design.curve_index(term)]

    def prior_of(self, term: LearnedTerm) -> Prior:
        return self.solution.priors[[each.name for each in self.design.terms].index(term.name)]

    def data(self, purpose: str) -> Training:
        self.original(purpose)
        if self.training is None:
            raise ValueError(f"{purpose} needs the training data, which a saved model does not carry. Fit it again.")
        return self.training

    def original(self, purpose: str) -> "Fit":
        """The fit itself, for an answer that rests on its prior or its training rows."""
        if self.update:
            raise ValueError(f"{purpose} does not apply to an updated model. Ask the one that it was made from.")
        return self

    def linear(self, purpose: str) -> "Fit":
        """The fit itself, for an answer that only a linear model has."""
        if self.solution.ensemble:
            raise NotLinearError(
                f"{purpose} needs a linear model, and Flexible() is an ensemble of linear and nonlinear ones. "
                "Its coefficient() gives the average slope; for ω itself, fit the default model."
            )
        return self

    def remembered[Result](self, key: str, make: Callable[[], Result]) -> Result:
        if key not in self.memory:
            self.memory[key] = make()
        return self.memory[key]
