"""The figures that chemometricians report of a regression or a classifier, cross-validated or on a test set."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.assessment.acceptance import Predicted, Spread, acceptance_tests
from bayesfda.assessment.held_out import held_out
from bayesfda.assessment.in_sample import fitted_error
from bayesfda.assessment.scored import TEST_SET, Scored, effective_size, sample_codes
from bayesfda.assessment.units import units_of
from bayesfda.fitting.record import Fit
from bayesfda.inference.exact.classes.probabilities import brier_scores, probabilities_of
from bayesfda.messages import counted


class Figures:
    held_out: str
    predictions: pd.DataFrame

    @property
    def figures(self) -> pd.Series:
        """The numbers, by name."""
        return pd.Series({name: value for name, value in vars(self).items() if isinstance(value, float)})

    def __repr__(self) -> str:
        figures = self.figures.dropna().to_string(float_format="{:.4g}".format)
        return f"{counted(len(self.predictions), 'row')}, holding out {self.held_out}\n{figures}"


@dataclass(frozen=True, repr=False)
class Validation(Figures):
    """How well held-out rows were predicted. A residual is predicted − observed.

    Attributes:
        rmse: The root mean squared residual.
        bias: The mean residual, which is positive where predictions are too high.
        sep: The standard error of prediction: the SD of the residuals about their mean.
        slope: Of observed regressed on predicted; 1 is ideal.
        rpd: The SD of the outcomes divided by `sep`.
        r2: 1 − Σ residual² / Σ (observed − mean)².
        coverage: The share of outcomes inside their 95% prediction interval.
        repeatability: The pooled SD of the predictions within samples. NaN without replicate scans.
        n_samples: How many samples the rows are scans of.
        held_out: What was held out.
        predictions: For each row: observed, predicted, residual, pit and log_density; and its weight, where weights
            are frequencies.
    """

    rmse: float
    bias: float
    sep: float
    slope: float
    rpd: float
    r2: float
    coverage: float
    repeatability: float
    n_samples: int
    held_out: str
    predictions: pd.DataFrame
    _scored: Scored

    @classmethod
    def of(cls, scored: Scored) -> Self:
        scores = scored.scores
        outcome = scored.outcome
        if len(outcome) < 2:
            raise ValueError("Validation needs at least two rows.")
        weights = np.ones(len(outcome)) if scored.frequencies is None else scored.frequencies
        residuals = scores.mean - outcome
        bias, mean_square = np.average([residuals, residuals**2], axis=1, weights=weights)
        covariance = np.cov([scores.mean, outcome, residuals], aweights=weights, ddof=0)
        rows = _predicted(scored)
        with np.errstate(divide="ignore", invalid="ignore"):
            figures = {
                "rmse": np.sqrt(mean_square),
                "bias": bias,
                "sep": np.sqrt(covariance[2, 2] * scored.size / (scored.size - 1)),
                "slope": covariance[0, 1] / covariance[0, 0],
                "rpd": np.sqrt(covariance[1, 1] / covariance[2, 2]),
                "r2": 1 - mean_square / covariance[1, 1],
                "coverage": np.average(np.abs(scores.pit - 0.5) <= 0.475, weights=weights),
                "repeatability": rows.repeatability(),
            }
        numbers = {name: float(each) for name, each in figures.items()}
        return cls(
            **numbers, n_samples=rows.n_samples, held_out=scored.held_out, predictions=_rows(scored), _scored=scored
        )

    @property
    def figures(self) -> pd.Series:
        """The numbers, by name."""
        return pd.concat([super().figures, pd.Series({"sec": self.sec})])

    @property
    def sec(self) -> float:
        """The standard error of calibration: √(Σ (fitted − observed)² / (n − edf)) over the n training samples."""
        fit = self._scored.fit
        observed = fit.observed
        mean_square = fitted_error(fit)
        size = effective_size(sample_codes(observed), observed.frequencies)
        dof = size - fit.posterior.edf
        return np.nan if mean_square is None or dof < 1 else float(np.sqrt(mean_square * size / dof))

    @property
    def secv(self) -> float:
        """The standard error of cross-validation: the `sep` of `validate()`, which the SEP test compares with."""
        return _expected_spread(self._scored.fit).sd

    @property
    def tests(self) -> pd.DataFrame | None:
        """The tests of `bias`, `slope` and `sep` on a test set, at the 5% level.

        Each has its `value`, the limits `lower` and `upper`, a `p_value`, and whether it `passed`. It is None
        for a cross-validation, and for counts, whose errors grow with their mean.
        """
        if self.held_out != TEST_SET or self._scored.fit.family.integer_valued:
            return None
        return acceptance_tests(_predicted(self._scored), self.sep, _expected_spread(self._scored.fit))

    def __repr__(self) -> str:
        tests = self.tests
        shown = "" if tests is None else f"\n\n{tests.to_string(float_format='{:.4g}'.format)}"
        return super().__repr__() + shown


def _predicted(scored: Scored) -> Predicted:
    return Predicted(scored.scores.mean, scored.scores.mean - scored.outcome, scored.samples)


def _expected_spread(fit: Fit) -> Spread:
    """What SEP should be. SEC would be too small, since it leaves out the error of the fitted coefficients."""
    try:
        scored = held_out_rows(fit, None)
        return Spread(Validation.of(scored).sep, scored.size - 1)
    except ValueError:  # too few rows to refit, too many to load, or a file without held-out scores
        return Spread(np.nan, np.nan)


@dataclass(frozen=True, repr=False)
class ClassValidation(Figures):
    """How well the classes of held-out rows were predicted. Rows count by their weights.

    Attributes:
        accuracy: The share of rows whose own class was the most probable.
        balanced_accuracy: The mean of that share over the classes that occur.
        auc: The area under the ROC curve of each such class against the rest, averaged.
        log_loss: The mean of −log p(own class).
        brier: The mean of Σ (p − indicator)² over the classes; for two classes, half of that.
        confusion: How many rows of each observed class were given each predicted class.
        probabilities: Each row's probability of each class.
        held_out: What was held out.
        predictions: For each row: the observed and the predicted class, the latter's probability, and log_density.
            With two classes, the columns of `Validation`: observed is 0 or 1, and predicted is the probability of 1.
    """

    accuracy: float
    balanced_accuracy: float
    auc: float
    log_loss: float
    brier: float
    confusion: pd.DataFrame
    probabilities: pd.DataFrame
    held_out: str
    predictions: pd.DataFrame

    @classmethod
    def of(cls, scored: Scored, classes: Array) -> Self:
        probabilities = probabilities_of(scored.scores)
        observed = scored.outcome.astype(int)
        weights = np.ones(len(observed), int) if scored.frequencies is None else scored.frequencies
        confusion = np.zeros((len(classes), len(classes)), weights.dtype)
        np.add.at(confusion, (observed, probabilities.argmax(axis=1)), weights)
        occurring = np.unique(observed)
        return cls(
            accuracy=float(confusion.trace() / confusion.sum()),
            balanced_accuracy=float(np.mean(confusion.diagonal()[occurring] / confusion[occurring].sum(axis=1))),
            auc=_mean_auc(probabilities, observed, weights),
            log_loss=-float(np.average(scored.scores.log_density, weights=weights)),
            brier=float(np.average(brier_scores(probabilities, observed), weights=weights)),
            confusion=pd.DataFrame(confusion, pd.Index(classes, name="observed"), pd.Index(classes, name="predicted")),
            probabilities=pd.DataFrame(probabilities, scored.index, classes),
            held_out=scored.held_out,
            predictions=_rows(scored) if len(classes) == 2 else _class_rows(scored, probabilities, classes),
        )

    @property
    def rmse(self) -> float:
        """The root of the Brier score, which is what `loo` and `compare` call a classifier's RMSE."""
        return float(np.sqrt(self.brier))

    def __repr__(self) -> str:
        return f"{super().__repr__()}\n\n{self.confusion.to_string()}"


def _rows(scored: Scored) -> pd.DataFrame:
    scores = scored.scores
    columns = {"observed": scored.outcome, "predicted": scores.mean, "residual": scores.mean - scored.outcome}
    return _table(scored, columns | {"pit": scores.pit})


def _class_rows(scored: Scored, probabilities: Array, classes: Array) -> pd.DataFrame:
    columns = {
        "observed": classes[scored.outcome.astype(int)],
        "predicted": classes[probabilities.argmax(axis=1)],
        "probability": probabilities.max(axis=1),
    }
    return _table(scored, columns)


def _table(scored: Scored, columns: dict[str, Array]) -> pd.DataFrame:
    weights = {} if scored.frequencies is None else {"weight": scored.frequencies}
    return pd.DataFrame(columns | {"log_density": scored.scores.log_density} | weights, index=scored.index)


def _mean_auc(probabilities: Array, observed: Array, weights: Array) -> float:
    """NaN where the rows have one class between them."""
    from sklearn.metrics import roc_auc_score  # slow to import

    occurring = np.unique(observed)
    if len(occurring) < 2:
        return np.nan
    areas = [roc_auc_score(observed == each, probabilities[:, each], sample_weight=weights) for each in occurring]
    return float(np.mean(areas))


def asks_for_test_set(X: Any, y: Any, groups: Any, beside_y: Any = None) -> bool:
    """Whether the arguments of `validate` do. `beside_y` is any exposure, trials or events."""
    if X is None and y is None and beside_y is None:
        return False
    if X is None or y is None or groups is not None:
        raise ValueError("Give both X and y for a test set, or neither (and optionally groups) to cross-validate.")
    return True


def held_out_rows(fit: Fit, groups: Any) -> Scored:
    return Scored.of_training(fit, held_out(fit, units_of(fit, groups)))
