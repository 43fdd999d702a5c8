"""The Gaussian approximation of a sampled fit. Criteria for λ and frequentist estimates are defined on it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bayesfda.arrays import Array
from bayesfda.families import Family
from bayesfda.families.likelihood import Parameters
from bayesfda.inference.chains.sampled import Sampled
from bayesfda.inference.exact import search
from bayesfda.inference.exact.conditional import Parts
from bayesfda.inference.exact.criteria import CRITERIA
from bayesfda.inference.exact.mixture import Mixture
from bayesfda.inference.form.mixed_form import MixedForm
from bayesfda.inference.hierarchy.hierarchy import Hierarchy, Problem
from bayesfda.inference.laplace.mode import Mode
from bayesfda.inference.laplace.pilot import Pilot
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


class Gaussian(NamedTuple):
    """The weighted least-squares problem that stands in for the likelihood, solved at one λ."""

    mixture: Mixture
    reweighting: Reweighting
    reml: Parts | None = None  # for counts and classes, whose evidence is more than that of this problem


@dataclass(frozen=True)
class Approximation:
    design: Design
    priors: tuple[Prior, ...]
    sample: Sample  # with copies merged
    places: Array

    def smoothed(self, hierarchy: Hierarchy, smoothing: Smoothing) -> tuple[Hierarchy, Gaussian | None]:
        """The hierarchy with λ fixed as `smoothing` asks; and, for a criterion, the approximation that chose it."""
        penalties = hierarchy.form.penalties
        if smoothing.strength is not None:
            smoothed = self.design.smoothed
            given = {
                j: (0, float(np.log(smoothing.strength))) for j, each in enumerate(penalties) if each.name in smoothed
            }
            return hierarchy.fixing(given), None
        if not smoothing.criterion or not penalties:
            return hierarchy, None
        problem = Problem(hierarchy, self.sample)
        pilot = Pilot.of(problem)
        if not hierarchy.family.has_sigma:
            choices = {index: ladder.choice() for index, ladder in enumerate(pilot.ladders)}
            chosen = self._at_mode(Mode.find(problem, choices, pilot.parameters, pilot.predictor), smoothing.criterion)
        else:
            working, reweighting = self._working(hierarchy.family, pilot.predictor, pilot.parameters)
            form = MixedForm.build(self.design, self.priors, working)
            chosen = Gaussian(Mixture.of(form, search.solve(form, self.design, working, smoothing)), reweighting)
        point = chosen.mixture.parts
        choices = dict(enumerate(zip(point.rungs[0].tolist(), point.log_lambdas[0].tolist(), strict=True)))
        return hierarchy.fixing(choices), chosen

    def around(self, posterior: Sampled) -> Gaussian:
        """At the most probable rungs. Counts and classes go to their mode; others to the mean and the median λ."""
        hierarchy, chains = posterior.hierarchy, posterior.chains
        typical = {name: float(np.median(values)) for name, values in chains.parameters.items()}
        predictor = self.sample.features @ posterior.mean + self.sample.offset
        rungs = [int(np.bincount(column).argmax()) for column in chains.rungs.T]
        log_lambdas = [float(np.median(chains.log_lambdas[chains.rungs[:, j] == r, j])) for j, r in enumerate(rungs)]
        if not hierarchy.family.has_sigma:
            choices = dict(enumerate(zip(rungs, log_lambdas, strict=True)))
            return self._at_mode(Mode.find(Problem(hierarchy, self.sample), choices, typical, predictor), "reml")
        working, reweighting = self._working(hierarchy.family, predictor, typical)
        form = hierarchy.form if hierarchy.family.conjugate else MixedForm.build(self.design, self.priors, working)
        return Gaussian(Mixture.of(form, Parts.single(rungs, log_lambdas)), reweighting)

    def _at_mode(self, mode: Mode, criterion: str) -> Gaussian:
        """With σ = 1, and each λ that is not fixed chosen by the criterion."""
        tables = mode.problem.hierarchy.log_lambdas
        mode = mode.most_evident([index for index, each in enumerate(tables) if not each[0].fixed])
        rungs = [rung for rung, _ in mode.choices.values()]
        point = reml = Parts.single(rungs, [value for _, value in mode.choices.values()])
        working, reweighting = self._working(mode.problem.family, mode.predictor, mode.parameters)
        form = MixedForm.build(self.design, self.priors, working).with_known_scale()
        if criterion != "reml":
            point = search.minimize(CRITERIA[criterion], form, self.design, working, reml)
        return Gaussian(Mixture.of(form, point), reweighting, reml)

    def _working(self, family: Family, predictor: Array, parameters: Parameters) -> tuple[Sample, Reweighting]:
        sample = self.sample
        outcome, factor = family.working(sample.outcomes, predictor, parameters)
        reweighting = Reweighting(outcome - sample.offset, factor, self.places)
        return replace(sample, outcome=reweighting.outcome, weights=sample.weights * factor), reweighting
