"""Labels as a saved file holds them, and whether two tables have the same ones."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd

_ZONED = re.compile(r"datetime64\[(?P<unit>\w+), (?P<zone>.+)\]")
_DATEUTIL_ZONE = re.compile(r"tzfile\('(?:.*zoneinfo/)?(?P<name>.+)'\)")

type Parts = tuple[Any, ...]  # the name of a builder, and its arguments


def same_labels(one: pd.Index, other: pd.Index) -> bool:
    """Whether both name the same rows in the same order, whatever their dtypes and time zones.

    A label also equals its text, which is all that a file may hold of it.
    """
    return one.equals(other) or (len(one) == len(other) and all(map(_same_label, one, other)))


def _same_label(one: Any, other: Any) -> bool:
    if isinstance(one, tuple) and isinstance(other, tuple):
        return len(one) == len(other) and all(map(_same_label, one, other))
    if pd.isna(one) or pd.isna(other):
        return pd.isna(one) and pd.isna(other)
    return str(one) == str(other) or bool(np.all(one == other))


def index_parts(index: pd.Index) -> Parts:
    match index:
        case pd.RangeIndex():
            return "index", range(index.start, index.stop, index.step), "int64", index.name
        case pd.MultiIndex():
            return "multi-index", *map(index.get_level_values, range(index.nlevels))
        case pd.CategoricalIndex():
            return "categorical index", index.codes, index.categories, index.ordered, index.name
        case pd.IntervalIndex():
            return "interval index", index.left, index.right, index.closed, index.name
    dtype = index.dtype if isinstance(index.dtype, pd.ArrowDtype) else str(index.dtype)
    labels = index.to_numpy()
    if isinstance(index.dtype, np.dtype) and labels.dtype.kind != "O":
        return "index", labels, dtype, index.name
    return "index", [_storable(label) for label in index.tolist()], dtype, index.name


def label_parts(label: Any) -> Parts | None:
    """The parts of a label that JSON has no scalar for, or None if it is of no kind known here."""
    match label:
        case pd.Timestamp():
            return "timestamp", label.isoformat()
        case pd.Timedelta():
            return "duration", label.isoformat()
        case pd.Period():
            return "period", label.ordinal, label.freqstr
        case pd.Interval():
            return "interval", label.left, label.right, label.closed
        case datetime():
            return "datetime", label.isoformat()
        case date():
            return "date", label.isoformat()
        case time():
            return "time", label.isoformat()
        case timedelta():
            return "timedelta", label.days, label.seconds, label.microseconds
        case Decimal():
            return "decimal", str(label)
        case UUID():
            return "uuid", str(label)
        case bytes():
            return "bytes", label.hex()
    return None


def arrow_dtype_parts(dtype: pd.ArrowDtype) -> Parts:
    """pandas cannot read every Arrow dtype back from its name, and reads "string[pyarrow]" as another."""
    import pyarrow as pa

    return "arrow dtype", pa.schema({"labels": dtype.pyarrow_dtype}).serialize().to_pybytes()


def _storable(label: Any) -> Any:
    """An object of any other class goes as its text."""
    if isinstance(label, tuple):
        return tuple(map(_storable, label))
    if isinstance(label, str | int | float | np.integer | np.floating | np.bool_):
        return label
    if pd.isna(label):
        return None
    return label if label_parts(label) else str(label)


def _arrow_dtype(schema: bytes) -> pd.ArrowDtype:
    import pyarrow as pa

    return pd.ArrowDtype(pa.ipc.read_schema(pa.py_buffer(schema)).field("labels").type)


def _index(labels: Any, dtype: Any, name: Any) -> pd.Index:
    """Where pandas cannot make the dtype again, the labels stay as they are: they are no reason to lose a model."""
    if isinstance(dtype, str) and (zoned := _ZONED.fullmatch(dtype)):
        instants = pd.to_datetime(labels, utc=True, format="ISO8601").as_unit(zoned["unit"]).rename(name)
        return _in_zone(instants, zoned["zone"])
    with suppress(TypeError, ValueError, NotImplementedError):
        return pd.Index(labels, dtype=dtype, name=name, tupleize_cols=False)
    return pd.Index(labels, dtype=object, name=name, tupleize_cols=False)


def _in_zone(instants: pd.DatetimeIndex, zone: str) -> pd.DatetimeIndex:
    """They stay in UTC if the zone has no name that this computer knows."""
    if dateutil_zone := _DATEUTIL_ZONE.fullmatch(zone):
        zone = f"dateutil/{dateutil_zone['name']}"
    with suppress(KeyError, ValueError):
        if (local := instants.tz_convert(zone)).tz is not None:  # dateutil gives None for a name that it lacks
            return local
    return instants


LABEL_BUILDERS: dict[str, Callable[..., Any]] = {
    "index": _index,
    "multi-index": lambda *levels: pd.MultiIndex.from_arrays(levels),
    "categorical index": lambda codes, categories, ordered, name: pd.CategoricalIndex(
        pd.Categorical.from_codes(codes, categories, ordered), name=name
    ),
    "interval index": pd.IntervalIndex.from_arrays,
    "arrow dtype": _arrow_dtype,
    "timestamp": pd.Timestamp,
    "duration": pd.Timedelta,
    "period": lambda ordinal, frequency: pd.Period(ordinal=ordinal, freq=frequency),
    "interval": pd.Interval,
    "datetime": datetime.fromisoformat,
    "date": date.fromisoformat,
    "time": time.fromisoformat,
    "timedelta": timedelta,
    "decimal": Decimal,
    "uuid": UUID,
    "bytes": bytes.fromhex,
}


def observation_coords(index: pd.Index) -> dict[str, np.ndarray]:
    """Row labels as a plain array, which netCDF can store."""
    return {"obs": index.to_numpy() if index.dtype.kind in "iuf" else np.array(list(map(str, index)))}
