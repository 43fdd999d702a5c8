"""The frozen record of how a table becomes terms. Every prediction goes through it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.inputs.covariates import CovariateReader, GroupReader
from bayesfda.inputs.curves import CurveReader, Curves
from bayesfda.inputs.grid import QUADRATURES
from bayesfda.inputs.table import Table
from bayesfda.inputs.terms import Curve, Group, term_name
from bayesfda.linalg import independent_columns
from bayesfda.messages import listing


@dataclass(frozen=True)
class TermValues:
    """A table's rows as numbers, term by term."""

    covariates: Array  # (rows, effects)
    curves: tuple[Curves, ...]
    groups: tuple[Array, ...]  # each row's level

    def take(self, rows: slice) -> "TermValues":
        curves = tuple(Curves(each.observed[rows], each.values[rows]) for each in self.curves)
        return TermValues(self.covariates[rows], curves, tuple(levels[rows] for levels in self.groups))


@dataclass(frozen=True)
class Layout:
    """Each kind of term is sorted by name, so the order in which users list them changes nothing."""

    covariates: tuple[CovariateReader, ...]
    curves: tuple[CurveReader, ...]
    groups: tuple[GroupReader, ...]
    quadrature: str
    unused: tuple[str, ...]

    @classmethod
    def learn(
        cls, table: Table, terms: Sequence[Curve | Group | str], grid: Any, quadrature: str
    ) -> tuple[Self, TermValues]:
        if quadrature not in QUADRATURES:
            raise ValueError(f"quadrature must be one of {listing(QUADRATURES)}, not {quadrature!r}.")
        terms = sorted(terms, key=term_name)
        names = [term_name(term) for term in terms]
        if repeated := sorted({name for name in names if names.count(name) > 1}):
            raise ValueError(f"Several terms are called {listing(repeated)}. Give each Curve its own name=.")
        if grid is not None and not any(isinstance(term, Curve) and term.grid is None for term in terms):
            raise ValueError("grid= does not apply: every curve has a grid of its own.")
        covariates = tuple(CovariateReader.learn(term, table) for term in terms if isinstance(term, str))
        groups = tuple(GroupReader.learn(term.column, table) for term in terms if isinstance(term, Group))
        taken = _names(covariates, groups)
        learned = [CurveReader.learn(term, table, grid, quadrature, taken) for term in terms if isinstance(term, Curve)]
        readers = tuple(reader for reader, _ in learned)

        spare = np.ones(table.width, dtype=bool)
        for reader in readers:
            spare[reader.columns.indices] = False
        unused = tuple(str(name) for name in table.names(np.flatnonzero(spare)) if name not in taken)
        layout = cls(covariates, readers, groups, quadrature, unused)
        values = layout._values(table, tuple(curves for _, curves in learned))
        if covariates:
            independent = independent_columns(np.column_stack([np.ones(len(table)), values.covariates]))[1:]
            if not independent.all():
                effect = [effect for reader in covariates for effect in reader.effects][int(independent.argmin())]
                raise ValueError(
                    f"The covariate {effect!r} is constant or collinear with others, so it has no effect of its own."
                )
        return layout, values

    def read(self, table: Table) -> TermValues:
        return self._values(table, tuple(self.read_curves(table, index) for index in range(len(self.curves))))

    def read_curves(self, table: Table, index: int) -> Curves:
        return self.curves[index].read(table.loaded() if table.is_lazy else table, _names(self.covariates, self.groups))

    def other_columns(self, table: Table) -> pd.DataFrame | None:
        """The training columns outside every curve, which `groups=` may name later."""
        if not isinstance(table.data, pd.DataFrame) or not (self.unused or self.covariates or self.groups):
            return None
        in_curves = [index for reader in self.curves for index in reader.columns.indices]
        return table.data.iloc[:, np.delete(np.arange(table.width), in_curves)].copy()

    def curve_index(self, term: str | None) -> int:
        """The curve that `term` names, by its name or its prefix. With one curve, `term` may be None."""
        names = [reader.name for reader in self.curves]
        if term is None and len(names) == 1:
            return 0
        for name in () if term is None else (term, term_name(Curve(term))):
            if name in names:
                return names.index(name)
        raise ValueError(f"term must be one of {listing(names)}, not {term!r}." if names else "This fit has no curve.")

    def _values(self, table: Table, curves: tuple[Curves, ...]) -> TermValues:
        covariates = np.hstack([np.empty((len(table), 0)), *(reader.read(table) for reader in self.covariates)])
        return TermValues(covariates, curves, tuple(reader.read(table) for reader in self.groups))


def _names(covariates: Sequence[CovariateReader], groups: Sequence[GroupReader]) -> list[str]:
    return [reader.name for reader in covariates] + [reader.name for reader in groups]
