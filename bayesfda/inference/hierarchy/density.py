"""A one-dimensional prior as plain numbers, which need no compiling and can be saved."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayesfda.arrays import Array, normalized

DEEP_VALLEY = 3.0  # in log density: a chain would seldom cross it
CLIFF = 1.0  # in log density,
SHEER = 1e-7  # within this share of all the nodes' range


@dataclass(frozen=True)
class Density:
    """A log density, linear between its nodes and zero outside them. A positive parameter is tabulated by its log.

    A gap in the support is a run of −∞. A point mass is a pair of close nodes, with −∞ on either side.
    """

    nodes: Array
    log_density: Array
    description: str
    own: bool = False  # given by the user
    nested: bool = False  # it has random parameters, so the numbers are an average over draws of them

    @classmethod
    def flat(cls, low: float, high: float, description: str) -> Self:
        return cls(np.array([low, high]), np.zeros(2), description)

    @classmethod
    def point(cls, value: float) -> Self:
        return cls(np.array([value]), np.zeros(1), "fixed")

    def __call__(self, values: Any) -> Any:
        return np.interp(values, self.nodes, self.log_density, left=-np.inf, right=-np.inf)

    def nodes_around(self, mean: float, sd: float) -> Array:
        """Its nodes, and enough more to integrate its product with N(mean, sd²)."""
        close = np.linspace(mean - 8 * sd, mean + 8 * sd, 161)
        return np.union1d(self.nodes, close.clip(self.nodes[0], self.nodes[-1]))

    @property
    def fixed(self) -> bool:
        return len(self.nodes) == 1

    @property
    def is_point_mass(self) -> bool:
        return self.own and len(self.nodes) == 2

    @cached_property
    def widths(self) -> Array:
        """Of the stretch that each node stands for."""
        return np.ones(1) if self.fixed else np.gradient(self.nodes)

    @cached_property
    def log_mass(self) -> Array:
        return self.log_density + np.log(self.widths)

    def times(self, log_factor: Array | float) -> Self:
        return replace(self, log_density=self.log_density + log_factor)

    def shifted(self, amount: float) -> Self:
        return replace(self, nodes=self.nodes + amount)

    def moments(self, log_likelihood: Array | float = 0.0) -> tuple[float, float]:
        """The mean and SD, after weighting by a likelihood at the nodes."""
        mass = normalized(self.log_mass + log_likelihood)
        mean = mass @ self.nodes
        within_a_node = self.widths[mass.argmax()] ** 2 / 12
        return float(mean), float(np.sqrt(mass @ (self.nodes - mean) ** 2 + within_a_node))

    def quantile(self, probabilities: Array) -> Array:
        mass = normalized(self.log_mass)
        return np.interp(probabilities, np.cumsum(mass) - mass / 2, self.nodes)

    def pieces(self) -> list[Self]:
        """The stretches within which a chain moves freely. Gaps, cliffs and deep valleys part them."""
        if not self.own:
            return [self]
        from scipy.signal import find_peaks

        inside = np.flatnonzero(np.isfinite(self.log_density))
        gaps = np.diff(inside) > 1
        sheer = np.diff(self.nodes[inside]) < SHEER * np.ptp(self.nodes)
        cliffs = sheer & (np.abs(np.diff(self.log_density[inside])) > CLIFF) & self._is_level_around(inside)
        pieces = []
        for run in np.split(inside, np.flatnonzero(gaps | cliffs) + 1):
            valleys = find_peaks(-self.log_density[run], prominence=DEEP_VALLEY)[0]
            for first, last in zip([0, *valleys], [*valleys, len(run) - 1], strict=True):
                kept = run[first : last + 1]
                pieces.append(replace(self, nodes=self.nodes[kept], log_density=self.log_density[kept]))
        return [piece for piece in pieces if not piece.fixed]

    def _is_level_around(self, inside: Array) -> Array:
        """For each step between these nodes, whether the steps on both sides are slight, as on no steep slope."""
        slight = np.abs(np.diff(self.log_density[inside])) < CLIFF / 100
        return np.r_[False, slight[:-1]] & np.r_[slight[1:], False]
