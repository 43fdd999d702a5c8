"""Wording that errors and warnings share."""

import warnings
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np


def listing(items: Iterable[Any], most: int = 5) -> str:
    """The first few items, and how many more there are."""
    items = list(items)
    shown = ", ".join(map(_spell, items[:most]))
    return shown if len(items) <= most else f"{shown} and {len(items) - most} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def suggestion(name: str, choices: Iterable[str]) -> str:
    """A sentence to append, with the choices nearest to a mistyped name. Empty if none is near."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    close = [by_lower_case[match] for match in get_close_matches(name.lower(), by_lower_case)]
    return f" Did you mean {' or '.join(map(repr, close))}?" if close else ""


def warn(message: str) -> None:
    """Warn at the user's own line."""
    warnings.warn(message, UserWarning, skip_file_prefixes=(str(Path(__file__).parent),))


def _spell(item: Any) -> str:
    item = item.item() if isinstance(item, np.generic) else item
    return f"{item:.8g}" if isinstance(item, float) else repr(item)
