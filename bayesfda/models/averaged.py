"""The default model: a ladder of proper Gaussian priors on ω, averaged by their exact evidence."""

from collections import defaultdict
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bayesfda.arrays import Array
from bayesfda.inputs.grid import Grid
from bayesfda.models.base import Basis, Model, Prior, Rung, Smoothing
from bayesfda.models.sample import CurveData
from bayesfda.models.splines import CUBIC, evaluate, even_knots

POINTS = 10**9  # finer than any grid
SPLINES_A_POINT = 0.4  # the most for a differenced layer: differences of raw points fit the instrument's noise


class Layer(NamedTuple):
    """`size` B-splines, or their differences, with independent coefficients that add this `variance` to ω(t)."""

    size: int
    variance: float = 1.0
    differences: int = 0
    window: tuple[int, int] | None = None  # (i, n): the variance tapers away from the i-th of n stretches of t


def _layers(variances: dict[int, float], window: tuple[int, int] | None = None) -> list[Layer]:
    return [Layer(size, variance, window=window) for size, variance in variances.items()]


# Each rung is (name, prior weight, layers). Fine layers, however faint, stop a coarse rung from claiming exactness.
LADDER = [
    ("very smooth", 1.0, _layers({5: 1, 10: 0.3, 20: 0.05, 40: 0.01})),
    ("smooth", 1.0, _layers({5: 1, 10: 0.5, 20: 0.2, 40: 0.08, 80: 0.04})),
    ("wiggly", 1.0, _layers({10: 1, 20: 1, 40: 1, 80: 0.3})),
    ("rough", 0.3, _layers({40: 1, 80: 1, 160: 1})),
    ("pointwise", 0.01, _layers({POINTS: 1})),
    # Differenced splines ignore baselines: the Bayesian form of differentiating the spectra first.
    ("coarse curvature", 0.003, [Layer(40, differences=2)]),
    ("fine slope", 0.003, [Layer(80, differences=1)]),
    ("fine curvature", 0.003, [Layer(160, differences=2)]),
    # An analyte often absorbs in one region, so that ω is large there and faint elsewhere.
    *(
        (
            f"band {i + 1}/12",
            0.3 / 12,
            _layers({20: 0.5, 40: 1, 80: 0.5, 160: 0.3}, (i, 12)) + _layers({10: 3e-3, 40: 3e-3}),
        )
        for i in range(12)
    ),
    *(
        (f"curvature {i + 1}/4", 0.002 / 4, [Layer(80, 1, 2, (i, 4)), Layer(40, 1e-3, 1), Layer(10, 1e-5)])
        for i in range(4)
    ),
]


# One more rung depends on the curves. Baseline and scatter can dwarf the chemistry, and every rung above then expects
# them to drive y. This one expects no more of the curves' largest directions than of those that follow.
LEVELLED_WEIGHT, LEVELLED_SPLINES, LEVELLED_DIRECTIONS = 0.03, 40, 8


class Averaged(Model):
    """The default: p(ω) = Σ weight_r · N(0, σ²/λ_r · K_r) over a fixed ladder of covariances K_r.

    The rungs run from very smooth to pointwise, with some that ignore baselines and some confined to one region.
    Each is proper, so the evidence weighs them exactly, and the bands include the doubt about which is right.
    """

    def basis(self, grid: Grid) -> Basis:
        return Basis(grid, grid.weights)

    def prior(self, basis: Basis, data: CurveData, smoothing: Smoothing) -> Prior:
        if not isinstance(smoothing, str):
            raise ValueError(
                "A numeric smoothing does not apply to Averaged(), whose rungs have λs that cannot be compared. "
                "Use PSpline() or Ridge(), or a criterion such as 'reml'."
            )
        dictionary, rungs, splines = _ladder(basis.grid)
        levelled = _levelled(splines, data.residuals.curves)
        atoms = dictionary.shape[1] + np.arange(levelled.shape[1])
        rungs = (*rungs, Rung("levelled", atoms, np.ones(len(atoms)), LEVELLED_WEIGHT))
        total = sum(rung.weight for rung in rungs)
        return Prior(
            f"a mixture of {len(rungs)} Gaussian priors",
            np.empty((basis.size, 0)),
            sparse.hstack([dictionary, sparse.csc_array(levelled)], format="csc"),
            tuple(replace(rung, weight=rung.weight / total) for rung in rungs),
        )


def spline_atoms(grid: Grid, size: int, differences: int = 0) -> tuple[sparse.csc_array, Array]:
    """Shapes of ω whose squares sum to 1 on average, and their centres on [0, 1]. The finest are single points."""
    if size >= len(grid):
        shapes, centres = sparse.diags_array(grid.weights**-0.5, format="csc"), grid.unit
    else:
        knots = even_knots(size)
        shapes, centres = evaluate(grid.unit, knots).tocsc(), knots[2:-2]
    for _ in range(differences):
        shapes, centres = shapes[:, 1:] - shapes[:, :-1], (centres[1:] + centres[:-1]) / 2
    return shapes / np.sqrt(shapes.data @ shapes.data / len(grid)), centres


@lru_cache(maxsize=8)
def _ladder(grid: Grid) -> tuple[sparse.csc_array, tuple[Rung, ...], Array]:
    """Every rung is a vector of variances over one shared dictionary. The levelled rung's splines come last."""

    def level(layer: Layer) -> tuple[int, int]:
        most = max(CUBIC + 1, int(SPLINES_A_POINT * len(grid))) if layer.differences else len(grid)
        return min(layer.size, most), layer.differences

    ladder = [rung for rung in LADDER if len(grid) > CUBIC + 1 or not any(layer.differences for layer in rung[2])]
    levels = {
        key: spline_atoms(grid, *key) for key in sorted({level(layer) for *_, layers in ladder for layer in layers})
    }
    rungs = []
    for name, weight, layers in ladder:
        variances: dict[tuple[int, int], Array | float] = defaultdict(float)
        for layer in layers:
            variances[level(layer)] += layer.variance * _taper(levels[level(layer)][1], layer.window)
        stacked = np.concatenate([variances[key] + np.zeros(len(centres)) for key, (_, centres) in levels.items()])
        atoms = np.flatnonzero(stacked > 1e-9)
        rungs.append(Rung(name, atoms, np.sqrt(stacked[atoms]), weight))
    dictionary = sparse.diags_array(grid.weights) @ sparse.hstack([shapes for shapes, _ in levels.values()])
    splines = grid.weights[:, None] * spline_atoms(grid, LEVELLED_SPLINES)[0].toarray()
    return dictionary.tocsc(), tuple(rungs), splines


def _levelled(splines: Array, curves: Array) -> Array:
    """Splines recombined so that each singular value d of curves · splines becomes d/√(1 + d²/d_k²)."""
    _, singular, axes = np.linalg.svd(curves @ splines, full_matrices=False)
    if not singular.any():
        return splines
    reference = singular[min(LEVELLED_DIRECTIONS, np.sum(singular > 1e-7 * singular[0]) // 2)]
    return splines - splines @ axes.T * (1 - reference / np.hypot(reference, singular)) @ axes


def _taper(centres: Array, window: tuple[int, int] | None) -> Array | float:
    """A raised cosine that overlaps the neighbouring windows."""
    if window is None:
        return 1.0
    index, count = window
    return np.cos(np.pi / 2 * np.clip((centres * count - index - 0.5) / 1.25, -1, 1)) ** 2
