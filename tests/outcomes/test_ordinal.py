"""Ordered classes."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import bayesfda as bf
from bayesfda.families import Ordinal
from bayesfda.families.likelihood import Outcomes

OPTIONS = {"model": bf.PSpline(8), "terms": [bf.Curve("x"), "age"], "engine": "laplace", "random_state": 0}
GRADES = ["none", "mild", "moderate", "severe"]


@pytest.fixture(scope="module")
def grades(cohort):
    codes = np.digitize(2 * cohort[1] + np.random.default_rng(0).logistic(size=200), [-1.5, 0, 2])
    return pd.Series(pd.Categorical.from_codes(codes, GRADES, ordered=True), name="grade")


@pytest.fixture(scope="module")
def fit(cohort, grades):
    return bf.FunctionalClassifier(method="ordinal", **OPTIONS).fit(cohort[0], grades)


def test_the_formulas_are_differences_of_the_logistic_cdf():
    family = Ordinal.of(np.arange(5))
    parameters = {"gap_1": 0.5, "gap_2": 2.0, "gap_3": 1.0}
    predictor = np.linspace(-4, 4, 20)
    y = np.arange(20) % 5
    at_most = special.expit(np.array([-np.inf, -0.5, 0, 2, 3, np.inf])[:, None] - predictor)
    chances = np.diff(at_most, axis=0)
    assert np.exp(family.log_density(y, predictor, parameters)) == pytest.approx(chances[y, np.arange(20)])
    assert family.cdf(y, predictor, parameters) == pytest.approx(at_most[y + 1, np.arange(20)])
    assert family.mean(predictor, parameters) == pytest.approx(np.arange(5) @ chances)
    drawn = family.draw(np.full(20_000, predictor[12]), parameters, np.random.default_rng(0))
    assert np.bincount(drawn.astype(int)) / 20_000 == pytest.approx(chances[:, 12], abs=0.01)

    working = family.working(Outcomes(y, 1.0, 1.0), predictor, parameters)
    below, at, above = (family.log_density(y, predictor + step, parameters) for step in (-1e-3, 0, 1e-3))
    assert working.factor * (working.outcome - predictor) == pytest.approx((above - below) / 2e-3, abs=1e-6)
    assert working.factor == pytest.approx((2 * at - above - below) / 1e-6, abs=1e-5)


def test_classes_keep_their_order(cohort, grades, fit):
    table, signal = cohort
    chances = fit.predict_proba(table)
    assert fit.order_.tolist() == GRADES
    assert fit.classes_.tolist() == sorted(GRADES)
    assert chances.sum(axis=1) == pytest.approx(1)
    assert fit.predict(table)[[signal.argmin(), signal.argmax()]].tolist() == ["none", "severe"]
    by_number = bf.FunctionalClassifier(method="ordinal", **OPTIONS).fit(table, 10 * grades.cat.codes)
    assert by_number.predict_proba(table)[:, np.argsort(GRADES)] == pytest.approx(chances)
    with pytest.raises(ValueError, match=r"needs the order of the classes.*ordered=True"):
        bf.FunctionalClassifier(method="ordinal").fit(table, grades.astype(str))


def test_the_cutpoints_and_each_probability_have_intervals(cohort, fit):
    table, signal = cohort
    cutpoints = fit.cutpoints_
    assert cutpoints.index.tolist() == GRADES[1:]
    assert ((cutpoints["lower"] <= [-1.5, 0, 2]) & (cutpoints["upper"] >= [-1.5, 0, 2])).all()
    bounds = fit.predict_interval(table)
    assert bounds.xs("mean", axis=1, level=1)[fit.classes_].to_numpy() == pytest.approx(fit.predict_proba(table))
    severe = pd.Series(special.expit(2 * signal - 2))
    assert severe.between(bounds["severe", "lower"], bounds["severe", "upper"]).mean() > 0.85


def test_held_out_probabilities_are_those_of_refits(cohort, grades, fit):
    table, _ = cohort
    held_out = fit.validate()
    assert held_out.confusion.index.tolist() == GRADES
    assert held_out.log_loss > fit.validate(table, grades).log_loss
    row = int(held_out.predictions["log_density"].argmin())
    refit = bf.FunctionalClassifier(method="ordinal", **OPTIONS).fit(table.drop(row), grades.drop(row))
    assert held_out.probabilities[fit.classes_].iloc[row].to_numpy() == pytest.approx(
        refit.predict_proba(table)[row], abs=0.01
    )


def test_two_ordered_classes_are_logistic_regression(cohort, grades):
    table, _ = cohort
    methods = ("ordinal", "logistic")
    ordinal, logistic = (
        bf.FunctionalClassifier(method=each, **OPTIONS).fit(table, grades > "mild") for each in methods
    )
    assert ordinal.predict_proba(table) == pytest.approx(logistic.predict_proba(table), abs=0.01)
