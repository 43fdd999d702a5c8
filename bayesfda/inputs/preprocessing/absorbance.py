"""From reflectance or transmittance to absorbance."""

from dataclasses import dataclass

import numpy as np

from bayesfda.arrays import Array
from bayesfda.inputs.preprocessing.base import LearnedStep, Recipe, Step, refuse_rows

LARGEST_FRACTION = 2.0  # a sample can be brighter than the white reference, but not by this much
PERCENT = 100.0


class Absorbance(Step):
    """Reflectance or transmittance as absorbance: R → log₁₀(1/R).

    Args:
        percent: Whether R runs to 100 and not to 1. By default it does if most training curves lie above 2, and any
            curve that is plainly on the other scale is refused.
        floor: Values below this, in the curves' own units, are raised to it. Without it, R ≤ 0 is refused.
    """

    def __init__(self, percent: bool | None = None, floor: float | None = None) -> None:
        self.percent = percent
        self.floor = floor

    def learn(self, values: Array, points: Array, segments: Array) -> LearnedStep:
        if not isinstance(self.percent, bool | np.bool_ | None):
            raise self._bad("percent", "True, False or None")
        is_percent = np.mean(values.max(axis=1) > LARGEST_FRACTION) > 1 / 2 if self.percent is None else self.percent
        return LearnedAbsorbance(
            white=PERCENT if is_percent else 1.0,
            floor=None if self.floor is None else self._positive_number("floor"),
            checks_scale=self.percent is None,
        )


@dataclass(frozen=True)
class LearnedAbsorbance:
    white: float  # the value that has no absorbance
    floor: float | None
    checks_scale: bool

    def apply(self, values: Array) -> Array:
        if self.checks_scale:
            self._refuse_other_scale(values)
        return np.log10(self.white / self._positive(values))

    def changes(self, values: Array, changes: Array) -> Array:
        """By the derivative, since a change may take a dark point below zero."""
        return -changes / (np.log(10) * self._positive(values)[:, None])

    def recipe(self) -> Recipe:
        floored = "x" if self.floor is None else f"max(x, {self.floor!r})"
        return Recipe(f"replace each x by log10({self.white:g} / {floored})")

    def _positive(self, values: Array) -> Array:
        if self.floor is not None:
            return np.maximum(values, self.floor)
        refuse_rows(
            (values <= 0).any(axis=1),
            "Absorbance cannot take the logarithm of a value at or below 0",
            "If the curves are absorbances already, leave the step out. Otherwise cut those points out, "
            "or give it a floor.",
        )
        return values

    def _refuse_other_scale(self, values: Array) -> None:
        advice = "Put all curves on one scale. If they are, set its percent to true or false."
        if self.white == PERCENT:
            is_fraction = values.max(axis=1) <= LARGEST_FRACTION
            refuse_rows(is_fraction, "Absorbance expects percentages, but some curves look like fractions", advice)
        else:
            is_percent = np.mean(values > LARGEST_FRACTION, axis=1) > 1 / 2
            refuse_rows(is_percent, "Absorbance expects fractions, but some curves look like percentages", advice)
