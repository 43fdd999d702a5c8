"""An ensemble as the DataTree that ArviZ reads."""

from __future__ import annotations

from bayesfda.export.arviz_tree import dataset_of_draws, parameters_of
from bayesfda.fitting.record import Fit
from bayesfda.inputs.row_labels import observation_coords
from bayesfda.messages import warn
from bayesfda.results import ensemble_draws
from bayesfda.results import lazy_xarray as xr
from bayesfda.results.prediction import check_size, posterior_draws


def to_tree(fit: Fit) -> xr.DataTree:
    """Its `omega` is the average slope. It has no one prior, and so no groups for that."""
    rows = observation_coords(fit.observed.index)
    datasets = {
        "posterior": dataset_of_draws(*parameters_of(fit, posterior_draws(fit))),
        "observed_data": xr.Dataset({"y": ("obs", fit.observed.outcome.copy())}, rows),
    }
    if fit.training:
        check_size(fit, len(fit.observed.outcome))
        fitted = fit.solution.rows(fit.training.sample.loaded("to_arviz()"))
        outcomes = ensemble_draws.of_fitted_rows(fit, fitted)
        datasets["posterior_predictive"] = dataset_of_draws({"y": (("obs",), outcomes)}, rows)
        warn("log_likelihood is left out: the members were weighed with y, so PSIS would be wrong. Use fit.loo().")
    return xr.DataTree.from_dict(datasets)
