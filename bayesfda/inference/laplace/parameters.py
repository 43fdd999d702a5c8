"""The posterior of the logs of σ and of a family's own parameters, with the coefficients integrated out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from bayesfda.arrays import Array
from bayesfda.inference.hierarchy.density import Density

WIDEST = 2.0  # SD that a curvature may imply
LONGEST_DIFFERENCE = 0.2
LONGEST_STEP = 1.5
RIDGE_STEPS = 2
LEAST_BEND = 0.5  # of the curvature at the mode, in a step towards the ridge
KNOTS = 1.5 * np.sinh(np.linspace(-3, 3, 19))  # along an axis, in SDs: half an SD apart at the mode, and out to 15
NODES = 1.5 * np.sinh(np.linspace(-3, 3, 361))


class Marginal(NamedTuple):
    """Its methods take one point a row."""

    priors: Sequence[Density]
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
        above_diagonal = first < second
        first = first[above_diagonal]
        second = second[above_diagonal]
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


class Section(NamedTuple):
    """The posterior along one axis."""

    density: Density
    ridge: Array  # at the knots, how far along the first axis the posterior peaks

    @classmethod
    def of(cls, peak: Peak, place: int, marginal: Marginal, curved: bool) -> Self:
        """If it is `curved`, later axes follow the ridge, because σ and a Student-t's ν lie along a curve."""
        first_axis = peak.axes[:, 0]
        axis = peak.axes[:, place]

        def height(shifts: Array) -> Array:
            points = peak.mode + np.outer(KNOTS, axis) + np.outer(shifts, first_axis)
            return marginal.log_likelihood(marginal.inside(points))

        ridge = np.zeros(len(KNOTS))
        for _ in range(RIDGE_STEPS if place and curved else 0):
            before, at, after = (height(ridge + shift) for shift in (-1, 0, 1))
            ridge += (after - before) / (2 * np.maximum(2 * at - before - after, LEAST_BEND))
        points = peak.mode + np.outer(NODES, axis) + np.outer(np.interp(NODES, KNOTS, ridge), first_axis)
        heights = np.interp(NODES, KNOTS, height(ridge)) + marginal.log_prior(points)
        possible = np.isfinite(heights)
        if np.count_nonzero(possible) < 2:
            raise ValueError(
                "The Laplace approximation found no peak in the posterior of the family's parameters. "
                "That happens where the predictors give y exactly."
            )
        return cls(Density(NODES[possible], heights[possible], ""), ridge)


@dataclass(frozen=True)
class Profiles:
    """The posterior as a product of its sections along the axes of its peak, which keeps their skew and their tails."""

    peak: Peak
    sections: tuple[Section, ...]

    @classmethod
    def of(cls, peak: Peak, marginal: Marginal, curved: bool) -> Self:
        return cls(peak, tuple(Section.of(peak, place, marginal, curved) for place in range(len(peak.mode))))

    def draw(self, count: int, rng: np.random.Generator, power: float) -> ParameterDraws:
        """From the density raised to a `power`."""
        standard = np.zeros((len(self.sections), count))
        log_density = np.zeros(count)
        for place, section in enumerate(self.sections):
            density = replace(section.density, log_density=power * section.density.log_density)
            values = density.quantile(rng.random(count))
            standard[place] += values
            standard[0] += np.interp(values, KNOTS, section.ridge)
            log_density += density(values)
        return ParameterDraws(self.peak.mode + (self.peak.axes @ standard).T, log_density)
