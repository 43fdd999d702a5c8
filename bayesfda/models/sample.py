"""Training data as arrays, and the view of it that a model gets."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse

from bayesfda.arrays import Array, squared_norms
from bayesfda.chunks import in_memory, is_lazy, map_chunks
from bayesfda.families.likelihood import Outcomes
from bayesfda.inputs.outcome import distinct_rows
from bayesfda.linalg import Splitter, compress, stacked_factor, triangular_factor

FOLDS = 10


@dataclass(frozen=True)
class Sample:
    """One entry a row. Weights are precisions: a row's noise has variance σ²/weight."""

    features: Array
    outcome: Array
    weights: Array
    offset: Array  # added to the linear predictor: the log of a count's exposure
    identity: Array  # shared by rows with the same features, and by replicates
    copies: Array  # shared by rows that are copies of one record
    replicates: Array  # shared by the scans of one sample, which have one outcome between them
    units: Array  # shared by rows that are held out together: a group, or else a sample or a distinct curve

    def __len__(self) -> int:
        return len(self.outcome)

    @cached_property
    def shares(self) -> Array:
        """The power on each row's likelihood: 1/r for each of a sample's r scans."""
        return 1 / np.bincount(self.replicates)[self.replicates]

    @cached_property
    def shared_weights(self) -> Array:
        """The weights of the least-squares problem."""
        return self.weights * self.shares

    @cached_property
    def n_observations(self) -> int:
        return round(self.shares.sum())

    @property
    def outcomes(self) -> Outcomes:
        return Outcomes(self.outcome, self.weights, self.shares)

    @property
    def has_replicates(self) -> bool:
        return self.n_observations < len(self)

    def scan_differences(self) -> Array:
        """Few rows with the cross-products of W: each scan's weighted difference from its sample's mean."""
        rows = np.flatnonzero(self.shares < 1)
        scans = self.take(rows[np.argsort(self.replicates[rows], kind="stable")])
        features = whole_runs(scans.features, scans.replicates)
        weights = scans.shared_weights
        return map_chunks(_differences, features, lambda rows: (scans.replicates[rows], weights[rows]), stacked_factor)

    def take(self, rows: Array | slice) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    def loaded(self, purpose: str) -> Self:
        """With the features in memory, if they are a Dask array."""
        return replace(self, features=in_memory(self.features, purpose))

    def merged(self) -> "Merged":
        """The sample with copied rows made one and their weights summed.

        A copy would otherwise count as a second, perfect fit and drive σ to zero.
        """
        if (np.diff(self.copies) > 0).all():
            return Merged(self, np.arange(len(self)))
        places = pd.factorize(self.copies)[0]
        first = np.unique(places, return_index=True)[1]
        return Merged(replace(self.take(first), weights=np.bincount(places, self.weights)), places)

    @cached_property
    def compressed(self) -> Array:
        """Few rows with the same weighted cross-products as [features, outcome]."""
        return compress(self.features, self.outcome, self.shared_weights)


class Merged(NamedTuple):
    sample: Sample
    places: Array  # where each of the original rows went


def weighted_means(features: Array, codes: Array, weights: Array) -> Array:
    """The mean row of each code, for codes that count from 0."""
    averaging = sparse.csr_array((weights / np.bincount(codes, weights)[codes], (codes, np.arange(len(codes)))))
    return averaging @ features


def _differences(features: Array, replicates: Array, weights: Array) -> Array:
    codes = pd.factorize(replicates)[0]
    differences = features - weighted_means(features, codes, weights)[codes]
    return triangular_factor(differences * np.sqrt(weights)[:, None])


def whole_runs(features: Array, codes: Array) -> Array:
    """A Dask array with its chunks moved so that none splits a run of equal codes."""
    if not is_lazy(features):
        return features
    starts = np.r_[np.flatnonzero(np.diff(codes, prepend=-1)), len(codes)]
    lazy: Any = features
    edges = np.unique(starts[np.searchsorted(starts, np.cumsum([0, *lazy.chunks[0]]))])
    return lazy.rechunk({0: tuple(np.diff(edges).tolist())})


def copied_rows(identity: Array, outcome: Array) -> Array:
    """A code shared by rows with the same features and outcome, unless such ties are to be expected.

    They are expected of a rounded outcome that also varies among replicates: those rows are separate measurements.
    """
    if identity.max() == len(identity) - 1:
        return identity
    codes = distinct_rows(identity[:, None], outcome[:, None])
    first = np.unique(codes, return_index=True)[1]
    varying, replicated = (np.sum(np.bincount(each) > 1) for each in (identity[first], identity))
    rounded = len(np.unique(outcome)) < len(first)
    return np.arange(len(codes)) if rounded and 4 * varying > replicated else codes


def assign_folds(units: Array, count: int, *keys: Array) -> Array:
    """Deal whole units into folds in the order of their mean key, so that folds span the range and ignore row order."""
    units = pd.factorize(units)[0]
    means = [np.bincount(units, key) / np.bincount(units) for key in reversed(keys)]
    return np.argsort(np.lexsort(means))[units] % count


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
