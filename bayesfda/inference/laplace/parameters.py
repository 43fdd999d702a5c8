"""The posterior of the logs of σ and of a family's own parameters, with the coefficients integrated out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from bayesfda.arrays import Array
from bayesfda.inference.hierarchy.tables import Table

WIDEST = 2.0  # SD that a curvature may imply
LONGEST_DIFFERENCE = 0.2
LONGEST_STEP = 1.5
KNOTS = 1.5 * np.sinh(np.linspace(-3, 3, 19))  # along an axis, in SDs: half an SD apart at the mode, and out to 15
NODES = 1.5 * np.sinh(np.linspace(-3, 3, 361))


class Marginal(NamedTuple):
    """Its methods take one point a row."""

    priors: Sequence[Table]
    log_likelihood: Callable[[Array], Array]

    def log_prior(self, points: Array) -> Array:
        return np.sum([prior(values) for prior, values in zip(self.priors, points.T, strict=True)], axis=0)

    def inside(self, points: Array, margin: Array | float = 0.0) -> Array:
        lowest, highest = np.transpose([prior.nodes[[0, -1]] for prior in self.priors])
        return points.clip(lowest + margin, highest - margin)


class Peak(NamedTuple):
    """The points `mode` + `axes` · z, for standard normal z. Each axis leaves the later parameters alone."""

    mode: Array
    axes: Array

    @property
    def sd(self) -> Array:
        return np.linalg.norm(self.axes, axis=1)

    def climbed(self, marginal: Marginal) -> Self:
        """After one Newton step, by central differences."""
        size = len(self.mode)
        widths = np.minimum(self.sd, LONGEST_DIFFERENCE)
        centre = marginal.inside(self.mode, 1.01 * widths)
        first, second = np.triu_indices(size)
        moves = np.diag(widths)
        moves = np.vstack([moves, (moves[first] + moves[second])[first < second]])
        points = centre + np.vstack([np.zeros(size), moves, -moves])
        heights = marginal.log_likelihood(points) + marginal.log_prior(points)
        ahead, behind = (heights[1:] - heights[0]).reshape(2, -1)
        slopes = (ahead - behind)[:size] / (2 * widths)

        bends = -(ahead + behind)
        curvature = np.diag(bends[:size])
        first, second = first[first < second], second[first < second]
        curvature[second, first] = (bends[size:] - bends[first] - bends[second]) / 2
        values, vectors = np.linalg.eigh(curvature / np.outer(widths, widths), UPLO="L")
        curvature = vectors * np.maximum(np.abs(values), WIDEST**-2) @ vectors.T
        axes = np.linalg.inv(np.linalg.cholesky(curvature)).T
        step = axes @ (slopes @ axes)
        step /= max(1, np.abs(step).max() / LONGEST_STEP)
        return type(self)(marginal.inside(centre + step), axes)


class ParameterDraws(NamedTuple):
    logs: Array
    log_density: Array  # of the approximation, up to a constant


@dataclass(frozen=True)
class Profiles:
    """The posterior as a product of its sections along the axes of its peak, which keeps their skew and their tails."""

    peak: Peak
    sections: tuple[Table, ...]

    @classmethod
    def of(cls, peak: Peak, marginal: Marginal) -> Self:
        sections = []
        for axis in peak.axes.T:
            at_knots = marginal.log_likelihood(marginal.inside(peak.mode + np.outer(KNOTS, axis)))
            heights = np.interp(NODES, KNOTS, at_knots) + marginal.log_prior(peak.mode + np.outer(NODES, axis))
            possible = np.isfinite(heights)
            sections.append(Table(NODES[possible], heights[possible], ""))
        return cls(peak, tuple(sections))

    def draw(self, count: int, rng: np.random.Generator) -> ParameterDraws:
        standard = np.empty((len(self.sections), count))
        log_density = np.zeros(count)
        for values, section in zip(standard, self.sections, strict=True):
            values[:] = section.quantile(rng.random(count))
            log_density += section(values)
        return ParameterDraws(self.peak.mode + (self.peak.axes @ standard).T, log_density)
