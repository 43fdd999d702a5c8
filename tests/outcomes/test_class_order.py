"""Ordered labels in scikit-learn's tools, which take the order of the alphabet for granted."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import get_scorer, log_loss
from sklearn.model_selection import cross_val_predict

import bayesfda as bf
from tests.support import simulate

ORDER = ["lean", "medium", "fatty"]
X, Y = simulate(150, 8)
GRADES = pd.qcut(pd.Series(Y), 3, ORDER)
CODES = GRADES.cat.codes.to_numpy()


def classifier(**options):
    return bf.FunctionalClassifier(
        bf.Spline(5), **{"method": "ordinal", "engine": "laplace", "draws": 400, "random_state": 0} | options
    )


def test_scorers_agree_with_a_fit_on_numbers(tmp_path):
    by_number = classifier().fit(X, CODES)
    classifier(order=ORDER).fit(X, GRADES.astype(str)).save(tmp_path / "model.nc")
    for fit in (classifier().fit(X, GRADES), bf.load(tmp_path / "model.nc")):
        assert fit.order_.tolist() == ORDER
        assert fit.score(X, GRADES) == by_number.score(X, CODES) == fit.validate(X, GRADES).accuracy
        for scorer in map(get_scorer, ["neg_log_loss", "roc_auc_ovr", "accuracy"]):
            assert scorer(fit, X, GRADES) == pytest.approx(scorer(by_number, X, CODES))


def test_cross_val_predict_keeps_a_given_order():
    chances = cross_val_predict(classifier(order=ORDER), X, GRADES, cv=2, method="predict_proba")
    by_number = cross_val_predict(classifier(), X, CODES, cv=2, method="predict_proba")
    assert_allclose(chances, by_number[:, np.argsort(ORDER)])
    assert log_loss(GRADES, chances) < 0.6


def test_labels_that_were_numbered_by_the_alphabet_are_refused():
    with pytest.raises(ValueError, match=r"not in order: the curves put them as (1, 2, 0|0, 2, 1).*order="):
        cross_val_predict(classifier(), X, GRADES, cv=2, method="predict_proba")
    alphabetical = np.unique(GRADES, return_inverse=True)[1]
    assert classifier(order=[0, 1, 2]).fit(X, alphabetical).order_.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"order": ORDER[:2]}, "but y has the classes"),
        ({"order": [*ORDER, "lean"]}, "each class once"),
        ({"order": set(ORDER)}, "each class once"),
        ({"order": ORDER, "method": "auto"}, "order does not apply"),
    ],
)
def test_a_bad_order_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        classifier(**options).fit(X, GRADES)
