"""The rows that can be fitted, with what comes one to a row."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.families import Family
from bayesfda.fitting import weighting
from bayesfda.inputs.outcome import amounts_of, amounts_per_row, rows_with_outcomes
from bayesfda.inputs.replicates import given_labels
from bayesfda.inputs.table import Table
from bayesfda.messages import listing

LEAST_ROWS = 4


class Given(NamedTuple):
    """The arguments of `fit`."""

    table: Table
    y: Any
    sample_weight: Any
    exposure: Any  # or a binomial's trials
    replicates: Any


class Counted(NamedTuple):
    """The rows that have an outcome and a weight."""

    places: Array
    weights: Array
    n_missing: int


class Usable(NamedTuple):
    """Those rows, with all that a fit needs of them."""

    places: Array  # among those given
    n_missing: int  # of the others, how many have no outcome
    table: Table
    outcome: Array
    weights: Array
    offset: Array
    samples: Array | None  # the codes that `replicates` gave
    trials: Array | None = None
    survey_weights: Array | None = None  # scaled to their effective size; `weights` are then 1

    def frequencies(self, family: Family) -> Array | None:
        """How many times each row counts, unless that is once."""
        if self.survey_weights is not None:
            return self.survey_weights
        return self.weights if family.frequency_weights and (self.weights != 1).any() else None

    def counts_copies(self, family: Family) -> bool:
        """Whether a copied row is a second observation."""
        return family.frequency_weights or self.survey_weights is not None


def usable_rows(given: Given, family: Family, meaning: str = weighting.AUTO) -> Usable:
    """`meaning` is the option `weighting`."""
    weighting.check_option(meaning, family, has_weights=given.sample_weight is not None)
    table = given.table
    outcome = family.encode(given.y, table)
    samples = given_labels(given.replicates, table)
    places, weights, n_missing = counted_rows(given, outcome)
    outcome = outcome[places]
    _refuse_too_few(outcome)

    exposure = given.exposure
    if len(places) < len(table):
        exposure = None if exposure is None else amounts_of(exposure, places, table, family.exposure_name)
        samples = None if samples is None else pd.factorize(samples[places])[0]
        table = table.take(places)
    offset = log_exposure(exposure, table, family)
    trials = trials_behind(outcome, exposure, table, family)
    _refuse_constant(outcome, trials)
    family.check(outcome, table.index)
    rows = Usable(places, n_missing, table, outcome, weights, offset, samples, trials)
    if meaning == weighting.SURVEY:
        return rows._replace(weights=np.ones(len(weights)), survey_weights=weighting.to_effective_size(weights))
    return rows


def counted_rows(given: Given, outcome: Array) -> Counted:
    known = rows_with_outcomes(np.isnan(outcome), given.table)
    weights = np.ones(len(known))
    if given.sample_weight is not None:
        weights = amounts_of(given.sample_weight, known, given.table, "sample_weight", zero_allowed=True)
    return Counted(known[weights > 0], weights[weights > 0], n_missing=len(outcome) - len(known))


def exposure_or_trials(family: Family, exposure: Any, trials: Any) -> Any:
    """Whichever of the two arguments the family takes."""
    if family.takes_trials and exposure is not None:
        raise ValueError(f"exposure does not apply to the {family.name} family. Give each row's trials instead.")
    if not family.takes_trials and trials is not None:
        raise ValueError(f"trials does not apply to the {family.name} family; it is for the binomial.")
    return trials if family.takes_trials else exposure


def log_exposure(exposure: Any, table: Table, family: Family) -> Array:
    if exposure is None or family.takes_trials:
        return np.zeros(len(table))
    if not family.takes_exposure:
        raise ValueError(f"exposure does not apply to the {family.name} family; it is for counts.")
    return np.log(amounts_per_row(exposure, table, "exposure"))


def trials_of(trials: Any, table: Table, family: Family) -> Array | None:
    """For a family that takes them. A row that is to be predicted has one by default."""
    if not family.takes_trials:
        return None
    counts = amounts_per_row(1 if trials is None else trials, table, "trials")
    if (bad := counts != np.round(counts)).any():
        raise ValueError(
            f"trials must be whole numbers, but rows {listing(table.index[bad])} hold {listing(counts[bad], 3)}."
        )
    return counts


def trials_behind(outcome: Array, trials: Any, table: Table, family: Family) -> Array | None:
    """Those of rows whose successes are known."""
    if family.takes_trials and trials is None:
        raise ValueError(f"The {family.name} family needs the number of trials that each row's successes are out of.")
    counts = trials_of(trials, table, family)
    if counts is not None and (bad := outcome > counts).any():
        raise ValueError(f"Rows {listing(table.index[bad])} have more successes than trials.")
    return counts


def _refuse_too_few(outcome: Array) -> None:
    if not len(outcome):
        raise ValueError("sample_weight is zero in every row.")
    if len(outcome) < LEAST_ROWS:
        raise ValueError(
            f"Too few rows: a fit needs at least {LEAST_ROWS}, and there is {len(outcome)} sample(s) to use."
        )


def _refuse_constant(outcome: Array, trials: Array | None) -> None:
    name = "y" if trials is None else "y/trials"
    values = outcome if trials is None else outcome / trials
    if np.ptp(values) <= 1e-14 * np.abs(values[0]):
        raise ValueError(f"{name} is constant ({values[0]:g} in every row), so there is nothing to fit.")
