"""What a sampler hands back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bayesfda.arrays import Array
from bayesfda.inference.chains.convergence import Convergence, Watched
from bayesfda.inference.hierarchy.hierarchy import Hierarchy
from bayesfda.inference.posterior import Draws

type Monitor = Callable[[Trace], Watched]


@dataclass(frozen=True)
class Trace:
    """Named arrays that lead with (chain, draw)."""

    arrays: dict[str, Array]

    @classmethod
    def joined(cls, traces: Sequence[Self], axis: int = 1) -> Self:
        return cls({name: np.concatenate([each[name] for each in traces], axis) for name in traces[0].arrays})

    def __getitem__(self, name: str) -> Array:
        return self.arrays[name]

    def __len__(self) -> int:
        return self["theta"].shape[1]

    def take(self, draws: Array) -> Self:
        return type(self)({name: values[:, draws] for name, values in self.arrays.items()})

    def spaced(self, length: int) -> Array:
        return ((np.arange(length) + 0.5) * len(self) / length).astype(int)

    def flat(self, name: str) -> Array:
        values = self[name]
        return values.reshape(values.shape[0] * values.shape[1], *values.shape[2:])

    def as_draws(self, hierarchy: Hierarchy) -> Draws:
        """The arrays `theta`, `log_lambdas`, `rungs`, `intercept`, `penalty` and each parameter; and their priors."""
        parameters = {name: self.flat(name) for name in hierarchy.family.parameter_names}
        log_prior = {name: hierarchy.parameters[name](np.log(each)) - np.log(each) for name, each in parameters.items()}
        if hierarchy.parameters["intercept"].own:
            log_prior["intercept"] = hierarchy.parameters["intercept"](self.flat("intercept"))
        log_lambdas, rungs = self.flat("log_lambdas"), self.flat("rungs")
        for tables, values, chosen in zip(hierarchy.log_lambdas, log_lambdas.T, rungs.T, strict=True):
            if not tables[0].fixed:
                density = np.array([table(values) for table in tables])[chosen, np.arange(len(chosen))]
                log_prior["log_lambda"] = log_prior.get("log_lambda", 0) + density
        if self["penalty"].any():
            log_prior["omega"] = -self.flat("penalty") / 2
        return Draws(self.flat("theta"), log_lambdas, rungs, parameters, log_prior)


@dataclass(frozen=True)
class Run:
    trace: Trace
    statistics: tuple[str, ...]  # the trace's arrays that describe the sampler
    convergence: Convergence
    edf: float
    method: str
