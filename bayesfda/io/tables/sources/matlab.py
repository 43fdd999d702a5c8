"""MATLAB files: a matrix of curves, with the vectors that match its rows and its columns."""

import re
from collections.abc import Iterator
from dataclasses import replace
from io import BytesIO
from math import prod
from string import ascii_uppercase
from typing import Any

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.inputs.labels import AXIS_NAME, ID_NAME
from bayesfda.io.tables.frame import Request, Samples
from bayesfda.io.tables.layout import Layout
from bayesfda.io.tables.limits import MAX_CELLS, refuse_above
from bayesfda.io.tables.sources.channels import named_channel
from bayesfda.io.tables.sources.instruments import parsing
from bayesfda.io.tables.sources.typed import read_frame
from bayesfda.io.tables.vocabulary import is_ordered, is_steady
from bayesfda.messages import listing, warn
from bayesfda.options import Option

_DATASET_FIELDS = ("data", "axisscale", "label")  # all that matters in a DataSet object of the PLS_Toolbox


def read_matlab(content: bytes, request: Request) -> Samples:
    arrays = {name: array for name, array in _variables(content) if array.size > 1 and array.ndim <= 2}
    name = _curves_among(arrays, request.layout.channel)
    matrix = np.atleast_2d(arrays.pop(name))
    owner = name.rpartition(".")[0]
    arrays = dict(sorted(arrays.items(), key=lambda item: not item[0].startswith(owner + ".")))  # its own come first
    if _has_samples_in_columns(matrix, arrays, request.layout.orientation):
        matrix = matrix.T
    n_samples, n_points = matrix.shape
    labels = _take_labels(arrays, n_points)
    if labels is None:
        warn(f"No vector gives the grid of {name!r}, so its points are numbered from 1.")
    frame = pd.DataFrame(matrix, columns=np.arange(1, n_points + 1) if labels is None else labels)
    lab = _take_lab_values(arrays, n_samples, n_points)
    unread = [other for other in arrays if not re.search(r"\.(axisscale|label)\b", other)]
    if unread and request.layout.channel is None:
        warn(f"Skipped the variables that fit neither the rows nor the columns of {name!r}: {listing(unread)}.")
    frame = pd.concat([lab, frame], axis=1) if len(lab.columns) else frame
    names = [label for label in lab if lab[label].dtype.kind not in "iuf" and lab[label].is_unique]
    has_id_column = any(ID_NAME.fullmatch(label) for label in lab)
    id = request.id or (names[0] if names and not has_id_column else None)
    return read_frame(frame, replace(request, id=id, layout=Layout(orientation="rows")))


def _curves_among(arrays: dict[str, Array], channel: str | None) -> str:
    numeric = [name for name, array in arrays.items() if array.dtype.kind == "f"]
    matrices = [name for name in numeric if arrays[name].ndim == 2]
    if channel is not None:
        return numeric[named_channel([name.removesuffix(".data") for name in numeric], channel)[0]]
    largest = max((arrays[name].size for name in matrices), default=0)
    rivals = [name for name in matrices if min(arrays[name].shape) > 10 or 5 * arrays[name].size > largest]
    if len(rivals) != 1:
        choices = [name.removesuffix(".data") for name in rivals or numeric]
        raise ValueError(f"Choose the matrix of curves with {Option.CHANNEL}NAME, from {listing(choices, 12)}.")
    return rivals[0]


def _has_samples_in_columns(matrix: Array, arrays: dict[str, Array], orientation: str | None) -> bool:
    if orientation is not None:
        return orientation == "columns"
    grids = {len(array) for name, array in arrays.items() if _is_grid(name, array)}
    vectors = {len(array) for array in arrays.values() if array.ndim == 1 and array.dtype.kind == "f"}
    n_rows, n_columns = matrix.shape
    is_unnamed = not any(AXIS_NAME.fullmatch(name.rpartition(".")[2]) for name in arrays)
    may_be_standards = is_unnamed and n_rows < n_columns and n_columns not in vectors  # evenly spaced lab values
    if n_rows in grids and (n_columns in grids or may_be_standards):
        raise ValueError(f"Its grid could run either way. Set {Option.ORIENTATION}'rows' or 'columns' for the samples.")
    return n_rows in grids or (n_columns not in grids and n_columns in vectors and n_rows not in vectors)


def _is_grid(name: str, array: Array) -> bool:
    if array.ndim != 1 or array.dtype.kind != "f":
        return False
    if AXIS_NAME.fullmatch(name.rpartition(".")[2]):
        return True
    is_row_numbers = np.array_equal(array, np.arange(1, len(array) + 1))
    return not is_row_numbers and (is_steady(array) or (len(array) > 100 and is_ordered(array) and "axis" in name))


def _take_labels(arrays: dict[str, Array], count: int) -> Array | None:
    """Remove and return the grid, or the names, of this many columns."""
    fitting = [name for name, array in arrays.items() if array.shape == (count,)]
    found = [name for name in fitting if _is_grid(name, arrays[name])]
    found += [name for name in fitting if arrays[name].dtype.kind == "U" or is_ordered(arrays[name])]
    return arrays.pop(found[0]) if found else None


def _take_lab_values(arrays: dict[str, Array], n_samples: int, n_points: int) -> pd.DataFrame:
    """Remove and return the vectors and narrow matrices that have a value for each sample."""
    columns: dict[str, Array] = {}
    for name in [name for name, array in arrays.items() if array.ndim == 2 and n_samples in array.shape]:
        matrix = arrays[name] if len(arrays[name]) == n_samples else arrays[name].T
        if matrix.shape[1] < min(n_points, len(ascii_uppercase)):
            labels = _take_labels(arrays, matrix.shape[1])
            lettered = [f"{name} {letter}" for letter in ascii_uppercase[: matrix.shape[1]]]
            is_named = labels is not None and labels.dtype.kind == "U" and len({*labels, *columns}) > len(columns)
            columns |= dict(zip(labels if labels is not None and is_named else lettered, matrix.T, strict=True))
            del arrays[name]
    for name in [name for name, array in arrays.items() if array.shape == (n_samples,)]:
        columns[name] = arrays.pop(name)
    return pd.DataFrame(columns)


def _variables(content: bytes) -> list[tuple[str, Array]]:
    if b"7.3" in content[:12]:
        import h5py

        with parsing("MATLAB"), h5py.File(BytesIO(content)) as file:
            return list(_flattened("", _from_hdf5(file)))
    from scipy.io import loadmat, whosmat

    with parsing("MATLAB"):
        refuse_above(MAX_CELLS, sum(prod(shape) for _, shape, _ in whosmat(BytesIO(content))), "cells")
        variables = loadmat(BytesIO(content), squeeze_me=True)
    return list(_flattened("", {name: value for name, value in variables.items() if not name.startswith("__")}))


def _flattened(name: str, value: Any) -> Iterator[tuple[str, Array]]:
    """The arrays of numbers and of text, with the fields of structures named as "set.field"."""
    if isinstance(value, np.ndarray) and value.dtype.names and value.size == 1:
        value = dict(zip(value.dtype.names, value.item(), strict=True))
    if isinstance(value, dict):
        for field in _DATASET_FIELDS if value.keys() >= set(_DATASET_FIELDS) else value:
            yield from _flattened(f"{name}.{field}".lstrip("."), value[field])
        return
    array = np.asarray(value)
    if array.dtype.kind in "biuf":
        yield name, array.astype(float)
    elif array.dtype.kind == "U" or (array.size > 0 and all(isinstance(cell, str) for cell in array.flat)):
        yield name, np.char.strip(array.astype(str)).ravel()
    elif array.dtype.kind == "O" and array.ndim > 0:
        for number, cell in enumerate(array.flat, start=1):
            yield from _flattened(f"{name}.{number}", cell)


def _from_hdf5(node: Any) -> Any:
    """Version 7.3 stores arrays transposed, text as its code points, and cells as references."""
    if hasattr(node, "keys"):
        return {name: _from_hdf5(node[name]) for name in node if not name.startswith("#")}
    refuse_above(MAX_CELLS, node.size, "cells")
    array = node[()].T
    if node.attrs.get("MATLAB_empty") or node.attrs.get("MATLAB_object_decode"):
        return np.empty(0)
    if node.attrs.get("MATLAB_class") == b"char":
        rows = ["".join(map(chr, row)) for row in array]
        return rows[0] if len(rows) == 1 else np.array(rows)
    if array.dtype.kind == "O":
        return np.fromiter((_from_hdf5(node.file[reference]) for reference in array.flat), object)
    return array.squeeze()
