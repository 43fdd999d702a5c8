"""The probability that ω is positive on average, over windows of every position and width."""

from __future__ import annotations

import numpy as np

from bayesfda.arrays import Array
from bayesfda.fitting.record import Fit
from bayesfda.results import lazy_xarray as xr
from bayesfda.results.candidates import confirmed_candidates
from bayesfda.results.omega import drawn_coefficients
from bayesfda.results.scan import Scan, draw_count, runs_of_tiles
from bayesfda.results.windows import Windows

MOST_POSITIONS = 250
WIDTHS = 36


def sign_map(fit: Fit, term: str | None) -> xr.Dataset:
    """`prob_positive` over (width, t), from a typical step of the grid to half its span. Windows stop at cut-outs."""
    curve = fit.curve(term)
    grid = curve.basis.grid
    stride = -(-len(grid) // MOST_POSITIONS)
    order = np.argsort(grid.points)
    cuts = np.diff(grid.segments[order], prepend=-1, append=-1) != 0
    places = np.sort(order[(np.arange(len(grid)) % stride == 0) | cuts[:-1] | cuts[1:]])
    step = np.median(np.diff(grid.points[order])) if len(grid) > 1 else 1.0
    widths = np.geomspace(step, max(grid.span / 2, 2 * step), WIDTHS)

    windows = Windows.around(curve.basis, curve.quadrature, np.tile(places, WIDTHS), widths.repeat(len(places)))
    count = draw_count(fit.posterior)
    positive = np.sum([(windows.integrals(beta) > 0).sum(axis=0) for beta in drawn_coefficients(fit, curve, count)], 0)
    prob_positive = positive / count
    if confirmed := confirmed_candidates(fit, curve):
        prob_positive = _held_to(confirmed.windows, windows, prob_positive)
    coords = {"width": widths, "t": grid.points[places], "segment": ("t", grid.segments[places])}
    return xr.Dataset({"prob_positive": (("width", "t"), prob_positive.reshape(WIDTHS, -1))}, coords)


def _held_to(confirmed: Scan, windows: Windows, prob_positive: Array) -> Array:
    """No surer than the run of tiles with the nearest ends, and even odds where that is not confirmed."""
    edges = np.r_[np.unique(runs_of_tiles(windows.basis.grid)[0]), len(windows.basis.grid)]
    limits = np.full((len(edges), len(edges)), 0.5)
    runs = np.searchsorted(edges, confirmed.first), np.searchsorted(edges, confirmed.last + 1)
    limits[runs] = 0.5 + confirmed.sign * (0.5 - confirmed.risk)
    middles = (edges[1:] + edges[:-1]) / 2
    own_tile = np.searchsorted(edges, (windows.begins + windows.ends) / 2, "right") - 1  # a run has at least this one
    opening = np.minimum(np.searchsorted(middles, windows.begins), own_tile)
    closing = np.maximum(np.searchsorted(middles, windows.ends), own_tile + 1)
    limit = limits[opening, closing]
    return prob_positive.clip(np.minimum(limit, 0.5), np.maximum(limit, 0.5))
