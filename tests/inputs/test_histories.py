import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import bayesfda as bf

DAYS = pd.date_range("2021-03-01", periods=280)  # the clocks change twice
TEMP = pd.Series(np.random.default_rng(0).normal(size=280), DAYS, name="temp")


def by_lookup(series, lags):
    return [[series.get(day - pd.Timedelta(days=lag), np.nan) for lag in lags] for day in series.index]


def test_gaps_and_disorder_shift_nothing():
    untidy = TEMP.mask(TEMP > 1.5).sample(frac=0.9, random_state=0)
    history = bf.lagged(untidy, 3)
    assert list(history) == ["temp_lag0", "temp_lag1", "temp_lag2", "temp_lag3"]
    assert history.index.equals(untidy.index)
    assert_array_equal(history, by_lookup(untidy, range(4)))
    assert_array_equal(bf.lagged(untidy, [7, 1]), by_lookup(untidy, [7, 1]))


@pytest.mark.parametrize(
    "index",
    [
        DAYS.astype(str),
        DAYS.date,
        DAYS.to_period("D"),
        DAYS.tz_localize("Europe/London"),
        DAYS + pd.to_timedelta(np.arange(280) % 24, unit="h"),
        DAYS.strftime("%Y%m%d").astype(int),
        pd.RangeIndex(280, name="day"),
    ],
)
def test_days_may_be_written_in_any_way(index):
    kept = np.arange(280) != 100
    assert_array_equal(bf.lagged(TEMP.set_axis(index)[kept], 2), by_lookup(TEMP[kept], range(3)))


def test_several_series_do_not_mix():
    cities = pd.concat({"Oslo": TEMP[:100], "Rome": TEMP[50:] + 10}).sample(frac=1, random_state=0)
    history = bf.lagged(cities, 2)
    assert_array_equal(history.loc["Rome"], by_lookup(cities["Rome"], range(3)))


def test_rows_without_dates_are_consecutive_only_with_a_warning():
    with pytest.warns(UserWarning, match="taken for consecutive days"):
        history = bf.lagged(TEMP.to_numpy(), 1)
    assert_array_equal(history["lag1"], TEMP.shift())


def test_months_are_steps_only_as_periods():
    monthly = TEMP.resample("MS").mean()
    with pytest.warns(UserWarning, match="No row has a value for 'temp_lag1'.*to_period"):
        bf.lagged(monthly, 1)
    assert_array_equal(bf.lagged(monthly.to_period(), 1)["temp_lag1"], monthly.shift())


def test_a_history_is_a_curve_over_the_lag():
    history = bf.lagged(TEMP.rename("pm10"), 5).dropna()
    y = history["pm10_lag2"] + np.random.default_rng(1).normal(0, 0.1, len(history))
    fit = bf.FunctionalRegressor().fit(history, y.to_numpy())
    assert fit.coefficient()["mean"].idxmax() == 2


@pytest.mark.parametrize(
    ("series", "lags", "message"),
    [
        (TEMP.iloc[[0, 1, 1]], 1, "more than one value a day, at '2021-03-02"),
        (TEMP.reset_index(drop=True).drop(5), 1, "sorted or some left out"),
        (TEMP.set_axis(DAYS.strftime("%d/%m/%Y")), 1, "must be dates, such as 2021-03-31"),
        (TEMP.set_axis(DAYS.where(DAYS[3] != DAYS)), 1, "no date in places 3"),
        (TEMP.set_axis(np.arange(280) / 2), 1, "not whole"),
        (TEMP.astype(object).mask(TEMP > 2, "n/a"), 1, "not a finite number"),
        (TEMP.to_frame(), 1, "one series"),
        (TEMP[:0], 1, "empty"),
        *((TEMP, lags, "lags must be") for lags in (-1, 1.5, True, [], [1, 1], "3")),
    ],
)
def test_bad_input_is_named(series, lags, message):
    with pytest.raises(ValueError, match=message):
        bf.lagged(series, lags)
