"""A tree of records as JSON and two vectors of numbers, and back.

JSON's own scalars stand for themselves. Anything else is a node, `[kind, *parts]`, in one table, and `[i]` refers to
node i. So an object that the tree shares is stored once, and a node refers only to earlier nodes.
"""

import pkgutil
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, is_dataclass
from functools import cache
from importlib import import_module
from inspect import signature
from math import prod
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse
from sklearn.base import BaseEstimator

import bayesfda
from bayesfda.arrays import Array
from bayesfda.inputs.row_labels import LABEL_BUILDERS, arrow_dtype_parts, index_parts, label_parts

VECTORS = {"floats": np.float64, "integers": np.int64}
VECTOR_OF_KIND = {"f": "floats"} | dict.fromkeys("biumM", "integers")


@dataclass(frozen=True)
class Encoded:
    nodes: list[list[Any]]  # the root is the last
    vectors: Mapping[str, Array]


def encode(root: Any) -> Encoded:
    nodes: list[list[Any]] = []
    pieces: dict[str, list[Array]] = {name: [np.empty(0, dtype)] for name, dtype in VECTORS.items()}
    sizes = dict.fromkeys(VECTORS, 0)
    seen: dict[int, tuple[int, Any]] = {}  # holding each object stops its id from being used again

    def numbers(array: Array) -> list[Any]:
        vector = VECTOR_OF_KIND[array.dtype.kind]
        # The layout in memory decides the order of BLAS's sums, and so the last digits of a prediction.
        by_column = array.ndim > 1 and abs(array.strides[0]) < abs(array.strides[-1])
        pieces[vector].append((array.T if by_column else array).astype(VECTORS[vector], copy=False).ravel())
        start, sizes[vector] = sizes[vector], sizes[vector] + array.size
        return ["numbers", start, array.dtype.name, "F" if by_column else "C", *array.shape]

    def refer(value: Any) -> Any:
        value = value.item() if isinstance(value, np.generic) else value
        if value is None or isinstance(value, str | int | float):
            return value
        if id(value) not in seen:
            is_numbers = isinstance(value, np.ndarray) and value.dtype.kind in VECTOR_OF_KIND
            nodes.append(numbers(value) if is_numbers else [refer(part) for part in _take_apart(value)])
            seen[id(value)] = len(nodes) - 1, value
        return [seen[id(value)][0]]

    refer(root)
    return Encoded(nodes, {name: np.concatenate(arrays) for name, arrays in pieces.items()})


def decode(encoded: Encoded) -> Any:
    def numbers(start: int, dtype: str, order: Any, *shape: int) -> Array:
        vector = encoded.vectors[VECTOR_OF_KIND[np.dtype(dtype).kind]]
        return vector[start : start + prod(shape)].astype(dtype).reshape(shape, order=order)

    builders = _BUILDERS | LABEL_BUILDERS | {"numbers": numbers}
    built: list[Any] = []
    for kind, *parts in encoded.nodes:
        built.append(builders[kind](*(built[part[0]] if isinstance(part, list) else part for part in parts)))
    return built[-1]


def _take_apart(value: Any) -> tuple[Any, ...]:
    """The name of a builder, and the arguments from which it makes the value again."""
    match value:
        case list() | tuple():
            return "list" if isinstance(value, list) else "tuple", *value
        case dict():
            return "dict", *(part for item in value.items() for part in item)
        case slice() | range():
            return type(value).__name__, value.start, value.stop, value.step
        case np.ndarray():
            return "labels", value.dtype.str, value.shape, *value.flat
        case sparse.sparray():
            by_row = value.tocsr()
            return "sparse", value.format, value.shape, by_row.data, by_row.indices, by_row.indptr
        case pd.Index():
            return index_parts(value)
        case pd.ArrowDtype():
            return arrow_dtype_parts(value)
        case pd.Series():
            return "series", value.to_numpy(), value.index, value.name
        case pd.DataFrame():
            return "frame", value.to_numpy(), value.index, value.columns
        case xr.DataArray():
            return _take_apart(value.to_series())
    if parts := label_parts(value):
        return parts
    name, arguments = type(value).__name__, _arguments(value)
    if record_class(name, frozenset(arguments)) is not type(value):
        raise TypeError(f"Cannot save {name!r}: a file holds only data and bayesfda's own classes.")
    return "record", name, arguments


def _arguments(record: Any) -> dict[str, Any]:
    if is_dataclass(record):
        return {field.name: getattr(record, field.name) for field in fields(record)}
    return record.get_params(deep=False) if isinstance(record, BaseEstimator) else {}


def _record(name: str, arguments: dict[str, Any]) -> Any:
    if (cls := record_class(name, frozenset(arguments))) is None:
        raise ValueError(f"{name!r} is not one of bayesfda's records")
    return cls(**arguments)


def _sparse(form: str, shape: tuple[int, int], *arrays: Array) -> sparse.sparray:
    matrix = sparse.csr_array(arrays, shape)
    matrix.check_format()  # compiled code trusts the indices
    return matrix.asformat(form)


_BUILDERS: dict[str, Callable[..., Any]] = {
    "list": lambda *items: list(items),
    "tuple": lambda *items: items,
    "dict": lambda *parts: dict(zip(parts[::2], parts[1::2], strict=True)),
    "slice": slice,
    "range": range,
    "labels": lambda dtype, shape, *items: np.fromiter(items, dtype).reshape(shape),
    "sparse": _sparse,
    "series": lambda values, index, name: pd.Series(values, index, name=name),
    "frame": pd.DataFrame,
    "record": _record,
}


@cache
def record_class(name: str, arguments: frozenset[str]) -> type | None:
    """The dataclass or parameter class with this name and these arguments, wherever in the package it lives."""
    modules = [module.name for module in pkgutil.walk_packages(bayesfda.__path__, "bayesfda.")]
    for module in sorted(modules, key=lambda module: module not in sys.modules):  # spare the slow imports
        found: Any = vars(import_module(module)).get(name)
        is_own_class = isinstance(found, type) and found.__module__ == module
        is_record = is_own_class and (is_dataclass(found) or issubclass(found, BaseEstimator))
        if is_record and arguments <= signature(found).parameters.keys():
            return found
    return None
