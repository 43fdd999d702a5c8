"""What labels and runs of numbers say about the part they play in a table."""

import re
from collections.abc import Sequence

import numpy as np

from bayesfda.arrays import Array
from bayesfda.inputs.labels import label_families, parse_label

MIN_CURVE_POINTS = 3
_STEADY = 0.2  # the share by which steps may differ
_LEAST_DRIFTING = 10  # fewer sorted lab values could drift by chance


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE | re.DOTALL)


# Each is used with `fullmatch`.
UNNAMED = _words(r"(unnamed: ?0)?")
SAMPLE_PREFIX = _words(r"(s|sample|spectrum|specimen|scan|probe|id)[\W_]*")
UNIT = _words(r"[(\[].*[)\]]|.*[%°].*|\w{1,3}/\w{1,5}|-|[nµμmc]m|[mk]?g|ppm|a\.?u\.?|cm\W*1")
DECLARATION = _words(r"continuous|discrete|string|time|class|meta|weight|ignore")  # Orange's types and roles
SUMMARY = _words(r"(grand )?totals?:?|(sum|summe|mean|average|avg|median|std|stdev|sd):?")


def curve_families(labels: Sequence[str | float]) -> list[dict[int, float]]:
    """The families of labels that are large enough to be curves."""
    return [family for family in label_families(labels) if len(family) >= MIN_CURVE_POINTS]


def prefix_of(label: str | float) -> str:
    parsed = parse_label(label)
    return parsed.prefix if parsed else ""


def is_monotone(values: Array) -> bool:
    if len(values) < MIN_CURVE_POINTS or not np.isfinite(values).all():
        return False
    steps = np.diff(values)
    return bool((steps >= 0).all() != (steps <= 0).all())


def is_evenly_spaced(values: Array, tolerance: float = 0.5) -> bool:
    """Whether the first step and nearly all others are alike: a grid may have gaps."""
    if not is_monotone(values):
        return False
    steps = np.diff(values)
    usual = np.sort(steps)[len(steps) // 2]
    alike = np.abs(steps - usual) < tolerance * abs(usual)
    return bool(alike[0] and alike.mean() >= 0.8)


def is_steady(values: Array) -> bool:
    """Whether the steps are even, or drift as a spectrometer's do: each nearly as long as the last."""
    if is_evenly_spaced(values, _STEADY):
        return True
    if len(values) < _LEAST_DRIFTING or not is_monotone(values):
        return False
    steps = np.diff(values)
    return bool(np.mean(np.abs(np.diff(steps)) < _STEADY * np.abs(steps[1:])) >= 0.8)


def is_counter(values: Array) -> bool:
    """Whether the values are 0, 1, 2, … or 1, 2, 3, …"""
    return values[0] in (0, 1) and np.array_equal(values, values[0] + np.arange(len(values)))
