"""What labels and runs of numbers say about the part they play in a table."""

import re
from collections.abc import Sequence

import numpy as np

from bayesfda.arrays import Array
from bayesfda.inputs.labels import label_families

MIN_CURVE_POINTS = 3
_STEADY = 0.2  # the share by which steps may differ
LEAST_DRIFTING = 10  # fewer sorted lab values could drift by chance

# Each is used with `fullmatch`.
COMMENT_MARK = re.compile("[#;%]")
UNNAMED = re.compile(r"(?i)(unnamed: ?0)?")
SAMPLE_NAME = re.compile(r"(?i)(s|sample|spectrum|specimen|scan|probe|id)[\W_]*\d.*")
UNIT = re.compile(r"(?is)[(\[].*[)\]]|.*[%°].*|\w{1,3}/\w{1,5}|-|[nµμmc]m|[mk]?g|ppm|a\.?u\.?|cm\W*1")
DECLARATION = re.compile(r"(?i)continuous|discrete|string|time|class|meta|weight|ignore")  # as in Orange
SUMMARY = re.compile(r"(?i)(grand )?totals?:?|(sum|summe|mean|average|avg|median|std|stdev|sd):?")


def curve_families(labels: Sequence[str | float]) -> list[dict[int, float]]:
    """The families of labels that are large enough to be curves, largest first."""
    plain = {column: label for column, label in enumerate(labels) if isinstance(label, float)}
    words = [column for column in range(len(labels)) if column not in plain]
    worded = label_families(labels[column] for column in words)
    families = [plain, *({words[word]: position for word, position in family.items()} for family in worded)]
    return sorted((family for family in families if len(family) >= MIN_CURVE_POINTS), key=len, reverse=True)


def longest_curve(labels: Sequence[str | float]) -> dict[int, float]:
    return next(iter(curve_families(labels)), {})


def lacks_names(labels: Sequence[str | float]) -> bool:
    """Whether some of the labels are empty, repeated or only units."""
    words = [label for label in labels if isinstance(label, str)]
    return len({word for word in words if word and not UNIT.fullmatch(word)}) < len(words)


def is_ordered(values: Array, share: float = 1.0) -> bool:
    """Whether this share of the steps go one way. Where detectors overlap, a few go back."""
    if len(values) < MIN_CURVE_POINTS or not np.isfinite(values).all() or np.ptp(values) == 0:
        return False
    steps = np.diff(values)
    return bool(max(np.mean(steps >= 0), np.mean(steps <= 0)) >= share)


def is_evenly_spaced(values: Array, tolerance: float = 0.5) -> bool:
    """Whether the first step and nearly all others are alike: a grid may have gaps."""
    if not is_ordered(values):
        return False
    steps = np.diff(values)
    usual = np.sort(steps)[len(steps) // 2]
    alike = np.abs(steps - usual) < tolerance * abs(usual)
    return bool(alike[0] and alike.mean() >= 0.8)


def is_steady(values: Array) -> bool:
    """Whether the steps are even, or drift as a spectrometer's do: each nearly as long as the last."""
    if len(values) < LEAST_DRIFTING or not is_ordered(values, 0.95):
        return is_evenly_spaced(values, _STEADY)
    steps = np.diff(values)
    drifts = np.mean(np.abs(np.diff(steps)) < _STEADY * np.abs(steps[1:])) >= 0.8
    return bool(drifts) or is_evenly_spaced(values, _STEADY)


def is_counter(values: Array) -> bool:
    """Whether the values are 0, 1, 2, … or 1, 2, 3, …"""
    return values[0] in (0, 1) and np.array_equal(values, values[0] + np.arange(len(values)))
