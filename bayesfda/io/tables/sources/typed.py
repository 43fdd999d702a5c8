"""Read tables whose columns have types: Parquet files and DataFrames.

They are written out as text and read back, so that ids, labels and orientation follow one set of rules.
"""

from dataclasses import replace
from io import BytesIO

import pandas as pd
import pyarrow as pa

from bayesfda.io.tables.delimited import read_delimited
from bayesfda.io.tables.frame import Request, Samples, samples_in
from bayesfda.io.tables.limits import MAX_CELLS, refuse_above


def read_parquet(content: bytes, request: Request) -> Samples:
    from pyarrow.parquet import ParquetFile

    try:
        file = ParquetFile(BytesIO(content))
        refuse_above(MAX_CELLS, file.metadata.num_rows * file.metadata.num_columns, "cells")
        if nested := [field.name for field in file.schema_arrow if pa.types.is_nested(field.type)]:
            raise ValueError(f"Column {nested[0]!r} holds lists or records. Give each point a column of its own.")
        frame = file.read().to_pandas()
    except (pa.ArrowException, OSError):
        raise ValueError("It is a Parquet file that is damaged or cut short.") from None
    return read_frame(frame, request)


def read_frame(frame: pd.DataFrame, request: Request) -> Samples:
    from pyarrow.csv import WriteOptions, write_csv

    holds_ids = frame.index.names != [None] or frame.index.dtype.kind not in "iu"
    if holds_ids:
        frame = frame.reset_index(names=[name or "" for name in frame.index.names], allow_duplicates=True)
    columns = [column if column.dtype.kind in "iuf" else column.astype("string") for _, column in frame.items()]
    table = pa.table(list(map(pa.array, columns)), names=list(map(str, frame.columns)))
    text = BytesIO()
    write_csv(table, text, WriteOptions(delimiter="\t"))
    layout = replace(request.layout, header=1, decimal=".")
    return samples_in(read_delimited(text.getvalue().decode(), layout, "\t"), replace(request, layout=layout))
