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


def test_the_directions_that_are_not_felt_hardly_move_the_evidence():
    X, y = bf.load_gasoline()
    block = fit(bf.Ridge(), X, y)._fit.solution.form.penalties[0].blocks[0]
    log_lambda, log_posterior = block.canonical.scan
    near_peak = log_lambda[log_posterior.argmax()] + np.arange(-1.0, 3.0)
    trimmed = block.leading(block.canonical.n_felt(near_peak[0])).canonical
    assert trimmed.size < block.canonical.size
    assert trimmed.log_evidence(near_peak) == pytest.approx(block.canonical.log_evidence(near_peak), abs=0.2)


def test_nearly_noise_free_data_leave_two_curves_little_noise():
    """Each curve's λ can fall only as far as the other's already has, so the search needs many sweeps."""
    X, _ = simulate(60, 24)
    y = X @ np.sin(np.arange(24) / 4) + 1e-5 * np.random.default_rng(0).normal(size=60)
    fitted = fit(bf.Ridge(), two_curves(X[:, :12], X[:, 12:]), y, terms=TWO_CURVES)
    assert fitted._fit.noise_sd == pytest.approx(1e-5, rel=0.5)


def test_the_proposal_suits_two_curves_with_replicate_scans():
    X, y = bf.load_gasoline()
    scans = np.repeat(X.to_numpy()[:, ::8], 2, axis=0) + 3e-4 * np.random.default_rng(0).normal(size=(120, 51))
    fitted = fit(bf.Averaged(), two_curves(scans[:, :25], scans[:, 25:]), np.repeat(y.to_numpy(), 2), terms=TWO_CURVES)
    assert fitted._fit.observed.replicates
    assert fitted._fit.posterior.parts.effective_size >= 150
