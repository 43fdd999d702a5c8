"""How the training rows belong together: as copies, as replicate scans, and as units that are held out whole."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.fitting.rows import LEAST_ROWS, Usable
from bayesfda.inputs import likeness, partitions, replicates
from bayesfda.inputs.outcome import distinct_rows
from bayesfda.inputs.replicates import Replicates
from bayesfda.inputs.table import Table
from bayesfda.models.sample import copied_rows
from bayesfda.options import Option
from bayesfda.terms.design import Design, TermValues

DISTINCT_CURVE = "distinct curve"


class Identities(NamedTuple):
    """The codes that `Sample` describes, and what the units are called."""

    identity: Array
    copies: Array
    replicates: Replicates
    units: Array
    group: str | None
    noun: str


def identify(rows: Usable, design: Design, values: TermValues, known: Replicates, count_copies: bool) -> Identities:
    """Unless the replicates were given, ids and the curves may show more than are `known` from `Group`s."""
    table = rows.table
    outcome = rows.outcome
    search = rows.samples is None
    curves = _equal_curves(table, design, values)
    curve_names = {curve.name for curve in design.curves}
    others = [term.signature(values[term]) for term in design.terms if term.name not in curve_names]
    features = distinct_rows(curves[:, None], *others) if others else curves

    found = known
    rounded = replicates.comparable(outcome)
    ids = replicates.repeated_ids(table, design.unused) if search else None
    if ids:
        found = replicates.by_ids(found, ids, rounded, has_groups=bool(design.with_levels))
    grids = [curve.basis.grid for curve in design.curves]
    if search and likeness.is_worth_a_search(rounded, found.n_samples, grids):
        records = distinct_rows(features[:, None], rounded[:, None])
        found = replicates.by_curves(found, _sketches(table, design, values), rounded, grids, records)
    _refuse_too_few_samples(found)

    own = np.arange(len(outcome))
    copies = own if count_copies else copied_rows(features, rounded)
    if found.sources:  # replicates are not merged, even where they are exact copies
        is_replicate = np.bincount(found.codes)[found.codes] > 1
        copies = pd.factorize(np.where(is_replicate, len(own) + own, copies))[0]
    identity = partitions.joined(features, found.codes)

    samples = partitions.joined(found.codes, ids.codes) if ids and not ids.may_count_rows else found.codes
    if design.with_levels:
        coarsest = min(design.with_levels, key=lambda term: term.size)
        levels = pd.factorize(values[coarsest])[0]
        for within in (samples, found.codes):
            units = partitions.joined(levels, within)
            if 2 * partitions.count(units) > partitions.count(levels):  # or else the samples cross the levels
                return Identities(identity, copies, found, units, coarsest.name, coarsest.name)
    units = partitions.joined(curves, samples) if design.curves else samples
    noun = DISTINCT_CURVE if partitions.count(samples) == len(own) else "sample"
    return Identities(identity, copies, found, units, None, noun)


def _equal_curves(table: Table, design: Design, values: TermValues) -> Array:
    if table.is_lazy:
        return distinct_rows(*(table.numbers(curve.used_columns()) for curve in design.curves))
    return distinct_rows(np.empty((len(table), 0)), *(curve.signature(values[curve]) for curve in design.curves))


def _sketches(table: Table, design: Design, values: TermValues) -> Array:
    grids = [curve.basis.grid for curve in design.curves]

    def sketch(values: TermValues) -> Array:
        return likeness.sketch([values[curve].values for curve in design.curves], grids)

    if table.is_lazy:
        return np.asarray(table.mapped(lambda chunk: sketch(design.read(chunk)), sum(likeness.sketch_widths(grids))))
    return sketch(values)


def _refuse_too_few_samples(found: Replicates) -> None:
    if found.n_samples < LEAST_ROWS:
        remedy = "leave out the Group" if found.absorbed_groups else f"give {Option.NO_REPLICATES}"
        raise ValueError(
            f"Too few samples: a fit needs at least {LEAST_ROWS}, and by {' and '.join(found.sources)} the "
            f"{len(found.codes):,} rows are replicates of {found.n_samples}. If they are independent, {remedy}."
        )
