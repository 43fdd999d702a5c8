"""The exact engine's shortcuts against the normal equations and brute-force integration."""

import numpy as np
import pytest

import bayesfda as bf
from bayesfda.inference.exact import search
from bayesfda.inference.form.canonical import Block
from tests.support import DensePart, DensePosterior, dense, dense_priors, fit, simulate, study

LOG_LAMBDAS = np.arange(-18, 20, 0.4)
CASES = {
    "ridge, n < p": (bf.Ridge(), 15, 40),
    "ridge, n > p": (bf.Ridge(standardize=False), 60, 10),
    "spline, n < p": (bf.PSpline(25), 14, 40),
    "spline, n > p": (bf.PSpline(8, penalty="derivative"), 50, 20),
    "averaged, n < p": (bf.Averaged(), 12, 16),
    "averaged, n > p": (bf.Averaged(), 40, 12),
}


@pytest.fixture(params=CASES, scope="module")
def case(request):
    model, n, p = CASES[request.param]
    X, y = simulate(n + 5, p)
    weights = np.random.default_rng(1).uniform(0.5, 2, n)
    fitted = fit(model, X[:n], y[:n], weights)
    priors, features = dense_priors(fitted, LOG_LAMBDAS), fitted._fit.training.sample.features
    return fitted, priors, DensePosterior.of(priors, features, y[:n], weights), X[n:], y[n:]


def test_evidence(case):
    fitted, _, slow, *_ = case
    form = fitted._fit.solution.form
    canonicals = [block.canonical for block in form.penalties[0].blocks]
    fast = np.concatenate([canonical.log_evidence(LOG_LAMBDAS) for canonical in canonicals])
    assert np.ptp(fast - [part.log_evidence for part in slow.parts]) < 1e-3
    assert fitted.edf_ == pytest.approx(slow.weights @ [part.edf for part in slow.parts], rel=1e-4)


def test_moments_and_bands_of_omega(case):
    fitted, _, slow, *_ = case
    design, bands = fitted._fit.design, fitted.coefficient(prob=0.9)
    mean, sd, below, _ = slow.summary(dense(design.omega_rows(design.curves[0])), bands["lower"].to_numpy())
    assert np.abs((bands["mean"] - mean) / sd).max() < 1e-4
    assert bands["sd"].to_numpy() == pytest.approx(sd, rel=1e-3)
    assert below == pytest.approx(0.05, abs=1e-4)


def test_predictive_distribution(case):
    fitted, _, slow, X, y = case
    rows = fitted._new(X).rows()
    mean, _, pit, log_density = slow.summary(rows.features, y, rows.noise)
    scored = fitted.validate(X, y).predictions
    assert fitted.predict(X) == pytest.approx(mean, rel=1e-5)
    assert scored["pit"].to_numpy() == pytest.approx(pit, abs=1e-4)
    assert scored["log_density"].to_numpy() == pytest.approx(log_density, abs=1e-3)
    for kind, noise in (("outcome", rows.noise), ("mean", 0)):
        upper = fitted.predict_interval(X, kind=kind)["upper"].to_numpy()
        assert slow.summary(rows.features, upper, noise)[2] == pytest.approx(0.975, abs=1e-4)


@pytest.mark.parametrize("size", [1, 3])
def test_leaving_out_equals_refitting(case, size):
    fitted, priors, *_ = case
    sample = fitted._fit.training.sample
    groups = np.arange(len(sample)) // size
    result = fitted.validate(groups=groups).predictions
    held = groups == 2
    slow = DensePosterior.of(priors, sample.features[~held], sample.outcome[~held], sample.weights[~held])
    mean, _, pit, log_density = slow.summary(sample.features[held], sample.outcome[held], 1 / sample.weights[held])
    assert "refit" not in fitted.loo(groups).held_out
    assert result["predicted"][held].to_numpy() == pytest.approx(mean, rel=1e-4)
    assert result["pit"][held].to_numpy() == pytest.approx(pit, abs=1e-3)
    assert result["log_density"][held].to_numpy() == pytest.approx(log_density, abs=2e-3)


def test_draws_have_the_posterior_moments(case):
    fitted = case[0]
    bands, omega = fitted.coefficient(), fitted.to_arviz()["posterior"]["omega"].stack(sample=("chain", "draw"))
    count = omega.sizes["sample"]
    assert np.abs((omega.mean("sample") - bands["mean"]) / bands["sd"] * np.sqrt(count)).max() < 4
    assert np.abs((omega < bands["lower"]).mean("sample") - 0.025).max() < 4.5 * np.sqrt(0.025 * 0.975 / count)
    inside = ((bands["simultaneous_lower"] <= omega) & (omega <= bands["simultaneous_upper"])).all("t").mean()
    assert abs(inside - 0.95) < 4 * np.sqrt(0.95 * 0.05 * (1 / count + 1 / 2000))


def test_a_gross_outlier_is_scored_by_a_model_that_never_saw_it():
    X, y = simulate(80, 20, noise=0.01)
    y[7] += 1000 * y.std()
    scored = fit(bf.Ridge(), X, y).validate().predictions.iloc[7]
    without = fit(bf.Ridge(), np.delete(X, 7, axis=0), np.delete(y, 7))
    assert scored["predicted"] == pytest.approx(without.predict(X[[7]])[0], rel=1e-6)


@pytest.mark.parametrize("shape", [(70, 120), (150, 60)])
def test_the_quick_decomposition_matches_the_svd(shape):
    X, y = simulate(*shape)
    quick, exact_ = (method(X, y, len(y)).canonical for method in (Block.quickly, Block.by_svd))
    assert not np.array_equal(quick.singular, exact_.singular)
    assert quick.log_posterior(LOG_LAMBDAS[20:]) == pytest.approx(exact_.log_posterior(LOG_LAMBDAS[20:]), abs=1e-6)


def test_one_huge_direction_does_not_hide_the_rest():
    X, y = simulate(80, 60, noise=0.01)
    X[:, 0] = 1e9 * np.random.default_rng(1).normal(size=80)
    assert fit(bf.Ridge(standardize=False), X, y).score(X, y) > 0.99


class TestSeveralPenalties:
    table = study(8, 3, sizes=(6, 5))

    def test_reml_maximizes_the_dense_evidence(self):
        terms = [bf.Curve("a_"), bf.Curve("b_"), "age", bf.Group("subject")]
        fitted = fit(bf.Ridge(), self.table, self.table["y"], terms=terms, smoothing="reml")
        record = fitted._fit
        ((flat, random, _),) = dense_priors(fitted, [0.0])
        owner = np.repeat(range(3), [len(prior.rungs[0].atoms) for prior in record.solution.priors if prior.rungs])
        sample, best = record.training.sample, np.log(fitted.lambda_.to_numpy())

        def at(log_lambdas):
            return DensePart(
                sample.features, sample.outcome, sample.weights, flat, random * np.exp(-log_lambdas[owner] / 2)
            )

        assert record.posterior.mean == pytest.approx(at(best).mean, abs=1e-8)
        assert all(at(best + step).log_evidence < at(best).log_evidence for step in 0.01 * np.r_[np.eye(3), -np.eye(3)])

    @pytest.mark.parametrize("second", [bf.Group("subject"), bf.Curve("b_")])
    def test_the_posterior_matches_brute_force_integration(self, second):
        fitted = fit(bf.Ridge(), self.table, self.table["y"], terms=[bf.Curve("a_"), second, "sex"])
        design, sample = fitted._fit.design, fitted._fit.training.sample
        priors = dense_priors(fitted, np.arange(-10, 14, 0.6))
        bands = fitted.coefficient("a")
        slow = DensePosterior.of(priors, sample.features, sample.outcome)
        mean, sd, below, _ = slow.summary(dense(design.omega_rows(design.curves[0])), bands["lower"].to_numpy())
        assert np.abs((bands["mean"] - mean) / sd).max() < 0.01
        assert bands["sd"].to_numpy() == pytest.approx(sd, rel=0.01)
        assert below == pytest.approx(0.025, abs=1e-3)

        held = (self.table["subject"] == 103).to_numpy()
        slow = DensePosterior.of(priors, sample.features[~held], sample.outcome[~held])
        log_density = slow.summary(sample.features[held], sample.outcome[held], 1)[3]
        assert fitted.loo("subject").elpd_i[held].to_numpy() == pytest.approx(log_density, abs=0.02)

    def test_a_number_fixes_the_curves_and_leaves_the_groups_free(self):
        fitted = fit(
            bf.Ridge(), self.table, self.table["y"], terms=[bf.Curve("a_"), bf.Group("subject")], smoothing=3.0
        )
        components = fitted.variance_components_
        assert fitted.lambda_["a"] == pytest.approx(3)
        assert components.loc["subject", "lambda_lower"] < components.loc["subject", "lambda_upper"]

    @pytest.mark.parametrize("criterion", ["gcv", "loo"])
    def test_other_criteria_beat_the_reml_point_on_their_own_scale(self, criterion):
        terms = [bf.Curve("a_"), bf.Group("subject")]
        record = fit(bf.Ridge(), self.table, self.table["y"], terms=terms, smoothing=criterion)._fit
        form = record.solution.form
        pilot = search.reml_point(form)
        question = search.LambdaChoice(form, record.design, record.training.sample, pilot, 0)
        chosen, reml = (
            search.CRITERIA[criterion](point.solve(form), question) for point in (record.posterior.parts, pilot)
        )
        assert chosen < reml
