"""Tables of covariate and group effects, with 95% intervals."""

import numpy as np
import pandas as pd

from bayesfda.fitted import Fit
from bayesfda.results.intervals import summarize


def fixed_effects(fit: Fit) -> pd.DataFrame:
    return _table(fit, np.arange(fit.design.fixed.stop), pd.Index(fit.design.effects, name="effect"))


def group_effects(fit: Fit) -> pd.DataFrame:
    labels = [(reader.name, level) for reader in fit.layout.groups for level in reader.levels]
    columns = [column for group in fit.design.groups for column in range(group.columns.start, group.columns.stop - 1)]
    return _table(fit, np.array(columns, dtype=int), pd.MultiIndex.from_tuples(labels, names=["group", "level"]))


def _table(fit: Fit, columns: np.ndarray, index: pd.Index) -> pd.DataFrame:
    if not len(columns):
        return pd.DataFrame(index=index, columns=["mean", "sd", "lower", "upper"], dtype=float)
    rows = (columns[:, None] == np.arange(fit.design.size)).astype(float)
    return pd.DataFrame(summarize(fit.posterior, rows, 0.95) | {"mean": fit.posterior.mean[columns]}, index=index)
