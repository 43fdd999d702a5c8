"""Rows with the scores of their predictions: the training rows held out, or a test set."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.assessment.held_out import HeldOut, score_rows, widening
from bayesfda.assessment.scans import found_samples
from bayesfda.families.categorical import Categorical
from bayesfda.fitting.classes import probabilities
from bayesfda.fitting.new_data import NewData
from bayesfda.fitting.record import Fit, Observed
from bayesfda.fitting.rows import trials_behind
from bayesfda.inference.exact.classes.probabilities import ClassScores, brier_scores, probabilities_of
from bayesfda.inference.posterior import Scores
from bayesfda.inputs.outcome import amounts_of, rows_with_outcomes
from bayesfda.inputs.replicates import given_labels
from bayesfda.inputs.table import Table

TEST_SET = "a test set"


@dataclass(frozen=True)
class Scored:
    fit: Fit
    scores: Scores
    outcome: Array
    index: pd.Index
    held_out: str
    samples: Array  # a code shared by the scans of one sample, whose scores are not independent
    frequencies: Array | None = None  # how many times each row counts

    @classmethod
    def of_training(cls, fit: Fit, result: HeldOut) -> Self:
        observed = fit.observed
        samples = sample_codes(observed)
        held_out = str(result.units)
        return cls(fit, result.scores, observed.outcome, observed.index, held_out, samples, observed.frequencies)

    @classmethod
    def of_test_set(cls, fit: Fit, X: Any, y: Any, exposure: Any = None, replicates: Any = None) -> Self:
        table = Table.of(X)
        outcome = fit.family.encode(y, table)
        given = given_labels(replicates, table)
        known = rows_with_outcomes(np.isnan(outcome), table)
        if len(known) < len(table):
            exposure = None if exposure is None else amounts_of(exposure, known, table, fit.family.exposure_name)
            table = table.take(known)
            outcome = outcome[known]
        fit.family.check(outcome, table.index)
        trials_behind(outcome, exposure, table, fit.family)
        new = NewData.read(fit, table, exposure)
        samples = found_samples(new, table, outcome) if given is None else pd.factorize(given[known])[0]
        scores: Scores
        if isinstance(fit.family, Categorical):
            scores = ClassScores.of(probabilities(new), outcome)
        else:
            scores = score_rows(fit, new.rows(), outcome, widening(fit), new.level_noise)
        return cls(fit, scores, outcome, table.index, TEST_SET, samples)

    @property
    def size(self) -> float:
        return effective_size(self.samples, self.frequencies)

    @property
    def log_density(self) -> Array:
        """Each row's part of the total."""
        return self.scores.log_density * (1 if self.frequencies is None else self.frequencies)

    @property
    def rmse(self) -> float:
        """For classes, the root of the Brier score."""
        if hasattr(self.fit.family, "classes"):
            squared_errors = brier_scores(probabilities_of(self.scores), self.outcome)
        else:
            squared_errors = (self.outcome - self.scores.mean) ** 2
        return float(np.sqrt(np.average(squared_errors, weights=self.frequencies)))

    @property
    def accuracy(self) -> float | None:
        """The share of rows whose own class was the most probable, if there are classes."""
        if not hasattr(self.fit.family, "classes"):
            return None
        is_right = probabilities_of(self.scores).argmax(axis=1) == self.outcome
        return float(np.average(is_right, weights=self.frequencies))

    def standard_error(self, values: Array) -> float:
        """Of the total of one value a row. A sample's scans move together, and a weighted row stands for copies."""
        counts = _counts(self.samples, self.frequencies)
        if len(counts) < 2:
            return np.nan
        variance = np.cov(np.bincount(self.samples, values), aweights=counts, ddof=0)
        return float(np.sqrt(counts.sum() * variance * self.size / (self.size - 1)))


def sample_codes(observed: Observed) -> Array:
    return observed.replicates.codes if observed.replicates else np.arange(len(observed.outcome))


def effective_size(samples: Array, frequencies: Array | None) -> float:
    """The number of observations, for degrees of freedom: a sample's scans are one, and a weighted row is several."""
    counts = _counts(samples, frequencies)
    return float(max(counts.sum(), len(counts)))


def _counts(samples: Array, frequencies: Array | None) -> Array:
    return np.bincount(samples, frequencies) / np.bincount(samples)
