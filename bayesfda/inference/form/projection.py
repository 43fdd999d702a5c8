"""Carry new rows, or any linear functions of θ, into the coordinates of a mixed form."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bayesfda.arrays import Array, Matrix, squared_norms
from bayesfda.inference.form.mixed_form import MixedForm


class Coordinates(NamedTuple):
    scores: Array  # z̃V, for each penalty side by side
    outside: Array  # for each penalty, the ‖z̃‖² left outside V, where u keeps its prior


class Projection:
    """Linear functions rows · θ, rewritten as flat · (Qᵀy + noise) + Σ z̃ · u, whose two parts are independent.

    With an eliminated group those coordinates change with its λs. The scores are then the rows' own leading columns,
    which the conditional posterior carries further.
    """

    def __init__(self, form: MixedForm, rows: Matrix, training: bool = False) -> None:
        self.form = form
        self.rows = rows
        self.training = training  # training rows have nothing outside V
        self.flat = np.zeros((rows.shape[0], form.flat.shape[1])) if form.levels else rows @ form.flat
        self._rungs: dict[tuple[int, int], Coordinates] = {}

    @cached_property
    def atoms(self) -> list[Matrix]:
        """z̃ for every atom. It stays sparse for rows that pick out single points."""
        atoms = []
        for penalty in self.form.penalties:
            product = self.rows[:, penalty.columns] @ penalty.prior.dictionary
            product = product - self.flat @ penalty.overlap if self.flat.any() else product
            atoms.append(product.tocsc() if sparse.issparse(product) else np.asfortranarray(product))
        return atoms

    def along(self, rungs: Sequence[int]) -> Coordinates:
        if self.form.levels:
            leading = self.rows[:, : self.form.levels.n_leading]
            return Coordinates(leading.toarray() if sparse.issparse(leading) else leading, self.flat[:, :0])
        parts = [self.along_rung(index, rung) for index, rung in enumerate(rungs)]
        if len(parts) == 1:
            return parts[0]
        empty = np.empty((len(self.flat), 0))
        return Coordinates(
            scores=np.hstack([empty, *(part.scores for part in parts)]),
            outside=np.hstack([empty, *(part.outside for part in parts)]),
        )

    def along_rung(self, index: int, rung_index: int) -> Coordinates:
        """For one penalty alone."""
        if (index, rung_index) in self._rungs:
            return self._rungs[index, rung_index]
        penalty = self.form.penalties[index]
        rung = penalty.prior.rungs[rung_index]
        right = penalty.blocks[rung_index].right
        size = penalty.prior.dictionary.shape[0]
        outside = np.zeros(len(self.flat))
        inside = self.training or right.shape[1] == len(right)
        if inside and 2 * len(self.flat) >= size and not sparse.issparse(self.rows):
            loadings, overlap = self.form.loadings(index, rung_index)  # for many rows, cheaper than every atom
            scores = self.rows[:, penalty.columns] @ loadings - self.flat @ overlap
        else:
            atoms = self.atoms[index][:, rung.atoms]
            scores = atoms @ (rung.scales[:, None] * right)
            if not inside:
                total = (atoms * atoms) @ rung.scales**2
                outside = total - squared_norms(scores)
                outside[np.abs(outside) < 1e-14 * total] = 0  # rounding, which a tiny λ would blow up
        coordinates = Coordinates(scores, outside[:, None])
        if len(self.form.penalties) > 1 or len(penalty.blocks) == 1:  # otherwise each rung is asked for once
            self._rungs[index, rung_index] = coordinates
        return coordinates
