"""One answer for each level of a `Curve(by=…)`, joined along the levels. Any other curve has just its own."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import pandas as pd

from bayesfda.fitting.record import Fit
from bayesfda.results import lazy_xarray as xr
from bayesfda.results.dimensions import free_name


def with_dimension(fit: Fit, term: str | None, answer: Callable[[str | None], xr.Dataset]) -> xr.Dataset:
    split = fit.design.split(term)
    if split is None:
        return answer(term)
    answers = [answer(curve.name) for curve in split.curves]
    along = free_name(split.column, answers[0].variables)
    levels = xr.DataArray(np.array(split.levels), dims=along, name=along)
    return xr.concat(answers, levels, coords="minimal", compat="override").assign_attrs(term=split.name)


def with_column(fit: Fit, term: str | None, answer: Callable[[str | None], pd.DataFrame]) -> pd.DataFrame:
    split = fit.design.split(term)
    if split is None:
        return answer(term)
    answers = [answer(curve.name) for curve in split.curves]
    column = free_name(split.column, answers[0].columns)
    return pd.concat(answers, keys=split.levels, names=[column]).reset_index(column).reset_index(drop=True)


def as_rows(fit: Fit, term: str | None, answer: Callable[[str | None], pd.Series]) -> pd.Series | pd.DataFrame:
    """A DataFrame with a row for each level, or else the one Series."""
    split = fit.design.split(term)
    if split is None:
        return answer(term)
    return pd.DataFrame([answer(curve.name) for curve in split.curves], pd.Index(split.levels, name=split.column))
