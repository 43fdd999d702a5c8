"""What the axes of a plot over t are called. Nothing is guessed from the grid's numbers."""

import re

import numpy as np

from bayesfda.answers.estimator import FittedEstimator
from bayesfda.families import Ordinal
from bayesfda.fitting.record import Fit
from bayesfda.inputs.labels import Axis, split_axis_name
from bayesfda.presentation.plots.canvas import brief

# By the unit's letters and digits alone, so that cm-1, cm^-1 and 1/cm are found however they are typed.
_BY_UNIT = {
    "nm": Axis("wavelength", "nm"),
    **dict.fromkeys(("um", "µm", "μm"), Axis("wavelength", "µm")),
    **dict.fromkeys(("cm1", "cm¹", "1cm"), Axis("wavenumber", "cm⁻¹")),
}
_PERIODS = ("minute", "hour", "day", "week", "month", "year")
_BY_PREFIX = {
    **_BY_UNIT,
    **dict.fromkeys(("wl", "wavelength"), Axis("wavelength", "")),
    **dict.fromkeys(("wn", "wavenumber"), Axis("wavenumber", "")),
    **{word: Axis(word, word) for word in _PERIODS},
    **{word: Axis(word, "") for word in ("time", "lag", "age", "depth", "frequency", "position")},
}


def t_label(fit: Fit, term: str | None) -> str:
    """Such as "wavelength (nm)"."""
    name, unit = _axis(fit, term)
    return brief(name or "t") + (f" ({brief(unit)})" if unit not in ("", name) else "")


def width_label(fit: Fit, term: str | None) -> str:
    unit = _axis(fit, term).unit
    return "width of the window" + (f" ({brief(unit)})" if unit else "")


def averaged_label(name: str, fit: Fit, term: str | None, resolution: float | None) -> str:
    """Such as "ω averaged over 30 nm"."""
    if resolution is None:
        return name
    unit = _axis(fit, term).unit
    plural = "s" if unit in ("column", *_PERIODS) and resolution != 1 else ""
    return f"{name} averaged over {resolution:g} {brief(unit)}{plural}".rstrip()


def omega_label(fit: Fit, term: str | None) -> str:
    """ω and its units, such as "octane per unit X per nm"."""
    unit = _axis(fit, term).unit
    along = "point" if fit.curve(term).quadrature == "sum" else brief(unit) or "unit t"
    symbol = "average slope" if fit.solution.ensemble else "ω(t)"
    return f"{symbol}\n{predictor_label(fit)} per unit X per {along}"


def predictor_label(fit: Fit) -> str:
    return fit.family.predictor_label.format(brief(fit.observed.name))


def outcome_title(estimator: FittedEstimator) -> str:
    text = brief(estimator._fitted.observed.name)
    if isinstance(estimator._fitted.family, Ordinal):
        text += ": a higher class"
    elif hasattr(estimator, "classes_"):
        text += f" = {brief(estimator.classes_[1])}"
    return text


def title(estimator: FittedEstimator, term: str | None) -> str:
    """The outcome, the curve if there are several, and what the posterior takes for granted."""
    fit = estimator._fitted
    text = outcome_title(estimator)
    if len(fit.design.curves) > 1:
        text += f" on {brief(fit.curve(term).name)}"
    count = fit.prior_of(fit.curve(term)).n_components
    return text + (f"\nThe posterior is conditional on {count} components" if count else "")


def _axis(fit: Fit, term: str | None) -> Axis:
    """The user's own words come first, then what the labels' unit implies, then what their prefix does."""
    reader = fit.curve(term).reader
    columns = reader.columns
    if not reader.has_grid:
        return Axis("column", "column")
    if columns.positions is not None and not np.array_equal(columns.positions, reader.points):
        return Axis("", "")  # a grid was given in place of the labels, so their unit is not its own
    name = split_axis_name(columns.axis).name
    unit = columns.unit
    last_word = re.split(r"[\W_]+", columns.prefix.strip("_-. "))[-1]
    by_prefix = _BY_PREFIX.get(last_word, Axis("", ""))
    by_unit = _BY_UNIT.get(re.sub(r"[\W_]", "", unit.lower()), Axis("", unit))
    along = f"position along {last_word}" if len(last_word) > 2 and not unit else ""  # not for x1 or V1
    return Axis(name or by_prefix.name or by_unit.name or along, by_unit.unit or by_prefix.unit)
