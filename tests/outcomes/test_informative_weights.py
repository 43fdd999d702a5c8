"""Weights that follow the outcome: a survey's in `relevance()`, and those that balance classes."""

import numpy as np
import pytest
from sklearn.utils.class_weight import compute_sample_weight

import bayesfda as bf
from bayesfda.assessment import association, relevance
from examples.benchmarks.outcomes import study_table

OPTIONS = {"model": bf.PSpline(6), "terms": [bf.Curve("x"), "age"], "engine": "laplace", "draws": 200}


def surveyed(seed, effect):
    """Extreme outcomes are seldom sampled, so they have both the largest weights and the largest residuals."""
    rng = np.random.default_rng(seed)
    table, signal = study_table(rng, 1500)
    y = effect * signal + rng.normal(size=1500)
    chances = 0.5 * np.exp(-np.abs(y).clip(0, 2.5))
    rows = rng.random(1500) < chances
    estimator = bf.FunctionalRegressor(weighting="survey", random_state=0, **OPTIONS)
    return estimator.fit(table[rows], y[rows], 1 / chances[rows])


def p_value(fit):
    curve = fit.curve(None)
    return relevance.effect_of(fit, curve, relevance.without(fit, curve)).p_value


def test_a_survey_finds_no_effect_in_noise():
    p_values = np.array([p_value(surveyed(seed, effect=0)._fit) for seed in range(12)])
    assert p_values.min() > 0.05 / 12
    assert 0.25 < p_values.mean() < 0.7


def test_a_survey_finds_a_real_effect():
    assert surveyed(0, effect=1).relevance()["matters"]


def test_the_design_based_variance_is_that_of_the_score():
    rng = np.random.default_rng(0)
    others = rng.normal(size=(40, 3))
    own = rng.normal(size=(40, 5))
    hat = others @ np.linalg.pinv(others)
    curves, errors = np.split(own - hat @ own, [4], axis=1)
    left = association._row_by_row(others, own, dof=37)
    root = left.design_root @ left.curves
    assert left.outcome @ left.curves == pytest.approx(errors[:, 0] @ curves)
    assert root.T @ root == pytest.approx(curves.T * (errors[:, 0] ** 2 / (1 - hat.diagonal())) @ curves)


@pytest.mark.parametrize(("method", "cuts"), [("logistic", [2]), ("ordinal", [1, 2.5])])
def test_weights_that_balance_the_classes_have_a_design_based_spread(cohort, method, cuts):
    table, signal = cohort
    y = np.digitize(signal + np.random.default_rng(0).logistic(size=200), cuts)
    weights = compute_sample_weight("balanced", y)

    def fitted(weighting):
        return bf.FunctionalClassifier(method=method, weighting=weighting, random_state=0, **OPTIONS).fit(
            table, y, weights
        )

    fit = fitted("auto")
    assert fit.get_params()["weighting"] == "auto"
    assert fit.fixed_effects_.equals(fitted("survey").fixed_effects_)
    assert fit.fixed_effects_.loc["age", "sd"] > 1.2 * fitted("frequency").fixed_effects_.loc["age", "sd"]
