"""Curves without gaps share one matrix of information."""

import numpy as np

import bayesfda as bf
from bayesfda.inputs import refinement


def test_one_matrix_for_all_gives_what_one_for_each_does(monkeypatch):
    rng = np.random.default_rng(0)
    curves = rng.normal(size=(40, 20)).cumsum(axis=1)
    y = curves[:, 10] + rng.normal(size=40)
    noisy = curves + rng.normal(size=curves.shape)
    estimator = bf.FunctionalRegressor(bf.PSpline(8), terms=[bf.Curve(noisy=True)])
    shared = estimator.fit(noisy, y).predict_interval(noisy)

    of = refinement._Evidence.of

    def for_each(*arguments):
        evidence = of(*arguments)
        assert evidence.copies > 1
        return evidence._replace(information=evidence.information.repeat(evidence.copies, axis=0))

    monkeypatch.setattr(refinement._Evidence, "of", for_each)
    np.testing.assert_allclose(estimator.fit(noisy, y).predict_interval(noisy), shared, atol=1e-5)
