"""A column as numbers, or as dates. `what` names it in errors, as in "The covariate 'age'"."""

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.messages import listing

EPOCH = pd.Timestamp("1970-01-01")
DAY = pd.Timedelta(days=1)


def finite_numbers(column: pd.Series, what: str) -> Array:
    if column.dtype.kind in "cMm":
        advice = "" if column.dtype.kind == "c" else " It holds dates or durations. Convert it to numbers."
        raise ValueError(f"{what} must be real numbers, not {column.dtype}.{advice}")
    values = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    if (bad := ~np.isfinite(values)).any():
        raise ValueError(f"{what} is not a finite number in rows {listing(column.index[bad])}.")
    return values


def holds_dates(column: pd.Series) -> bool:
    """Judged by the first value. Text that is a number, such as "2021", is no date."""
    if column.dtype.kind not in "OU":
        return column.dtype.kind == "M"
    first = column.iloc[:1].astype(object)
    return bool(pd.to_numeric(first, errors="coerce").isna().all() and _timestamps(first).notna().all())


def days_since_epoch(column: pd.Series, what: str) -> Array:
    """Times with a zone count in UTC."""
    stamps = _timestamps(column)
    if (bad := stamps.isna().to_numpy()).any():
        raise ValueError(
            f"{what} must be dates, such as 2021-03-31, but rows {listing(column.index[bad])} "
            f"hold {listing(column[bad], 3)}."
        )
    return ((stamps.dt.tz_localize(None) - EPOCH) / DAY).to_numpy(float)


def as_dates(days: Array) -> Array:
    """The inverse of `days_since_epoch`, to the millisecond."""
    return (EPOCH + pd.to_timedelta(np.round(days * 86_400_000).astype(np.int64), unit="ms")).to_numpy()


def _timestamps(column: pd.Series) -> pd.Series:
    """Text must put the year first, since 03/04/2021 could be either of two days. Numbers are never dates."""
    if column.dtype.kind in "fiub":
        return pd.Series(pd.NaT, column.index)
    written = column if column.dtype.kind == "M" else column.astype(str)
    return pd.to_datetime(written, format="ISO8601", errors="coerce", utc=True, cache=False)
