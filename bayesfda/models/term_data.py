"""The view of the training data that a term gets, to build its prior."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesfda.arrays import Array, squared_norms
from bayesfda.inputs.partitions import assign_folds
from bayesfda.linalg import Splitter, compress, stacked_factor, triangular_factor
from bayesfda.models.sample import Sample

FOLDS = 10


@dataclass(frozen=True)
class Residuals:
    """A curve's features and the outcome, less what the intercept and covariates explain. Rows may be rotated."""

    curves: Array
    outcome: Array


@dataclass(frozen=True)
class TermData:
    """What a model may look at when it builds its prior."""

    sample: Sample
    fixed: slice  # the intercept and covariates
    columns: slice

    @cached_property
    def residuals(self) -> Residuals:
        rows = self.sample.compressed
        split = Splitter(rows[:, self.fixed])
        return Residuals(split(rows[:, self.columns]).outside, split(rows[:, -1:]).outside[:, 0])

    @property
    def dof(self) -> int:
        return self.sample.n_observations - self.fixed.stop

    def spread(self) -> Array:
        """Each column's 1/n standard deviation, or zero where it is constant up to rounding."""
        rows = self.sample.compressed
        level, rest = Splitter(rows[:, :1])(rows[:, self.columns])
        norms = np.sqrt(squared_norms(rest.T))
        return np.where(norms > 1e-13 * np.abs(level[0]), norms, 0) / np.sqrt(self.sample.shared_weights.sum())

    def folds(self, any_axes: bool = False) -> Iterator[tuple[Residuals, Residuals]]:
        """Training and test parts. The intercept and covariates are fitted on the training part alone.

        With `any_axes`, wide curves are rotated onto the span of their rows, which keeps all lengths and angles.
        """
        sample = self.sample
        n_fixed = self.fixed.stop
        features = sample.features[:, np.r_[self.fixed, self.columns]]
        tie_breaker = np.asarray(features[:, (n_fixed + features.shape[1]) // 2])
        folds = assign_folds(sample.units, FOLDS, sample.outcome, tie_breaker)
        if any_axes and features.shape[1] > 2 * len(sample):
            features = np.asarray(features)
            features = np.hstack([features[:, :n_fixed], triangular_factor(features[:, n_fixed:].T).T])
        if folds.max() == 0:
            raise ValueError("Too few distinct curves or groups to cross-validate.")
        members = [folds == fold for fold in range(folds.max() + 1)]
        parts = [compress(features[rows], sample.outcome[rows], sample.shared_weights[rows]) for rows in members]
        for fold, test in enumerate(parts):
            train = stacked_factor(parts[:fold] + parts[fold + 1 :])
            explained = np.linalg.pinv(train[:, :n_fixed]) @ train[:, n_fixed:]
            train, test = (rows[:, n_fixed:] - rows[:, :n_fixed] @ explained for rows in (train, test))
            yield Residuals(train[:, :-1], train[:, -1]), Residuals(test[:, :-1], test[:, -1])
