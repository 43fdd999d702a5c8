"""The exact engine: from the mixed form to the parts of its posterior, for any way of treating λ."""

from collections.abc import Callable, Mapping

import numpy as np

from bayesfda.arrays import Array
from bayesfda.engines import one_penalty, several_penalties
from bayesfda.engines.conditional import Parts
from bayesfda.engines.criteria import CRITERIA, Criterion, Question
from bayesfda.engines.mixed_form import MixedForm
from bayesfda.engines.spectrum import Spectrum
from bayesfda.models.base import Smoothing
from bayesfda.models.design import Design
from bayesfda.models.sample import Sample

STEP = 0.5  # of log λ, in a search: the criteria can have several minima, but none this narrow
SPARE_DOF = 0.1  # a search stops where this share of the residual degrees of freedom is left


def solve(form: MixedForm, design: Design, sample: Sample, smoothing: Smoothing) -> Parts:
    """A numeric `smoothing` fixes the λ of every curve; the variances of groups are still integrated out."""
    if not form.penalties:
        return Parts.single([], [])
    if isinstance(smoothing, str) and smoothing != "bayes":
        point = reml_point(form)
        return point if smoothing == "reml" else minimize(CRITERIA[smoothing], form, design, sample, point)
    curves = {term.name for term in design.curves if not isinstance(smoothing, str)}
    given = {j: float(np.log(smoothing)) for j, penalty in enumerate(form.penalties) if penalty.name in curves}
    return integrate(form, given)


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
        (penalty,), rung = form.penalties, 0
        if len(penalty.blocks) > 1:
            parts = one_penalty.integrate(penalty)
            rung = int(np.bincount(parts.rungs[:, 0], parts.weights).argmax())
        spectrum = penalty.blocks[rung].spectrum
        return Parts.single([rung], [_most_evident(spectrum, search_range(spectrum))])
    search = several_penalties.Search(form, {})
    point = search.parts(search.mode()[None], np.ones(1))
    bounds = []
    for index, rung in enumerate(point.rungs[0]):
        (spectrum,) = several_penalties.conditional_spectra(form, point, index, slice(rung, rung + 1))
        candidates = search_range(spectrum)
        point.log_lambdas[0, index] = _most_evident(spectrum, candidates)
        bounds.append((candidates[0], candidates[-1] + 6))
    return several_penalties.polish_reml(form, point, bounds)


def search_range(spectrum: Spectrum) -> Array:
    """Candidates for log λ. They stop short of saturation, where REML and GCV can run to σ = 0."""
    log_lambda = spectrum.lattice(STEP)
    wanted = max(1.0, SPARE_DOF * spectrum.dof)
    if spectrum.dof - len(spectrum.singular) >= wanted:
        return log_lambda
    return log_lambda[spectrum.residual_dof(spectrum.shrinkage(log_lambda)) >= wanted]


def spectrum_at(form: MixedForm, point: Parts, index: int) -> Spectrum:
    """One penalty's spectrum, given the others at `point`."""
    rung = point.rungs[0, index]
    if len(form.penalties) == 1:
        return form.penalties[0].blocks[rung].spectrum
    return several_penalties.conditional_spectra(form, point, index, slice(rung, rung + 1))[0]


def along(point: Parts, index: int, log_lambda: Array) -> Parts:
    """`point` with one penalty's log λ running over these values."""
    log_lambdas = np.repeat(point.log_lambdas, len(log_lambda), axis=0)
    log_lambdas[:, index] = log_lambda
    return Parts(np.repeat(point.rungs, len(log_lambda), axis=0), log_lambdas, np.ones(len(log_lambda)))


def minimize(criterion: Criterion, form: MixedForm, design: Design, sample: Sample, pilot: Parts) -> Parts:
    """Minimize over each penalty's λ in turn."""
    questions = [Question(form, design, sample, pilot, index) for index in range(len(form.penalties))]
    point = pilot
    for question in questions * (1 if len(questions) == 1 else 3):

        def score(log_lambda: Array, question: Question = question, point: Parts = point) -> Array:
            parts = along(point, question.index, log_lambda)
            return np.concatenate([criterion(at, question) for _, at in parts.solved(form)])

        best = _argmin(score, search_range(spectrum_at(form, point, question.index)))
        point = along(point, question.index, np.array([best]))
    return point


def _most_evident(spectrum: Spectrum, candidates: Array) -> float:
    return _argmin(lambda log_lambda: -spectrum.log_evidence(log_lambda), candidates)


def _argmin(score: Callable[[Array], Array], points: Array) -> float:
    """Search all the points, zoom in on the best three times, and finish with a parabola."""
    for zoom in range(4):
        values = score(points)
        best = int(values.argmin())
        if zoom == 0 and best in (0, len(points) - 1):
            return float(points[best])
        best = min(max(best, 1), len(points) - 2)
        centre, step = points[best], points[1] - points[0]
        points = centre + step / 8 * np.arange(-8, 9)
    before, at, after = values[best - 1 : best + 2]
    curvature = before - 2 * at + after
    return float(centre + step * (min(max((before - after) / (2 * curvature), -1), 1) if curvature > 0 else 0))
