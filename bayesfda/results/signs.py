"""The probability that ω is positive on average, over windows of every position and width."""

from __future__ import annotations

import numpy as np

from bayesfda.fitting.record import Fit
from bayesfda.results import lazy_xarray as xr
from bayesfda.results.omega import drawn_coefficients
from bayesfda.results.scan import draw_count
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
    coords = {"width": widths, "t": grid.points[places], "segment": ("t", grid.segments[places])}
    return xr.Dataset({"prob_positive": (("width", "t"), positive.reshape(WIDTHS, -1) / count)}, coords)
