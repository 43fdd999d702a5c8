"""The test of whether a curve has an effect."""

import numpy as np
import pytest
from scipy import special

import bayesfda as bf
from bayesfda.assessment import association, relevance
from tests.support import fit, simulate, study


def test_the_probability_is_that_of_the_dense_evidence_beside_a_group():
    table = study(10, 3)
    y = np.random.default_rng(0).normal(size=30) + table["subject"] % 3 + table["a_3"]
    record = fit(bf.Ridge(), table, y, terms=[bf.Curve("a_"), "age", bf.Group("subject")], smoothing="reml")._fit
    curve = record.curve("a")
    reduced = relevance.without(record, curve)

    contrasts = np.linalg.svd(np.c_[np.ones(30), table["age"]])[0][:, 2:]
    shared = np.equal.outer(*[table["subject"].to_numpy()] * 2) / np.exp(reduced.posterior.parts.log_lambdas[0, 0])
    whiten = np.linalg.solve(np.linalg.cholesky(contrasts.T @ (np.eye(30) + shared) @ contrasts), contrasts.T)
    left = association.Unexplained(whiten @ table.filter(like="a_").to_numpy(), whiten @ y, 0.0, 28)
    shapes = association.shapes_of(curve, record.training.sample, record.design.fixed)
    log_factors, log_weights = [], []
    for each in association._alternatives(left, shapes):
        for variances in each.variances:
            covariance = np.eye(28) + each.axes * variances @ each.axes.T
            ratio = left.outcome @ np.linalg.solve(covariance, left.outcome) / (left.outcome @ left.outcome)
            log_factors.append(-np.linalg.slogdet(covariance)[1] / 2 - 14 * np.log(ratio))
        log_weights.extend(each.log_weights)
    expected = special.expit(special.logsumexp(np.add(log_factors, log_weights)) - special.logsumexp(log_weights))
    assert 0.01 < expected < 0.9999
    assert relevance.effect_of(record, curve, reduced).probability == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore:Left out 42 rows")
def test_the_corpus_callosum_matters_for_pasat(dti):
    terms = [bf.Curve("cca_", missing="impute"), "sex", bf.Group("subject")]
    found = fit(bf.PSpline(10), dti, dti["pasat"], terms=terms).relevance()
    assert found["matters"]
    assert found["probability"] > 0.99


def test_replicates_are_no_extra_evidence():
    X, _ = simulate(25, 15)
    y, sample = np.random.default_rng(0).normal(size=25), np.arange(25).repeat(3)
    scans = X[sample] + 1e-7 * np.random.default_rng(1).normal(size=(75, 15))
    one, three = fit(None, X, y).relevance(), fit(None, scans, y[sample]).relevance()
    assert three["probability"] == pytest.approx(one["probability"], rel=1e-3)


def test_classes_are_tested_with_their_own_scale():
    X, signal = simulate(80, 10)
    chance = np.random.default_rng(0).random(80)
    classifier = bf.FunctionalClassifier(bf.Ridge(), draws=400, random_state=0)
    real, noise = chance < special.expit(2 * (signal - signal.mean()) / signal.std()), chance < 0.5
    assert [classifier.fit(X, y).relevance()["matters"] for y in (real, noise)] == [True, False]
