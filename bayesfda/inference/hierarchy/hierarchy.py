"""The whole prior of a fit: η = offset + Fa + Σ Z̃u, with orthonormal F and each Z̃ = UDVᵀ orthogonal to it.

Counts and classes have σ = 1. Their `a` has a proper prior, as their penalties do, so that separated classes have a
posterior.

A covariate's effect that has a user's prior is itself one of the last elements of `a`. Its direction then has no other
prior, and no Z̃ is made orthogonal to it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from bayesfda.arrays import Array, Matrix
from bayesfda.families import Family
from bayesfda.inference.form.mixed_form import MixedForm
from bayesfda.inference.hierarchy import hyperpriors
from bayesfda.inference.hierarchy.density import Density
from bayesfda.inference.hierarchy.hyperpriors import EffectPrior, Given
from bayesfda.inference.hierarchy.laws import LARGEST_EFFECT, GaussianLaw, SparseLaw, law_of, log_lambda_for
from bayesfda.terms.design import Design


class Choice(NamedTuple):
    rung: int
    log_lambda: float


type Choices = Mapping[int, Choice]  # by the penalty's place


@dataclass(frozen=True)
class Hierarchy:
    """For counts and classes, `form` is built with the user's weights and never with working weights."""

    family: Family
    form: MixedForm
    flat_scale: float  # makes F's first column all ones, so that a₀ is the predictor of the average training row
    parameters: dict[str, Density]
    log_lambdas: tuple[tuple[Density, ...], ...]  # by penalty and rung
    rung_weights: tuple[Array, ...]
    effects: tuple[EffectPrior, ...] = ()
    log_sds: dict[str, Density] = field(default_factory=dict)  # by group; its `log_lambdas` then hold at one σ only

    @classmethod
    def of(cls, family: Family, design: Design, form: MixedForm, rough: Array, own: Given) -> Self:
        """`rough` is a guess at each row's linear predictor."""
        given = own.distributions
        hyperpriors.check_names(given, family, design, form)
        spread = float(rough.std()) if family.has_sigma else 1.0
        flat_scale = float(1 / form.flat[0, 0])
        hierarchy = cls(
            family,
            form,
            flat_scale,
            parameters=hyperpriors.of_parameters(given, family, float(rough.mean()), spread, own.unit_noise),
            log_lambdas=(),
            rung_weights=tuple(np.array([rung.weight for rung in each.prior.rungs]) for each in form.penalties),
            effects=hyperpriors.of_effects(given, design, form.flat * flat_scale * spread),
            log_sds=hyperpriors.of_sds(given, design, spread),
        )
        return replace(hierarchy, log_lambdas=hyperpriors.of_lambdas(given, hierarchy.laws)).at_sigma(spread)

    @cached_property
    def laws(self) -> list[GaussianLaw | SparseLaw]:
        rows = self._effect_rows
        return [law_of(each, self.family, self.bounded, self.flat_scale, rows) for each in self.form.penalties]

    def at_sigma(self, sigma: float) -> Self:
        """With the priors of λ that those of the groups' SDs imply at this σ."""
        log_lambdas = list(self.log_lambdas)
        for index, penalty in enumerate(self.form.penalties):
            if prior := self.log_sds.get(penalty.name):
                nodes = log_lambda_for(np.log(sigma), prior.nodes[::-1])
                log_lambdas[index] = (replace(prior, nodes=nodes, log_density=prior.log_density[::-1] - np.log(2)),)
        return replace(self, log_lambdas=tuple(log_lambdas))

    def with_scatter(self) -> Self:
        """With the constants of the replicates' priors folded into the priors of λ, for a sampler."""

        def folded(index: int, rung: int) -> Density:
            prior = self.log_lambdas[index][rung]
            scatter = self.laws[index].scatter(rung)
            return prior.times(scatter.log_constant(prior.nodes)) if scatter else prior

        ladders = (tuple(folded(j, rung) for rung in range(len(each))) for j, each in enumerate(self.log_lambdas))
        return replace(self, log_lambdas=tuple(ladders))

    @property
    def own_priors(self) -> dict[str, Density]:
        """The user's, by the name of what they are on."""
        priors = self.parameters | {effect.name: effect.density for effect in self.effects}
        for penalty, by_rung in zip(self.form.penalties, self.log_lambdas, strict=True):
            if penalty.name in self.log_sds:
                priors[hyperpriors.sd_name(penalty.name)] = self.log_sds[penalty.name]
            else:
                priors[f"lambda_{penalty.name}"] = by_rung[0]
        return {name: prior for name, prior in priors.items() if prior.own}

    def with_own_priors(self, priors: Mapping[str, Density]) -> Self:
        """With these in place of `own_priors`."""
        log_lambdas = [
            (priors.get(f"lambda_{penalty.name}", by_rung[0]), *by_rung[1:])
            for penalty, by_rung in zip(self.form.penalties, self.log_lambdas, strict=True)
        ]
        return replace(
            self,
            parameters={name: priors.get(name, prior) for name, prior in self.parameters.items()},
            log_lambdas=tuple(log_lambdas),
            effects=tuple(replace(effect, density=priors[effect.name]) for effect in self.effects),
            log_sds={group: priors[hyperpriors.sd_name(group)] for group in self.log_sds},
        )

    def fixing(self, choices: Choices) -> Self:
        """With these penalties held at a rung and a log λ."""
        log_lambdas = list(self.log_lambdas)
        weights = list(self.rung_weights)
        for index, (rung, value) in choices.items():
            if log_lambdas[index][0].own:
                name = self.form.penalties[index].name
                raise ValueError(f"priors gives λ of {name!r} a prior, but smoothing fixes it. Leave one of them out.")
            log_lambdas[index] = (Density.point(value),) * len(weights[index])
            weights[index] = np.eye(len(weights[index]))[rung]
        return replace(self, log_lambdas=tuple(log_lambdas), rung_weights=tuple(weights))

    @property
    def free(self) -> list[int]:
        """The penalties whose λ is not held fixed."""
        return [index for index, by_rung in enumerate(self.log_lambdas) if not by_rung[0].fixed]

    @property
    def bounded(self) -> bool:
        """Without a σ to scale the priors, effects are held to a plausible size."""
        return not self.family.has_sigma

    @cached_property
    def flat(self) -> Array:
        """The change in θ for each element of `a`."""
        flat = self.form.flat * self.flat_scale
        if not self.effects:
            return flat
        rows = flat[self.effect_columns, 1:]
        others = np.linalg.qr(rows.T, mode="complete").Q[:, len(rows) :]
        return np.hstack([flat[:, :1], flat[:, 1:] @ others, flat[:, 1:] @ np.linalg.pinv(rows, rtol=0)])

    @property
    def effect_columns(self) -> list[int]:
        return [effect.column for effect in self.effects]

    @property
    def effect_places(self) -> slice:
        """The elements of `a` that are `effects`."""
        count = self.form.flat.shape[1]
        return slice(count - len(self.effects), count)

    @property
    def _effect_rows(self) -> Array | None:
        return self.form.flat[self.effect_columns] if self.effects else None

    @cached_property
    def flat_precision(self) -> Array:
        precision = np.zeros(self.flat.shape[1])
        precision[1 : self.effect_places.start] = self.bounded / LARGEST_EFFECT**2
        return precision

    def theta(self, index: int, rung_index: int, effects: Array, orthogonal: bool = True) -> Array:
        """One penalty's part of θ, for each row of its u: that of Z̃u, or of Zu if not `orthogonal`."""
        penalty = self.form.penalties[index]
        rung = penalty.prior.rungs[rung_index]
        scaled = effects * rung.scales
        theta = -(scaled @ penalty.overlap[:, rung.atoms].T * orthogonal) @ self.form.flat.T
        theta[:, penalty.columns] += scaled @ penalty.prior.dictionary[:, rung.atoms].T
        if self.effects:
            theta -= theta[:, self.effect_columns] @ self.flat[:, self.effect_places].T
        return theta

    def on_dictionary(self, index: int, rows: Matrix) -> Matrix:
        """Linear functions of θ, as functions of the coefficients of one penalty's atoms: for features, Z̃."""
        penalty = self.form.penalties[index]
        product = rows[:, penalty.columns] @ penalty.prior.dictionary
        along_flat = rows @ self._projected
        return product - along_flat @ penalty.overlap if along_flat.any() else product

    @cached_property
    def _projected(self) -> Array:
        """What each Z is made orthogonal to: all of F, less the effects that have priors."""
        return self.form.flat - self.flat[:, self.effect_places] @ self.form.flat[self.effect_columns]

    @cached_property
    def n_informed(self) -> int:
        """The most coefficients that the likelihood sees on any rungs."""
        return self.flat.shape[1] + sum(law.most_directions for law in self.laws)

    def completed(self, index: int, rung: int, inside: Array, prior_sd: Array, rng: np.random.Generator) -> Array:
        """One penalty's part of θ, for draws of Vᵀu and of σ/√λ."""
        block = replace(self.form.penalties[index].blocks[rung], right=self.laws[index].directions(rung))
        return self.theta(index, rung, block.completed(inside, prior_sd[:, None], rng))
