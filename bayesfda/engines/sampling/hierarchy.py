"""The whole prior of a fit: η = offset + Fa + Σ Z̃u, with orthonormal F and each Z̃ = UDVᵀ orthogonal to it.

Counts and classes have σ = 1, and no direction of η may have a prior RMS above LARGEST_EFFECT. That adds d²/(n · 2.5²)
to the precision λ of each element of Vᵀu, and gives `a` a proper prior, so that separated classes have a posterior.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import logsumexp

from bayesfda.arrays import Array
from bayesfda.engines.mixed_form import MixedForm
from bayesfda.engines.sampling import hyperpriors
from bayesfda.engines.sampling.tables import Table
from bayesfda.engines.scatter import Scatter
from bayesfda.families import Family
from bayesfda.models.sample import Sample

LARGEST_EFFECT = 2.5  # on the log or logit scale
LARGEST_TERM = 2.5  # the same for all of a term's directions together, as a soft limit on λ
LARGEST_ATOM = 25.0  # overlapping atoms of a sparse prior cancel each other, so each needs more room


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
        plain = cls(family, form, float(1 / form.flat[0, 0]), parameters, hyperpriors.of_lambdas(given, form), weights)
        if not family.discrete:
            return plain
        ladders = (tuple(plain._damped(j, rung) for rung in range(len(each))) for j, each in enumerate(weights))
        return replace(plain, log_lambdas=tuple(ladders))

    def _damped(self, index: int, rung: int) -> Table:
        """The default prior of log λ, times a half-normal density of the prior RMS of the term's whole part of η."""
        prior, extra = self.log_lambdas[index][rung], self.extra_precision(index, rung)
        if prior.own or self.form.penalties[index].prior.slots:
            return prior
        mean_square = LARGEST_EFFECT**2 * np.sum(extra / (extra + np.exp(prior.nodes)[:, None]), axis=1)
        log_density = prior.log_density - mean_square / (2 * LARGEST_TERM**2)
        description = f"{prior.description}, damped by HalfNormal({LARGEST_TERM:g}) on the term's prior RMS"
        return Table(
            prior.nodes, log_density - logsumexp(log_density - prior.log_density + prior.log_mass), description
        )

    def scatter(self, index: int, rung: int) -> Scatter | None:
        """The replicates' prior, where its constant depends on λ alone.

        A sparse term's would depend on its atoms, and a count's or a class's on the working weights. Those go
        without, and so count the scans' differences as data, which smooths a little more.
        """
        penalty = self.form.penalties[index]
        return None if self.family.discrete or penalty.prior.slots else penalty.blocks[rung].spectrum.scatter

    def with_scatter(self) -> Self:
        """With those constants folded into the priors of λ, for a sampler."""

        def folded(index: int, rung: int) -> Table:
            table, scatter = self.log_lambdas[index][rung], self.scatter(index, rung)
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

    @cached_property
    def flat(self) -> Array:
        """The change in θ for each element of `a`."""
        return self.form.flat * self.flat_scale

    @cached_property
    def flat_precision(self) -> Array:
        return (np.arange(self.flat.shape[1]) > 0) * self.family.discrete / LARGEST_EFFECT**2

    @property
    def atom_precision(self) -> float:
        return self.family.discrete / LARGEST_ATOM**2

    def extra_precision(self, index: int, rung: int) -> Array:
        singular = self.form.penalties[index].blocks[rung].spectrum.singular
        return self.family.discrete * (singular / (self.flat_scale * LARGEST_EFFECT)) ** 2

    def theta(self, index: int, rung_index: int, effects: Array, orthogonal: bool = True) -> Array:
        """One penalty's part of θ, for each row of its u: that of Z̃u, or of Zu if not `orthogonal`."""
        penalty = self.form.penalties[index]
        rung = penalty.prior.rungs[rung_index]
        scaled = effects * rung.scales
        theta = -(scaled @ penalty.overlap[:, rung.atoms].T * orthogonal) @ self.form.flat.T
        theta[:, penalty.columns] += scaled @ penalty.prior.dictionary[:, rung.atoms].T
        return theta

    def effects(self, index: int, rung: int, strength: Any, noise: Any) -> Any:
        """u from its prior, given λ and N(0, σ²) noise. It serves NumPy and PyMC alike."""
        if self.family.discrete:
            right = self.form.penalties[index].blocks[rung].right
            narrowing = (strength / (strength + self.extra_precision(index, rung))) ** 0.5
            noise = noise + (noise @ right * (narrowing - 1)) @ right.T
        return noise / strength**0.5

    def slot_sd(self, strength: Any, local: Any) -> Any:
        """The SD of a sparse prior's coefficient, in units of σ, given λ and its half-Cauchy scale."""
        return (strength / local**2 + self.atom_precision) ** -0.5

    def completed(
        self, index: int, rung: int, inside: Array, log_lambda: Array, sigma: Array, rng: np.random.Generator
    ) -> Array:
        """One penalty's part of θ, for draws of Vᵀu. Outside V the data say nothing, so u is drawn from its prior."""
        right = self.form.penalties[index].blocks[rung].right
        if right.shape[1] == len(right):
            return self.theta(index, rung, inside @ right.T)
        free = (sigma * np.exp(-log_lambda / 2))[:, None] * rng.standard_normal((len(inside), len(right)))
        return self.theta(index, rung, free + (inside - free @ right) @ right.T)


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
            precisions.append(np.exp(log_lambda) + bound * self.hierarchy.extra_precision(index, rung))
        return np.hstack(scores), np.concatenate(precisions)

    def owners(self, rungs: Sequence[int]) -> Array:
        """The penalty that each of the columns belongs to, or −1 for F."""
        sizes = [self.flat.shape[1], *(block.right.shape[1] for block in self.hierarchy.form.blocks(rungs))]
        return np.repeat(np.arange(-1, len(rungs)), sizes)

    def log_likelihood(self, predictor: Array, sigma: Any, shape: Any) -> Any:
        sample = self.sample
        return self.family.weighted_log_density(sample.outcome, predictor, sample.weights, sigma, shape) @ sample.shares


def in_slots(held: Array, values: Array, n_atoms: int) -> Array:
    """Each draw's coefficient on every atom, from the atom and the value in each of its slots."""
    effects = np.zeros((len(held), n_atoms))
    np.add.at(effects, (np.arange(len(held))[:, None], held), values)
    return effects
