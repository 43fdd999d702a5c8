"""The moves of thorough sweeps leave the posterior as it is, and a hard case that they are for converges."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from scipy import special

import bayesfda as bf
from bayesfda.inference.gibbs import gibbs, sparse
from bayesfda.inference.gibbs.collapsed import Collapsed, Stage
from bayesfda.inference.gibbs.gaussian import GaussianBlock
from bayesfda.inference.laplace.pilot import Pilot
from bayesfda.inference.laplace.working import Anchor, Working


class Interrupted(Exception):
    pass


@pytest.fixture
def problem_of(monkeypatch):
    """What a fit would hand to the sampler."""

    def hand_over(problem, *_):
        raise Interrupted(problem)

    def problem(X, y, **options):
        monkeypatch.setattr(gibbs, "sample", hand_over)
        with pytest.raises(Interrupted) as caught:
            bf.FunctionalRegressor(**options).fit(X, y)
        return caught.value.args[0]

    return problem


def enumerated(atoms, outcome, chances, log_scales):
    """The posterior of three bumps' atoms and log scales, with σ = λ = 1."""
    held = np.array(list(product(range(len(chances)), repeat=3)))
    scales = np.array(list(product(log_scales, repeat=3)))
    columns = atoms[held]
    precisions = (columns @ columns.mT)[:, None] + np.exp(-scales)[:, None] * np.eye(3)
    pulls = (columns @ outcome)[:, None, :, None]
    explained = (pulls.mT @ np.linalg.solve(precisions, pulls))[..., 0, 0]
    log_evidence = (explained - np.linalg.slogdet(precisions).logabsdet - scales.sum(axis=1)) / 2
    log_prior = np.log(chances[held]).sum(axis=1)[:, None] - np.log(np.cosh(scales / 2)).sum(axis=1)
    return held, scales, special.softmax(log_evidence + log_prior)


def test_moves_of_neighbouring_bumps_match_enumeration(problem_of, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(12, 1)) + 0.3 * rng.normal(size=(12, 4))
    y = 3 * (X[:, 1] - X[:, 2]) + rng.normal(size=12)
    problem = problem_of(X, y, model=bf.Sparse(3))
    bumps = sparse.Bumps(problem, 0, problem.hierarchy.laws[0])
    bumps.chances = np.array([0.1, 0.2, 0.3, 0.4])
    monkeypatch.setattr(sparse, "WINDOW", 3)  # so that some bumps lie outside it
    weights = rng.uniform(0.5, 2, 12)
    start = bumps._state(log_lambda=0.0, held=np.arange(3), log_scales=np.zeros(3))
    regression = Collapsed(problem, Working(y, weights, 1.0, Anchor()), {0: start})
    states = []
    for _ in range(2400):
        regression = bumps._together(bumps._in_pairs(regression, rng), rng)
        states.append(regression.states[0])

    def centred(values):
        return (values - np.average(values, axis=-1, weights=weights, keepdims=True)) * np.sqrt(weights)

    def summaries(held):
        return np.column_stack([*((held == atom).sum(axis=1) for atom in range(4)), np.ptp(held, axis=1)])

    held, scales, mass = enumerated(centred(bumps.atoms), centred(y), bumps.chances, np.arange(-18.0, 13, 2))
    wanted = np.r_[mass.sum(axis=1) @ summaries(held), mass.sum(axis=0) @ scales.mean(axis=1)]
    drawn = np.column_stack(
        [summaries(np.array([state.held for state in states])), [state.log_scales.mean() for state in states]]
    )
    errors = array_stats.mcse(drawn.reshape(4, 600, -1), chain_axis=0, draw_axis=1)
    assert np.abs((drawn.mean(axis=0) - wanted) / errors).max() < 4


@pytest.mark.slow
@pytest.mark.parametrize("family", ["gaussian", "student_t", "poisson"])
def test_thorough_sweeps_agree_with_quick_ones(problem_of, curves, agree, monkeypatch, family):
    X, signal = curves
    rng = np.random.default_rng(0)
    table = pd.DataFrame(X[:24]).add_prefix("x_").assign(site=np.arange(24) % 6)
    y = rng.poisson(np.exp(1.5 + signal[:24] / 2 + rng.normal(0, 0.3, 6)[table["site"]]))
    problem = problem_of(table, y, terms=[bf.Curve("x_", bf.Sparse(3)), bf.Group("site")], family=family)
    pilot = Pilot.of(problem)
    blocks = [sparse.Bumps(problem, 0, problem.hierarchy.laws[0]), GaussianBlock(problem, 1, pilot.ladders[1])]

    def drawn(stage, n_batches):
        chain = gibbs.Chain(problem, pilot, blocks, rng)
        chain.run(thinning=1, stage=stage)
        trace = gibbs.Trace.joined([chain.run(thinning=1, stage=stage) for _ in range(n_batches)])
        scales = [trace["log_lambdas"], np.log(trace["sigma"])[..., None]][: 1 + problem.family.has_sigma]
        return np.concatenate([trace["predictor"][..., :6], *scales], axis=2).reshape(4, len(trace) // 4, -1)

    quick = drawn(Stage.QUICK, 40)
    if family == "gaussian":  # so that σ has no step but the thorough one
        monkeypatch.setattr(gibbs.Chain, "_move_parameters", lambda _: None)
    agree(drawn(Stage.THOROUGH, 25), quick)


@pytest.mark.slow
def test_sparse_converges_where_most_curves_occur_once():
    X, octane = bf.load_gasoline()
    rng = np.random.default_rng(0)
    rows = np.r_[:60, :12, :12]
    y = (octane.to_numpy() + rng.normal(0, 0.3, 60))[rows] + rng.normal(0, 0.05, len(rows))
    fit = bf.FunctionalRegressor(bf.Sparse(), random_state=0).fit(X.to_numpy()[rows], y)
    assert "shared_curve" in fit.variance_components_.index
    assert fit._fit.posterior.convergence.passed
    assert fit.noise_sd_ == pytest.approx(0.05, rel=0.3)
