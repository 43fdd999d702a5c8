"""The classical estimate of ω, and several fits side by side."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pandas as pd

from bayesfda.arrays import Array, Matrix, squared_norms
from bayesfda.fitting.record import Fit
from bayesfda.inference.form.projection import Projection
from bayesfda.results import lazy_xarray as xr
from bayesfda.results.omega import coefficient, over_t


def frequentist(fit: Fit, term: str | None) -> xr.Dataset:
    curve = fit.linear("frequentist()").curve(term)
    return over_t(curve, _estimate(fit, fit.design.omega_rows(curve))).assign_attrs(term=curve.name)


def _estimate(fit: Fit, rows: Matrix) -> dict[str, Array]:
    """The penalized estimate and its sandwich standard error, with σ̂² = ‖y − ŷ‖²/(n − edf) unless σ is 1."""
    form = fit.solution.form
    conditional = fit.plug_in.solve(form)
    projection = Projection(form, rows)
    scores = projection.along(conditional.rungs).scores
    variance = squared_norms(projection.flat) + conditional.sampling_variance(scores)[:, 0]
    noise_variance = 1.0 if form.known_scale else conditional.squared_error[0] / conditional.residual_dof[0]
    return {
        "estimate": projection.flat @ form.flat_outcome + scores @ conditional.means[0],
        "se": np.sqrt(np.maximum(variance, 0) * noise_variance),
    }


def both_estimates(fit: Fit, term: str | None, prob: float) -> xr.Dataset:
    """The posterior's bands and the classical estimate, which is NaN for an ensemble or an update."""
    bands = coefficient(fit, term, prob)
    if fit.solution.ensemble or fit.update:
        return bands.assign(estimate=np.nan * bands["mean"], se=np.nan * bands["mean"])
    return bands.merge(frequentist(fit, term), compat="override")


def side_by_side(fits: Mapping[str, Fit], term: str | None, prob: float) -> xr.Dataset:
    if len({fit.curve(term).quadrature for fit in fits.values()}) > 1:
        raise ValueError("The fits use different quadratures, so their ω are in different units.")
    datasets = [both_estimates(fit, term, prob) for fit in fits.values()]
    joined = xr.concat([each.reset_coords("segment") for each in datasets], pd.Index(fits, name="model"), join="outer")
    return joined.set_coords("segment")
