"""Choose among the spectra that a file holds of one sample, such as absorbance, reference and dark."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayesfda.io.tables.frame import Samples
from bayesfda.messages import listing, warn
from bayesfda.options import Option

ALL = "all"
_RESULTS = {
    "absorbance": r"absor[bp]|\babs\b",
    "reflectance": r"reflect|%\s?r\b",
    "transmittance": r"transmi|%\s?tr?\b",
    "a corrected signal": r"subtracted|corrected|processed|scope",
}
_INGREDIENT = re.compile(r"(?i)\b(dark|ref|reference|white|background|raw|sample (signal|spectrum))\b|^sample$|target")


def quantity(name: str) -> str | None:
    """The result that a channel's name speaks of, in one spelling."""
    return next((result for result, words in _RESULTS.items() if re.search(words, name.lower())), None)


def named_channel(names: Sequence[str], channel: str) -> list[int]:
    """The channel with this name, or with this word in its name, or else of this number, counted from 1."""
    wanted = channel.strip().casefold()
    folded = [name.casefold() for name in names]
    chosen = [place for place, name in enumerate(folded) if name == wanted]
    if not chosen and wanted.isdecimal():
        chosen = [place for place in range(len(names)) if place + 1 == int(wanted)]
    elif not chosen:
        chosen = [place for place, name in enumerate(folded) if wanted in name]
    if len({folded[place] for place in chosen}) != 1:
        problem = "fits several channels" if chosen else "is not among its channels"
        raise ValueError(f"{Option.CHANNEL}{channel!r} {problem}: {listing(dict.fromkeys(names), 12)}.")
    return chosen


def main_channel(names: Sequence[str]) -> list[int]:
    """The result of the measurement, rather than the readings from which it was worked out."""
    if len(set(names)) == 1:
        return list(range(len(names)))
    for result in _RESULTS:
        if chosen := [place for place, name in enumerate(names) if quantity(name) == result]:
            break
    else:
        chosen = [place for place, name in enumerate(names) if not _INGREDIENT.search(name)]
        if len(chosen) != 1:
            raise ValueError(f"It has the channels {listing(names, 12)}. Choose one with {Option.CHANNEL}NAME.")
    if others := [name for place, name in enumerate(names) if place not in chosen and not _INGREDIENT.search(name)]:
        warn(f"Read the channel {names[chosen[0]]!r}, and not {listing(others)}. See {Option.CHANNEL}NAME.")
    return chosen


def choose_channel(names: Sequence[str], channel: str | None) -> list[int]:
    return main_channel(names) if channel is None else named_channel(names, channel)


def with_channel(samples: Samples, channel: str | None) -> Samples:
    """In a table, the channels are the columns beside the grid."""
    if channel is None or channel == ALL:
        return samples
    if not samples.were_columns:
        raise ValueError(f"{Option.CHANNEL}{channel!r} does not apply to a table with samples in rows.")
    names = list(samples.table.index) if samples.has_ids else [str(row + 1) for row in samples.table.index]
    return replace(samples, table=samples.table.iloc[named_channel(names, channel)])


def with_main_channel(samples: Samples) -> Samples:
    """For one file among many, whose columns are channels if their names say so."""
    table = samples.table
    if not samples.were_columns:
        return samples
    if len(table) == 1:
        return replace(samples, channel=quantity(str(table.index[0])))
    if not samples.has_ids:
        raise ValueError(
            f"It has {len(table)} unnamed columns beside its grid. Choose one by its number, as in "
            f"{Option.CHANNEL}'1', or set {Option.CHANNEL}{ALL!r} if each is a sample."
        )
    if not any(_INGREDIENT.search(name) or quantity(name) for name in table.index):
        return samples
    values = table.select_dtypes("number").to_numpy()
    varies = np.fmax.reduce(values, axis=1) > np.fmin.reduce(values, axis=1)  # unused channels are filled with zeros
    table = table[varies] if varies.any() else table
    table = table.iloc[main_channel(list(table.index))]
    return replace(samples, table=table, channel=table.index[0] if len(table) == 1 else None)
