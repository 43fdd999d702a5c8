"""Smooth functions of one covariate."""

from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.inputs.equation import Summand
from bayesfda.inputs.scalars import as_dates, days_since_epoch, finite_numbers, holds_dates
from bayesfda.inputs.table import Table
from bayesfda.messages import counted, listing, warn
from bayesfda.models.base import Prior, check_count
from bayesfda.models.smoothing import Smoothing
from bayesfda.models.term_data import TermData
from bayesfda.terms.base import Context, Labels, Learned, LearnedTerm, Term, suffixed

if TYPE_CHECKING:
    from scipy.interpolate import CubicSpline

LEAST_VALUES = 3  # through two, any function is a line
DIGITS = 10  # of the knots' span: values that agree this far differ only by rounding
LEAST_SHOWN = 101
SHOWN_A_KNOT = 4


@dataclass(frozen=True)
class LearnedSmooth(LearnedTerm):
    """f is the cubic spline that has the values `heights` · β at the knots. Its mean over the training rows is zero."""

    sort_rank = 2

    column: str
    knots: Array
    heights: Array  # (knots, size)
    periodic: bool  # the last knot is the first, one period later
    dated: bool  # the knots count days since 1970

    @property
    def size(self) -> int:
        return self.heights.shape[1]

    @property
    def span(self) -> float:
        return float(self.knots[-1] - self.knots[0])

    def summary(self) -> str:
        spline = f"a cubic spline in {self.column} with {counted(len(self.knots), 'knot')}"
        return f"{spline}, of period {self.span:g}{' days' * self.dated}" if self.periodic else spline

    def read(self, table: Table) -> Array:
        return self.shapes(self.positions(table.complete_column(self.column)))

    def positions(self, column: pd.Series) -> Array:
        """The values as numbers, with a warning of any that lie far beyond the knots."""
        x = _as_numbers(column, self.column, self.dated)
        beyond = np.abs(x - x.clip(self.knots[0], self.knots[-1]))
        if not self.periodic and (far := beyond > self.span / (len(self.knots) - 1)).any():
            warn(
                f"{self.column!r} is far outside its training range in rows {listing(column.index[far])}. "
                "Its smooth goes on as a straight line there, and the intervals do not allow for a bend."
            )
        return x

    def shapes(self, x: Array) -> Array:
        """f(x) = shapes · β. Past its ends f repeats if it is periodic, and is otherwise straight."""
        unit = (x - self.knots[0]) / self.span
        if self.periodic:
            return self._spline(unit)
        inside = unit.clip(0, 1)
        shapes = self._spline(inside)
        outside = unit != inside
        shapes[outside] += (unit - inside)[outside, None] * self._spline(inside[outside], nu=1)
        return shapes

    def prior(self, data: TermData, smoothing: Smoothing) -> Prior:
        """f″ is straight between knots h apart, where ∫f″² = h · (middle² + rise²/12)."""
        steps = np.diff(self._spline.x)[:, None]
        curvature = self._spline(self._spline.x, nu=2)
        middle = (curvature[1:] + curvature[:-1]) / 2
        rise = np.diff(curvature, axis=0)
        roughness = np.vstack([np.sqrt(steps) * middle, np.sqrt(steps / 12) * rise])
        flat_part = "" if self.periodic else ", and flat on a straight line"
        prior = Prior.penalized(f"precision λ/σ² on ∫f″², with the knots scaled to [0, 1]{flat_part}", roughness)
        self._refuse_collinear_line(prior, data)
        return prior

    @cached_property
    def grid(self) -> Array:
        """Where results show f."""
        return np.linspace(self.knots[0], self.knots[-1], max(LEAST_SHOWN, SHOWN_A_KNOT * len(self.knots)))

    def as_given(self, x: Array) -> Array:
        """Positions as numbers or dates, whichever the column held."""
        return as_dates(x) if self.dated else x

    def labels(self, is_only_curve: bool) -> Labels:
        return Labels(suffixed("smooth", self.name), suffixed("at", self.name), self.as_given(self.grid))

    def effect(self, beta: Any) -> Any:
        return beta @ self.shapes(self.grid).T

    def equation(self, beta: Array, table: Table | None) -> Summand:
        heights = (self.heights @ beta).tolist()
        points = ", ".join(f"({knot!r}, {height!r})" for knot, height in zip(self.knots.tolist(), heights, strict=True))
        label = f"smooth({self.name})"
        kind = "periodic cubic spline" if self.periodic else "natural cubic spline, straight beyond its ends,"
        along = f"{self.column}, in days since 1970-01-01" if self.dated else self.column
        return Summand({label: 1.0}, first=(f"{label} is the {kind} through {points}, taken at {along}.",))

    def error_rows(self) -> Array:
        return self.shapes(self.grid) / np.sqrt(len(self.grid))

    @cached_property
    def _spline(self) -> "CubicSpline":
        """On [0, 1], so that λ does not depend on the column's units."""
        from scipy.interpolate import CubicSpline  # slow to import

        ends = "periodic" if self.periodic else "natural"
        return CubicSpline((self.knots - self.knots[0]) / self.span, self.heights, bc_type=ends)

    def _refuse_collinear_line(self, prior: Prior, data: TermData) -> None:
        line = data.sample.compressed[:, data.columns] @ prior.flat
        if np.linalg.norm(data.residuals.curves @ prior.flat) < 1e-9 * np.linalg.norm(line):
            raise ValueError(
                f"The smooth of {self.column!r} includes a straight line, which the covariates already give. "
                "Leave out the covariate that is collinear with it."
            )


class Smooth(Term):
    """A smooth function of one column, f(x), with the penalty λ∫f″². Its mean over the training rows is zero.

    It is a cubic spline with knots at the quantiles of the distinct values: mgcv's `bs="cr"`, or `"cc"` if periodic.

    Args:
        column: Numbers or dates.
        n_basis: The number of knots, which limits how wiggly f can be. It shrinks to the number of distinct values.
        periodic: The period, such as 24 for hours; for dates, in days. `True` takes the values' span plus one step.
        name: What the term is called in results. By default, the column's name.
    """

    def __init__(
        self, column: str, n_basis: int = 10, periodic: bool | float = False, *, name: str | None = None
    ) -> None:
        self.column = column
        self.n_basis = n_basis
        self.periodic = periodic
        self.name = name

    @property
    def term_name(self) -> str:
        return self.name or self.column

    def learn(self, table: Table, context: Context) -> LearnedTerm:
        return self.learn_and_read(table, context).term

    def learn_and_read(self, table: Table, context: Context) -> Learned:
        column = table.complete_column(self.column)
        dated = holds_dates(column)
        x = _as_numbers(column, self.column, dated)
        knots = self._knots(x, dated)
        heights = np.eye(len(knots))
        if self.periodic:
            heights = heights[np.r_[: len(knots) - 1, 0], :-1]
        free = LearnedSmooth(self.term_name, self.column, knots, heights, bool(self.periodic), dated)
        shapes = free.shapes(x)
        centred = np.linalg.qr(shapes.mean(axis=0)[:, None], mode="complete").Q[:, 1:]
        return Learned(replace(free, heights=heights @ centred), shapes @ centred)

    def _knots(self, x: Array, dated: bool) -> Array:
        n_basis = check_count("n_basis", self.n_basis, least=LEAST_VALUES + bool(self.periodic))
        span = self._period(x, dated) if self.periodic else np.ptp(x)
        unit = np.round((x - x.min()) / (span or 1), DIGITS)
        distinct = np.unique(np.round(unit % 1, DIGITS) if self.periodic else unit)
        if len(distinct) < LEAST_VALUES:
            raise ValueError(
                f"A smooth needs {LEAST_VALUES} distinct values{' within its period' * bool(self.periodic)}, and "
                f"{self.column!r} has {len(distinct)}. List it as a covariate instead."
            )
        distinct = np.union1d(distinct, [1.0])
        return x.min() + span * np.quantile(distinct, np.linspace(0, 1, min(n_basis, len(distinct))))

    def _period(self, x: Array, dated: bool) -> float:
        if isinstance(self.periodic, bool | np.bool_):
            if dated:
                raise ValueError(f"{self.column!r} holds dates, so give its period in days, as in periodic=365.25.")
            return float(np.ptp(x) + np.median(np.diff(np.unique(x)))) if np.ptp(x) else 1.0
        if not isinstance(self.periodic, Real) or not 0 < float(self.periodic) < np.inf:
            raise ValueError(f"periodic must be True, False or the length of the period, not {self.periodic!r}.")
        return float(self.periodic)


def _as_numbers(column: pd.Series, name: str, dated: bool) -> Array:
    what = f"The smooth's column {name!r}"
    return days_since_epoch(column, what) if dated else finite_numbers(column, what)
