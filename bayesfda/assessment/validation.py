"""The figures that chemometricians report, cross-validated or on a test set."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesfda.assessment.held_out import held_out
from bayesfda.assessment.scored import Scored
from bayesfda.assessment.units import units_of
from bayesfda.fitting.record import Fit
from bayesfda.messages import counted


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
        predictions: For each row: observed, predicted, residual (observed − predicted), pit and log_density;
            and its weight, where weights are frequencies.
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
    def of(cls, scored: Scored) -> Self:
        scores = scored.scores
        outcome = scored.outcome
        if len(outcome) < 2:
            raise ValueError("Validation needs at least two rows.")
        weights = np.ones(len(outcome)) if scored.frequencies is None else scored.frequencies
        errors = scores.mean - outcome
        bias, mean_square = np.average([errors, errors**2], axis=1, weights=weights)
        covariance = np.cov([scores.mean, outcome, errors], aweights=weights, ddof=0)
        count = max(weights.sum(), len(outcome))
        with np.errstate(divide="ignore", invalid="ignore"):
            figures = {
                "rmse": np.sqrt(mean_square),
                "bias": bias,
                "sep": np.sqrt(covariance[2, 2] * count / (count - 1)),
                "slope": covariance[0, 1] / covariance[0, 0],
                "rpd": np.sqrt(covariance[1, 1] / covariance[2, 2]),
                "r2": 1 - mean_square / covariance[1, 1],
                "coverage": np.average(np.abs(scores.pit - 0.5) <= 0.475, weights=weights),
            }
        columns = {"observed": outcome, "predicted": scores.mean, "residual": -errors}
        columns |= {"pit": scores.pit, "log_density": scores.log_density}
        columns |= {} if scored.frequencies is None else {"weight": weights}
        predictions = pd.DataFrame(columns, index=scored.index)
        return cls(
            **{name: float(each) for name, each in figures.items()}, held_out=scored.held_out, predictions=predictions
        )

    @property
    def figures(self) -> pd.Series:
        """The numbers, by name."""
        return pd.Series({name: value for name, value in vars(self).items() if isinstance(value, float)})

    def __repr__(self) -> str:
        figures = self.figures.to_string(float_format="{:.4g}".format)
        return f"{counted(len(self.predictions), 'row')}, holding out {self.held_out}\n{figures}"


def cross_validate(fit: Fit, groups: Any) -> Validation:
    return Validation.of(Scored.of_training(fit, held_out(fit, units_of(fit, groups))))
