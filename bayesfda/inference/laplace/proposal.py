"""Independent draws from the Laplace approximation, and their importance ratios against the true posterior."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from bayesfda.arrays import Array, squared_norms
from bayesfda.families.likelihood import Likelihood
from bayesfda.inference.chains.importance import systematic_counts
from bayesfda.inference.chains.trace import coefficient_columns
from bayesfda.inference.laplace.centre import Centre
from bayesfda.inference.laplace.parameters import Profiles
from bayesfda.inference.laplace.strata import TEMPERING, Strata, Stratum, strata_of
from bayesfda.inference.laplace.working import summed_blocks
from bayesfda.models.sample import Sample

type Columns = dict[str, Array]  # named arrays that lead with the draw

BATCH = 250  # draws whose likelihood is found at once
DOF_A_COEFFICIENT = 3  # of heavy-tailed draws: the scale then varies by about as much as a normal draw's length does


@dataclass(frozen=True)
class Proposal:
    """The rungs and λs are drawn first, then the family's parameters, and then the coefficients given both."""

    centre: Centre
    strata: Strata
    profiles: Profiles
    heavy_tailed: bool = False  # only for draws that will all be weighed

    @classmethod
    def of(cls, centre: Centre, rng: np.random.Generator) -> Self:
        curved = centre.quadratic.hierarchy.family.has_sigma
        return cls(centre, strata_of(centre, rng), Profiles.of(centre.peak, centre.marginal, curved))

    def draw(self, count: int, rng: np.random.Generator) -> Columns:
        """In random order."""
        counts = systematic_counts(self.strata.weights, count, rng)
        members = zip(self.strata.members, counts, strict=True)
        parts = [self._within(stratum, size, rng) for stratum, size in members if size]
        return parts[0] if len(parts) == 1 else taken(joined(parts), rng.permutation(count))

    def log_ratios(self, drawn: Columns) -> Array:
        """log posterior − log approximation, up to a constant. The priors of λ and of the coefficients cancel.

        What is left is the log likelihood less its quadratic, and the terms in the family's parameters.
        """
        quadratic = self.centre.quadratic
        hierarchy = quadratic.hierarchy
        family = hierarchy.family
        ratios = -drawn["log_proposal"]
        for start in range(0, len(ratios), BATCH):
            batch = slice(start, start + BATCH)
            ratios[batch] += _log_likelihood(family, quadratic.directions.sample, taken(drawn, batch))
        for name in family.parameter_names:
            ratios += hierarchy.parameters[name](np.log(drawn[name]))
        misfit = quadratic.misfit(drawn["theta"])
        if not family.has_sigma:
            return ratios + misfit / 2
        sigma = drawn["sigma"]
        ratios += (misfit - drawn["residual"]) / (2 * sigma**2) + hierarchy.flat.shape[1] * np.log(sigma)
        return ratios - quadratic.log_fit(drawn["residual"])

    def _within(self, stratum: Stratum, count: int, rng: np.random.Generator) -> Columns:
        quadratic = self.centre.quadratic
        hierarchy = quadratic.hierarchy
        rungs, log_lambdas, at, keys = stratum.draw(count, rng)
        logs, log_proposal = self.profiles.draw(count, rng, TEMPERING if self.heavy_tailed else 1.0)
        drawn = dict(zip(hierarchy.family.parameter_names, np.exp(logs.T), strict=True))
        noise = rng.standard_normal((count, len(at.precision)))
        if self.heavy_tailed:
            noise, log_ratio = _as_student(noise, rng)
            log_proposal += log_ratio
        if coupling := self.centre.coupling:
            shifted = noise + at.along_noise(keys, coupling.pull(logs, at.directions))
            log_proposal += (squared_norms(shifted) - squared_norms(noise)) / 2
            noise = shifted
        if hierarchy.family.has_sigma:
            drawn["residual"] = at.residual(keys)
            drawn["sigma"] *= quadratic.relative_sigma(drawn["residual"])
            noise *= drawn["sigma"][:, None]
        sigma = drawn.get("sigma", np.ones(count))

        coefficients = at.coefficients(keys, noise)
        return drawn | {
            **coefficient_columns(hierarchy, rungs, coefficients, at.order),
            "theta": coefficients @ at.directions.T,  # as `RungDirections` has it
            "log_lambdas": log_lambdas,
            "rungs": np.tile(np.array(rungs, dtype=int), (count, 1)),
            "penalty": coefficients**2 @ at.precision / sigma**2,
            "edf": np.full(count, at.mean_edf(keys)),
            "log_proposal": log_proposal,
        }


def _log_likelihood(family: Likelihood, sample: Sample, drawn: Columns) -> Array:
    """Of each draw."""
    theta = drawn["theta"]
    parameters = {name: drawn[name][:, None] for name in family.parameter_names}
    total = np.zeros(len(theta))
    for rows in summed_blocks(family, len(sample), len(theta)):
        predictor = theta @ sample.features[rows].T
        predictor += sample.offset[rows]
        with np.errstate(over="ignore"):  # such a draw has no weight
            total += family.log_likelihood(sample.outcomes.take(rows), predictor, parameters)
    return total


def _as_student(noise: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Rows of standard normals made multivariate Student-t, and their log density over the normal one."""
    count, size = noise.shape
    dof = DOF_A_COEFFICIENT * size
    noise = noise * np.sqrt(dof / rng.chisquare(dof, (count, 1)))
    squares = squared_norms(noise)
    constant = special.gammaln((dof + size) / 2) - special.gammaln(dof / 2) - size / 2 * np.log(dof / 2)
    return noise, constant - (dof + size) / 2 * np.log1p(squares / dof) + squares / 2


def joined(parts: list[Columns]) -> Columns:
    return {name: np.concatenate([each[name] for each in parts]) for name in parts[0]}


def taken(drawn: Columns, rows: Array | slice) -> Columns:
    return {name: values[rows] for name, values in drawn.items()}
