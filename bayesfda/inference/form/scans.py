"""What the differences W between replicate scans do to each rung of a penalty. `scatter.py` has the algebra."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from bayesfda.arrays import Array, squared_norms
from bayesfda.inference.form.canonical import Block
from bayesfda.inference.form.scatter import beyond
from bayesfda.models.base import Prior, Rung

LEAST_OBSERVED = 1e-6  # so that a term which differs only between scans still has a prior on λ
FAINTEST = 1e-12  # of a block's largest singular value: what it may have dropped must not count in W either


@dataclass(frozen=True)
class Scans:
    """W, in the coordinates of one penalty."""

    flat: Array
    atoms: Array  # W's z̃ for every atom

    @classmethod
    def of(cls, differences: Array, flat: Array, columns: slice, prior: Prior, overlap: Array) -> Self:
        along_flat = differences @ flat
        return cls(along_flat, differences[:, columns] @ prior.dictionary - along_flat @ overlap)

    def singular(self, rung: Rung, block: Block) -> Array:
        """W's own singular values."""
        own = np.linalg.svdvals(self._free_atoms[:, rung.atoms] * rung.scales)
        return own[own > FAINTEST * block.canonical.singular[0]]

    def observed_shares(self, rung: Rung, block: Block) -> Array:
        """The share of each d² that is not W's."""
        images = self.atoms[:, rung.atoms] * rung.scales @ block.right
        return np.clip(1 - squared_norms(images.T) / block.canonical.power, LEAST_OBSERVED, 1)

    @cached_property
    def _free_atoms(self) -> Array:
        return beyond(self.flat, self.atoms)


def share_of_each(singular: Sequence[Sequence[Array]], n_differences: int) -> float:
    """Of W's rows, given its singular values in every rung of every penalty."""
    n_directions = sum(min(max(map(len, rungs)), n_differences) for rungs in singular)
    return min(1.0, n_differences / max(n_directions, 1))
