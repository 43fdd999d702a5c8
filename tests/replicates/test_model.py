"""Replicate scans in the model: against dense algebra, between engines, and on new samples."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats
from scipy.special import softmax

import bayesfda as bf
from tests.replicates.scans import scanned
from tests.support import simulate

SAMPLE = np.arange(14).repeat(np.arange(14) % 3 + 1)
CURVES, OUTCOME = simulate(14, 20)
X = CURVES[SAMPLE] + 0.1 * np.random.default_rng(0).normal(size=(len(SAMPLE), 20))
y = OUTCOME[SAMPLE]


def fit(model, X, y, replicates=None, **options):
    return bf.FunctionalRegressor(model, random_state=0, **options).fit(X, y, replicates=replicates)


class MeanCurves:
    """Ridge on the samples' mean curves, under the prior precision (λI + WᵀW)/σ², in the n × n form."""

    def __init__(self, strength, outcomes_of, differences_of):
        means = pd.DataFrame(X).groupby(SAMPLE).mean().to_numpy()
        differences = ((X - means[SAMPLE]) / np.sqrt(np.bincount(SAMPLE))[SAMPLE, None])[differences_of[SAMPLE]]
        self.prior = np.linalg.inv(strength * np.eye(20) + differences.T @ differences)
        self.centre, self.level = means[outcomes_of].mean(axis=0), OUTCOME[outcomes_of].mean()
        self.means, outcome = means[outcomes_of] - self.centre, OUTCOME[outcomes_of] - self.level
        self.covariance = np.eye(len(outcome)) + self.means @ self.prior @ self.means.T
        self.dual = np.linalg.solve(self.covariance, outcome)
        self.dof, self.residual = len(outcome) - 1, outcome @ self.dual
        self.log_evidence = -(np.linalg.slogdet(self.covariance)[1] + self.dof * np.log(self.residual)) / 2

    def predictive(self, curve):
        curve = curve - self.centre
        shared = self.means @ self.prior @ curve
        variance = (
            1 + 1 / (self.dof + 1) + curve @ self.prior @ curve - shared @ np.linalg.solve(self.covariance, shared)
        )
        return stats.t(self.dof, self.level + shared @ self.dual, np.sqrt(variance * self.residual / self.dof))


EVERY = np.ones(14, dtype=bool)


def test_evidence_and_predictions_are_those_of_the_mean_curves_under_the_scans_prior():
    table = fit(bf.Ridge(standardize=False), X, y, SAMPLE).criteria().query("1e-3 < index < 1e3")[::10]
    slow = [MeanCurves(strength, EVERY, EVERY).log_evidence for strength in table.index]
    assert np.ptp(table["REML"] / 2 + slow) < 1e-8
    interval = fit(bf.Ridge(standardize=False), X, y, SAMPLE, smoothing=0.3).predict_interval(CURVES[:1] + 0.1)
    expected = MeanCurves(0.3, EVERY, EVERY).predictive(CURVES[0] + 0.1).ppf([0.5, 0.025, 0.975])
    assert interval.iloc[0].to_numpy() == pytest.approx(expected)


@pytest.mark.parametrize("groups", [SAMPLE, SAMPLE // 2], ids=["samples", "pairs"])
def test_leaving_out_equals_a_dense_refit_without_the_scans(groups):
    fitted = fit(bf.Ridge(standardize=False), X, y, SAMPLE)
    parts, row = fitted._fit.posterior.parts, 4
    rest, strengths = ~np.isin(np.arange(14), SAMPLE[groups == groups[row]]), np.exp(parts.log_lambdas[:, 0])
    change = [MeanCurves(s, rest, EVERY).log_evidence - MeanCurves(s, EVERY, EVERY).log_evidence for s in strengths]
    weights = softmax(np.log(parts.weights) + change)
    predicted = [MeanCurves(strength, rest, rest).predictive(X[row]) for strength in strengths]
    scores = fitted.validate(groups=groups).predictions.iloc[row]
    assert "refit" not in fitted.loo(groups).held_out
    assert scores["predicted"] == pytest.approx(weights @ [each.mean() for each in predicted])
    assert scores["log_density"] == pytest.approx(np.log(weights @ [each.pdf(y[row]) for each in predicted]), abs=1e-5)


def test_reml_with_a_group_maximizes_the_dense_evidence():
    batch = np.arange(14) % 4
    outcome = OUTCOME + 3 * np.sin(batch)
    table = pd.DataFrame(X).assign(batch=batch[SAMPLE])
    fitted = fit(
        bf.Ridge(standardize=False),
        table,
        outcome[SAMPLE],
        SAMPLE,
        terms=[bf.Curve(), bf.Group("batch")],
        smoothing="reml",
    )

    def evidence(of_curve, of_batch):
        contrasts = np.linalg.svd(np.ones((14, 1)))[0][:, 1:]
        covariance = MeanCurves(of_curve, EVERY, EVERY).covariance + np.equal.outer(batch, batch) / of_batch
        covariance, values = contrasts.T @ covariance @ contrasts, outcome @ contrasts
        return -np.linalg.slogdet(covariance)[1] - 13 * np.log(values @ np.linalg.solve(covariance, values))

    best = fitted.lambda_.to_numpy()
    assert all(evidence(*best) > evidence(*best * step) for step in 1 + 0.02 * np.r_[np.eye(2), -np.eye(2)])


@pytest.mark.parametrize("model", [None, bf.Ridge(), bf.PSpline(), bf.Spline(), bf.PCR(6), bf.FPLS(6)], ids=str)
def test_scans_without_noise_give_the_fit_of_one_scan(model):
    scans, new = scanned(np.arange(30), noise=1e-9), scanned(np.arange(40, 45), scans=1).X
    one, three = fit(model, scans.X[::3], scans.y[::3]), fit(model, scans.X, scans.y)
    pd.testing.assert_frame_equal(three.predict_interval(new), one.predict_interval(new), atol=2e-3)
    assert three.edf_ == pytest.approx(one.edf_, rel=1e-2)
    assert three.validate().rmse == pytest.approx(one.validate().rmse, rel=1e-2)
    assert three.loo().se == pytest.approx(3 * one.loo().se, rel=2e-2)


@pytest.mark.parametrize("noise", [0, 1e-4, 3e-3])
@pytest.mark.parametrize("form", ["array", "ids", "group"])
def test_new_samples_are_predicted_as_well_as_from_one_scan_and_honestly(noise, form):
    def table(scans):
        return {"array": scans.X.to_numpy(), "ids": scans.labelled, "group": scans.with_column("vial")}[form]

    results = []
    for seed in range(3):
        order = np.random.default_rng(seed).permutation(60)
        train, test = scanned(order[:40], noise, seed=seed), scanned(order[40:], noise, seed=seed + 9)
        fitted = fit(None, table(train), train.y, terms=[bf.Curve(), *[bf.Group("vial")] * (form == "group")])
        scored, single = fitted.validate(table(test), test.y), fit(None, train.X[::3], train.y[::3])
        results.append([scored.rmse / single.validate(test.X, test.y).rmse, scored.coverage])
        assert fitted.validate().rmse == pytest.approx(fitted.validate(groups=train.sample).rmse, rel=0.15)
    ratio, coverage = np.mean(results, axis=0)
    assert ratio <= 1.1
    assert coverage >= 0.9


def test_differences_between_models_are_judged_on_samples():
    scans = scanned(np.arange(30), noise=1e-9)
    three, one = (
        bf.compare({str(model): fit(model, scans.X[::step], scans.y[::step]) for model in (bf.Ridge(), bf.Spline())})
        for step in (1, 3)
    )
    assert three["dse"].to_numpy() == pytest.approx(3 * one["dse"].to_numpy(), rel=2e-2)


def test_chunks_and_a_saved_file_keep_the_replicates(tmp_path):
    scans = scanned(np.arange(40), noise=1e-3, step=10)
    order = np.random.default_rng(0).permutation(120)
    array = xr.DataArray(scans.X.to_numpy()[order], dims=("scan", "t"))
    eager, lazy = (fit(bf.Ridge(), each, scans.y[order]) for each in (array, array.chunk({"scan": 25})))
    lazy.save(tmp_path / "model.nc")
    loaded = bf.load(tmp_path / "model.nc")
    assert "Replicates" in loaded.summary()
    pd.testing.assert_frame_equal(loaded.predict_interval(array), eager.predict_interval(array))
    assert loaded.loo().elpd == pytest.approx(eager.loo().elpd)


@pytest.mark.parametrize("seed", range(2))
def test_a_group_that_differs_only_between_scans_changes_nothing(seed):
    scans = scanned(np.random.default_rng(seed).permutation(60)[:40], seed=seed, step=4)
    table = scans.labelled.assign(day=np.arange(120) % 3)
    plain, grouped = (fit(None, table, scans.y, terms=[bf.Curve(), *more]) for more in ([], [bf.Group("day")]))
    assert grouped.noise_sd_ == pytest.approx(plain.noise_sd_, rel=0.05)
    assert seed or grouped.relevance()["matters"]
