"""Functions of a curve that are said to be linear, and are known only by what they do."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayesfda.arrays import Array, row_blocks
from bayesfda.inputs.preprocessing.base import LinearForm

ROUNDING = 1e-7  # of the sum of the terms' sizes


@dataclass(frozen=True)
class DeclaredLinear:
    name: str
    function: Callable[[Array], Array]
    typical: Array  # a curve that it accepts

    def apply(self, values: Array) -> Array:
        return self.function(values)

    def folded(self, coef: Array) -> LinearForm:
        """Raise each point of the typical curve in turn, and then check the slopes on other curves."""
        width = len(self.typical)
        rise = np.abs(self.typical).max() or 1.0
        level = self.apply(self.typical[None])[0] @ coef
        slopes = np.empty(width)
        for block in row_blocks(width, width, at_least=16):
            raised = np.arange(width)[block, None] == np.arange(width)
            slopes[block] = (self.apply(self.typical + rise * raised) @ coef - level) / rise

        changes = rise * np.random.default_rng(0).uniform(-1, 1, (4, width))
        errors = self.apply(self.typical + changes) @ coef - level - changes @ slopes
        if not (np.abs(errors) <= ROUNDING * (rise * np.abs(slopes).sum() + abs(level))).all():
            raise ValueError(f"{self.name} says that it is linear, but it is not. Leave its `linear` as False.")
        return LinearForm(slopes, level - self.typical @ slopes)
