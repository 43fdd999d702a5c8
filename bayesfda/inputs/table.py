"""One view of an array, any data frame or a DataArray, in memory or backed by Dask."""

import re
import sys
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from bayesfda.arrays import Array
from bayesfda.chunks import in_memory, is_lazy, whole_rows
from bayesfda.inputs.frames import as_pandas, samples_first
from bayesfda.inputs.labels import split_axis_name
from bayesfda.messages import listing, suggestion
from bayesfda.options import Option


@dataclass(frozen=True)
class Table:
    """One row a sample. An array has no `labels`."""

    data: Any
    labels: pd.Index | None
    index: pd.Index
    axis: str = ""  # a DataArray's name for t, or that of a DataFrame's columns
    unit: str = ""  # from that name, or that coordinate's attribute `units`

    @classmethod
    def of(cls, X: Any) -> Self:
        if "xarray" in sys.modules and isinstance(X, sys.modules["xarray"].DataArray) and X.ndim == 2:
            return cls._of_data_array(samples_first(X))
        X = as_pandas(X)
        if isinstance(X, pd.DataFrame):
            if X.empty:
                raise ValueError(f"X is empty: it has {len(X)} rows and {X.shape[1]} columns.")
            axis = str(X.columns.name or "")
            return cls(X, X.columns, X.index, axis, split_axis_name(axis).unit)
        values = _floats(X)
        return cls(values, None, pd.RangeIndex(len(values)))

    @classmethod
    def _of_data_array(cls, X: Any) -> Self:
        samples, axis = X.dims
        name = "" if re.fullmatch(r"dim_\d", str(axis)) else str(axis)  # xarray's stand-in for no name
        unit = str(X[axis].attrs.get("units", split_axis_name(name).unit))
        return cls(_floats(X.data), X.indexes.get(axis), X.get_index(samples), name, unit)

    def __len__(self) -> int:
        return len(self.index)

    @property
    def width(self) -> int:
        return self.data.shape[1]

    def take(self, rows: Array) -> Self:
        data = self.data.iloc[rows] if isinstance(self.data, pd.DataFrame) else self.data[rows]
        return replace(self, data=data, index=self.index[rows])

    @property
    def is_lazy(self) -> bool:
        return is_lazy(self.data)

    def loaded(self, rows: slice = slice(None)) -> Self:
        """Some rows of a Dask array, in memory."""
        return replace(self, data=in_memory(self.data[rows], "This call"), index=self.index[rows])

    def mapped(self, function: Callable[[Self], Array], width: int) -> Any:
        """A Dask array of `function` applied to each chunk of rows, evaluated when it is needed."""
        frame = replace(self, data=None)  # the workers get the labels, and not the whole array

        def apply(chunk: Array, block_info: Any) -> Array:
            rows = slice(*block_info[0]["array-location"][0])
            return function(replace(frame, data=chunk, index=frame.index[rows]))

        return self.data.map_blocks(apply, chunks=(self.data.chunks[0], (width,)), meta=np.empty((0, 0)))

    def names(self, columns: Array) -> list[Hashable]:
        """What users call these columns."""
        return (columns if self.labels is None else self.labels[columns]).tolist()

    def numbers(self, columns: Array) -> Array:
        """These columns as floats. The result may share memory with the user's data."""
        whole = len(columns) == self.width and bool((columns == np.arange(self.width)).all())
        if not isinstance(self.data, pd.DataFrame):
            return self.data if whole else self.data[:, columns]
        frame = self.data if whole else self.data.iloc[:, columns]
        values = frame.to_numpy()
        if values.dtype.kind in "fiub":
            return values.astype(float, copy=False)
        numeric = frame.apply(pd.to_numeric, errors="coerce")
        unreadable = (numeric.isna() & frame.notna()).to_numpy() | (values.dtype.kind in "cMm")
        if unreadable.any():
            raise ValueError(
                f"A curve must be real numbers, but {self.where(unreadable, columns)} hold others, such as "
                f"{values[unreadable][0]!r}. To choose the curve's columns, use {Option.CURVE_COLUMNS}."
            )
        return numeric.to_numpy(float, na_value=np.nan)

    def column(self, name: Hashable) -> pd.Series:
        if not isinstance(self.data, pd.DataFrame):
            raise ValueError(f"Column {name!r} is taken by name, so X must be a DataFrame.")
        found = np.flatnonzero(self.data.columns == name)
        if len(found) > 1:
            raise ValueError(f"X has {len(found)} columns named {name!r}.")
        if len(found) == 0:
            names = [label for label in self.data.columns if isinstance(label, str)]
            raise ValueError(f"X has no column named {name!r}.{suggestion(str(name), names)}")
        return self.data.iloc[:, found[0]]

    def complete_column(self, name: Hashable) -> pd.Series:
        column = self.column(name)
        if column.hasnans:
            rows = self.index[column.isna().to_numpy()]
            raise ValueError(f"Column {name!r} has missing values in rows {listing(rows)}.")
        return column

    def where(self, marked: Array, columns: Array) -> str:
        """Name the rows and columns of the marked cells."""
        rows = self.index[marked.any(axis=1)]
        names = self.names(columns[marked.any(axis=0)])
        return f"rows {listing(rows)} (columns {listing(names)})"


def _floats(X: Any) -> Array:
    if is_lazy(X) and X.ndim == 2 and X.dtype.kind in "fiu":
        return whole_rows(X)
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(float), np.nan)
    if type(X) is np.ndarray and X.dtype == float and X.ndim == 2 and X.size:
        return X  # check_array would take a tenth of a small fit
    return check_array(X, dtype=np.float64, ensure_all_finite=False, input_name="X")
