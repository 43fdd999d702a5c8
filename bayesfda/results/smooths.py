"""The smooth functions of covariates, with their bands."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from bayesfda.fitting.record import Fit
from bayesfda.inference.intervals import summarize
from bayesfda.results import lazy_xarray as xr
from bayesfda.results.dimensions import free_name


def smooth(fit: Fit, term: str | None, at: Any, prob: float) -> xr.Dataset:
    chosen = fit.design.smooth(term)
    x = chosen.grid if at is None else chosen.positions(_as_column(at))
    rows = fit.design.embedded(chosen.columns, chosen.shapes(x))
    bands = summarize(fit.posterior, rows, prob) | {"mean": rows @ fit.posterior.mean}
    along = free_name(chosen.column, bands)
    variables = {name: (along, values) for name, values in bands.items()}
    return xr.Dataset(variables, {along: chosen.as_given(x).copy()}, {"term": chosen.name, "prob": prob})


def smooths_by_term(fit: Fit) -> pd.DataFrame:
    """Every smooth on its own grid, led by the columns `term` and `at`."""
    tables = {each.name: smooth(fit, each.name, None, 0.95).to_dataframe() for each in fit.design.smooths}
    return pd.concat(tables, names=["term", "at"]).reset_index()


def _as_column(at: Any) -> pd.Series:
    if np.ndim(at) > 1 or not np.size(at):
        raise ValueError(f"at must be one value or a list of some, but has shape {np.shape(at)}.")
    return pd.Series(at if np.ndim(at) else [at])
