"""Build the estimator of a saved model."""

from os import PathLike
from typing import Any

from bayesfda.estimators.classifier import FunctionalClassifier
from bayesfda.estimators.regressor import FunctionalRegressor
from bayesfda.estimators.survival import FunctionalSurvival
from bayesfda.export.saved import files

ESTIMATORS = {"regressor": FunctionalRegressor, "classifier": FunctionalClassifier, "survival": FunctionalSurvival}


def load(path: str | PathLike[str]) -> Any:
    """Open a file that `save` wrote. It is read as data: nothing in it is run.

    Raises:
        ValueError: The file is damaged, is not a saved model, or comes from a newer release.
        OSError: The file cannot be opened.
    """
    saved = files.read(path)
    estimator = ESTIMATORS[saved.kind](**saved.options)
    estimator._fit = saved.fit
    estimator.n_features_in_ = saved.n_columns
    if saved.column_names is not None:
        estimator.feature_names_in_ = saved.column_names
    return estimator
