"""Every model as y = Fa + Zu + ε, with `a` flat and u ~ N(0, σ²/λ · I), and with F projected out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from bayesfda.arrays import Array, squared_norms
from bayesfda.inference.form.canonical import Block
from bayesfda.inference.form.scatter import Scatter, beyond
from bayesfda.linalg import Splitter, independent_columns, upper_inverse
from bayesfda.messages import counted
from bayesfda.models.base import Prior
from bayesfda.models.sample import Sample
from bayesfda.options import Option
from bayesfda.terms.design import Design

LEAST_DOF = 3  # with fewer, a Student-t has no variance
LEAST_OBSERVED = 1e-6  # so that a term which differs only between scans still has a prior on λ
FAINTEST = 1e-12  # of a block's largest singular value: what it may have dropped must not count in W either


@dataclass(frozen=True)
class Penalty:
    """One penalized term, with the SVD of each of its rungs."""

    name: str
    columns: slice
    prior: Prior
    overlap: Array  # Qᵀ · features · dictionary, for F = QR
    blocks: tuple[Block, ...]

    def with_canonical(self, **by_rung: Sequence[Any]) -> Self:
        """With these fields of each rung's canonical form replaced."""
        blocks = []
        for rung, block in enumerate(self.blocks):
            changes = {name: values[rung] for name, values in by_rung.items()}
            blocks.append(replace(block, canonical=replace(block.canonical, **changes)))
        return replace(self, blocks=tuple(blocks))


@dataclass(frozen=True)
class MixedForm:
    flat: Array  # directions of θ with a flat prior, scaled so that features · flat = Q
    flat_outcome: Array  # Qᵀy
    outcome: Array  # ỹ, in coordinates orthogonal to F
    n_rows: int  # observations: copies and replicates count once
    penalties: tuple[Penalty, ...]
    known_scale: bool = False  # σ is 1, as in the working problem of counts and classes

    @classmethod
    def build(cls, design: Design, priors: Sequence[Prior], sample: Sample, integrated: bool = False) -> Self:
        """`integrated` says that λ will be integrated out, which lets a single penalty take a cheaper SVD."""
        rows = sample.compressed
        flat, split = _flat_part(design, priors, sample)
        flat_outcome, outcome = (part[:, 0] for part in split(rows[:, -1:]))
        dof = sample.n_observations - flat.shape[1]
        penalized = [(term, prior) for term, prior in zip(design.terms, priors, strict=True) if prior.rungs]
        decompose = Block.quickly if integrated and len(penalized) == 1 and not sample.has_replicates else Block.by_svd
        penalties = []
        for term, prior in penalized:
            overlap, atoms = split(rows[:, term.columns] @ prior.dictionary)
            overlap = overlap.copy()
            levels = squared_norms(overlap.T)
            blocks = tuple(
                decompose(atoms[:, r.atoms] * r.scales, outcome, dof, 1e-14 * np.sqrt(levels[r.atoms] @ r.scales**2))
                for r in prior.rungs
            )
            if not all(len(block.canonical.singular) for block in blocks):
                raise ValueError(
                    f"{term.name!r} has nothing to penalize: it is the same in every row, or its unpenalized part and "
                    "the covariates already account for all its variation."
                )
            penalty = Penalty(term.name, term.columns, prior, overlap, blocks)
            penalties.append(penalty.with_canonical(rank=[prior.rank] * len(blocks)) if prior.rank else penalty)
        flat = flat @ upper_inverse(split.triangle)
        if sample.has_replicates:
            penalties = _with_scatter(penalties, flat, sample)
        return cls(flat, flat_outcome, outcome, sample.n_observations, tuple(penalties))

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
            cosines = np.eye(one.left.shape[1]) if first == second else one.left.T @ other.left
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


def _with_scatter(penalties: list[Penalty], flat: Array, sample: Sample) -> list[Penalty]:
    differences = sample.scan_differences()
    measured = [_of_differences(penalty, flat, differences) for penalty in penalties]
    n_differences = len(sample) - sample.n_observations
    n_directions = sum(min(max(len(rung.singular) for rung in rungs), n_differences) for rungs in measured)
    share = min(1.0, n_differences / max(n_directions, 1))
    return [
        penalty.with_canonical(
            scatter=[Scatter(rung.singular, share) for rung in rungs], observed=[rung.observed for rung in rungs]
        )
        for penalty, rungs in zip(penalties, measured, strict=True)
    ]


class _Differences(NamedTuple):
    singular: Array
    observed: Array


def _of_differences(penalty: Penalty, flat: Array, differences: Array) -> list[_Differences]:
    """For each rung, W's own singular values, and what it leaves of each of the block's."""
    atoms = differences[:, penalty.columns] @ penalty.prior.dictionary - differences @ flat @ penalty.overlap
    free_atoms = beyond(differences @ flat, atoms)
    measured = []
    for rung, block in zip(penalty.prior.rungs, penalty.blocks, strict=True):
        whole = block.canonical.singular
        own = np.linalg.svdvals(free_atoms[:, rung.atoms] * rung.scales)
        images = atoms[:, rung.atoms] * rung.scales @ block.right
        observed = np.clip(1 - squared_norms(images.T) / whole**2, LEAST_OBSERVED, 1)
        measured.append(_Differences(own[own > FAINTEST * whole[0]], observed))
    return measured


def _flat_part(design: Design, priors: Sequence[Prior], sample: Sample) -> tuple[Array, Splitter]:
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
