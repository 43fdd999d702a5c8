"""Find replicate scans that carry no id: rows with one outcome, whose curves are far closer than chance.

Rounded outcomes tie by chance, and similar outcomes have similar curves. So the curves' trend with the outcome is
removed, and rows with different outcomes show how close chance alone brings them.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from math import ceil
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from bayesfda.arrays import Array, squared_norms
from bayesfda.inputs import partitions
from bayesfda.inputs.grid import Grid

BINS = 32  # a curve is compared by this many local means, which quiets the detector's noise
LEAST_POINTS = 4  # fewer numbers than this are often alike by chance
TALL = 4  # rows a point
BLOCK = 256  # rows with neighbouring outcomes that are compared with each other
MOST_SCANS = 32  # of one sample
MOST_TIED = 15  # rows with one outcome; more are a class or a coarse rounding, where only a gap can show replicates
LEAST_OUTCOMES = 10  # and so are fewer distinct outcomes
NEIGHBOURING_OUTCOMES = 3  # rows this few distinct outcomes apart stand for chance
SIGNIFICANCE = 1e-7  # low, since pairs that share a row are not independent
LEAST_JOINED = 0.75  # of the rows that tie: a few close pairs show only that the curves are clustered
ODDS = 3  # that a pair is one sample, against chance
STRAY = 2  # times the radius of the widest cluster
ROUNDING = 1e-7  # of a distance, relative to the curves' spread


class Gap(NamedTuple):
    """A cluster stands apart if the next row is `ratio` times as far. It counts if `share` of the rows are in one."""

    ratio: float
    share: float


GAPS = (Gap(1.4, 0.8), Gap(3, 0.5), Gap(10, 0), Gap(1000, 0))


def sketch(curves: Sequence[Array], grids: Sequence[Grid]) -> Array:
    """Each curve's local means less their own mean, since repacking a sample moves its baseline most."""
    return np.hstack([values @ _averaging(grid) for values, grid in zip(curves, grids, strict=True)])


def sketch_widths(grids: Sequence[Grid]) -> list[int]:
    return [min(BINS, len(grid)) for grid in grids]


def is_worth_a_search(outcome: Array, n_samples: int, grids: Sequence[Grid]) -> bool:
    """Only tied rows can be replicates. With many more rows than points, a few of those change nothing."""
    n_points = sum(map(len, grids))
    n_tied = n_samples - 1 - int(np.count_nonzero(np.diff(np.sort(outcome))))
    return n_points >= LEAST_POINTS and n_tied > (n_samples // BLOCK if n_samples > TALL * n_points else 0)


def alike(sketches: Array, outcome: Array, grids: Sequence[Grid]) -> Array:
    """A code for each row, shared by the scans of one sample. No row may be a copy of another."""
    size = len(outcome)
    n_points = sum(map(len, grids))
    if size < 4:
        return np.arange(size)
    order = np.lexsort((squared_norms(sketches), outcome))

    def scans_in(rows: Array) -> Array:
        return _scans(_distances(sketches[rows], outcome[rows], sketch_widths(grids)), outcome[rows])

    if size <= BLOCK:
        codes = scans_in(order)
        return codes if partitions.count(codes) == size else pd.factorize(codes[np.argsort(order)])[0]
    blocks = [order[block] for block in _overlapping(size)]
    # Enough replicates to matter would show in any one block.
    if size > TALL * n_points:
        middle = blocks[len(blocks) // 2]
        if partitions.count(scans_in(middle)) == len(middle):
            return np.arange(size)
    leaders = []
    for rows in blocks:
        codes = scans_in(rows)
        leaders.append(rows[partitions.first_rows(codes)[codes]])
    rows = np.concatenate(blocks)
    partners = np.concatenate(leaders)
    return partitions.linked(rows[rows != partners], partners[rows != partners], size)


@lru_cache(maxsize=8)
def _averaging(grid: Grid) -> Array:
    (width,) = sketch_widths([grid])
    rank = np.argsort(np.argsort(grid.points))
    members = (rank * width // len(grid))[:, None] == np.arange(width)
    means = members / members.sum(axis=0)
    return means - means.mean(axis=1, keepdims=True)


def _overlapping(size: int) -> Iterator[slice]:
    """Blocks of equal length, such that any MOST_SCANS consecutive rows lie in one."""
    count = 1 + ceil((size - BLOCK) / (BLOCK - MOST_SCANS))
    starts = np.linspace(0, size - BLOCK, count).astype(int)
    return (slice(start, start + BLOCK) for start in starts.tolist())


def _distances(sketches: Array, outcome: Array, widths: list[int]) -> Array:
    """Squared, between all rows, without the curves' trend with the outcome. Each curve counts equally."""
    centred = sketches - sketches.mean(axis=0)
    trend = outcome - outcome.mean()
    spreads = np.add.reduceat(squared_norms(centred.T), np.cumsum([0, *widths[:-1]])) / len(outcome)
    if np.ptp(outcome) > 0:
        centred -= np.outer(trend, trend @ centred / (trend @ trend))
    centred /= np.repeat(np.sqrt(np.maximum(spreads, 1e-300)), widths)
    products = centred @ centred.T
    lengths = products.diagonal()
    distances = np.maximum(lengths[:, None] + lengths - 2 * products, ROUNDING**2 * max(lengths.max(), 1))
    np.fill_diagonal(distances, np.inf)
    return distances


def _scans(distances: Array, outcome: Array) -> Array:
    """Clusters that stand apart are plain to see. Any others show only in the run of all the ties."""
    clusters = _standing_apart(distances, outcome)
    if partitions.count(clusters) == len(clusters):
        return _closer_than_chance(distances, outcome)
    leaders = partitions.first_rows(clusters)
    return _closer_than_chance(distances[leaders][:, leaders], outcome[leaders])[clusters]


def _standing_apart(distances: Array, outcome: Array) -> Array:
    """Clusters with one outcome, unless clusters of mixed outcomes show that they come by chance."""
    size = len(outcome)
    tied = outcome[:, None] == outcome
    to_others = np.where(tied, np.inf, distances).min(axis=1)
    room = to_others / distances.min(axis=1)  # no cluster with one outcome has a wider gap, squared
    if not any(np.count_nonzero(room >= gap.ratio**2) >= max(1, gap.share * size) for gap in GAPS):
        return np.arange(size)
    nearest = np.sort(distances, axis=1)[:, : min(MOST_SCANS, size // 2) + 1]
    ratios = nearest[:, 1:] / nearest[:, :-1]
    rows = np.arange(size)
    widest = ratios.argmax(axis=1)
    radius = nearest[rows, widest]
    ratio = np.sqrt(ratios[rows, widest])
    pure = radius < to_others
    for gap in GAPS:
        apart = ratio >= gap.ratio
        n_pure = int(np.sum(apart & pure))
        n_mixed = int(np.sum(apart & ~pure))
        if n_pure >= max(1, gap.share * size, ODDS * n_mixed):
            reach = radius * (apart & pure)
            links = distances <= np.minimum.outer(reach, reach)
            if gap.share:
                links |= _strays(distances, tied, links, reach.max())
            members, partners = np.nonzero(links)
            return partitions.linked(members, partners, size)
    return np.arange(size)


def _strays(distances: Array, tied: Array, links: Array, reach: float) -> Array:
    """Where scans are the rule, a row in no cluster joins the nearest with its outcome, if that is not far."""
    to_ties = np.where(tied, distances, np.inf)
    farthest = np.where(tied.sum(axis=1) <= MOST_TIED, STRAY**2 * reach, np.minimum(distances.min(axis=1), reach))
    limit = np.minimum(to_ties.min(axis=1), farthest) * ~links.any(axis=1)
    return to_ties <= limit[:, None]


def _closer_than_chance(distances: Array, outcome: Array) -> Array:
    """Pairs with one outcome are ranked among pairs with neighbouring ones. Chance would make those ranks uniform.

    The far half of the ranks says how many of the ties are chance. Pairs are joined up to the rank where they stop
    outnumbering those by ODDS to one.
    """
    size = len(outcome)
    _, level, n_tied = np.unique(outcome, return_inverse=True, return_counts=True)
    apart = level - level[:, None]
    rows, partners = np.nonzero(apart == 0)
    counted = (partners < rows) & (n_tied[level[rows]] <= MOST_TIED)
    rows = rows[counted]
    partners = partners[counted]
    by_chance = np.sort(distances[(apart > 0) & (apart <= NEIGHBOURING_OUTCOMES)])
    if not len(rows) or len(n_tied) < LEAST_OUTCOMES:
        return np.arange(size)
    ranks = (np.searchsorted(by_chance, distances[rows, partners], side="right") + 1) / (len(by_chance) + 1)
    ordered = np.sort(ranks)
    n_closer = np.arange(1, len(ranks) + 1)
    n_chance = min(len(ranks), 2 * int(np.sum(ranks > 0.5)))
    excess = n_closer - ODDS * n_chance * ordered
    last = int(excess.argmax())
    surprise = special.bdtrc(n_closer[: last + 1] - 1, len(ranks), ordered[: last + 1]).min()
    if surprise > SIGNIFICANCE:
        return np.arange(size)
    close = ranks <= ordered[last]
    joined_share = len(np.union1d(rows[close], partners[close])) / len(np.union1d(rows, partners))
    if joined_share < LEAST_JOINED:
        return np.arange(size)
    return partitions.linked(rows[close], partners[close], size)
