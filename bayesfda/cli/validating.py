"""Validate a fit on rows with lab values, and show the figures."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.assessment.outliers import calibration_set
from bayesfda.assessment.validation import ClassValidation, Validation
from bayesfda.cli.terminal import naming, say, show_table
from bayesfda.inputs.follow_up import FollowUp
from bayesfda.messages import counted, listing, warn
from bayesfda.presentation.scores import acceptance_table, acceptance_verdicts, confusion_table, key_figures, size_of


@dataclass(frozen=True)
class Labelled:
    """Rows with the lab values of one target."""

    X: pd.DataFrame
    y: Any  # a Series, or for survival a `FollowUp`
    exposure: Any = None  # or a binomial's trials
    replicates: pd.Series | bool | None = None

    @property
    def values(self) -> pd.Series:
        return self.y.times if isinstance(self.y, FollowUp) else self.y


def validate(estimator: Any, rows: Labelled) -> Any:
    fit = estimator._fitted
    if hasattr(estimator, "classes_") or fit.family.censored:
        return estimator.validate(rows.X, rows.y)
    amounts = {fit.family.exposure_name: rows.exposure}
    return estimator.validate(rows.X, rows.y, **amounts, replicates=rows.replicates)


def validate_test_set(estimator: Any, rows: Labelled, references: pd.DataFrame | None = None) -> Any:
    """With a warning of samples that were fitted, and of those unlike any that were."""
    with naming("In the test set"):
        validation = validate(estimator, rows)
    warn_of_overlap(estimator, rows, references)
    if estimator._fitted.design.curves and len(outside := rows.X.index[estimator.outliers(rows.X)["outside"]]):
        warn(f"{counted(len(outside), 'test row')} outside the calibration set: {listing(outside.unique())}.")
    return validation


def warn_of_overlap(estimator: Any, rows: Labelled, references: pd.DataFrame | None = None) -> None:
    """A calibration sample is known by its id together with its lab value, or by its curves.

    An updated model does not know its curves again, so its `references` are compared directly.
    """
    is_known = _have_known_ids(estimator, rows) | _have_known_curves(estimator, rows.X)
    if references is not None:
        is_known |= _digests(rows.X).isin(_digests(references)).to_numpy()
    is_known &= pd.notna(rows.values).to_numpy()
    if len(ids := rows.X.index[is_known].unique()):
        warn(
            f"The test set has {counted(len(ids), 'sample')} that the model was fitted to, so its figures are too "
            f"good: {listing(ids)}."
        )


def show_test(name: str, validation: Any) -> None:
    show(f"Error of {name} on the test set, of {size_of(validation)}", validation)


def show(heading: str, validation: Any) -> None:
    say(heading)
    show_table(pd.DataFrame([key_figures(validation)]))
    say()
    if isinstance(validation, ClassValidation):
        show_table(confusion_table(validation))
        say()
    if isinstance(validation, Validation) and (tests := validation.tests) is not None:
        show_table(acceptance_table(tests))
        for verdict in acceptance_verdicts(validation):
            say(verdict)
        say()


def _digests(X: pd.DataFrame) -> pd.Series:
    return pd.util.hash_pandas_object(X, index=False)


def _have_known_ids(estimator: Any, rows: Labelled) -> Array:
    """Ids that are only counts start afresh in each file, so an id alone says little, and with a class no more."""
    fit = estimator._fitted
    observed = fit.observed
    ids = rows.X.index.astype(str)
    if ids.name == "row" or (fit.family.integer_valued and ids.str.isdecimal().all()):
        return np.zeros(len(rows.X), bool)
    outcome = np.abs(observed.outcome) if fit.family.censored else observed.outcome
    if hasattr(estimator, "classes_"):
        outcome = estimator.classes_[outcome.astype(int)]
    fitted = set(zip(map(str, observed.index), outcome, strict=True))
    return np.array([pair in fitted for pair in zip(ids, rows.values, strict=True)])


def _have_known_curves(estimator: Any, X: pd.DataFrame) -> Array:
    """The test of outliers knows a training curve again, and gives it the very figures that it had."""
    fit = estimator._fitted
    is_known = np.full(len(X), bool(fit.design.curves))
    for name in fit.design.curve_names:
        judged = calibration_set(fit, fit.design.curve_index(fit.design.named_curves(name)[0].name)).judged
        if judged is None:
            return np.zeros(len(X), bool)
        distances = estimator.outliers(X, name)["spectral_residual"]
        is_known &= distances.isin(judged.spectral_residual).to_numpy()
    return is_known
