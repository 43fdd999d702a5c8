"""The exact engine: from the mixed form to the parts of its posterior, for any way of treating λ."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from bayesfda.arrays import Array
from bayesfda.inference.exact import importance, level_integral, level_search, one_penalty, several_penalties
from bayesfda.inference.exact.criteria import CRITERIA, Criterion, LambdaChoice
from bayesfda.inference.exact.level_mixture import LevelMixture
from bayesfda.inference.exact.mixture import Mixture
from bayesfda.inference.exact.parts import Parts
from bayesfda.inference.form.canonical import Canonical
from bayesfda.inference.form.mixed_form import MixedForm
from bayesfda.models.sample import Sample
from bayesfda.models.smoothing import Smoothing
from bayesfda.terms.design import Design

STEP = 0.5  # of log λ, in a search: the criteria can have several minima, but none this narrow
SPARE_DOF = 0.1  # a search stops where this share of the residual degrees of freedom is left


def posterior(form: MixedForm, design: Design, sample: Sample, smoothing: Smoothing) -> Mixture:
    """Of the criteria, only REML serves a form with levels."""
    if not form.levels:
        return Mixture.of(form, solve(form, design, sample, smoothing))
    if smoothing.criterion:
        return LevelMixture.of(form, reml_point(form))
    given = given_log_lambdas(form, design, smoothing)
    integral = level_integral.integrate(form, given, reml_point(form.without_levels), partial(integrate, given=given))
    return LevelMixture.of(form, integral.parts, integral.draws)


def solve(form: MixedForm, design: Design, sample: Sample, smoothing: Smoothing) -> Parts:
    """A numeric `smoothing` fixes the λ of every curve; the variances of groups are still integrated out."""
    if not form.penalties:
        return Parts.single([], [])
    if smoothing.criterion:
        point = reml_point(form)
        if smoothing.criterion == "reml":
            return point
        return minimize(CRITERIA[smoothing.criterion], form, design, sample, point)
    return integrate(form, given_log_lambdas(form, design, smoothing))


def given_log_lambdas(form: MixedForm, design: Design, smoothing: Smoothing) -> dict[int, float]:
    """By the place of each penalty that a numeric `smoothing` fixes."""
    if smoothing.strength is None:
        return {}
    return {
        j: float(np.log(smoothing.strength)) for j, each in enumerate(form.penalties) if each.name in design.smoothed
    }


def integrate(form: MixedForm, given: Mapping[int, float]) -> Parts:
    """The posterior over the rungs and over every log λ that is not `given`."""
    if len(given) == len(form.penalties):
        return Parts.single([0] * len(given), list(given.values()))
    if len(form.penalties) == 1:
        return one_penalty.integrate(form.penalties[0])
    return importance.integrate(form, given)


def reml_point(form: MixedForm) -> Parts:
    """The most probable rungs, and the λs that maximize their evidence."""
    if not form.penalties:
        return Parts.single([], [])
    if form.levels:
        return level_search.reml_point(form, reml_point, _nearest_peak)
    if len(form.penalties) == 1:
        (penalty,) = form.penalties
        rung = 0
        if len(penalty.blocks) > 1:
            parts = one_penalty.integrate(penalty)
            rung = int(np.bincount(parts.rungs[:, 0], parts.weights).argmax())
        canonical = penalty.blocks[rung].canonical
        return Parts.single([rung], [_most_evident(canonical, search_range(canonical))])
    search = several_penalties.Search(form, {})
    point = search.point(search.mode())
    bounds = []
    for index, rung in enumerate(point.rungs[0]):
        (canonical,) = several_penalties.conditional_canonicals(form, point, index, slice(rung, rung + 1))
        candidates = search_range(canonical)
        point.log_lambdas[0, index] = _most_evident(canonical, candidates)
        bounds.append((candidates[0], candidates[-1] + 6))
    return several_penalties.polish_reml(form, point, bounds)


def _nearest_peak(point: Parts, form: MixedForm) -> Parts:
    """Of the evidence, on the rungs of `point`."""
    canonicals = [block.canonical for block in form.blocks(point.rungs[0])]
    if len(canonicals) <= 1:
        return Parts.single(point.rungs[0], [_most_evident(each, search_range(each)) for each in canonicals])
    bounds = [(each.wide_lattice(STEP)[0], each.limits[1] + 6) for each in canonicals]
    return several_penalties.polish_reml(form, point, bounds)


def profile_interval(form: MixedForm, point: Parts, index: int, drop: float) -> Array:
    """The λs at which the evidence is `drop` below its peak. An end is 0 or ∞ if the evidence levels off first."""
    if index >= form.n_dense:
        return level_search.profile_interval(form, point, index, drop)
    canonical = canonical_at(form, point, index)
    log_lambda = canonical.lattice(0.02)
    evidence = canonical.log_evidence(log_lambda)
    inside = np.flatnonzero(evidence > evidence.max() - drop)
    return np.r_[0, np.exp(log_lambda[1:-1]), np.inf][inside[[0, -1]]]


def search_range(canonical: Canonical) -> Array:
    """Candidates for log λ. They stop short of saturation, where REML and GCV can run to σ = 0."""
    log_lambda = canonical.lattice(STEP)
    wanted = max(1.0, SPARE_DOF * canonical.dof)
    if canonical.dof - len(canonical.singular) >= wanted:
        return log_lambda
    return log_lambda[canonical.residual_dof(canonical.shrinkage(log_lambda)) >= wanted]


def canonical_at(form: MixedForm, point: Parts, index: int) -> Canonical:
    """One penalty's canonical form, given the others at `point`. That of an eliminated one has only λ's range."""
    rung = point.rungs[0, index]
    if index >= form.n_dense:
        return form.penalties[index].blocks[rung].canonical
    if form.levels:
        (node,) = point.nodes(form)
        return canonical_at(node.whitened.form, node.parts, index)
    if len(form.penalties) == 1:
        return form.penalties[0].blocks[rung].canonical
    return several_penalties.conditional_canonicals(form, point, index, slice(rung, rung + 1))[0]


def along(point: Parts, index: int, log_lambda: Array) -> Parts:
    """`point` with one penalty's log λ running over these values."""
    log_lambdas = np.repeat(point.log_lambdas, len(log_lambda), axis=0)
    log_lambdas[:, index] = log_lambda
    return Parts(np.repeat(point.rungs, len(log_lambda), axis=0), log_lambdas, np.ones(len(log_lambda)))


def minimize(criterion: Criterion, form: MixedForm, design: Design, sample: Sample, pilot: Parts) -> Parts:
    """Minimize over each penalty's λ in turn."""
    choices = [LambdaChoice(form, design, sample, pilot, index) for index in range(len(form.penalties))]
    point = pilot
    for choice in choices * (1 if len(choices) == 1 else 3):

        def score(log_lambda: Array, choice: LambdaChoice = choice, point: Parts = point) -> Array:
            parts = along(point, choice.index, log_lambda)
            return np.concatenate([criterion(at, choice) for _, at in parts.solved(form)])

        best = _argmin(score, search_range(canonical_at(form, point, choice.index)))
        point = along(point, choice.index, np.array([best]))
    return point


def _most_evident(canonical: Canonical, candidates: Array) -> float:
    return _argmin(lambda log_lambda: -canonical.log_evidence(log_lambda), candidates)


def _argmin(score: Callable[[Array], Array], points: Array) -> float:
    """Search all the points, zoom in on the best three times, and finish with a parabola."""
    for zoom in range(4):
        values = score(points)
        best = int(values.argmin())
        if zoom == 0 and best in (0, len(points) - 1):
            return float(points[best])
        best = min(max(best, 1), len(points) - 2)
        centre = points[best]
        step = points[1] - points[0]
        points = centre + step / 8 * np.arange(-8, 9)
    before, at, after = values[best - 1 : best + 2]
    curvature = before - 2 * at + after
    return float(centre + step * (min(max((before - after) / (2 * curvature), -1), 1) if curvature > 0 else 0))
