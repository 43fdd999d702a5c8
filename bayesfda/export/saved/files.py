"""Write a model to a file, and open a file of any format."""

from os import PathLike
from pathlib import Path
from typing import Any

import h5py

from bayesfda.export.saved import format_1, netcdf
from bayesfda.export.saved.model import SavedModel, read_model, write_model
from bayesfda.export.saved.schema import FORMAT, FORMAT_VERSION, MODEL, Tree, completed
from bayesfda.io.atomic import write_files


class Unsuitable(Exception):
    """The file is sound netCDF, but not for this release."""


def write(model: SavedModel, path: str | PathLike[str], groups: Any) -> None:
    tree = completed(write_model(model, groups), MODEL)
    write_files({Path(path): netcdf.to_bytes(tree, MODEL)})


def read(path: str | PathLike[str]) -> SavedModel:
    refusal = f"Cannot load {Path(path).name!r}:"
    with Path(path).open("rb") as content:
        try:
            with h5py.File(content) as file:
                return read_model(completed(_tree(file), MODEL))
        except Unsuitable as error:
            raise ValueError(f"{refusal} {error}") from None
        except Exception as error:  # damage can surface as any kind of error
            raise ValueError(f"{refusal} it is truncated, damaged, or not a saved bayesfda model.") from error


def _tree(file: h5py.File) -> Tree:
    if "format" not in file.attrs or _text(file.attrs["format"]) != FORMAT:
        raise Unsuitable("it is a netCDF file, but not a saved bayesfda model.")
    number = file.attrs["format_version"].item()
    if number > FORMAT_VERSION:
        raise Unsuitable(
            f"it has the newer format {number}, from bayesfda {_text(file.attrs['bayesfda_version'])}. "
            f"This release reads up to format {FORMAT_VERSION}, so upgrade bayesfda."
        )
    if number == 1:
        return format_1.migrated(file["nodes"][()], file["floats"][()], file["integers"][()])
    return netcdf.read_group(file, MODEL)


def _text(attribute: Any) -> str:
    """netCDF has two types of text."""
    return attribute.decode(errors="replace") if isinstance(attribute, bytes) else str(attribute)
