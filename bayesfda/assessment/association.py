"""Whether a curve has any effect: the evidence with it, against the evidence without.

The other terms are taken out as the model without the curve fits them, which leaves residuals r that are white noise
if the curve has no effect. Otherwise r has the extra variance σ²v_j along the curve's j-th direction, under one of
the default model's rungs or under a straight ω. With c the coordinates of r on those directions and m its degrees
of freedom,

    Bayes factor = Π (1 + v_j)^(−½) · (1 − Σ c_j² v_j/(1 + v_j) / ‖r‖²)^(−m/2)

averaged over the rungs and over profiles v. The fit's own prior on λ would not do: it expects strong effects, so that
a clear but modest one would count against it.

Under survey weights r is not white. Each c_j is then divided by its design-based SD, and the p-value comes from their
design-based covariance.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from bayesfda.arrays import Array, squared_norms
from bayesfda.chunks import in_memory, is_lazy
from bayesfda.inference.exact.parts import Parts
from bayesfda.inference.form.levels import Levels
from bayesfda.inference.form.mixed_form import MixedForm
from bayesfda.inference.laplace.sandwich import MOST_LEVERAGE
from bayesfda.linalg import Splitter, compress, triangular_factor
from bayesfda.models.averaged import AveragedOnBasis
from bayesfda.models.base import Prior
from bayesfda.models.levelled import beside
from bayesfda.models.sample import Sample, weighted_means
from bayesfda.models.smoothing import Smoothing
from bayesfda.models.term_data import TermData
from bayesfda.terms.curve import LearnedCurve

REACHES = np.array([1, 2, 3, 5, 8, 13, 21, 34])  # a profile spreads over about this many directions,
STRENGTHS = np.array([3, 12, 100])  # with this v on each,
STRENGTH_WEIGHTS = np.array([0.5, 0.35, 0.15])  # and this prior weight
LINE_WEIGHT = 0.7  # of the alternative that ω is a straight line; the rungs share the rest
MOST_DIRECTIONS = 60
SIMULATIONS = 4000
FALSE_ALARMS = 0.045


class Association(NamedTuple):
    probability: float  # that the curve has an effect, from even odds
    p_value: float  # of so high a probability, if it has none

    @property
    def is_clear(self) -> bool:
        return self.probability > 0.5 and self.p_value < FALSE_ALARMS


class Unexplained(NamedTuple):
    """What the other terms leave of a curve's features and of the outcome, on axes that span the features."""

    curves: Array
    outcome: Array
    beyond: float  # the outcome's sum of squares off those axes
    dof: int
    design_root: Array | None = None  # of a survey: rows whose cross-products are the covariance of `outcome`


class Shapes(NamedTuple):
    """What ω may be, if the curve has an effect."""

    ladder: Prior
    lines: Array


class Alternative(NamedTuple):
    """One rung's directions, and its profiles with their log prior weights."""

    axes: Array
    variances: Array  # (profiles, directions)
    log_weights: Array

    def explained(self, coordinates: Array) -> Array:
        """Σ c_j² v_j/(1 + v_j), of shape (outcomes, profiles)."""
        return coordinates**2 @ (self.variances / (1 + self.variances)).T


def residuals(form: MixedForm, point: Parts, working: Sample, curves: Array) -> Unexplained:
    """`form` is the model without the curve, at λ = `point`, and `working` is its Gaussian sample."""
    features = beside(working.features, curves)
    outcome = working.outcome
    weights = working.shared_weights
    is_survey = working.survey_weights is not None
    if is_lazy(features) and (working.has_replicates or is_survey):
        features = in_memory(features, "Testing a curve")
    if working.has_replicates:
        samples = pd.factorize(working.replicates)[0]
        features = weighted_means(features, samples, weights)
        outcome = weighted_means(outcome, samples, weights)
        weights = np.bincount(samples, weights)
    if form.levels:
        rows = Levels.of(features, outcome, weights).rows_at(point.log_lambdas[0, form.n_dense :])
        form = form.without_levels
    elif is_survey:
        rows = np.column_stack([features, outcome]) * np.sqrt(weights)[:, None]
    else:
        rows = compress(features, outcome, weights)
    others, own = np.split(rows, [len(form.flat)], axis=1)

    columns = [others @ form.flat]
    prior_roots = [np.zeros(form.flat.shape[1])]
    for index, penalty in enumerate(form.penalties):
        columns.append(others[:, penalty.columns] @ form.loadings(index, int(point.rungs[0, index]))[0])
        prior_roots.append(np.full(columns[-1].shape[1], np.exp(point.log_lambdas[0, index] / 2)))
    priors = np.diag(np.concatenate(prior_roots))[form.flat.shape[1] :]
    others = np.vstack([np.hstack(columns), priors])
    own = np.pad(own, ((0, len(priors)), (0, 0)))
    if is_survey:
        return _row_by_row(others, own, form.dof)

    factor = triangular_factor(np.asfortranarray(Splitter(others)(own).outside))
    size = min(curves.shape[1], form.dof)
    return Unexplained(factor[:size, :-1], factor[:size, -1], float(np.sum(factor[size:, -1] ** 2)), form.dof)


def _row_by_row(others: Array, own: Array, dof: int) -> Unexplained:
    """`own` is [curves, outcome]. Each row's variance is its own squared residual, corrected for its leverage."""
    fitted_axes = np.linalg.qr(others).Q
    left = own - fitted_axes @ (fitted_axes.T @ own)
    axes, curves = np.linalg.qr(left[:, :-1])
    errors = left[:, -1]
    outcome = errors @ axes
    beyond = float(np.sum((errors - axes @ outcome) ** 2))
    sds = errors / np.sqrt(1 - squared_norms(fitted_axes).clip(0, MOST_LEVERAGE))
    return Unexplained(curves, outcome, beyond, dof, triangular_factor(np.asfortranarray(axes * sds[:, None])))


def shapes_of(curve: LearnedCurve, sample: Sample, fixed: slice) -> Shapes:
    """The same whatever the curve's own model."""
    model = AveragedOnBasis.of(curve.model)
    grid = model.grid_of(curve.basis)
    ladder = model.prior(curve.basis, TermData(sample, fixed, curve.columns), Smoothing())
    return Shapes(ladder, grid.weights[:, None] * np.vander(grid.unit, 2))


def weigh(data: Unexplained, shapes: Shapes, known_scale: bool) -> Association:
    """Counts and classes have σ = 1, or more if the residuals say so. The simulations' seed is fixed."""
    alternatives = _alternatives(data, shapes)
    if not alternatives:
        return Association(0.5, 1.0)
    rng = np.random.default_rng(0)
    noise = rng.standard_normal((SIMULATIONS, len(data.outcome)))
    if data.design_root is None:
        gains = _white_gains(data, alternatives, noise, known_scale, rng)
    else:
        gains = _design_based_gains(data.outcome, data.design_root, alternatives, noise)
    by_rung = [
        special.logsumexp(gain + each.log_weights - np.log1p(each.variances).sum(axis=1) / 2, axis=1)
        for each, gain in zip(alternatives, gains, strict=True)
    ]
    prior_mass = special.logsumexp(np.concatenate([each.log_weights for each in alternatives]))
    log_factors = special.logsumexp(by_rung, axis=0) - prior_mass
    return Association(float(special.expit(log_factors[0])), float(np.mean(log_factors >= log_factors[0])))


def _white_gains(
    data: Unexplained, alternatives: list[Alternative], noise: Array, known_scale: bool, rng: np.random.Generator
) -> Iterator[Array]:
    """The log of the Bayes factor's second part, by profile: for the outcome, and then for each row of `noise`."""
    outcomes = np.vstack([data.outcome, noise])
    beyond = np.r_[data.beyond, 2 * rng.standard_gamma((data.dof - len(data.outcome)) / 2, len(noise))]
    totals = beyond + np.sum(outcomes**2, axis=1)
    for each in alternatives:
        explained = each.explained(outcomes @ each.axes)
        if known_scale:
            yield explained / np.maximum(totals / data.dof, 1)[:, None] / 2
        else:
            yield -data.dof / 2 * np.log1p(-explained / totals[:, None])


def _design_based_gains(outcome: Array, root: Array, alternatives: list[Alternative], noise: Array) -> Iterator[Array]:
    """The same, for an outcome whose covariance is rootᵀ root."""
    outcomes = np.vstack([outcome, noise @ root])
    for each in alternatives:
        sds = np.linalg.norm(root @ each.axes, axis=0)
        yield each.explained(outcomes @ each.axes / sds) / 2


def _alternatives(data: Unexplained, shapes: Shapes) -> list[Alternative]:
    """A rung's profile is v_j = strength · d_j²/(d_j² + d_reach²), and narrower ones weigh more. A line's is level."""
    alternatives = []
    axes, power = _directions(
        data.curves @ shapes.lines, 1e-10 * np.linalg.norm(data.curves) * np.linalg.norm(shapes.lines)
    )
    if len(power):
        alternatives.append(_alternative(axes, np.ones((1, len(power))), np.array([LINE_WEIGHT])))
    atoms = data.curves @ shapes.ladder.dictionary
    for rung in shapes.ladder.rungs:
        columns = atoms[:, rung.atoms] * rung.scales
        axes, power = _directions(columns, 1e-10 * np.linalg.norm(columns))
        if len(reaches := REACHES[: np.searchsorted(REACHES, len(power), side="right")]):
            weights = (1 - LINE_WEIGHT) * rung.weight / reaches / np.sum(1 / reaches)
            alternatives.append(_alternative(axes, power / (power + power[reaches - 1, None]), weights))
    return alternatives


def _directions(columns: Array, rounding: float) -> tuple[Array, Array]:
    """The leading left singular vectors, and their d²."""
    axes, singular, _ = np.linalg.svd(columns, full_matrices=False)
    kept = np.flatnonzero(singular > rounding)[:MOST_DIRECTIONS]
    return axes[:, kept], singular[kept] ** 2


def _alternative(axes: Array, shares: Array, weights: Array) -> Alternative:
    variances = np.concatenate([strength * shares for strength in STRENGTHS])
    return Alternative(axes, variances, np.log(np.outer(STRENGTH_WEIGHTS, weights).ravel()))
