"""Every window along a curve, and how sure the posterior is of the sign of ∫ω over it."""

from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from bayesfda.arrays import Array, row_blocks
from bayesfda.fitting.record import Fit
from bayesfda.inference.chains.sampled import Sampled
from bayesfda.inference.posterior import Posterior
from bayesfda.inputs.grid import Grid
from bayesfda.results.omega import drawn_coefficients
from bayesfda.results.windows import Windows
from bayesfda.terms.curve import LearnedCurve

SCAN_DRAWS = 1000
MOST_CHAIN_DRAWS = 4000
TILES_A_ROOT = 6  # p points make about 6√p tiles, so that the number of windows grows only as p does
CAUTION = 1.64  # the standard errors by which a risk that is estimated from draws is raised


@dataclass(frozen=True)
class Scan:
    """Windows, each from its `first` point to its `last`. Points are counted in order of t."""

    first: Array
    last: Array
    sign: Array  # of the mean of ∫ω
    height: Array  # |mean| / length, which is the size of ω's average
    length: Array  # ∫1
    z: Array  # |mean| / sd
    risk: Array  # the probability that ∫ω lacks that sign

    def __len__(self) -> int:
        return len(self.first)

    def take(self, chosen: Array) -> Self:
        return type(self)(*(getattr(self, item.name)[chosen] for item in fields(self)))

    def overlapping(self, index: int) -> Array:
        return (self.first <= self.last[index]) & (self.first[index] <= self.last)


class _Tally(NamedTuple):
    """What the draws say of ∫ω over each of some windows."""

    share_positive: Array
    sd: Array


def scan(fit: Fit, curve: LearnedCurve) -> Scan:
    """Every run of tiles within one unbroken stretch. A tile is a point, or a few points of a long curve."""
    points = np.sort(curve.basis.grid.points)
    first, last = runs_of_tiles(curve.basis.grid)
    windows = Windows.between(curve.basis, curve.quadrature, points[first], points[last])
    mean = windows.sums(curve.basis.coef(fit.posterior.mean[curve.columns]))
    tally = _tallied(fit, curve, windows)
    z = np.abs(mean) / np.maximum(tally.sd, 1e-150)
    share_wrong = np.where(mean > 0, 1 - tally.share_positive, tally.share_positive)
    risk = _cautious_risk(share_wrong, z, _effective_draws(fit.solution.posterior))
    return Scan(first, last, np.sign(mean).astype(int), np.abs(mean) / windows.lengths, windows.lengths, z, risk)


def draw_count(posterior: Posterior) -> int:
    """Chains have only so many draws, and taking more would merely repeat them."""
    return min(len(posterior.chains.theta), MOST_CHAIN_DRAWS) if isinstance(posterior, Sampled) else SCAN_DRAWS


def _tallied(fit: Fit, curve: LearnedCurve, windows: Windows) -> _Tally:
    """Windows share their ends, so the draws are integrated only up to each distinct end."""
    ends, places = np.unique([windows.begins, windows.ends], return_inverse=True)
    begin, end = places.reshape(2, -1)
    count = draw_count(fit.solution.posterior)
    up_to_ends = Windows(curve.basis, np.zeros(1), ends)
    running = np.vstack([up_to_ends.integrals(beta) for beta in drawn_coefficients(fit, curve, count)])

    centred = running - running.mean(axis=0)
    covariance = centred.T @ centred / (count - 1)
    variance = covariance[begin, begin] + covariance[end, end] - 2 * covariance[begin, end]

    by_end = np.ascontiguousarray(running.T, dtype=np.float32)  # comparing is limited by the speed of memory
    positive = np.empty(len(windows))
    for block in row_blocks(len(windows), 4 * count):
        rises = by_end[end[block]] > by_end[begin[block]]
        positive[block] = np.bitwise_count(np.packbits(rises, axis=1)).sum(axis=1)
    return _Tally(positive / count, np.sqrt(variance.clip(0)))


def runs_of_tiles(grid: Grid) -> tuple[Array, Array]:
    """The first and the last point of each."""
    tile_size = max(1, int(np.sqrt(len(grid)) / TILES_A_ROOT))
    segments = np.sort(grid.segments)
    place_in_segment = np.arange(len(grid)) - np.searchsorted(segments, segments)
    firsts = np.flatnonzero(place_in_segment % tile_size == 0)
    lasts = np.r_[firsts[1:], len(grid)] - 1
    opening, closing = np.nonzero(np.triu(segments[firsts, None] == segments[firsts]))
    return firsts[opening], lasts[closing]


def _effective_draws(posterior: Posterior) -> float:
    """How many independent draws the scan's are worth."""
    ess = posterior.convergence.ess if isinstance(posterior, Sampled) else np.inf
    return float(np.fmin(draw_count(posterior), ess))  # very short chains have no ESS


def _cautious_risk(share_wrong: Array, z: Array, effective_draws: float) -> Array:
    """The share of draws with the wrong sign, raised because the search favours windows whose draws were lucky.

    A count cannot vouch for a risk below about 3/draws, and a normal tail is too heavy where a rare prior inflates the
    SD. So the lesser of their upper bounds is taken, but never less than the share itself.
    """
    by_count = (np.sqrt(share_wrong * effective_draws + 1) + CAUTION / 2) ** 2 / effective_draws
    by_tail = special.ndtr(CAUTION * np.sqrt((1 + z**2 / 2) / effective_draws) - z)
    return np.maximum(share_wrong, np.minimum(by_count, by_tail))
