"""List the files of a folder, a glob or a zip."""

import os
import posixpath
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from pathlib import Path, PurePosixPath

from bayesfda.io.tables.limits import MAX_FILE_BYTES, MAX_FILES, MAX_UNPACKED_BYTES, refuse_above
from bayesfda.io.tables.sources.files import ZIP_SIGNATURE, content_of

_SYSTEM_FILE = re.compile(r"(?i)\..*|~\$.*|__MACOSX|thumbs\.db|desktop\.ini")
_SUFFIX = re.compile(r"(?i)(\.[a-z]\w{0,7})?(\.gz)?$")


@dataclass(frozen=True)
class Member:
    name: str  # its path, from the folder that holds all the members
    content: Callable[[], bytes]


def stem_of(name: str) -> str:
    """A name without its suffix. Digits are no suffix: they end "oat 1.5", and number the samples of "oat.001"."""
    return _SUFFIX.sub("", name, count=1)


def members_at(paths: list[Path], passed_over: Path | None) -> list[Member]:
    files: dict[str, Path] = {}
    for path in paths:
        for file in _walk(path) if path.is_dir() else [path]:
            files[os.path.abspath(file)] = file  # noqa: PTH100 (links keep their names)
            refuse_above(MAX_FILES, len(files), "files or more")
    if passed_over is not None:
        files.pop(os.path.abspath(passed_over), None)  # noqa: PTH100
    kept = {Path(name).as_posix(): file for name, file in files.items() if not _SYSTEM_FILE.fullmatch(file.name)}
    return _in_order({name: partial(content_of, file) for name, file in kept.items()})


def _walk(folder: Path) -> Iterator[Path]:
    for parent, folders, files in folder.walk(on_error=_raise):
        folders[:] = [name for name in folders if not _SYSTEM_FILE.fullmatch(name)]
        yield from (parent / name for name in files if (parent / name).is_file())


def _raise(error: OSError) -> None:
    raise error


def is_archive(content: bytes) -> bool:
    """Whether this is a zip of files, rather than a workbook or another document."""
    if not content.startswith(ZIP_SIGNATURE):
        return False
    try:
        names = zipfile.ZipFile(BytesIO(content)).namelist()
    except zipfile.BadZipFile:
        raise ValueError("It is a zip or an xlsx workbook that is damaged or cut short.") from None
    return not {"[Content_Types].xml", "xl/workbook.xml", "mimetype"} & set(names)


def members_of_zip(content: bytes) -> list[Member]:
    archive = zipfile.ZipFile(BytesIO(content))
    parts = [part for part in archive.infolist() if not part.is_dir()]
    refuse_above(MAX_FILES, len(parts), "files")
    refuse_above(MAX_UNPACKED_BYTES, sum(part.file_size for part in parts), "bytes when unpacked")
    refuse_above(MAX_FILE_BYTES, max((part.file_size for part in parts), default=0), "bytes in one file")
    readers = {}
    for part in parts:
        name = PurePosixPath(part.filename.replace("\\", "/").lstrip("/"))
        if str(name) in readers:
            raise ValueError(f"It holds two files named {str(name)!r}.")
        if not any(_SYSTEM_FILE.fullmatch(piece) for piece in name.parts if piece != ".."):
            readers[str(name)] = partial(_unzipped, archive, part)
    return _in_order(readers)


def _unzipped(archive: zipfile.ZipFile, part: zipfile.ZipInfo) -> bytes:
    try:
        with archive.open(part) as file:
            return file.read(part.file_size + 1)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        raise OSError(f"Cannot unpack {part.filename!r}: the zip is damaged, or has a password.") from None


def _in_order(readers: Mapping[str, Callable[[], bytes]]) -> list[Member]:
    """As people count: s2 comes before s10."""
    if not readers:
        raise ValueError("It holds no files.")
    folder = posixpath.commonpath(list(map(posixpath.dirname, readers)))
    names = sorted(readers, key=lambda name: (re.sub(r"\d+", lambda run: run[0].zfill(30), name.casefold()), name))
    return [Member(name.removeprefix(folder).lstrip("/"), readers[name]) for name in names]
