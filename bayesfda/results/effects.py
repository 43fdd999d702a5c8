"""Tables of covariate and group effects, with 95% intervals, and the weight that each row got."""

import numpy as np
import pandas as pd
from scipy import sparse

from bayesfda.arrays import Matrix
from bayesfda.fitting.record import Fit
from bayesfda.inference.intervals import summarize

OUTLYING = 0.1  # a row weight below this is named in the summary


def fixed_effects(fit: Fit) -> pd.DataFrame:
    rows = np.eye(fit.design.fixed.stop, fit.design.size)
    table = _table(fit, rows, pd.Index(fit.design.effects, name="effect"))
    return table.iloc[1:] if fit.solution.ensemble else table  # an ensemble has no one intercept


def group_effects(fit: Fit) -> pd.DataFrame:
    labels = []
    rows = [sparse.csr_array((0, fit.design.size))]
    for term in fit.design.with_levels:
        labels += [(term.name, level) for level in term.labels(is_only_curve=False).places]
        rows.append(fit.design.embedded(term.columns, term.effect(sparse.eye_array(term.size, format="csc")).T))
    return _table(fit, sparse.vstack(rows, format="csr"), pd.MultiIndex.from_tuples(labels, names=["group", "level"]))


def row_weights(fit: Fit) -> pd.Series:
    """(ν + 1)/(ν + r²), where r is a row's residual over its scale. Only the Student-t family discounts rows."""
    reweighting = None if not fit.family.scale_mixture else fit.solution.reweighting
    return pd.Series(reweighting.factor[reweighting.places] if reweighting else 1.0, fit.observed.index, name="weight")


def _table(fit: Fit, rows: Matrix, index: pd.Index) -> pd.DataFrame:
    if not rows.shape[0]:
        return pd.DataFrame(index=index, columns=["mean", "sd", "lower", "upper"], dtype=float)
    return pd.DataFrame(summarize(fit.posterior, rows, 0.95) | {"mean": rows @ fit.posterior.mean}, index=index)
