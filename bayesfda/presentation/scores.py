"""Held-out scores in words and tables, for the report and the terminal alike."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesfda.answers.estimator import FittedEstimator
from bayesfda.assessment.comparison import Contest
from bayesfda.assessment.scored import TEST_SET
from bayesfda.assessment.survival import SurvivalValidation
from bayesfda.assessment.validation import ClassValidation, Validation
from bayesfda.messages import counted

type AnyValidation = Validation | ClassValidation | SurvivalValidation

TEST_NAMES = {"bias": "Bias", "slope": "Slope", "sep": "SEP"}
ENOUGH_SAMPLES = 20


class Column(NamedTuple):
    title: str
    format: str = "{:z.1f}"


COMPARED = {
    "elpd": Column("log density"),
    "elpd_diff": Column("difference"),
    "dse": Column("its SE"),
    "loo_rmse": Column("RMSE", "{:.4g}"),
    "test_rmse": Column("RMSE", "{:.4g}"),
    "accuracy": Column("accuracy", "{:.1%}"),
    "concordance": Column("concordance", "{:.3f}"),
    "edf": Column("edf"),
}


def key_figures(validation: AnyValidation) -> dict[str, str]:
    """The figures that matter for this kind of outcome, by name."""
    if isinstance(validation, ClassValidation):
        return {
            "Accuracy": f"{validation.accuracy:.1%}",
            "Balanced accuracy": f"{validation.balanced_accuracy:.1%}",
            "AUC": f"{validation.auc:.3f}",
            "Brier score": f"{validation.brier:.3f}",
            "Log loss": f"{validation.log_loss:z.3f}",
        }
    if isinstance(validation, SurvivalValidation):
        return {
            "Concordance": f"{validation.concordance:.3f}",
            "Log score": f"{validation.log_score:.3f}",
            "Events ÷ expected": f"{validation.event_ratio:.2f}",
        }
    figures = {
        "RMSE": f"{validation.rmse:.4g}",
        "R²": f"{validation.r2:.3f}",
        "Bias": f"{validation.bias:.2g}",
        "Slope": f"{validation.slope:.3f}",
        "SEP" if validation.held_out == TEST_SET else "SECV": f"{validation.sep:.4g}",
        "RPD": f"{validation.rpd:.2f}",
        "95% coverage": f"{validation.coverage:.1%}",
    }
    if validation.held_out != TEST_SET and np.isfinite(validation.sec):
        figures["SEC"] = f"{validation.sec:.4g}"
    if np.isfinite(validation.repeatability):
        figures["Repeatability"] = f"{validation.repeatability:.3g}"
    return figures


def size_of(validation: AnyValidation) -> str:
    n_rows = len(validation.predictions)
    if isinstance(validation, Validation) and validation.n_samples < n_rows:
        return f"{counted(validation.n_samples, 'sample')} in {counted(n_rows, 'row')}"
    return counted(n_rows, "row")


def acceptance_table(tests: pd.DataFrame) -> pd.DataFrame:
    """The `tests` of a validation as text."""
    numbers = tests[["value", "lower", "upper"]].map(lambda number: "" if np.isnan(number) else f"{number:.4g}")
    p_values = tests["p_value"].map(lambda p: "" if np.isnan(p) else "< 0.001" if p < 0.001 else f"{p:.3f}")
    results = tests["passed"].map({True: "passed", False: "FAILED"}).fillna("not made")
    table = numbers.rename(columns={"lower": "lower limit", "upper": "upper limit"}).assign(p=p_values, result=results)
    return table.rename(index=TEST_NAMES).rename_axis("ISO 12099 test").reset_index()


def acceptance_verdicts(validation: Validation) -> list[str]:
    """What the tests mean, in sentences."""
    tests = validation.tests
    if tests is None:
        return []
    meanings = {
        "bias": f"Predictions are too {'high' if validation.bias > 0 else 'low'} on average.",
        "slope": f"Predictions vary {'less' if validation.slope > 1 else 'more'} than their lab values warrant.",
        "sep": f"Errors scatter more than in the calibration, whose SECV is {validation.secv:.4g}.",
    }
    verdicts = [meanings[name] for name in tests.index[~tests["passed"].fillna(True)]]
    if np.isnan(validation.secv):
        verdicts.append("The model has no cross-validated error to test SEP against.")
    if validation.n_samples < ENOUGH_SAMPLES:
        verdicts.append(f"With under {ENOUGH_SAMPLES} samples, these tests can miss a large fault.")
    return verdicts


def standings(fits: Mapping[str, FittedEstimator], groups: Any = None, test: Sequence[Any] = ()) -> pd.DataFrame:
    """The columns of `compare` that are shown."""
    records = {name: each._fitted for name, each in fits.items()}
    contest = Contest.on_test_set(records, *test) if test else Contest.cross_validated(records, groups)
    return contest.standings()


def ranking(comparison: pd.DataFrame) -> pd.DataFrame:
    """The table of `compare` as text, in the columns that most readers need."""
    if "accuracy" in comparison:
        comparison = comparison.drop(columns=["loo_rmse", "test_rmse"], errors="ignore")
    shown = {name: column for name, column in COMPARED.items() if name in comparison}
    columns = {column.title: comparison[name].map(column.format.format) for name, column in shown.items()}
    return pd.DataFrame(columns).rename_axis("model").reset_index()


def flexible_verdict(comparison: pd.DataFrame, fits: Mapping[str, FittedEstimator]) -> str:
    """In plain words, whether `Flexible` beats the best linear model. Empty unless both kinds were compared."""
    from bayesfda.assessment.relevance import LEAST_GAIN, STANDARD_ERRORS  # `predict` is spared the import

    is_flexible = np.array([fits[name]._fitted.solution.ensemble is not None for name in comparison.index])
    if is_flexible.all() or not is_flexible.any():
        return ""
    flexible = comparison[is_flexible].iloc[0]
    linear = comparison[~is_flexible].iloc[0]
    rmse = "loo_rmse" if "loo_rmse" in comparison else "test_rmse"
    is_clear = flexible["elpd"] - linear["elpd"] > max(STANDARD_ERRORS * linear["dse"], LEAST_GAIN)
    errors = f"its RMSE is {flexible[rmse]:.4g}, against {linear[rmse]:.4g} for {linear.name}"
    if is_clear and flexible[rmse] < linear[rmse]:
        return f"Flexible predicts clearly better than every linear model: {errors}. Use it if prediction is the aim."
    return f"Flexible does not predict clearly better than the best linear model: {errors}."


def confusion_table(validation: ClassValidation) -> pd.DataFrame:
    """The confusion matrix as text, led by the observed class."""
    counts = validation.confusion.map("{:.6g}".format).rename(index=str, columns=str)
    return counts.rename_axis("observed ↓ predicted →").reset_index(allow_duplicates=True)
