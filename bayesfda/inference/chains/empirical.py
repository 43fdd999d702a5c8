"""Marginals that are known through posterior draws. Arrays have shape (draws, rows)."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special

from bayesfda.arrays import Array
from bayesfda.families import Family, Gaussian, Ordinal
from bayesfda.families.likelihood import Parameters
from bayesfda.families.links import LINKS
from bayesfda.inference.exact.classes.probabilities import ClassProbabilities
from bayesfda.inference.quantiles import Search, newton_quantiles

TOLERANCE = 1e-4  # of the probability beyond a quantile


@dataclass(frozen=True)
class Empirical:
    """The draws themselves."""

    values: Array

    @cached_property
    def mean(self) -> Array:
        return self.values.mean(axis=0)

    @cached_property
    def sd(self) -> Array:
        return self.values.std(axis=0)

    def quantile(self, probability: float) -> Array:
        return np.quantile(self.values, probability, axis=0)

    def cdf(self, values: Array) -> Array:
        return np.mean(self.values <= values, axis=0)

    def log_density(self, values: Array) -> Array:
        """Of the normal with these moments."""
        return Gaussian().log_density(values, self.mean, {"sigma": self.sd})

    def widened(self, factor: Array | float) -> Self:
        return replace(self, values=self.mean + factor * (self.values - self.mean))


@dataclass(frozen=True)
class Predictive:
    """The family's distribution, averaged over weighted draws. No outcome is simulated, so it adds no noise."""

    family: Family
    predictor: Array
    parameters: Parameters
    log_weights: Array  # (draws, 1) or (draws, rows), normalized

    @cached_property
    def mean(self) -> Array:
        return self._average(self._means)

    @property
    def _means(self) -> Array:
        return self.family.mean(self.predictor, self.parameters)

    @cached_property
    def sd(self) -> Array:
        """That of the normal with the same central 68%, since a Student-t may have no variance."""
        return (self.quantile(0.8413) - self.quantile(0.1587)) / 2

    def widened(self, factor: Array | float) -> Self:
        parameters = {**self.parameters, "sigma": factor * self.parameters["sigma"]}
        return replace(self, predictor=self.mean + factor * (self.predictor - self.mean), parameters=parameters)

    def log_density(self, values: Array) -> Array:
        with np.errstate(over="ignore"):
            logs = self.family.log_density(values, self.predictor, self.parameters)
        return special.logsumexp(logs + self.log_weights, axis=0)

    def cdf(self, values: Array) -> Array:
        """For counts and classes it is taken halfway up the step, so that it averages ½."""
        return self._at_most(values) - (np.exp(self.log_density(values)) / 2 if self.family.integer_valued else 0)

    def class_chances(self) -> Iterator[Array]:
        """For each ordered class, its probability under every draw."""
        assert isinstance(self.family, Ordinal)
        for code in range(self.family.n_classes):
            yield np.exp(self.family.log_density(np.array([code]), self.predictor, self.parameters))

    def of_classes(self) -> ClassProbabilities:
        return ClassProbabilities(np.column_stack([self._average(chances) for chances in self.class_chances()]))

    def quantile(self, probability: float) -> Array:
        if self.family.integer_valued:
            return self._count(probability)
        if self.family.link == "identity" or self.family.support[0] < 0:
            return self._newton(probability)
        return self._newton_on_link(probability)

    def _newton(self, probability: float) -> Array:
        def cdf_and_density(values: Array) -> tuple[Array, Array]:
            densities = np.exp(self.family.log_density(values, self.predictor, self.parameters))
            return self._at_most(values), self._average(densities)

        spread = self.family.spread(self.predictor, self.parameters)
        width = np.sqrt(self._average((self._means - self.mean) ** 2 + spread**2))
        search = Search(self.mean, width, guess=self.mean + special.ndtri(probability) * width)
        return newton_quantiles(cdf_and_density, probability, search, TOLERANCE).within_tolerance

    def _newton_on_link(self, probability: float) -> Array:
        """A positive outcome or a proportion is searched for by its log or its log odds, which have no bounds."""
        link = LINKS[self.family.link]

        def cdf_and_density(linked: Array) -> tuple[Array, Array]:
            values = link.mean(linked)
            return self._at_most(values), np.exp(self.log_density(values)) * link.slope(linked)

        centre = self._average(self.predictor)
        search = Search(centre, np.ones(len(centre)), guess=centre)
        return link.mean(newton_quantiles(cdf_and_density, probability, search, TOLERANCE).within_tolerance)

    def _count(self, probability: float) -> Array:
        """The least count with this much probability at or below it: doubled until passed, and then bisected."""
        low = np.full(len(self.mean), -1.0)
        high = np.ceil(np.median(self._means, axis=0))
        while (short := self._at_most(high) < probability).any():
            low = np.where(short, high, low)
            high = np.where(short, 2 * high + 1, high)
        while (high - low > np.maximum(1, 1e-9 * high)).any():
            middle = np.ceil((low + high) / 2)
            short = self._at_most(middle) < probability
            low = np.where(short, middle, low)
            high = np.where(short, high, middle)
        return np.abs(high)  # the ceiling of −½ is −0

    def _at_most(self, values: Array) -> Array:
        return self._average(self.family.cdf(values, self.predictor, self.parameters))

    def _average(self, values: Array) -> Array:
        return np.einsum("ij,ij->j", *np.broadcast_arrays(values, self._weights))

    @cached_property
    def _weights(self) -> Array:
        return np.exp(self.log_weights)
