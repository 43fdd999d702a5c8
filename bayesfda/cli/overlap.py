"""Which rows of a test set, or of an update, a model has been fitted to already."""

from typing import Any

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.assessment.outliers import are_fitted_rows, have_fitted_curves
from bayesfda.assessment.validation import Validation
from bayesfda.cli.labelled import Labelled
from bayesfda.inputs.replicates import LEAST_IDS, NEARLY_NONE
from bayesfda.inputs.table import Table
from bayesfda.io.tables.references import samples_named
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


def warn_of_parted_scans(validation: Any) -> None:
    """Scans with ids and lab values of their own are not found to be replicates, and so vouch for each other."""
    if not isinstance(validation, Validation):
        return
    y = validation.predictions["observed"]
    by_sample = y.groupby(samples_named(y.index).to_numpy())
    are_scans = by_sample.var().count() >= LEAST_IDS and by_sample.var().mean() < NEARLY_NONE * y.var()
    if are_scans and validation.n_samples - by_sample.ngroups >= LEAST_IDS:
        scans = y.index[by_sample.transform("size") > 1].sort_values()
        warn(
            f"Ids such as {listing(scans[:2])} look like scans of one sample, but are held out apart, so the error may "
            "be too low. If they are, name each row's sample in a column, and give it as --replicates."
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
    samples = samples_named(fitted_ids)
    fitted = set(zip(fitted_ids, outcome, strict=True))
    is_known = np.array([pair in fitted for pair in zip(ids, rows.values, strict=True)])

    by_sample = set(zip(samples, outcome, strict=True))
    if len(by_sample) == samples.nunique() and not fit.family.integer_valued:  # the ids do number a sample's scans
        is_known |= [pair in by_sample for pair in zip(samples_named(ids), rows.values, strict=True)]
    return is_known
