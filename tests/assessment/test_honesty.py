"""Held-out scores and intervals must not flatter any model. Seeded simulations, with margins for their own noise."""

import numpy as np
import pytest

import bayesfda as bf
from tests.support import fit, simulate, study

MODELS = [
    (None, "bayes"),
    (bf.Ridge(), "bayes"),
    (bf.Ridge(), "gcv"),
    (bf.Spline(), "bayes"),
    (bf.PSpline(), "bayes"),
    (bf.PSpline(), "loo"),
    (bf.PCR(10), "bayes"),
    (bf.PLS(10), "bayes"),
    (bf.PLS(), "bayes"),
    (bf.FPCR(10), "reml"),
    (bf.FPCR(8, smooth="components"), "gcv"),
    (bf.FPLS(10), "bayes"),
    (bf.FPLS(6, smooth="components"), "gcv"),
]
every_model = pytest.mark.parametrize(("model", "smoothing"), MODELS, ids=str)


@every_model
def test_no_model_predicts_pure_noise(gasoline, model, smoothing):
    noise = np.random.default_rng(0).normal(size=(5, 60))
    ratios = [fit(model, gasoline[0], y, smoothing=smoothing).validate().rmse / y.std(ddof=1) for y in noise]
    assert np.mean(ratios) >= 0.95


@every_model
@pytest.mark.slow
def test_prediction_intervals_cover(model, smoothing):
    samples = [simulate(340, 80, seed) for seed in range(30)]
    coverage = [fit(model, X[:40], y[:40], smoothing=smoothing).validate(X[40:], y[40:]).coverage for X, y in samples]
    assert 0.92 <= np.mean(coverage) <= 0.985


def test_intervals_cover_with_a_fifth_of_the_points_missing():
    covered = []
    for seed in range(6):
        X, y = simulate(450, 30, seed, noise=0.05)
        gappy = np.where(np.random.default_rng(seed).random(X.shape) < 0.2, np.nan, X)
        fitted = fit(None, gappy[:150], y[:150], terms=[bf.Curve(missing="impute")])
        covered.append([fitted.validate(curves[150:], y[150:]).coverage for curves in (gappy, X)])
    assert np.mean(covered, axis=0) == pytest.approx(0.95, abs=0.02)


@pytest.mark.slow
def test_a_curve_with_no_effect_is_rarely_said_to_matter():
    X, signal = simulate(50, 30)
    noise = np.random.default_rng(0).normal(size=(100, 50))
    assert np.mean([fit(None, X, y).relevance()["matters"] for y in noise]) <= 0.05
    assert fit(None, X, signal).relevance()["matters"]


def test_relevance_tells_two_curves_apart():
    table = study(25, 3)
    table[[f"c_{t}" for t in range(8)]] = simulate(75, 8, seed=9)[0]
    terms = [bf.Curve("a_"), bf.Curve("b_"), bf.Curve("c_"), "age", "sex", bf.Group("subject")]
    fitted = fit(bf.Ridge(), table, table["y"], terms=terms)
    assert [fitted.relevance(name)["matters"] for name in "ac"] == [True, False]


def test_the_default_sees_past_a_large_baseline_in_a_small_set():
    rng, t = np.random.default_rng(0), np.linspace(0, 1, 120)
    amounts = rng.normal(size=(120, 3))
    peaks = np.exp(-0.5 * ((t - np.array([[0.3], [0.36], [0.7]])) / 0.04) ** 2)
    X = 0.01 * amounts @ peaks + rng.normal(size=(120, 5)) @ np.cos(np.outer(np.arange(5), np.pi * t))
    X += 3e-4 * rng.normal(size=X.shape)
    assert fit(None, X[:16], amounts[:16, 0]).validate(X[16:], amounts[16:, 0]).r2 > 0.95
