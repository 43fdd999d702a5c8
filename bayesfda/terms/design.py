"""All terms as one regression: η = offset + features · θ, where θ is the intercept and then each term's β."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from bayesfda.arrays import Array, Matrix
from bayesfda.inputs.table import Table
from bayesfda.messages import listing
from bayesfda.models.levelled import Levelled
from bayesfda.terms.base import Labels, LearnedTerm, Values
from bayesfda.terms.by_level import LevelCurve, Split
from bayesfda.terms.curve import Curve, LearnedCurve
from bayesfda.terms.group import LearnedGroup, is_eliminated
from bayesfda.terms.smooth import LearnedSmooth


@dataclass(frozen=True)
class TermValues:
    """A table's rows as each term reads them, by the term's name."""

    by_term: dict[str, Values]
    n_rows: int

    def __getitem__(self, term: LearnedTerm) -> Values:
        return self.by_term[term.name]

    def take(self, rows: slice | Array) -> Self:
        """A run of rows, or those at some positions."""
        by_term = {name: values[rows] for name, values in self.by_term.items()}
        return type(self)(by_term, len(range(self.n_rows)[rows] if isinstance(rows, slice) else rows))


class Effect(NamedTuple):
    labels: Labels
    values: Any


@dataclass(frozen=True)
class Design:
    """The frozen record of how a table becomes features. Every prediction goes through it."""

    terms: tuple[LearnedTerm, ...]
    claimed: tuple[str, ...]  # the columns that terms take by name
    unused: tuple[str, ...]  # the training columns that no term took

    @classmethod
    def of(cls, terms: Sequence[LearnedTerm], claimed: Sequence[str] = (), unused: Sequence[str] = ()) -> Self:
        """Sort the terms, and give each its part of θ."""
        placed = []
        start = 1
        for term in sorted(terms, key=lambda term: (is_eliminated(term), not term.adjusts, term.sort_rank, term.order)):
            placed.append(replace(term, columns=slice(start, start + term.size)))
            start += term.size
        return cls(tuple(placed), tuple(claimed), tuple(unused))

    @cached_property
    def size(self) -> int:
        return 1 + sum(term.size for term in self.terms)

    @cached_property
    def fixed(self) -> slice:
        """The part of θ that is the intercept and the covariates' effects."""
        return slice(0, 1 + sum(term.size for term in self.terms if term.adjusts))

    @cached_property
    def effects(self) -> tuple[str, ...]:
        """The names of those."""
        return "intercept", *(name for term in self.terms if term.adjusts for name in term.labels(False).places)

    @cached_property
    def curves(self) -> tuple[LearnedCurve, ...]:
        """The terms that have an ω."""
        return tuple(term for term in self.terms if isinstance(term, LearnedCurve))

    @cached_property
    def smooths(self) -> tuple[LearnedSmooth, ...]:
        """The terms that are a function of one column."""
        return tuple(term for term in self.terms if isinstance(term, LearnedSmooth))

    @cached_property
    def with_levels(self) -> tuple[LearnedTerm, ...]:
        """The terms whose effects are drawn from a population."""
        return tuple(term for term in self.terms if term.has_levels)

    @cached_property
    def eliminated(self) -> tuple[LearnedGroup, ...]:
        """The intercepts and slopes of a large group, if one is solved level by level. They come last in θ."""
        return tuple(term for term in self.terms if isinstance(term, LearnedGroup) and term.eliminated)

    @cached_property
    def smoothed(self) -> frozenset[str]:
        """The names of the terms whose λ a numeric `smoothing` fixes."""
        return frozenset(term.name for term in self.terms if term.takes_smoothing)

    def term(self, name: str) -> LearnedTerm:
        return next(term for term in self.terms if term.name == name)

    @cached_property
    def curve_names(self) -> tuple[str, ...]:
        """Of the `Curve`s that were listed. One with `by` stands for several of `curves`."""
        return tuple(dict.fromkeys(curve.reader.name for curve in self.curves))

    def named_curves(self, term: str | None) -> tuple[LearnedCurve, ...]:
        """The ωs of the `Curve` with this name or prefix, or the one of a level. With one `Curve`, it may be None."""
        if term is None and len(self.curve_names) == 1:
            return self.curves
        for name in () if term is None else (term, Curve(term).term_name):
            if found := tuple(curve for curve in self.curves if name in (curve.name, curve.reader.name)):
                return found
        names = dict.fromkeys([*self.curve_names, *(curve.name for curve in self.curves)])
        raise _not_among(names, term, "curve")

    def curve_index(self, term: str | None) -> int:
        """The place of the one ω that `term` names."""
        names = [curve.name for curve in self.named_curves(term)]
        if len(names) > 1:
            raise ValueError(f"This curve has an ω for each level, so term must be one of {listing(names)}.")
        return [curve.name for curve in self.curves].index(names[0])

    def split(self, term: str | None) -> Split | None:
        """The levels, if `term` names a whole `Curve(by=…)`."""
        curves = self.named_curves(term)
        first = curves[0]
        if len(curves) > 1 and isinstance(first, LevelCurve):
            return Split(first.reader.name, first.by.column, first.by.levels, curves)
        return None

    def only_split(self, term: str | None) -> Split:
        """The same, for a question that needs levels. With one `Curve(by=…)`, `term` may be None."""
        names = [name for name in self.curve_names if self.split(name)]
        if not names:
            raise ValueError("This fit has no Curve(by=...), so it has no levels to compare.")
        chosen = names[0] if term is None and len(names) == 1 else term
        if chosen is None or (split := self.split(chosen)) is None:
            raise ValueError(f"term must be one of {listing(names)}, which have levels, not {term!r}.")
        return split

    def smooth(self, term: str | None) -> LearnedSmooth:
        """The smooth that `term` names. With one smooth, `term` may be None."""
        by_name = {each.name: each for each in self.smooths}
        if term is None and len(by_name) == 1:
            return self.smooths[0]
        if term in by_name:
            return by_name[term]
        raise _not_among(by_name, term, "Smooth")

    def plotted(self, term: str | None) -> tuple[LearnedTerm, ...]:
        """The ωs or the smooth that `term` names. None stands for every ω, or without one for the only smooth."""
        if term in [each.name for each in self.smooths] or (self.smooths and not self.curves):
            return (self.smooth(term),)
        return self.curves if term is None and self.curves else self.named_curves(term)

    def read(self, table: Table) -> TermValues:
        table = table.loaded() if table.is_lazy else table
        return TermValues({term.name: term.checked_read(table) for term in self.terms}, len(table))

    def features(self, values: TermValues) -> Matrix:
        """An array, or `Levelled` where a group is eliminated."""
        features = np.zeros((values.n_rows, self.size - sum(term.size for term in self.eliminated)))
        features[:, 0] = 1
        for term in self.terms[: len(self.terms) - len(self.eliminated)]:
            term.write_features(values[term], features[:, term.columns])
        if not self.eliminated:
            return features
        intercepts = self.eliminated[0]
        loadings = np.column_stack([term.loadings(values[term]) for term in self.eliminated])
        return Levelled(features, intercepts.places(values[intercepts]), loadings, intercepts.size)

    def predictor(self, values: TermValues, theta: Array) -> Array:
        """features · θ, without forming the features."""
        total = np.full(values.n_rows, theta[0])
        for term in self.terms:
            total += term.predictor(values[term], theta[term.columns])
        return total

    def offset(self, values: TermValues) -> Array:
        """The part of each row's η that is known."""
        total = np.zeros(values.n_rows)
        for term in self.terms:
            total += term.offset(values[term])
        return total

    def input_variance(self, values: TermValues, drawn_theta: Callable[[], Array]) -> Array:
        """Of each row's η, from what is uncertain about its inputs."""
        total = np.zeros(values.n_rows)
        for term in self.terms:
            total += term.input_variance(values[term], partial(_part, drawn_theta, term.columns))
        return total

    def labelled(self, theta: Any) -> Iterator[Effect]:
        """The covariates' effects together, and then each other term's, for θ along the last axis."""
        if len(self.effects) > 1:
            yield Effect(Labels("effect", "covariate", self.effects[1:]), theta[..., 1 : self.fixed.stop])
        for term in self.terms:
            if not term.adjusts:
                yield Effect(term.labels(len(self.curve_names) == 1), term.effect(theta[..., term.columns]))

    def embedded(self, columns: slice, rows: Matrix) -> Matrix:
        """Linear functions of one term's coefficients, as functions of the whole of θ."""
        rows = sparse.csr_array(rows) if self.eliminated else rows
        return rows @ sparse.eye_array(rows.shape[1], self.size, k=columns.start, format="csr")

    def omega_rows(self, curve: LearnedCurve) -> Matrix:
        """Rows whose product with θ is ω at each point."""
        return self.embedded(curve.columns, curve.basis.to_omega)

    def resampling(self) -> Self:
        """The same design, but one that takes its curves on any grid that covers their own."""
        return replace(self, terms=tuple(term.resampling() for term in self.terms))

    def without(self, dropped: LearnedTerm) -> Self:
        return self.of([term for term in self.terms if term is not dropped], self.claimed, self.unused)


def _part(drawn_theta: Callable[[], Array], columns: slice) -> Array:
    return drawn_theta()[:, columns]


def _not_among(names: Collection[str], term: str | None, kind: str) -> ValueError:
    if not names:
        return ValueError(f"This fit has no {kind}.")
    cause = f", since there is more than one {kind}" if term is None else f", not {term!r}"
    return ValueError(f"term must be one of {listing(names)}{cause}.")
