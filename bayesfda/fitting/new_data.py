"""Read new rows through a fit, with what imputation leaves uncertain about each."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.chunks import map_chunks
from bayesfda.fitting.record import Fit, log_exposure
from bayesfda.inference.posterior import Rows
from bayesfda.inputs.layout import TermValues
from bayesfda.inputs.outcome import amounts_per_row
from bayesfda.inputs.table import Table

DOUBT_DRAWS = 200


@dataclass(frozen=True)
class NewData:
    fit: Fit
    index: pd.Index
    values: TermValues
    offset: Array
    noise: Array

    @classmethod
    def read(cls, fit: Fit, table: Table, exposure: Any = None, sample_weight: Any = None) -> Self:
        if fit.observed.exposed and exposure is None:
            raise ValueError("The model was fitted with an exposure, so give exposure= here too; 1 gives a rate.")
        noise = np.full(len(table), fit.solution.typical_noise)
        if sample_weight is not None:
            if fit.family.frequency_weights:
                raise ValueError("sample_weight does not apply to predicting counts or classes, which have no σ.")
            noise = fit.solution.unit_noise / amounts_per_row(sample_weight, table, "sample_weight")
        return cls(fit, table.index, fit.layout.read(table), log_exposure(exposure, table, fit.family), noise)

    @classmethod
    def answer(
        cls, question: Callable[[Self], Array], fit: Fit, table: Table, exposure: Any = None, sample_weight: Any = None
    ) -> Array:
        """An array with one entry a row. The chunks of a Dask array are read and answered on its workers."""
        if not table.is_lazy:
            return question(cls.read(fit, table, exposure, sample_weight))
        own_noise_share(fit)  # the workers get the answer, and not the training data
        portable = replace(fit, training=None)
        header = replace(table, data=None, index=table.index[:0])
        given = {"exposure": exposure, "sample_weight": sample_weight}
        amounts = [None if each is None else amounts_per_row(each, table, name) for name, each in given.items()]

        def on_chunk(values: Array, index: pd.Index, *amounts: Array | None) -> Array:
            return question(cls.read(portable, replace(header, data=values, index=index), *amounts))

        def arguments(rows: slice) -> tuple[Any, ...]:
            return table.index[rows], *(None if each is None else each[rows] for each in amounts)

        return map_chunks(on_chunk, table.data, arguments, np.concatenate)

    def __len__(self) -> int:
        return len(self.index)

    @property
    def variance(self) -> Array:
        """Of each outcome about its predictor: the noise, and the effects of any new levels."""
        groups = zip(self.fit.design.groups, self.values.groups, self.fit.level_noise.values(), strict=True)
        noise = self.noise + sum((levels >= group.n_levels) * variance for group, levels, variance in groups)
        return self.fit.posterior.noise_sd**2 * noise

    def rows(self, block: slice = slice(None)) -> Rows:
        values = self.values.take(block)
        doubt = _doubt(self.fit, [curves.observed for curves in values.curves], len(values.covariates))
        return Rows(
            self.fit.design.features(values), self.noise[block] * own_noise_share(self.fit), self.offset[block], doubt
        )


def own_noise_share(fit: Fit) -> float:
    """σ² has absorbed the imputation error of the training curves. This share of it is the outcome's own noise."""

    def share() -> float:
        observed = fit.data("Imputation").observed
        size = max(len(curves) for curves in observed if curves is not None)
        absorbed = _doubt(fit, list(observed), size).mean() / (fit.posterior.noise_sd**2 * fit.solution.typical_noise)
        return 1.0 if np.isnan(absorbed) else max(1 - float(absorbed), 0.1)

    return fit.remembered("own noise share", share) if any(reader.imputes for reader in fit.layout.curves) else 1.0


def _doubt(fit: Fit, observed: list[Any], size: int) -> Array:
    """E (δ · coef)² for each row, where δ is its imputation error and coef follows the posterior."""
    doubt = np.zeros(size)
    for reader, term, curves in zip(fit.layout.curves, fit.design.curves, observed, strict=True):
        if reader.imputes and len(incomplete := np.flatnonzero(np.isnan(curves).any(axis=1))):
            coef = term.basis.coef(doubt_draws(fit)[:, term.columns])
            for row in incomplete:
                doubt[row] += np.sum((reader.deviations(curves[row]) @ coef.T) ** 2) / len(coef)
    return doubt


def doubt_draws(fit: Fit) -> Array:
    return fit.remembered("doubt draws", lambda: fit.posterior.draws(DOUBT_DRAWS, np.random.default_rng(0)).theta)
