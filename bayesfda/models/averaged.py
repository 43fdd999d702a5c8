"""The default model: a ladder of proper Gaussian priors on ω, averaged by their exact evidence."""

from collections import defaultdict
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from bayesfda.arrays import Array
from bayesfda.inputs.grid import Grid
from bayesfda.linalg import with_columns
from bayesfda.messages import counted
from bayesfda.models.base import Basis, Model, Prior, Rung
from bayesfda.models.low_rank import few_shapes
from bayesfda.models.smoothing import Smoothing
from bayesfda.models.splines import (
    CUBIC,
    SPLINES_A_POINT,
    quadrature_weights,
    spline_atoms,
    unit_positions,
)
from bayesfda.models.term_data import TermData

POINTS = 10**9  # finer than any grid


class Window(NamedTuple):
    """The variance tapers away from one of several equal stretches of t."""

    stretch: int
    n_stretches: int


class Layer(NamedTuple):
    """`size` B-splines, or their differences, with independent coefficients that add this `variance` to ω(t)."""

    size: int
    variance: float = 1.0
    differences: int = 0
    window: Window | None = None

    def size_on(self, grid: Grid) -> int:
        """As many of its splines as the grid has room for."""
        most = max(CUBIC + 1, int(SPLINES_A_POINT * len(grid))) if self.differences else len(grid)
        return min(self.size, most)

    def suits(self, grid: Grid) -> bool:
        return len(grid) > CUBIC + 1 or not self.differences


def _layers(variances: dict[int, float], window: Window | None = None) -> list[Layer]:
    return [Layer(size, variance, window=window) for size, variance in variances.items()]


class Recipe(NamedTuple):
    """One rung, on any grid."""

    name: str
    weight: float
    layers: list[Layer]


# Fine layers, however faint, stop a coarse rung from claiming exactness.
LADDER = [
    Recipe("very smooth", 1.0, _layers({5: 1, 10: 0.3, 20: 0.05, 40: 0.01})),
    Recipe("smooth", 1.0, _layers({5: 1, 10: 0.5, 20: 0.2, 40: 0.08, 80: 0.04})),
    Recipe("wiggly", 1.0, _layers({10: 1, 20: 1, 40: 1, 80: 0.3})),
    Recipe("rough", 0.3, _layers({40: 1, 80: 1, 160: 1})),
    Recipe("pointwise", 0.01, _layers({POINTS: 1})),
    # Differenced splines ignore baselines: the Bayesian form of differentiating the spectra first.
    Recipe("coarse curvature", 0.003, [Layer(40, differences=2)]),
    Recipe("fine slope", 0.003, [Layer(80, differences=1)]),
    Recipe("fine curvature", 0.003, [Layer(160, differences=2)]),
    # An analyte often absorbs in one region, so that ω is large there and faint elsewhere.
    *(
        Recipe(
            f"band {i + 1}/12",
            0.3 / 12,
            _layers({20: 0.5, 40: 1, 80: 0.5, 160: 0.3}, Window(i, 12)) + _layers({10: 3e-3, 40: 3e-3}),
        )
        for i in range(12)
    ),
    *(
        Recipe(f"curvature {i + 1}/4", 0.002 / 4, [Layer(80, 1, 2, Window(i, 4)), Layer(40, 1e-3, 1), Layer(10, 1e-5)])
        for i in range(4)
    ),
]


# One more rung depends on the curves. Baseline and scatter can dwarf the chemistry, and every rung above then expects
# them to drive y. This one expects no more of the curves' largest directions than of those that follow.
LEVELLED_WEIGHT = 0.03
LEVELLED_SPLINES = 40
LEVELLED_DIRECTIONS = 8


class Averaged(Model):
    """The default: p(ω) = Σ weight_r · N(0, σ²/λ_r · K_r) over a fixed ladder of covariances K_r.

    The rungs run from very smooth to pointwise, with some that ignore baselines and some confined to one region.
    Each is proper, so the evidence weighs them exactly, and the bands include the uncertainty about which is right.

    Args:
        periodic: Join the ends, as for days of the year. The period is the grid's span plus one step.
    """

    def __init__(self, periodic: bool = False) -> None:
        self.periodic = periodic

    def basis(self, grid: Grid) -> Basis:
        if self.periodic not in (True, False):
            raise ValueError(f"periodic must be True or False, not {self.periodic!r}.")
        return Basis(grid, quadrature_weights(grid, self.periodic))

    def prior(self, basis: Basis, data: TermData, smoothing: Smoothing) -> Prior:
        ladder = _ladder(basis.grid, bool(self.periodic))
        curves = data.residuals.curves
        scores, singular, axes = np.linalg.svd(curves @ ladder.splines, full_matrices=False)
        shapes = few_shapes(curves, scores, singular) if singular.any() else None
        rank = shapes.rank if shapes else None
        levelled = _levelled(ladder.splines, singular, axes, rank)
        atoms = ladder.dictionary.shape[1] + np.arange(levelled.shape[1])
        rungs = [*ladder.rungs, Rung("levelled", atoms, np.ones(len(atoms)), LEVELLED_WEIGHT)]

        weights = np.array([rung.weight for rung in rungs])
        if shapes:
            weights[:-1] *= np.clip(ladder.windows @ shapes.leverage, 1e-6, 1) ** 2
        weights /= weights.sum()
        return Prior(
            f"a mixture of {len(rungs)} Gaussian priors",
            np.empty((basis.size, 0)),
            with_columns(ladder.dictionary, levelled),
            tuple(replace(rung, weight=weight) for rung, weight in zip(rungs, weights.tolist(), strict=True)),
            notes=(f"The curves vary in only {counted(rank, 'direction')} above their noise.",) if rank else (),
            rank=rank,
        )


class AveragedOnBasis(Model):
    """The default's prior on another model's coefficients. Those of splines count as a curve on an even grid."""

    def __init__(self, periodic: bool = False) -> None:
        self.periodic = periodic

    @classmethod
    def of(cls, model: Model) -> Self:
        return cls(getattr(model, "periodic", False))

    def grid_of(self, basis: Basis) -> Grid:
        return basis.grid if basis.shapes is None else Grid.build(np.arange(float(basis.size)), "sum")

    def prior(self, basis: Basis, data: TermData, smoothing: Smoothing) -> Prior:
        default = Averaged(self.periodic)
        return default.prior(default.basis(self.grid_of(basis)), data, smoothing)


class _Ladder(NamedTuple):
    """Every rung is a vector of variances over one shared dictionary."""

    dictionary: sparse.csc_array
    rungs: tuple[Rung, ...]
    windows: Array  # for each rung, weights on the points that sum to 1 and say where its ω is large
    splines: Array  # of the levelled rung


@lru_cache(maxsize=8)
def _ladder(grid: Grid, periodic: bool) -> _Ladder:
    def level(layer: Layer) -> tuple[int, int]:
        return layer.size_on(grid), layer.differences

    ladder = [rung for rung in LADDER if all(layer.suits(grid) for layer in rung.layers)]
    keys = sorted({level(layer) for rung in ladder for layer in rung.layers})
    levels = {key: spline_atoms(grid, *key, periodic) for key in keys}
    rungs = []
    windows = np.empty((len(ladder), len(grid)))
    for index, (name, weight, layers) in enumerate(ladder):
        variances: dict[tuple[int, int], Array | float] = defaultdict(float)
        for layer in layers:
            variances[level(layer)] += layer.variance * taper(levels[level(layer)][1], layer.window, periodic)
        stacked = np.concatenate([variances[key] + np.zeros(len(centres)) for key, (_, centres) in levels.items()])
        atoms = np.flatnonzero(stacked > 1e-9)
        rungs.append(Rung(name, atoms, np.sqrt(stacked[atoms]), weight))
        windows[index] = taper(unit_positions(grid, periodic), layers[0].window, periodic)
    widths = quadrature_weights(grid, periodic)
    dictionary = sparse.diags_array(widths) @ sparse.hstack([shapes for shapes, _ in levels.values()])
    splines = widths[:, None] * spline_atoms(grid, LEVELLED_SPLINES, periodic=periodic)[0].toarray()
    return _Ladder(dictionary.tocsc(), tuple(rungs), windows / windows.sum(axis=1, keepdims=True), splines)


def _levelled(splines: Array, singular: Array, axes: Array, rank: int | None) -> Array:
    """Splines recombined so that each singular value d of curves · splines becomes d/√(1 + d²/d_k²)."""
    if not singular.any():
        return splines
    place = min(LEVELLED_DIRECTIONS, np.sum(singular > 1e-7 * singular[0]) // 2)
    reference = singular[place if rank is None else min(place, rank - 1)]
    return splines - splines @ axes.T * (1 - reference / np.hypot(reference, singular)) @ axes


def taper(centres: Array, window: Window | None, periodic: bool) -> Array | float:
    """A raised cosine that overlaps the neighbouring windows."""
    if window is None:
        return 1.0
    count = window.n_stretches
    distances = centres * count - window.stretch - 0.5
    if periodic:
        distances = (distances + count / 2) % count - count / 2
    return np.cos(np.pi / 2 * np.clip(distances / 1.25, -1, 1)) ** 2
