"""The differences between a sample's scans, as prior information that ω ignores them.

Each of r scans counts 1/r in the likelihood. With W the rows (scan − mean)/√r, the sum of squares is then that of the
samples' mean curves plus ‖Wθ‖². The second part is no observation. It is the prior u ~ N(0, σ²(λI + WᵀW)⁻¹), whose
normalizing constant the evidence must therefore carry.
"""

from dataclasses import dataclass

import numpy as np

from bayesfda.arrays import Array

UNSEEN = 1e-9  # the scans do not differ along a flat direction that has less than this share of its length in W


@dataclass(frozen=True)
class Scatter:
    """The singular values e of one rung's W.

    Where several terms' scans differ, the product of their constants stands in for the joint one. If W has too few
    rows to inform all their directions, each gets only a `share`, so that no row counts twice.
    """

    singular: Array
    share: float

    def log_constant(self, log_lambda: Array) -> Array:
        """(share/2) · Σ log(1 + e²/(share · λ))."""
        ratios = self.singular**2 / (self.share * np.exp(log_lambda)[:, None])
        return self.share / 2 * np.log1p(ratios).sum(axis=1)

    def slope(self, log_lambda: float) -> float:
        """Of `log_constant`, along log λ."""
        power = self.singular**2
        return -self.share / 2 * float(np.sum(power / (power + self.share * np.exp(log_lambda))))


def beyond(flat: Array, atoms: Array) -> Array:
    """W's penalized columns, less what its flat ones can absorb. Those have unit length over all the rows."""
    axes, lengths, _ = np.linalg.svd(flat, full_matrices=False)
    axes = axes[:, lengths > UNSEEN]
    return atoms - axes @ (axes.T @ atoms)
