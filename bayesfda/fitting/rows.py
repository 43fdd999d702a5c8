"""The rows that can be fitted, with what comes one to a row."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.families import Family
from bayesfda.inputs.outcome import amounts_of, amounts_per_row, rows_with_outcomes
from bayesfda.inputs.replicates import given_labels
from bayesfda.inputs.table import Table

LEAST_ROWS = 4


class Given(NamedTuple):
    """The arguments of `fit`."""

    table: Table
    y: Any
    sample_weight: Any
    exposure: Any
    replicates: Any


class Usable(NamedTuple):
    """The rows that have an outcome and a weight."""

    places: Array  # among those given
    n_missing: int  # of the others, how many have no outcome
    table: Table
    outcome: Array
    weights: Array
    offset: Array
    samples: Array | None  # the codes that `replicates` gave


def usable_rows(given: Given, family: Family) -> Usable:
    table = given.table
    outcome = family.encode(given.y, table)
    samples = given_labels(given.replicates, table)
    known = rows_with_outcomes(np.isnan(outcome), table)
    weights = np.ones(len(known))
    if given.sample_weight is not None:
        weights = amounts_of(given.sample_weight, known, table, "sample_weight", zero_allowed=True)
    places = known[weights > 0]
    _refuse_nothing_to_fit(outcome[places])

    exposure = given.exposure
    if len(places) < len(table):
        exposure = None if exposure is None else amounts_of(exposure, places, table, "exposure")
        samples = None if samples is None else pd.factorize(samples[places])[0]
        table = table.take(places)
    offset = log_exposure(exposure, table, family)
    family.check(outcome[places], table.index)
    return Usable(places, len(outcome) - len(known), table, outcome[places], weights[weights > 0], offset, samples)


def log_exposure(exposure: Any, table: Table, family: Family) -> Array:
    if exposure is None:
        return np.zeros(len(table))
    if not family.takes_exposure:
        raise ValueError(f"exposure does not apply to the {family.name} family; it is for counts.")
    return np.log(amounts_per_row(exposure, table, "exposure"))


def _refuse_nothing_to_fit(outcome: Array) -> None:
    if not len(outcome):
        raise ValueError("sample_weight is zero in every row.")
    if len(outcome) < LEAST_ROWS:
        raise ValueError(
            f"Too few rows: a fit needs at least {LEAST_ROWS}, and there is {len(outcome)} sample(s) to use."
        )
    if np.ptp(outcome) <= 1e-14 * np.abs(outcome[0]):
        raise ValueError(f"y is constant ({outcome[0]:g} in every row), so there is nothing to fit.")
