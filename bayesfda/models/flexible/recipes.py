"""Which members `Flexible` tries. Each takes scores, view(x) · metric, and is linear in them or has a kernel on them.

Members that err differently gain most from being combined, so they differ in view, in metric and in region of t.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from bayesfda.arrays import Array, Matrix
from bayesfda.inputs.grid import Grid
from bayesfda.linalg import diagonal
from bayesfda.models.averaged import Layer, Window, taper
from bayesfda.models.base import Prior, Rung
from bayesfda.models.flexible.kernels import ROUGH, SMOOTH, Kernel
from bayesfda.models.flexible.views import View
from bayesfda.models.splines import spline_atoms

LEVELS = Layer(160)
SLOPES = Layer(80, differences=1)
METRICS = {"levels": LEVELS, "slopes": SLOPES, "curvatures": Layer(160, differences=2)}
FINE_SLOPES = Layer(160, differences=1)
FINE_BANDS = [Window(stretch, 4) for stretch in range(4)]
SNV_BANDS = [Window(stretch, count) for count in (4, 8) for stretch in range(count)]
LEAST_BAND_POINTS = 6
BEYOND_THE_BAND = 1e-3  # the variance left to the slopes outside a fine band
N_FAVOURITES = 2  # the most probable linear rungs also serve as metrics,
MOST_FAVOURITE_ATOMS = 600  # unless they have an atom for every point of a long curve


@dataclass(frozen=True, eq=False)
class Recipe:
    name: str  # of its metric
    view: View
    metric: Matrix  # (points, scores)
    kernel: Kernel | None = None
    prior_weight: float = 0.03  # the default model's rungs have their own, which sum to 1

    def scores(self, curves: Array) -> Array:
        return self.view(curves) @ self.metric


def recipes(grid: Grid, curves: Array, linear: Prior, rung_weights: Array) -> Iterator[Recipe]:
    """`rung_weights` are the posterior's, for the rungs of the `linear` prior. Recipes of one view come together."""
    raw = View.raw(len(grid))
    for rung in linear.rungs:
        yield Recipe(rung.name, raw, _metric_of_rung(linear, rung), prior_weight=rung.weight)
    for band in _filled(grid, FINE_BANDS):
        yield Recipe(
            f"fine slopes {_place(band)}", raw, _metric(grid, FINE_SLOPES._replace(window=band), BEYOND_THE_BAND)
        )

    ranked = [linear.rungs[place] for place in np.argsort(-rung_weights, kind="stable")]
    favourites = [rung for rung in ranked if len(rung.atoms) <= MOST_FAVOURITE_ATOMS][:N_FAVOURITES]
    for view in (raw, *_whole_views(grid, curves)):
        for rung in favourites:
            yield Recipe(rung.name, view, _metric_of_rung(linear, rung), ROUGH)
        yield from _on_whole_curves(grid, view, view(curves))

    for band in _filled(grid, SNV_BANDS):
        view = View.snv("local SNV", grid.weights * taper(grid.unit, band, periodic=False), curves)
        for kernel in (None, SMOOTH):
            yield Recipe(f"levels {_place(band)}", view, _metric(grid, LEVELS._replace(window=band)), kernel)


def _whole_views(grid: Grid, curves: Array) -> Iterator[View]:
    yield View.snv("SNV", grid.weights, curves)
    if SLOPES.suits(grid):
        slopes = _metric(grid, SLOPES).toarray()
        about_their_mean = slopes - slopes.mean(axis=1, keepdims=True)  # so that a tilted baseline does not count
        yield View.scaled("slope-scaled", grid.weights, about_their_mean, curves)


def _on_whole_curves(grid: Grid, view: View, viewed: Array) -> Iterator[Recipe]:
    for name, layer in METRICS.items():
        if layer.suits(grid):
            metric = _metric(grid, layer)
            yield Recipe(name, view, metric, SMOOTH)
            sds = np.std(viewed @ metric, axis=0)
            if sds.any():
                yield Recipe(f"standardized {name}", view, metric @ diagonal(1 / (sds + 1e-3 * sds.mean())), ROUGH)


def _filled(grid: Grid, bands: list[Window]) -> list[Window]:
    """A short grid, or a cut-out, can leave a band too few points."""
    return [band for band in bands if np.count_nonzero(taper(grid.unit, band, False) > 0.01) >= LEAST_BAND_POINTS]


def _place(band: Window) -> str:
    return f"{band.stretch + 1}/{band.n_stretches}"


def _metric_of_rung(prior: Prior, rung: Rung) -> Matrix:
    return prior.dictionary[:, rung.atoms] @ diagonal(rung.scales)


@lru_cache(maxsize=128)
def _metric(grid: Grid, layer: Layer, least_variance: float = 0.0) -> Matrix:
    """The integrals of a curve against one layer's splines, tapered to its window."""
    atoms, centres = spline_atoms(grid, layer.size_on(grid), layer.differences)
    variances = taper(centres, layer.window, periodic=False) + np.full(len(centres), least_variance)
    return (diagonal(grid.weights) @ atoms @ diagonal(np.sqrt(variances)))[:, variances > 1e-9]
