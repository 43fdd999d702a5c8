"""engine="laplace", against quadrature, NUTS, the exact engine and ArviZ."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pymc as pm
import pytest
from arviz_stats.base import array_stats
from scipy import special, stats
from typer.testing import CliRunner

import bayesfda as bf
from bayesfda import families
from bayesfda.cli import app
from bayesfda.families.likelihood import Likelihood
from bayesfda.inference import sampling
from bayesfda.inference.chains import importance
from bayesfda.inference.hierarchy.problem import Problem
from bayesfda.inference.laplace import centre, engine, mode
from bayesfda.results.prior import hierarchy_of

LAPLACE = {"engine": "laplace", "random_state": 0}


def outcomes(family, signal):
    rng = np.random.default_rng(0)
    if family == "bernoulli":
        return (rng.logistic(size=len(signal)) < 1.5 * signal).astype(float)
    if family == "student_t":
        return signal + rng.standard_t(4, len(signal)) / 2
    frailty = rng.gamma(3, 1 / 3, len(signal)) if family == "negative_binomial" else 1
    return rng.poisson(frailty * np.exp(1 + signal / 2))


def estimator(family, model=None, **options):
    if family == "bernoulli":
        return bf.FunctionalClassifier(model, **options)
    return bf.FunctionalRegressor(model, family=family, **options)


def unknowns(posterior):
    """Draws of θ; and of each log λ that varies, and the logs of the family's parameters."""
    chains = posterior.chains
    scales = np.column_stack([chains.log_lambdas, *map(np.log, chains.parameters.values())])
    return chains.theta, scales[:, np.ptp(scales, axis=0) > 0]


def assert_close(fit, posterior, shift, ratio):
    """Means within `shift` posterior SDs, and the widths of 90% intervals within a `ratio` of each other."""
    features = fit.training.sample.features
    ours, theirs = (np.hstack([theta @ features.T, rest]) for theta, rest in map(unknowns, (fit.posterior, posterior)))
    assert np.max(np.abs(ours.mean(axis=0) - theirs.mean(axis=0)) / theirs.std(axis=0)) < shift
    widths = [stats.iqr(each, axis=0, rng=(5, 95)) for each in (ours, theirs)]  # a dispersion's SD is too noisy
    assert np.max(np.abs(np.log(widths[0] / widths[1]))) < np.log(ratio)


@pytest.mark.parametrize("family", ["bernoulli", "poisson", "negative_binomial", "student_t"])
def test_it_agrees_with_nuts(curves, family):
    X, signal = curves
    y = outcomes(family, signal)
    weights = np.random.default_rng(1).integers(1, 3, len(y))
    draws = 20_000  # the dispersion has a long tail, whose width varies by a tenth between runs of 4,000
    ours = estimator(family, bf.PSpline(8), draws=draws, **LAPLACE).fit(X, y, weights)._fit
    nuts = estimator(family, bf.PSpline(8), draws=draws, random_state=0).fit(X, y, weights)._fit
    assert_close(ours, nuts.posterior, shift=0.15, ratio=1.15)
    assert ours.posterior.edf == pytest.approx(nuts.posterior.edf, rel=0.06)
    assert ours.posterior.chains.log_prior.keys() == nuts.posterior.chains.log_prior.keys()


def test_it_agrees_with_nuts_on_several_penalties(study):
    table, signal = study
    terms = [bf.Curve("a_", missing="impute"), bf.Curve("b_"), "sex", bf.Group("subject")]
    y = outcomes("poisson", signal)
    ours = estimator("poisson", bf.PSpline(6), terms=terms, **LAPLACE).fit(table, y)._fit
    nuts = estimator("poisson", bf.PSpline(6), terms=terms, random_state=0).fit(table, y)._fit
    assert_close(ours, nuts.posterior, shift=0.2, ratio=1.2)


@pytest.mark.parametrize("model", [bf.Ridge(), bf.Averaged()])
@pytest.mark.parametrize("scans", [1, 2])
def test_its_draws_and_weights_are_exact_for_gaussian_noise(curves, model, scans):
    """The engine is called directly, as a user would be given the closed form."""
    X, signal = curves
    rng = np.random.default_rng(0)
    y = np.repeat(signal + rng.normal(0, 0.5, 60), scans)
    X = np.repeat(X, scans, axis=0) + rng.normal(0, 0.05, (len(y), 12))
    exact = bf.FunctionalRegressor(model).fit(X, y, replicates=np.arange(len(y)) // scans)._fit
    hierarchy = hierarchy_of(exact)
    ours = engine.approximate(hierarchy, exact.training.sample, 20_000, rng)
    assert ours.convergence.efficiency > 0.995
    predictors = [each.linear(exact.training.sample.features) for each in (ours, exact.posterior)]
    assert np.max(np.abs(predictors[0].mean - predictors[1].mean) / predictors[1].sd) < 0.03
    np.testing.assert_allclose(predictors[0].sd, predictors[1].sd, rtol=0.03)
    np.testing.assert_allclose(ours.rung_weights(0), exact.posterior.rung_weights(0), atol=0.005)
    assert ours.noise_sd == pytest.approx(exact.posterior.noise_sd, rel=0.01)


@pytest.mark.parametrize(("family", "n_rows", "corrected"), [("bernoulli", 60, False), ("poisson", 6, True)])
def test_it_agrees_with_quadrature(monkeypatch, curves, family, n_rows, corrected):
    """One coefficient, the intercept and λ, on a lattice."""
    if corrected:
        monkeypatch.setattr(engine, "CLOSE_ENOUGH", 1.0)
    x = curves[1][:n_rows, None]
    y = outcomes(family, x[:, 0] - 4 * corrected)
    fit = estimator(family, bf.Ridge(), draws=20_000, **LAPLACE).fit(x, y)._fit
    assert fit.posterior.convergence.corrected == corrected
    hierarchy = fit.posterior.hierarchy
    theta = fit.posterior.chains.theta
    axes = [each.mean() + each.std() * np.linspace(-12, 12, 161) for each in theta.T]
    lattice = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
    sample = fit.training.sample
    prior = hierarchy.log_lambdas[0][0]
    precision = np.exp(prior.nodes) + hierarchy.laws[0].extra_precision(0)
    u = axes[1] / hierarchy.theta(0, 0, np.ones((1, 1)))[0, 1]
    log_prior = special.logsumexp(stats.norm.logpdf(u[:, None], 0, precision**-0.5) + prior.log_mass, axis=1)
    log_likelihood = fit.family.log_likelihood(sample.outcomes, lattice @ sample.features.T, {})
    mass = special.softmax(log_likelihood + np.repeat(log_prior, 161))
    mean = mass @ lattice
    sd = np.sqrt(mass @ (lattice - mean) ** 2)
    limit = 0.04 if corrected else 0.08
    assert np.max(np.abs(theta.mean(axis=0) - mean) / sd) < limit
    np.testing.assert_allclose(theta.std(axis=0), sd, rtol=limit)


def test_a_conjugate_model_gets_the_exact_answer(curves):
    X, signal = curves
    y = outcomes("student_t", signal)
    ours = bf.FunctionalRegressor(**LAPLACE).fit(X, y)
    assert ours.predict_interval(X).equals(bf.FunctionalRegressor().fit(X, y).predict_interval(X))


@pytest.mark.filterwarnings("ignore:The Laplace approximation failed")  # λ is chosen before anything is drawn
@pytest.mark.parametrize("smoothing", ["reml", "gcv", "mise", "loo", 3.0])
@pytest.mark.parametrize("family", ["poisson", "student_t"])
def test_a_chosen_lambda_is_the_samplers(monkeypatch, curves, family, smoothing):
    X, signal = curves
    y = outcomes(family, signal)
    ours = estimator(family, bf.Ridge(), smoothing=smoothing, **LAPLACE).fit(X, y)
    seen = []
    monkeypatch.setattr(sampling, "sample", lambda hierarchy, *_: seen.append(hierarchy) or ours._fit.posterior)
    estimator(family, bf.Ridge(), smoothing=smoothing).fit(X, y)
    np.testing.assert_allclose(ours._fit.posterior.chains.log_lambdas, seen[0].log_lambdas[0][0].nodes[0], atol=1e-3)


def test_newtons_method_finds_the_greatest_laplace_evidence(study):
    table, signal = study
    terms = [bf.Curve("a_", missing="impute"), bf.Group("subject")]
    fit = estimator("poisson", bf.Ridge(), terms=terms, **LAPLACE).fit(table, outcomes("poisson", 2 * signal))._fit
    problem = Problem(fit.posterior.hierarchy, fit.training.sample)
    y = problem.sample.outcome

    def log_evidence(log_lambdas):
        columns, precision = problem.columns({index: (0, each) for index, each in enumerate(log_lambdas)}, mode.BOUND)
        coefficients = np.eye(len(precision))[0] * np.log(y.mean())
        for _ in range(30):
            mean = np.exp(columns @ coefficients)
            hessian = columns.T * mean @ columns + np.diag(precision)
            coefficients += np.linalg.solve(hessian, (y - mean) @ columns - precision * coefficients)
        log_ratio = np.log(precision[1:]).sum() - np.linalg.slogdet(hessian)[1]
        return stats.poisson.logpmf(y, mean).sum() + (log_ratio - precision @ coefficients**2) / 2

    best = fit.reml_point.log_lambdas[0]
    for nudge in 0.002 * np.vstack([np.eye(2), -np.eye(2)]):
        assert log_evidence(best + nudge) < log_evidence(best)


def test_a_likelihood_need_not_be_row_by_row(curves):
    class Whole(Likelihood):
        name = "whole"
        log_likelihood = staticmethod(families.Poisson().log_likelihood)
        log_likelihood_in_pymc = None
        rough_predictor = staticmethod(families.Poisson().rough_predictor)
        working = staticmethod(families.Poisson().working)

    X, signal = curves
    fit = estimator("poisson", bf.PSpline(8), **LAPLACE).fit(X, outcomes("poisson", signal))._fit
    hierarchy = replace(fit.posterior.hierarchy, family=Whole())
    posterior = engine.approximate(hierarchy, fit.training.sample, 4000, np.random.default_rng(1))
    assert posterior.convergence.passed
    assert_close(fit, posterior, shift=0.25, ratio=1.1)


@pytest.mark.parametrize("spread", [0.3, 3.0])
def test_pareto_smoothing_is_arvizs(spread):
    log_ratios = np.random.default_rng(0).normal(0, spread, 4000)
    ours = importance.Weights.smoothed(log_ratios)
    log_weights, pareto_k = array_stats.psislw(-log_ratios)
    assert ours.pareto_k == pytest.approx(pareto_k, abs=1e-6)
    np.testing.assert_allclose(ours.values, special.softmax(log_weights), rtol=1e-5)


def test_a_poor_approximation_warns_and_shows_in_the_summary(curves):
    X, signal = curves
    y = signal + np.random.default_rng(0).standard_t(0.4, 60) / 100
    with pytest.warns(UserWarning, match=r'failed its check: Pareto k .*engine="pymc"'):
        fit = estimator("student_t", bf.Ridge(), **LAPLACE).fit(X, y)
    assert "FAILED by importance sampling" in fit.summary()


def test_a_centre_that_is_far_off_fails_the_check(monkeypatch, curves):
    X, signal = curves
    monkeypatch.setattr(centre, "MOST_PASSES", 1)
    classifier = estimator("bernoulli", bf.PSpline(8), weighting="frequency", **LAPLACE)
    with pytest.warns(UserWarning, match="failed its check"):
        classifier.fit(X, outcomes("bernoulli", 2 * signal), np.full(60, 50))


@pytest.mark.parametrize(
    ("options", "message"),
    [({"model": bf.Sparse()}, "Sparse"), ({"priors": {"sigma": pm.HalfNormal.dist(1)}}, "priors=")],
)
def test_what_it_cannot_do_is_refused(curves, options, message):
    with pytest.raises(ValueError, match=f"engine='laplace' does not apply with {message}"):
        bf.FunctionalRegressor(**options, **LAPLACE).fit(*curves)


def test_heavy_tailed_noise_of_no_size_is_refused(curves):
    X = curves[0][:, :5]
    with pytest.raises(ValueError, match="give y exactly"):
        estimator("student_t", bf.Ridge(), **LAPLACE).fit(X, X.sum(axis=1))


def test_a_saved_fit_keeps_its_check(curves, tmp_path):
    X, signal = curves
    fit = estimator("negative_binomial", bf.PSpline(8), **LAPLACE).fit(X, outcomes("negative_binomial", signal))
    fit.save(tmp_path / "model.nc")
    loaded = bf.load(tmp_path / "model.nc")
    assert loaded._fit.posterior.convergence == fit._fit.posterior.convergence
    assert "passed by importance sampling: Pareto k" in loaded.summary()
    assert loaded.predict_interval(X).equals(fit.predict_interval(X))


@pytest.mark.parametrize(("chosen", "passing", "n_runs"), [("auto", True, 0), ("auto", False, 2), ("pymc", True, 2)])
def test_it_serves_a_sampled_fits_refits_only_where_it_passes(monkeypatch, curves, chosen, passing, n_runs):
    X, signal = curves
    fit = estimator("poisson", bf.PLS(2), engine=chosen, random_state=0).fit(X, outcomes("poisson", signal))
    runs = []
    monkeypatch.setattr(sampling, "sample", lambda *_: runs.append(1) or fit._fit.posterior)
    monkeypatch.setattr(importance, "LEAST_ESS", 400 if passing else np.inf)
    assert np.isfinite(fit.loo(groups=np.arange(60) % 2).elpd)
    assert len(runs) == n_runs


def test_neither_fitting_nor_refitting_imports_a_compiler():
    program = """
import sys
import bayesfda as bf
X, y = bf.load_gasoline()
fit = bf.FunctionalClassifier(bf.PLS(2), engine="laplace", random_state=0).fit(X, y > 88)
assert "arviz_stats" not in sys.modules
fit.summary(), fit.loo()
assert not {"pymc", "pytensor", "nutpie", "numba"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_the_command_line_takes_an_engine(curves, tmp_path):
    X, signal = curves
    header = ",".join([*map(str, range(900, 912)), "count"])
    np.savetxt(tmp_path / "counts.csv", np.c_[X, outcomes("poisson", signal)], "%g", ",", header=header, comments="")
    options = ["--target", "count", "--family", "poisson", "--model", "pspline:8", "--engine", "laplace"]
    result = CliRunner().invoke(app, ["fit", str(tmp_path / "counts.csv"), *options])
    assert "laplace: 4,000 draws" in result.stdout
