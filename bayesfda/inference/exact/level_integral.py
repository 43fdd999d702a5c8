"""Integrate over an eliminated group's λs.

Each value of them costs a pass over the levels, and every later question is asked again at each. But many levels pin
them down, so that everything else is nearly a polynomial in x over their posterior. The evidence is therefore
interpolated from a few values, and the posterior is taken at the nodes of the Gauss rule for that density.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.polynomial import chebyshev
from scipy.special import logsumexp

from bayesfda.arrays import Array, normalized
from bayesfda.inference.exact.level_search import LEAST_X, MOST_X, Chooser, Variances
from bayesfda.inference.exact.parts import Parts
from bayesfda.inference.form.mixed_form import MixedForm
from bayesfda.inference.form.whitened import Whitened

REACH = 5.0  # standard errors on each side of the peak
EDGE = 1e-4  # of the peak's density: a box whose edge has more is widened
CELLS = 96  # along each side of that box
N_DRAWS = 4096
MOST_STEPS = 12
SHIFT_ROUNDS = 5
NEGLIGIBLE = 1e-6  # the total weight of the other penalties' parts that are left out
MOST_PARTS = 1024  # beyond this many in all, each node takes only its share of the other penalties' parts
LEAST_PARTS = 8  # of a node


class VarianceDraws(NamedTuple):
    """Equally likely values of the group's log λs, which the few nodes could not stand for, and σ given each."""

    log_lambdas: Array
    relative_noise: Array  # σ, over its root mean square


class Integral(NamedTuple):
    parts: Parts
    draws: VarianceDraws


def integrate(form: MixedForm, given: Mapping[int, float], guess: Parts, integrate_others: Chooser) -> Integral:
    """`guess` is a point for the other penalties, and `integrate_others` gives their posterior on a whitened form."""
    variances = Variances(form)
    start = Parts.single(guess.rungs[0], [given.get(index, value) for index, value in enumerate(guess.log_lambdas[0])])
    is_free = np.array([index not in given for index in range(form.n_dense)])
    centre = _Centre.found(variances, start, is_free, integrate_others)
    density = _Density.around(variances, centre)

    nodes, rule_weights = map(np.array, zip(*density.gauss_rule(), strict=True))
    most_parts = len(centre.parts) if form.n_dense > 1 else MOST_PARTS  # several penalties' parts are solved singly
    by_node = []
    log_corrections = np.empty(len(nodes))
    for index, (x, weight) in enumerate(zip(nodes, rule_weights, strict=True)):
        parts = centre.parts
        if len(parts) * len(nodes) > most_parts:
            parts = parts.thinned(max(LEAST_PARTS, round(most_parts * weight)), (index + 0.5) / len(nodes))
        whitened = Whitened.kept(form, variances.log_lambdas(x))
        guided = centre.guided(whitened)
        parts, log_weights = centre.moved(parts, whitened, guided.shift)
        by_node.append(replace(parts, weights=normalized(log_weights)).with_levels(whitened.log_lambdas))
        log_corrections[index] = logsumexp(log_weights) - guided.log_evidence

    weights = normalized(np.log(rule_weights) + log_corrections)
    parts = Parts(
        rungs=np.vstack([each.rungs for each in by_node]),
        log_lambdas=np.vstack([each.log_lambdas for each in by_node]),
        weights=np.concatenate([weight * each.weights for weight, each in zip(weights, by_node, strict=True)]),
        effective_size=centre.parts.effective_size,
    )
    tilt = np.linalg.lstsq(
        np.column_stack([nodes, np.ones(len(nodes))]) * np.sqrt(rule_weights)[:, None],
        log_corrections * np.sqrt(rule_weights),
    )[0][:-1]
    return Integral(parts.take(parts.weights > 0), density.draws(tilt))


class _Guided(NamedTuple):
    log_evidence: float
    log_residual: float
    shift: float


@dataclass(frozen=True)
class _Centre:
    """The other penalties' posterior at the peak of x. Elsewhere the same parts are only shifted and weighed."""

    x: Array
    whitened: Whitened
    parts: Parts
    guide: Parts  # those that can be solved at once with the heaviest, which stand for all while x is mapped
    is_free: Array  # which of their λs are not given

    @classmethod
    def found(cls, variances: Variances, point: Parts, is_free: Array, integrate_others: Chooser) -> Self:
        """Near the peak will do. The others start at `point`, and are integrated wherever the steps settle."""
        better = variances.start
        for steps_left in reversed(range(MOST_STEPS)):
            x = better
            whitened = variances.whitened(x)
            near = variances.standard_errors(x)
            better = variances.scoring_step(x, whitened, point)
            if np.any(np.abs(better - x) > near) and steps_left:
                continue
            parts = integrate_others(whitened.form).main(NEGLIGIBLE)
            heaviest = int(parts.weights.argmax())
            point = parts.take(np.array([heaviest]))
            better = variances.scoring_step(x, whitened, point)
            if np.all(np.abs(better - x) <= near):
                break
        batch = next(batch for batch in parts.batches() if heaviest < batch.stop)
        guide = parts.take(np.arange(len(parts))[batch])
        return cls(better, whitened, parts, guide, is_free)

    def moved(self, parts: Parts, whitened: Whitened, shift: float) -> tuple[Parts, Array]:
        """Some of the centre's parts with their free log λs shifted, and their log weights on another whitened form."""
        shifted = replace(parts, log_lambdas=parts.log_lambdas + shift * self.is_free)
        gain = self._log_posterior(shifted, whitened) - self._log_posterior(parts, self.whitened)
        return shifted, np.log(parts.weights) + gain

    def guided(self, whitened: Whitened) -> _Guided:
        """The shift is that of log σ², so that the terms' own SDs, σ/√λ, stay where the data put them."""
        at_centre = self._log_residual(self.guide, self.whitened, 0.0)
        shift = 0.0
        for _ in range(SHIFT_ROUNDS):
            shift = self._log_residual(self.guide, whitened, shift) - at_centre
        shifted, log_weights = self.moved(self.guide, whitened, shift)
        log_residual = self._log_residual(replace(shifted, weights=normalized(log_weights)), whitened, 0.0)
        return _Guided(float(logsumexp(log_weights)), log_residual, shift)

    def _log_residual(self, guide: Parts, whitened: Whitened, shift: float) -> float:
        shifted = replace(guide, log_lambdas=guide.log_lambdas + shift * self.is_free)
        return float(np.log(guide.weights @ shifted.solve(whitened.form, slice(0, len(guide))).residual))

    def _log_posterior(self, parts: Parts, whitened: Whitened) -> Array:
        """Less the rungs' prior weights, which a move leaves alone."""
        total = np.full(len(parts), whitened.log_constant)
        for batch, at in parts.solved(whitened.form):
            total[batch] += at.log_evidence
            for index, block in enumerate(whitened.form.blocks(at.rungs)):
                total[batch] += block.canonical.log_prior(at.log_lambdas[:, index])
        return total


@dataclass(frozen=True)
class _Density:
    """The posterior of x over a box, from Chebyshev series for the guide's evidence and its log R."""

    variances: Variances
    low: Array
    high: Array
    series: Array  # (degree of each effect…, 2)

    @classmethod
    def around(cls, variances: Variances, centre: _Centre) -> Self:
        below = np.minimum(REACH * variances.standard_errors(centre.x), 2)
        above = below.copy()
        for _ in range(6):
            density = cls.over(variances, centre, np.maximum(centre.x - below, 0), np.minimum(centre.x + above, MOST_X))
            mass = density.mass(density.cells)
            lower, upper = (np.array([mass.take(end, axis).max() for axis in range(mass.ndim)]) for end in (0, -1))
            cut_below = (lower > EDGE * mass.max()) & (density.low > 0)
            cut_above = (upper > EDGE * mass.max()) & (density.high < MOST_X)
            if not (cut_below.any() or cut_above.any()):
                break
            below[cut_below] *= 2
            above[cut_above] *= 2
        return density

    @classmethod
    def over(cls, variances: Variances, centre: _Centre, low: Array, high: Array) -> Self:
        counts = np.minimum(4 + np.floor(5 * (high - low)), 17).astype(int).tolist()
        points = [chebyshev.chebpts1(count) for count in counts]
        grid = low + (high - low) * (_grid(points) + 1) / 2
        guided = [centre.guided(variances.whitened(x)) for x in grid.reshape(-1, len(counts))]
        series = np.reshape([(each.log_evidence, each.log_residual) for each in guided], (*counts, 2))
        for axis, each in enumerate(points):
            series = _along(np.linalg.inv(chebyshev.chebvander(each, len(each) - 1)), series, axis)
        return cls(variances, low, high, series)

    @property
    def cells(self) -> list[Array]:
        """Their middles, along each side."""
        return list(self.low[:, None] + np.outer(self.high - self.low, (np.arange(CELLS) + 0.5) / CELLS))

    def interpolated(self, sides: list[Array]) -> Array:
        values = self.series
        for axis, side in enumerate(sides):
            scaled = 2 * (side - self.low[axis]) / (self.high[axis] - self.low[axis]) - 1
            values = _along(chebyshev.chebvander(scaled, values.shape[axis] - 1), values, axis)
        return values

    def mass(self, sides: list[Array], tilt: Array | float = 0.0) -> Array:
        """On the grid of these sides. It sums to 1."""
        grid = _grid(sides)
        log_mass = self.interpolated(sides)[..., 0] + self.variances.log_prior(grid) + np.sum(grid * tilt, axis=-1)
        return normalized(log_mass.ravel()).reshape(log_mass.shape)

    def gauss_rule(self, fixed: tuple[float, ...] = ()) -> Iterator[tuple[Array, float]]:
        """Nodes and weights: for the first effect's marginal, and at each of those for the next effect's."""
        axis = len(fixed)
        if axis == len(self.low):
            yield np.array(fixed), 1.0
            return
        mass = self.mass([*np.array(fixed)[:, None], *self.cells[axis:]])
        for node, weight in zip(*_gauss_rule(self.cells[axis], mass.reshape(CELLS, -1).sum(axis=1)), strict=True):
            for x, inner_weight in self.gauss_rule((*fixed, node)):
                yield x, weight * inner_weight

    def draws(self, tilt: Array) -> VarianceDraws:
        """Evenly spread over the density times exp(tilt · x), which makes up for what the guide leaves out."""
        cumulative = np.cumsum(self.mass(self.cells, tilt))
        chosen = np.searchsorted(cumulative, (np.arange(N_DRAWS) + 0.5) / N_DRAWS)
        within_cells = np.random.default_rng(0).uniform(-0.5, 0.5, (N_DRAWS, len(self.low)))
        x = _grid(self.cells).reshape(-1, len(self.low))[chosen] + within_cells * (self.high - self.low) / CELLS
        residual = np.exp(self.interpolated(self.cells)[..., 1].ravel()[chosen])
        return VarianceDraws(self.variances.log_lambdas(np.maximum(x, LEAST_X)), np.sqrt(residual / residual.mean()))


def _gauss_rule(points: Array, mass: Array) -> tuple[Array, Array]:
    """For a discrete density: the eigenvalues of x, on the polynomials that are orthonormal under it."""
    mean = mass @ points
    sd = max(np.sqrt(mass @ (points - mean) ** 2), points[1] - points[0])
    count = 2 if sd < 0.04 else 3 if sd < 0.2 else 6
    count += mean < 2 * sd  # near no variance, the levels' effects spread as √x, which is less like a polynomial
    polynomials = np.linalg.qr(np.sqrt(mass)[:, None] * np.vander((points - mean) / sd, count, increasing=True)).Q
    nodes, vectors = np.linalg.eigh(polynomials.T * points @ polynomials)
    weights = vectors[0] ** 2
    return nodes[weights > NEGLIGIBLE], weights[weights > NEGLIGIBLE]


def _grid(sides: list[Array]) -> Array:
    return np.stack(np.meshgrid(*sides, indexing="ij"), axis=-1)


def _along(matrix: Array, values: Array, axis: int) -> Array:
    """matrix · values, along one axis."""
    return np.moveaxis(np.tensordot(matrix, values, (1, axis)), 0, axis)
