"""A `Step` holds parameters. Its `learn` returns a frozen record that treats every later curve the same way."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from math import inf
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple, Protocol, runtime_checkable

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from bayesfda.arrays import Array
from bayesfda.messages import listing

FLAT = 1e-12  # variation this small, relative to a curve's size, is rounding error


class LinearForm(NamedTuple):
    """constant + x · coef."""

    coef: Array
    constant: float = 0.0


class Recipe(NamedTuple):
    """How other software can do a step. Each of the `constants` has a value for every point that the step gives."""

    words: str
    constants: tuple[tuple[str, Array], ...] = ()


class LearnedStep(Protocol):
    """A correction with everything it needs from the training curves."""

    def apply(self, values: Array) -> Array:
        """Corrected copies of complete (n, p) curves."""


@runtime_checkable
class Linear(Protocol):
    def folded(self, coef: Array) -> LinearForm:
        """apply(x) · coef, as a function of x."""


@runtime_checkable
class Described(Protocol):
    def recipe(self) -> Recipe: ...


@runtime_checkable
class Linearized(Protocol):
    def changes(self, values: Array, changes: Array) -> Array:
        """Roughly what the step makes of small (n, k, p) changes to (n, p) curves."""


class Step(BaseEstimator, ABC):
    """Base of the preprocessing steps.

    Attributes:
        linear: Whether the step is x → xA + c, with one A and c for all curves. `equation()` then folds it in.
    """

    linear: ClassVar[bool] = False

    @abstractmethod
    def learn(self, values: Array, points: Array, segments: Array) -> LearnedStep:
        """Fix the step for (n, p) training curves on a (p,) grid, whose contiguous stretches `segments` labels."""

    def _whole_number(self, name: str, least: int = 0) -> int:
        value = getattr(self, name)
        if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
            raise self._bad(name, f"a whole number, {least or 'zero'} or more")
        return int(value)

    def _positive_number(self, name: str, below: float = inf) -> float:
        value = getattr(self, name)
        if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < below:
            raise self._bad(name, "a positive number" if below == inf else f"a number between 0 and {below:g}")
        return float(value)

    def _bad(self, name: str, wanted: str) -> ValueError:
        value: Any = getattr(self, name)
        return ValueError(f"{type(self).__name__}'s {name} must be {wanted}; got {value!r}.")


class Layout(NamedTuple):
    """The t of each column, and the unbroken stretch that it lies in."""

    points: Array
    segments: Array

    def stretches(self) -> list[Array]:
        """The columns of each, by increasing t."""
        order = np.lexsort((self.points, self.segments))
        return np.split(order, np.flatnonzero(np.diff(self.segments[order])) + 1)


class _BadRowsError(ValueError):
    """A step knows rows only by their places. The arguments are the cause, those places and any advice."""

    def __str__(self) -> str:
        cause, places, advice = self.args
        return f"{cause}: see rows {listing(places)}. {advice}".strip()


def refuse_rows(bad: Array, cause: str, advice: str = "") -> None:
    if bad.any():
        raise _BadRowsError(cause, np.flatnonzero(bad), advice)


@contextmanager
def naming_rows(labels: pd.Index) -> Iterator[None]:
    """A step's refusal then names the rows as the user does."""
    try:
        yield
    except _BadRowsError as error:
        cause, places, advice = error.args
        raise ValueError(str(_BadRowsError(cause, labels[places], advice))) from None
