"""Held-out scores in the form that ArviZ compares."""

from dataclasses import dataclass, replace

import numpy as np
import xarray as xr
from arviz_stats import ELPDDataLOO

from bayesfda.assessment.concordance import concordance_of
from bayesfda.assessment.held_out import HeldOut
from bayesfda.assessment.in_sample import fitted_density
from bayesfda.assessment.scored import Scored
from bayesfda.fitting.record import Fit
from bayesfda.inputs.row_labels import observation_coords


@dataclass(kw_only=True, repr=False)
class Elpd(ELPDDataLOO):
    """ArviZ's leave-one-out result, which also says what was held out and gives the RMSE."""

    held_out: str = ""
    rmse: float = np.nan  # for classes, the root of the Brier score; censored times have none
    accuracy: float | None = None  # of a classifier
    concordance: float | None = None  # of a survival model

    def __str__(self) -> str:
        """ArviZ's table, under a heading of our own: its first paragraph counts draws, which an exact fit lacks."""
        figure = f"RMSE {self.rmse:.4g}"
        if self.accuracy is not None:
            figure = f"Accuracy {self.accuracy:.1%}"
        if self.concordance is not None:
            figure = f"Concordance {self.concordance:.3f}"
        table = super().__str__().partition("\n\n")[-1]
        return f"{self.n_data_points:,} rows, holding out {self.held_out}. {figure}.\n\n{table}"


def from_held_out(fit: Fit, result: HeldOut) -> Elpd:
    refits = f", with {result.n_refits} refits" if result.n_refits else ""
    elpd = from_scored(fit, Scored.of_training(fit, result), fitted_density(fit))
    return replace(elpd, held_out=elpd.held_out + refits)


def from_scored(fit: Fit, scored: Scored, fitted: float = np.nan) -> Elpd:
    pointwise = scored.log_density
    elpd = Elpd(
        elpd=float(pointwise.sum()),
        se=scored.standard_error(scored.scores.log_density),
        p=fitted - float(pointwise.sum()),
        n_samples=fit.settings.draws,
        n_data_points=len(pointwise),
        scale="log",
        warning=False,
        good_k=None,  # type: ignore[arg-type]
        elpd_i=xr.DataArray(pointwise, dims="obs", coords=observation_coords(scored.index)),
        held_out=scored.held_out,
        rmse=scored.rmse,
        accuracy=scored.accuracy,
    )
    return replace(elpd, rmse=np.nan, concordance=concordance_of(scored)) if fit.family.censored else elpd
