"""Whether new rows lie inside the set of curves that a fit was calibrated on."""

import numpy as np
import pandas as pd

from bayesfda.assessment.outliers import CalibrationSet
from bayesfda.fitted import Fit
from bayesfda.inputs.table import Table


def calibration_set(fit: Fit, index: int) -> CalibrationSet:
    return fit.remembered(f"calibration {index}", lambda: CalibrationSet.learn(fit.data("outliers()").curves[index]))


def outliers(fit: Fit, table: Table, term: str | None) -> pd.DataFrame:
    indices = range(len(fit.layout.curves)) if term is None and fit.layout.curves else [fit.layout.curve_index(term)]
    checks = [calibration_set(fit, index).check(fit.layout.read_curves(table, index).values) for index in indices]
    return pd.DataFrame({name: np.max([check[name] for check in checks], axis=0) for name in checks[0]}, table.index)
