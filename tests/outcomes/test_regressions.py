"""The binomial, gamma and beta families."""

import numpy as np
import pytest
from scipy import special

import bayesfda as bf
from bayesfda.families import FAMILIES, Family
from bayesfda.families.likelihood import Outcomes

OPTIONS = {"model": bf.PSpline(8), "terms": [bf.Curve("x"), "age"], "engine": "laplace", "random_state": 0}
PARAMETERS = {"shape": 0.7, "precision": 6.0, "trials": np.arange(1.0, 31.0)}


@pytest.fixture(scope="module")
def binomial(cohort):
    table, signal = cohort
    rng = np.random.default_rng(0)
    trials = rng.integers(1, 40, 200)
    y = rng.binomial(trials, special.expit(signal))
    return bf.FunctionalRegressor(family="binomial", **OPTIONS).fit(table, y, trials=trials), y, trials


@pytest.mark.parametrize("name", ["binomial", "gamma", "beta"])
def test_the_formulas_are_scipys(name):
    family = FAMILIES[name]
    predictor = np.linspace(-2, 2, 30)
    y = family.draw(predictor, PARAMETERS, np.random.default_rng(0))
    for method in ("log_density", "cdf"):
        slow = getattr(Family, method)(family, y, predictor, PARAMETERS)
        assert getattr(family, method)(y, predictor, PARAMETERS) == pytest.approx(slow)
    assert family.mean(predictor, PARAMETERS) == pytest.approx(family.in_scipy(predictor, PARAMETERS).mean())

    working = family.working(Outcomes(y, 1.0, 1.0, PARAMETERS["trials"]), predictor, PARAMETERS)
    above, below = (family.log_density(y, predictor + step, PARAMETERS) for step in (1e-5, -1e-5))
    assert working.factor * (working.outcome - predictor) == pytest.approx((above - below) / 2e-5, abs=1e-6)


def test_a_binomial_predicts_a_probability_or_its_trials_successes(cohort, binomial):
    table = cohort[0].head(20)
    fit, _, trials = binomial
    trials = trials[:20]
    assert fit.predict(table, trials=trials) == pytest.approx(trials * fit.predict(table))
    of_one = fit.predict_interval(table, kind="mean").to_numpy()
    assert fit.predict_interval(table, kind="mean", trials=trials).to_numpy() == pytest.approx(trials[:, None] * of_one)
    draws = fit.predict_draws(table, trials=trials).to_numpy().reshape(-1, 20)
    bounds = fit.predict_interval(table, trials=trials)[["lower", "upper"]].to_numpy().T
    assert np.abs(bounds - np.quantile(draws, [0.025, 0.975], axis=0)).max() <= 1
    assert (draws <= trials).all()


def test_a_binomial_is_scored_out_of_its_trials(cohort, binomial):
    table, _ = cohort
    fit, y, trials = binomial
    held_out = fit.validate()
    assert 0.9 < held_out.coverage < 1
    assert 0 < fit.validate(table, y, trials=trials).r2 - held_out.r2 < 0.02
    assert fit.score(table, y, trials=trials) == pytest.approx(fit.validate(table, y, trials=trials).r2)
    for call in (fit.score, fit.validate):
        with pytest.raises(ValueError, match="needs the number of trials"):
            call(table, y)


def test_overdispersed_successes_are_noticed(cohort, binomial):
    table, signal = cohort
    rng = np.random.default_rng(0)
    y = rng.binomial(30, special.expit(signal + rng.normal(0, 0.6, 200)))
    assert "Dispersion          passed" in binomial[0].summary()
    with pytest.warns(UserWarning, match="times the binomial variance"):
        bf.FunctionalRegressor(family="binomial", **OPTIONS).fit(table, y, trials=30)


@pytest.mark.parametrize("name", ["gamma", "beta"])
def test_intervals_of_a_very_skewed_outcome_are_the_quantiles_of_its_mixture(cohort, name):
    table, signal = cohort
    y = FAMILIES[name].draw(signal - 1, {"shape": 0.25, "precision": 2.0}, np.random.default_rng(0))
    fit = bf.FunctionalRegressor(family=name, **OPTIONS).fit(table, y)
    posterior = fit.to_arviz()["posterior"].to_dataset().stack(sample=["chain", "draw"]).transpose("sample", ...)
    parameters = {each: posterior[each].to_numpy()[:, None] for each in FAMILIES[name].parameter_names}
    mixture = FAMILIES[name].in_scipy(posterior["predictor"].to_numpy()[:, :10], parameters)
    bounds = fit.predict_interval(table.head(10))
    assert mixture.cdf(bounds["lower"]).mean(axis=0) == pytest.approx(0.025, rel=1e-3)
    assert mixture.sf(bounds["upper"]).mean(axis=0) == pytest.approx(0.025, rel=1e-3)


@pytest.mark.parametrize(
    ("family", "y", "arguments", "message"),
    [
        ("binomial", [0, 1, 2, 3], {}, "needs the number of trials"),
        ("binomial", [0, 1, 2, 3], {"trials": 2}, "Rows 3, 7.* more successes than trials"),
        ("binomial", [0, 1, 2, 3], {"trials": 3.5}, "trials must be whole numbers"),
        ("binomial", [0, 1, 2, 3], {"trials": 0}, "trials is missing or not positive"),
        ("binomial", [0, 0.5, 0.2, 1], {"trials": 10}, "give the successes as y"),
        ("binomial", [1, 2, 3, 4], {"trials": [1, 2, 3, 4] * 50}, "y/trials is constant"),
        ("binomial", [0, 1, 2, 3], {"exposure": 3}, "exposure does not apply"),
        ("poisson", [0, 1, 2, 3], {"trials": 3}, "trials does not apply"),
        ("gamma", [0, 1, 2, 3], {}, "positive outcomes, but rows 0, 4"),
        ("beta", [0.1, 0.2, 0.3, 1], {}, "strictly between 0 and 1, but rows 3, 7"),
    ],
)
def test_bad_outcomes_are_refused(cohort, family, y, arguments, message):
    with pytest.raises(ValueError, match=message):
        bf.FunctionalRegressor(family=family, **OPTIONS).fit(cohort[0], y * 50, **arguments)
