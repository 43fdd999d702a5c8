"""Instruments' binary files, through the libraries of the extra `instruments`."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.io.tables.frame import Samples
from bayesfda.io.tables.limits import MAX_CELLS, refuse_above
from bayesfda.io.tables.sources.channels import choose_channel
from bayesfda.io.tables.sources.stacking import stack
from bayesfda.messages import listing, warn

OPUS_SIGNATURE = b"\n\n\xfe\xfe"
_SPC_VERSION = b"\x4b"  # the second byte
_SPC_LOG_OFFSET = slice(248, 252)
_DIGITS = 10  # of a grid: enough for any instrument, and rid of what dividing a range leaves over


def library(name: str, format: str) -> ModuleType:
    try:
        module = import_module(name)
    except ImportError as error:
        advice = 'In a clone of bayesfda, install its extra "instruments": pip install ".[instruments]".'
        raise ImportError(f"Reading {format} files needs the package {name}. {advice}") from error
    if not (logger := logging.getLogger(name)).handlers:
        logger.addHandler(logging.NullHandler())  # what it would print is checked here instead
    return module


@contextmanager
def parsing(format: str) -> Iterator[None]:
    """On a damaged file, these libraries raise whatever their next line happens to."""
    try:
        yield
    except Exception as error:
        raise ValueError(f"It is damaged, or a kind of {format} file that cannot be read ({error}).") from None


def spectra(grid: Array, values: Array | Sequence[Array]) -> pd.DataFrame:
    grid = np.asarray(grid, float)
    rows = np.array(values, float, ndmin=2)
    if rows.shape[1] != len(grid) or len(grid) == 0 or not np.isfinite(grid).all():
        raise ValueError(f"It declares {len(grid):,} points, but holds {rows.shape[1]:,}. It may be cut short.")
    labels = pd.Index(grid.round(_DIGITS - len(f"{np.abs(grid).max():.0f}")))
    if labels.has_duplicates:
        raise ValueError(f"Its grid has the position {labels[labels.duplicated()][0]:g} more than once.")
    return pd.DataFrame(rows, columns=labels)


@contextmanager
def _on_disk(content: bytes) -> Iterator[str]:
    """For libraries that take only a path, which a file in an archive lacks."""
    with TemporaryDirectory() as folder:
        (path := Path(folder, "spectrum")).write_bytes(content)
        yield str(path)


def read_opus(content: bytes, channel: str | None) -> Samples:
    """Of several blocks with one name, the first is the latest, which is the one that OPUS shows."""
    opus = library("brukeropus", "OPUS")
    with _on_disk(content) as path, parsing("OPUS"):
        file = opus.read_opus(path)
        blocks = list(file.iter_all_data())
    if not blocks or any(entry["start"] + entry["size"] > len(content) for entry in file.directory.toc):
        raise ValueError("It is an OPUS file that is cut short, or holds no spectrum.")
    unmatched = (block.get_label() for block in file.unmatched_data_blocks)
    if lost := [label for label in unmatched if "Unknown" not in label]:  # the others are previews and the like
        warn(f"Could not read the blocks {listing(lost)} of an OPUS file.")
    if channel is None:  # interferograms and phases only lead up to a spectrum
        blocks = [block for block in blocks if not block.key.startswith(("ig", "ph"))] or blocks
    names: list[str] = []
    for block in blocks:
        earlier = sum(name.startswith(block.label) for name in names)
        names.append(f"{block.label} (earlier {earlier})" if block.label in names else block.label)
    block = blocks[choose_channel(names, channel)[0]]
    return Samples(spectra(block.x, block.y), channel=block.label)


def read_spc(content: bytes) -> Samples:
    if content[1:2] != _SPC_VERSION:
        raise ValueError("It is in an old SPC format, or in one that is not Galactic's. Export it as text.")
    spc = library("spc_io", "SPC")
    without_log = bytearray(content)
    without_log[_SPC_LOG_OFFSET] = bytes(4)  # the library loses its way in a log that does not follow the data
    with parsing("SPC"):
        file = spc.SpcRaw.from_bytes_io(BytesIO(without_log))
    header = file.main_header
    if not header.ftflgs.TMULTI:
        file.subs[0].header.subexp = header.fexp  # the library would scale by the subfile's exponent, which is unused
    if header.ftflgs.TXYXYS:
        tables = [spectra(sub.xarray, sub.yarray) for sub in file.subs]
        return Samples(stack(tables, [f"subfile {number + 1}" for number in range(len(tables))]))
    refuse_above(MAX_CELLS, header.fnsub * header.fnpts, "cells")
    grid = file.xarray if header.ftflgs.TXVALS else np.linspace(header.ffirst, header.flast, header.fnpts)
    return Samples(spectra(grid, [sub.yarray for sub in file.subs]))


def read_asd(content: bytes, channel: str | None) -> Samples:
    """The file holds the counts of the sample and of the white reference, whose ratio is the reflectance."""
    from unittest.mock import patch

    with patch("logging.basicConfig"), patch("logging.FileHandler"):  # importing it would start a log file here
        asd = library("pyASDReader", "ASD")
    with _on_disk(content) as path, parsing("ASD"):
        file = asd.ASDFile(path)
    details = file.metadata
    if details is None or file.spectrumData is None or file.spectrumData.spectra is None:
        raise ValueError("It is an ASD file that is damaged or cut short, or of the first version.")
    if details.dataFormat != asd.DataFormat_e.df_DOUBLE:  # which the library would read as doubles all the same
        raise ValueError("It is an ASD file of an early version, which cannot be read. Export it as text.")
    counts = file.spectrumData.spectra
    channels = {"raw": counts}
    white = file.referenceData and file.referenceData.spectra
    if white is None and file.asdFileVersion.value > 1:
        raise ValueError("It is an ASD file that is cut short before its white reference.")
    if white is not None and file.referenceFileHeader.referenceFlag and white.any():
        channels["white reference"] = white
        channels["reflectance"] = np.divide(counts, white, out=np.full(len(white), np.nan), where=white != 0)
    name = list(channels)[choose_channel(list(channels), channel)[0]]
    grid = details.channel1Wavelength + details.wavelengthStep * np.arange(details.channels)
    return Samples(spectra(grid, channels[name]), channel=name)
