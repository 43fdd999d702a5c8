"""What every further outcome must do: sample, calibrate, export, save and draw."""

import arviz as az
import numpy as np
import pymc as pm
import pytest

import bayesfda as bf
from examples.benchmarks.outcomes import FAMILIES, example, ranks
from examples.benchmarks.sampler_calibration import uniformity

TERMS = [bf.Curve("x"), "age"]


@pytest.fixture(scope="module", params=FAMILIES)
def family(request):
    return request.param


@pytest.fixture(scope="module")
def fit(family, cohort):
    return example(family, *cohort, bf.PSpline(8), terms=TERMS, engine="laplace", draws=2000, random_state=0)


def unknowns(fit):
    chains = fit._fit.posterior.chains
    predictors = chains.theta @ fit._fit.training.sample.features[:5].T
    return np.column_stack([chains.theta[:, :2], predictors, *chains.parameters.values()])


def test_the_truth_ranks_uniformly_among_the_draws(family):
    assert uniformity(ranks(family, "laplace", runs=25)).min() > 0.001


@pytest.mark.slow
def test_the_sampler_agrees_with_the_approximation(family, cohort, fit):
    sampled = unknowns(example(family, *cohort, bf.PSpline(8), terms=TERMS, draws=2000, random_state=0))
    approximate = unknowns(fit)
    assert np.abs((sampled.mean(axis=0) - approximate.mean(axis=0)) / sampled.std(axis=0)).max() < 0.15
    assert approximate.std(axis=0) == pytest.approx(sampled.std(axis=0), rel=0.1)


def test_arviz_finds_the_same_held_out_score(fit):
    tree = fit.to_arviz()
    assert az.loo(tree).elpd == pytest.approx(fit.loo().elpd, abs=0.01)
    assert (tree["observed_data"]["y"] >= 0).all()


def test_pymc_has_the_same_density(fit):
    """At one draw. The graph is evaluated as it stands, which is quicker than compiling it."""
    family = fit._fit.family
    draw = fit.to_arviz().isel(chain=0, draw=0)
    model = fit.to_pymc()
    y = model.rvs_to_values[model["y"]].data
    known = {model[name]: draw["posterior"][name].to_numpy() for name in ["predictor", *family.parameter_names]}
    found = pm.logp(model["y"], y).eval(known, mode="FAST_COMPILE", on_unused_input="ignore")
    assert found == pytest.approx(draw["log_likelihood"]["y"].to_numpy())


def test_a_saved_model_answers_alike(cohort, fit, tmp_path):
    table = cohort[0].head(5)
    fit.save(tmp_path / "model.nc")
    loaded = bf.load(tmp_path / "model.nc")
    assert type(loaded) is type(fit)
    assert loaded.summary() == fit.summary()
    assert loaded.predict_interval(table).equals(fit.predict_interval(table))
    assert loaded.validate().predictions.equals(fit.validate().predictions)


def test_a_curve_with_an_effect_matters(fit):
    assert fit.relevance()["matters"]
