"""The figures that chemometricians report, cross-validated or on a test set."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.assessment.held_out import held_out, score_rows, widening
from bayesfda.assessment.units import units_of
from bayesfda.fitted import Fit
from bayesfda.inputs.table import Table
from bayesfda.messages import counted, listing
from bayesfda.posterior.base import Scores
from bayesfda.results.new_data import NewData


@dataclass(frozen=True, repr=False)
class Validation:
    """How well held-out rows were predicted. An error is predicted − observed.

    Attributes:
        rmse: The root mean squared error.
        bias: The mean error.
        sep: The standard error of prediction: the SD of the errors about their mean.
        slope: Of observed regressed on predicted; 1 is ideal.
        rpd: The SD of the outcomes divided by `sep`.
        r2: 1 − Σ error² / Σ (observed − mean)².
        coverage: The share of outcomes inside their 95% prediction interval.
        held_out: What was held out.
        predictions: For each row: observed, predicted, residual (observed − predicted), pit and log_density.
    """

    rmse: float
    bias: float
    sep: float
    slope: float
    rpd: float
    r2: float
    coverage: float
    held_out: str
    predictions: pd.DataFrame

    @classmethod
    def of(cls, scores: Scores, outcome: Array, index: pd.Index, held_out: str) -> Self:
        if len(outcome) < 2:
            raise ValueError("Validation needs at least two rows.")
        errors = scores.mean - outcome
        covariance, sep = np.cov(scores.mean, outcome), errors.std(ddof=1)
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = (
                covariance[0, 1] / covariance[0, 0],
                outcome.std(ddof=1) / sep,
                1 - np.mean(errors**2) / outcome.var(),
            )
        figures = np.sqrt(np.mean(errors**2)), errors.mean(), sep, *ratios, np.mean(np.abs(scores.pit - 0.5) <= 0.475)
        rmse, bias, sep, slope, rpd, r2, coverage = map(float, figures)
        columns = {"observed": outcome, "predicted": scores.mean, "residual": -errors}
        rows = pd.DataFrame(columns | {"pit": scores.pit, "log_density": scores.log_density}, index=index)
        return cls(rmse, bias, sep, slope, rpd, r2, coverage, held_out, rows)

    @property
    def figures(self) -> pd.Series:
        """The numbers, by name."""
        return pd.Series({name: value for name, value in vars(self).items() if isinstance(value, float)})

    def __repr__(self) -> str:
        figures = self.figures.to_string(float_format="{:.4g}".format)
        return f"{counted(len(self.predictions), 'row')}, holding out {self.held_out}\n{figures}"


def cross_validate(fit: Fit, groups: Any) -> Validation:
    result = held_out(fit, units_of(fit, groups))
    return Validation.of(result.scores, fit.observed.outcome, fit.observed.index, str(result.units))


def score_test_set(fit: Fit, X: Any, y: Any, exposure: Any = None) -> tuple[Scores, Array, pd.Index]:
    table = Table.of(X)
    outcome = fit.family.encode(y, table)
    if (missing := np.isnan(outcome)).any():
        raise ValueError(f"The test outcomes are missing (NaN) in rows {listing(table.index[missing])}.")
    fit.family.check(outcome, table.index)
    return score_rows(fit, NewData.read(fit, table, exposure).rows(), outcome, widening(fit)), outcome, table.index
