"""Partitions of the rows, as one code a row. Codes count from 0, in order of first appearance."""

import numpy as np
import pandas as pd
from scipy import sparse

from bayesfda.arrays import Array


def count(codes: Array) -> int:
    return int(codes.max()) + 1


def first_rows(codes: Array) -> Array:
    """The first row with each code."""
    return np.unique(codes, return_index=True)[1]


def rows_by_size(codes: Array) -> list[Array]:
    """For each size of part, the rows of the parts that have it, of shape (parts, size)."""
    order = np.argsort(codes, kind="stable")
    sizes = np.bincount(codes)[codes[order]]
    return [order[sizes == size].reshape(-1, size) for size in np.unique(sizes)]


def crossed(first: Array, second: Array) -> Array:
    """Rows are together where both partitions keep them together."""
    return pd.factorize(first * count(second) + second)[0]


def joined(*partitions: Array) -> Array:
    """Rows are together where any of the partitions keeps them together."""
    size = len(partitions[0])
    informative = [codes for codes in partitions if count(codes) < size]
    if len(informative) < 2:
        return informative[0] if informative else partitions[0]
    leaders = [first_rows(codes)[codes] for codes in informative]
    return linked(np.tile(np.arange(size), len(leaders)), np.concatenate(leaders), size)


def linked(rows: Array, partners: Array, size: int) -> Array:
    """Each row is together with its partners, and with theirs."""
    if not len(rows):
        return np.arange(size)
    from scipy.sparse.csgraph import connected_components

    links = sparse.coo_array((np.ones(len(rows)), (rows, partners)), (size, size))
    return pd.factorize(connected_components(links, directed=False)[1])[0]


def split_by(codes: Array, units: Array) -> Array:
    """Which rows have a code that occurs in more than one unit."""
    strays = units != units[first_rows(codes)[codes]]
    return np.isin(codes, codes[strays])


def pairs_within(codes: Array) -> int:
    sizes = np.bincount(codes)
    return int(sizes @ (sizes - 1)) // 2


def assign_folds(units: Array, count: int, *keys: Array) -> Array:
    """Deal whole units into folds in the order of their mean key, so that folds span the range and ignore row order."""
    units = pd.factorize(units)[0]
    means = [np.bincount(units, key) / np.bincount(units) for key in reversed(keys)]
    order = np.argsort(means[-1])
    if not np.diff(means[-1][order]).all():  # only ties need the other keys, whose sort is far slower
        order = np.lexsort(means)
    folds = np.empty_like(order)
    folds[order] = np.arange(len(order)) % count
    return folds[units]
