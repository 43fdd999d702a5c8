"""Corrections applied to each curve before the regression.

A `Step` holds parameters. Its `learn` returns a frozen record that treats every later curve the same way.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from numbers import Integral
from typing import Protocol

import numpy as np
from sklearn.base import BaseEstimator

from bayesfda.arrays import Array
from bayesfda.options import Option

FLAT = 1e-12  # variation this small, relative to a curve's size, is rounding error
ABRUPT = 1.6  # a larger ratio of neighbouring grid steps is a hole, not drift or rounded labels


class LearnedStep(Protocol):
    """A correction with everything it needs from the training curves."""

    def apply(self, values: Array) -> Array:
        """Corrected copies of complete (n, p) curves."""


class Step(BaseEstimator, ABC):
    """Base of the preprocessing steps."""

    @abstractmethod
    def learn(self, values: Array, points: Array, segments: Array) -> LearnedStep:
        """Fix the step for (n, p) training curves on a (p,) grid, whose contiguous stretches `segments` labels."""


class SNV(Step):
    """Standard normal variate: x → (x − mean(x)) / sd(x), over the p points of each curve, with divisor p − 1."""

    def learn(self, values: Array, points: Array, segments: Array) -> LearnedStep:
        return LearnedSNV()


class MSC(Step):
    """Multiplicative scatter correction: fit x ≈ a + b·m to the mean training curve m, then x → (x − a) / b."""

    def learn(self, values: Array, points: Array, segments: Array) -> LearnedStep:
        _centred(values, "MSC")
        reference = values.mean(axis=0)
        if np.ptp(reference) <= FLAT * np.abs(values).max():
            raise ValueError("MSC needs a mean curve with some shape, but it is flat. Are the columns already centred?")
        return LearnedMSC(reference)


class SavitzkyGolay(Step):
    """Replace each point by the value, or a derivative, of a polynomial fitted to the points around it.

    The filter runs towards increasing t and never across a cut-out. It counts in grid steps, so derivatives are per
    step and do not depend on the units of t. Spacing may drift, as when wavenumbers are converted to wavelengths,
    but an abrupt change is refused, and so is a stretch shorter than the window.

    Args:
        window: The odd number of points in each fit.
        polyorder: The polynomial's degree, below `window`.
        deriv: The order of the derivative, at most `polyorder`. Zero smooths.
    """

    def __init__(self, window: int = 11, polyorder: int = 2, deriv: int = 0) -> None:
        self.window = window
        self.polyorder = polyorder
        self.deriv = deriv

    def learn(self, values: Array, points: Array, segments: Array) -> LearnedStep:
        self._check_parameters()
        order = np.lexsort((points, segments))
        breaks = np.flatnonzero(np.diff(segments[order])) + 1
        for stretch in np.split(points[order], breaks):
            self._check_stretch(stretch)
        return LearnedSavitzkyGolay(int(self.window), int(self.polyorder), int(self.deriv), order, breaks)

    def _check_parameters(self) -> None:
        for name, value in self.get_params().items():
            if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 0:
                raise ValueError(f"SavitzkyGolay's {name} must be a whole number, zero or more; got {value!r}.")
        if self.window % 2 == 0:
            raise ValueError(f"SavitzkyGolay's window must be odd, to be centred on a point; got {self.window}.")
        if self.polyorder >= self.window:
            raise ValueError(f"SavitzkyGolay's polyorder ({self.polyorder}) must be below its window ({self.window}).")
        if self.deriv > self.polyorder:
            raise ValueError(f"SavitzkyGolay's deriv ({self.deriv}) cannot exceed its polyorder ({self.polyorder}).")

    def _check_stretch(self, points: Array) -> None:
        if len(points) < self.window:
            raise ValueError(
                f"SavitzkyGolay's window of {self.window} is longer than the {len(points)} points from "
                f"{points[0]:g} to {points[-1]:g}. Use a shorter window or a wider range."
            )
        steps = np.diff(points)
        abrupt = np.flatnonzero(np.maximum(steps[1:], steps[:-1]) > ABRUPT * np.minimum(steps[1:], steps[:-1]))
        if abrupt.size:
            at = abrupt[0]
            raise ValueError(
                f"SavitzkyGolay needs evenly spaced points, but the step changes from {steps[at]:g} to "
                f"{steps[at + 1]:g} at t = {points[at + 1]:g}. "
                f"Split the curve there with {Option.RANGES}, or resample it."
            )


@dataclass(frozen=True)
class LearnedSNV:
    """SNV, which needs nothing from the training curves."""

    def apply(self, values: Array) -> Array:
        centred = _centred(values, "SNV")
        return centred / centred.std(axis=1, ddof=1, keepdims=True)


@dataclass(frozen=True)
class LearnedMSC:
    """MSC towards `reference`, the mean training curve."""

    reference: Array

    def apply(self, values: Array) -> Array:
        centred = _centred(values, "MSC")
        shape = self.reference - self.reference.mean()
        slopes = centred @ shape / (shape @ shape)
        unrelated = np.abs(slopes) * shape.std() <= FLAT * centred.std(axis=1)
        _refuse(unrelated, "MSC cannot scale a curve that is uncorrelated with the mean training curve")
        return centred / slopes[:, None] + self.reference.mean()


@dataclass(frozen=True)
class LearnedSavitzkyGolay:
    """The filter on one grid: `order` sorts the columns, and `breaks` splits them into contiguous stretches."""

    window: int
    polyorder: int
    deriv: int
    order: Array
    breaks: Array

    def apply(self, values: Array) -> Array:
        from scipy.signal import savgol_filter

        filtered = np.empty(values.shape)
        for columns in np.split(self.order, self.breaks):
            filtered[:, columns] = savgol_filter(values[:, columns], self.window, self.polyorder, self.deriv)
        return filtered


def _centred(values: Array, step: str) -> Array:
    flat = np.ptp(values, axis=1) <= FLAT * np.abs(values).max(axis=1)
    _refuse(flat, f"{step} cannot scale a flat curve")
    return values - values.mean(axis=1, keepdims=True)


def _refuse(bad: Array, cause: str) -> None:
    if rows := np.flatnonzero(bad).tolist():
        more = f" and {len(rows) - 5} more" if len(rows) > 5 else ""
        raise ValueError(f"{cause}: see rows {rows[:5]}{more}, counting from 0.")
