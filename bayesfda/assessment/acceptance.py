"""The three tests that ISO 12099 makes of a calibration on an independent set: of bias, of slope and of SEP.

Scans of one sample share its lab value, so the degrees of freedom are those of the n samples.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from bayesfda.arrays import Array
from bayesfda.inputs import partitions

LEVEL = 0.05
ROUNDING = 1e-9


class Spread(NamedTuple):
    """An SD, and its degrees of freedom."""

    sd: float
    dof: float


class Limits(NamedTuple):
    """A figure, and the limits that it stays within 95% of the time if nothing is wrong."""

    value: float
    lower: float
    upper: float
    p_value: float


@dataclass(frozen=True)
class Predicted:
    """One entry a scan."""

    predicted: Array
    residuals: Array  # predicted − observed
    samples: Array  # a code shared by the scans of one sample

    @property
    def n_samples(self) -> int:
        return partitions.count(self.samples)

    def bias_test(self) -> Limits:
        """With one scan a sample, the limits are ± t(n − 1) · SEP/√n."""
        bias = self.residuals.mean()
        loadings = np.full(len(self.residuals), 1 / len(self.residuals))
        return self._t_test(bias, ideal=0, loadings=loadings, left=self.residuals - bias, dof=self.n_samples - 1)

    def slope_test(self) -> Limits:
        """Of observed on predicted. With one scan a sample, the limits are 1 ± t(n − 2) · s/√Σ(ŷ − mean ŷ)²."""
        centred = self.predicted - self.predicted.mean()
        loadings = centred / (centred @ centred)
        tilt = float(loadings @ self.residuals)
        left = self.residuals - self.residuals.mean() - tilt * centred
        return self._t_test(1 - tilt, ideal=1, loadings=loadings, left=left, dof=self.n_samples - 2)

    def sep_test(self, sep: float, expected: Spread) -> Limits:
        """One-sided: the limit is the calibration's error times √F(n − 1, its degrees of freedom)."""
        dof = self.n_samples - 1
        limit = expected.sd * np.sqrt(special.fdtri(dof, expected.dof, 1 - LEVEL))
        return Limits(sep, 0, limit, special.fdtrc(dof, expected.dof, np.divide(sep, expected.sd) ** 2))

    def repeatability(self) -> float:
        """The pooled SD of the predictions within samples. NaN if no sample has two scans that differ."""
        deviations = self.predicted - self._sample_means(self.predicted)[self.samples]
        if not np.abs(deviations).max() > ROUNDING * np.abs(self.predicted).max():
            return np.nan
        return float(np.sqrt(deviations @ deviations / (len(self.samples) - self.n_samples)))

    def _t_test(self, value: float, ideal: float, loadings: Array, left: Array, dof: int) -> Limits:
        """Of a figure that is off its ideal by Σ loading · residual. `left` is what it leaves of the residuals."""
        if dof < 1:
            return Limits(value, np.nan, np.nan, np.nan)
        sd = np.linalg.norm(self._sample_means(left)) / np.sqrt(dof)
        standard_error = sd * np.linalg.norm(np.bincount(self.samples, loadings))
        reach = special.stdtrit(dof, 1 - LEVEL / 2) * standard_error
        p_value = 2 * special.stdtr(dof, -abs(value - ideal) / standard_error)
        return Limits(value, ideal - reach, ideal + reach, p_value)

    def _sample_means(self, values: Array) -> Array:
        return np.bincount(self.samples, values) / np.bincount(self.samples)


def acceptance_tests(rows: Predicted, sep: float, expected: Spread) -> pd.DataFrame:
    """A row for each test. `passed` is missing where a test cannot be made."""
    with np.errstate(divide="ignore", invalid="ignore"):
        tests = {"bias": rows.bias_test(), "slope": rows.slope_test(), "sep": rows.sep_test(sep, expected)}
    table = pd.DataFrame(tests.values(), pd.Index(tests, name="test"), dtype=float)
    passed = (table["p_value"] >= LEVEL).astype("boolean")
    return table.assign(passed=passed.mask(table["p_value"].isna()))
