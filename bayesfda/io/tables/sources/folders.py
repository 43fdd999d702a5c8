"""Read many files as one table, with the ids from their names."""

import re
import unicodedata
import warnings
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import PurePosixPath

import pandas as pd

from bayesfda.io.tables.frame import Request, Samples
from bayesfda.io.tables.limits import MAX_CELLS, refuse_above
from bayesfda.io.tables.sources.channels import quantity, with_main_channel
from bayesfda.io.tables.sources.files import read_file
from bayesfda.io.tables.sources.instruments import OPUS_SIGNATURE
from bayesfda.io.tables.sources.members import Member, stem_of
from bayesfda.io.tables.sources.stacking import stack, with_origin
from bayesfda.messages import listing, warn
from bayesfda.options import Option

_NOT_A_SPECTRUM = re.compile(r"(?i)(.*/)?(read.?me|licen[cs]e|notes?\b).*|.*\.(md|pdf|png|jpe?g|docx?|html?|json|py|r)")


@dataclass(frozen=True)
class _File:
    path: PurePosixPath
    stem: str
    suffix: str  # none for OPUS, whose suffixes count the scans of a sample
    samples: Samples


def read_members(members: list[Member], request: Request) -> Samples:
    files = _read_each(members, request)
    lone = files[0].samples
    if len(files) == 1 and (not lone.is_one_spectrum or (lone.table.index.name and not lone.were_columns)):
        return lone
    _refuse_mixed_channels(files)
    tables = [file.samples.table for file in files]
    stacked = stack(tables, [str(file.path) for file in files])
    if len(set(folders := [str(file.path.parent) for file in files])) > 1:
        stacked = with_origin(stacked, "folder", folders, tables)
    stacked.index = _ids(files, request.id)
    return Samples(stacked)


def _read_each(members: list[Member], request: Request) -> list[_File]:
    """A file that fails is refused if others of its kind are spectra. Any other is passed over, with a warning."""
    files = []
    failures = {}
    skipped = []
    remarks = defaultdict(list)
    cells = 0
    for member in members:
        if _NOT_A_SPECTRUM.fullmatch(member.name) and len(members) > 1:
            skipped.append(member.name)
            continue
        try:
            with warnings.catch_warnings(record=True, action="always") as caught:
                file = _read_one(member, request, is_alone=len(members) == 1)
        except ValueError as error:
            failures[member.name] = error
            continue
        if not file.samples.has_curve and len(members) > 1:
            skipped.append(member.name)
            continue
        files.append(file)
        refuse_above(MAX_CELLS, cells := cells + file.samples.table.size, "cells or more")
        for remark in caught or ():
            remarks[re.sub(r"'.*'|\d+", "", str(remark.message))].append((member.name, remark.message))

    kinds = {_kind(str(file.path)) for file in files}
    counts = Counter(map(_kind, failures))
    for name, error_of_file in failures.items():
        if _kind(name) in kinds or counts[_kind(name)] >= len(files):
            raise ValueError(f"In {name!r}: {error_of_file}")
    if not files:
        raise ValueError(f"None of its files holds a curve: {listing(skipped)}.")
    if skipped or failures:
        warn(f"Skipped the files in which no curve was found: {listing([*failures, *skipped], 12)}.")
    for alike in remarks.values():
        warn(f"In {listing([name for name, _ in alike], 1)}: {alike[0][1]}")
    return files


def _refuse_mixed_channels(files: list[_File]) -> None:
    channels = {str(file.path): file.samples.channel for file in files if file.samples.channel}
    named = {quantity(channel) or channel.casefold(): path for path, channel in channels.items()}
    if len(named) > 1:
        kinds = " and ".join(f"{path!r} gives {channel}" for channel, path in list(named.items())[:2])
        raise ValueError(
            f"The files differ in what they measure: {kinds}. Read them apart, or set {Option.CHANNEL}NAME."
        )


def _kind(name: str) -> str:
    return name.removeprefix(stem_of(name)).lower()


def _read_one(member: Member, request: Request, *, is_alone: bool) -> _File:
    content = member.content()
    path = PurePosixPath(unicodedata.normalize("NFC", member.name))
    samples = read_file(path.name, content, request)
    if request.layout.channel is None and (samples.has_ids or not is_alone):
        samples = with_main_channel(samples)
    if content.startswith(OPUS_SIGNATURE):
        return _File(path, path.stem, "", samples)
    return _File(path, stem_of(path.name), _kind(path.name), samples)


def _ids(files: list[_File], id: str | None) -> pd.Index:
    """A file's name is the id of its one spectrum. Several keep their own, with the name if that is needed."""
    names = _names(files)
    tables = [file.samples.table for file in files]
    are_single = all(len(table) == 1 for table in tables)
    column = tables[0].index.name
    if id and column is not None and all(table.index.name == column for table in tables):
        return pd.Index([own for table in tables for own in table.index], name=column)
    owners = Counter(own for table in tables for own in set(table.index))
    ids = []
    for name, file in zip(names, files, strict=True):
        index = file.samples.table.index
        has_id_column = index.name is not None and not file.samples.were_columns
        if len(index) == 1 and (are_single or not has_id_column):
            ids.append(name)
        elif not file.samples.has_ids:
            ids += [f"{name}:{row + 1}" for row in range(len(index))]
        elif has_id_column or all(owners[own] == 1 for own in index):
            ids += list(index)
        else:
            ids += [f"{name}:{own}" for own in index]
    return pd.Index(ids, name="sample" if all("sample" not in table for table in tables) else None)


def _names(files: list[_File]) -> list[str]:
    """The stems, with their folders if two folders have the same stem."""
    seen: dict[tuple[PurePosixPath, str], _File] = {}
    for file in files:
        twin = seen.setdefault((file.path.parent, file.stem), file)
        if twin.suffix != file.suffix:
            raise ValueError(
                f"{str(twin.path)!r} and {str(file.path)!r} would have the same id. "
                f"Choose one kind of file with a pattern, such as '*{file.suffix or twin.suffix}'."
            )
    are_distinct = len({stem for _, stem in seen}) == len(seen)
    return [file.stem if are_distinct else str(file.path.parent / file.stem) for file in files]
