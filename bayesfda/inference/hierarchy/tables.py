"""One-dimensional priors as tables, so that they are data: they need no compiling, and they can be saved."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayesfda.arrays import Array, normalized


@dataclass(frozen=True)
class Table:
    """A log density, linear between its nodes and zero outside them. A positive parameter is tabulated by its log."""

    nodes: Array
    log_density: Array
    description: str
    own: bool = False  # given by the user

    @classmethod
    def flat(cls, low: float, high: float, description: str) -> Self:
        return cls(np.array([low, high]), np.zeros(2), description)

    @classmethod
    def point(cls, value: float) -> Self:
        return cls(np.array([value]), np.zeros(1), "fixed")

    @classmethod
    def of_distribution(cls, name: str, distribution: Any, low: float, high: float, by_log: bool) -> Self:
        """A PyMC distribution: finely where it has its mass, and from `low` to `high`, where data might pull it."""
        from bayesfda.inference.hierarchy.toolkit import change_dist_size, pm

        text = _described(name, distribution)
        try:
            drawn = pm.draw(change_dist_size(distribution, 400), random_seed=0, mode="FAST_COMPILE")
        except NotImplementedError:  # an improper distribution
            drawn = np.empty(0)
        if by_log and len(drawn) and (drawn < 0).mean() > 0.05:
            raise ValueError(f"priors[{name!r}] must be a distribution of positive values, which {text} is not.")
        drawn = np.log(drawn[drawn > 0]) if by_log else drawn
        first, last = np.quantile(drawn, [0.02, 0.98]) if len(drawn) else (low, high)
        nodes = np.union1d(np.linspace(low, high, 2001), np.linspace(2 * first - last, 2 * last - first, 1501))
        nodes = nodes[
            (np.diff(nodes, prepend=-np.inf) > 1e-6 * (last - first)) & (np.abs(nodes) < 200 if by_log else True)
        ]
        with np.errstate(all="ignore"):
            log_density = pm.logp(distribution, np.exp(nodes) if by_log else nodes).eval(mode="FAST_COMPILE")
        log_density = log_density + nodes * by_log
        if (kept := log_density > -1e12).sum() < 2:
            raise ValueError(f"priors[{name!r}], {text}, has no density at any usable value.")
        return cls(nodes[kept], log_density[kept], text, own=True)

    def __call__(self, values: Any) -> Any:
        return np.interp(values, self.nodes, self.log_density, left=-np.inf, right=-np.inf)

    @property
    def fixed(self) -> bool:
        return len(self.nodes) == 1

    @cached_property
    def log_mass(self) -> Array:
        return self.log_density if self.fixed else self.log_density + np.log(np.gradient(self.nodes))

    def times(self, log_factor: Array | float) -> Self:
        return replace(self, log_density=self.log_density + log_factor)

    def shifted(self, amount: float) -> Self:
        return replace(self, nodes=self.nodes + amount)

    def moments(self, log_likelihood: Array | float = 0.0) -> tuple[float, float]:
        """The mean and SD, after weighting by a likelihood at the nodes."""
        mass = normalized(self.log_mass + log_likelihood)
        mean, peak = mass @ self.nodes, np.exp(self.log_mass - self.log_density)[mass.argmax()]
        return float(mean), float(np.sqrt(mass @ (self.nodes - mean) ** 2 + peak**2 / 12))

    def quantile(self, probabilities: Array) -> Array:
        mass = normalized(self.log_mass)
        return np.interp(probabilities, np.cumsum(mass) - mass / 2, self.nodes)


def _described(name: str, distribution: Any) -> str:
    """Such as "HalfNormal(0, 1)". Anything but one continuous, scalar distribution is refused."""
    from bayesfda.inference.hierarchy.toolkit import pm, pt, str_for_dist

    operation = getattr(getattr(distribution, "owner", None), "op", None)
    if not isinstance(operation, pt.random.op.RandomVariable | pm.SymbolicRandomVariable):
        raise TypeError(
            f"priors[{name!r}] must be a PyMC distribution made with .dist(), such as pm.HalfNormal.dist(1), "
            f"not {distribution!r}."
        )
    if distribution.ndim or not distribution.dtype.startswith("float"):
        raise ValueError(f"priors[{name!r}] must be a continuous distribution of one number.")
    text = str_for_dist(distribution).split("~")[-1].strip()
    if "<constant>" not in text or isinstance(operation, pm.SymbolicRandomVariable):
        return text.replace("<constant>, ", "")
    values = [float(each.eval(mode="FAST_COMPILE")) for each in operation.dist_params(distribution.owner)]
    if (kind := text.split("(")[0]) in ("Gamma", "Exponential"):  # they are given a rate, but store a scale
        values[-1] = 1 / values[-1]
    return f"{kind}({', '.join(f'{value:.4g}' for value in values)})"
