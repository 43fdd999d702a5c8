import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import bayesfda as bf


def outcome(table):
    return (table["signal"] + np.sin(table["age"] / 6) + table["noise"]).rename("y")


def fitted(table, *smooths, y=None, **options):
    options = {"model": bf.PSpline(8), "smoothing": "reml", "draws": 400, "random_state": 0} | options
    terms = [bf.Curve("x_"), *smooths]
    return bf.FunctionalRegressor(terms=terms, **options).fit(table, outcome(table) if y is None else y)


@pytest.fixture(scope="module")
def default(study):
    return fitted(study, bf.Smooth("age"), model=None, smoothing="bayes")


def test_the_band_holds_the_centred_truth(study, default):
    bands = default.smooth()
    truth = np.sin(bands["age"] / 6) - np.sin(study["age"] / 6).mean()
    assert ((bands["lower"] < truth) & (truth < bands["upper"])).mean() > 0.9
    assert (bands["upper"] - bands["lower"]).median() < 0.3
    assert default.smooth("age", study["age"])["mean"].mean() == pytest.approx(0, abs=1e-10)


def test_predictions_differ_by_the_smooth(study, default):
    rows = study.iloc[[0, 0]].assign(age=[30, 50])
    assert np.diff(default.predict(rows)) == pytest.approx(np.diff(default.smooth(at=[30, 50])["mean"]))


def test_arviz_has_the_same_function(default):
    draws = default.to_arviz()["posterior"]["smooth_age"]
    bands = default.smooth()
    assert_allclose(draws["at_age"], bands["age"])
    assert_allclose(draws.mean(["chain", "draw"]), bands["mean"], atol=0.25 * float(bands["sd"].max()))


def test_units_change_nothing(study):
    years = fitted(study, bf.Smooth("age"))
    seconds = fitted(study.assign(age=1e9 + study["age"] * 3e7), bf.Smooth("age"), y=outcome(study))
    assert_allclose(seconds.smooth()["mean"], years.smooth()["mean"], atol=1e-6)
    assert_allclose(seconds.lambda_, years.lambda_, rtol=1e-5)


def test_a_numeric_smoothing_is_for_curves_alone(study):
    components = fitted(study, bf.Smooth("age"), smoothing=7.0).variance_components_
    assert components.loc["x", "lambda"] == pytest.approx(7)
    assert components.loc["age", "lambda_lower"] < components.loc["age", "lambda_upper"] / 2


@pytest.mark.parametrize("periodic", [True, 24])
def test_a_periodic_smooth_repeats(study, periodic):
    y = study["signal"] + np.cos(2 * np.pi * study["hour"] / 24) + study["noise"]
    fit = fitted(study, bf.Smooth("hour", periodic=periodic), y=y)
    at = np.array([0.5, 12, 23.5])
    assert_allclose(fit.smooth(at=at - 48)["mean"], fit.smooth(at=at)["mean"])
    assert_allclose(fit.smooth(at=at)["mean"], np.cos(2 * np.pi * at / 24), atol=0.2)
    assert "period 24" in fit.summary()


def test_phases_that_differ_by_rounding_share_a_knot(study):
    years = study.assign(age=2000 + np.arange(160) / 6)
    assert "with 7 knots" in fitted(years, bf.Smooth("age", periodic=1)).summary()


def test_dates_give_a_trend_and_a_season_however_they_are_written(study):
    days = (study["date"] - study["date"].min()).dt.days
    y = study["signal"] + np.cos(2 * np.pi * days / 365.25) + days / 500 + study["noise"]
    smooths = bf.Smooth("date", 4), bf.Smooth("date", periodic=365.25, name="season")
    fit = fitted(study, *smooths, y=y)
    by_number = fitted(study.assign(date=days), *smooths, y=y)
    for written in (study["date"].astype(str), study["date"].dt.date, study["date"].dt.tz_localize("UTC")):
        assert_allclose(fit.predict(study.assign(date=written)), by_number.predict(study.assign(date=days)), atol=1e-6)
    assert fit.smooth("date")["date"][0] == study["date"].min()
    assert np.diff(fit.smooth("date", ["2020-06-01", "2021-10-14"])["mean"]) == pytest.approx(1, abs=0.2)
    with pytest.raises(ValueError, match="must be dates"):
        fit.predict(study.assign(date=days))


def test_far_outside_its_range_it_is_straight_and_warns(default):
    with pytest.warns(UserWarning, match="'age' is far outside its training range in rows 1, 2"):
        heights = default.smooth(at=[71, 81, 91])["mean"]
    assert np.diff(heights, 2) == pytest.approx(0, abs=1e-10)


def test_held_out_scores_see_the_smooth(study, default):
    line = fitted(study, "age")
    assert default.validate().rmse < 0.36 < 0.6 < line.validate().rmse
    assert bf.compare({"line": line, "smooth": default}).index[0] == "smooth"


def test_it_needs_no_curve(study):
    fit = bf.FunctionalRegressor(terms=[bf.Smooth("age")]).fit(study, outcome(study) - study["signal"])
    assert fit.validate().rmse < 0.35
    assert fit.plot(ax=Figure().subplots()).get_xlabel() == "age"


def test_it_is_plotted_by_name(default):
    ax = default.plot("age", ax=Figure().subplots())
    assert_allclose(ax.lines[-1].get_ydata(), default.smooth()["mean"])
    with pytest.raises(ValueError, match="not to a Smooth"):
        default.plot("age", resolution=3)


def test_a_saved_model_answers_alike(study, tmp_path):
    fit = fitted(study, bf.Smooth("date", 5, periodic=365.25), model=bf.Spline(5), smoothing="bayes")
    fit.save(tmp_path / "model.nc")
    loaded = bf.load(tmp_path / "model.nc")
    assert loaded.smooth("date").identical(fit.smooth("date"))
    assert loaded.predict_interval(study).equals(fit.predict_interval(study))
    assert loaded.summary() == fit.summary()


@pytest.mark.parametrize(
    ("changes", "terms", "message"),
    [
        ({"age": [1, 2] * 80}, [bf.Smooth("age")], "needs 3 distinct values, and 'age' has 2"),
        ({"age": [np.inf, *range(159)]}, [bf.Smooth("age")], "not a finite number in rows 0"),
        ({"age": [np.nan, *range(159)]}, [bf.Smooth("age")], "missing values in rows 0"),
        ({}, [bf.Smooth("arm")], "'arm' is not a finite number"),
        ({}, [bf.Smooth("age", 2)], "n_basis must be a whole number from 3"),
        ({}, [bf.Smooth("hour", periodic=1)], "within its period"),
        ({}, [bf.Smooth("hour", periodic="yes")], "periodic must be"),
        ({}, [bf.Smooth("date", periodic=True)], "give its period in days"),
        ({"known": lambda table: 2020 - table["age"]}, [bf.Smooth("age"), "known"], "includes a straight line"),
    ],
)
def test_bad_input_is_named(study, changes, terms, message):
    with pytest.raises(ValueError, match=message):
        fitted(study.assign(**changes), *terms, y=outcome(study))


def test_bad_questions_are_named(study, default):
    with pytest.raises(ValueError, match="one of 'age', not 'x'"):
        default.smooth("x")
    with pytest.raises(ValueError, match="not a finite number"):
        default.smooth(at=[30, np.nan])
    with pytest.raises(ValueError, match="must be real numbers"):
        default.smooth(at=pd.Timestamp("2020-01-01"))
    with pytest.raises(ValueError, match="no Smooth"):
        fitted(study).smooth()
