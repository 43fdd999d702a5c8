"""The levels of a group or a category, and which of them a value in new data means.

Two different texts in one column are two levels. Otherwise levels match by value, so that subject 7 is the same
whether a table gives 7, 7.0 or "007", and a day whether it gives a date or text.
"""

import re
from collections import defaultdict
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.messages import listing

MOST_LEVELS = 3000  # a level is a dense column, and their SVD takes cubic time
NEW = -1

_NUMERAL = re.compile(r"(?P<sign>-?)0*(?P<whole>\d+)(?:[.,](?P<fraction>\d*?)0*)?")


def levels_of(column: pd.Series, most: int = MOST_LEVELS) -> tuple[Any, ...]:
    """The values that occur, in a categorical's own order or else sorted."""
    categories = pd.Categorical(column).remove_unused_categories().categories
    if len(categories) > most:
        raise ValueError(f"Column {column.name!r} has {len(categories):,} levels; the limit is {most:,}.")
    _refuse_rounded_ids(categories.to_numpy(), column.name)
    values = categories.tolist()
    if categories.dtype.kind in "iuf":  # distinct numbers cannot spell one another
        return tuple(values)
    written = {_meaning(value) for value in values if isinstance(value, str)}
    levels = [value for value in values if isinstance(value, str) or _meaning(value) not in written]
    return tuple(dict.fromkeys(level if isinstance(level, str | int | float) else _meaning(level) for level in levels))


def codes_of(column: pd.Series, levels: tuple[Any, ...]) -> Array:
    """Each row's place among the levels, or `NEW`."""
    codes, distinct = pd.factorize(column)
    values = distinct.tolist()
    exact = {level: place for place, level in enumerate(levels)}
    places = np.array([exact.get(value, NEW) for value in values])
    if (places == NEW).any():
        places = _by_meaning(values, places, levels, column.name)
    return places[codes]


def _by_meaning(values: list[Any], exact_places: Array, levels: tuple[Any, ...], name: Any) -> Array:
    """The places of all the values, given those of the ones that are levels as they stand."""
    alike = defaultdict(list)
    for place, level in enumerate(levels):
        alike[_meaning(level)].append(place)
    texts = {value for value in values if isinstance(value, str)}
    places = exact_places.copy()
    for unknown in np.flatnonzero(exact_places == NEW):
        value = values[unknown]
        candidates = alike[_meaning(value)]
        if isinstance(value, str):
            candidates = [place for place in candidates if _may_spell(value, levels[place], texts)]
        if len(candidates) == 1:
            places[unknown] = candidates[0]
        elif candidates and not (isinstance(value, str) and value.isdecimal()):  # "07" is a third id beside 7 and 007
            raise ValueError(
                f"Column {name!r} holds {value!r}, which could be any of the levels "
                f"{listing(levels[place] for place in candidates)}. Give the column as text, as it was written."
            )
    return places


def _may_spell(text: str, level: Any, texts: set[str]) -> bool:
    """Whether `text` can stand for a level of the same value, in a column that holds these `texts`."""
    own_spelling = level if isinstance(level, str) else _meaning(level)
    if text == own_spelling:
        return True
    # Plot 1.10 is plot 1,10, but not plot 1.1.
    digits_differ = text.replace(",", ".") != own_spelling.replace(",", ".")
    is_other_id = isinstance(level, str) and "." in _meaning(text) and digits_differ
    return not is_other_id and own_spelling not in texts


def _meaning(value: Any) -> str:
    """A number without the zeros around it, or a day without its midnight."""
    if isinstance(value, int) or (isinstance(value, float) and value.is_integer()):
        return str(int(value))
    text = f"{value:f}" if isinstance(value, Decimal) else str(value)
    if numeral := _NUMERAL.fullmatch(text):
        return f"{numeral['sign']}{numeral['whole']}.{numeral['fraction'] or ''}".removesuffix(".")
    return text if isinstance(value, str) else text.removesuffix(" 00:00:00")


def _refuse_rounded_ids(values: Array, name: Any) -> None:
    if values.dtype.kind == "f" and (np.spacing(np.abs(values)) > 1).any():
        raise ValueError(
            f"Column {name!r} holds ids as floats, such as {np.abs(values).max():.0f}, that are too long to have kept "
            "their last digits. Read the column as text."
        )
