"""How the training rows belong together: as copies, as replicate scans, and as units that are held out whole."""

from functools import reduce
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.fitting.rows import LEAST_ROWS, Usable
from bayesfda.inputs import likeness, partitions, replicates
from bayesfda.inputs.outcome import distinct_rows
from bayesfda.inputs.replicates import Replicates
from bayesfda.inputs.table import Table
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
    equal_curves: list[Array]  # for each curve, a code shared by the rows that have the same one


def identify(
    rows: Usable, design: Design, values: TermValues, known: Replicates, count_copies: bool, of_classes: bool = False
) -> Identities:
    """Unless the replicates were given, ids and the curves may show more than are `known` from `Group`s."""
    outcome = replicates.comparable(rows.outcome)
    equal_curves = _equal_curves(rows.table, design, values)
    curves = reduce(partitions.crossed, equal_curves) if equal_curves else np.zeros(len(outcome), dtype=int)
    features = _equal_features(curves, design, values)

    found = known
    ids = None
    if rows.samples is None:
        ids = replicates.repeated_ids(rows.table, design.unused)
        ids = None if ids and of_classes and _are_the_classes(ids.codes, outcome) else ids
        found = replicates.by_ids(found, ids, outcome, bool(design.with_levels)) if ids else found
        grids = [curve.basis.grid for curve in design.curves]
        if likeness.is_worth_a_search(outcome, found.n_samples, grids):
            records = _records(features, outcome)
            sketches = _sketches(rows.table, design, values)
            alike = replicates.by_curves(found, sketches, outcome, grids, records, _have_one_outcome(curves, outcome))
            found = found if of_classes and _are_the_classes(alike.codes, outcome) else alike
    _refuse_too_few_samples(found)

    copies = np.arange(len(outcome)) if count_copies else _copies(features, outcome, found)
    samples = partitions.joined(found.codes, ids.codes) if ids and not ids.may_count_rows else found.codes
    units = _by_levels(design, values, samples, found) or _by_samples(samples, curves if design.curves else samples)
    identity = partitions.joined(features, found.codes)
    return Identities(identity, copies, found, units.codes, units.term, units.noun, equal_curves)


def _records(features: Array, outcome: Array) -> Array:
    """A code shared by rows with the same features and outcome."""
    are_distinct = partitions.count(features) == len(features)
    return features if are_distinct else distinct_rows(features[:, None], outcome[:, None])


def _have_one_outcome(curves: Array, outcome: Array) -> Array:
    """Which rows' curve does. Where a curve is shared by several outcomes, two of them can tie only by chance."""
    if partitions.count(curves) == len(curves):
        return np.ones(len(curves), dtype=bool)
    return ~partitions.split_by(curves, outcome)


def _are_the_classes(samples: Array, outcome: Array) -> bool:
    """Whether most of the supposed samples are most of a class. Distinct classes look just like replicates."""
    classes = pd.factorize(outcome)[0]
    sizes = np.bincount(samples)[samples]
    fills_its_class = 2 * sizes > np.bincount(classes)[classes]
    return 2 * np.sum(fills_its_class & (sizes > 1)) > np.sum(sizes > 1)


class _Units(NamedTuple):
    codes: Array
    noun: str
    term: str | None = None


def _by_levels(design: Design, values: TermValues, samples: Array, found: Replicates) -> _Units | None:
    """The coarsest term's levels, joined where they share a sample; unless the samples cross them all."""
    if not design.with_levels:
        return None
    levels = {term.name: pd.factorize(term.level_codes(values[term]))[0] for term in design.with_levels}
    coarsest = min(levels, key=lambda name: partitions.count(levels[name]))
    for within in (samples, found.codes):
        units = partitions.joined(levels[coarsest], within)
        if 2 * partitions.count(units) > partitions.count(levels[coarsest]):
            return _Units(units, coarsest, coarsest)
    return None


def _by_samples(samples: Array, curves: Array) -> _Units:
    noun = DISTINCT_CURVE if partitions.count(samples) == len(samples) else "sample"
    return _Units(partitions.joined(curves, samples), noun)


def _copies(features: Array, outcome: Array, found: Replicates) -> Array:
    """A code shared by rows with the same features and outcome, unless they are replicates or such ties are expected.

    They are expected of a rounded outcome that also varies among equal features: those rows are separate measurements.
    """
    own = np.arange(len(outcome))
    if partitions.count(features) == len(features):
        return own
    codes = _records(features, outcome)
    first = partitions.first_rows(codes)
    n_varying = np.sum(np.bincount(features[first]) > 1)
    n_repeated = np.sum(np.bincount(features) > 1)
    is_rounded = len(np.unique(outcome)) < len(first)
    if is_rounded and 4 * n_varying > n_repeated:
        return own
    is_replicate = np.bincount(found.codes)[found.codes] > 1
    return pd.factorize(np.where(is_replicate, len(own) + own, codes))[0]


def _equal_features(curves: Array, design: Design, values: TermValues) -> Array:
    """The curves are compared once, as they may be many or on disk."""
    compared = {curve.name for curve in design.curves}
    others = [term.signature(values[term]) for term in design.terms if term.name not in compared]
    return distinct_rows(curves[:, None], *others) if others else curves


def _equal_curves(table: Table, design: Design, values: TermValues) -> list[Array]:
    if table.is_lazy:
        return [distinct_rows(table.numbers(curve.used_columns())) for curve in design.curves]
    return [distinct_rows(curve.signature(values[curve])) for curve in design.curves]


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
