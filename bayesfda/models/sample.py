"""Training data as arrays."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse

from bayesfda.arrays import Array, Matrix
from bayesfda.chunks import in_memory, is_lazy, map_chunks, whole_runs
from bayesfda.families.likelihood import Outcomes
from bayesfda.linalg import compress, stacked_factor, triangular_factor
from bayesfda.models.levelled import Levelled, leading_columns


@dataclass(frozen=True)
class Sample:
    """One entry a row. Weights are precisions: a row's noise has variance σ²/weight."""

    features: Matrix  # an array, a Dask array, or `Levelled` where a group is eliminated
    outcome: Array
    weights: Array
    offset: Array  # added to the linear predictor: any `Offset`, and the log of a count's exposure
    identity: Array  # shared by rows with the same features, and by replicates
    copies: Array  # shared by rows that are copies of one record
    replicates: Array  # shared by the scans of one sample, which have one outcome between them
    units: Array  # shared by rows that are held out together: a group, or else a sample or a distinct curve
    trials: Array | None = None  # of a binomial outcome
    survey_weights: Array | None = None  # scaled to sum to their effective size

    def __len__(self) -> int:
        return len(self.outcome)

    @cached_property
    def shares(self) -> Array:
        """The power on each row's likelihood: 1/r for each of a sample's r scans, times any survey weight."""
        return (1 if self.survey_weights is None else self.survey_weights) / self.n_scans

    @cached_property
    def n_scans(self) -> Array:
        """Of each row's sample."""
        return np.bincount(self.replicates)[self.replicates]

    @cached_property
    def shared_weights(self) -> Array:
        """The weights of the least-squares problem."""
        return self.weights * self.shares

    @cached_property
    def n_observations(self) -> int:
        return round(self.shares.sum())

    @cached_property
    def ranks(self) -> Array:
        """Codes for `identity` that rise with the outcome, and so do not depend on the order of the rows."""
        order = np.lexsort([self.features.sum(axis=1), self.outcome])
        ranks = np.empty(len(self), dtype=int)
        ranks[order] = pd.factorize(self.identity[order])[0]
        return ranks

    @property
    def outcomes(self) -> Outcomes:
        return Outcomes(self.outcome, self.weights, self.shares, self.trials)

    @property
    def has_replicates(self) -> bool:
        return bool((self.n_scans > 1).any())

    def scan_differences(self) -> Array:
        """Few rows with the cross-products of W: each scan's weighted difference from its sample's mean."""
        rows = np.flatnonzero(self.n_scans > 1)
        scans = self.take(rows[np.argsort(self.replicates[rows], kind="stable")])
        features = whole_runs(leading_columns(scans.features), scans.replicates)
        weights = scans.shared_weights
        return map_chunks(_differences, features, lambda rows: (scans.replicates[rows], weights[rows]), stacked_factor)

    def take(self, rows: Array | slice) -> Self:
        columns = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(self, **{name: column[rows] for name, column in columns.items() if column is not None})

    def less_offset(self) -> Self:
        """With the offset taken from the outcome, as least squares needs it."""
        if not self.offset.any():
            return self
        return replace(self, outcome=self.outcome - self.offset, offset=np.zeros(len(self)))

    def loaded(self, purpose: str) -> Self:
        """With the features in memory, if they are a Dask array."""
        return replace(self, features=in_memory(self.features, purpose)) if is_lazy(self.features) else self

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
        """Few rows with the same weighted cross-products as [features, outcome], less any eliminated group."""
        return compress(leading_columns(self.features), self.outcome, self.shared_weights)

    def keep_compressed(self, rows: Array) -> None:
        """Spare `compressed` its pass over the features, when another pass has given the same."""
        vars(self).setdefault("compressed", rows)

    @property
    def average_row(self) -> Array:
        """The weighted mean of the features."""
        if isinstance(self.features, Levelled):
            return self.features.column_sums(self.shared_weights) / self.shared_weights.sum()
        rows = self.compressed
        return rows[:, 0] @ rows[:, :-1] / (rows[:, 0] @ rows[:, 0])


class Merged(NamedTuple):
    sample: Sample
    places: Array  # where each of the original rows went


def weighted_means(features: Matrix, codes: Array, weights: Array) -> Matrix:
    """The mean row of each code, for codes that count from 0."""
    averaging = sparse.csr_array((weights / np.bincount(codes, weights)[codes], (codes, np.arange(len(codes)))))
    return features.averaged(averaging) if isinstance(features, Levelled) else averaging @ features


def _differences(features: Array, replicates: Array, weights: Array) -> Array:
    codes = pd.factorize(replicates)[0]
    differences = features - weighted_means(features, codes, weights)[codes]
    return triangular_factor(differences * np.sqrt(weights)[:, None])
