"""Every model as y = Fa + Zu + ε, with `a` flat and u ~ N(0, σ²/λ · I), and with F projected out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from bayesfda.arrays import Array, squared_norms
from bayesfda.inference.form.canonical import Block, OfLevels
from bayesfda.inference.form.levels import Levels
from bayesfda.inference.form.scans import Scans, share_of_each
from bayesfda.inference.form.scatter import Scatter
from bayesfda.linalg import Splitter, independent_columns, mixed_product, upper_inverse
from bayesfda.messages import counted
from bayesfda.models.base import Prior, Rung
from bayesfda.models.levelled import Levelled
from bayesfda.models.sample import Sample
from bayesfda.options import Option
from bayesfda.terms.base import LearnedTerm
from bayesfda.terms.design import Design
from bayesfda.terms.group import is_eliminated

LEAST_DOF = 3  # with fewer, a Student-t has no variance


@dataclass(frozen=True)
class Penalty:
    """One penalized term, with the SVD of each of its rungs."""

    name: str
    columns: slice
    prior: Prior
    overlap: Array  # Qᵀ · features · dictionary, for F = QR
    blocks: Sequence[Block]
    is_automatic: bool = False  # the data called for its term, and the user did not

    @classmethod
    def of(cls, term: LearnedTerm, prior: Prior, overlap: Array, blocks: Sequence[Block]) -> Self:
        return cls(term.name, term.columns, prior, overlap, blocks, term.is_error)

    def scans(self, differences: Array, flat: Array) -> Scans:
        return Scans.of(differences, flat, self.columns, self.prior, self.overlap)

    def with_canonical(self, **by_rung: Sequence[Any]) -> Self:
        """With these fields of each rung's canonical form replaced."""
        blocks = []
        for rung, block in enumerate(self.blocks):
            changes = {name: values[rung] for name, values in by_rung.items()}
            blocks.append(block.with_canonical(replace(block.canonical, **changes)))
        return replace(self, blocks=tuple(blocks))


class Atoms(NamedTuple):
    """A term's features · dictionary, inside and outside F, and what they are regressed on."""

    overlap: Array
    outside: Array
    overlap_squares: Array
    outcome: Array
    dof: int

    @classmethod
    def of(cls, split: Splitter, columns: Array, outcome: Array, dof: int) -> Self:
        overlap, outside = split(columns)
        return cls(overlap.copy(), outside, squared_norms(overlap.T), outcome, dof)

    def block(self, rung: Rung, quick: bool) -> Block:
        decompose = Block.quickly if quick else Block.by_svd
        rounding = 1e-14 * np.sqrt(self.overlap_squares[rung.atoms] @ rung.scales**2)
        return decompose(self.outside[:, rung.atoms] * rung.scales, self.outcome, self.dof, rounding)


@dataclass(frozen=True)
class MixedForm:
    """An eliminated group's effects are the last penalties. They have no SVD: its `levels` stand in for one."""

    flat: Array  # directions of θ with a flat prior, scaled so that features · flat = Q
    flat_outcome: Array  # Qᵀy
    outcome: Array  # ỹ, in coordinates orthogonal to F
    n_rows: int  # observations: copies and replicates count once
    penalties: tuple[Penalty, ...]
    known_scale: bool = False  # σ is 1, as in the working problem of counts and classes
    levels: Levels | None = None

    @classmethod
    def build(cls, design: Design, priors: Sequence[Prior], sample: Sample, integrated: bool = False) -> Self:
        """`integrated` says that λ will be integrated out, which lets a single penalty take a cheaper SVD."""
        if isinstance(sample.features, Levelled):
            return cls._with_levels(design, priors, sample, sample.features, integrated)
        return cls._dense(design, priors, sample, integrated)

    @classmethod
    def _with_levels(
        cls, design: Design, priors: Sequence[Prior], sample: Sample, features: Levelled, integrated: bool
    ) -> Self:
        others = Design.of([term for term in design.terms if not is_eliminated(term)])
        count = len(others.terms)
        plain = cls._dense(others, priors[:count], sample, integrated)
        levels = replace(
            Levels.of(features, sample.outcome, sample.shared_weights),
            differences=sample.scan_differences() if sample.has_replicates else None,
            quick=_is_quick(integrated, len(plain.penalties), sample),
        )
        return plain.with_levels(levels, design.terms[count:], priors[count:])

    @classmethod
    def _dense(cls, design: Design, priors: Sequence[Prior], sample: Sample, integrated: bool) -> Self:
        rows = sample.compressed
        flat, split = flat_part(design, priors, sample)
        flat_outcome, outcome = (part[:, 0] for part in split(rows[:, -1:]))
        dof = sample.n_observations - flat.shape[1]
        penalized = [(term, prior) for term, prior in zip(design.terms, priors, strict=True) if prior.rungs]
        quick = _is_quick(integrated, len(penalized), sample)
        penalties = []
        for term, prior in penalized:
            atoms = Atoms.of(split, mixed_product(rows[:, term.columns], prior.dictionary), outcome, dof)
            blocks = tuple(atoms.block(rung, quick) for rung in prior.rungs)
            if not all(len(block.canonical.singular) for block in blocks):
                raise ValueError(_nothing_to_penalize(term))
            penalty = Penalty.of(term, prior, atoms.overlap, blocks)
            penalties.append(penalty.with_canonical(rank=[prior.rank] * len(blocks)) if prior.rank else penalty)
        flat = flat @ upper_inverse(split.triangle)
        if sample.has_replicates:
            penalties = _with_scatter(design, penalties, flat, sample)
        return cls(flat, flat_outcome, outcome, sample.n_observations, tuple(penalties))

    def with_levels(self, levels: Levels, terms: Sequence[LearnedTerm], priors: Sequence[Prior]) -> Self:
        """With an eliminated group, whose `terms` come last in θ."""
        overlaps = np.einsum("akl,alf->kfl", levels.triangles, levels.totals[..., :-1] @ self.flat)
        identity = sparse.eye_array(levels.n_levels, format="csr")
        penalties = list(self.penalties)
        for effect, (term, prior) in enumerate(zip(terms, priors, strict=True)):
            canonical = OfLevels.of(np.sqrt(levels.products[effect, effect]), self.dof)
            block = Block(np.empty((0, levels.n_levels)), identity, canonical)
            penalties.append(Penalty.of(term, prior, overlaps[effect], (block,)))
        flat = np.pad(self.flat, ((0, levels.n_effects * levels.n_levels), (0, 0)))
        return replace(self, flat=flat, penalties=tuple(penalties), levels=levels)

    @cached_property
    def without_levels(self) -> Self:
        """The form of the terms that are not eliminated."""
        if self.levels is None:
            return self
        penalties = self.penalties[: -self.levels.n_effects]
        return replace(self, flat=self.flat[: self.levels.n_leading], penalties=penalties, levels=None)

    @property
    def n_dense(self) -> int:
        """The number of penalties that are not eliminated."""
        return len(self.penalties) - (self.levels.n_effects if self.levels else 0)

    @property
    def eliminated(self) -> Levels:
        """The `levels`, for code that serves only such forms."""
        assert self.levels is not None
        return self.levels

    @cached_property
    def whitenings(self) -> dict[tuple[float, ...], Any]:
        """A cache, by the eliminated group's log λs."""
        return {}

    def with_known_scale(self, known: bool = True) -> Self:
        penalties = tuple(each.with_canonical(known_scale=[known] * len(each.blocks)) for each in self.penalties)
        return replace(self, penalties=penalties, known_scale=known)

    @property
    def dof(self) -> int:
        return self.n_rows - self.flat.shape[1]

    def index_of(self, name: str) -> int:
        """The place of a term's penalty."""
        return [penalty.name for penalty in self.penalties].index(name)

    def blocks(self, rungs: Sequence[int]) -> list[Block]:
        return [penalty.blocks[rung] for penalty, rung in zip(self.penalties, rungs, strict=True)]

    def cross_product(self, rungs: Sequence[int], first: int, second: int) -> Array:
        """SᵀS between two penalties, for S = UD. Many parts share each pair of rungs."""
        key = first, rungs[first], second, rungs[second]
        if key not in self._products:
            one, other = (self.penalties[index].blocks[rungs[index]] for index in (first, second))
            cosines = one.left.T @ other.left
            self._products[key] = one.canonical.singular[:, None] * cosines * other.canonical.singular
        return self._products[key]

    def loadings(self, index: int, rung_index: int) -> tuple[Array, Array]:
        """A rung's directions V, as coefficients of its term and as their overlap with F."""
        if (index, rung_index) not in self._products:
            penalty = self.penalties[index]
            rung = penalty.prior.rungs[rung_index]
            scaled = rung.scales[:, None] * penalty.blocks[rung_index].right
            matrices = penalty.prior.dictionary, penalty.overlap
            self._products[index, rung_index] = tuple(matrix[:, rung.atoms] @ scaled for matrix in matrices)
        return self._products[index, rung_index]

    @cached_property
    def _products(self) -> dict[tuple[int, ...], Any]:
        return {}

    def theta(self, rungs: Sequence[int], effects: Sequence[Array], flat_noise: Array | float = 0.0) -> Array:
        """θ for each row of the penalties' u. Given u, Qᵀy − QᵀZu + noise is the flat part."""
        chosen = [penalty.prior.rungs[index] for penalty, index in zip(self.penalties, rungs, strict=True)]
        scaled = [u * rung.scales for u, rung in zip(effects, chosen, strict=True)]
        return self.theta_of_atoms(scaled, [rung.atoms for rung in chosen], flat_noise)

    def theta_of_atoms(
        self, loadings: Sequence[Array], atoms: Sequence[Array] | None = None, flat_noise: Array | float = 0.0
    ) -> Array:
        """The same, from the coefficients of each dictionary's `atoms`: by default, all of them."""
        flat = np.atleast_2d(self.flat_outcome + flat_noise)
        penalized = []
        for index, (penalty, loading) in enumerate(zip(self.penalties, loadings, strict=True)):
            overlap = penalty.overlap
            dictionary = penalty.prior.dictionary
            if atoms and len(atoms[index]) < dictionary.shape[1]:
                overlap = overlap[:, atoms[index]]
                dictionary = dictionary[:, atoms[index]]
            flat = flat - loading @ overlap.T
            penalized.append((dictionary @ loading.T).T)
        theta = flat @ self.flat.T
        for penalty, beta in zip(self.penalties, penalized, strict=True):
            theta[:, penalty.columns] += beta
        return theta


def _nothing_to_penalize(term: LearnedTerm) -> str:
    if term.is_error:
        return (
            "The rows share so few distinct curves that the unpenalized coefficients can fit each one, and ω cannot be "
            f"told from the error that a curve's rows share. Use fewer components or {Option.RIDGE}; or, if the rows' "
            f"errors are independent, give {Option.NO_REPLICATES}."
        )
    return (
        f"{term.name!r} has nothing to penalize: it is the same in every row, or its unpenalized part and "
        "the covariates already account for all its variation."
    )


def _is_quick(integrated: bool, n_penalties: int, sample: Sample) -> bool:
    return integrated and n_penalties == 1 and not sample.has_replicates


def _with_scatter(design: Design, penalties: list[Penalty], flat: Array, sample: Sample) -> list[Penalty]:
    differences = sample.scan_differences()
    singular = []
    observed = []
    for penalty in penalties:
        scans = penalty.scans(differences, flat)
        singular.append(list(map(scans.singular, penalty.prior.rungs, penalty.blocks)))
        observed.append(list(map(scans.observed_shares, penalty.prior.rungs, penalty.blocks)))
    share = share_of_each(singular, len(sample) - sample.n_observations)
    # A model of the curves has already shrunk the directions in which their scans differ. Taking those differences
    # as a prior would set ω free there, so they stay in the likelihood, and the prior gains no constant.
    completed = {curve.name for curve in design.curves if curve.reader.has_model_errors}
    return [
        penalty.with_canonical(
            scatter=[Scatter(np.empty(0) if penalty.name in completed else each, share) for each in by_rung],
            observed=shares,
        )
        for penalty, by_rung, shares in zip(penalties, singular, observed, strict=True)
    ]


def flat_part(design: Design, priors: Sequence[Prior], sample: Sample) -> tuple[Array, Splitter]:
    """The flat directions of θ and the QR of F, unless the posterior would be improper."""
    rows = sample.compressed[:, :-1]
    # Covariates are independent in a fit, but a fold may lack a rare category, whose effect is then zero.
    fixed = np.flatnonzero(independent_columns(rows[:, design.fixed]))
    parts = [(design.fixed, np.eye(design.fixed.stop)[:, fixed])]
    others = [(term, prior) for term, prior in zip(design.terms, priors, strict=True) if not term.adjusts]
    parts += [(term.columns, prior.flat) for term, prior in others]
    owners = [term for term, prior in others for _ in prior.flat.T]
    count = len(fixed) + len(owners)
    if sample.n_observations < count + LEAST_DOF:
        raise ValueError(
            f"Too few rows: with {counted(count, 'unpenalized coefficient')}, the posterior is improper or has "
            f"no variance below {count + LEAST_DOF} distinct rows or samples, and there are {sample.n_observations}. "
            f"For a curve, {Option.RIDGE} needs the fewest."
        )
    flat = np.zeros((design.size, count))
    start = 0
    for columns, directions in parts:
        stop = start + directions.shape[1]
        flat[columns, start:stop] = directions
        start = stop
    split = Splitter(rows @ flat)
    dependent = np.abs(np.diag(split.triangle)) <= 1e-12 * np.sqrt(squared_norms(rows.T) @ flat**2)
    if dependent.any():
        owner = owners[int(dependent.argmax()) - len(fixed)]
        raise ValueError(
            f"The posterior of {owner.description} is improper: {owner.name!r} has lower rank than its number of "
            "unpenalized coefficients (constant, collinear or row-centred columns). "
            f"Use {Option.RIDGE} with λ > 0, or the default model."
        )
    return flat, split
