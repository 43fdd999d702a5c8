"""Read grid positions from column labels such as 900, "900", "wl900" or "900 nm"."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable
from math import isfinite
from numbers import Real
from typing import NamedTuple

_NUMBER = r"\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?"
_UNIT = r"\W*(?:cm\W*1|1/cm)\W*|\D*"
_LABEL = re.compile(rf"(?P<prefix>.*?)(?P<minus>-?)(?P<number>{_NUMBER})(?P<unit>{_UNIT})", re.DOTALL)


class GridLabel(NamedTuple):
    """A label split into its position and the text around it, which is lower-cased and stripped."""

    position: float
    prefix: str
    unit: str


def parse_label(label: Hashable) -> GridLabel | None:
    """The parts of a label, or None if it holds no position."""
    if not isinstance(label, str):
        is_position = isinstance(label, Real) and not isinstance(label, bool) and isfinite(label)
        return GridLabel(float(label), "", "") if is_position else None  # type: ignore[arg-type]
    match = _LABEL.fullmatch(label.strip().lower())
    if match is None:
        return None
    position = float(match["number"].replace(",", "."))
    return GridLabel(-position if match["minus"] else position, match["prefix"].strip(), match["unit"].strip())


def label_families(labels: Iterable[Hashable]) -> list[dict[int, float]]:
    """Group labels that differ only in their number. Each family maps column index to position; largest first."""
    families: dict[tuple[str, str], dict[int, float]] = defaultdict(dict)
    for index, label in enumerate(labels):
        if parsed := parse_label(label):
            families[parsed.prefix, parsed.unit][index] = parsed.position
    for (prefix, _), family in families.items():
        if prefix and max(family.values()) <= 0:  # "wl-900": the hyphen is a separator, not a sign
            family.update({index: abs(position) for index, position in family.items()})
    return sorted(families.values(), key=len, reverse=True)
