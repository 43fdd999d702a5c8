"""Coordinates in which the posterior is nearly standard normal, whatever σ and λ are.

At the pilot's λ₀ the coefficients c have precision RᵀR/σ². With T the inverse of R scaled to a unit diagonal, the
elements of w = T⁻¹c are independent, with precision (e + λ₀)/σ² and mean b/(e + λ₀). The sampler moves z, where

    w = (b + σ √(e + λ) z) / (e + λ)

That is exact for a Gaussian outcome and one penalty. Otherwise it is only a change of variables, with its Jacobian.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bayesfda.arrays import Array, squared_norms
from bayesfda.engines.sampling.hierarchy import Problem
from bayesfda.engines.sampling.laplace import Pilot, log_sigma
from bayesfda.engines.sampling.tables import Table
from bayesfda.linalg import upper_inverse

UNUSED = Table(np.linspace(-8, 8, 161), -(np.linspace(-8, 8, 161) ** 2) / 2, "for a parameter the family lacks")


@dataclass(frozen=True)
class Whitening:
    """The data of the compiled model, for one rung of each penalty.

    Its scalars are log σ, the log of the shape, each free log λ, and last the intercept.
    """

    data: dict[str, Any]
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
        noise, mean = log_sigma(problem, solved.residual), solved.projected / diagonal
        # Where the subtraction leaves almost nothing, a mean of b/(e + λ) would run away as λ falls.
        least = np.minimum(strength, (mean * diagonal**2 / (5 * np.exp(noise[0]))) ** 2)
        information = np.maximum(diagonal**2 - strength, np.maximum(least, 1e-14 * strength))
        pull = mean * (information + strength)

        # Left to its default prior, σ² follows the penalized sum of squares R(λ) = r₀ + Σ (b²/e) λ/(e + λ).
        sigma_prior = hierarchy.parameters.get("sigma", UNUSED)
        follows = not (sigma_prior.own or problem.family.discrete)
        energy = follows * (strength > 0) * pull**2 / information / max(solved.residual, 1e-300)
        explained = energy @ (strength / (information + strength))

        shape_prior = hierarchy.parameters.get(problem.family.shape_name, UNUSED)
        shape = (np.log(pilot.shape), min(shape_prior.moments()[1], 0.4)) if problem.family.shape_name else (0.0, 1.0)
        scalars = [(sigma_prior, *noise), (shape_prior, *shape)]
        for index in free:
            ladder, rung = pilot.ladders[index], rungs[index]
            scalars.append((hierarchy.log_lambdas[index][rung], ladder.log_lambda[rung], ladder.spread[rung]))
        scalars.append(
            (hierarchy.parameters["intercept"], solved.coefficients()[0], np.exp(noise[0]) / abs(diagonal[0]))
        )
        data = {
            "outcome": sample.outcome,
            "weights": sample.weights,
            "offset": sample.offset,
            "columns": columns * (np.arange(len(order)) > 0),  # the intercept is added once it is inside its support
            "mixing": upper_inverse(solved.root / diagonal[:, None]),
            "membership": membership,
            "information": information,
            "pull": pull,
            "floor": floor,
            "unpenalized": (owners < 0).astype(float),
            "energy": energy / max(explained, 1),
            "unexplained": np.array([max(1 - explained, 1e-12)]),
        }
        return cls(data | _tabulated(scalars), order, free)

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


def _tabulated(scalars: Sequence[tuple[Table, float, float]]) -> dict[str, Array]:
    """Each prior, in units of the pilot's SD about its centre. The tables lie end to end, for one look-up."""
    centres, scales, tables, starts, end = [], [], [], [], 0.0
    for prior, centre, scale in scalars:
        centres.append(float(np.clip(centre, *prior.nodes[[0, -1]])))
        scales.append(min(scale, np.ptp(prior.nodes) / 4))
        nodes = np.unique(((prior.nodes - centres[-1]) / scales[-1]).clip(-1e5, 1e5).round(6))
        tables.append((nodes, np.interp(centres[-1] + scales[-1] * nodes, prior.nodes, prior.log_density)))
        starts.append(end + 1 - nodes[0])
        end = starts[-1] + nodes[-1]
    # A table's first slope also serves a value that rounds to just below it.
    nodes = np.concatenate(
        [start + np.r_[each[0] - 0.5, each[1:-1]] for start, (each, _) in zip(starts, tables, strict=True)]
    )
    slopes = [np.diff(density) / np.diff(each) for each, density in tables]
    levels = [density[:-1] - slope * each[:-1] for slope, (each, density) in zip(slopes, tables, strict=True)]
    return {
        "centres": np.array(centres),
        "scales": np.array(scales),
        "lows": np.array([each[0] for each, _ in tables]),
        "highs": np.array([each[-1] for each, _ in tables]),
        "starts": np.array(starts),
        "nodes": nodes,
        "slopes": np.concatenate(slopes),
        "levels": np.concatenate(levels),
    }
