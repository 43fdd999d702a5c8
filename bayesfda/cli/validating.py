"""Validate a fit on rows with lab values, and show the figures."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesfda.assessment.validation import ClassValidation, Validation
from bayesfda.cli.labelled import Labelled
from bayesfda.cli.overlap import warn_of_overlap
from bayesfda.cli.terminal import naming, say, show_table
from bayesfda.messages import counted, listing, warn
from bayesfda.presentation.scores import acceptance_table, acceptance_verdicts, confusion_table, key_figures, size_of
from bayesfda.presentation.summaries import Entry, overview

BLUNDER_CHANCE = 1e-3  # that the model would put any row so far out


def validate(estimator: Any, rows: Labelled) -> Any:
    fit = estimator._fitted
    if hasattr(estimator, "classes_") or fit.family.censored:
        return estimator.validate(rows.X, rows.y)
    amounts = {fit.family.exposure_name: rows.exposure}
    return estimator.validate(rows.X, rows.y, **amounts, replicates=rows.replicates)


def validate_test_set(estimator: Any, rows: Labelled) -> Any:
    """With a warning of samples that were fitted, and of those unlike any that were."""
    with naming("In the test set"):
        validation = validate(estimator, rows)
    warn_of_overlap(estimator, rows)
    if estimator._fitted.design.curves and len(outside := rows.X.index[estimator.outliers(rows.X)["outside"]]):
        warn(f"{counted(len(outside), 'test row')} outside the calibration set: {listing(outside.unique())}.")
    return validation


def warn_of_blunders(cross_validation: Any, target: object) -> None:
    """One mistyped lab value can ruin a calibration, and its figures do not say which it is."""
    if not isinstance(cross_validation, Validation):
        return
    rows = cross_validation.predictions
    chance = 2 * np.minimum(rows["pit"], 1 - rows["pit"])
    far = rows[(chance < BLUNDER_CHANCE / len(rows)).to_numpy()].sort_values("log_density")
    if len(far):
        worst = far.iloc[0]
        warn(
            f"The {target} of {listing(far.index.unique())} is far from its held-out prediction: at worst "
            f"{worst['observed']:.4g} against {worst['predicted']:.4g}. Check it and its curve, or use --exclude."
        )


def show_all_targets(entries: Sequence[Entry]) -> None:
    if len({entry.target for entry in entries}) > 1:
        say("All targets")
        show_table(overview(entries))
        say()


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
