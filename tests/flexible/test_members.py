"""Each member's fast algebra, against a dense Gaussian process."""

import numpy as np
import pytest
from scipy import integrate, optimize, stats
from scipy.spatial.distance import cdist

from bayesfda.inference.flexible.adjustment import Adjustment, OtherTerms
from bayesfda.inference.flexible.candidates import candidates, targets
from bayesfda.inference.flexible.features import FeatureMap
from bayesfda.inference.flexible.slope import average_slope
from bayesfda.inference.flexible.spread import HeldOut, PowerScale, Spread
from bayesfda.inference.flexible.stacking import on_simplex
from bayesfda.models.flexible.kernels import ROUGH, SMOOTH
from bayesfda.models.flexible.recipes import Recipe
from bayesfda.models.flexible.views import View
from bayesfda.models.sample import Sample

N_ROWS = 24
N_POINTS = 7
CURVE = slice(5, None)  # after the intercept, a covariate and three levels of a group
VAGUE = 1e7
rng = np.random.default_rng(0)
CURVES = 3 + rng.normal(size=(N_ROWS + 5, N_POINTS))
OTHERS = np.column_stack([np.ones(len(CURVES)), rng.normal(size=len(CURVES)), np.eye(3)[np.arange(len(CURVES)) % 3]])
FEATURES = np.hstack([OTHERS, CURVES])
OUTCOME = (6 + np.sin(CURVES[:, 0]) + CURVES[:, 1] / CURVES[:, 2].clip(1) + rng.normal(0, 0.2, len(CURVES)))[:N_ROWS]
WEIGHTS = rng.uniform(0.5, 2, N_ROWS)
METRIC = rng.normal(size=(N_POINTS, 4))
VIEWS = {"raw": View.raw(N_POINTS), "snv": View.snv("SNV", np.linspace(0, 1, N_POINTS), CURVES)}
OTHER_TERMS = OtherTerms(np.eye(FEATURES.shape[1], 2), 0.7 * np.eye(FEATURES.shape[1], 3, -2))

every_kind = pytest.mark.parametrize(
    "recipe",
    [Recipe("", view, METRIC, kernel) for view in VIEWS.values() for kernel in (None, ROUGH, SMOOTH)],
    ids=lambda recipe: f"{recipe.view.name} {recipe.kernel and recipe.kernel.name}",
)


def fitted(recipe, identity=None, outcome=OUTCOME):
    own = np.arange(N_ROWS)
    identity = own if identity is None else identity
    sample = Sample(FEATURES[:N_ROWS], outcome, WEIGHTS, np.zeros(N_ROWS), identity, own, own, identity)
    adjustment = Adjustment.of(OTHER_TERMS, sample)
    curves = CURVES[:N_ROWS]
    features = FeatureMap.learn(recipe, curves)
    return list(candidates(features, curves, adjustment, targets(adjustment, with_root=True))), adjustment


def kernel_of(member, first, second):
    features = member.features
    first, second = (features.recipe.scores(curves) / features.length for curves in (first, second))
    return first @ second.T if features.recipe.kernel is None else features.recipe.kernel(cdist(first, second))


def prior_covariance(member):
    """Of every row's predictor, in units of σ²."""
    others = VAGUE * OTHERS[:, :2] @ OTHERS[:, :2].T + 0.7**2 * OTHERS[:, 2:] @ OTHERS[:, 2:].T
    return others + kernel_of(member, CURVES, CURVES) / member.strength


def conditioned(covariance, known, asked, noise, outcome):
    gain = np.linalg.solve(covariance[np.ix_(known, known)] + np.diag(noise[known]), covariance[np.ix_(known, asked)]).T
    return gain @ outcome[known], np.diag(covariance[np.ix_(asked, asked)] - gain @ covariance[np.ix_(known, asked)])


@every_kind
def test_predictions_are_those_of_a_dense_gaussian_process(recipe):
    found, adjustment = fitted(recipe)
    new = np.arange(N_ROWS, len(CURVES))
    for candidate, outcome in zip(found, (OUTCOME, np.sqrt(OUTCOME)), strict=True):
        member = candidate.member
        mean, variance = conditioned(prior_covariance(member), np.arange(N_ROWS), new, 1 / WEIGHTS, outcome)
        others = FEATURES[new] @ adjustment.axes
        root, leftover = member.uncertainty(others, CURVES[new])
        own_variance = (np.sum(root**2, axis=1) + leftover) * member.held_out_variance
        np.testing.assert_allclose(member.predictor(others, CURVES[new]), mean, rtol=1e-5)
        np.testing.assert_allclose(own_variance, member.noise_sd**2 * variance, rtol=2e-3)


@every_kind
def test_leaving_out_equals_conditioning_on_the_other_units(recipe):
    identity = np.r_[np.arange(10) // 2, 5 + np.arange(6) // 3, 7 + np.arange(8)]
    (candidate, _), _ = fitted(recipe, identity)
    member = candidate.member
    for unit in np.unique(identity):
        held, rest = np.flatnonzero(identity == unit), np.flatnonzero(identity != unit)
        mean, variance = conditioned(prior_covariance(member), rest, held, 1 / WEIGHTS, OUTCOME)
        own_variance = candidate.relative_variance[held] * member.held_out_variance
        np.testing.assert_allclose(candidate.held_out[held], mean, rtol=1e-5)
        np.testing.assert_allclose(own_variance, member.noise_sd**2 * (variance + 1 / WEIGHTS[held]), rtol=1e-4)


def test_the_evidence_for_the_root_is_on_the_scale_of_y():
    """Far from zero a root is a straight line, so it must neither gain nor lose."""
    (plain, root), _ = fitted(Recipe("", VIEWS["snv"], METRIC, ROUGH), outcome=OUTCOME + 1e5)
    assert root.log_evidence == pytest.approx(plain.log_evidence, abs=1e-3)


@every_kind
def test_the_average_slope_is_that_of_a_dense_gaussian_process(recipe):
    """Differences along each point stand in for the gradients."""
    (candidate, _), adjustment = fitted(recipe)
    member = candidate.member
    step = 2e-3
    shares = np.linspace(0.5, 1.5, N_ROWS) / N_ROWS
    moves = step * np.vstack([np.eye(N_POINTS), -np.eye(N_POINTS)])
    moved = (CURVES[:N_ROWS] + moves[:, None]).reshape(-1, N_POINTS)
    differencing = np.kron(moves.T / (2 * step**2), shares)
    with_rows = differencing @ kernel_of(member, moved, CURVES[:N_ROWS]) / member.strength
    own = differencing @ kernel_of(member, moved, moved) @ differencing.T / member.strength
    gain = np.linalg.solve(prior_covariance(member)[:N_ROWS, :N_ROWS] + np.diag(1 / WEIGHTS), with_rows.T).T
    expected = member.noise_sd**2 * (own - gain @ with_rows.T)

    slope = average_slope(member.features, shares)
    normal = member.posterior(np.zeros((N_POINTS, adjustment.axes.shape[1])), slope.explained)
    root = np.hstack([normal.root, member.prior_sd * slope.unexplained])
    for mean in (normal.mean, slope.at(member.coefficients)):
        np.testing.assert_allclose(mean, gain @ OUTCOME, atol=1e-4 * np.abs(mean).max())
    np.testing.assert_allclose(root @ root.T, expected, atol=5e-3 * expected.max())


def test_stacking_finds_the_least_squared_error_on_the_simplex():
    errors = rng.normal(size=(6, 40)) + rng.normal(size=40) * np.linspace(0.5, 3, 6)[:, None]
    slow = optimize.minimize(
        lambda weights: np.sum((weights @ errors) ** 2),
        np.full(6, 1 / 6),
        bounds=[(0, 1)] * 6,
        constraints={"type": "eq", "fun": lambda weights: weights.sum() - 1},
        tol=1e-12,
    )
    assert (slow.x < 1e-9).any()
    np.testing.assert_allclose(on_simplex(errors), slow.x, atol=1e-5)


@pytest.mark.parametrize("power", [1.0, 0.5, 0.0])
def test_the_spread_is_one_distribution(power):
    outcomes = Spread(PowerScale(power, 0.1), shift=-0.02, scale=0.3, dof=8).of_outcomes(
        np.array([2.0]), np.array([1.5])
    )
    lower, upper = outcomes.quantile(0.1), outcomes.quantile(0.8)
    mass = integrate.quad(lambda value: np.exp(outcomes.log_density(np.array([value]))[0]), lower[0], upper[0])[0]
    assert mass == pytest.approx(0.7)
    np.testing.assert_allclose([outcomes.cdf(lower), outcomes.cdf(upper)], [[0.1], [0.8]])


@pytest.mark.parametrize(("power", "dof"), [(1.0, 30), (0.5, 4), (0.0, 8)])
def test_the_spread_finds_how_errors_grow(power, dof):
    means = np.linspace(2, 30, 3000)
    truth = Spread(PowerScale(power, 0.3), shift=0.0, scale=0.2, dof=dof)
    outcome = truth.outcomes(means, stats.t(dof).rvs(len(means), random_state=1))
    ones = np.ones(len(means))
    found = Spread.fit(HeldOut(outcome, means, ones, ones))
    assert (found.transform.power, found.dof) == (power, dof)
    assert found.scale == pytest.approx(0.2, rel=0.05)
    assert Spread.fit(HeldOut(outcome - 10, means - 10, ones, ones)).transform.power == 1
