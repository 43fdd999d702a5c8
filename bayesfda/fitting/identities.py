"""How the training rows belong together: as copies, as replicate scans, and as units that are held out whole."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.inputs import likeness, partitions, replicates
from bayesfda.inputs.layout import Layout, TermValues
from bayesfda.inputs.outcome import distinct_rows
from bayesfda.inputs.replicates import Replicates
from bayesfda.inputs.table import Table
from bayesfda.models.sample import copied_rows

DISTINCT_CURVE = "distinct curve"


class Identities(NamedTuple):
    """The codes that `Sample` describes, and what the units are called."""

    identity: Array
    copies: Array
    replicates: Replicates
    units: Array
    group: str | None
    noun: str


def identify(
    table: Table,
    layout: Layout,
    values: TermValues,
    outcome: Array,
    found: Replicates,
    search: bool,
    count_copies: bool,
) -> Identities:
    """`found` holds the replicates known so far. With `search`, ids and the curves may show more."""
    curves, features = _equal_rows(table, layout, values)
    ids = replicates.repeated_ids(table, layout) if search else None
    if ids:
        found = replicates.by_ids(found, ids, outcome)
    if search and layout.curves and len(pd.unique(outcome)) < found.n_samples:
        records = distinct_rows(features[:, None], outcome[:, None])
        found = replicates.by_curves(found, _sketches(table, layout, values), outcome, layout, records)

    own = np.arange(len(outcome))
    copies = own if count_copies else copied_rows(features, outcome)
    if found.sources:
        copies = pd.factorize(np.where(np.bincount(found.codes)[found.codes] > 1, len(own) + own, copies))[0]
    identity = partitions.joined(features, found.codes)

    samples = partitions.joined(found.codes, ids.codes) if ids and not ids.may_count_rows else found.codes
    if layout.groups:
        coarsest = int(np.argmin([len(group.levels) for group in layout.groups]))
        name = layout.groups[coarsest].name
        levels = pd.factorize(values.groups[coarsest])[0]
        for within in (samples, found.codes):
            units = partitions.joined(levels, within)
            if 2 * partitions.count(units) > partitions.count(levels):  # or else the samples cross the levels
                return Identities(identity, copies, found, units, name, name)
    units = partitions.joined(curves, samples)
    noun = DISTINCT_CURVE if partitions.count(samples) == len(own) else "sample"
    return Identities(identity, copies, found, units, None, noun)


def _equal_rows(table: Table, layout: Layout, values: TermValues) -> tuple[Array, Array]:
    """Codes for equal curves, and for rows that are equal in every term."""
    if table.is_lazy:
        curves = distinct_rows(*(table.numbers(reader.columns.indices) for reader in layout.curves))
        return curves, curves
    features = curves = distinct_rows(values.covariates[:, :0], *(each.values for each in values.curves))
    if layout.covariates or layout.groups:
        features = distinct_rows(*(codes[:, None] for codes in (curves, *values.groups)), values.covariates)
    return curves if values.curves else np.arange(len(curves)), features


def _sketches(table: Table, layout: Layout, values: TermValues) -> Array:
    if not table.is_lazy:
        return replicates.sketches_of(values, layout)
    width = sum(likeness.sketch_widths([reader.grid for reader in layout.curves]))
    return np.asarray(table.mapped(lambda rows: replicates.sketches_of(layout.read(rows), layout), width))
