"""The numbers of the sampler's coordinates, in which the posterior is nearly standard normal whatever σ and λ are.

At the pilot's λ₀ the coefficients c have precision RᵀR/σ². With T the inverse of R scaled to a unit diagonal, the
elements of w = T⁻¹c are independent, with precision (e + λ₀)/σ² and mean b/(e + λ₀).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from bayesfda.arrays import Array, squared_norms
from bayesfda.inference.hierarchy.density import Density
from bayesfda.inference.hierarchy.hierarchy import Choice
from bayesfda.inference.hierarchy.problem import Problem
from bayesfda.inference.laplace.pilot import LogSigma, Pilot, log_sigma
from bayesfda.inference.laplace.working import Solved
from bayesfda.inference.nuts.coordinates import Bounds, Coordinates, Directions, Roles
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

    rungs: Sequence[int]
    free: list[int]  # the penalties whose λ is sampled
    order: Array  # the columns: those with a user's prior, and then from the best determined to the least
    columns: Array  # in that order
    scales: list[Estimate]
    levels: list[Estimate]
    coordinates: Coordinates
    roles: Roles

    @classmethod
    def of(cls, problem: Problem, pilot: Pilot, rungs: Sequence[int]) -> Self:
        hierarchy = problem.hierarchy
        family = problem.family
        choices = {index: ladder.choice(rungs[index]) for index, ladder in enumerate(pilot.ladders)}
        free = hierarchy.free
        columns, precision = problem.columns(choices)
        floor = problem.columns(choices | {index: Choice(rungs[index], -np.inf) for index in free}).precision
        owners = problem.owners(rungs)
        level_priors = _level_priors(problem)

        order = _column_order(
            pilot.working.weights @ columns**2, np.where(owners < 0, 0, precision), list(level_priors)
        )
        working, extended, _ = anchored(problem, pilot.working, columns, precision)
        solved = working.solve(extended, precision)
        misfit = working.misfit(solved)
        noise = log_sigma(problem, misfit)
        sigma = np.exp(noise.mean)
        sds = sigma * solved.spread(np.eye(len(order)))
        levels = [Estimate(prior, solved.coefficients()[place], sds[place]) for place, prior in level_priors.items()]

        # The anchor belongs to the first column, so it is the factor that is reordered.
        solved = _reordered(solved, order)
        n_parameters = len(family.parameter_names)
        by_penalty = (owners[order, None] == free).astype(float)
        ownership = np.hstack([np.zeros((len(order), n_parameters)), by_penalty])  # no column is a parameter's
        strength = by_penalty @ np.exp([choices[index].log_lambda for index in free])
        information, pull = _information_and_pull(solved, strength, sigma)

        scales = list(_scales(problem, pilot, {index: rungs[index] for index in free}, noise))
        energy = np.zeros(len(order))
        if family.has_sigma and not hierarchy.parameters["sigma"].own and not hierarchy.log_sds:
            energy, shift = _sigma_following(information, pull, strength, misfit)
            scales[0] = Estimate(scales[0].prior.shifted(shift), scales[0].mean + shift, scales[0].sd)

        is_flat = (precision[order] == 0).astype(float)
        directions = Directions(information, pull, floor[order], is_flat, energy)
        mixing = upper_inverse(solved.root / solved.root.diagonal()[:, None])
        coordinates = Coordinates(_bounds(scales), _bounds(levels), directions, mixing.T, ownership.T)
        by_sd = [place for place, index in enumerate(free) if problem.penalties[index].name in hierarchy.log_sds]
        roles = Roles(family.has_sigma, tuple(n_parameters + place for place in by_sd), len(levels))
        return cls(rungs, free, order, columns[:, order], scales, levels, coordinates, roles)

    @property
    def size(self) -> int:
        return len(self.scales) + len(self.order)

    def edf(self, problem: Problem, pilot: Pilot, log_lambdas: Array) -> float:
        """The trace of the working hat matrix, averaged over a few draws of λ that span its range."""
        ranked = log_lambdas[np.argsort(log_lambdas.sum(axis=1))]
        count = (12 if len(self.order) < 100 else 3) if self.free else 1
        traces = []
        for values in ranked[((np.arange(count) + 0.5) / count * len(ranked)).astype(int)]:
            columns, precision = problem.columns(dict(enumerate(map(Choice, self.rungs, values))))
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


def _level_priors(problem: Problem) -> dict[int, Density]:
    """The user's priors on elements of `a`, by their place."""
    hierarchy = problem.hierarchy
    priors = {0: hierarchy.parameters["intercept"]}
    priors |= enumerate((effect.density for effect in hierarchy.effects), start=hierarchy.effect_places.start)
    return {place: prior for place, prior in priors.items() if prior.own}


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


def _scales(problem: Problem, pilot: Pilot, rungs: dict[int, int], noise: LogSigma) -> Iterator[Estimate]:
    hierarchy = problem.hierarchy
    if problem.family.has_sigma:
        yield Estimate(hierarchy.parameters["sigma"], noise.mean, noise.sd)
    for name, value in pilot.shapes.items():
        prior = hierarchy.parameters[name]
        yield Estimate(prior, np.log(value), min(prior.moments()[1], 0.4))
    for index, rung in rungs.items():
        ladder = pilot.ladders[index]
        if of_sd := hierarchy.log_sds.get(problem.penalties[index].name):
            yield Estimate(of_sd, noise.mean - ladder.log_lambda[rung] / 2, ladder.spread[rung] / 2)
        else:
            yield Estimate(hierarchy.log_lambdas[index][rung], ladder.log_lambda[rung], ladder.spread[rung])


def _bounds(guesses: Sequence[Estimate]) -> Bounds:
    low = np.array([guess.prior.nodes[0] for guess in guesses])
    high = np.array([guess.prior.nodes[-1] for guess in guesses])
    centre = np.clip([guess.mean for guess in guesses], low, high)
    scale = np.minimum([guess.sd for guess in guesses], (high - low) / 4)
    return Bounds(centre, scale, low, high, np.array([not guess.prior.is_point_mass for guess in guesses]))
