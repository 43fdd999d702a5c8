"""One self-contained HTML page about a fit."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from bayesfda.answers.estimator import FittedEstimator
from bayesfda.assessment.scored import TEST_SET
from bayesfda.families.categorical import Categorical
from bayesfda.fitting.record import Fit
from bayesfda.inputs.row_labels import same_labels
from bayesfda.inputs.table import Table
from bayesfda.models.classical import Ridge
from bayesfda.presentation.page import as_text, write_page
from bayesfda.presentation.scores import AnyValidation, flexible_verdict, ranking, standings
from bayesfda.presentation.summaries import Entry, overview

THIS_MODEL = "this model"
MOST_ROWS = 10  # of a table that could be as long as the data


def write_report(
    estimator: FittedEstimator,
    X: Any,
    path: str | PathLike[str],
    *,
    test: AnyValidation | None = None,
    side_by_side: Mapping[str, AnyValidation] | None = None,
    alternatives: Mapping[str, FittedEstimator] | None = None,
    groups: Any = None,
    title: str | None = None,
    notes: Sequence[str] = (),
) -> None:
    """Write one HTML file that shows the curves, ω and its regions, λ, the held-out checks, outliers and a comparison.

    Args:
        estimator: A fitted or loaded estimator.
        X: The table that it was fitted on, or updated with.
        path: The file to write. An existing one is replaced only once the new one is complete.
        test: The result of `validate(X, y)` on a test set, which then gets a section of its own.
        side_by_side: Results of `validate` by name, to show together, as before and after an update.
        alternatives: Other fits to the same rows, by name, to rank it against and to draw beside its ω.
        groups: What to hold out together, as in `loo`.
        title: The page's heading. By default it names the outcome.
        notes: Remarks to show at the top.
    """
    if isinstance(X, str | PathLike):
        raise TypeError("Give the table that was fitted before the path: write_report(fit, X, path).")
    fit = estimator._fitted
    others = dict(alternatives or {})
    if THIS_MODEL in others:
        raise ValueError(f"{THIS_MODEL!r} is the report's name for the fit itself. Give the alternative another.")
    if test is not None and getattr(test, "held_out", None) != TEST_SET:
        raise ValueError("test must be the result of validate(X, y) on a test set.")
    fits = {THIS_MODEL: estimator} | others
    rows = _fitted_rows(estimator, X)
    validation = estimator.validate(groups=groups)
    comparison = standings(fits, groups) if others else None
    classes = getattr(estimator, "order_", None)
    outcome = fit.observed.outcome if classes is None else classes.astype(str)[fit.observed.outcome.astype(int)]
    outcome = np.abs(outcome) if fit.family.censored else outcome
    outliers = estimator.outliers(rows) if fit.design.curves else None
    entries = [Entry(fit.observed.name, name, each) for name, each in (side_by_side or {}).items()]
    is_discriminant = isinstance(fit.family, Categorical)
    write_page(
        "report.html.jinja",
        path,
        title=title or f"Predicting {fit.observed.name} from curves",
        notes=notes,
        estimator=estimator,
        family=fit.family,
        classes=classes,
        X=rows,
        outcome=outcome,
        curve_names=[term.name for term in fit.design.curves],
        curves=[] if is_discriminant else [_curve(estimator, term.name, fits) for term in fit.design.curves],
        is_discriminant=is_discriminant,
        functions=_functions(estimator) if is_discriminant else [],
        regressions=list(_by_class(estimator).values()) if is_discriminant else [estimator],
        smooths=[term.name for term in fit.design.smooths],
        contrasts=_contrasts(fit),
        validation=validation,
        test=test,
        side_by_side=side_by_side,
        overview=overview(entries).drop(columns="target") if entries else None,
        outside=None if outliers is None else _outside(outliers),
        comparison=comparison,
        ranking=None if comparison is None else ranking(comparison),
        verdict="" if comparison is None else flexible_verdict(comparison, fits),
        is_updated=fit.update is not None,
        is_ensemble=fit.solution.ensemble is not None,
    )


def _fitted_rows(estimator: FittedEstimator, X: Any) -> Any:
    """X without the rows that had no outcome or no weight."""
    table = Table.of(X)
    observed = estimator._fitted.observed
    if not same_labels(table.index, observed.given_index):
        raise ValueError(f"X must be the table that was fitted, with its {len(observed.given_index):,} rows in order.")
    return X.iloc[observed.kept] if isinstance(X, pd.DataFrame) else table.take(observed.kept).data


def _curve(estimator: FittedEstimator, name: str, fits: Mapping[str, FittedEstimator]) -> dict[str, Any]:
    fit = estimator._fitted
    penalty = next((each for each in fit.solution.form.penalties if each.name == name), None)
    return {
        "name": name,
        "model": repr(fit.curve(name).model),
        "regions": _regions(estimator.regions(name)),
        "fits": {
            label: each for label, each in fits.items() if each is estimator or _is_rival(each._fitted, fit, name)
        },
        "n_rungs": len(penalty.blocks) if penalty else 0,
        "is_ridge": isinstance(fit.curve(name).model, Ridge),
    }


def _by_class(classifier: Any) -> dict[Any, FittedEstimator]:
    """A discriminant's functions. Of two classes, the first's mirrors the second's."""
    classes = classifier.classes_
    return {label: classifier.discriminant(label) for label in (classes if len(classes) > 2 else classes[1:])}


def _functions(classifier: Any) -> list[dict[str, Any]]:
    """A discriminant's, for each class and curve."""
    return [
        {"label": label, "name": curve.name, "estimator": function, "regions": _regions(function.regions(curve.name))}
        for label, function in _by_class(classifier).items()
        for curve in classifier._fitted.design.curves
    ]


def _contrasts(fit: Fit) -> list[dict[str, Any]]:
    """Each level of a curve against the first."""
    splits = filter(None, map(fit.design.split, fit.design.curve_names))
    return [
        {"term": split.name, "level": level, "baseline": split.levels[0]}
        for split in splits
        for level in split.levels[1:]
    ]


def _regions(regions: pd.DataFrame) -> pd.DataFrame:
    ends = regions[["start", "stop"]].map("{:g}".format)
    sizes = regions[["effect", "lower", "upper"]].map("{:.4g}".format)
    signs = regions["sign"].map({1: "+", -1: "−"})
    probability = regions["probability"].map(lambda value: "> 0.999" if value > 0.999 else f"{value:.3f}")
    return pd.concat([ends, signs, sizes, probability], axis=1)


def _is_rival(other: Fit, fit: Fit, name: str) -> bool:
    """Whether it estimates this curve's ω in the same units, and in another way."""
    if isinstance(other.family, Categorical):
        return False
    if (
        name not in [curve.name for curve in other.design.curves]
        or other.curve(name).quadrature != fit.curve(name).quadrature
    ):
        return False
    own, theirs = ((repr(each.curve(name).model), each.settings.smoothing) for each in (fit, other))
    return own != theirs or len(fit.design.curves) == 1


def _outside(outliers: pd.DataFrame) -> pd.DataFrame:
    distances = outliers.loc[outliers["outside"].to_numpy(), ["leverage", "spectral_residual"]]
    farthest = distances.iloc[np.argsort(-distances.max(axis=1).to_numpy())[:MOST_ROWS]]
    return as_text(farthest.rename(columns={"spectral_residual": "spectral residual"}))
