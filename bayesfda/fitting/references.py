"""The reference rows of an update: those that can be used, and which are scans of one sample."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.fitting.new_data import NewData
from bayesfda.fitting.record import Fit, Observed
from bayesfda.fitting.rows import Given, counted_rows
from bayesfda.inputs import likeness, partitions, replicates
from bayesfda.inputs.labels import ID_NAME
from bayesfda.inputs.outcome import distinct_rows
from bayesfda.inputs.replicates import Replicates
from bayesfda.inputs.table import Table
from bayesfda.messages import counted
from bayesfda.options import Option

LEAST_SAMPLES = 3
MOST_ROWS = 1000
DIGITS = 5  # after the first, within which a rounding is looked for


@dataclass(frozen=True)
class References:
    new: NewData
    observed: Observed

    @classmethod
    def read(cls, fit: Fit, given: Given) -> Self:
        table = given.table
        if given.y is None:
            raise ValueError("update needs y, the reference values of the rows of X.")
        outcome = fit.family.encode(given.y, table)
        places, weights, n_missing = counted_rows(given, outcome)
        _refuse_size(len(places))

        outcome = outcome[places]
        table = table.take(places)
        table = table.loaded() if table.is_lazy else table
        fit.family.check(outcome, table.index)
        new = NewData.read(fit, table, sample_weight=None if given.sample_weight is None else weights)
        labels = replicates.given_labels(given.replicates, given.table)
        if labels is None:
            found = _found_replicates(new, table, outcome)
        else:
            found = Replicates.none(len(places)).with_more(pd.factorize(labels[places])[0], "replicates=")
        _refuse_too_few_samples(found)

        observed = Observed(
            outcome=outcome,
            name=fit.observed.name,
            index=table.index,
            given_index=given.table.index,
            kept=places,
            n_missing=n_missing,
            units=found.codes,
            group=None,
            weighted=bool(np.ptp(weights) > 0),
            exposed=False,
            noun="reference sample",
            replicates=found if found.sources else None,
        )
        return cls(new, observed)

    @property
    def samples(self) -> Array:
        return self.observed.units


def _found_replicates(new: NewData, table: Table, outcome: Array) -> Replicates:
    """Rows with one outcome, if they also have one id or close curves, or if rounding cannot explain such ties."""
    if not np.ptp(outcome):
        raise ValueError(
            f"y is {outcome[0]:g} in every row, as it would be for scans of one sample, and one sample cannot show "
            f"how far the others will err. If they are different samples, give {Option.NO_REPLICATES}."
        )
    ties = pd.factorize(outcome)[0]
    are_too_many = partitions.pairs_within(ties) > 1 + replicates.FAR_MORE * _chance_ties(outcome)
    found = Replicates.none(len(outcome))
    for source, ids in _ids(new.fit, table).items():
        codes = pd.factorize(ids, use_na_sentinel=False)[0]
        found = found.with_more(partitions.crossed(codes, ties), source)

    design = new.fit.design
    records = distinct_rows(ties[:, None], *(term.signature(new.values[term]) for term in design.terms))
    found = found.with_more(records, "their equal rows")
    if are_too_many:
        return found.with_more(ties, "their equal outcomes")
    grids = [curve.basis.grid for curve in design.curves]
    if likeness.is_worth_a_search(outcome, found.n_samples, grids):
        sketches = likeness.sketch([new.values[curve].values for curve in design.curves], grids)
        found = replicates.by_curves(found, sketches, outcome, grids, records, np.ones(len(outcome), dtype=bool))
    return found


def _chance_ties(outcome: Array) -> float:
    """The number of pairs of normal outcomes that would be equal, if rounded to the step that these are."""
    unit = 10 ** (np.floor(np.log10(np.abs(outcome).max())) - DIGITS)
    step = unit * max(np.gcd.reduce(np.round(outcome / unit).astype(int)), 1)
    n_pairs = len(outcome) * (len(outcome) - 1) / 2
    return float(n_pairs * step / (2 * np.sqrt(np.pi) * outcome.std()))


def _ids(fit: Fit, table: Table) -> dict[str, pd.Index | pd.Series]:
    ids: dict[str, pd.Index | pd.Series] = {"the row labels": table.index.to_flat_index()}
    if isinstance(table.data, pd.DataFrame):
        absorbed = fit.observed.replicates.absorbed_groups if fit.observed.replicates else ()
        names = [name for name in table.data.columns if isinstance(name, str) and name not in fit.design.claimed]
        named = [name for name in names if name in absorbed or ID_NAME.fullmatch(name)]
        ids |= {f"the column {name!r}": table.column(name) for name in named}
    return ids


def _refuse_size(n_rows: int) -> None:
    if n_rows < LEAST_SAMPLES:
        raise ValueError(
            f"Too few rows: an update needs at least {LEAST_SAMPLES} reference samples, to tell a bias from the "
            f"noise, and has {counted(n_rows, 'row')} to use. Ten samples that span the range of y are a good start."
        )
    if n_rows > MOST_ROWS:
        raise ValueError(f"An update takes at most {MOST_ROWS:,} rows, not {n_rows:,}. With so many, fit a new model.")


def _refuse_too_few_samples(found: Replicates) -> None:
    if found.n_samples < LEAST_SAMPLES:
        raise ValueError(
            f"Too few samples: an update needs at least {LEAST_SAMPLES}, and by {' and '.join(found.sources)} the "
            f"{len(found.codes)} rows are scans of {found.n_samples}. If they are not, give {Option.NO_REPLICATES}."
        )
