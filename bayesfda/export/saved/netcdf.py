"""A tree of the schema as a netCDF-4 file, and back.

netCDF-4 is HDF5 whose dimensions are dimension scales. h5py writes and reads it over ten times faster than xarray.
"""

import json
from io import BytesIO
from math import prod
from typing import Any
from urllib.parse import quote, unquote

import h5py
import numpy as np

from bayesfda.arrays import Array
from bayesfda.export.saved.schema import Attribute, Each, Field, Group, Named, Stack, Tree, Variable

HDF5_VERSION = "v110"  # the first in which every attribute and index has a checksum
BARE_DIMENSION = "This is a netCDF dimension but not a netCDF variable."  # the words that the standard asks for
CHUNK_CELLS = 2**20


def to_bytes(tree: Tree, schema: Group) -> bytes:
    """HDF5 writes to memory, because it takes the whole process down when a write to disk fails."""
    content = BytesIO()
    with h5py.File(content, "w", libver=(HDF5_VERSION, HDF5_VERSION), track_order=True) as file:
        _fill(file, tree, schema)
    return content.getvalue()


def read_group(group: h5py.Group, schema: Field) -> Any:
    match schema:
        case Each():
            return [read_group(group[str(place)], schema.member) for place in range(len(group))]
        case Stack():
            return _read_stack(group, schema)
        case Named():
            return {unquote(name): _read_variable(each) for name, each in group.items() if not each.is_scale}
        case dict():
            attributes = {name: kind for name, kind in schema.items() if isinstance(kind, Attribute)}
            tree = {name: _read_attribute(group, name, attributes[name]) for name in group.attrs if name in attributes}
            return tree | {name: read_group(group[name], schema[name]) for name in group if name in schema}
    return _read_variable(group)


def _fill(group: h5py.Group, value: Any, schema: Field) -> None:
    match schema:
        case Each():
            for place, member in enumerate(value):
                _write(group, str(place), member, schema.member)
        case Stack():
            _write_stack(group, value, schema)
        case Named():
            for name, vector in value.items():
                _write_variable(group, quote(name, safe=""), vector, (schema.dimension,))
        case dict():
            for name, field in schema.items():
                if value[name] is not None:
                    _write(group, name, value[name], field)


def _write(group: h5py.Group, name: str, value: Any, field: Field) -> None:
    if isinstance(field, Attribute):
        _write_attribute(group, name, value, field)
    elif isinstance(field, Variable):
        _write_variable(group, name, value, field.dimensions)
    elif len(value):
        _fill(group.create_group(name, track_order=True), value, field)


def _write_attribute(owner: h5py.HLObject, name: str, value: Any, kind: Attribute) -> None:
    if kind is Attribute.NUMBER:
        owner.attrs[name] = value
    elif kind is Attribute.FLAG:
        owner.attrs[name] = np.int8(bool(value))
    else:  # text of a fixed length lies in the attribute itself, under its checksum
        text = json.dumps(value, default=np.generic.item) if kind is Attribute.JSON else value
        encoded = text.encode()
        owner.attrs[name] = np.array(encoded, h5py.string_dtype(length=max(len(encoded), 1)))


def _read_attribute(owner: h5py.HLObject, name: str, kind: Attribute) -> Any:
    stored = owner.attrs[name]
    if kind is Attribute.NUMBER:
        return stored.item()
    if kind is Attribute.FLAG:
        return bool(stored)
    return json.loads(stored) if kind is Attribute.JSON else stored.decode()


def _write_variable(group: h5py.Group, name: str, array: Array, dimensions: tuple[str, ...]) -> h5py.Dataset:
    storage: dict[str, Any] = {}
    if array.size:
        rows = min(len(array), max(CHUNK_CELLS // prod(array.shape[1:]), 1))
        storage = {"chunks": (rows, *array.shape[1:]), "fletcher32": True}
        if array.dtype.kind != "f":
            storage["compression"] = "gzip"
    is_boolean = array.dtype == bool
    variable = group.create_dataset(name, data=array.astype(np.int8) if is_boolean else array, **storage)
    for axis, dimension, size in zip(variable.dims, dimensions, array.shape, strict=True):
        axis.attach_scale(_dimension(group, dimension, size))
    if is_boolean:
        _write_attribute(variable, "dtype", "bool", Attribute.TEXT)  # as xarray marks them
    if _order(array) == "F":
        _write_attribute(variable, "order", "F", Attribute.TEXT)
    return variable


def _read_variable(variable: h5py.Dataset) -> Array:
    dtype = bool if "dtype" in variable.attrs else None
    return np.asarray(variable[()], dtype, order="F" if "order" in variable.attrs else "C")


def _dimension(group: h5py.Group, name: str, size: int) -> h5py.Dataset:
    if name not in group:
        group.create_dataset(name, (size,), "f4").make_scale(f"{BARE_DIMENSION}{size:10}")
    scale = group[name]
    if scale.shape != (size,):
        raise AssertionError(f"The dimension {scale.name} has two sizes, {len(scale)} and {size}.")
    return scale


def _order(array: Array) -> str:
    """The layout in memory decides the order of BLAS's sums, and so the last digits of a prediction."""
    return "F" if array.ndim > 1 and abs(array.strides[0]) < abs(array.strides[-1]) else "C"


def _write_stack(group: h5py.Group, records: list[Tree], stack: Stack) -> None:
    for name in stack.scalars:
        _write_attribute(group, name, [record[name] for record in records], Attribute.JSON)
    for name in stack.arrays:
        arrays = [record[name] for record in records]
        if all(array is None for array in arrays):
            continue
        orders = [_order(array) for array in arrays]
        values = np.concatenate([array.ravel(order) for array, order in zip(arrays, orders, strict=True)])
        variable = _write_variable(group, name, values, (f"{name}_entry",))
        _write_attribute(variable, "shapes", [array.shape for array in arrays], Attribute.JSON)
        _write_attribute(variable, "orders", "".join(orders), Attribute.TEXT)


def _read_stack(group: h5py.Group, stack: Stack) -> list[Tree]:
    columns = {name: _read_attribute(group, name, Attribute.JSON) for name in stack.scalars if name in group.attrs}
    columns |= {name: _unstacked(group[name]) for name in stack.arrays if name in group}
    return [dict(zip(columns, record, strict=True)) for record in zip(*columns.values(), strict=True)]


def _unstacked(variable: h5py.Dataset) -> list[Array]:
    shapes = _read_attribute(variable, "shapes", Attribute.JSON)
    orders = _read_attribute(variable, "orders", Attribute.TEXT)
    pieces = np.split(variable[()], np.cumsum([prod(shape) for shape in shapes[:-1]], dtype=int))
    return [
        piece.copy().reshape(shape, order=order) for piece, shape, order in zip(pieces, shapes, orders, strict=True)
    ]
