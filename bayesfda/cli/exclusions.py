"""`--exclude`: leave samples out by their ids."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.cli.commands import Samples
from bayesfda.inputs.scan_names import samples_of_scans
from bayesfda.messages import counted, listing


class Kept(NamedTuple):
    table: pd.DataFrame
    test: pd.DataFrame | None
    notes: list[str]  # which samples were left out


def exclude(table: pd.DataFrame, test: pd.DataFrame | None, options: Samples) -> Kept:
    """An id leaves the table if it is there, and otherwise the test set. Row numbers are the table's alone."""
    if not options.exclude:
        return Kept(table, test, [])
    names = _names(table, options)
    test_names = pd.DataFrame() if test is None or _is_numbered(test, options.id) else _names(test, options)
    in_table = set(names.to_numpy().flat)
    known = in_table | set(test_names.to_numpy().flat)
    wanted = list(dict.fromkeys(_split(options.exclude, known)))
    if unknown := [each for each in wanted if each not in known]:
        there_are = f"The ids are {listing(names['id'].unique())}."
        if _is_numbered(table, options.id):
            there_are = f"The file has no ids, so give row numbers from 1 to {len(table)}."
        raise ValueError(f"Cannot exclude {listing(unknown, 20)}: there is no such sample. {there_are}")

    from_table = [each for each in wanted if each in in_table]
    from_test = [each for each in wanted if each not in in_table]
    notes = []
    if from_table:
        is_named = _rows_named(names, from_table)
        table = table[~is_named]
        notes.append(_note("", from_table, is_named))
    if from_test and test is not None:
        is_named = _rows_named(test_names, from_test)
        test = test[~is_named]
        notes.append(_note(" of the test set", from_test, is_named))
    return Kept(table, test, notes)


def _names(table: pd.DataFrame, options: Samples) -> pd.DataFrame:
    """What each row may be called: by its id, or else by the sample that it is a scan of."""
    ids = _ids(table, options.id)
    names = pd.DataFrame({"id": ids})
    if options.replicates in table.columns:
        names["replicates"] = table[options.replicates].astype(str).to_numpy()
    names["sample"] = samples_of_scans(ids)
    return names


def _rows_named(names: pd.DataFrame, wanted: list[str]) -> Array:
    """Each name is taken in the first sense that fits, so that S1 is not also S1_2, which may be another sample."""
    is_named = np.zeros(len(names), bool)
    for _, labels in names.items():
        is_named |= labels.isin(wanted).to_numpy()
        wanted = list(set(wanted) - set(labels))
    return is_named


def _ids(table: pd.DataFrame, id: str | None) -> pd.Index:
    """In a table with one row a point, they are a column."""
    return pd.Index(table[id] if id in table.columns else table.index).astype(str)


def _is_numbered(table: pd.DataFrame, id: str | None) -> bool:
    return isinstance(table.index, pd.RangeIndex) and id not in table.columns


def _split(given: Collection[str], known: Collection[str]) -> Iterator[str]:
    """At commas, unless the comma is part of an id."""
    for text in given:
        yield from [text] if text in known else filter(None, map(str.strip, text.split(",")))


def _note(where: str, excluded: list[str], is_named: Array) -> str:
    return f"Excluded {counted(int(is_named.sum()), 'row')}{where}: {', '.join(excluded)}."
