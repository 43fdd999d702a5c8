"""Put the tables of several files, sheets or records one below another."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.inputs.rounding import same_grid
from bayesfda.io.tables.frame import Samples
from bayesfda.io.tables.limits import MAX_CELLS, refuse_above
from bayesfda.io.tables.vocabulary import longest_curve
from bayesfda.messages import listing


def stack(tables: Sequence[pd.DataFrame], names: Sequence[str]) -> pd.DataFrame:
    """The rows of all, on the grid that most have. A lab column that a table lacks is empty in its rows."""
    refuse_above(MAX_CELLS, sum(table.size for table in tables), "cells")
    if all(table.columns.equals(tables[0].columns) for table in tables):
        return pd.concat(tables, ignore_index=True)
    curves = [_curve(table) for table in tables]
    usual = Counter(tuple(curve.items()) for curve in curves).most_common(1)[0][0]
    labels = [label for label, _ in usual]
    grid = np.array([position for _, position in usual])
    grids = [np.array(list(curve.values())) for curve in curves]
    fits = [np.array_equal(grid, other) or same_grid(grid, other) for other in grids]
    if not all(fits):
        odd = [name for name, fit in zip(names, fits, strict=True) if not fit]
        raise ValueError(
            f"The grids differ: {names[fits.index(True)]!r} has {_describe(grid)}, but {odd[0]!r} has "
            f"{_describe(grids[fits.index(False)])}. Read {listing(odd)} apart from the rest."
        )
    renamed = [
        table.rename(columns=dict(zip(curve, labels, strict=True))) for table, curve in zip(tables, curves, strict=True)
    ]
    stacked = pd.concat(renamed, ignore_index=True, sort=False)
    return stacked[sorted(stacked.columns, key=set(labels).__contains__)]


def stack_sheets(sheets: dict[str, Samples]) -> Samples:
    """Several sheets gain a column that says which each row came from."""
    first, *others = sheets.values()
    if not others:
        return first
    without_ids = [name for name, samples in sheets.items() if not samples.has_ids]
    if 0 < len(without_ids) < len(sheets):
        raise ValueError(f"Some sheets have sample ids, but {listing(without_ids)} has none.")
    tables = [samples.table for samples in sheets.values()]
    stacked = with_origin(stack(tables, list(sheets)), "sheet", list(sheets), tables)
    if first.has_ids:
        stacked.index = tables[0].index.append([table.index for table in tables[1:]]).rename(tables[0].index.name)
    return Samples(stacked)


def with_origin(stacked: pd.DataFrame, label: str, origins: list[str], tables: list[pd.DataFrame]) -> pd.DataFrame:
    if label in stacked.columns:
        raise ValueError(f"It has a column {label!r}, which is needed to say where each row came from. Rename it.")
    column = pd.Series(np.repeat(origins, list(map(len, tables))), name=label)
    return pd.concat([column, stacked], axis=1)


def _curve(table: pd.DataFrame) -> dict[str | float, float]:
    """The position of each label of the longest curve, in ascending order."""
    labels = list(table.columns)
    family = longest_curve(labels)
    return {labels[column]: family[column] for column in sorted(family, key=family.__getitem__)}


def _describe(grid: Array) -> str:
    return f"{len(grid)} points from {grid[0]:.8g} to {grid[-1]:.8g}" if len(grid) else "no curve"
