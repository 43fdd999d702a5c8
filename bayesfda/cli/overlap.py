"""Which rows of a test set, or of an update, a model has been fitted to already."""

from typing import Any

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.assessment.outliers import are_fitted_rows, have_fitted_curves
from bayesfda.cli.labelled import Labelled
from bayesfda.inputs.scan_names import samples_of_scans
from bayesfda.inputs.table import Table
from bayesfda.messages import counted, listing, warn


def warn_of_overlap(estimator: Any, rows: Labelled) -> None:
    """A fitted sample is known by its id together with its lab value, or by its curves."""
    is_known = _have_known_ids(estimator, rows) | have_fitted_curves(estimator._fitted, Table.of(rows.X))
    is_known &= pd.notna(rows.values).to_numpy()
    if len(ids := rows.X.index[is_known].unique()):
        warn(
            f"The test set has {counted(len(ids), 'sample')} that the model was fitted to, so its figures are too "
            f"good: {listing(ids)}."
        )


def refuse_reused(estimator: Any, rows: Labelled) -> None:
    """A fitted sample may be a reference only if it was scanned again, or has a new lab value."""
    fit = estimator._fitted
    is_reused = are_fitted_rows(fit, Table.of(rows.X), rows.values.to_numpy())
    if len(ids := rows.X.index[is_reused].unique()):
        advice = "Update the original model with all the references, or leave" if fit.update else "Leave"
        raise ValueError(
            f"The model already holds the very scans and lab values of {listing(ids)}, which would count twice. "
            f"{advice} these out with --exclude."
        )


def _have_known_ids(estimator: Any, rows: Labelled) -> Array:
    """Ids that are only counts start afresh in each file, so an id alone says little, and with a class no more."""
    fit = estimator._fitted
    observed = fit.observed
    ids = rows.X.index.astype(str)
    if ids.name == "row" or (fit.family.integer_valued and ids.str.isdecimal().all()):
        return np.zeros(len(rows.X), bool)
    outcome = np.abs(observed.outcome) if fit.family.censored else observed.outcome
    if hasattr(estimator, "classes_"):
        outcome = estimator.order_[outcome.astype(int)]
    fitted_ids = pd.Index(map(str, observed.index))
    samples = samples_of_scans(fitted_ids)
    fitted = set(zip(fitted_ids, outcome, strict=True))
    is_known = np.array([pair in fitted for pair in zip(ids, rows.values, strict=True)])

    by_sample = set(zip(samples, outcome, strict=True))
    if len(by_sample) == samples.nunique() and not fit.family.integer_valued:  # the ids do number a sample's scans
        is_known |= [pair in by_sample for pair in zip(samples_of_scans(ids), rows.values, strict=True)]
    return is_known
