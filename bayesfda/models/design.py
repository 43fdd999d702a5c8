"""All terms as one regression: η = features · θ, where θ = (intercept, covariates, each β, each group's effects)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from bayesfda.arrays import Array, Matrix
from bayesfda.inputs.layout import Layout, TermValues
from bayesfda.linalg import banded_product
from bayesfda.models.base import Basis, Model, Prior
from bayesfda.models.constraints import constrained, is_row_centred
from bayesfda.models.sample import CurveData, Sample
from bayesfda.models.smoothing import Smoothing


@dataclass(frozen=True)
class CurveTerm:
    name: str
    columns: slice
    model: Model
    basis: Basis
    row_centred: bool

    def prior(self, sample: Sample, fixed: slice, smoothing: Smoothing) -> Prior:
        data = CurveData(sample, fixed, self.columns)
        prior = self.model.prior(self.basis, data, smoothing)
        return constrained(
            prior.unpenalized() if smoothing.strength == 0 and prior.rungs else prior,
            self.basis,
            data,
            self.row_centred,
        )


@dataclass(frozen=True)
class GroupTerm:
    """One column a level, and a last one that no training row has: it keeps its prior, and serves new levels."""

    name: str
    columns: slice

    @property
    def n_levels(self) -> int:
        return self.columns.stop - self.columns.start - 1

    def prior(self, sample: Sample, fixed: slice, smoothing: Smoothing) -> Prior:
        description = f"N(0, σ²/λ) on each of {self.n_levels} levels"
        return Prior.gaussian(description, sparse.eye_array(self.n_levels + 1, format="csc"))


@dataclass(frozen=True)
class Design:
    effects: tuple[str, ...]  # the intercept and covariates
    curves: tuple[CurveTerm, ...]
    groups: tuple[GroupTerm, ...]
    size: int

    @classmethod
    def build(cls, layout: Layout, values: TermValues, models: Sequence[Model]) -> Self:
        effects = ("intercept", *(effect for reader in layout.covariates for effect in reader.effects))
        size, curves, groups = len(effects), [], []
        for reader, observed, model in zip(layout.curves, values.curves, models, strict=True):
            basis = model.basis(reader.grid)
            row_centred = basis.shapes is not None and is_row_centred(observed.values)
            curves.append(CurveTerm(reader.name, slice(size, size := size + basis.size), model, basis, row_centred))
        for group in layout.groups:
            groups.append(GroupTerm(group.name, slice(size, size := size + len(group.levels) + 1)))
        return cls(effects, tuple(curves), tuple(groups), size)

    @property
    def fixed(self) -> slice:
        return slice(0, len(self.effects))

    @property
    def terms(self) -> tuple[CurveTerm | GroupTerm, ...]:
        return self.curves + self.groups

    def features(self, values: TermValues) -> Array:
        features = np.zeros((len(values.covariates), self.size))
        features[:, 0], features[:, 1 : self.fixed.stop] = 1, values.covariates
        for term, curves in zip(self.curves, values.curves, strict=True):
            if term.basis.shapes is None:
                features[:, term.columns] = curves.values
            else:
                banded_product(curves.values, term.basis.shapes * term.basis.widths[:, None], features[:, term.columns])
        for group, levels in zip(self.groups, values.groups, strict=True):
            features[np.arange(len(levels)), group.columns.start + np.minimum(levels, group.n_levels)] = 1
        return features

    def predictor(self, values: TermValues, theta: Array) -> Array:
        """features · θ, in one pass over the curves."""
        total = theta[0] + values.covariates @ theta[1 : self.fixed.stop]
        for term, curves in zip(self.curves, values.curves, strict=True):
            total += curves.values @ term.basis.coef(theta[term.columns])
        for group, levels in zip(self.groups, values.groups, strict=True):
            total += theta[group.columns][np.minimum(levels, group.n_levels)]
        return total

    def embedded(self, columns: slice, rows: Matrix) -> Matrix:
        """Linear functions of one term's coefficients, as functions of the whole of θ."""
        return rows @ sparse.eye_array(rows.shape[1], self.size, k=columns.start, format="csr")

    def omega_rows(self, term: CurveTerm) -> Matrix:
        """Rows whose product with θ is ω at each point."""
        return self.embedded(term.columns, term.basis.to_omega)

    def without(self, dropped: CurveTerm) -> tuple[Self, Array]:
        """The design that lacks one curve, and the features that it keeps."""

        def moved[Term: (CurveTerm, GroupTerm)](term: Term) -> Term:
            shift = dropped.basis.size * (term.columns.start > dropped.columns.start)
            return replace(term, columns=slice(term.columns.start - shift, term.columns.stop - shift))

        curves = tuple(moved(term) for term in self.curves if term is not dropped)
        design = type(self)(self.effects, curves, tuple(map(moved, self.groups)), self.size - dropped.basis.size)
        return design, np.delete(np.arange(self.size), dropped.columns)
