"""Other libraries' data frames and labelled arrays, in the terms of pandas."""

import re
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import pyarrow as pa

from bayesfda.chunks import is_lazy
from bayesfda.inputs.labels import AXIS_NAME, ID_NAME

_ROW_WORDS = "observation|subject|specimen|trial|epoch|channel|record|case|row|scan|patient"
_SAMPLE_DIMENSION = re.compile(rf"{ID_NAME.pattern}|obs|spectra|({_ROW_WORDS})s?", re.IGNORECASE)


def as_pandas(data: Any) -> Any:
    """A data frame of any library as a pandas DataFrame. Anything else is returned as it is."""
    if isinstance(data, np.ndarray | pd.DataFrame) or is_lazy(data):
        return data
    if isinstance(data, pa.RecordBatch | pa.RecordBatchReader):
        data = pa.table(data)
    if nw.dependencies.is_dask_dataframe(data):
        return data.compute()
    frame = nw.from_native(data, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, nw.DataFrame):
        return data
    if frame.implementation.is_polars():  # its categories come in order of appearance, which would set the baseline
        frame = frame.with_columns(nw.selectors.categorical().cast(nw.String))
    return frame.to_pandas()


def evaluated(values: Any) -> Any:
    """A column in memory. A Dask column keeps its index or its mask, and no other column is given an index."""
    if hasattr(values, "compute"):
        return values.compute()
    return values.collect() if hasattr(values, "collect") else values


def samples_first(X: Any) -> Any:
    """A DataArray over (sample, t), where the names of its dimensions show which is which."""
    first, second = (_likeness_to_t(str(name)) for name in X.dims)
    return X.T if first > second else X


def _likeness_to_t(name: str) -> int:
    """A name such as "time" scores nothing, as it is as often the samples' as the curve's."""
    return bool(AXIS_NAME.fullmatch(name)) - bool(_SAMPLE_DIMENSION.fullmatch(name))
