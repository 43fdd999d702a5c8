"""Corrections for the scatter of light, which shifts, tilts and scales a spectrum."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.inputs.preprocessing.base import FLAT, LearnedStep, Recipe, Step, refuse_rows
from bayesfda.inputs.preprocessing.baselines import polynomials
from bayesfda.inputs.rounding import match_positions

DEPENDENT = 1e-9  # a curve with no more than this share of its own is a combination of the others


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


class EMSC(Step):
    """Extended MSC: fit x ≈ b·m + a polynomial in t + any interferents, take all but b·m away, and divide by b.

    Args:
        order: The polynomial's degree. At 0 this is `MSC()`.
        reference: The curve m. By default, the mean training curve.
        interferents: Curves to take away, such as that of water, one a row. Like `reference`, they have a value for
            each kept point, or else are a Series or DataFrame labelled by t.
    """

    def __init__(self, order: int = 2, reference: Any = None, interferents: Any = None) -> None:
        self.order = order
        self.reference = reference
        self.interferents = interferents

    def learn(self, values: Array, points: Array, segments: Array) -> LearnedStep:
        shapes = polynomials(points, self._whole_number("order"), "EMSC")
        references = values.mean(axis=0)[None] if self.reference is None else self._curves("reference", points)
        if len(references) != 1:
            raise ValueError(f"EMSC's reference must be one curve, and it has {len(references)}.")
        for interferent in () if self.interferents is None else self._curves("interferents", points):
            _refuse_dependent(interferent, shapes, "An interferent")
            shapes = np.linalg.qr(np.column_stack([shapes, interferent])).Q
        if self.reference is None and np.ptp(references) <= FLAT * np.abs(values).max():
            raise ValueError("EMSC needs a mean curve with some shape. Are the columns already centred?")
        _refuse_dependent(references[0], shapes, "The reference")
        return LearnedEMSC(references[0], shapes)

    def _curves(self, name: str, points: Array) -> Array:
        given = getattr(self, name)
        curves = np.array(given, dtype=float, ndmin=2)
        if isinstance(given, pd.Series | pd.DataFrame) and not isinstance(given.axes[-1], pd.RangeIndex):
            found = match_positions(points, pd.to_numeric(given.axes[-1], errors="coerce").to_numpy(float))
            curves = np.where(found >= 0, curves[:, found], np.nan)
        if curves.shape[1:] != points.shape or not np.isfinite(curves).all():
            raise ValueError(
                f"EMSC's {name} needs a finite value at each of the {len(points)} kept points, "
                f"from t = {points.min():g} to {points.max():g}."
            )
        return curves


@dataclass(frozen=True)
class LearnedSNV:
    """SNV, which needs nothing from the training curves."""

    def apply(self, values: Array) -> Array:
        centred = _centred(values, "SNV")
        return centred / centred.std(axis=1, ddof=1, keepdims=True)

    def recipe(self) -> Recipe:
        return Recipe("replace x by (x - mean(x)) / sd(x), where sd divides by the number of points less one")


@dataclass(frozen=True)
class LearnedMSC:
    """MSC towards `reference`, the mean training curve."""

    reference: Array

    def apply(self, values: Array) -> Array:
        centred = _centred(values, "MSC")
        shape = self.reference - self.reference.mean()
        slopes = centred @ shape / (shape @ shape)
        unrelated = np.abs(slopes) * shape.std() <= FLAT * centred.std(axis=1)
        refuse_rows(unrelated, "MSC cannot scale a curve that is uncorrelated with the mean training curve")
        return centred / slopes[:, None] + self.reference.mean()

    def recipe(self) -> Recipe:
        words = "fit x = a + b * reference by least squares, and replace x by (x - a) / b"
        return Recipe(words, (("reference", self.reference),))


@dataclass(frozen=True)
class LearnedEMSC:
    reference: Array
    shapes: Array  # orthonormal columns that span what is taken away

    def apply(self, values: Array) -> Array:
        own = self._own_part
        slopes = values @ own / (own @ own)
        unrelated = np.abs(slopes) * np.linalg.norm(own) <= DEPENDENT * np.linalg.norm(values, axis=1)
        refuse_rows(unrelated, "EMSC cannot scale a curve that has nothing of the reference curve")
        return _less(values, self.shapes) / slopes[:, None] + (self.reference - own)

    def recipe(self) -> Recipe:
        words = (
            "fit x = b * reference + sum(c_k * shape_k) by least squares, and replace x by (x - sum(c_k * shape_k)) / b"
        )
        shapes = ((f"shape_{index}", shape) for index, shape in enumerate(self.shapes.T))
        return Recipe(words, (("reference", self.reference), *shapes))

    @cached_property
    def _own_part(self) -> Array:
        return _less(self.reference, self.shapes)


def _less(curves: Array, shapes: Array) -> Array:
    return curves - curves @ shapes @ shapes.T


def _refuse_dependent(curve: Array, shapes: Array, what: str) -> None:
    if np.linalg.norm(_less(curve, shapes)) <= DEPENDENT * np.linalg.norm(curve):
        raise ValueError(f"{what} of EMSC cannot be told from the polynomial and the interferents.")


def _centred(values: Array, step: str) -> Array:
    flat = np.ptp(values, axis=1) <= FLAT * np.abs(values).max(axis=1)
    refuse_rows(flat, f"{step} cannot scale a flat curve")
    return values - values.mean(axis=1, keepdims=True)
