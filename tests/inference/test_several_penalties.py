"""The shortcuts for several penalties, against the plain algebra."""

import numpy as np
import pandas as pd
import pytest

import bayesfda as bf
from bayesfda.inference.exact.conditional import Dense, Wide, conditional_of
from tests.support import fit, simulate

TWO_CURVES = [bf.Curve("a_"), bf.Curve("b_")]


def two_curves(first, second):
    return pd.DataFrame(first).add_prefix("a_").join(pd.DataFrame(second).add_prefix("b_"))


@pytest.fixture(scope="module")
def form():
    X, y = simulate(20, 50)
    table = two_curves(X[:, :25], X[:, 25:]).assign(batch=np.arange(20) % 5)
    return fit(bf.Ridge(), table, y, terms=[*TWO_CURVES, bf.Group("batch")], smoothing="reml")._fit.solution.form


@pytest.mark.parametrize("solver", [Dense, Wide])
def test_both_solvers_match_the_normal_equations(form, solver):
    found = solver(form, [0, 0, 0], np.array([[0.5, -2.0, 1.0]]))
    scores = np.hstack([block.left * block.canonical.singular for block in form.blocks([0, 0, 0])])
    inverse = np.linalg.inv(scores.T @ scores + np.diag(found.strengths))
    mean = inverse @ scores.T @ form.outcome
    residual = form.outcome @ (form.outcome - scores @ mean)
    log_evidence = (np.linalg.slogdet(inverse * found.strengths)[1] - form.dof * np.log(residual)) / 2
    rotated = found.rotated(np.eye(len(mean)))
    assert found.means[0] == pytest.approx(mean)
    assert found.residual[0] == pytest.approx(residual)
    assert found.log_evidence[0] == pytest.approx(log_evidence)
    assert found.residual_dof[0] == pytest.approx(form.dof - np.trace(scores @ inverse @ scores.T))
    assert rotated @ rotated.T == pytest.approx(inverse)


def test_the_rows_covariance_is_not_used_where_it_would_swamp_the_noise(form):
    assert type(conditional_of(form, [0, 0, 0], np.zeros((1, 3)))) is Wide
    assert type(conditional_of(form, [0, 0, 0], np.array([[0.0, -25.0, 0.0]]))) is Dense


@pytest.mark.parametrize("noise_sd", [1e-5, 1e-9])
@pytest.mark.parametrize(("n_rows", "n_points"), [(60, 24), (120, 100)])
def test_nearly_noise_free_data_give_two_curves_the_noise_that_the_limit_does(n_rows, n_points, noise_sd):
    """Far below every d², the prior of each log λ is ∝ λ, and r₀/R is Beta((m − p)/2 − 2, p/2 + 2)."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_points)).cumsum(axis=1)
    y = X @ np.sin(np.arange(n_points) / 4) / n_points + noise_sd * rng.normal(size=n_rows)
    fitted = fit(bf.Ridge(), two_curves(*np.hsplit(X, 2)), y, terms=TWO_CURVES)
    (unexplained,) = np.linalg.lstsq(X - X.mean(axis=0), y - y.mean())[1]
    dof = n_rows - 1
    residual = unexplained * (dof - 2) / (dof - n_points - 6)
    assert fitted._fit.posterior.parts.effective_size >= 150
    assert fitted.noise_sd_ == pytest.approx(np.sqrt(residual / dof), rel=0.02)


def test_nearly_noise_free_data_leave_one_curve_as_much_noise_as_least_squares_finds():
    """The curves are well conditioned, so only the residual shows that they must not be squared."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 60))
    y = X @ np.sin(np.arange(60) / 4) + 1e-7 * rng.normal(size=300)
    assert fit(bf.Ridge(), X, y).noise_sd_ == pytest.approx(fit(bf.Flat(), X, y).noise_sd_, rel=0.01)


def test_either_of_two_equal_curves_is_as_likely_to_explain_the_outcome():
    X, y = simulate(60, 16)
    parts = fit(bf.Ridge(), two_curves(X, X), y, terms=TWO_CURVES)._fit.posterior.parts
    lead = parts.log_lambdas[:, 0] - parts.log_lambdas[:, 1]
    assert parts.weights @ (lead > 2) == pytest.approx(parts.weights @ (lead < -2), abs=0.03)
    assert parts.weights @ (lead > 2) > 0.05


def test_the_proposal_suits_two_curves_with_replicate_scans():
    X, y = bf.load_gasoline()
    scans = np.repeat(X.to_numpy()[:, ::8], 2, axis=0) + 3e-4 * np.random.default_rng(0).normal(size=(120, 51))
    fitted = fit(bf.Averaged(), two_curves(scans[:, :25], scans[:, 25:]), np.repeat(y.to_numpy(), 2), terms=TWO_CURVES)
    assert fitted._fit.observed.replicates
    assert fitted._fit.posterior.parts.effective_size >= 150
