"""How an outcome depends on the linear predictor η."""

from copy import deepcopy
from typing import Any

import numpy as np

from bayesfda.families.base import Family
from bayesfda.families.bounded import Beta, Gamma
from bayesfda.families.continuous import Gaussian, LogNormal, StudentT
from bayesfda.families.counts import Binomial, NegativeBinomial, Poisson
from bayesfda.families.discrete import Bernoulli
from bayesfda.families.links import LINKS
from bayesfda.families.ordinal import Ordinal
from bayesfda.families.survival import ProportionalHazards
from bayesfda.messages import listing

__all__ = [
    "FAMILIES",
    "Bernoulli",
    "Beta",
    "Binomial",
    "Family",
    "Gamma",
    "Gaussian",
    "LogNormal",
    "NegativeBinomial",
    "Ordinal",
    "Poisson",
    "ProportionalHazards",
    "StudentT",
]

FAMILIES = {
    family.name: family
    for family in (Gaussian(), LogNormal(), StudentT(), Poisson(), NegativeBinomial(), Binomial(), Gamma(), Beta())
}


def as_family(family: Any) -> Family:
    """From the option `family`: a name, or an instance."""
    if isinstance(family, str) and family in FAMILIES:
        return FAMILIES[family]
    if not isinstance(family, Family):
        raise ValueError(f"family must be one of {listing(FAMILIES, 20)}, or a Family object, not {family!r}.")
    if not hasattr(family, "name") or getattr(family, "link", None) not in LINKS:
        raise ValueError(f"{type(family).__name__} needs a name, and one of the links {listing(LINKS)}.")
    if not (family.frequency_weights or family.has_sigma):
        raise ValueError(f"{type(family).__name__} has no σ for a weight to scale, so it needs frequency_weights.")
    _check_link(family)
    return deepcopy(family)  # so that later changes to it leave the fit alone


def _check_link(family: Family) -> None:
    """Predictions and the steps of fitting take the mean from the link."""
    predictor = np.array([0.3, 0.7])
    mean = family.in_scipy(predictor, dict.fromkeys(family.parameter_names, 3.0) | {"trials": 1}).mean()
    if np.isfinite(mean).all() and not np.allclose(mean, LINKS[family.link].mean(predictor)):
        raise ValueError(
            f"The mean of {type(family).__name__}'s distribution is not what its {family.link} link gives. "
            "Write the distribution in terms of that mean."
        )
