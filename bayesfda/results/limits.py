"""The limits of new rows' intervals, on the outcome's modelling scale: exact, or for many rows condensed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from bayesfda.arrays import Array, row_blocks
from bayesfda.fitting.new_data import NewData
from bayesfda.fitting.shifted import Shifted
from bayesfda.inference.chains.empirical import Predictive
from bayesfda.inference.chains.strata import stratified
from bayesfda.inference.exact.condensed.shortcut import Shortcut
from bayesfda.inference.exact.mixture import Mixture
from bayesfda.inference.intervals import blocks_for
from bayesfda.inference.posterior import Distribution, Rows

MANY_ROWS = 2000  # fewer are solved exactly in about the time that it takes to condense the posterior
MANY_SAMPLED_ROWS = 50  # each needs its family's distribution function under every draw, several times
MOST_FEATURES = 4000  # condensing needs a square matrix of this size
PILOT_ROWS = 192


@dataclass(frozen=True)
class Limits:
    """Every array of them has the shape (2, rows)."""

    new: NewData
    tails: tuple[float, float]
    of_mean: bool  # they are then of the linear predictor, less any offset
    factor: float  # by which they are widened

    def of_every_row(self) -> Array:
        limits = np.full((2, len(self.new)), np.nan)
        if shortcut := self._shortcut():
            for block in row_blocks(len(self.new), self.new.fit.design.size, at_least=1024):
                limits[:, block] = shortcut.bounds(self._rows(block), self.factor, self.new.fit.family.restore)
        for places in self._in_blocks(np.flatnonzero(np.isnan(limits[0]))):
            limits[:, places] = self._solved(self.new.rows(places))
        return limits

    def _shortcut(self) -> Shortcut | None:
        posterior = self.new.fit.posterior
        posterior = posterior.given_curves if isinstance(posterior, Shifted) else posterior
        if type(posterior) is not Mixture:  # one with an eliminated group has other algebra
            return None
        size = len(posterior.mean)
        if len(self.new) < max(MANY_ROWS, 2 * size) or size > MOST_FEATURES:
            return None
        pilot = np.random.default_rng(0).choice(len(self.new), PILOT_ROWS, replace=False)
        return Shortcut.of(posterior, self._rows(pilot), self.tails)

    def _rows(self, places: slice | Array) -> Rows:
        """As the shortcut takes them. An expected outcome is an outcome with no noise."""
        posterior = self.new.fit.posterior
        rows = self.new.rows(places)
        rows = posterior.less_sure(rows) if isinstance(posterior, Shifted) else rows
        return replace(rows, noise=np.zeros(len(rows)), offset=np.zeros(len(rows))) if self.of_mean else rows

    def _in_blocks(self, places: Array) -> Iterator[Array]:
        return (places[block] for block in blocks_for(self.new.fit.posterior, len(places)))

    def _solved(self, rows: Rows) -> Array:
        distribution = self._distribution(rows)
        if isinstance(distribution, Predictive) and len(self.new) >= MANY_SAMPLED_ROWS:
            distribution = stratified(distribution, self.tails[0])
        distribution = distribution if self.factor == 1 else distribution.widened(self.factor)
        return np.array([distribution.quantile(tail) for tail in self.tails])

    def _distribution(self, rows: Rows) -> Distribution:
        fit = self.new.fit
        if not self.of_mean:
            return fit.posterior.predictive(rows)
        ensemble = fit.nonlinear
        return ensemble.of_means(rows) if ensemble else fit.posterior.linear(rows.features, rows.input_variance)
