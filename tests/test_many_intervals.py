"""The intervals of many rows come from a condensed posterior, and are checked here against the exact ones."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import bayesfda as bf
from bayesfda.inference.exact.condensed.clusters import Clusters
from bayesfda.inference.exact.condensed.shortcut import TOLERANCE, Shortcut
from bayesfda.inference.posterior import Rows
from bayesfda.results import limits

R = bf.FunctionalRegressor
X, Y = bf.load_gasoline()
X = X.iloc[:, ::4]
N_ORDINARY = 300


def new_curves(seed=0):
    """Mixtures of the spectra, and then ever farther ones, and ones with an ever taller spike."""
    rng = np.random.default_rng(seed)
    deviations = rng.normal(size=(N_ORDINARY + 100, len(X))) / np.sqrt(len(X)) @ (X - X.mean()).to_numpy()
    deviations[-100:-50] *= np.geomspace(1, 1000, 50)[:, None]
    deviations[np.arange(-50, 0), rng.integers(X.shape[1], size=50)] += np.geomspace(1e-4, 1, 50)
    return pd.DataFrame(X.mean().to_numpy() + deviations, columns=X.columns)


NEW = new_curves()
FIT = R().fit(X[:45], Y[:45])


def assert_within_tolerance(monkeypatch, fit, new=NEW, **options):
    exact = fit.predict_interval(new, **options)
    monkeypatch.setattr(limits, "MANY_ROWS", 0)
    quick = fit.predict_interval(new, **options)
    errors = (quick - exact).abs().max(axis=1) / (exact["upper"] - exact["lower"])
    assert quick["mean"].equals(exact["mean"])
    assert errors.notna().all()
    assert errors.max() < TOLERANCE
    return errors


def rows_of(curves):
    count = len(curves)
    return Rows(np.column_stack([np.ones(count), curves]), np.ones(count), np.zeros(count), np.zeros(count))


@pytest.mark.parametrize(
    ("prob", "kind"),
    [(0.02, "outcome"), (0.5, "mean"), (0.95, "outcome"), (0.95, "mean"), (0.99, "outcome"), (0.9999, "mean")],
)
def test_each_limit_is_within_the_tolerance(monkeypatch, prob, kind):
    assert_within_tolerance(monkeypatch, FIT, prob=prob, kind=kind)


@pytest.mark.slow
def test_with_few_training_rows(monkeypatch):
    assert_within_tolerance(monkeypatch, R().fit(X[:5], Y[:5]))


@pytest.mark.parametrize(
    "estimator", [R(bf.PSpline()), R(bf.Ridge(), smoothing="reml"), R(bf.PLS(4)), R(family="lognormal")], ids=repr
)
def test_with_other_models(monkeypatch, estimator):
    errors = assert_within_tolerance(monkeypatch, estimator.fit(X[:30], Y[:30]))
    assert errors.any()  # so the shortcut was taken


@pytest.mark.parametrize("kind", ["outcome", "mean"])
def test_with_lognormal_intervals_that_span_a_large_ratio(monkeypatch, kind):
    fit = R(bf.Ridge(), family="lognormal").fit(X[:6], np.exp(Y[:6] - 87))
    assert_within_tolerance(monkeypatch, fit, NEW[:N_ORDINARY], prob=0.99, kind=kind)


def test_with_a_few_spiked_or_heavy_rows_that_the_pilot_lacks():
    posterior = FIT._fit.posterior
    tails = (0.025, 0.975)
    shortcut = Shortcut.of(posterior, rows_of(NEW[: limits.PILOT_ROWS]), tails)
    spikes = np.vstack([height * np.eye(X.shape[1]) for height in (0.001, 0.002, 0.004, 0.008)])
    for noise in (1, 0.01):
        rows = replace(rows_of(np.resize(NEW[:N_ORDINARY], spikes.shape) + spikes), noise=np.full(len(spikes), noise))
        exact = np.array([posterior.predictive(rows).quantile(tail) for tail in tails])
        errors = np.abs(shortcut.bounds(rows) - exact) / (exact[1] - exact[0])
        assert np.nanmax(errors) < TOLERANCE


@pytest.mark.slow
def test_with_a_group_an_offset_and_weights(monkeypatch):
    def study(curves, n_levels):
        return curves.assign(batch=np.arange(len(curves)) % n_levels, known=np.arange(len(curves)) % 3 / 10)

    terms = [bf.Curve(model=bf.PSpline(n_basis=12)), bf.Group("batch"), bf.Offset("known")]
    fit = R(terms=terms).fit(study(X, 6), Y, sample_weight=1 + np.arange(len(X)) % 2)
    assert_within_tolerance(monkeypatch, fit, study(NEW, 8), sample_weight=np.geomspace(0.1, 10, len(NEW)))


@pytest.mark.parametrize("kind", ["outcome", "mean"])
def test_with_one_curve_many_times(monkeypatch, kind):
    assert_within_tolerance(monkeypatch, FIT, NEW.iloc[[0] * 300 + [1, 340]], kind=kind)


@pytest.mark.slow
def test_with_noisy_curves(monkeypatch):
    curves = X.iloc[:, ::4] + np.random.default_rng(0).normal(0, 1e-3, X.iloc[:, ::4].shape)
    fit = R(terms=[bf.Curve(noisy=True)]).fit(curves, Y)
    assert fit._fit.solution.shift
    assert assert_within_tolerance(monkeypatch, fit, NEW.iloc[:, ::4]).any()


def test_with_no_noise(monkeypatch):
    fit = R().fit(X, X.to_numpy() @ np.sin(np.arange(X.shape[1]) / 20))
    assert_within_tolerance(monkeypatch, fit)


def test_ordinary_rows_take_the_shortcut_and_far_ones_do_not():
    rows = rows_of(NEW)
    shortcut = Shortcut.of(FIT._fit.posterior, rows.take(slice(limits.PILOT_ROWS)), (0.025, 0.975))
    is_hard = np.isnan(shortcut.bounds(rows)[0])
    assert is_hard[:N_ORDINARY].mean() < 0.02
    assert is_hard[-60:-50].all()
    assert is_hard[-10:].all()


def test_a_rough_quantile_is_near_the_root_of_the_distribution_function():
    mixture = FIT._fit.posterior.predictive(rows_of(NEW[:1]))
    parts = stats.t(mixture.dof, mixture.centres[0], mixture.scales[0])
    for probability in (0.001, 0.3, 0.975):
        root = optimize.brentq(lambda y, p=probability: parts.cdf(y) @ mixture.weights - p, 0, 200)
        assert mixture.rough_quantile(probability) == pytest.approx(root, abs=2e-3 * mixture.sd[0])


def test_the_clusters_covariances_agree_with_the_variances_of_sums():
    posterior = FIT._fit.posterior
    parts = posterior.main_parts
    clusters = Clusters(parts, np.arange(len(parts)) % 3)
    rows = rows_of(NEW[-3:]).features
    moments = clusters.moments(posterior.form, rows)
    sums = np.random.default_rng(0).normal(size=(8, 3))
    merged = clusters.merged(posterior.linear(sums @ rows))
    np.testing.assert_allclose(sums @ moments.centres, merged.centres)
    np.testing.assert_allclose(np.einsum("ij,kjl,il->ik", sums, moments.scale_matrices, sums), merged.scales**2, 1e-6)


@pytest.mark.parametrize(
    "family",
    [
        pytest.param("student_t", marks=pytest.mark.slow),
        "negative_binomial",
        pytest.param("gamma", marks=pytest.mark.slow),
    ],
)
def test_strata_of_draws_give_the_limits_of_all_the_draws(monkeypatch, family):
    rng = np.random.default_rng(0)
    rate = np.exp((Y - Y.mean()) / 3)
    outcomes = {
        "student_t": Y + rng.standard_t(4, len(Y)) / 4,
        "negative_binomial": rng.poisson(rng.gamma(5, 10 * rate)),
        "gamma": rng.gamma(10, rate),
    }
    fit = R(bf.PSpline(n_basis=8), family=family, engine="laplace", random_state=0).fit(X, outcomes[family])
    new = NEW.iloc[[0, 1, 2, 3, N_ORDINARY + 5, N_ORDINARY + 10]]
    whole = fit.predict_interval(new)
    monkeypatch.setattr(limits, "MANY_SAMPLED_ROWS", 0)
    errors = (fit.predict_interval(new) - whole).abs().max(axis=1)
    allowed = np.maximum(0.02 * (whole["upper"] - whole["lower"]), family == "negative_binomial")
    assert errors.any()
    assert (errors <= allowed).all()
