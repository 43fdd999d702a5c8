"""Replicate scans under the samplers."""

import numpy as np
import pytest

import bayesfda as bf

SAMPLE = np.arange(30).repeat(3)
OPTIONS = {"draws": 2000, "random_state": 0}


def scans(curves, noise):
    return curves[0][SAMPLE] + noise * np.random.default_rng(0).normal(size=(90, 12))


def posterior(fit, name):
    return fit.to_arviz()["posterior"][name]


def test_nuts_agrees_with_the_exact_engine(curves, agree):
    y = (curves[1] + np.random.default_rng(1).normal(0, 0.5, 60))[SAMPLE]
    sampled, exact = (
        bf.FunctionalRegressor(bf.Ridge(), engine=engine, **OPTIONS).fit(scans(curves, 0.5), y, replicates=SAMPLE)
        for engine in ("pymc", "exact")
    )
    for name in ("omega", "sigma", "log_lambda"):
        agree(posterior(sampled, name), posterior(exact, name))
    assert sampled.validate().rmse == pytest.approx(exact.validate().rmse, rel=0.05)
    assert {"replicate_shares", "scatter"} <= {each.name for each in exact.to_pymc().potentials}


@pytest.mark.filterwarnings("ignore:The chains have not converged")
@pytest.mark.parametrize(
    ("model", "family"),
    [(bf.Ridge(), "student_t"), (bf.Ridge(), "poisson"), (bf.Ridge(), "classes"), (bf.Sparse(2), "student_t")],
    ids=str,
)
def test_three_like_scans_say_no_more_than_one(curves, agree, model, family):
    rng, signal = np.random.default_rng(1), curves[1][:30]
    noisy = signal + rng.normal(0, 0.5, 30)
    y = {"student_t": noisy, "poisson": rng.poisson(np.exp(1 + signal / 2)), "classes": noisy > 0}[family]

    def fitted(X, y, replicates):
        if family == "classes":
            return bf.FunctionalClassifier(model, **OPTIONS).fit(X, y, replicates=replicates)
        return bf.FunctionalRegressor(model, family=family, **OPTIONS).fit(X, y, replicates=replicates)

    three, one = fitted(scans(curves, 1e-6), y[SAMPLE], None), fitted(curves[0][:30], y, False)
    agree(posterior(three, "omega"), posterior(one, "omega"))
    assert "30 samples" in three.summary()


@pytest.mark.filterwarnings("ignore:The chains have not converged")
@pytest.mark.slow
def test_heavy_tails_do_not_fit_the_noise_between_scans(tecator):
    X, y = (np.asarray(each)[:70] for each in tecator)
    sample = np.tile(np.arange(70), 2)
    noisy = X[sample] + np.random.default_rng(0).normal(0, 1e-3, (140, 100))
    estimator = bf.FunctionalRegressor(bf.PSpline(), family="student_t", **OPTIONS)
    one_scan = estimator.fit(noisy[:70], y).edf_
    assert estimator.fit(noisy, y[sample]).edf_ == pytest.approx(one_scan, rel=0.25)


def test_classes_of_pure_noise_are_not_predicted_from_their_other_scans():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 60))[SAMPLE] + 1e-3 * rng.normal(size=(90, 60))
    validation = bf.FunctionalClassifier(bf.Ridge(), **OPTIONS).fit(X, (np.arange(30) % 2)[SAMPLE]).validate()
    assert "sample" in validation.held_out
    assert validation.rmse > 0.47
