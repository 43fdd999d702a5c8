"""A fit's model in the user's coordinates. Its variables have the names that `to_arviz` gives them."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from bayesfda.arrays import Array
from bayesfda.export.arviz_tree import named
from bayesfda.families.likelihood import Parameters
from bayesfda.fitting.elimination import as_dense
from bayesfda.fitting.record import Fit
from bayesfda.inference.hierarchy.definition import Definition, Scale, Scales, define
from bayesfda.inference.hierarchy.density import Density
from bayesfda.inference.hierarchy.distributions import variable
from bayesfda.inference.hierarchy.hyperpriors import Given, sd_name
from bayesfda.inference.hierarchy.laws import SparseLaw, log_lambda_for
from bayesfda.inference.hierarchy.problem import Problem
from bayesfda.inference.hierarchy.toolkit import pm, pt
from bayesfda.inputs.row_labels import observation_coords
from bayesfda.messages import listing
from bayesfda.results.prior import hierarchy_of
from bayesfda.terms.base import suffixed


def build(fit: Fit, rung: str | Mapping[str, str] | None) -> Any:
    fit = as_dense(fit, "to_pymc()")
    sample, places = fit.data("to_pymc()").sample.merged()
    given = Given(fit.settings.priors or {}, fit.solution.unit_noise)
    definition = Definition.of(Problem(hierarchy_of(fit), sample), _rungs(fit, rung), given)
    first = np.unique(places, return_index=True)[1]
    with pm.Model(coords=observation_coords(fit.observed.index[first])) as model:
        model.add_coord("feature", range(fit.design.size))
        features = pm.Data("features", sample.features, dims=("obs", "feature"))
        define(fit.family, definition.precisions, features.T, sample.offset, Named(fit, definition))
    return model


class Named:
    """Each unknown is a random variable, or a function of some, so the model can be drawn from."""

    def __init__(self, fit: Fit, definition: Definition) -> None:
        self.fit = fit
        self.definition = definition
        self.hierarchy = definition.problem.hierarchy
        self.log_sigma = pt.zeros(())
        self.log_lambdas: dict[int, Any] = {}  # of the penalties whose λ is free

    def scales(self) -> Scales:
        logs = [self._log_parameter(scale) for scale in self.definition.parameters]
        if self.fit.family.has_sigma:
            self.log_sigma = logs[0]
        self.log_lambdas = {index: self._log_lambda(scale) for index, scale in self.definition.penalties.items()}
        return Scales(self.log_sigma, pt.as_tensor([*logs, *self.log_lambdas.values()]))

    def coefficients(self, precision: Any) -> Any:
        """θ. Beside c it has what the training rows cannot see: u across its directions."""
        sds = precision**-0.5
        owners = self.definition.problem.owners(self.definition.rungs)
        theta = self._unpenalized(sds)
        for index, rung in enumerate(self.definition.rungs):
            theta = theta + self._penalized(index, rung, sds[np.flatnonzero(owners == index)])
        _name_parts(self.fit, theta)
        return theta

    def observe(self, predictor: Any, parameters: Parameters) -> None:
        """`y` counts each row once. Potentials make up the difference from the whole likelihood."""
        family = self.fit.family
        outcomes = self.definition.problem.sample.outcomes
        predictor = pm.Deterministic("predictor", predictor, dims="obs")
        distribution = family.in_pymc(pm, predictor, family.weighted(outcomes, parameters))
        observed = family.restore(outcomes.values)
        y = pm.modelcontext(None).register_rv(distribution, "y", observed=observed, dims=("obs",))
        unshared = family.log_likelihood_in_pymc(pm, outcomes._replace(shares=1.0), predictor, parameters)
        if family.frequency_weights and (outcomes.weights != 1).any():
            pm.Potential("frequency_weights", unshared - pm.logp(y, observed).sum())
        if (outcomes.shares != 1).any():
            whole = family.log_likelihood_in_pymc(pm, outcomes, predictor, parameters)
            pm.Potential("replicate_shares", whole - unshared)

    def times(self, vector: Any, matrix: Any) -> Any:
        return vector @ matrix

    def _log_parameter(self, scale: Scale) -> Any:
        if scale.distribution is not None:
            return pt.log(variable(scale.name, scale.distribution)) - scale.shift
        if scale.name == "sigma":
            value = self.fit.noise_sd * pt.exp(pm.Flat("log_relative_sigma"))
        else:
            value = pt.exp(_tabulated(f"log_{scale.name}", scale.table))
        return pt.log(pm.Deterministic(scale.name, value)) - scale.shift

    def _log_lambda(self, scale: Scale) -> Any:
        name = partial(self._named, term=scale.name)
        if scale.distribution is None:
            log_lambda = _tabulated(name("log_lambda"), scale.table)
        elif scale.is_sd:
            log_sd = pt.log(variable(sd_name(scale.name), scale.distribution))
            log_lambda = pm.Deterministic(name("log_lambda"), log_lambda_for(self.log_sigma, log_sd))
        elif scale.by_log:
            log_lambda = pm.Deterministic(name("log_lambda"), pt.log(variable(name("lambda"), scale.distribution)))
        else:
            log_lambda = variable(name("log_lambda"), scale.distribution)
        if scale.scatter:
            pm.Potential(name("scatter"), scale.scatter.log_constant(log_lambda[None]))
        return log_lambda

    def _unpenalized(self, sds: Any) -> Any:
        """The predictor of the average training row, the RMS of each direction with no penalty, and effects."""
        flat = self.hierarchy.flat
        theta = pt.zeros(len(flat))
        for level in self.definition.levels:
            name = suffixed("effect_of", level.name) if level.place else "average_predictor"
            theta = theta + variable(name, level.distribution) * flat[:, level.place]
        if all(level.place for level in self.definition.levels):
            average = self.fit.solution.average_row @ self.fit.posterior.mean
            theta = theta + (average + pm.Flat("average_predictor_shift")) * flat[:, 0]

        others = slice(1, self.hierarchy.effect_places.start)
        if count := flat[:, others].shape[1]:
            pm.modelcontext(None).add_coord("direction", range(count))
            if self.definition.precisions.is_flat[others].all():
                theta = theta + flat[:, others] @ pm.Flat("unpenalized", dims="direction")
            else:
                theta = theta + flat[:, others] @ pm.Normal("unpenalized", 0, sds[others], dims="direction")
        return theta

    def _penalized(self, index: int, rung: int, sds: Any) -> Any:
        """One term's part of θ."""
        law = self.hierarchy.laws[index]
        name = partial(self._named, term=law.penalty.name)
        n_atoms = len(law.penalty.prior.rungs[rung].atoms)
        sigma = pt.exp(self.log_sigma)
        strength = pt.exp(self.log_lambdas.get(index, self.hierarchy.log_lambdas[index][rung].nodes[0]))
        if isinstance(law, SparseLaw):
            effects = sigma * law.in_pymc(pm, strength, name)
        else:
            pm.modelcontext(None).add_coord(name("atom"), range(n_atoms))
            noise = pm.Normal(name("z"), dims=name("atom"))
            unseen = law.scaled(rung, noise, along=0.0, across=sigma / pt.sqrt(strength))
            effects = unseen + self._seen(index, rung, sds) @ law.directions(rung).T
        return effects @ pt.constant(self.hierarchy.theta(index, rung, np.eye(n_atoms)))

    def _seen(self, index: int, rung: int, sds: Any) -> Any:
        """Vᵀu = m + s·r, with r ~ N(−m/s, sd²/s²).

        That is N(0, sd²) for any m and s. These are near its posterior mean and SD at the current σ and λ, so NUTS
        meets no funnel, whether the prior or the data decide a direction.
        """
        problem = self.definition.problem
        name = partial(self._named, term=problem.penalties[index].name)
        scores = problem.scores(index, rung)
        weighted = scores * problem.sample.shared_weights[:, None]
        noise_variance = pt.exp(2 * self.log_sigma)
        spread = (sds**-2 + np.sum(weighted * scores, axis=0) / noise_variance) ** -0.5
        centre = spread**2 * (self._left_to(index) @ weighted) / noise_variance
        pm.modelcontext(None).add_coord(name("component"), range(scores.shape[1]))
        return centre + spread * pm.Normal(name("r"), -centre / spread, sds / spread, dims=name("component"))

    def _left_to(self, index: int) -> Array:
        """What one term has to explain: its fitted part of η, and the residuals where they are on η's scale."""
        problem = self.definition.problem
        sample = problem.sample
        columns = problem.penalties[index].columns
        mean = self.fit.posterior.mean
        residuals = sample.outcome - sample.offset - sample.features @ mean if problem.family.conjugate else 0.0
        return sample.features[:, columns] @ mean[columns] + residuals

    def _named(self, base: str, term: str) -> str:
        return named(base, term, self.hierarchy.form.penalties)


def _name_parts(fit: Fit, theta: Any) -> None:
    pm.Deterministic("intercept", theta[0])
    for labels, values in fit.design.labelled(theta):
        pm.modelcontext(None).add_coord(labels.dimension, labels.places)
        pm.Deterministic(labels.variable, values, dims=labels.dimension)


def _rungs(fit: Fit, asked: str | Mapping[str, str] | None) -> list[int]:
    penalties = fit.solution.form.penalties
    ladders = {each.name: [rung.name for rung in each.prior.rungs] for each in penalties if len(each.blocks) > 1}
    if isinstance(asked, str) and not ladders:
        raise ValueError("rung does not apply: only Averaged() has rungs.")
    names = dict.fromkeys(ladders, asked) if isinstance(asked, str) else dict(asked or {})
    for term, name in names.items():
        if name not in ladders.get(term, []):
            raise ValueError(f"{term!r} has no rung {name!r}. It has {listing(ladders.get(term, []), 30) or 'none'}.")
    return [
        ladders[each.name].index(names[each.name])
        if each.name in names
        else int(fit.posterior.rung_weights(j).argmax())
        for j, each in enumerate(penalties)
    ]


def _tabulated(name: str, prior: Density) -> Any:
    """A variable with a tabulated prior, as its quantile function of a uniform variable."""
    shares = special.expit(np.linspace(-30, 30, 1201))
    return pm.Deterministic(name, pt.interp(pm.Uniform(f"{name}_quantile"), shares, prior.quantile(shares)))
