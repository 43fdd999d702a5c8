"""A sampled fit finds its REML point only when a question needs it."""

import pickle

import numpy as np
import pytest

import bayesfda as bf
from bayesfda.inference.laplace.approximation import Approximation


@pytest.fixture
def searches(monkeypatch):
    made = []
    around = Approximation.around
    monkeypatch.setattr(Approximation, "around", lambda *arguments: made.append(1) or around(*arguments))
    return made


def fitted(curves):
    X, signal = curves
    counts = np.random.default_rng(0).poisson(np.exp(1 + signal / 2))
    return bf.FunctionalRegressor(bf.PSpline(8), family="poisson", engine="laplace", random_state=0).fit(X, counts)


def test_it_is_found_once_and_not_for_bands_or_predictions(curves, searches):
    fit = fitted(curves)
    fit.coefficient()
    fit.predict_interval(curves[0])
    assert not searches
    assert fit.frequentist().identical(fit.frequentist())
    assert len(searches) == 1


def test_a_pickle_holds_the_answer_and_not_the_search(curves, searches):
    copy = pickle.loads(pickle.dumps(fitted(curves)))
    assert len(searches) == 1
    assert copy.frequentist().identical(fitted(curves).frequentist())
    assert len(searches) == 2
