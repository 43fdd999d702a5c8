"""The view of the training data that a term gets, to build its prior."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesfda.arrays import Array, squared_norms
from bayesfda.chunks import is_lazy
from bayesfda.inputs.partitions import assign_folds
from bayesfda.linalg import CrossProducts, Splitter, compress, within_span
from bayesfda.models.folds import Folds, Residuals, RowFolds, SquaredFolds
from bayesfda.models.levelled import leading_columns
from bayesfda.models.sample import Sample

FOLDS = 10
SQUARED_FROM = 2  # rows a column: with more, a fold's cross-products are quicker to multiply by than its rows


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

    def folds(self, any_axes: bool = False) -> Folds:
        """With `any_axes`, wide curves may be rotated onto the span of their rows."""
        sample = self.sample
        n_fixed = self.fixed.stop
        features = leading_columns(sample.features)
        is_whole = self.columns == slice(n_fixed, features.shape[1])
        features = features if is_whole else features[:, np.r_[self.fixed, self.columns]]
        tie_breaker = np.asarray(features[:, (n_fixed + features.shape[1]) // 2])
        fold_of_row = assign_folds(sample.units, FOLDS, sample.outcome, tie_breaker)
        if fold_of_row.max() == 0:
            raise ValueError("Too few distinct curves or groups to cross-validate.")
        members = [np.flatnonzero(fold_of_row == fold) for fold in range(fold_of_row.max() + 1)]
        if squared := self._squared_folds(features, members, is_whole):
            return squared
        if any_axes and features.shape[1] > 2 * len(sample):
            features = np.asarray(features)
            features = np.hstack([features[:, :n_fixed], within_span(features[:, n_fixed:])])
        parts = [compress(features[rows], sample.outcome[rows], sample.shared_weights[rows]) for rows in members]
        return RowFolds(np.vstack(parts), np.repeat(range(len(parts)), [len(part) for part in parts]), n_fixed)

    def _squared_folds(self, features: Array, members: list[Array], is_whole: bool) -> SquaredFolds | None:
        """For many rows that are well conditioned."""
        sample = self.sample
        if is_lazy(features) or len(sample) < SQUARED_FROM * features.shape[1]:
            return None
        squared = CrossProducts(features, sample.outcome, sample.shared_weights).by_part(members)
        if squared is None:
            return None
        if is_whole:
            sample.keep_compressed(squared.factor)
        folds = SquaredFolds(squared.by_part, self.fixed.stop)
        return folds if folds.can_fit_fixed else None
