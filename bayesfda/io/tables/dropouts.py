"""Spot runs of exact zeros that a detector wrote in place of readings."""

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.inputs.labels import label_families

MIN_RUN = 3
MAX_ZERO_SHARE = 0.25  # above this, zeros are ordinary values, as in counts or rainfall
MIN_JUMP = 5  # in typical steps between neighbouring points: a curve that fades to zero has not dropped out
SHOWN = 5


def detector_dropouts(table: pd.DataFrame) -> str | None:
    """A one-line message naming the rows and ranges where curves drop abruptly to exact zeros, or None."""
    is_numeric = [pd.api.types.is_numeric_dtype(dtype) for dtype in table.dtypes]
    runs = []
    for family in label_families(table.columns):
        columns = sorted((column for column in family if is_numeric[column]), key=family.__getitem__)
        if len(columns) > MIN_RUN:
            values = table.iloc[:, columns].to_numpy(float, na_value=np.nan)
            runs += [(row, columns[first], columns[last]) for row, first, last in _abrupt_zero_runs(values)]
    if not runs:
        return None
    places = [
        f"{_row_name(table.index, row)} at {_text(table.columns[first])} to {_text(table.columns[last])}"
        for row, first, last in sorted(runs)[:SHOWN]
    ]
    more = f"; and {len(runs) - SHOWN} more" if len(runs) > SHOWN else ""
    return f"Runs of exact zeros look like detector dropouts: {'; '.join(places)}{more}. Empty those cells if so."


def _abrupt_zero_runs(values: Array) -> list[tuple[int, int, int]]:
    """Row, first column and last column of each run."""
    zero = values == 0
    if not (zero[:, 1:] & zero[:, :-1]).any() or np.median(zero.mean(axis=1)) > MAX_ZERO_SHARE:
        return []
    edges = np.diff(zero.astype(np.int8), axis=1, prepend=0, append=0)
    (rows, starts) = np.nonzero(edges == 1)
    (_, stops) = np.nonzero(edges == -1)
    readings = np.where(zero | ~np.isfinite(values), np.nan, values)
    steps = np.abs(np.diff(readings, axis=1))
    steps = steps[steps > 0]
    typical_step = np.median(steps) if steps.size else 0.0
    padded = np.abs(np.pad(readings, ((0, 0), (1, 1)), constant_values=np.nan))
    jumps = np.fmax(padded[rows, starts], padded[rows, stops + 1])  # NaN for a row of zeros alone
    is_dropout = (stops - starts >= MIN_RUN) & ~(jumps < MIN_JUMP * typical_step)
    return list(zip(rows[is_dropout], starts[is_dropout], stops[is_dropout] - 1, strict=True))


def _row_name(index: pd.Index, row: int) -> str:
    return f"row {row + 1}" if isinstance(index, pd.RangeIndex) else f"sample {str(index[row])!r}"


def _text(label: object) -> str:
    return f"{label:g}" if isinstance(label, float) else " ".join(str(label).split())
