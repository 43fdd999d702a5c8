"""Draws on long curves are kept in the data's row space."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesfda as bf
from bayesfda.assessment import held_out
from bayesfda.inference.chains import factored
from bayesfda.inference.chains.convergence import Convergence
from bayesfda.inference.gibbs import gibbs

SURE = 4.5  # Monte Carlo standard errors


@pytest.fixture(autouse=True)
def never_whole(monkeypatch):
    monkeypatch.setattr(factored, "MOST_WHOLE", 0)
    monkeypatch.setattr(gibbs, "LEAST_LENGTH", 1)
    monkeypatch.setattr(gibbs, "WARM_UP", gibbs.BATCH)
    monkeypatch.setattr(Convergence, "passed", True)


def long_curves(n_points):
    """Twenty rows, with a covariate and a group; and their counts."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(20, n_points)).cumsum(axis=1) / n_points**0.5).add_prefix("x_")
    counts = rng.poisson(np.exp(1.5 + table.iloc[:, n_points // 2] / 2))
    return table.assign(age=rng.normal(size=20), site=np.arange(20) % 4), counts


def fitted(model, table, counts, **options):
    terms = [bf.Curve("x_", model, missing="impute"), "age", bf.Group("site")]
    options = {"engine": "laplace", "draws": 2000} | options
    return bf.FunctionalRegressor(terms=terms, family="poisson", random_state=0, **options).fit(table, counts)


MODELS = [(bf.Ridge(), {}), (bf.Averaged(), {}), (bf.Sparse(3), {"engine": "auto", "draws": 160})]


@pytest.mark.parametrize(("model", "options"), MODELS, ids=repr)
def test_marginals_are_those_of_the_whole_draws(model, options):
    posterior = fitted(model, *long_curves(120), **options)._fit.posterior
    assert isinstance(posterior.chains.theta, factored.Factored)
    whole = np.asarray(posterior.chains.theta)
    rows = np.vstack([np.eye(whole.shape[1])[::7], np.random.default_rng(1).normal(size=(5, whole.shape[1]))])
    ours = posterior.linear(rows).values
    slow = whole @ rows.T

    np.testing.assert_allclose(ours.mean(axis=0), rows @ posterior.mean, atol=1e-10)
    for summary in (lambda draws: draws, lambda draws: np.abs(draws - rows @ posterior.mean)):
        differences = summary(ours) - summary(slow)
        assert np.all(np.abs(differences.mean(axis=0)) <= SURE * stats.sem(differences) + 1e-10)


def test_the_training_rows_see_nothing_of_the_priors_part():
    fit = fitted(bf.Averaged(), *long_curves(120))._fit
    features = fit.training.sample.features
    whole = fit.posterior.draws(2000, np.random.default_rng(0)).theta
    np.testing.assert_allclose(fit.posterior.linear(features).values, whole @ features.T, atol=1e-6)


def test_each_choice_of_draws_has_its_own_numbers_from_the_prior():
    theta = fitted(bf.Ridge(), *long_curves(120))._fit.posterior.chains.theta
    first = theta[np.arange(50)]
    np.testing.assert_array_equal(first, theta[np.arange(50)])
    roughness = [np.diff(each[:, 2:122], 2).ravel() for each in (first, theta[np.arange(50, 100)])]
    assert abs(np.corrcoef(*roughness)[0, 1]) < 0.1


def test_a_fit_never_holds_every_draw_of_every_point():
    table, counts = long_curves(3000)
    estimator = bf.FunctionalRegressor(bf.Ridge(), family="poisson", engine="laplace", random_state=0)
    tracemalloc.start()
    estimator.fit(table.filter(like="x_").to_numpy(), counts).predict_interval(table.filter(like="x_").to_numpy())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * estimator.draws * 3000 / 4


@pytest.mark.parametrize(("model", "options"), [MODELS[0], MODELS[2]], ids=repr)
def test_a_loaded_model_gives_the_same_answers(model, options, tmp_path, monkeypatch):
    table, counts = long_curves(120)
    table.iloc[3, 40:50] = np.nan
    fit = fitted(model, table, counts, **options)
    monkeypatch.setattr(held_out, "solve", lambda *_, **__: fit._fit.solution)  # refits would take most of the time
    fit.save(tmp_path / "model.nc")
    loaded = bf.load(tmp_path / "model.nc")
    assert isinstance(loaded._fit.solution.posterior.chains.theta, factored.Factored)
    assert loaded.predict_interval(table).equals(fit.predict_interval(table))
    assert loaded.coefficient().equals(fit.coefficient())
    assert loaded.predict_draws(table).equals(fit.predict_draws(table))


@pytest.mark.parametrize("sd", [0.3, 0.6])
def test_the_error_of_imputation_raises_a_mean_count_by_its_lognormal_factor(sd):
    fit = fitted(bf.Ridge(), *long_curves(120))._fit
    predictors = fit.posterior.linear(np.zeros((1, fit.design.size)), extra_variance=sd**2).values
    assert np.exp(predictors).mean() == pytest.approx(np.exp(sd**2 / 2), rel=2e-4)
