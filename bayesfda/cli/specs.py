"""Turn the text of options into models, steps, smooths and numbers."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from inspect import signature
from math import isfinite
from typing import Any

import bayesfda as bf
from bayesfda.messages import listing, suggestion

_MODELS = ("Averaged", "Ridge", "PSpline", "Spline", "Flat", "PCR", "PLS", "FPCR", "FPLS", "Sparse", "Flexible")
MODELS = {name.lower(): name for name in _MODELS}
_STEPS = ("Absorbance", "Baseline", "Detrend", "EMSC", "MSC", "Normalize", "Resample", "SNV")
STEPS = {name.lower(): name for name in _STEPS} | {"savgol": "SavitzkyGolay"}
NONE = "none"
WORDS = {NONE: None, "true": True, "false": False}


def model(spec: str) -> Any:
    """From `pls`, `pls:5` or `pspline:n_basis=20,order=1`."""
    return _build(spec, "model", MODELS)


def step(spec: str) -> Any:
    return _build(spec, "preprocessing step", STEPS)


def chain(spec: str) -> list[str]:
    """The steps of `snv+savgol:11,2,1`, or of `none`. The sign of an exponent parts nothing."""
    steps = [] if spec.lower() == NONE else [each.strip() for each in re.split(r"\+(?!\d)", spec)]
    for each in steps:
        step(each)
    return steps


def smooth(spec: str) -> Any:
    """From `age`, `date:98` or `hour:periodic=24`. A column whose name has a colon ends with another."""
    column, colon, rest = spec.rpartition(":")
    if not colon:
        return bf.Smooth(spec)
    return _with_parameters(partial(bf.Smooth, column), "a smooth", rest, spec)


def interval(spec: str, option: str) -> tuple[float, float]:
    ends = [value(part) for part in spec.split(":")]
    if len(ends) != 2 or not all(type(end) in (int, float) and isfinite(end) for end in ends):
        raise ValueError(f"{option} takes START:STOP, such as 950:1650, not {spec!r}.")
    return ends[0], ends[1]


def value(text: str) -> Any:
    """A number, None, a truth value, or else the word itself."""
    text = text.strip().lower()
    try:
        return int(text) if text.lstrip("-").isdigit() else float(text)
    except ValueError:
        return WORDS.get(text, text)


def unknown(name: str, kind: str, choices: Iterable[str]) -> ValueError:
    """The complaint about a name that is not among the choices, with the nearest ones."""
    choices = list(choices)
    advice = f" Choose from {listing(choices, 12)}." if choices else ""
    return ValueError(f"There is no {kind} {name!r}.{suggestion(name, choices) or advice}")


def _build(spec: str, kind: str, classes: Mapping[str, str]) -> Any:
    name, _, rest = spec.partition(":")
    if name.lower() not in classes:
        raise unknown(name, kind, classes)
    cls = getattr(bf, classes[name.lower()])
    built = _with_parameters(cls, name, rest, spec)
    for key, parameter in signature(cls).parameters.items():
        if isinstance(parameter.default, bool) and getattr(built, key) not in (True, False):
            raise ValueError(f"Cannot read {spec!r}: {key} is true or false.")
    return built


def _with_parameters(cls: Callable[..., Any], name: str, rest: str, spec: str) -> Any:
    parts = [part.rpartition("=") for part in rest.split(",") if rest]
    by_place = [value(text) for key, _, text in parts if not key]
    by_name = [(key.strip(), value(text)) for key, _, text in parts if key]
    parameters = list(signature(cls).parameters)
    given = parameters[: len(by_place)] + [key for key, _ in by_name]
    if len(set(given) & set(parameters)) < len(parts):
        raise ValueError(f"Cannot read {spec!r}: {name} takes {listing(parameters, 10) or 'no parameters'}, once each.")
    return cls(*by_place, **dict(by_name))
