"""Survey weights, against the sandwich that design-based software reports; and weights that are not counts."""

import numpy as np
import pytest
from scipy import special

import bayesfda as bf
from examples.benchmarks.outcomes import study_table

TERMS = [bf.Curve("x"), "age"]
LAPLACE = {"terms": TERMS, "engine": "laplace", "random_state": 0}


@pytest.fixture(scope="module")
def survey():
    """Weights in the tens of thousands, largest among the extreme ages, so that design effects differ."""
    rng = np.random.default_rng(0)
    table, signal = study_table(rng, 2000)
    age = table["age"].to_numpy()
    weights = 20_000 * np.exp(rng.normal(0, 0.4, 2000)) * (0.3 + np.abs(age))
    return table, signal + 0.4 * age, weights


def sandwich(features, y, weights, mean, variance):
    """The weighted estimate of a GLM, and its design-based standard errors."""
    theta = np.zeros(features.shape[1])
    for _ in range(25):
        fitted = mean(features @ theta)
        bread = np.linalg.inv(features.T * (weights * variance(fitted)) @ features)
        theta += bread @ features.T @ (weights * (y - fitted))
    influence = features * (weights * (y - fitted))[:, None] @ bread
    return theta, np.linalg.norm(influence, axis=0), np.sqrt(bread.diagonal() * (weights @ weights) / weights.sum())


@pytest.mark.filterwarnings("ignore:The counts are overdispersed")
@pytest.mark.parametrize("family", ["gaussian", "poisson", "classes"])
def test_the_posterior_has_the_spread_of_the_sandwich(survey, family):
    table, signal, weights = survey
    rng = np.random.default_rng(1)
    y, mean, variance = {
        "gaussian": (signal + rng.normal(size=2000), lambda predictor: predictor, np.ones_like),
        "poisson": (rng.poisson(np.exp(signal / 2)), np.exp, lambda mean: mean),
        "classes": (rng.logistic(size=2000) < signal, special.expit, lambda mean: mean * (1 - mean)),
    }[family]
    options = LAPLACE | {"weighting": "survey"} | ({} if family == "classes" else {"family": family})
    estimator = bf.FunctionalClassifier if family == "classes" else bf.FunctionalRegressor
    fit = estimator(bf.Spline(5), **options).fit(table, y, weights)._fit
    estimate, se, merely_rescaled = sandwich(fit.training.sample.features, y, weights, mean, variance)
    draws = fit.posterior.chains.theta
    assert np.abs((draws.mean(axis=0) - estimate) / se).max() < 0.15
    assert draws.std(axis=0) == pytest.approx(se, rel=0.07)
    assert se[1] > 1.1 * merely_rescaled[1]


def test_the_scale_of_survey_weights_says_nothing(survey):
    table, signal, weights = survey
    y = signal + np.random.default_rng(1).normal(size=2000)
    estimator = bf.FunctionalRegressor(bf.PSpline(8), terms=TERMS, weighting="survey", random_state=0)
    raw, small = (estimator.fit(table, y, weights * factor).fixed_effects_ for factor in (1, 2.0**-30))
    assert raw.to_numpy() == pytest.approx(small.to_numpy())


def test_a_heavy_row_has_the_noise_of_any_other(survey, tmp_path):
    """As precisions, these weights would give the heavy rows intervals that are far too narrow."""
    table, signal, weights = (each[:400] for each in survey)
    y = signal + np.random.default_rng(1).normal(size=400)
    fit = bf.FunctionalRegressor(bf.PSpline(8), weighting="survey", draws=1000, **LAPLACE).fit(table, y, weights)
    rows = fit.validate().predictions
    assert fit.noise_sd_ == pytest.approx(1, abs=0.1)
    assert special.ndtri(rows["pit"][weights > np.median(weights)]).std() == pytest.approx(1, abs=0.12)
    assert rows["weight"].sum() == pytest.approx(weights.sum() ** 2 / (weights @ weights))
    fit.save(tmp_path / "model.nc")
    assert bf.load(tmp_path / "model.nc").summary() == fit.summary()
    assert "Weights are a survey's" in fit.summary()
    assert "copies" not in fit.summary()


def test_survey_weights_find_no_regions_in_noise(survey):
    table, _, weights = survey
    y = np.random.default_rng(2).random(2000) < 0.3
    options = {"model": bf.PSpline(8), **LAPLACE}
    assert bf.FunctionalClassifier(weighting="survey", **options).fit(table, y, weights).regions().empty
    assert not bf.FunctionalClassifier(weighting="frequency", **options).fit(table, y, weights).regions().empty


@pytest.mark.parametrize(
    ("change", "sign"),
    [(lambda w: w, "not whole"), (lambda w: w / w.mean(), "not whole"), (np.round, "always with the same outcome")],
)
def test_weights_that_are_not_counts_are_refused(survey, change, sign):
    table, signal, weights = survey
    with pytest.raises(ValueError, match=f"{sign}.*weighting='survey'"):
        bf.FunctionalClassifier(**LAPLACE).fit(table, signal > 0, change(weights))
    with pytest.raises(ValueError, match="weighting='survey'"):
        bf.FunctionalRegressor(family="poisson", **LAPLACE).fit(table, signal > 0, change(weights))


def test_a_table_of_large_counts_is_the_binomial_model(cohort):
    table, signal = cohort
    successes = np.random.default_rng(0).binomial(500, special.expit(signal / 2))
    twice = table.iloc[np.tile(np.arange(200), 2)].reset_index(drop=True)
    counted = bf.FunctionalClassifier(bf.Spline(5), **LAPLACE)
    counted.fit(twice, np.repeat([1, 0], 200), np.r_[successes, 500 - successes], replicates=False)
    binomial = bf.FunctionalRegressor(bf.Spline(5), family="binomial", **LAPLACE).fit(table, successes, trials=500)
    one, other = counted.fixed_effects_, binomial.fixed_effects_
    assert np.abs((one["mean"] - other["mean"]) / other["sd"]).max() < 0.1
    assert one["sd"].to_numpy() == pytest.approx(other["sd"], rel=0.06)


@pytest.mark.parametrize(
    ("options", "weights", "message"),
    [
        ({"weighting": "sampling"}, 1, "weighting must be one of"),
        ({"weighting": "survey"}, None, "no weights were given"),
        ({"weighting": "survey"}, [1e6] + [1] * 199, "worth only 1 equally weighted"),
        ({"weighting": "frequency"}, 2, "whose weights are precisions"),
        ({"weighting": "survey", "engine": "exact"}, 2, "no closed form with survey weights"),
    ],
)
def test_a_weighting_that_cannot_apply_is_refused(cohort, options, weights, message):
    with pytest.raises(ValueError, match=message):
        bf.FunctionalRegressor(terms=TERMS, **options).fit(*cohort, weights)
