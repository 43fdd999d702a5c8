"""How the expected outcome μ follows from the linear predictor η."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from bayesfda.arrays import Array

LARGEST_LOG_MEAN = 40.0  # NumPy draws no Poisson count much beyond e^43


class Link(NamedTuple):
    label: str  # what η is, with {} for the outcome's name
    predictor: Callable[[Array], Array]  # η from μ
    mean: Callable[[Array], Array]  # μ from η
    slope: Callable[[Array], Array]  # dμ/dη


def _same(values: Array) -> Array:
    return values


def _exp(predictor: Array) -> Array:
    return np.exp(np.minimum(predictor, LARGEST_LOG_MEAN))


def _logistic_density(predictor: Array) -> Array:
    return special.expit(predictor) * special.expit(-predictor)


LINKS = {
    "identity": Link("{}", _same, _same, np.ones_like),
    "log": Link("log {}", np.log, _exp, _exp),
    "logit": Link("log odds", special.logit, special.expit, _logistic_density),
}
