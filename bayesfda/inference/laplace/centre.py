"""Where to expand the likelihood: a fixed point of the expansion, the λs and the family's parameters."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from bayesfda.arrays import Array, normalized, squared_norms
from bayesfda.families.likelihood import Parameters
from bayesfda.inference.hierarchy.density import Density
from bayesfda.inference.hierarchy.hierarchy import Choice, Choices, Hierarchy
from bayesfda.inference.laplace import pilot
from bayesfda.inference.laplace.coupling import Coupling, Ridge
from bayesfda.inference.laplace.parameters import Marginal, Peak
from bayesfda.inference.laplace.pilot import LONGEST_STEP, Guess
from bayesfda.inference.laplace.quadratic import Conditional, Given, Moments, Quadratic, RungDirections, expanded
from bayesfda.inference.laplace.working import row_variances, summed_blocks
from bayesfda.linalg import compress
from bayesfda.models.sample import Sample

MOST_PASSES = 40
FULL_STEPS = 10  # later passes take half steps, since they may be circling
SETTLED = 0.3  # the RMS step of η and of the parameters, in posterior SDs; the next would be a tenth of it
FIRST_SPREAD = 0.3  # of η


class RungEvidence(NamedTuple):
    """One rung of one penalty, given the other penalties."""

    conditional: Conditional
    prior: Density  # of log λ
    log_evidence: Array  # at its nodes
    log_weight: float

    @property
    def posterior(self) -> Density:
        return self.prior.times(self.log_evidence)


@dataclass(frozen=True)
class Centre:
    quadratic: Quadratic
    choices: Choices
    ladders: dict[int, dict[int, RungEvidence]]  # of each free penalty
    predictor: Array
    peak: Peak  # of the logs of the family's parameters
    marginal: Marginal
    coupling: Coupling | None

    @classmethod
    def find(cls, hierarchy: Hierarchy, sample: Sample) -> Self:
        family = hierarchy.family
        choices, predictor, spread, peak = _start(hierarchy, sample)
        directions = RungDirections(hierarchy, sample)
        sample = directions.sample
        every_rung = True
        has_rungs = any(np.count_nonzero(weights) > 1 for weights in hierarchy.rung_weights)
        for count in range(MOST_PASSES):
            parameters = _parameters(hierarchy, peak)
            sigma = parameters["sigma"]
            outcome, factor = expanded(family, sample.outcomes, predictor, sigma * spread, parameters)
            rows = compress(sample.features, outcome - sample.offset, sample.shared_weights * factor)
            quadratic = _scaled(Quadratic(directions, rows[:, :-1], rows[:, -1]), choices, sigma)
            choices, ladders, moments = _swept(quadratic, choices, every_rung)

            step = sample.features @ moments.mean + sample.offset - predictor
            stride = 1.0 if count < FULL_STEPS else 0.5
            predictor = predictor + stride * step.clip(-LONGEST_STEP * sigma, LONGEST_STEP * sigma)
            spread = np.sqrt(row_variances(sample.features, moments.root))
            distance = np.sqrt(np.mean((step / (sigma * spread)) ** 2))
            coupling = Coupling.of(family, sample, predictor, peak.mode)
            ridge = coupling.ridge(sample.features, moments) if coupling else None
            marginal = _marginal(hierarchy, sample, predictor, spread, moments, ridge)
            if family.parameter_names:
                previous = peak.mode
                peak = peak.climbed(marginal)
                distance = max(distance, *np.abs(peak.mode - previous) / peak.sd)
            if ridge:
                predictor = predictor + ridge.shift(peak.mode)
            if distance < SETTLED and (every_rung or not has_rungs):
                break
            every_rung = distance < SETTLED or count + 2 == MOST_PASSES
        return cls(quadratic, choices, ladders, predictor, peak, marginal, coupling)


def guess(hierarchy: Hierarchy, sample: Sample) -> Guess:
    centre = Centre.find(hierarchy, sample)
    return Guess(centre.choices, _parameters(hierarchy, centre.peak), centre.predictor)


def _parameters(hierarchy: Hierarchy, peak: Peak) -> Parameters:
    return {"sigma": 1.0} | dict(zip(hierarchy.family.parameter_names, np.exp(peak.mode), strict=True))


class _Start(NamedTuple):
    choices: Choices
    predictor: Array
    spread: Array  # of η, in units of σ
    peak: Peak


def _start(hierarchy: Hierarchy, sample: Sample) -> _Start:
    """Newton's method can start anywhere for counts and classes. Heavy-tailed noise needs the pilot's safer steps."""
    family = hierarchy.family
    spread = np.full(len(sample), FIRST_SPREAD)
    axes = np.eye(len(family.parameter_names))
    if family.has_sigma:
        choices, parameters, predictor = pilot.guess(hierarchy, sample)
        logs = np.log([parameters[name] for name in family.parameter_names])
        return _Start(choices, predictor, spread / np.sqrt(sample.weights), Peak(logs, axes))
    rungs = [int(weights.argmax()) for weights in hierarchy.rung_weights]
    smoothest = {index: Choice(rung, hierarchy.log_lambdas[index][rung].nodes[-1]) for index, rung in enumerate(rungs)}
    first = family.first_guess(sample.outcomes)
    logs = np.log([first.parameters[name] for name in family.parameter_names])
    return _Start(smoothest, first.predictor, spread, Peak(logs, axes))


def _scaled(quadratic: Quadratic, choices: Choices, sigma: float) -> Quadratic:
    """With the residual that implies this σ at these λs."""
    if not quadratic.hierarchy.family.has_sigma:
        return quadratic
    usual = quadratic.hierarchy.form.dof * sigma**2
    return replace(quadratic, excess=quadratic.conditional(choices).least_residual - usual, usual_residual=usual)


class _Sweep(NamedTuple):
    choices: Choices
    ladders: dict[int, dict[int, RungEvidence]]
    moments: Moments


def _swept(quadratic: Quadratic, choices: Choices, every_rung: bool) -> _Sweep:
    """Each free penalty in turn takes its most probable rung, and that rung's mean log λ."""
    free = quadratic.hierarchy.free
    if not free:
        return _Sweep(choices, {}, quadratic.conditional(choices).moments(0.0))
    choices = dict(choices)
    ladders = {}
    for index in free:
        ladders[index] = _weighed_rungs(quadratic, choices, index, only=None if every_rung else choices[index].rung)
        place, best = max(ladders[index].items(), key=lambda item: item[1].log_weight)
        log_lambda = float(normalized(best.prior.log_mass + best.log_evidence) @ best.prior.nodes)
        choices[index] = Choice(place, log_lambda)
    return _Sweep(choices, ladders, best.conditional.moments(np.exp(log_lambda)))


def _weighed_rungs(
    quadratic: Quadratic, choices: Choices, index: int, only: int | None = None
) -> dict[int, RungEvidence]:
    """All the rungs that a penalty may take, or `only` one."""
    hierarchy = quadratic.hierarchy
    weights = hierarchy.rung_weights[index]
    given = Given(quadratic, choices, free=index)
    rungs = {}
    for rung in np.flatnonzero(weights).tolist() if only is None else [only]:
        conditional = given.conditional(rung)
        prior = hierarchy.log_lambdas[index][rung]
        log_evidence = quadratic.log_evidence(conditional, np.exp(prior.nodes))
        log_mass = prior.log_mass + log_evidence
        log_total = log_mass.max() + np.log(np.exp(log_mass - log_mass.max()).sum())
        rungs[rung] = RungEvidence(conditional, prior, log_evidence, np.log(weights[rung]) + log_total)
    return rungs


def _marginal(
    hierarchy: Hierarchy, sample: Sample, predictor: Array, spread: Array, moments: Moments, ridge: Ridge | None
) -> Marginal:
    """The log likelihood is averaged over η ± its SD, which grows with σ. For Gaussian noise that is exact."""
    family = hierarchy.family
    n_flat = hierarchy.flat.shape[1]

    def log_likelihood(logs: Array) -> Array:
        parameters = dict(zip(family.parameter_names, np.exp(logs.T)[..., None], strict=True))
        sigma = parameters.get("sigma", np.ones((1, 1)))
        fit = np.zeros(len(logs))
        for rows in summed_blocks(family, len(sample), 2 * len(logs)):
            centres = predictor[rows] + ridge.shift(logs, rows) if ridge else predictor[rows]
            sides = centres + np.array([-1, 1])[:, None, None] * sigma * spread[rows]
            fit += family.log_likelihood(sample.outcomes.take(rows), sides, parameters).mean(axis=0)
        penalty = ridge.penalty(logs) if ridge else squared_norms(moments.penalized)
        return fit + n_flat * np.log(sigma[:, 0]) - penalty / (2 * sigma[:, 0] ** 2)

    return Marginal([hierarchy.parameters[name] for name in family.parameter_names], log_likelihood)
