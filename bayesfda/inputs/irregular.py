"""Curves that each subject had measured at its own positions."""

import warnings
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bayesfda.arrays import Array
from bayesfda.inputs.frames import as_pandas

FEWEST_POINTS = 50  # of a working grid
MOST_POINTS = 1000
MARGIN = 0.05  # the share of its span by which an observation may lie past the working grid


def pivot_curves(table: Any, id: Hashable, t: Hashable, value: Hashable, prefix: str = "") -> pd.DataFrame:
    """Turn one row an observation into one row a curve, with NaN where a curve was not observed.

    Other columns that are constant within each id, such as the outcome and covariates, are carried along; they may be
    blank on some of an id's rows. Those that vary within an id are left out, with a warning.

    Args:
        table: The observations, as a data frame in long format.
        id: The column that says which curve a row belongs to. It becomes the index, in order of first appearance.
        t: The column of numeric positions.
        value: The column of measurements.
        prefix: If given, the curve's columns are labelled f"{prefix}{t}" rather than by the number t.
    """
    table = as_pandas(table)
    _check_columns(table, [id, t, value])
    positions = _numbers(table[t])
    measurements = _numbers(table[value])
    for name, bad in ((id, table[id].isna().to_numpy()), (t, ~np.isfinite(positions))):
        if bad.any():
            raise ValueError(f"Column {name!r} is missing or infinite in rows {_listed(table.index[bad])}.")
    rows, ids = pd.factorize(table[id])
    points, columns = np.unique(positions, return_inverse=True)
    repeated = pd.Index(rows * len(points) + columns).duplicated()
    if repeated.any():
        pairs = dict.fromkeys(zip(table[id][repeated], table[t][repeated], strict=True))
        raise ValueError(
            f"Each ({id}, {t}) may occur once, but these are repeated: {_listed(pairs)}. "
            "Average the repeats, or give each replicate its own id."
        )
    values = np.full((len(ids), len(points)), np.nan)
    values[rows, columns] = measurements
    labels = [prefix + np.format_float_positional(point, trim="-") for point in points] if prefix else points
    carried = _constant_columns(table.drop(columns=[id, t, value]), rows)
    if clashes := carried.columns.intersection(labels).tolist():
        raise ValueError(f"The table already has columns named {_listed(clashes)}. Choose another prefix.")
    return pd.concat([carried, pd.DataFrame(values, columns=labels)], axis=1).set_axis(ids.rename(id))


def common_grid(values: Array, points: Array) -> Array | None:
    """A regular grid to work on, or None if the columns already are one grid that the curves share.

    They are if most cells are filled, or if they are few and a typical one is seen in five curves. Otherwise the
    grid spans the observations with twice as many points as a typical curve has, from 50 up to 1,000.
    """
    seen = ~np.isnan(values)
    used = seen.any(axis=0)
    curves_per_point = seen.sum(axis=0)[used]
    size = int(np.clip(2 * np.median(seen.sum(axis=1)), FEWEST_POINTS, MOST_POINTS))
    mostly_filled = curves_per_point.mean() > len(values) / 2
    few_and_shared = used.sum() <= 4 * size and np.median(curves_per_point) >= 5
    if mostly_filled or few_and_shared or used.sum() == 1:
        return None
    return np.linspace(points[used].min(), points[used].max(), size)


def regrid(values: Array, points: Array, grid: Array) -> Array:
    """Move each observation to the nearest point of an increasing `grid`; average those that meet, NaN elsewhere."""
    seen = ~np.isnan(values)
    span = grid[-1] - grid[0]
    overshoot = np.maximum(grid[0] - points, points - grid[-1])
    slack = 1e-9 * span  # so that rounding, and with it the units of t, never settles a tie
    outside = seen.any(axis=0) & (overshoot > MARGIN * span + slack)
    if outside.any():
        raise ValueError(
            f"The training curves run from {grid[0]:g} to {grid[-1]:g}, but there are observations at "
            f"{_listed(f'{point:g}' for point in np.sort(points[outside]))}. Check the units of t, or leave them out."
        )
    nearest = np.searchsorted((grid[1:] + grid[:-1]) / 2 + slack, points)
    move = sparse.csr_array((np.ones(len(points)), (np.arange(len(points)), nearest)), (len(points), len(grid)))
    totals = np.where(seen, values, 0.0) @ move
    counts = seen @ move
    return np.divide(totals, counts, out=np.full(totals.shape, np.nan), where=counts > 0)


def _check_columns(table: pd.DataFrame, names: list[Hashable]) -> None:
    if absent := [name for name in names if name not in table.columns]:
        raise ValueError(f"The table has no column {_listed(map(repr, absent))}. It has {_listed(table.columns)}.")
    if len(set(names)) < len(names):
        raise ValueError(f"id, t and value must be three different columns; got {names}.")
    if table.columns.has_duplicates:
        raise ValueError(f"The table repeats the column names {_listed(table.columns[table.columns.duplicated()])}.")
    if table.empty:
        raise ValueError("The table has no rows.")


def _numbers(column: pd.Series) -> Array:
    if column.dtype.kind in "mM":
        raise ValueError(f"Column {column.name!r} holds dates or durations. Convert them to numbers, such as days.")
    numbers = pd.to_numeric(column, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    unreadable = np.isnan(numbers) & column.notna().to_numpy()
    if unreadable.any():
        raise ValueError(f"Column {column.name!r} must be numeric, but holds {_listed(map(repr, column[unreadable]))}.")
    return numbers


def _constant_columns(others: pd.DataFrame, rows: Array) -> pd.DataFrame:
    by_curve = others.groupby(rows)
    varying = [name for name in others.columns if by_curve[name].nunique().max() > 1]
    if varying:
        names = ", ".join(map(repr, varying))
        warnings.warn(f"These columns vary within an id and are left out: {names}.", stacklevel=3)
    return by_curve.first().drop(columns=varying)


def _listed(items: Iterable[object]) -> str:
    names = [str(item) for item in items]
    return ", ".join(names[:8]) + (f" and {len(names) - 8} more" if len(names) > 8 else "")
