"""The pilot fit, by reweighted least squares. It sets the sampler's coordinates, and weighs the rungs."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import logsumexp

from bayesfda.arrays import Array, normalized, row_blocks
from bayesfda.families.likelihood import Parameters
from bayesfda.inference.form.canonical import Block
from bayesfda.inference.hierarchy.hierarchy import Choice, Choices, Hierarchy
from bayesfda.inference.hierarchy.problem import Problem
from bayesfda.inference.laplace.parameters import Marginal, Peak
from bayesfda.inference.laplace.working import Anchor, Working
from bayesfda.linalg import Splitter, triangular_factor
from bayesfda.models.sample import Sample

STEPS = 6  # of reweighting, between two looks at every rung
LONGEST_STEP = 3.0  # on the log or logit scale


class Guess(NamedTuple):
    """A point in the bulk of the posterior."""

    choices: Choices
    parameters: Parameters
    predictor: Array


@dataclass(frozen=True)
class Ladder:
    """One penalty's rungs, given the other penalties: their probabilities, and the mean and SD of log λ on each."""

    weights: Array
    log_lambda: Array
    spread: Array

    def choice(self, rung: int | None = None) -> Choice:
        rung = int(self.weights.argmax()) if rung is None else rung
        return Choice(rung, float(self.log_lambda[rung]))


@dataclass(frozen=True)
class Pilot:
    working: Working
    shapes: dict[str, float]  # the family's own parameters
    predictor: Array
    ladders: tuple[Ladder, ...]

    @property
    def parameters(self) -> dict[str, float]:
        return {"sigma": self.working.sigma} | self.shapes

    @classmethod
    def of(cls, problem: Problem) -> Self:
        sample = problem.sample
        family = problem.family
        hierarchy = problem.hierarchy
        intercept_prior = hierarchy.parameters["intercept"]
        anchor = Anchor()
        predictor, shapes = family.first_guess(sample.outcomes)
        predictor_variance = np.zeros(len(sample))
        sigma = float(np.std(predictor) * np.sqrt(sample.weights.mean())) if family.has_sigma else 1.0
        ladders: dict[int, Ladder] = {}
        choices: dict[int, Choice] = {}
        looks = ([True] + [False] * STEPS) * 2 + [True]  # at every rung, or only at the best so far
        if family.conjugate and not intercept_prior.own:
            looks = [True] * (1 + (len(problem.penalties) > 1))
        for every_rung in looks:
            outcome, factor = family.working(sample.outcomes, predictor, {"sigma": sigma} | shapes, predictor_variance)
            working = Working(outcome - sample.offset, sample.shared_weights * factor, sigma, anchor)
            for index, weights in enumerate(hierarchy.rung_weights):
                others = {j: choice for j, choice in choices.items() if j != index}
                weights = weights if every_rung else np.eye(len(weights))[choices[index].rung]
                ladders[index] = weigh_rungs(problem, working, others, index, weights)
                choices[index] = ladders[index].choice()
            columns, precision = problem.columns(choices)
            if intercept_prior.own:
                working = working.anchored(intercept_prior, columns, precision)
                anchor = working.anchor
            solved = working.solve(columns, precision)
            step = columns @ solved.coefficients() + sample.offset - predictor
            predictor = predictor + (step if family.is_linear else step.clip(-LONGEST_STEP, LONGEST_STEP))
            sigma = float(np.exp(log_sigma(problem, working.misfit(solved)).mean))
            predictor_variance = (sigma * solved.spread(columns)) ** 2
            shapes = _shapes(problem, predictor, predictor_variance, sigma, shapes)
        return cls(Working(working.outcome, working.weights, sigma, anchor), shapes, predictor, tuple(ladders.values()))


def guess(hierarchy: Hierarchy, sample: Sample) -> Guess:
    pilot = Pilot.of(Problem(hierarchy, sample))
    choices = {index: ladder.choice() for index, ladder in enumerate(pilot.ladders)}
    return Guess(choices, pilot.parameters, pilot.predictor)


class LogSigma(NamedTuple):
    mean: float
    sd: float


def log_sigma(problem: Problem, residual: float) -> LogSigma:
    """Given the penalized sum of squares."""
    prior = problem.hierarchy.parameters.get("sigma")
    dof = problem.hierarchy.form.dof
    if prior is None:
        return LogSigma(0.0, 1.0)
    if prior.own:
        return LogSigma(*prior.moments(-dof * prior.nodes - residual * np.exp(-2 * prior.nodes) / 2))
    mean = np.log(max(residual, 1e-300) / dof) / 2
    return LogSigma(max(mean, prior.nodes[0]), (2 * dof) ** -0.5)


def weigh_rungs(
    problem: Problem, working: Working, others: dict[int, Choice], index: int, prior_weights: Array
) -> Ladder:
    """With e and c from the SVD of a rung's scores, less what the other columns explain, and k the extra precision:

    log evidence(λ) = ½ Σ log((λ + k)/(λ + e)) + log ∫ σ⁻ᵐ exp(−R(λ)/2σ²) p(σ) dσ
    """
    hierarchy = problem.hierarchy
    size = len(working.outcome)
    rows = working.stacked(*problem.columns(others))
    split = Splitter(rows[:, :-1])
    outcome = split(rows[:, -1:])[1][:, 0]
    solved = working.solve(*problem.columns(others))
    anchored = solved.residual - working.misfit(solved)  # hardly changed by a term that is orthogonal to the intercept
    log_weights = np.full(len(prior_weights), -np.inf)
    moments = np.zeros((len(prior_weights), 2))
    for rung in np.flatnonzero(prior_weights).tolist():
        extra = hierarchy.laws[index].extra_precision(rung)
        prior = hierarchy.log_lambdas[index][rung]
        scores = np.zeros((len(rows), len(extra)), order="F")
        scores[:size] = problem.scores(index, rung) * np.sqrt(working.weights)[:, None]
        joined = np.block([[split(scores)[1], outcome[:, None]], [np.diag(np.sqrt(extra)), 0 * extra[:, None]]])
        joined = triangular_factor(np.asfortranarray(joined))
        canonical = Block.by_svd(joined[:, :-1], joined[:, -1], len(joined)).canonical
        shrinkage = canonical.shrinkage(prior.nodes)
        residual = np.maximum(canonical.residual(shrinkage) - anchored, 1e-6 * anchored)
        evidence = np.log(shrinkage).sum(axis=1) / 2 + _noise_integral(problem, residual)
        if extra.any():
            evidence += np.log1p(extra / np.exp(prior.nodes)[:, None]).sum(axis=1) / 2
        log_weights[rung] = np.log(prior_weights[rung]) + logsumexp(evidence + prior.log_mass)
        moments[rung] = prior.moments(evidence)
    return Ladder(normalized(log_weights), *moments.T)


def _noise_integral(problem: Problem, residual: Array) -> Array:
    prior = problem.hierarchy.parameters.get("sigma")
    dof = problem.hierarchy.form.dof
    if prior is None:
        return -residual / 2
    if not prior.own:
        return -dof / 2 * np.log(residual)
    from scipy.interpolate import CubicSpline

    knots = np.linspace(np.log(residual.min()) - 0.1, np.log(residual.max()) + 0.1, 40)
    terms = prior.log_mass - dof * prior.nodes - np.outer(np.exp(knots), np.exp(-2 * prior.nodes) / 2)
    largest = terms.max(axis=1)
    return CubicSpline(knots, largest + np.log(np.exp((terms.T - largest).clip(-50)).sum(axis=0)))(np.log(residual))


def _shapes(
    problem: Problem, predictor: Array, predictor_variance: Array, sigma: float, shapes: dict[str, float]
) -> dict[str, float]:
    """A step towards the family's own parameters: Newton's, or a search where their posterior may be of any shape.

    The likelihood is averaged over η ± its SD, since residuals of a close fit understate the noise.
    """
    priors = {name: problem.hierarchy.parameters[name] for name in shapes}
    sides = [predictor + sign * np.sqrt(predictor_variance) for sign in (-1, 1)]

    def fits(parameters: Parameters) -> Array:
        return np.mean([problem.log_likelihood(side, {"sigma": sigma, **parameters}) for side in sides], axis=0)

    def of_logs(logs: Array) -> Array:
        points = np.exp(logs.T)[..., None]
        blocks = row_blocks(len(logs), len(predictor), at_least=4)
        return np.concatenate([fits(dict(zip(shapes, points[:, block], strict=True))) for block in blocks])

    if shapes and not problem.family.has_sigma and not any(prior.own for prior in priors.values()):
        peak = Peak(np.log(list(shapes.values())), np.eye(len(shapes))).climbed(Marginal([*priors.values()], of_logs))
        return dict(zip(shapes, np.exp(peak.mode).tolist(), strict=True))
    shapes = dict(shapes)
    for name, prior in priors.items():
        tried = prior.quantile(np.linspace(0, 1, 25) ** 3 * 0.99)
        heights = fits({**shapes, name: np.exp(tried)[:, None]})
        shapes[name] = float(np.exp(prior.moments(np.interp(prior.nodes, tried, heights))[0]))
    return shapes
