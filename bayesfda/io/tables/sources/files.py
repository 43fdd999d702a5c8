"""Read one file, in whichever format its first bytes show."""

import gzip
import re
import zlib
from dataclasses import fields
from io import BytesIO
from pathlib import Path

from bayesfda.io.tables.delimited import read_delimited
from bayesfda.io.tables.frame import Request, Samples, samples_in
from bayesfda.io.tables.limits import MAX_FILE_BYTES, refuse_above
from bayesfda.io.tables.sources import instruments
from bayesfda.io.tables.sources.channels import with_channel
from bayesfda.io.tables.sources.decoding import decode, report_guess
from bayesfda.io.tables.sources.jcamp_dx import is_jcamp, read_jcamp
from bayesfda.io.tables.sources.matlab import read_matlab
from bayesfda.io.tables.sources.stacking import stack_sheets
from bayesfda.io.tables.sources.typed import read_parquet
from bayesfda.options import Option

ZIP_SIGNATURE = b"PK\x03\x04"
_GZIP_SIGNATURE = b"\x1f\x8b"
_XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"
_ASD_SIGNATURE = re.compile(rb"(ASD|asd|as\d)[^\0]{0,157}\0\0")


def content_of(path: Path) -> bytes:
    refuse_above(MAX_FILE_BYTES, size := path.stat().st_size, "bytes")
    with path.open("rb") as file:
        content = file.read(size or MAX_FILE_BYTES + 1)  # a pipe has no size to check beforehand
    refuse_above(MAX_FILE_BYTES, len(content), "bytes or more")
    return content


def read_file(name: str, content: bytes, request: Request) -> Samples:
    content = _unpacked(content)
    if not content or content.isspace():
        raise ValueError("It is empty.")
    return _read_format(name.lower().removesuffix(".gz"), content, request)


def _unpacked(content: bytes) -> bytes:
    if not content.startswith(_GZIP_SIGNATURE):
        return content
    unpacked = bytearray()
    try:
        with gzip.open(BytesIO(content)) as file:
            while part := file.read(1 << 22):
                unpacked += part
                refuse_above(MAX_FILE_BYTES, len(unpacked), "bytes or more when unpacked")
    except (OSError, EOFError, zlib.error):
        raise ValueError("Its gzip compression is damaged or cut short.") from None
    return bytes(unpacked)


def _read_format(name: str, content: bytes, request: Request) -> Samples:
    channel = request.layout.channel
    if content.startswith(instruments.OPUS_SIGNATURE):
        _refuse_unused(request, "an OPUS file", "channel")
        return instruments.read_opus(content, channel)
    if name.endswith(".spc") and b"\0" in content[:512]:
        _refuse_unused(request, "an SPC file")
        return instruments.read_spc(content)
    if _ASD_SIGNATURE.match(content):
        _refuse_unused(request, "an ASD file", "channel")
        return instruments.read_asd(content, channel)
    if content.startswith(b"MATLAB ") and b"MAT-file" in content[:30]:
        _refuse_unused(request, "a MATLAB file", "channel", "orientation")
        return read_matlab(content, request)
    if content.startswith(b"PAR1") and b"\0" in content:
        _refuse_unused(request, "a Parquet file", "channel", "orientation")
        return with_channel(read_parquet(content, request), channel)
    if content.startswith(_XLS_SIGNATURE):
        raise ValueError("It is an old xls or a password-protected workbook. Save it as plain xlsx or CSV.")
    if content.startswith(ZIP_SIGNATURE):
        return _read_sheets(content, request)
    return _read_text(content, request)


def _read_sheets(content: bytes, request: Request) -> Samples:
    from bayesfda.io.tables.workbook import read_workbook

    sheets = {}
    for name, cells in read_workbook(content, request.layout).items():
        try:
            sheets[name] = with_channel(samples_in(cells, request), request.layout.channel)
        except ValueError as error:
            raise ValueError(f"In sheet {name!r}: {error}" if request.layout.sheets else error) from None
    return stack_sheets(sheets)


def _read_text(content: bytes, request: Request) -> Samples:
    text, guessed = decode(content, request.layout.encoding)
    if is_jcamp(text):
        _refuse_unused(request, "a JCAMP-DX file", "channel")
        samples = read_jcamp(text, request.layout.channel)
    else:
        _refuse_unused(request, "a text file", "channel", "orientation", "header", "decimal")
        cells = read_delimited(text, request.layout)
        samples = with_channel(samples_in(cells, request), request.layout.channel)
    if guessed:
        report_guess(samples.table, guessed)
    return samples


def _refuse_unused(request: Request, format: str, *used: str) -> None:
    """The encoding is let be, since it may be meant for the references."""
    for field in fields(request.layout):
        if (value := getattr(request.layout, field.name)) and field.name not in (*used, "encoding"):
            raise ValueError(f"{Option[field.name.upper()]}{value!r} does not apply to {format}.")
