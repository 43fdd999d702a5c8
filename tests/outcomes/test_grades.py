"""Ordered classes as tasters give them: half points, and words."""

import numpy as np
import pandas as pd
import pytest

import bayesfda as bf

OPTIONS = {"model": bf.PSpline(6), "terms": [bf.Curve("x")]}


def ordinal(table, y):
    return bf.FunctionalClassifier(method="ordinal", engine="laplace", draws=200, random_state=0, **OPTIONS).fit(
        table, y
    )


@pytest.fixture(scope="module")
def graded(cohort):
    table, signal = cohort
    return table, np.digitize(signal + np.random.default_rng(0).logistic(size=200), [-1, 1])


def test_half_points_are_grades(graded):
    table, codes = graded
    fit = ordinal(table, 7 + codes / 2)
    assert fit.classes_.tolist() == [7, 7.5, 8]
    assert fit.predict_proba(table) == pytest.approx(ordinal(table, codes).predict_proba(table))
    assert fit.validate().confusion.index.tolist() == [7, 7.5, 8]


def test_measurements_are_not(cohort):
    with pytest.raises(ValueError, match="y is continuous"):
        ordinal(*cohort)


def test_an_ordinal_fit_compares_with_a_discriminant_that_sorts_its_words(graded):
    table, codes = graded
    words = pd.Categorical.from_codes(codes, ["low", "medium", "high"], ordered=True)
    fits = {"ordinal": ordinal(table, words), "discriminant": bf.FunctionalClassifier(**OPTIONS).fit(table, words)}
    assert bf.compare(fits).loc["discriminant", "elpd"] == pytest.approx(fits["discriminant"].loo().elpd)
    with pytest.raises(ValueError, match="different outcomes"):
        bf.compare(fits | {"reversed": ordinal(table, words[::-1])})
