"""What every member adjusts for: the intercept, covariates and any other terms."""

from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from bayesfda.arrays import Array, row_blocks, squared_norms
from bayesfda.inference.exact import search
from bayesfda.inference.exact.mixture import Mixture
from bayesfda.inputs.partitions import rows_by_size
from bayesfda.linalg import independent_columns
from bayesfda.models.sample import Sample, weighted_means

ROUNDING = 1e-24  # of a squared norm


class OtherTerms(NamedTuple):
    """Directions of θ. The `penalized` ones have coefficients that are N(0, σ²)."""

    flat: Array
    penalized: Array

    @classmethod
    def of(cls, start: Mixture, curve_name: str) -> Self:
        """Each other penalty has its median λ in the linear model; or, if it has several rungs, REML's rung and λ."""
        form = start.form
        size = len(form.flat)
        penalized = [np.empty((size, 0))]
        reml = cache(partial(search.reml_point, form))
        for index, penalty in enumerate(form.penalties):
            if penalty.name == curve_name:
                continue
            if len(penalty.prior.rungs) == 1:
                rung = penalty.prior.rungs[0]
                log_lambda = start.log_lambda_quantiles(np.array([0.5]))[0, index]
            else:
                rung = penalty.prior.rungs[reml().rungs[0, index]]
                log_lambda = reml().log_lambdas[0, index]
            scales = np.diag(rung.scales * np.exp(-log_lambda / 2))
            directions = np.zeros((size, len(rung.atoms)))
            directions[penalty.columns] = penalty.prior.dictionary[:, rung.atoms] @ scales
            penalized.append(directions)
        return cls(form.flat, np.hstack(penalized))

    def widened(self, factor: float) -> Self:
        """With every prior SD multiplied by the factor."""
        return self._replace(penalized=factor * self.penalized)


class Adjusted(NamedTuple):
    overlap: Array  # Qᵀ columns
    remainder: Array  # a row for each of the sample's, and then for each penalized coefficient


class EqualUnits(NamedTuple):
    """Units of one size. A unit's rows leave together."""

    rows: Array  # (units, size)
    room: Array  # each one's block of I − QQᵀ
    is_lone: Array  # it alone determines a coefficient, so it cannot leave and keeps its residuals


@dataclass(frozen=True)
class Adjustment:
    """The other terms' weighted features are Q, once each penalized coefficient has a row that observes it as zero."""

    sample: Sample
    axes: Array  # directions of θ, scaled so that the weighted features · axes are Q's first rows
    basis: Array  # Q
    dof: int

    @classmethod
    def of(cls, others: OtherTerms, sample: Sample) -> Self:
        root_weights = np.sqrt(sample.shared_weights)[:, None]
        # A subset of the rows may lack a rare category.
        flat = others.flat[:, independent_columns(sample.features @ others.flat)]
        directions = np.hstack([flat, others.penalized])
        prior_rows = np.eye(directions.shape[1])[flat.shape[1] :]
        basis, triangle = np.linalg.qr(np.vstack([root_weights * (sample.features @ directions), prior_rows]))
        return cls(sample, directions @ np.linalg.inv(triangle), basis, sample.n_observations - flat.shape[1])

    def __call__(self, columns: Array) -> Adjusted:
        remainder = np.zeros((len(self.basis), columns.shape[1]))
        np.multiply(columns, self.root_weights[:, None], out=remainder[: len(columns)])
        overlap = self.basis.T @ remainder
        remainder -= self.basis @ overlap
        return Adjusted(overlap, remainder)

    def scan_differences(self, remainder: Array) -> Array:
        """W: each replicate scan's weighted difference from its sample's mean."""
        sample = self.sample
        scans = np.flatnonzero(sample.n_scans > 1)
        codes = pd.factorize(sample.replicates[scans])[0]
        root_weights = self.root_weights[scans, None]
        rows = remainder[scans] / root_weights
        return root_weights * (rows - weighted_means(rows, codes, sample.shared_weights[scans])[codes])

    @property
    def is_unseen(self) -> Array:
        """For each axis, whether no row has it, as none has a new level's effect."""
        return squared_norms(self.basis[: len(self.sample)].T) < ROUNDING

    @cached_property
    def root_weights(self) -> Array:
        return np.sqrt(self.sample.shared_weights)

    @cached_property
    def units(self) -> list[EqualUnits]:
        """In blocks of about a thousand rows, to spare memory."""
        by_size = rows_by_size(pd.factorize(self.sample.identity)[0])
        blocks = (rows[block] for rows in by_size for block in row_blocks(len(rows), 256 * rows.shape[1]))
        return [self._equal_units(rows) for rows in blocks]

    def _equal_units(self, rows: Array) -> EqualUnits:
        identity = np.eye(rows.shape[1])
        room = identity - self.basis[rows] @ self.basis[rows].swapaxes(1, 2)
        is_lone = np.linalg.eigvalsh(room)[:, 0] < 1e-9
        return EqualUnits(rows, np.where(is_lone[:, None, None], identity, room), is_lone)
