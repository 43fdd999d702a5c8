"""Which rows of a test set are scans of one sample."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.fitting.identities import identify
from bayesfda.fitting.new_data import NewData
from bayesfda.fitting.record import Fit
from bayesfda.fitting.rows import LEAST_ROWS, Usable
from bayesfda.inputs import partitions
from bayesfda.inputs.replicates import LEAST_IDS, Replicates
from bayesfda.inputs.table import Table


def found_samples(new: NewData, table: Table, outcome: Array) -> Array:
    """A code for each row. Replicates and copies are found as they are in a training set."""
    fit = new.fit
    known = _by_labels(fit, table, outcome)
    if len(np.unique(outcome)) < LEAST_ROWS:  # as with classes, whose own likeness would hide that of scans
        return known.codes
    size = len(table)
    rows = Usable(np.arange(size), 0, table, outcome, weights=np.ones(size), offset=new.offset, samples=None)
    names = [name for name in (() if table.labels is None else table.labels) if isinstance(name, str)]
    design = replace(fit.design, unused=tuple(name for name in names if name not in fit.design.claimed))
    found = identify(rows, design, new.values, known, rows.counts_copies(fit.family), hasattr(fit.family, "classes"))
    return partitions.joined(found.replicates.codes, found.copies)


def _by_labels(fit: Fit, table: Table, outcome: Array) -> Replicates:
    """Rows with one label, if each label has one outcome. A test set may have too few labels for any other sign."""
    absorbed = fit.observed.replicates.absorbed_groups if fit.observed.replicates else ()
    columns = [name for name in absorbed if table.labels is not None and name in table.labels]
    labels = table.column(columns[0]) if columns else table.index.to_flat_index()
    codes = pd.factorize(labels, use_na_sentinel=False)[0]
    ties_by_chance = fit.family.integer_valued and partitions.count(codes) < LEAST_IDS
    if ties_by_chance or partitions.split_by(codes, outcome).any():
        return Replicates.none(len(table))
    return Replicates(codes)
