"""Rows that share a curve but differ in y, as the birds of one year share its weather.

Whatever else they share acts on all of them alike, and only the distinct curves can tell it from ω.
"""

from typing import NamedTuple

import numpy as np

from bayesfda.arrays import Array
from bayesfda.fitting.identities import Identities
from bayesfda.inputs import partitions
from bayesfda.inputs.likeness import LEAST_POINTS
from bayesfda.inputs.table import Table
from bayesfda.terms.design import Design, TermValues
from bayesfda.terms.shared_curve import LearnedSharedCurve

LEAST_CURVES = 3
LEAST_REPEATS = 5  # observations beyond one a curve; with fewer, the shared error cannot be told from the noise
LEAST_INFLATION = 1.2  # of a variance, were the error wholly shared; below it an SD is within a tenth regardless
ALIKE = 1.1  # two partitions are much the same if crossing them makes under this many times the coarser's parts


class Shared(NamedTuple):
    design: Design
    values: TermValues
    identities: Identities


def with_shared_errors(found: Shared, table: Table, shown: Table, outcome: Array) -> Shared:
    """With a term for each curve whose rows need one. The `values` are those of `shown`, the rows in memory."""
    design, values, identities = found
    by_curve = zip(design.curves, identities.equal_curves, strict=True)
    repeating = [(curve, codes) for curve, codes in by_curve if len(codes) - partitions.count(codes) >= LEAST_REPEATS]
    if not repeating:
        return found
    observations = partitions.joined(identities.copies, identities.replicates.codes)
    modelled = [term.level_codes(values[term]) for term in design.with_levels]
    for curve, codes in sorted(repeating, key=lambda each: -partitions.count(each[1])):
        is_modelled = any(_are_alike(codes, levels) for levels in modelled)
        if len(curve.basis.grid) < LEAST_POINTS or is_modelled or not _could_mislead(codes, observations, outcome):
            continue
        each_curve = table.take(partitions.first_rows(codes)).loaded() if table.is_lazy else table
        term = LearnedSharedCurve.of(curve, each_curve)
        if term.name in values.by_term:
            raise ValueError(f"The name {term.name!r} is needed for the error of rows that share a curve. Rename it.")
        design = Design.of([*design.terms, term], design.claimed, design.unused)
        values = TermValues(values.by_term | {term.name: term.read_training(shown)}, values.n_rows)
        identities = _kept_whole(identities, codes, term.name)
        modelled.append(codes)
    return Shared(design, values, identities)


def training_values(design: Design, table: Table) -> TermValues:
    """Of some of the training rows, which alone belong to the shared curves' levels."""
    return TermValues({term.name: term.read_training(table) for term in design.terms}, len(table))


def _are_alike(one: Array, other: Array) -> bool:
    n_parts = partitions.count(partitions.crossed(one, other))
    return n_parts < ALIKE * min(len(np.unique(one)), len(np.unique(other)))


def _could_mislead(curves: Array, observations: Array, outcome: Array) -> bool:
    """Replicates and copies are one observation. A curve with m that differ can inflate their variance m times."""
    rows = partitions.first_rows(observations)
    curves = curves[rows]
    outcomes = partitions.crossed(curves, np.unique(outcome[rows], return_inverse=True)[1])
    differs = np.bincount(curves[partitions.first_rows(outcomes)]) > 1
    sizes = np.bincount(curves)[differs]
    inflation = 1 + sizes @ (sizes - 1) / len(rows)
    is_estimable = len(np.unique(curves)) >= LEAST_CURVES and np.sum(sizes - 1) >= LEAST_REPEATS
    return bool(is_estimable and inflation >= LEAST_INFLATION)


def _kept_whole(identities: Identities, curves: Array, name: str) -> Identities:
    """Units that part no curve's rows. Where the curves cross the earlier units, they take their place."""
    n_curves = partitions.count(curves)
    n_units = partitions.count(identities.units)
    units = partitions.joined(identities.units, curves)
    if 2 * partitions.count(units) <= min(n_curves, n_units):
        units = partitions.joined(curves, identities.replicates.codes)
    elif n_units < n_curves:
        return identities._replace(units=units)
    return identities._replace(units=units, group=name, noun=name)
