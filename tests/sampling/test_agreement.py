"""Each sampler against something that does not share its code."""

import numpy as np
import pymc as pm
import pytest
from scipy import special, stats

import bayesfda as bf
from bayesfda.inference import sampling
from bayesfda.results import prior


def noisy(signal):
    return signal + np.random.default_rng(2).normal(0, 0.5, len(signal))


def on_both_engines(X, y, weights=None, **options):
    engines = ("pymc", "exact")
    return [bf.FunctionalRegressor(engine=name, random_state=0, **options).fit(X, y, weights) for name in engines]


@pytest.mark.parametrize(
    ("options", "rows"),
    [
        ({"model": bf.PSpline(8)}, 60),
        ({"model": bf.Ridge()}, 11),  # fewer rows than points, so that part of ω keeps its prior
        ({"model": bf.Ridge(), "smoothing": 5.0}, 60),
        ({"model": bf.PSpline(8), "smoothing": "gcv"}, 60),
        ({"model": bf.PCR(3)}, 60),
        ({}, 60),
    ],
    ids=repr,
)
def test_nuts_agrees_with_the_exact_engine(curves, agree, options, rows):
    X, signal = curves
    weights = np.random.default_rng(3).uniform(0.5, 2, rows)
    fits = on_both_engines(X[:rows], noisy(signal)[:rows], weights, **options)
    sampled, exact = (fit._fit.posterior.draws(4000, np.random.default_rng(0)) for fit in fits)
    agree(sampled.theta.reshape(4, 1000, -1), exact.theta.reshape(4, 1000, -1))
    agree(*(np.log(each.parameters["sigma"]).reshape(4, 1000) for each in (sampled, exact)))
    assert fits[0].edf_ == pytest.approx(fits[1].edf_, rel=0.05)
    assert fits[0].lambda_ == pytest.approx(fits[1].lambda_, rel=0.15, nan_ok=True)


def test_engines_agree_on_a_whole_study(study, agree):
    table, signal = study
    table, y = table.iloc[np.r_[:50, 7]], noisy(signal)[np.r_[:50, 7]]  # with a copied row
    terms = [bf.Curve("a_", bf.Ridge(), missing="impute"), bf.Curve("b_", bf.PSpline(5)), "sex", bf.Group("subject")]
    sampled, exact = on_both_engines(table, y, terms=terms)
    trees = [fit.to_arviz() for fit in (sampled, exact)]
    for name in ("omega_a", "omega_b", "effect", "effect_subject", "sigma"):
        agree(*(tree["posterior"][name] for tree in trees))
    new = table.iloc[:5].assign(subject=[0, 0, 99, 0, 99])
    np.testing.assert_allclose(sampled.predict_interval(new), exact.predict_interval(new), atol=0.15 * exact.noise_sd_)


def test_psis_matches_exact_leave_one_out_and_compare_mixes_engines(curves):
    X, signal = curves
    sampled, exact = on_both_engines(X, noisy(signal), model=bf.PSpline(8), family="gaussian", draws=16_000)
    np.testing.assert_allclose(sampled.loo().elpd_i, exact.loo().elpd_i, atol=0.1)
    np.testing.assert_allclose(sampled.validate().predictions, exact.validate().predictions, atol=0.1)
    assert np.ptp(bf.compare({"sampled": sampled, "exact": exact})["loo_rmse"]) < 0.01


def test_a_row_with_a_high_pareto_k_is_refitted(curves):
    X, signal = curves
    X, y = X[:30].copy(), noisy(signal)[:30]
    X[0] = 30 * np.cos(np.arange(12))  # this row alone decides one direction
    sampled, exact = (fit.loo() for fit in on_both_engines(X, y, model=bf.PSpline(8)))
    assert "refits" in sampled.held_out
    # Without the row, its η is some 50 σ wide. About 80 draws land near y, for a Monte Carlo error of about 0.15.
    assert float(sampled.elpd_i[0]) == pytest.approx(float(exact.elpd_i[0]), abs=3 * 0.15)


def test_logistic_regression_matches_quadrature():
    rng = np.random.default_rng(4)
    x, weights = rng.normal(size=25), rng.integers(1, 3, 25)
    y = rng.logistic(size=25) < 1.5 * x
    fit = bf.FunctionalClassifier(bf.Flat(), random_state=0).fit(x[:, None], y, weights)
    level, slope = np.meshgrid(np.linspace(-4, 4, 200), np.linspace(-2, 8, 200))
    chances = special.expit(level[..., None] + slope[..., None] * x)
    spread = np.sqrt(np.cov(x, fweights=weights, ddof=0))
    mass = special.softmax(stats.bernoulli.logpmf(y, chances) @ weights + stats.norm.logpdf(slope * spread, 0, 2.5))
    mean = np.sum(mass * slope)
    error = np.sqrt(np.sum(mass * (slope - mean) ** 2) / fit._fit.posterior.convergence.ess)
    assert fit.coef_[0] == pytest.approx(mean, abs=4 * error)
    np.testing.assert_allclose(fit.predict_proba(x[:, None])[:, 1], np.tensordot(mass, chances, 2), atol=0.01)


@pytest.mark.parametrize("family", ["student_t", "poisson", "negative_binomial"])
@pytest.mark.slow
def test_gibbs_agrees_with_nuts(curves, agree, family):
    X, signal = curves
    y = np.random.default_rng(5).poisson(np.exp(1 + noisy(signal) / 2))
    priors = {"intercept": pm.Laplace.dist(1, 0.1)}
    fit = bf.FunctionalRegressor(bf.Ridge(), family=family, priors=priors, draws=2000, random_state=0).fit(X, y)._fit
    rng = np.random.default_rng(0)
    gibbs = sampling.sample(fit.posterior.hierarchy, fit.design, fit.training.sample, 2000, rng, by_gibbs=True)
    stacked = [
        np.column_stack([each.theta, each.log_lambdas, *map(np.log, each.parameters.values())]).reshape(4, 500, -1)
        for each in (fit.posterior.chains, gibbs.chains)
    ]
    agree(*stacked)


def test_sparse_matches_importance_sampling_from_its_prior(curves):
    X, signal = curves
    X, y = X[:12], noisy(signal)[:12]
    priors = {"sigma": pm.Uniform.dist(0.7, 1.2), "intercept": pm.Normal.dist(y.mean(), 0.3)}
    fit = bf.FunctionalRegressor(bf.Sparse(3), priors=priors, random_state=0).fit(X, y)._fit
    drawn, features = prior.draws(fit, 400_000).draws, fit.training.sample.features
    predictors = drawn.theta @ features.T
    weights = special.softmax(stats.norm.logpdf(y, predictors, drawn.parameters["sigma"][:, None]).sum(axis=1))
    sampled = fit.posterior.linear(features)
    errors = sampled.sd * np.sqrt(weights @ weights + 1 / fit.posterior.convergence.ess)
    assert np.abs((sampled.mean - weights @ predictors) / errors).max() < 4.5
    np.testing.assert_allclose(sampled.sd, np.sqrt(weights @ (predictors - sampled.mean) ** 2), rtol=0.1)


def test_to_pymc_has_the_same_prior_and_likelihood(study, agree):
    table, signal = study
    y, weights = np.random.default_rng(6).poisson(2 * np.exp(signal / 2)), np.tile([1, 2], 25)
    terms = [bf.Curve("b_", bf.PSpline(5)), "sex", bf.Group("subject")]
    priors = {"lambda_subject": pm.Gamma.dist(4, 1), "intercept": pm.Normal.dist(0, 0.5)}
    fit = bf.FunctionalRegressor(terms=terms, family="poisson", priors=priors, random_state=0)
    model = fit.fit(table, y, weights, exposure=2).to_pymc()
    assert model.named_vars_to_dims["y"] == ("obs",)
    assert all(labels is not None for labels in model.coords.values())  # nutpie would fail on a stray dimension
    names = ["intercept", "effect", "omega", "effect_subject", "log_lambda_b", "log_lambda_subject"]
    theirs = np.column_stack(pm.draw([model[name] for name in names], 600, random_seed=0, mode="FAST_COMPILE"))
    drawn, curve = prior.draws(fit._fit, fit.draws).draws, fit._fit.curve("b")
    omega = drawn.theta[:, curve.columns] @ curve.basis.to_omega.T
    ours = np.column_stack([drawn.theta[:, :2], omega, drawn.theta[:, -11:-1], drawn.log_lambdas])
    agree(theirs.reshape(4, 150, -1), ours.reshape(4, 1000, -1))

    outputs = [*model.replace_rvs_by_values([model["predictor"]]), model.datalogp]
    predictor, total = model.compile_fn(outputs, inputs=model.value_vars, mode="FAST_COMPILE")(model.initial_point())
    np.testing.assert_allclose(predictor, np.log(2), atol=1e-9)
    assert total == pytest.approx(weights @ stats.poisson.logpmf(y, 2))
