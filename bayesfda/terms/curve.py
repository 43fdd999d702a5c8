"""Functional terms, ∫ X(t) ω(t) dt."""

from collections.abc import Callable, Hashable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from bayesfda.arrays import Array, Matrix
from bayesfda.inputs import curve_errors
from bayesfda.inputs.curves import CurveOptions, CurveReader, Curves
from bayesfda.inputs.equation import Summand, curve_equation
from bayesfda.inputs.preprocessing import Resample
from bayesfda.inputs.table import Table
from bayesfda.linalg import banded_product
from bayesfda.messages import counted, listing
from bayesfda.models.averaged import Averaged
from bayesfda.models.base import Basis, Model, Prior
from bayesfda.models.constraints import constrained, is_row_centred
from bayesfda.models.smoothing import Smoothing
from bayesfda.models.term_data import TermData
from bayesfda.terms.base import Context, Labels, Learned, LearnedTerm, Term, suffixed


@dataclass(frozen=True)
class LearnedCurve(LearnedTerm):
    takes_smoothing = True

    reader: CurveReader
    claimed: tuple[str, ...]  # the columns that belong to other terms
    quadrature: str
    model: Model
    basis: Basis
    row_centred: bool

    @property
    def size(self) -> int:
        return self.basis.size

    @property
    def description(self) -> str:
        return repr(self.model)

    def summary(self) -> str:
        grid = self.basis.grid
        stretches = (grid.points[grid.segments == segment] for segment in range(grid.segments.max() + 1))
        extent = listing(f"{points.min():g} to {points.max():g}" for points in stretches).replace("'", "")
        described = f"{self.model!r} on {counted(len(grid), 'point')}, t = {extent} ({self.quadrature} weights)"
        return "; ".join([described, *self.reader.treatments])

    def read(self, table: Table) -> Curves:
        return self.reader.read(table.loaded() if table.is_lazy else table, self.claimed)

    def applies_to(self, table: Table) -> Array:
        """Which rows have this ω."""
        return np.ones(len(table), dtype=bool)

    def prior(self, data: TermData, smoothing: Smoothing) -> Prior:
        prior = self.model.prior(self.basis, data, smoothing).under(smoothing, self.model)
        return constrained(prior, self.basis, data, self.row_centred)

    def write_features(self, values: Curves, out: Array) -> None:
        if self.basis.shapes is None:
            out[:] = values.values
        else:
            banded_product(values.values, self.basis.shapes * self.basis.widths[:, None], out)

    def predictor(self, values: Curves, beta: Array) -> Array:
        return values.values @ self.basis.coef(beta)

    def signature(self, values: Curves) -> Array:
        return values.values

    @property
    def has_uncertain_inputs(self) -> bool:
        return self.reader.distribution is not None

    def input_variance(self, values: Curves, drawn_beta: Callable[[], Array]) -> Array | float:
        """E (δ · coef)² for each row, where δ is the error in its completed curve and coef follows the posterior."""
        if not curve_errors.is_uncertain(self.reader, values.observed).any():
            return 0.0
        return curve_errors.variances(self.reader, values.observed, self.basis.coef(drawn_beta()))

    def model_errors(self, values: Curves, drawn_beta: Array) -> Array:
        """Draws of how each row's part of η errs because the model that completes the curves is estimated."""
        return curve_errors.model_errors(self.reader, values.observed, self.basis.coef(drawn_beta))

    def kept(self, values: Curves) -> Curves:
        preprocessed = np.array(values.values)
        return Curves(np.array(values.observed) if self.has_uncertain_inputs else preprocessed, preprocessed)

    def labels(self, is_only_curve: bool) -> Labels:
        if is_only_curve:
            return Labels("omega", "t", self.basis.grid.points)
        return Labels(suffixed("omega", self.name), suffixed("t", self.name), self.basis.grid.points)

    def effect(self, beta: Any) -> Any:
        return beta / self.basis.widths if self.basis.shapes is None else beta @ self.basis.shapes.T

    def equation(self, beta: Array, table: Table | None) -> Summand:
        return curve_equation(self.reader, self.basis.coef(beta), table, self.claimed)

    def resampling(self) -> Self:
        return replace(self, reader=self.reader.resampling())

    def error_rows(self) -> Matrix:
        return sparse.diags_array(np.sqrt(self.basis.widths)) @ self.basis.to_omega

    def used_columns(self) -> Array:
        return self.reader.columns.indices


class Curve(Term):
    """A functional term, ∫ X(t) ω(t) dt.

    Args:
        columns: A label prefix such as `"cca_"`, or a list of columns. By default, the grid-labelled columns.
        model: The prior on this ω. By default, the estimator's `model`.
        name: What the term is called in results. By default, the prefix, or `"curve"`.
        grid: The t of each column, where the labels do not give it.
        ranges: The `(start, stop)` regions of t to keep, ends included.
        preprocess: Steps such as `SNV()`, applied in order to the kept regions.
        missing: What an empty point means. `"raise"` refuses it. `"impute"` completes each curve from a Gaussian model
            of the training curves. With `"absent"` the point does not exist, and adds nothing to the integral.
        noisy: Whether the points carry white measurement noise, whose size is estimated. ω is then the effect of the
            true curve.
        by: A column whose levels each get an intercept, an ω and a λ of their own. One ω is called `name[level]`.
    """

    def __init__(
        self,
        columns: str | Sequence[Hashable] | None = None,
        model: Any = None,
        *,
        name: str | None = None,
        grid: Any = None,
        ranges: Sequence[tuple[float, float]] | None = None,
        preprocess: Sequence[Any] = (),
        missing: str = "raise",
        by: str | None = None,
        noisy: bool = False,
    ) -> None:
        self.columns = columns
        self.model = model
        self.name = name
        self.grid = grid
        self.ranges = ranges
        self.preprocess = preprocess
        self.missing = missing
        self.by = by
        self.noisy = noisy

    @property
    def term_name(self) -> str:
        prefix = self.columns.strip("_-. ") if isinstance(self.columns, str) else ""
        return self.name or prefix or "curve"

    @property
    def claimed_columns(self) -> tuple[str, ...]:
        return () if self.by is None else (self.by,)

    @property
    def accepts_nan(self) -> bool:
        return self.missing in ("impute", "absent")

    def learn(self, table: Table, context: Context) -> LearnedTerm:
        return self.learn_and_read(table, context).term

    def learn_and_read(self, table: Table, context: Context) -> Learned:
        """Imputation and preprocessing are learned from each other's results, so the values come with them."""
        model = self._model(context)
        grid = context.grid if self.grid is None else self.grid
        options = CurveOptions(
            self.term_name, self.columns, grid, self.ranges, self.preprocess, self.missing, self.noisy
        )
        reader, curves = CurveReader.learn(options, table, context.quadrature, context.claimed)
        quadrature = context.quadrature
        if quadrature == "auto":
            quadrature = "sum" if reader.counts_periods else "trapezoid"
            reader = reader.summed() if quadrature == "sum" else reader
        basis = model.basis(reader.grid)
        term = LearnedCurve(
            name=self.term_name,
            reader=reader,
            claimed=context.claimed,
            quadrature=quadrature,
            model=model,
            basis=basis,
            row_centred=basis.shapes is not None and is_row_centred(curves.values),
        )
        return Learned(term, curves)

    def resampling(self) -> Self:
        if any(isinstance(step, Resample) for step in self.preprocess):
            return self
        return copy(self).set_params(preprocess=[Resample(), *self.preprocess])

    def _model(self, context: Context) -> Model:
        """A copy, so that later changes to the options leave the fit alone."""
        model = next((each for each in (self.model, context.model) if each is not None), Averaged())
        if not isinstance(model, Model):
            raise TypeError(f"model must be a model object, such as PSpline() with its brackets, not {model!r}.")
        return copy(model)
