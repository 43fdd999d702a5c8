"""A locally adaptive prior, for an ω that lives in a few bands."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from bayesfda.arrays import Array, squared_norms
from bayesfda.inputs.grid import Grid
from bayesfda.models.base import Basis, Model, Prior, Rung, check_count
from bayesfda.models.smoothing import Smoothing
from bayesfda.models.splines import SPLINES_A_POINT, spline_atoms
from bayesfda.models.term_data import TermData
from bayesfda.options import Option

# (B-splines, differences). Second differences ignore a baseline under their band.
LEVELS = ((10, 0), (40, 0), (160, 0), (10**9, 0), (10, 2), (40, 2), (160, 2))


@dataclass(frozen=True, kw_only=True)
class SparsePrior(Prior):
    """A sum of `n_bumps` atoms with horseshoe heights. Each is drawn from the one rung, with these `chances`."""

    is_gaussian = False

    n_bumps: int
    chances: Array

    @property
    def places(self) -> Array:
        """Each atom's rank, in the order of their peaks along the curve."""
        peaks = abs(self.dictionary[:, self.rungs[0].atoms]).argmax(axis=0)
        return np.argsort(np.argsort(peaks, kind="stable"))


class Sparse(Model):
    """ω = Σ_s b_s · φ_s, a sum of a few bumps φ whose places, widths and heights are all unknown.

    Each bump is any atom of a dictionary that runs from broad splines to single points, scaled so that its effect on
    the linear predictor has RMS 1. Its height has the horseshoe prior b_s ~ N(0, σ² · local_s²/λ), with a half-Cauchy
    local_s, so bumps that are not needed shrink away. The posterior is sampled.

    Args:
        n_bumps: The number of terms in the sum, and so the most that ω can use.
    """

    def __init__(self, n_bumps: int = 20) -> None:
        self.n_bumps = n_bumps

    def basis(self, grid: Grid) -> Basis:
        return Basis(grid, grid.weights)

    def prior(self, basis: Basis, data: TermData, smoothing: Smoothing) -> Prior:
        if smoothing.strength == 0 or (smoothing.criterion):
            raise ValueError(
                f"{Option.SMOOTHING}{smoothing!r} does not apply to Sparse(), whose prior is not Gaussian. "
                "Leave it out to integrate over λ, or give a positive number."
            )
        grid = basis.grid
        n_bumps = check_count("n_bumps", self.n_bumps, least=1, most=200)
        most = {0: len(grid), 2: int(SPLINES_A_POINT * len(grid))}
        keys = sorted({(min(size, most[order]), order) for size, order in LEVELS if not order or most[order] > 3})
        levels = [spline_atoms(grid, *key)[0] for key in keys]
        dictionary = (sparse.diags_array(grid.weights) @ sparse.hstack(levels)).tocsc()
        effects = np.sqrt(squared_norms((data.residuals.curves @ dictionary).T) / data.sample.shared_weights.sum())
        seen = np.flatnonzero(effects >= 1e-9 * effects.max())
        chances = np.concatenate([np.full(level.shape[1], 1 / level.shape[1]) for level in levels])[seen]
        description = f"a sum of {n_bumps} bumps from {len(seen):,} atoms, each with a horseshoe height of scale σ/√λ"
        rungs = (Rung("", seen, 1 / np.where(effects > 0, effects, 1)[seen]),)
        notes = ("frequentist(), criteria() and shrinkage() describe a ridge regression on all of Sparse's atoms.",)
        flat = np.empty((len(grid), 0))
        chances = chances / chances.sum()
        return SparsePrior(description, flat, dictionary, rungs, notes, n_bumps=n_bumps, chances=chances)
