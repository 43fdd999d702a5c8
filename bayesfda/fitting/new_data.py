"""Read new rows through a fit, with what imputation leaves uncertain about each."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.chunks import map_chunks
from bayesfda.fitting.record import Findings, Fit
from bayesfda.fitting.rows import log_exposure, trials_of
from bayesfda.fitting.sensitivity import slopes_for_inputs
from bayesfda.inference.posterior import Rows
from bayesfda.inputs.outcome import amounts_per_row
from bayesfda.inputs.table import Table
from bayesfda.options import Option
from bayesfda.terms.design import TermValues

INPUT_DRAWS = 200


@dataclass(frozen=True)
class NewData:
    fit: Fit
    index: pd.Index
    values: TermValues
    offset: Array
    noise: Array
    trials: Array | None = None

    @classmethod
    def read(cls, fit: Fit, table: Table, exposure: Any = None, sample_weight: Any = None) -> Self:
        if fit.observed.exposed and exposure is None:
            raise ValueError(
                f"The model was fitted with an exposure, so give {Option.EXPOSURE} here too; 1 gives a rate."
            )
        noise = np.full(len(table), fit.solution.typical_noise)
        if sample_weight is not None:
            if fit.family.frequency_weights:
                raise ValueError(
                    f"sample_weight does not apply to predicting the {fit.family.name} family, "
                    "whose weights are frequencies and scale no σ."
                )
            noise = fit.solution.unit_noise / amounts_per_row(sample_weight, table, "sample_weight")
        values = fit.design.read(table)
        offset = log_exposure(exposure, table, fit.family) + fit.design.offset(values)
        return cls(fit, table.index, values, offset, noise, trials_of(exposure, table, fit.family))

    @classmethod
    def map_rows(
        cls, compute: Callable[[Self], Array], fit: Fit, table: Table, exposure: Any = None, sample_weight: Any = None
    ) -> Array:
        """An array with one entry a row. The chunks of a Dask array are read and answered on its workers."""
        if not table.is_lazy:
            return compute(cls.read(fit, table, exposure, sample_weight))
        # The workers get the one answer that they need, and not the training data.
        portable = replace(fit, training=None, findings=Findings(own_noise_share=own_noise_share(fit)))
        header = replace(table, data=None, index=table.index[:0])
        given = {fit.family.exposure_name: exposure, "sample_weight": sample_weight}
        amounts = [None if each is None else amounts_per_row(each, table, name) for name, each in given.items()]

        def on_chunk(values: Array, index: pd.Index, *amounts: Array | None) -> Array:
            return compute(cls.read(portable, replace(header, data=values, index=index), *amounts))

        def arguments(rows: slice) -> tuple[Any, ...]:
            return table.index[rows], *(None if each is None else each[rows] for each in amounts)

        return map_chunks(on_chunk, table.data, arguments, np.concatenate)

    def __len__(self) -> int:
        return len(self.index)

    @property
    def level_noise(self) -> Array | float:
        """What the effects of new levels add to each row's variance, in units of σ²."""
        variances = self.fit.level_noise
        return sum(
            term.is_new_level(self.values[term]) * term.loadings(self.values[term]) ** 2 * variances[term.name]
            for term in self.fit.design.with_levels
        )

    @property
    def variance(self) -> Array:
        """Of each outcome about its predictor."""
        return self.fit.posterior.noise_sd**2 * (self.noise + self.level_noise)

    def rows(self, block: slice | Array = slice(None)) -> Rows:
        values = self.values.take(block)
        return Rows(
            features=self.fit.design.features(values),
            noise=self.noise[block] * own_noise_share(self.fit),
            offset=self.offset[block],
            input_variance=_input_variance(self.fit, values),
            trials=None if self.trials is None else self.trials[block],
        )


def own_noise_share(fit: Fit) -> float:
    """σ² has absorbed the imputation error of the training curves. This share of it is the outcome's own noise."""

    def share() -> float:
        training = fit.data("Imputation")
        if training.uneven:
            return training.uneven.own_noise_share(fit.design, training.sample, fit.solution)
        noise_variance = fit.posterior.noise_sd**2 * fit.solution.typical_noise
        absorbed = _input_variance(fit, training.kept).mean() / noise_variance
        return 1.0 if np.isnan(absorbed) else max(1 - float(absorbed), 0.1)

    if fit.findings.own_noise_share is not None:
        return fit.findings.own_noise_share
    imputes = any(term.has_uncertain_inputs for term in fit.design.terms)
    return fit.remembered("own noise share", share) if imputes else 1.0


def _input_variance(fit: Fit, values: TermValues) -> Array:
    def draw() -> Array:
        return slopes_for_inputs(fit.posterior, INPUT_DRAWS)

    return fit.design.input_variance(values, lambda: fit.remembered("draws for imputed inputs", draw))
