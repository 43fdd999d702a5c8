"""How long each row was followed, and whether that ended in the event."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesfda.inputs.outcome import numbers_per_row, per_row
from bayesfda.inputs.table import Table
from bayesfda.messages import listing


class FollowUp(NamedTuple):
    times: Any  # NaN where the time or the event is missing
    events: Any
    name: Any = None  # of the times


def given_follow_up(y: Any, event: Any) -> FollowUp:
    """From times and events, or from a structured array that holds both, as scikit-survival's does."""
    if isinstance(y, FollowUp):
        return y
    fields = y.dtype.names if isinstance(y, np.ndarray) else None
    if fields is None and event is None:
        raise ValueError(
            "Give event= beside the times: true where the event was seen, and false where the row was censored. "
            "Or give y as a structured array of the two."
        )
    if fields is None:
        return FollowUp(y, event, getattr(y, "name", None) or "time")
    if event is not None:
        raise ValueError("y is a structured array, which holds the events already. Leave out event=.")
    flags = [name for name in fields if y.dtype[name].kind == "b"]
    if len(fields) != 2 or len(flags) != 1:
        raise ValueError(f"A structured y needs a boolean field for the event and a time field, not {y.dtype}.")
    (time,) = set(fields) - set(flags)
    return FollowUp(y[time], y[flags[0]], time)


def follow_up(y: Any, table: Table) -> FollowUp:
    """As checked arrays, one entry for each row of X."""
    given = given_follow_up(y, None)
    if per_row(given.times, table, "time").dtype.kind in "mM":
        raise ValueError("The times must be numbers, such as days of follow-up: (end - start).dt.days.")
    times = numbers_per_row(given.times, table, "time")
    if (negative := times < 0).any():
        raise ValueError(f"The time is negative in rows {listing(table.index[negative])}.")
    labels = pd.Series(per_row(given.events, table, "event"))
    if (other := (labels.notna() & ~labels.isin([0, 1, False, True])).to_numpy()).any():
        raise ValueError(
            f"event must be true or 1 for an event, and false or 0 for a censored row, but rows "
            f"{listing(table.index[other])} hold {listing(labels[other].unique(), 3)}."
        )
    return FollowUp(np.where(labels.isna(), np.nan, times), labels.isin([1, True]).to_numpy(), given.name)
