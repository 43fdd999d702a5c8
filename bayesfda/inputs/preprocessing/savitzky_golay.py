"""Smoothing and derivatives by local polynomials."""

from dataclasses import dataclass

import numpy as np

from bayesfda.arrays import Array
from bayesfda.inputs.preprocessing.base import LearnedStep, LinearForm, Recipe, Step
from bayesfda.options import Option

ABRUPT = 1.6  # a larger ratio of neighbouring grid steps is a hole, not drift or rounded labels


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

    linear = True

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
        for name in self.get_params():
            self._whole_number(name)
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
                f"Split the curve there with {Option.RANGES}, or put Resample with a step first."
            )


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

    def folded(self, coef: Array) -> LinearForm:
        """The points in the middle share one kernel, and those near an end use the polynomial of the last window."""
        from scipy.signal import savgol_filter

        half = self.window // 2
        kernels = savgol_filter(np.eye(self.window), self.window, self.polyorder, self.deriv)
        folded = np.empty(len(coef))
        for columns in np.split(self.order, self.breaks):
            head, middle, tail = np.split(coef[columns], [half, len(columns) - half])
            folded[columns] = np.convolve(middle, kernels[:, half])
            folded[columns[: self.window]] += kernels[:, :half] @ head
            folded[columns[-self.window :]] += kernels[:, half + 1 :] @ tail
        return LinearForm(folded)

    def recipe(self) -> Recipe:
        call = f"scipy.signal.savgol_filter(x, {self.window}, {self.polyorder}, deriv={self.deriv})"
        return Recipe(
            f"in each stretch, by increasing t, replace x by {call}, which counts in grid steps and takes the points "
            "near an end from the polynomial of the last window"
        )
