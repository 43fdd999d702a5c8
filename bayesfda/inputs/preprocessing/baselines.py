"""Take a baseline away from each curve."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesfda.arrays import Array
from bayesfda.inputs.preprocessing.base import FLAT, Layout, LearnedStep, LinearForm, Recipe, Step
from bayesfda.messages import listing

FEWEST_POINTS = 5  # of a stretch that is given a baseline
# The options that each method takes, and their names in pybaselines.
_PENALIZED = {"lam": "lam", "max_iter": "max_iter"}
_POLYNOMIAL = {"order": "poly_order", "max_iter": "max_iter"}
METHODS: dict[str, dict[str, str]] = {
    "arpls": _PENALIZED,
    "asls": _PENALIZED | {"p": "p"},
    "airpls": _PENALIZED,
    "modpoly": _POLYNOMIAL,
    "imodpoly": _POLYNOMIAL,
    "rubberband": {},
    "snip": {"half_window": "max_half_window"},
    "rolling_ball": {"half_window": "half_window"},
}


class Detrend(Step):
    """Take away each curve's least-squares polynomial in t. One polynomial spans all the kept ranges.

    Args:
        order: Its degree. 0 takes away the mean, and 1 a straight line. 2 is usual after `SNV()`.
    """

    linear = True

    def __init__(self, order: int = 2) -> None:
        self.order = order

    def learn(self, values: Array, points: Array, segments: Array) -> LearnedStep:
        return LearnedDetrend(polynomials(points, self._whole_number("order"), "Detrend"))


class Baseline(Step):
    """Take away a baseline that runs under each curve's peaks, as pybaselines finds it in each unbroken stretch.

    An option that is left out has pybaselines' default, and one that the method does not take is refused.

    Args:
        method: `"arpls"`, `"asls"` or `"airpls"` (penalized least squares); `"modpoly"` or `"imodpoly"` (polynomials);
            `"rubberband"`, `"snip"` or `"rolling_ball"`.
        lam: The stiffness of a penalized baseline. It counts in grid steps, so a finer grid needs a larger one.
        p: The weight that `"asls"` gives to points above the baseline.
        order: The degree of a polynomial.
        half_window: For `"snip"` and `"rolling_ball"`, about half the widest peak, in points.
        max_iter: The most rounds of a penalized or polynomial method.
    """

    def __init__(
        self,
        method: str = "arpls",
        lam: float | None = None,
        p: float | None = None,
        order: int | None = None,
        half_window: int | None = None,
        max_iter: int | None = None,
    ) -> None:
        self.method = method
        self.lam = lam
        self.p = p
        self.order = order
        self.half_window = half_window
        self.max_iter = max_iter

    def learn(self, values: Array, points: Array, segments: Array) -> LearnedStep:
        if not isinstance(self.method, str) or self.method not in METHODS:
            raise self._bad("method", f"one of {listing(METHODS, len(METHODS))}")
        taken = METHODS[self.method]
        given = [name for name, value in self.get_params().items() if name != "method" and value is not None]
        if idle := [name for name in given if name not in taken]:
            raise ValueError(
                f"Baseline's {listing(idle)} does not apply to {self.method!r}, which takes {listing(taken) or 'none'}."
            )
        layout = Layout(points, segments)
        shortest = points[min(layout.stretches(), key=len)]
        if len(shortest) < (needed := max(FEWEST_POINTS, self._checked("order") + 2 if "order" in given else 0)):
            raise ValueError(
                f"Baseline needs {needed} points in each stretch, and there are {len(shortest)} from "
                f"{shortest[0]:g} to {shortest[-1]:g}. Use a wider range."
            )
        return LearnedBaseline(self.method, {taken[name]: self._checked(name) for name in given}, layout)

    def _checked(self, name: str) -> float:
        if name == "lam":
            return self._positive_number(name)
        if name == "p":
            return self._positive_number(name, below=1)
        return self._whole_number(name, least=0 if name == "order" else 1)


@dataclass(frozen=True)
class LearnedDetrend:
    shapes: Array  # orthonormal columns that span the polynomials

    def apply(self, values: Array) -> Array:
        return values - values @ self.shapes @ self.shapes.T

    def folded(self, coef: Array) -> LinearForm:
        return LinearForm(self.apply(coef))  # a projection is its own transpose

    def recipe(self) -> Recipe:
        return Recipe(f"subtract from x its least-squares polynomial in t of degree {self.shapes.shape[1] - 1}")


@dataclass(frozen=True)
class LearnedBaseline:
    method: str
    arguments: dict[str, Any]
    layout: Layout

    def __post_init__(self) -> None:
        """A saved file must not choose what is called."""
        if self.method not in METHODS or not self.arguments.keys() <= set(METHODS[self.method].values()):
            raise ValueError(f"There is no baseline {self.method!r} with the arguments {self.arguments}.")

    def apply(self, values: Array) -> Array:
        import pybaselines  # slow to import

        corrected = np.array(values, dtype=float)
        for columns in self.layout.stretches():
            t = self.layout.points[columns]
            find_baseline = getattr(pybaselines.Baseline(t), self.method)
            for curve in corrected:
                stretch = curve[columns]
                curve[columns] -= stretch if _is_straight(stretch, t) else find_baseline(stretch, **self.arguments)[0]
        return corrected

    def changes(self, values: Array, changes: Array) -> Array:
        """A baseline is stiff, so that errors at some points barely move it."""
        return changes

    def recipe(self) -> Recipe:
        arguments = "".join(f", {name}={value!r}" for name, value in self.arguments.items())
        call = f"pybaselines.Baseline(t).{self.method}(x{arguments})[0]"
        return Recipe(f"in each stretch, by increasing t, subtract {call} from x")


def _is_straight(curve: Array, t: Array) -> bool:
    """A line has no peaks, and the methods would divide by zero or find no hull."""
    line = np.interp(t, t[[0, -1]], curve[[0, -1]])
    return bool(np.abs(curve - line).max() <= FLAT * np.abs(curve).max())


def polynomials(points: Array, order: int, step: str) -> Array:
    """Orthonormal columns that span the polynomials in t of this degree."""
    if len(points) < order + 2:
        raise ValueError(f"{step} of order {order} would leave nothing of a curve of {len(points)} points.")
    scaled = 2 * (points - points.min()) / np.ptp(points) - 1
    return np.linalg.qr(np.polynomial.legendre.legvander(scaled, order)).Q
