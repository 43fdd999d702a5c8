"""How an outcome depends on the linear predictor η. A new family is a subclass and an entry in FAMILIES."""

from bayesfda.families.base import Family, LogNormal
from bayesfda.families.discrete import Bernoulli, NegativeBinomial, Poisson
from bayesfda.families.student import StudentT

__all__ = ["FAMILIES", "Bernoulli", "Family", "LogNormal", "NegativeBinomial", "Poisson", "StudentT"]

FAMILIES = {family.name: family for family in (Family(), LogNormal(), StudentT(), Poisson(), NegativeBinomial())}
