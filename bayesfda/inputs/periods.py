"""Labels that count whole periods, such as `temp_lag3` or `week_12`, and are no positions on a continuous t."""

import re

import numpy as np

from bayesfda.arrays import Array

_LAG = re.compile(r"(.*[\W_])?lags?[\W_]*", re.IGNORECASE)
_PERIOD = re.compile(r"(.*[\W_])?(day|week|month|quarter|year)s?[\W_]*", re.IGNORECASE)


def names_periods(prefix: str, unit: str, points: Array) -> bool:
    """Any whole lags do. Weeks must follow one another, since weeks 0, 4 and 12 are moments on a curve."""
    if (points % 1 != 0).any():
        return False
    are_consecutive = len(points) > 1 and np.median(np.diff(np.sort(points))) == 1
    return bool(_LAG.fullmatch(prefix) or (are_consecutive and any(map(_PERIOD.fullmatch, (prefix, unit)))))
