"""The Gaussian approximation of a sampled fit. Criteria for λ and frequentist estimates are defined on it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bayesfda.arrays import Array
from bayesfda.families import Family
from bayesfda.families.likelihood import Parameters
from bayesfda.inference.chains.sampled import Sampled
from bayesfda.inference.exact import search
from bayesfda.inference.exact.criteria import CRITERIA
from bayesfda.inference.exact.mixture import Mixture
from bayesfda.inference.exact.parts import Parts
from bayesfda.inference.form.mixed_form import MixedForm
from bayesfda.inference.hierarchy.hierarchy import Choice, Choices, Hierarchy
from bayesfda.inference.hierarchy.problem import Problem
from bayesfda.inference.laplace.mode import most_evident
from bayesfda.inference.laplace.pilot import Guess, Pilot
from bayesfda.models.base import Prior
from bayesfda.models.sample import Sample
from bayesfda.models.smoothing import Smoothing
from bayesfda.terms.design import Design


@dataclass(frozen=True)
class Reweighting:
    """The working outcome of each distinct row, and the factor on its weight. `places` maps every row to one."""

    outcome: Array
    factor: Array
    places: Array

    def applied(self, sample: Sample) -> Sample:
        distinct = sample.take(np.unique(self.places, return_index=True)[1])
        weights = np.bincount(self.places, sample.weights) * self.factor
        return replace(distinct, outcome=self.outcome, weights=weights, offset=np.zeros(len(weights)))


class WorkingFit(NamedTuple):
    """The weighted least-squares problem that stands in for the likelihood, solved at one λ."""

    mixture: Mixture
    reweighting: Reweighting | None = None  # unless the likelihood is that problem
    reml: Parts | None = None  # for counts and classes, whose evidence is more than that of this problem


@dataclass(frozen=True)
class Approximation:
    design: Design
    priors: tuple[Prior, ...]
    sample: Sample  # with copies merged
    places: Array
    guess: Callable[[Hierarchy, Sample], Guess]  # where the search for a mode starts

    def smoothed(self, hierarchy: Hierarchy, smoothing: Smoothing) -> tuple[Hierarchy, WorkingFit | None]:
        """The hierarchy with λ fixed as `smoothing` asks; and, for a criterion, the approximation that chose it."""
        penalties = hierarchy.form.penalties
        if smoothing.strength is not None:
            smoothed = self.design.smoothed
            given = {
                j: Choice(0, float(np.log(smoothing.strength)))
                for j, each in enumerate(penalties)
                if each.name in smoothed
            }
            return hierarchy.fixing(given), None
        if not smoothing.criterion or not penalties:
            return hierarchy, None
        if hierarchy.family.has_sigma:
            pilot = Pilot.of(Problem(hierarchy, self.sample))
            working, reweighting = self._working(hierarchy.family, pilot.predictor, pilot.parameters)
            form = MixedForm.build(self.design, self.priors, working)
            chosen = WorkingFit(Mixture.of(form, search.solve(form, self.design, working, smoothing)), reweighting)
        else:
            chosen = self._at_mode(hierarchy, self.guess(hierarchy, self.sample), smoothing.criterion)
        point = chosen.mixture.parts
        choices = dict(enumerate(map(Choice, point.rungs[0].tolist(), point.log_lambdas[0].tolist())))
        return hierarchy.fixing(choices), chosen

    def around(self, posterior: Sampled) -> WorkingFit:
        """At the most probable rungs. Counts and classes go to their mode; others to the mean and the median λ."""
        hierarchy = posterior.hierarchy
        chains = posterior.chains
        typical = {name: float(np.median(values)) for name, values in chains.parameters.items()}
        predictor = self.sample.features @ posterior.mean + self.sample.offset
        choices = {}
        for index, (rungs, log_lambdas) in enumerate(zip(chains.rungs.T, chains.log_lambdas.T, strict=True)):
            rung = int(np.bincount(rungs).argmax())
            choices[index] = Choice(rung, float(np.median(log_lambdas[rungs == rung])))
        if not hierarchy.family.has_sigma:
            return self._at_mode(hierarchy, Guess(choices, typical, predictor), "reml")
        working, reweighting = self._working(hierarchy.family, predictor, typical)
        form = hierarchy.form if hierarchy.family.conjugate else MixedForm.build(self.design, self.priors, working)
        return WorkingFit(Mixture.of(form, _as_parts(choices)), reweighting)

    def _at_mode(self, hierarchy: Hierarchy, guess: Guess, criterion: str) -> WorkingFit:
        """With σ = 1, and each λ that is not fixed chosen by the criterion."""
        mode = most_evident(Problem(hierarchy, self.sample), guess)
        point = reml = _as_parts(mode.choices)
        working, reweighting = self._working(hierarchy.family, mode.predictor, mode.parameters)
        form = MixedForm.build(self.design, self.priors, working).with_known_scale()
        if criterion != "reml":
            point = search.minimize(CRITERIA[criterion], form, self.design, working, reml)
        return WorkingFit(Mixture.of(form, point), reweighting, reml)

    def _working(self, family: Family, predictor: Array, parameters: Parameters) -> tuple[Sample, Reweighting]:
        sample = self.sample
        outcome, factor = family.working(sample.outcomes, predictor, parameters)
        reweighting = Reweighting(outcome - sample.offset, factor, self.places)
        return replace(sample, outcome=reweighting.outcome, weights=sample.weights * factor), reweighting


def _as_parts(choices: Choices) -> Parts:
    return Parts.single([each.rung for each in choices.values()], [each.log_lambda for each in choices.values()])
