"""The classical estimate of ω, and several fits side by side."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pandas as pd

from bayesfda.arrays import Array, Matrix, squared_norms
from bayesfda.fitting.record import Fit
from bayesfda.fitting.weighting import SURVEY
from bayesfda.inference.form.projection import Projection
from bayesfda.inference.laplace.sandwich import slopes_by_sample
from bayesfda.results import lazy_xarray as xr
from bayesfda.results.omega import coefficient, over_t


def frequentist(fit: Fit, term: str | None) -> xr.Dataset:
    curve = fit.linear("frequentist()").curve(term)
    estimate = _estimate(fit, fit.design.omega_rows(curve))
    if errors := survey_errors(fit):
        estimate["se"] = errors[curve.name].copy()
    return over_t(curve, estimate).assign_attrs(term=curve.name)


def survey_errors(fit: Fit) -> dict[str, Array]:
    """By curve, the design-based se of the estimate of ω. Empty without survey weights."""
    if fit.training is None or fit.settings.weighting != SURVEY:
        return fit.findings.survey_errors
    return fit.remembered("survey errors", lambda: _survey_errors(fit))


def _survey_errors(fit: Fit) -> dict[str, Array]:
    """The estimate has the covariance H⁻¹JH⁻¹, for the penalized curvature H and J = Σ w²e²xxᵀ with residuals e."""
    form = fit.solution.form
    conditional = fit.plug_in.solve(form)
    sds = np.sqrt(conditional.variances[0])

    def whitened(rows: Matrix) -> tuple[Array, Array]:
        """Linear functions of θ in coordinates where H is I, and their estimates."""
        projection = Projection(form, rows)
        scores = projection.along(conditional.rungs).scores
        estimates = projection.flat @ form.flat_outcome + scores @ conditional.means[0]
        return np.hstack([projection.flat, conditional.rotated(scores) * sds]), estimates

    sample = fit.solution.working(fit.data("frequentist()").sample.loaded("frequentist()"))
    features, fitted = whitened(sample.features)
    weights = sample.shared_weights
    slopes = features * (weights * (sample.outcome - fitted))[:, None]
    root = slopes_by_sample(slopes, weights * squared_norms(features), sample.replicates)
    rows = {curve.name: whitened(fit.design.omega_rows(curve))[0] for curve in fit.design.curves}
    return {name: np.sqrt(squared_norms(each @ root.T)) for name, each in rows.items()}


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
