"""What a sampler hands back."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bayesfda.arrays import Array
from bayesfda.inference.chains.convergence import Convergence, Watched
from bayesfda.inference.chains.factored import Factored, GaussianPart, SparsePart
from bayesfda.inference.chains.importance import ImportanceCheck
from bayesfda.inference.hierarchy.density import Density
from bayesfda.inference.hierarchy.hierarchy import Hierarchy
from bayesfda.inference.hierarchy.hyperpriors import sd_name
from bayesfda.inference.posterior import Draws

type Monitor = Callable[[Trace], Watched]


def coefficient_columns(
    hierarchy: Hierarchy, rungs: Sequence[int], coefficients: Array, order: Iterable[int]
) -> dict[str, Array]:
    """A trace's arrays for draws of `a` and of each Vᵀu, which are side by side with the penalties in this `order`."""
    start = hierarchy.flat.shape[1]
    columns = {"flat": coefficients[:, :start]}
    for index in order:
        law = hierarchy.laws[index]
        stop = start + law.directions(rungs[index]).shape[1]
        columns[f"inside {index}"] = padded(coefficients[:, start:stop], law.most_directions)
        start = stop
    return columns


def padded(values: Array, width: int) -> Array:
    """With zeros at the end of the last axis."""
    missing = width - values.shape[-1]
    return np.concatenate([values, np.zeros((*values.shape[:-1], missing))], axis=-1) if missing else values


@dataclass(frozen=True)
class Trace:
    """Named arrays that lead with (chain, draw).

    They are `flat`, `log_lambdas`, `rungs`, `penalty` and each parameter; and for penalty N, either `inside N` or
    `atoms N` and `heights N`.
    """

    arrays: dict[str, Array]

    @classmethod
    def joined(cls, traces: Sequence[Self], axis: int = 1) -> Self:
        return cls({name: np.concatenate([each[name] for each in traces], axis) for name in traces[0].arrays})

    def __getitem__(self, name: str) -> Array:
        return self.arrays[name]

    def __len__(self) -> int:
        return self["flat"].shape[1]

    def take(self, draws: Array) -> Self:
        return type(self)({name: values[:, draws] for name, values in self.arrays.items()})

    def spaced(self, length: int) -> Array:
        return ((np.arange(length) + 0.5) * len(self) / length).astype(int)

    def flat(self, name: str) -> Array:
        values = self[name]
        return values.reshape(values.shape[0] * values.shape[1], *values.shape[2:])

    def as_draws(self, hierarchy: Hierarchy, seed: int = 0) -> Draws:
        """`seed` is that of the part of θ which the data say nothing of."""
        theta = self.theta(hierarchy, seed).unless_small()
        parameters = {name: self.flat(name) for name in hierarchy.family.parameter_names}
        return Draws(theta, self.flat("log_lambdas"), self.flat("rungs"), parameters, self._log_prior(hierarchy))

    def theta(self, hierarchy: Hierarchy, seed: int) -> Factored:
        parts = tuple(self._part(index) for index in range(len(hierarchy.laws)))
        return Factored(hierarchy, self.flat("flat"), parts, seed)

    def _part(self, index: int) -> GaussianPart | SparsePart:
        if f"atoms {index}" in self.arrays:
            return SparsePart(self.flat(f"atoms {index}"), self.flat(f"heights {index}"))
        sigma = self.flat("sigma") if "sigma" in self.arrays else 1.0
        prior_sd = sigma * np.exp(-self.flat("log_lambdas")[:, index] / 2)
        return GaussianPart(self.flat(f"inside {index}"), self.flat("rungs")[:, index], prior_sd)

    def _log_prior(self, hierarchy: Hierarchy) -> dict[str, Array]:
        log_prior = {}
        for name in hierarchy.family.parameter_names:
            log_prior[name] = _of_positive(hierarchy.parameters[name], np.log(self.flat(name)))
        if hierarchy.parameters["intercept"].own:
            log_prior["intercept"] = _at(hierarchy.parameters["intercept"], self.flat("flat")[:, 0])
        for effect, values in zip(hierarchy.effects, self.flat("flat").T[hierarchy.effect_places], strict=True):
            log_prior["effect"] = log_prior.get("effect", 0) + _at(effect.density, values)
        for index, penalty in enumerate(hierarchy.form.penalties):
            by_rung = hierarchy.log_lambdas[index]
            log_lambda = self.flat("log_lambdas")[:, index]
            if penalty.name in hierarchy.log_sds:
                log_sd = np.log(self.flat("sigma")) - log_lambda / 2
                log_prior[sd_name(penalty.name)] = _of_positive(hierarchy.log_sds[penalty.name], log_sd)
            elif not by_rung[0].fixed:
                density = np.zeros(len(log_lambda))
                for rung, prior in enumerate(by_rung):
                    chosen = self.flat("rungs")[:, index] == rung
                    density[chosen] = _at(prior, log_lambda[chosen])
                log_prior["log_lambda"] = log_prior.get("log_lambda", 0) + density
        if self["penalty"].any():
            log_prior["omega"] = -self.flat("penalty") / 2
        return log_prior


def _at(prior: Density, values: Array) -> Array:
    """A draw on the very edge of the support may have been rounded over it."""
    inside = np.isfinite(prior.log_density)
    return np.interp(values, prior.nodes[inside], prior.log_density[inside])


def _of_positive(prior: Density, logs: Array) -> Array:
    return _at(prior, logs) - logs


@dataclass(frozen=True)
class Run:
    trace: Trace
    statistics: tuple[str, ...]  # the trace's arrays that describe the sampler
    convergence: Convergence | ImportanceCheck
    edf: float
    method: str
