"""Held-out scores in the form that ArviZ compares."""

from dataclasses import dataclass

import numpy as np
import xarray as xr
from arviz_stats import ELPDDataLOO

from bayesfda.assessment.held_out import HeldOut, score_rows
from bayesfda.fitted import Fit
from bayesfda.posterior.base import Scores
from bayesfda.results.prediction import observation_coords


@dataclass(kw_only=True, repr=False)
class Elpd(ELPDDataLOO):
    """ArviZ's leave-one-out result, which also says what was held out and gives the RMSE."""

    held_out: str = ""
    rmse: float = np.nan

    def _header(self) -> str:
        return f"{self.n_data_points:,} rows, holding out {self.held_out}. RMSE {self.rmse:.4g}."


def from_held_out(fit: Fit, result: HeldOut) -> Elpd:
    description = str(result.units) + (f", with {result.n_refits} refits" if result.n_refits else "")
    coords = observation_coords(fit.observed.index)
    return from_scores(fit, result.scores, fit.observed.outcome, description, fitted_density(fit), coords)


def fitted_density(fit: Fit) -> float:
    """Σ log p(y_i | y). Its excess over the held-out sum is ArviZ's effective number of parameters."""

    def total() -> float:
        rows = fit.solution.rows(fit.data("The in-sample density").sample)
        return float(score_rows(fit, rows, fit.observed.outcome).log_density.sum())

    return fit.remembered("fitted density", total)


def from_scores(
    fit: Fit, scores: Scores, outcome: np.ndarray, held_out: str, fitted: float = np.nan, coords: dict | None = None
) -> Elpd:
    pointwise = scores.log_density
    return Elpd(
        elpd=float(pointwise.sum()),
        se=float(np.sqrt(len(pointwise) * pointwise.var(ddof=1))) if len(pointwise) > 1 else np.nan,
        p=fitted - float(pointwise.sum()),
        n_samples=fit.settings.draws,
        n_data_points=len(pointwise),
        scale="log",
        warning=False,
        good_k=None,  # type: ignore[arg-type]
        elpd_i=xr.DataArray(pointwise.copy(), dims="obs", coords=coords),
        held_out=held_out,
        rmse=float(np.sqrt(np.mean((outcome - scores.mean) ** 2))),
    )
