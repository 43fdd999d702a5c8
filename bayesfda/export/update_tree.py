"""An updated fit as the DataTree that ArviZ reads."""

from __future__ import annotations

from bayesfda.export.arviz_tree import dataset_of_draws, named, parameters_of
from bayesfda.fitting.record import Fit
from bayesfda.inputs.row_labels import observation_coords
from bayesfda.results import lazy_xarray as xr
from bayesfda.results.prediction import posterior_draws


def to_tree(fit: Fit) -> xr.DataTree:
    """The posterior and the reference values. Its prior was the old posterior, and its λs were that one's."""
    variables, coords = parameters_of(fit, posterior_draws(fit))
    penalties = fit.solution.form.penalties
    for penalty in penalties:
        variables.pop(named("log_lambda", penalty.name, penalties), None)
    if fit.solution.ensemble:  # an average slope has none
        del variables["intercept"]
    observed = xr.Dataset({"y": ("obs", fit.observed.outcome.copy())}, observation_coords(fit.observed.index))
    return xr.DataTree.from_dict({"posterior": dataset_of_draws(variables, coords), "observed_data": observed})
