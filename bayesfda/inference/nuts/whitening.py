"""Coordinates in which the posterior is nearly standard normal, whatever σ and λ are.

At the pilot's λ₀ the coefficients c have precision RᵀR/σ². With T the inverse of R scaled to a unit diagonal, the
elements of w = T⁻¹c are independent, with precision (e + λ₀)/σ² and mean b/(e + λ₀). The sampler moves z, where

    w = (b + σ √(e + λ) z) / (e + λ)

That is exact for a Gaussian outcome and one penalty. Otherwise it is only a change of variables, with its Jacobian.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bayesfda.arrays import Array, squared_norms
from bayesfda.inference.hierarchy.hierarchy import Problem
from bayesfda.inference.hierarchy.tables import Table
from bayesfda.inference.laplace.pilot import Pilot, log_sigma
from bayesfda.inference.nuts.packing import packed
from bayesfda.linalg import upper_inverse

UNUSED = Table(np.linspace(-8, 8, 161), -(np.linspace(-8, 8, 161) ** 2) / 2, "for a parameter the family lacks")

type Scalar = tuple[Table, float, float]  # a prior, and the pilot's mean and SD


@dataclass(frozen=True)
class Whitening:
    """The change of variables for one rung of each penalty.

    Its scalars are log σ, the log of the shape, each free log λ, and last the intercept.
    """

    data: Array  # see `packing`
    floor: Array  # each coefficient's prior precision, apart from any λ that is sampled
    order: Array  # the columns, from the best determined to the least
    free: list[int]  # the penalties whose λ is sampled

    @classmethod
    def of(cls, problem: Problem, pilot: Pilot, rungs: Sequence[int]) -> Self:
        hierarchy, sample, working = problem.hierarchy, problem.sample, pilot.working
        choices = {index: ladder.choice(rungs[index]) for index, ladder in enumerate(pilot.ladders)}
        free = [index for index, rung in enumerate(rungs) if not hierarchy.log_lambdas[index][rung].fixed]
        columns, precision = problem.columns(choices)
        floor = problem.columns({j: (rung, -np.inf if j in free else value) for j, (rung, value) in choices.items()})[1]
        owners = problem.owners(rungs)
        vagueness = np.where(owners < 0, 0, precision / np.maximum(working.weights @ columns**2, 1e-300))
        order = np.argsort(vagueness, kind="stable")
        columns, precision, floor, owners = columns[:, order], precision[order], floor[order], owners[order]

        solved = working.solve(columns, precision)
        diagonal, membership = solved.root.diagonal(), (owners[:, None] == free).astype(float)
        strength = membership @ np.exp([choices[index][1] for index in free])
        noise, mean = log_sigma(problem, working.misfit(solved)), solved.projected / diagonal
        # Where the subtraction leaves almost nothing, a mean of b/(e + λ) would run away as λ falls.
        least = np.minimum(strength, (mean * diagonal**2 / (5 * np.exp(noise[0]))) ** 2)
        information = np.maximum(diagonal**2 - strength, np.maximum(least, 1e-14 * strength))
        pull = mean * (information + strength)

        # Left to its default prior, σ² follows the penalized sum of squares R(λ) = r₀ + Σ (b²/e) λ/(e + λ).
        sigma_prior = hierarchy.parameters.get("sigma", UNUSED)
        follows = not (sigma_prior.own or not problem.family.has_sigma)
        energy = follows * (strength > 0) * pull**2 / information / working.misfit(solved)
        explained = energy @ (strength / (information + strength))

        level = hierarchy.parameters["intercept"], solved.coefficients()[0], np.exp(noise[0]) / abs(diagonal[0])
        scalars = [(sigma_prior, *noise), *_shape_and_lambdas(problem, pilot, {j: rungs[j] for j in free}), level]
        owned = np.where(membership.any(axis=1), 2 + membership @ np.arange(len(free)), -1)
        each = np.array([information, pull, floor, owners < 0, energy / max(explained, 1)])
        mixing = upper_inverse(solved.root / diagonal[:, None])
        unexplained = np.nan if not problem.family.has_sigma else max(1 - float(explained), 1e-12)
        rows = sample.outcome, sample.weights, sample.shares, sample.offset, columns[:, 1:].T
        data = packed(*rows, mixing, owned, each, *_tabulated(scalars), unexplained)
        return cls(data, floor, order, free)

    @property
    def size(self) -> int:
        return len(self.order) + 2 + len(self.free)

    def edf(self, problem: Problem, pilot: Pilot, rungs: Sequence[int], log_lambdas: Array) -> float:
        """The trace of the working hat matrix, averaged over a few draws of λ that span its range."""
        ranked, traces = log_lambdas[np.argsort(log_lambdas.sum(axis=1))], []
        count = (12 if len(self.order) < 100 else 3) if self.free else 1
        for values in ranked[((np.arange(count) + 0.5) / count * len(ranked)).astype(int)]:
            columns, precision = problem.columns(dict(enumerate(zip(rungs, values, strict=True))))
            variances = squared_norms(upper_inverse(pilot.working.solve(columns, precision).root))
            traces.append(len(precision) - precision @ variances)
        return float(np.mean(traces))


def _shape_and_lambdas(problem: Problem, pilot: Pilot, rungs: dict[int, int]) -> Iterator[Scalar]:
    hierarchy = problem.hierarchy
    for name, value in pilot.shapes.items():
        yield hierarchy.parameters[name], np.log(value), min(hierarchy.parameters[name].moments()[1], 0.4)
    if not pilot.shapes:
        yield UNUSED, 0.0, 1.0
    for index, rung in rungs.items():
        ladder = pilot.ladders[index]
        yield hierarchy.log_lambdas[index][rung], ladder.log_lambda[rung], ladder.spread[rung]


def _tabulated(scalars: Sequence[Scalar]) -> tuple[Array, Array, Array]:
    """Each scalar's centre and scale, where its table starts, and the tables end to end."""
    tables = [prior for prior, _, _ in scalars]
    units = [
        (np.clip(centre, *prior.nodes[[0, -1]]), min(sd, np.ptp(prior.nodes) / 4)) for prior, centre, sd in scalars
    ]
    starts = np.cumsum([0, *(len(prior.nodes) for prior in tables)])
    return np.array(units), starts, np.hstack([[prior.nodes, prior.log_density] for prior in tables])
