"""Save a fitted estimator as netCDF, without its training curves, and open it again."""

import json
from contextlib import suppress
from copy import copy
from dataclasses import replace
from importlib.metadata import version
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from bayesfda.assessment import held_out, outliers
from bayesfda.assessment.units import units_of
from bayesfda.estimators.base import FunctionalEstimator
from bayesfda.export.records import VECTORS, Encoded, decode, encode
from bayesfda.fitting import new_data
from bayesfda.fitting.record import Fit
from bayesfda.io.atomic import write_files
from bayesfda.results import smoothing

FORMAT = "bayesfda model"
FORMAT_VERSION = 1


def save(estimator: Any, path: str | PathLike[str]) -> None:
    """Write a fitted estimator to `path`. An existing file is replaced only once the new one is complete."""
    # HDF5 writes to memory, because it takes the whole process down when a write to disk fails.
    write_files({Path(path): _as_dataset(estimator).to_netcdf(engine="h5netcdf")})


def load(path: str | PathLike[str]) -> Any:
    """Open a file that `save` wrote. It is read as data: nothing in it is run.

    Raises:
        ValueError: The file is damaged, is not a saved model, or comes from a newer release.
        OSError: The file cannot be opened.
    """
    refusal = f"Cannot load {Path(path).name!r}:"
    with Path(path).open("rb") as file:
        try:
            with xr.open_dataset(file, engine="h5netcdf", decode_cf=False, phony_dims="sort") as stored:
                if fault := _fault(stored.attrs):
                    raise _Unsuitable(fault)
                return _from_dataset(stored)
        except _Unsuitable as error:
            raise ValueError(f"{refusal} {error}") from None
        except Exception as error:  # damage can surface as any kind of error
            raise ValueError(f"{refusal} it is truncated, damaged, or not a saved bayesfda model.") from error


class _Unsuitable(Exception):
    """The file is sound netCDF, but not for this release."""


def _fault(attributes: dict[Any, Any]) -> str | None:
    if str(attributes.get("format")) != FORMAT:
        return "it is a netCDF file, but not a saved bayesfda model."
    if attributes["format_version"] > FORMAT_VERSION:
        return (
            f"it has the newer format {attributes['format_version']}, from bayesfda {attributes['bayesfda_version']}. "
            f"This release reads up to format {FORMAT_VERSION}, so upgrade bayesfda."
        )
    return None


def _as_dataset(estimator: Any) -> xr.Dataset:
    fit = estimator._fitted
    if fit.training:
        _remember_what_needs_training(fit)
    options, settings = copy(estimator), replace(fit.settings, priors=_as_text(fit.settings.priors))
    options.priors = _as_text(options.priors)
    if not isinstance(options.random_state, Integral | None):
        options.random_state = fit.settings.seed  # what the generator gave
    learned = {name: value for name, value in vars(estimator).items() if name.endswith("_")}
    encoded = encode((options, replace(fit, settings=settings, training=None), learned))

    vectors = {"nodes": np.frombuffer(json.dumps(encoded.nodes).encode(), np.uint8), **encoded.vectors}
    checked = {"fletcher32": True, "_FillValue": None}
    return xr.Dataset(
        {name: (f"n_{name}", vector, {}, checked | {"zlib": name != "floats"}) for name, vector in vectors.items()},
        attrs={"format": FORMAT, "format_version": FORMAT_VERSION, "bayesfda_version": version("bayesfda")},
    )


def _as_text(priors: dict[str, Any] | None) -> dict[str, str] | None:
    """A PyMC distribution is code. The posterior has all that it needs of them, and a refit refuses text."""
    return priors and {name: each if isinstance(each, str) else _formula(each) for name, each in priors.items()}


def _formula(distribution: Any) -> str:
    from bayesfda.inference.hierarchy.toolkit import str_for_dist

    return str_for_dist(distribution).split("~")[-1].strip()


def _from_dataset(stored: xr.Dataset) -> FunctionalEstimator:
    nodes = json.loads(stored["nodes"].to_numpy().tobytes())
    estimator, fit, learned = decode(Encoded(nodes, {name: stored[name].to_numpy() for name in VECTORS}))
    if not isinstance(estimator, FunctionalEstimator) or not isinstance(fit, Fit):
        raise TypeError("The file holds no fitted estimator.")
    estimator.__dict__.update(learned, _fit=fit)
    return estimator


def _remember_what_needs_training(fit: Fit) -> None:
    """Ask now every question that needs the training data, so that the answers go into the file in `fit.memory`."""
    from bayesfda.assessment.elpd import fitted_density  # ArviZ is slow to import, and loading does not need it

    fitted_density(fit)
    new_data.own_noise_share(fit)
    for index in range(len(fit.design.curves)):
        outliers.calibration_set(fit, index)
    for penalty in fit.solution.form.penalties:
        with suppress(ValueError):  # the LOO criterion cannot load a very large Dask array
            smoothing.criteria(fit, penalty.name)
    units = units_of(fit)
    with suppress(ValueError):  # a model too small to cross-validate still predicts
        held_out.widening(fit)
        held_out.held_out(fit, units)
        held_out.held_out(fit, units.in_folds(fit.observed.outcome))  # to compare with a model that needs folds
