"""Check what comes one to a row: outcomes, weights, exposures and group labels."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import DataConversionWarning

from bayesfda.arrays import Array
from bayesfda.inputs.frames import evaluated
from bayesfda.inputs.table import Table
from bayesfda.messages import counted, listing, warn


def per_row(values: Any, table: Table, name: str) -> Array:
    """One value for each row of X, in X's order."""
    if isinstance(values, str):
        raise ValueError(f"{name} must have one value a row. Give the column itself, as in X[{values!r}].")
    values = evaluated(values)
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(float), np.nan)
    array = np.asarray(values)
    if array.ndim == 2 and array.shape[1] == 1:
        message = f"A column-vector {name} was passed when a 1d array was expected. Its one column is used."
        warnings.warn(message, DataConversionWarning, stacklevel=2)
        array = array[:, 0]
    if array.ndim != 1:
        advice = " Fit several outcomes one at a time." if name == "y" and array.ndim == 2 else ""
        raise ValueError(f"{name} must be a 1d array with one value a row, but has shape {array.shape}.{advice}")
    index = _row_labels(values)
    if table.axis and index is not None and index.name == table.axis:
        raise ValueError(
            f"{name} runs along {table.axis!r}, which is X's second dimension. "
            f"Put the samples first with X.transpose({table.axis!r}, ...)."
        )
    if len(array) != len(table):
        advice = " X looks transposed: it needs one row a curve." if len(array) == table.width else ""
        raise ValueError(f"The lengths differ: X has {len(table)} rows, but {name} has {len(array)}.{advice}")
    if index is not None and _misaligned(index, table):
        raise ValueError(
            f"X and {name} share row labels, but in a different order. Pair them by label with {name}.loc[X.index], "
            f"or by position with {name}.to_numpy()."
        )
    return array


def _row_labels(values: Any) -> pd.Index | None:
    index = values.get_index(values.dims[0]) if hasattr(values, "get_index") else getattr(values, "index", None)
    return index if isinstance(index, pd.Index) else None


def _misaligned(index: pd.Index, table: Table) -> bool:
    """An index that only counts rows says nothing, unless the other is a shuffle of it."""
    if table.labels is None or index.equals(table.index):
        return False
    ours = table.index.tolist()
    theirs = index.tolist()
    if list(range(len(index))) in (ours, theirs):
        return set(ours) == set(theirs)
    shared = set(ours) & set(theirs)
    return any(one != other and one in shared for one, other in zip(ours, theirs, strict=True))


def numbers_per_row(values: Any, table: Table, name: str) -> Array:
    """A new array of floats, with NaN where a value is missing."""
    array = per_row(values, table, name)
    if array.dtype.kind in "cMm":
        raise ValueError(f"Complex data not supported, nor dates: {name} must be real numbers, not {array.dtype}.")
    if array.dtype.kind in "fiub":
        numbers = array.astype(float)
    else:
        numbers = pd.to_numeric(pd.Series(array), errors="coerce").to_numpy(float, na_value=np.nan)
        if (text := np.isnan(numbers) & pd.notna(array)).any():
            raise ValueError(
                f"{name} must be numeric, but rows {listing(table.index[text])} hold {listing(array[text], 3)}."
            )
    if (infinite := np.isinf(numbers)).any():
        raise ValueError(f"{name} holds infinity in rows {listing(table.index[infinite])}.")
    return numbers


def amounts_per_row(values: Any, table: Table, name: str, zero_allowed: bool = False) -> Array:
    """Weights or exposures. One number stands for every row."""
    amounts = numbers_per_row(np.full(len(table), values) if np.isscalar(values) else values, table, name)
    if (bad := ~(amounts >= 0 if zero_allowed else amounts > 0)).any():
        fault = "negative" if zero_allowed else "not positive"
        raise ValueError(f"{name} is missing or {fault} in rows {listing(table.index[bad])}.")
    return amounts


def rows_with_outcomes(missing: Array, table: Table) -> Array:
    """The others are left out, with a warning."""
    if missing.all():
        raise ValueError("y is missing (NaN) in every row.")
    if missing.any():
        warn(f"Left out {counted(int(missing.sum()), 'row')} with no outcome (NaN): {listing(table.index[missing])}.")
    return np.flatnonzero(~missing)


def amounts_of(values: Any, rows: Array, table: Table, name: str, zero_allowed: bool = False) -> Array:
    """The exposures or weights of some rows. Those of the others may be missing, as their outcomes are."""
    given = np.full(len(table), values) if np.isscalar(values) else numbers_per_row(values, table, name)
    return amounts_per_row(given[rows], table.take(rows), name, zero_allowed)


def distinct_rows(*matrices: Array) -> Array:
    """A code for each row, shared by rows that are identical in every matrix, in order of first appearance."""
    key = np.zeros(len(matrices[0]))
    for matrix in matrices:  # a few columns tell nearly all rows apart, without a pass over the rest
        for column in np.asarray(matrix[:, :: max(1, matrix.shape[1] // 4)]).T:
            key = key * np.pi + column
    ordered = np.sort(key)
    tied = ordered[1:][ordered[1:] == ordered[:-1]]
    codes = np.arange(len(key))
    if not len(tied):
        return codes
    first: dict[bytes, int] = {}
    candidates = np.flatnonzero(np.isin(key, tied))
    values = np.hstack([np.asarray(matrix[candidates]) for matrix in matrices]) + 0.0  # −0.0 is 0.0
    for row, cells in zip(candidates.tolist(), values, strict=True):
        codes[row] = first.setdefault(cells.tobytes(), row)
    return pd.factorize(codes)[0]
