"""Proportional hazards."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate
from sklearn.model_selection import cross_val_score

import bayesfda as bf
from bayesfda.assessment.concordance import concordance
from bayesfda.families import ProportionalHazards
from bayesfda.families.likelihood import Outcomes
from bayesfda.presentation.plots.survival import kaplan_meier
from examples.benchmarks.outcomes import study_table

OPTIONS = {"model": bf.PSpline(8), "terms": [bf.Curve("x"), "age"], "engine": "laplace", "random_state": 0}


def followed(signal, step=None):
    """A Weibull baseline, H₀(t) = t². With a `step`, times are known only to the next visit."""
    rng = np.random.default_rng(1)
    onset = np.sqrt(rng.exponential(np.exp(-signal)))
    leaving = rng.uniform(0, 3, len(signal))
    if step:
        onset, leaving = (np.ceil(each / step) * step for each in (onset, leaving))
    return np.minimum(onset, leaving), onset <= leaving


@pytest.fixture(scope="module")
def fit(cohort):
    table, signal = cohort
    return bf.FunctionalSurvival(**OPTIONS).fit(table, *followed(signal))


@pytest.mark.parametrize("step", [None, 0.5])
def test_the_density_the_survival_curve_and_the_draws_agree(cohort, step):
    times, events = followed(cohort[1], step)
    family = ProportionalHazards.of(times, events)
    parameters = dict(zip(family.parameter_names, np.linspace(1.5, 0.3, family.n_segments), strict=True))
    predictor = np.array([0.3])

    def density(time):
        y = np.array([time])
        return np.exp(family.log_density(family.transform(y), predictor, parameters) + family.log_jacobian(y)).item()

    def survival(time):
        return density(-time)

    draws = family.restore(family.draw(np.full(40_000, 0.3), parameters, np.random.default_rng(0)))
    for time in (0.1, 0.7, 1.2, 3.3):
        below = integrate.quad(
            density, 0, time, points=[*np.exp(family.knots).clip(max=time), 0.5][: 10 * (time > 0.5)]
        )
        assert below[0] == pytest.approx(1 - survival(time), abs=1e-6)
        assert np.mean(draws > time) == pytest.approx(survival(time), abs=0.008)
    if step:
        assert density(1.0) * step == pytest.approx(survival(0.5) - survival(1.0))
        assert density(0.5) * step == pytest.approx(1 - survival(0.5))

    y = family.transform(np.where(events, times, -times))
    working = family.working(Outcomes(y, 1.0, 1.0), cohort[1], parameters)
    above, below = (family.log_density(y, cohort[1] + nudge, parameters) for nudge in (1e-5, -1e-5))
    assert working.factor * (working.outcome - cohort[1]) == pytest.approx((above - below) / 2e-5, abs=1e-6)


def test_the_concordance_is_that_of_every_pair():
    rng = np.random.default_rng(0)
    times, risks = rng.integers(0, 12, (2, 80))
    events = rng.random(80) < 0.6
    weights = rng.uniform(0.5, 2, 80)
    outlived = (times > times[:, None]) | ((times == times[:, None]) & ~events)
    pairs = np.outer(weights * events, weights) * outlived
    expected = np.sum(pairs * np.heaviside(risks[:, None] - risks, 0.5)) / pairs.sum()
    assert concordance(times, events, risks, weights) == pytest.approx(expected)
    assert np.isnan(concordance(times, np.zeros(80, bool), risks, weights))


def test_survival_bands_hold_the_true_curves(cohort, fit):
    table, signal = cohort
    times = np.array([0, 0.4, 0.8, 1.3])
    curves = fit.predict_survival(table, times)
    truth = np.exp(-np.outer(np.exp(signal), times**2))
    assert ((curves["lower"] <= truth) & (truth <= curves["upper"])).mean() > 0.9
    assert np.abs(curves["mean"] - truth).mean() < 0.04
    with pytest.warns(UserWarning, match="survival to 9 is an extrapolation"):
        fit.predict_survival(table.head(2), 9)


def test_hazards_are_relative_to_the_average_row(cohort, fit):
    table, signal = cohort
    bounds = fit.predict_interval(table)
    assert fit.predict(table).mean() == pytest.approx(0, abs=1e-10)
    assert bounds["mean"].to_numpy() == pytest.approx(fit.predict(table))
    assert pd.Series(signal - signal.mean()).between(bounds["lower"], bounds["upper"]).mean() > 0.9
    assert np.ptp(fit.predict_interval(table.mean().to_frame().T)) < 1e-8


@pytest.mark.filterwarnings("ignore:The longest follow-up")
def test_the_interval_of_a_time_is_read_off_its_survival_curve(cohort, fit):
    row = cohort[0].head(1)
    times = fit.predict_interval(row, kind="outcome").iloc[0]
    assert fit.predict_survival(row, times)["mean"][0].to_numpy() == pytest.approx([0.5, 0.975, 0.025], abs=1e-4)
    assert fit.predict_draws(row).median() == pytest.approx(times["median"], rel=0.05)


def test_the_unit_of_time_changes_only_the_densities(cohort, fit):
    table, signal = cohort
    times, events = followed(signal)
    in_days = bf.FunctionalSurvival(**OPTIONS).fit(table, 365 * times, events)
    assert in_days.predict(table) == pytest.approx(fit.predict(table), abs=1e-5)
    assert in_days.loo().elpd == pytest.approx(fit.loo().elpd - events.sum() * np.log(365), abs=1e-3)


def test_held_out_scores_are_near_those_of_new_rows(cohort, fit):
    table, signal = study_table(np.random.default_rng(5), 2000)
    times, events = followed(signal + 0.5 * table["age"].to_numpy())
    tested = fit.validate(table, times, event=events)
    held_out = fit.validate()
    assert tested.concordance == pytest.approx(fit.score(table, times, events))
    assert held_out.concordance == pytest.approx(tested.concordance, abs=0.05)
    assert held_out.concordance < fit.score(cohort[0], *followed(cohort[1]))
    assert held_out.log_score == pytest.approx(tested.log_score, abs=0.1)
    assert held_out.event_ratio == pytest.approx(1, abs=0.05)


def test_four_visits_leave_the_hazard_ratio_unbiased():
    table, signal = study_table(np.random.default_rng(0), 4000)
    fit = bf.FunctionalSurvival(draws=400, **OPTIONS).fit(table, *followed(signal + table["age"].to_numpy(), 0.75))
    age = fit.fixed_effects_.loc["age"]
    assert abs(age["mean"] - 1) < 2 * age["sd"] < 0.07


def test_a_structured_y_serves_scikit_learn(cohort, fit):
    table, signal = cohort
    times, events = followed(signal)
    y = np.rec.fromarrays([events, times], names=["died", "years"])
    estimator = bf.FunctionalSurvival(**OPTIONS)
    assert estimator.fit(table, y).predict(table) == pytest.approx(fit.predict(table))
    assert "years (proportional_hazards), 200 rows" in estimator.summary()
    assert cross_val_score(estimator, table, y, cv=3).mean() == pytest.approx(fit.validate().concordance, abs=0.04)
    alone = bf.FunctionalSurvival(**OPTIONS | {"terms": ["age"], "model": None}).fit(table, y)
    ranking = bf.compare({"age": alone, "both": estimator}, test=(table, y))
    assert ranking["concordance"].to_dict() == pytest.approx(
        {"both": fit.score(table, y), "age": alone.score(table, y)}
    )


def test_times_of_zero_are_fitted_and_missing_ones_are_named(cohort):
    table, signal = cohort
    times, events = followed(signal)
    events = pd.Series(events, dtype="boolean").mask(table.index == 7)
    times = np.where(times < 0.15, 0, times)
    times[3] = np.nan
    with pytest.warns(UserWarning, match="Left out 2 rows.*3, 7"):
        fit = bf.FunctionalSurvival(**OPTIONS).fit(table, times, events)
    rows = fit.validate().predictions
    assert rows["event"].sum() == events.drop(3).sum()
    assert np.isfinite(rows["log_density"]).all()
    assert fit.fixed_effects_.loc["age", "mean"] == pytest.approx(0.5, abs=0.2)


def test_the_time_is_refused_as_a_predictor(cohort):
    table, signal = cohort
    times, events = followed(signal)
    with pytest.raises(ValueError, match="The outcome 'age' is among the predictors"):
        bf.FunctionalSurvival(**OPTIONS).fit(table.assign(age=times), times, events)


def test_the_kaplan_meier_curve_keeps_a_censored_row_at_risk_to_its_time():
    rows = pd.DataFrame({"time": [1, 2, 2, 3, 4], "event": [True, True, False, True, False]})
    assert kaplan_meier(rows).tolist() == pytest.approx([0.8, 0.6, 0.3, 0.3])


@pytest.mark.parametrize(
    ("y", "event", "message"),
    [
        (np.arange(200.0), None, "Give event="),
        (np.arange(200.0) - 1, [1] * 200, "negative in rows 0"),
        (np.arange(200.0), [1, 2] * 100, "true or 1 for an event.*hold 2"),
        (np.arange(200.0), ["dead", "alive"] * 100, "true or 1 for an event"),
        (np.arange(200.0), [0] * 200, "Too few events"),
        (np.arange(200.0), [1] * 199, "event has 199"),
        (np.ones(200), [0, 1] * 100, "Every time is 1"),
        (np.arange(200).astype("timedelta64[D]"), [1] * 200, "such as days of follow-up"),
        (np.zeros(200, [("a", float), ("b", float)]), None, "boolean field"),
        (np.zeros(200, [("a", bool), ("b", float)]), [1] * 200, "Leave out event="),
    ],
)
def test_bad_follow_up_is_refused(cohort, y, event, message):
    with pytest.raises(ValueError, match=message):
        bf.FunctionalSurvival(**OPTIONS).fit(cohort[0], y, event)
