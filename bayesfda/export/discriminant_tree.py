"""A discriminant as the DataTree that ArviZ reads."""

from __future__ import annotations

import numpy as np

from bayesfda.arrays import Array
from bayesfda.export.arviz_tree import Variables, dataset_of_draws
from bayesfda.fitting.record import Fit
from bayesfda.inference.exact.classes.discriminant import Discriminant
from bayesfda.inputs.row_labels import observation_coords
from bayesfda.results import lazy_xarray as xr


def to_tree(fit: Fit, classes: Array) -> xr.DataTree:
    """The classes' functions, and the observed classes by their places.

    There is no log likelihood, since the draws are of regressions on indicators and not of the classes' probabilities.
    """
    assert isinstance(fit.posterior, Discriminant)
    theta = fit.posterior.joint_draws(fit.settings.draws, fit.settings.rng())
    variables: Variables = {"intercept": (("class",), theta[..., 0].copy())}
    coords = {"class": classes}
    for labels, values in fit.design.labelled(theta.reshape(-1, fit.design.size)):
        variables[labels.variable] = ("class", labels.dimension), values.reshape(*theta.shape[:2], -1)
        coords[labels.dimension] = np.array(labels.places)
    observed = xr.Dataset({"y": ("obs", fit.observed.outcome.astype(np.int64))}, observation_coords(fit.observed.index))
    return xr.DataTree.from_dict({"posterior": dataset_of_draws(variables, coords), "observed_data": observed})
