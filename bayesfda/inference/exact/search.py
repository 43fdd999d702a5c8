"""The exact engine: from the mixed form to the parts of its posterior, for any way of treating λ."""

from collections.abc import Callable, Mapping

import numpy as np

from bayesfda.arrays import Array
from bayesfda.inference.exact import one_penalty, several_penalties
from bayesfda.inference.exact.conditional import Parts
from bayesfda.inference.exact.criteria import CRITERIA, Criterion, LambdaChoice
from bayesfda.inference.form.canonical import Canonical
from bayesfda.inference.form.mixed_form import MixedForm
from bayesfda.models.sample import Sample
from bayesfda.models.smoothing import Smoothing
from bayesfda.terms.design import Design

STEP = 0.5  # of log λ, in a search: the criteria can have several minima, but none this narrow
SPARE_DOF = 0.1  # a search stops where this share of the residual degrees of freedom is left


def solve(form: MixedForm, design: Design, sample: Sample, smoothing: Smoothing) -> Parts:
    """A numeric `smoothing` fixes the λ of every curve; the variances of groups are still integrated out."""
    if not form.penalties:
        return Parts.single([], [])
    if smoothing.criterion:
        point = reml_point(form)
        if smoothing.criterion == "reml":
            return point
        return minimize(CRITERIA[smoothing.criterion], form, design, sample, point)
    if smoothing.strength is None:
        return integrate(form, {})
    return integrate(
        form,
        {j: float(np.log(smoothing.strength)) for j, each in enumerate(form.penalties) if each.name in design.smoothed},
    )


def integrate(form: MixedForm, given: Mapping[int, float]) -> Parts:
    """The posterior over the rungs and over every log λ that is not `given`."""
    if len(given) == len(form.penalties):
        return Parts.single([0] * len(given), list(given.values()))
    if len(form.penalties) == 1:
        return one_penalty.integrate(form.penalties[0])
    return several_penalties.integrate(form, given)


def reml_point(form: MixedForm) -> Parts:
    """The most probable rungs, and the λs that maximize their evidence."""
    if not form.penalties:
        return Parts.single([], [])
    if len(form.penalties) == 1:
        (penalty,) = form.penalties
        rung = 0
        if len(penalty.blocks) > 1:
            parts = one_penalty.integrate(penalty)
            rung = int(np.bincount(parts.rungs[:, 0], parts.weights).argmax())
        canonical = penalty.blocks[rung].canonical
        return Parts.single([rung], [_most_evident(canonical, search_range(canonical))])
    search = several_penalties.Search(form, {})
    point = search.parts(search.mode()[None], np.ones(1))
    bounds = []
    for index, rung in enumerate(point.rungs[0]):
        (canonical,) = several_penalties.conditional_canonicals(form, point, index, slice(rung, rung + 1))
        candidates = search_range(canonical)
        point.log_lambdas[0, index] = _most_evident(canonical, candidates)
        bounds.append((candidates[0], candidates[-1] + 6))
    return several_penalties.polish_reml(form, point, bounds)


def search_range(canonical: Canonical) -> Array:
    """Candidates for log λ. They stop short of saturation, where REML and GCV can run to σ = 0."""
    log_lambda = canonical.lattice(STEP)
    wanted = max(1.0, SPARE_DOF * canonical.dof)
    if canonical.dof - len(canonical.singular) >= wanted:
        return log_lambda
    return log_lambda[canonical.residual_dof(canonical.shrinkage(log_lambda)) >= wanted]


def canonical_at(form: MixedForm, point: Parts, index: int) -> Canonical:
    """One penalty's canonical form, given the others at `point`."""
    rung = point.rungs[0, index]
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
