"""Exposure histories: a daily series as one curve a day, over the lag."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.inputs.scalars import days_since_epoch, finite_numbers
from bayesfda.messages import listing, warn

DATE_LENGTH = len("2021-03-31")
EARLIEST_NUMERAL = 1800_01_01  # a number between these is a date without its dashes
LATEST_NUMERAL = 2200_12_31
BY_DATE = 'Index it by date, as in table.set_index("date")["temp"].'


def lagged(series: Any, lags: int | Iterable[int]) -> pd.DataFrame:
    """Each day's history: for a series called `temp`, the column `temp_lag3` holds its value three days earlier.

    The result has the series' own rows, in their order. Days are matched by date, so they may be unsorted or have
    gaps. A day that is missing, or before the first, gives NaN.

    Args:
        series: A Series indexed by dates, by periods, or by whole numbers under a name such as `"day"`. With several
            levels, such as city and date, the last is the time and the others tell the series apart.
        lags: The lags to give. One number is the longest, so 21 means 0 to 21.
    """
    if np.ndim(series) != 1:
        raise ValueError(f"lagged takes one series, but this has shape {np.shape(series)}.")
    series = series.to_series() if hasattr(series, "dims") else pd.Series(series)
    if series.empty:
        raise ValueError("The series is empty.")
    wanted = _checked_lags(lags)
    values = _values(series)
    days = _day_numbers(series.index.get_level_values(-1))
    owners = _owners(series.index)

    known = pd.MultiIndex.from_arrays([owners, days])
    if known.has_duplicates:
        raise ValueError(
            f"The series has more than one value a day, at {listing(map(str, series.index[known.duplicated()]))}. "
            "Average them, or index several series by their name and then the date."
        )
    prefix = "lag" if series.name is None else f"{series.name}_lag"
    history = {}
    for lag in wanted:
        earlier = known.get_indexer(pd.MultiIndex.from_arrays([owners, days - lag]))
        history[f"{prefix}{lag}"] = np.where(earlier >= 0, values[earlier], np.nan)
    if empty := [name for name, column in history.items() if np.isnan(column).all()]:
        warn(f"No row has a value for {listing(empty)}. Lags count days: for weeks or months, use series.to_period().")
    return pd.DataFrame(history, series.index)


def _checked_lags(lags: Any) -> list[int]:
    given = list(lags) if isinstance(lags, Iterable) else [lags]
    whole = all(isinstance(lag, Integral) and not isinstance(lag, bool) and int(lag) >= 0 for lag in given)
    if not given or not whole or len(set(given)) < len(given):
        raise ValueError(f"lags must be the longest lag or a list of distinct ones, whole and from 0 up, not {lags!r}.")
    return [int(lag) for lag in (given if isinstance(lags, Iterable) else range(lags + 1))]


def _values(series: pd.Series) -> Array:
    present = series.notna().to_numpy()
    values = np.full(len(series), np.nan)
    values[present] = finite_numbers(series[present], "The series")
    return values


def _owners(index: pd.Index) -> Array:
    """A code for the series that each row belongs to."""
    if index.nlevels == 1:
        return np.zeros(len(index), dtype=int)
    names = index.droplevel(-1)
    if (unnamed := names.to_frame().isna().any(axis=1).to_numpy()).any():
        raise ValueError(f"The index does not say which series these rows are of: {listing(map(str, index[unnamed]))}.")
    return pd.factorize(names)[0]


def _day_numbers(index: pd.Index) -> Array:
    if index.hasnans:
        raise ValueError(f"The series has no date in places {listing(np.flatnonzero(index.isna()))}, counting from 0.")
    if isinstance(index, pd.PeriodIndex):
        return index.astype("int64").to_numpy()
    if index.dtype.kind in "iuf" and not EARLIEST_NUMERAL <= index.min() <= index.max() <= LATEST_NUMERAL:
        return _given_numbers(index)
    local_dates = pd.Series(index.astype(str)).str[:DATE_LENGTH]  # a change of the clocks must not shift a day
    return days_since_epoch(local_dates, "The series' index").astype(int)


def _given_numbers(index: pd.Index) -> Array:
    """An index without a name only counts the rows, and no longer says which day follows which once it is disturbed."""
    numbers = index.to_numpy(float)
    if (numbers % 1 != 0).any():
        raise ValueError(f"The series' index holds numbers that are not whole. {BY_DATE}")
    if index.name is None:
        if (np.diff(numbers) != 1).any():
            raise ValueError(f"The series has no dates, and its rows have been sorted or some left out. {BY_DATE}")
        warn(f"The series has no dates, so its rows are taken for consecutive days. {BY_DATE}")
    return numbers.astype(int)
