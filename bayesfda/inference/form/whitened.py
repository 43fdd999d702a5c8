"""The mixed form of the other terms, once an eliminated group at given λs counts as noise."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayesfda.arrays import Array
from bayesfda.inference.form.canonical import Block
from bayesfda.inference.form.levels import Levels
from bayesfda.inference.form.mixed_form import Atoms, MixedForm, Penalty
from bayesfda.inference.form.scans import Scans
from bayesfda.linalg import Splitter, upper_inverse


@dataclass(frozen=True)
class Whitened:
    """`form` is built on V^(−½)[X, y]. Its λs keep the priors that they have without the group."""

    levels: Levels
    log_lambdas: Array  # the group's
    roots: Array  # each level's K
    gram: Array
    form: MixedForm
    log_constant: float  # −½ log |V| − ½ log |FᵀV⁻¹F|, which the evidence of `form` leaves out

    @classmethod
    def of(cls, whole: MixedForm, log_lambdas: Array) -> Self:
        levels = whole.eliminated
        plain = whole.without_levels
        roots = levels.covariance_roots(log_lambdas)
        gram = levels.gram(roots)
        rows = levels.whitened_rows(gram)
        split = Splitter(rows[:, :-1] @ plain.flat)
        flat = plain.flat @ upper_inverse(split.triangle)
        flat_outcome, outcome = (part[:, 0] for part in split(rows[:, -1:]))
        penalties = []
        for penalty in plain.penalties:
            atoms = Atoms.of(split, rows[:, penalty.columns] @ penalty.prior.dictionary, outcome, plain.dof)
            moved = replace(penalty, overlap=atoms.overlap)
            scans = None if levels.differences is None else moved.scans(levels.differences, flat)
            penalties.append(replace(moved, blocks=_Blocks(penalty, atoms, scans, levels.quick)))
        form = MixedForm(flat, flat_outcome, outcome, plain.n_rows, tuple(penalties))
        log_constant = -np.log(roots.diagonal()).sum() - np.log(np.abs(split.triangle.diagonal())).sum()
        return cls(levels, log_lambdas, roots, gram, form, float(log_constant))

    @classmethod
    def kept(cls, whole: MixedForm, log_lambdas: Array) -> "Whitened":
        """The same, made once for all the questions that are asked at these λs."""
        key = tuple(log_lambdas.tolist())
        if key not in whole.whitenings:
            whole.whitenings[key] = cls.of(whole, log_lambdas)
        return whole.whitenings[key]

    @cached_property
    def effect_grams(self) -> Array:
        return self.levels.effect_grams(self.roots)

    @cached_property
    def effect_lengths(self) -> Array:
        """tr GₖᵀV⁻¹Gₖ for each effect k."""
        return np.sum(self.levels.whitened_columns(self.roots) ** 2, axis=(0, 2))

    @cached_property
    def absorbed_gram(self) -> Array:
        """Qᵀ(V⁻¹ − V⁻²)Q."""
        return np.tensordot(np.exp(-self.log_lambdas), self.effect_grams, 1)


class _Blocks(Sequence[Block]):
    """Each rung's SVD, taken when it is first needed. Most rungs never are, at most of the group's λs."""

    def __init__(self, plain: Penalty, atoms: Atoms, scans: Scans | None, quick: bool) -> None:
        self._plain = plain
        self._atoms = atoms
        self._scans = scans
        self._quick = quick
        self._made: dict[int, Block] = {}

    def __len__(self) -> int:
        return len(self._plain.blocks)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        if index not in self._made:
            self._made[index] = self._block(index)
        return self._made[index]

    def _block(self, index: int) -> Block:
        rung = self._plain.prior.rungs[index]
        plain = self._plain.blocks[index].canonical
        block = self._atoms.block(rung, self._quick)
        observed = None if self._scans is None else self._scans.observed_shares(rung, block)
        canonical = replace(block.canonical, scatter=plain.scatter, observed=observed, prior_from=plain)
        return block.with_canonical(canonical)
