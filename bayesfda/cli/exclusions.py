"""`--exclude`: leave samples out by their ids."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import pandas as pd

from bayesfda.messages import counted, listing


class Kept(NamedTuple):
    table: pd.DataFrame
    test: pd.DataFrame | None
    notes: list[str]  # which samples were left out


def exclude(table: pd.DataFrame, test: pd.DataFrame | None, given: list[str] | None, id: str | None) -> Kept:
    """An id leaves the table if it is there, and otherwise the test set. Row numbers are the table's alone."""
    ids = _ids(table, id)
    test_ids = pd.Index([]) if test is None or _is_numbered(test, id) else _ids(test, id)
    known = {*ids, *test_ids}
    wanted = list(dict.fromkeys(_split(given or (), known)))
    if unknown := [each for each in wanted if each not in known]:
        there_are = f"The ids are {listing(ids.unique())}."
        if _is_numbered(table, id):
            there_are = f"The file has no ids, so give row numbers from 1 to {len(table)}."
        raise ValueError(f"Cannot exclude {listing(unknown, 20)}: there is no such sample. {there_are}")

    from_table = [each for each in wanted if each in ids]
    from_test = [each for each in wanted if each not in ids]
    notes = []
    if from_table:
        table = table[~ids.isin(from_table)]
        notes.append(_note("", from_table, ids))
    if from_test and test is not None:
        test = test[~test_ids.isin(from_test)]
        notes.append(_note(" of the test set", from_test, test_ids))
    return Kept(table, test, notes)


def _ids(table: pd.DataFrame, id: str | None) -> pd.Index:
    """In a table with one row a point, they are a column."""
    return pd.Index(table[id] if id in table.columns else table.index).astype(str)


def _is_numbered(table: pd.DataFrame, id: str | None) -> bool:
    return isinstance(table.index, pd.RangeIndex) and id not in table.columns


def _split(given: Collection[str], known: Collection[str]) -> Iterator[str]:
    """At commas, unless the comma is part of an id."""
    for text in given:
        yield from [text] if text in known else filter(None, map(str.strip, text.split(",")))


def _note(where: str, excluded: list[str], ids: pd.Index) -> str:
    return f"Excluded {counted(int(ids.isin(excluded).sum()), 'row')}{where}: {', '.join(excluded)}."
