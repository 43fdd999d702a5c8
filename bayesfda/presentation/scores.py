"""Held-out scores in words and tables, for the report and the terminal alike."""

import numpy as np
import pandas as pd

from bayesfda.answers.estimator import FittedEstimator
from bayesfda.assessment.validation import Validation

COMPARED = {
    "elpd": "log density",
    "elpd_diff": "difference",
    "dse": "its SE",
    "loo_rmse": "RMSE",
    "test_rmse": "RMSE",
    "edf": "edf",
}


def key_figures(estimator: FittedEstimator, validation: Validation) -> dict[str, str]:
    """The figures that matter for this kind of outcome, by name."""
    if hasattr(estimator, "classes_"):
        from sklearn.metrics import roc_auc_score

        rows = validation.predictions
        weights = rows.get("weight")
        return {
            "Accuracy": f"{np.average((rows['predicted'] > 0.5) == rows['observed'], weights=weights):.1%}",
            "AUC": f"{roc_auc_score(rows['observed'], rows['predicted'], sample_weight=weights):.3f}",
            "Brier score": f"{validation.rmse**2:.3f}",
            "Log loss": f"{-np.average(rows['log_density'], weights=weights):.3f}",
        }
    return {
        "RMSE": f"{validation.rmse:.4g}",
        "R²": f"{validation.r2:.3f}",
        "Bias": f"{validation.bias:.2g}",
        "SEP": f"{validation.sep:.4g}",
        "RPD": f"{validation.rpd:.2f}",
        "95% coverage": f"{validation.coverage:.1%}",
    }


def ranking(comparison: pd.DataFrame) -> pd.DataFrame:
    """The table of `compare` as text, in the columns that most readers need."""
    columns = {
        title: comparison[name].map(("{:.4g}" if title == "RMSE" else "{:z.1f}").format)
        for name, title in COMPARED.items()
        if name in comparison
    }
    return pd.DataFrame(columns).rename_axis("model").reset_index()
