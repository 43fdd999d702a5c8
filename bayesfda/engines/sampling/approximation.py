"""The Gaussian approximation of a sampled fit. Criteria for λ and frequentist estimates are defined on it."""

from dataclasses import dataclass, replace

import numpy as np

from bayesfda.arrays import Array
from bayesfda.engines import exact
from bayesfda.engines.conditional import Parts
from bayesfda.engines.mixed_form import MixedForm
from bayesfda.engines.sampling.hierarchy import Hierarchy, Problem
from bayesfda.engines.sampling.laplace import Pilot
from bayesfda.families import Family
from bayesfda.models.base import Prior, Smoothing
from bayesfda.models.design import Design
from bayesfda.models.sample import Sample
from bayesfda.posterior.mixture import Mixture
from bayesfda.posterior.sampled import Sampled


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


@dataclass(frozen=True)
class Approximation:
    design: Design
    priors: tuple[Prior, ...]
    sample: Sample  # with copies merged
    places: Array

    def smoothed(
        self, hierarchy: Hierarchy, smoothing: Smoothing
    ) -> tuple[Hierarchy, tuple[Mixture, Reweighting] | None]:
        """The hierarchy with λ fixed as `smoothing` asks; and, for a criterion, the approximation that chose it."""
        penalties = hierarchy.form.penalties
        if not isinstance(smoothing, str):
            curves = {term.name for term in self.design.curves}
            given = {j: (0, float(np.log(smoothing))) for j, each in enumerate(penalties) if each.name in curves}
            return hierarchy.fixing(given), None
        if smoothing == "bayes" or not penalties:
            return hierarchy, None
        pilot = Pilot.of(Problem(hierarchy, self.sample))
        working, reweighting = self._working(hierarchy.family, pilot.predictor, pilot.working.sigma, pilot.shape)
        form = MixedForm.build(self.design, self.priors, working)
        point = exact.solve(form, self.design, working, smoothing)
        chosen = dict(enumerate(zip(point.rungs[0].tolist(), point.log_lambdas[0].tolist(), strict=True)))
        return hierarchy.fixing(chosen), (Mixture.of(form, point), reweighting)

    def around(self, posterior: Sampled) -> tuple[Mixture, Reweighting]:
        """At the posterior's mean predictor, its most probable rungs, and their median λ."""
        hierarchy, chains = posterior.hierarchy, posterior.chains
        typical = {name: float(np.median(values)) for name, values in chains.parameters.items()}
        sigma, shape = typical.get("sigma", 1.0), typical.get(hierarchy.family.shape_name, 1.0)
        predictor = self.sample.features @ posterior.mean + self.sample.offset
        working, reweighting = self._working(hierarchy.family, predictor, sigma, shape)
        rungs = [int(np.bincount(column).argmax()) for column in chains.rungs.T]
        log_lambdas = [float(np.median(chains.log_lambdas[chains.rungs[:, j] == r, j])) for j, r in enumerate(rungs)]
        form = hierarchy.form if hierarchy.family.conjugate else MixedForm.build(self.design, self.priors, working)
        return Mixture.of(form, Parts.single(rungs, log_lambdas)), reweighting

    def _working(self, family: Family, predictor: Array, sigma: float, shape: float) -> tuple[Sample, Reweighting]:
        sample = self.sample
        outcome, factor = family.working(sample.outcome, predictor, sigma / np.sqrt(sample.weights), shape)
        outcome = outcome - sample.offset
        return replace(sample, outcome=outcome, weights=sample.weights * factor), Reweighting(
            outcome, factor, self.places
        )
