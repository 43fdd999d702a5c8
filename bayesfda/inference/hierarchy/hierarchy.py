"""The whole prior of a fit: η = offset + Fa + Σ Z̃u, with orthonormal F and each Z̃ = UDVᵀ orthogonal to it.

Counts and classes have σ = 1. Their `a` has a proper prior, as their penalties do, so that separated classes have a
posterior.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayesfda.arrays import Array
from bayesfda.families import Family
from bayesfda.families.likelihood import Parameters
from bayesfda.inference.form.mixed_form import MixedForm
from bayesfda.inference.hierarchy import hyperpriors
from bayesfda.inference.hierarchy.laws import LARGEST_EFFECT, GaussianLaw, SparseLaw, law_of
from bayesfda.inference.hierarchy.tables import Table
from bayesfda.models.sample import Sample


@dataclass(frozen=True)
class Hierarchy:
    """For counts and classes, `form` is built with the user's weights and never with working weights."""

    family: Family
    form: MixedForm
    flat_scale: float  # makes F's first column all ones, so that a₀ is the predictor of the average training row
    parameters: dict[str, Table]
    log_lambdas: tuple[tuple[Table, ...], ...]  # by penalty and rung
    rung_weights: tuple[Array, ...]

    @classmethod
    def of(cls, family: Family, form: MixedForm, rough: Array, given: Mapping[str, Any], unit_noise: float) -> Self:
        """`rough` is a guess at each row's linear predictor, and `given` holds the user's own priors."""
        hyperpriors.check_names(given, family, form)
        parameters = hyperpriors.of_parameters(given, family, rough, unit_noise)
        weights = tuple(np.array([rung.weight for rung in penalty.prior.rungs]) for penalty in form.penalties)
        flat_scale = float(1 / form.flat[0, 0])
        laws = [law_of(penalty, not family.has_sigma, flat_scale) for penalty in form.penalties]
        return cls(family, form, flat_scale, parameters, hyperpriors.of_lambdas(given, laws), weights)

    @cached_property
    def laws(self) -> list[GaussianLaw | SparseLaw]:
        return [law_of(penalty, self.bounded, self.flat_scale) for penalty in self.form.penalties]

    def with_scatter(self) -> Self:
        """With the constants of the replicates' priors folded into the priors of λ, for a sampler."""

        def folded(index: int, rung: int) -> Table:
            table, scatter = self.log_lambdas[index][rung], self.laws[index].scatter(rung)
            return table.times(scatter.log_constant(table.nodes)) if scatter else table

        ladders = (tuple(folded(j, rung) for rung in range(len(each))) for j, each in enumerate(self.log_lambdas))
        return replace(self, log_lambdas=tuple(ladders))

    def fixing(self, choices: Mapping[int, tuple[int, float]]) -> Self:
        """With these penalties held at a rung and a log λ."""
        log_lambdas, weights = list(self.log_lambdas), list(self.rung_weights)
        for index, (rung, value) in choices.items():
            if log_lambdas[index][0].own:
                name = self.form.penalties[index].name
                raise ValueError(f"priors gives λ of {name!r} a prior, but smoothing fixes it. Leave one of them out.")
            log_lambdas[index] = (Table.point(value),) * len(weights[index])
            weights[index] = np.eye(len(weights[index]))[rung]
        return replace(self, log_lambdas=tuple(log_lambdas), rung_weights=tuple(weights))

    @property
    def bounded(self) -> bool:
        """Without a σ to scale the priors, effects are held to a plausible size."""
        return not self.family.has_sigma

    @cached_property
    def flat(self) -> Array:
        """The change in θ for each element of `a`."""
        return self.form.flat * self.flat_scale

    @cached_property
    def flat_precision(self) -> Array:
        return (np.arange(self.flat.shape[1]) > 0) * self.bounded / LARGEST_EFFECT**2

    def theta(self, index: int, rung_index: int, effects: Array, orthogonal: bool = True) -> Array:
        """One penalty's part of θ, for each row of its u: that of Z̃u, or of Zu if not `orthogonal`."""
        penalty = self.form.penalties[index]
        rung = penalty.prior.rungs[rung_index]
        scaled = effects * rung.scales
        theta = -(scaled @ penalty.overlap[:, rung.atoms].T * orthogonal) @ self.form.flat.T
        theta[:, penalty.columns] += scaled @ penalty.prior.dictionary[:, rung.atoms].T
        return theta

    def completed(
        self, index: int, rung: int, inside: Array, log_lambda: Array, sigma: Array, rng: np.random.Generator
    ) -> Array:
        """One penalty's part of θ, for draws of Vᵀu."""
        prior_sd = (sigma * np.exp(-log_lambda / 2))[:, None]
        return self.theta(index, rung, self.form.penalties[index].blocks[rung].completed(inside, prior_sd, rng))


class Problem:
    """A hierarchy with its data. The coefficients that the likelihood sees are `a` and each penalty's Vᵀu."""

    def __init__(self, hierarchy: Hierarchy, sample: Sample) -> None:
        self.hierarchy, self.sample, self.family = hierarchy, sample, hierarchy.family
        self.penalties = hierarchy.form.penalties
        self.flat = sample.features @ hierarchy.flat
        self._atoms = [
            sample.features[:, each.columns] @ each.prior.dictionary - self.flat @ each.overlap / hierarchy.flat_scale
            for each in self.penalties
        ]
        self._scores: dict[tuple[int, int], Array] = {}

    def atoms(self, index: int, rung_index: int) -> Array:
        """Z̃."""
        rung = self.penalties[index].prior.rungs[rung_index]
        return self._atoms[index][:, rung.atoms] * rung.scales

    def scores(self, index: int, rung: int) -> Array:
        """Z̃V."""
        if (index, rung) not in self._scores:
            self._scores[index, rung] = self.atoms(index, rung) @ self.penalties[index].blocks[rung].right
        return self._scores[index, rung]

    def columns(self, choices: Mapping[int, tuple[int, float]], bound: float = 1.0) -> tuple[Array, Array]:
        """F beside the scores of these penalties at a rung and log λ each, and their prior precisions.

        `bound` scales the part of those that holds counts and classes to a plausible size.
        """
        scores, precisions = [self.flat], [bound * self.hierarchy.flat_precision]
        for index, (rung, log_lambda) in choices.items():
            scores.append(self.scores(index, rung))
            precisions.append(np.exp(log_lambda) + bound * self.hierarchy.laws[index].extra_precision(rung))
        return np.hstack(scores), np.concatenate(precisions)

    def owners(self, rungs: Sequence[int]) -> Array:
        """The penalty that each of the columns belongs to, or −1 for F."""
        sizes = [self.flat.shape[1], *(block.right.shape[1] for block in self.hierarchy.form.blocks(rungs))]
        return np.repeat(np.arange(-1, len(rungs)), sizes)

    def log_likelihood(self, predictor: Array, parameters: Parameters) -> Any:
        return self.family.log_likelihood(self.sample.outcomes, predictor, parameters)
