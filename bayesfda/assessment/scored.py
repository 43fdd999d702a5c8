"""Rows with the scores of their predictions: the training rows held out, or a test set."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.assessment.held_out import HeldOut, score_rows, widening
from bayesfda.families.categorical import Categorical
from bayesfda.fitting.classes import probabilities
from bayesfda.fitting.new_data import NewData
from bayesfda.fitting.record import Fit
from bayesfda.fitting.rows import trials_behind
from bayesfda.inference.exact.classes.probabilities import ClassScores
from bayesfda.inference.posterior import Scores
from bayesfda.inputs.outcome import amounts_of, rows_with_outcomes
from bayesfda.inputs.table import Table


@dataclass(frozen=True)
class Scored:
    scores: Scores
    outcome: Array
    index: pd.Index
    held_out: str
    frequencies: Array | None = None  # how many times each row counts
    replicates: Array | None = None  # shared by rows whose scores are not independent

    @classmethod
    def of_training(cls, fit: Fit, result: HeldOut) -> Self:
        observed = fit.observed
        replicates = observed.replicates.codes if observed.replicates else None
        return cls(result.scores, observed.outcome, observed.index, str(result.units), observed.frequencies, replicates)

    @classmethod
    def of_test_set(cls, fit: Fit, X: Any, y: Any, exposure: Any = None) -> Self:
        table = Table.of(X)
        outcome = fit.family.encode(y, table)
        known = rows_with_outcomes(np.isnan(outcome), table)
        if len(known) < len(table):
            exposure = None if exposure is None else amounts_of(exposure, known, table, fit.family.exposure_name)
            table = table.take(known)
            outcome = outcome[known]
        fit.family.check(outcome, table.index)
        trials_behind(outcome, exposure, table, fit.family)
        new = NewData.read(fit, table, exposure)
        if isinstance(fit.family, Categorical):
            return cls(ClassScores.of(probabilities(new), outcome), outcome, table.index, "a test set")
        scores = score_rows(fit, new.rows(), outcome, widening(fit), new.level_noise)
        return cls(scores, outcome, table.index, "a test set")

    @property
    def log_density(self) -> Array:
        """Each row's part of the total."""
        return self.scores.log_density * (1 if self.frequencies is None else self.frequencies)

    def standard_error(self, values: Array) -> float:
        """Of the total of one value a row. A sample's scans move together, and a weighted row stands for copies."""
        codes = np.arange(len(values)) if self.replicates is None else self.replicates
        counts = np.bincount(codes, self.frequencies) / np.bincount(codes)
        if len(counts) < 2:
            return np.nan
        variance = np.cov(np.bincount(codes, values), aweights=counts, ddof=0)
        size = max(counts.sum(), len(counts))
        return float(np.sqrt(counts.sum() * variance * size / (size - 1)))
