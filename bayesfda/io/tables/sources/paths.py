"""Tell whether a path is a file, a sheet of a workbook, a folder, a glob or a zip, and read it."""

import glob
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path

from bayesfda.io.tables.frame import Request, Samples, find_column
from bayesfda.io.tables.sources.files import content_of, read_file
from bayesfda.io.tables.sources.folders import read_members
from bayesfda.io.tables.sources.members import Member, is_archive, members_at, members_of_zip
from bayesfda.messages import listing
from bayesfda.options import Option

type Location = str | PathLike[str]

_WITH_SHEET = re.compile(r"(?P<book>.+\.xls[xm]):(?P<sheet>.+)", re.IGNORECASE)


def read_source(source: Location | Sequence[Location], request: Request, references: object = None) -> Samples:
    """The file of `references` is passed over if it lies among the spectra."""
    paths = [Path(source)] if isinstance(source, str | PathLike) else list(map(Path, source))
    if len(paths) == 1:
        paths[0], sheet = split_sheet(paths[0])
        request = replace(request, layout=replace(request.layout, sheet=sheet or request.layout.sheet))
    with naming(source):
        if len(paths) != 1 or paths[0].is_dir() or _is_pattern(paths[0]):
            lab = split_sheet(Path(references))[0] if isinstance(references, str | PathLike) else None
            found = [match for path in paths for match in _matches(path)]
            return read_members(members_at(found, lab), request)
        content = content_of(paths[0])
        if is_archive(content):
            return read_members(members_of_zip(content), request)
        if isinstance(source, str | PathLike):
            return read_file(paths[0].name, content, request)
        return read_members([Member(paths[0].name, lambda: content)], request)


def split_sheet(path: Path) -> tuple[Path, str | None]:
    """From "book.xlsx:lab"."""
    written = None if path.exists() else _WITH_SHEET.fullmatch(str(path))
    return (Path(written["book"]), written["sheet"]) if written else (path, None)


def _is_pattern(path: Path) -> bool:
    return not path.exists() and any(sign in str(path) for sign in "*?[")


def _matches(path: Path) -> list[Path]:
    if not _is_pattern(path):
        return [path]
    matches = [Path(match) for match in glob.iglob(str(path), recursive=True)]  # noqa: PTH207 (it may be absolute)
    if not matches:
        raise FileNotFoundError(f"No file matches {str(path)!r}.")
    return matches


def refuse_without_column(samples: Samples, id: str | None) -> None:
    if id is not None and not has_ids_named(samples, id):
        raise no_ids(samples, id)


def has_ids_named(samples: Samples, id: str) -> bool:
    return samples.has_ids and find_column([samples.table.index.name or ""], id) is not None


def no_ids(samples: Samples, id: str | None) -> ValueError:
    labels = [samples.table.index.name, *samples.table.columns]
    names = [label for label in labels if isinstance(label, str)] or labels[1:]
    wanted = f"column {id!r} of sample ids" if id else "column of sample ids to join by"
    return ValueError(f"It has no {wanted}. Name one with {Option.ID}: its columns are {listing(names)}.")


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Say which file a complaint is about."""
    try:
        yield
    except ValueError as error:
        paths = source if isinstance(source, list | tuple) else [source]
        names = [Path(path).absolute().name for path in paths if isinstance(path, str | PathLike)]
        raise ValueError(f"Cannot use {listing(names, 2) or 'the table'}. {error}") from None
