"""The numbers of the sampler's coordinates, in which the posterior is nearly standard normal whatever σ and λ are.

At the pilot's λ₀ the coefficients c have precision RᵀR/σ². With T the inverse of R scaled to a unit diagonal, the
elements of w = T⁻¹c are independent, with precision (e + λ₀)/σ² and mean b/(e + λ₀).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from bayesfda.arrays import Array, squared_norms
from bayesfda.inference.hierarchy.definition import Definition, Precisions
from bayesfda.inference.hierarchy.density import Density
from bayesfda.inference.hierarchy.hierarchy import Choice
from bayesfda.inference.laplace.pilot import LogSigma, Pilot, log_sigma
from bayesfda.inference.laplace.working import Solved
from bayesfda.inference.nuts.coordinates import Bounds, Change, Directions, Roles
from bayesfda.inference.nuts.effects import anchored
from bayesfda.linalg import upper_inverse


class Estimate(NamedTuple):
    """One number's prior, and the pilot's mean and SD."""

    prior: Density
    mean: float
    sd: float


@dataclass(frozen=True)
class Whitening:
    """The change of variables for one rung of each penalty."""

    definition: Definition
    order: Array  # the columns: those with a user's prior, and then from the best determined to the least
    columns: Array  # in that order
    change: Change

    @classmethod
    def of(cls, definition: Definition, pilot: Pilot) -> Self:
        problem = definition.problem
        hierarchy = problem.hierarchy
        rungs = definition.rungs
        choices = {index: ladder.choice(rungs[index]) for index, ladder in enumerate(pilot.ladders)}
        columns, precision = problem.columns(choices)

        penalized = np.where(problem.owners(rungs) < 0, 0, precision)
        order = _column_order(pilot.working.weights @ columns**2, penalized, [each.place for each in definition.levels])
        working, extended, _ = anchored(problem, pilot.working, columns, precision)
        solved = working.solve(extended, precision)
        misfit = working.misfit(solved)
        noise = log_sigma(problem, misfit)
        sigma = np.exp(noise.mean)
        sds = sigma * solved.spread(np.eye(len(order)))
        means = solved.coefficients()
        levels = [Estimate(each.density, means[each.place], sds[each.place]) for each in definition.levels]

        # The anchor belongs to the first column, so it is the factor that is reordered.
        solved = _reordered(solved, order)
        precisions = Precisions._make(each[..., order] for each in definition.precisions)
        of_penalties = precisions.ownership[len(definition.parameters) :]
        strength = np.exp([choices[index].log_lambda for index in definition.penalties]) @ of_penalties
        information, pull = _information_and_pull(solved, strength, sigma)

        scales = list(_scales(definition, pilot, noise))
        energy = np.zeros(len(order))
        if problem.family.has_sigma and not hierarchy.parameters["sigma"].own and not hierarchy.log_sds:
            energy, shift = _sigma_following(information, pull, strength, misfit)
            scales[0] = Estimate(scales[0].prior.shifted(shift), scales[0].mean + shift, scales[0].sd)

        mixing = upper_inverse(solved.root / solved.root.diagonal()[:, None])
        change = Change(_bounds(scales), _bounds(levels), Directions(information, pull, energy), mixing.T, precisions)
        return cls(definition, order, columns[:, order], change)

    @property
    def roles(self) -> Roles:
        definition = self.definition
        return Roles(definition.problem.family.has_sigma, definition.sds, len(definition.levels))

    @property
    def size(self) -> int:
        return len(self.definition.scales) + len(self.order)

    def edf(self, pilot: Pilot, log_lambdas: Array) -> float:
        """The trace of the working hat matrix, averaged over a few draws of λ that span its range."""
        problem = self.definition.problem
        ranked = log_lambdas[np.argsort(log_lambdas.sum(axis=1))]
        count = (12 if len(self.order) < 100 else 3) if self.definition.penalties else 1
        traces = []
        for values in ranked[((np.arange(count) + 0.5) / count * len(ranked)).astype(int)]:
            columns, precision = problem.columns(dict(enumerate(map(Choice, self.definition.rungs, values))))
            working, extended, _ = anchored(problem, pilot.working, columns, precision)
            inverse = upper_inverse(working.solve(extended, precision).root)
            anchors = slice(len(columns), None)
            from_anchors = working.weights[anchors] @ squared_norms(extended[anchors] @ inverse)
            traces.append(len(precision) - precision @ squared_norms(inverse) - from_anchors)
        return float(np.mean(traces))


def _column_order(information: Array, precision: Array, first: list[int]) -> Array:
    """After those that come `first`, by the prior's precision over the data's."""
    vagueness = precision / np.maximum(information, 1e-100)
    vagueness[first] = -np.inf
    return np.argsort(vagueness, kind="stable")


class _Following(NamedTuple):
    energy: Array  # b²/e r₀
    shift: float  # of log σ, from the pilot's λ to λ = 0


def _sigma_following(information: Array, pull: Array, strength: Array, misfit: float) -> _Following:
    """Left to its default prior, σ² follows the penalized sum of squares R(λ) = r₀ + Σ (b²/e) λ/(e + λ)."""
    energy = np.where(strength > 0, pull**2 / information / misfit, 0)
    explained = float(energy @ (strength / (information + strength)))
    unexplained = max(1 - explained, 1e-12)
    return _Following(energy / (max(explained, 1) * unexplained), np.log(unexplained) / 2)


def _reordered(solved: Solved, order: Array) -> Solved:
    factor = np.linalg.qr(np.column_stack([solved.root[:, order], solved.projected]), mode="r")
    return Solved(factor[:, :-1], factor[:, -1], solved.residual)


def _information_and_pull(solved: Solved, strength: Array, sigma: float) -> tuple[Array, Array]:
    """e and b."""
    precision = solved.root.diagonal() ** 2
    mean = solved.projected / solved.root.diagonal()
    # Where the subtraction leaves almost nothing, a mean of b/(e + λ) would run away as λ falls.
    least = np.minimum(strength, (mean * precision / (5 * sigma)) ** 2)
    information = np.maximum(precision - strength, np.maximum(least, 1e-14 * strength))
    return information, mean * (information + strength)


def _scales(definition: Definition, pilot: Pilot, noise: LogSigma) -> Iterator[Estimate]:
    hierarchy = definition.problem.hierarchy
    if hierarchy.family.has_sigma:
        yield Estimate(hierarchy.parameters["sigma"], noise.mean, noise.sd)
    for name, value in pilot.shapes.items():
        prior = hierarchy.parameters[name]
        yield Estimate(prior, np.log(value), min(prior.moments()[1], 0.4))
    for index, scale in definition.penalties.items():
        rung = definition.rungs[index]
        ladder = pilot.ladders[index]
        if scale.is_sd:
            of_sd = hierarchy.log_sds[scale.name]
            yield Estimate(of_sd, noise.mean - ladder.log_lambda[rung] / 2, ladder.spread[rung] / 2)
        else:
            yield Estimate(hierarchy.log_lambdas[index][rung], ladder.log_lambda[rung], ladder.spread[rung])


def _bounds(guesses: Sequence[Estimate]) -> Bounds:
    low = np.array([guess.prior.nodes[0] for guess in guesses])
    high = np.array([guess.prior.nodes[-1] for guess in guesses])
    centre = np.clip([guess.mean for guess in guesses], low, high)
    scale = np.minimum([guess.sd for guess in guesses], (high - low) / 4)
    has_density = np.array([not guess.prior.is_point_mass for guess in guesses])
    return Bounds(centre, scale, (low - centre) / scale, (high - centre) / scale, has_density)
