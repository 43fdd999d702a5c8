"""Whether draws from an approximation can stand for the posterior, by Pareto-smoothed importance sampling.

ArviZ has the same smoothing, but importing it takes as long as a hundred small fits.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from bayesfda.arrays import Array, normalized

MOST_PARETO_K = 0.7
LEAST_ESS = 400
ALL_BUT_EQUAL = 0.95  # efficiency. k ignores the scale of the weights, so it says little of weights that hardly vary
PRIOR_COUNT = 10  # k is shrunk towards ½, as if by this many more ratios


@dataclass(frozen=True)
class ImportanceCheck:
    pareto_k: float
    n_weighed: int
    efficiency: float  # the effective size of the weighed draws, over their number
    ess: float  # how many independent draws from the posterior the approximation's are worth
    corrected: bool  # the draws were resampled by their weights

    @property
    def passed(self) -> bool:
        return (self.pareto_k <= MOST_PARETO_K or self.efficiency >= ALL_BUT_EQUAL) and self.ess >= LEAST_ESS

    def __str__(self) -> str:
        limit = "the weights are all but equal" if self.efficiency >= ALL_BUT_EQUAL else f"limit {MOST_PARETO_K}"
        return (
            f"Pareto k {self.pareto_k:.2f} ({limit}), ESS {self.ess:,.0f} (limit {LEAST_ESS}), "
            f"efficiency {self.efficiency:.0%} over {self.n_weighed:,} weighed draws"
        )


class Weights(NamedTuple):
    values: Array  # they sum to one
    pareto_k: float

    @classmethod
    def smoothed(cls, log_ratios: Array) -> Self:
        """The largest ratios are replaced by the quantiles of a generalized Pareto distribution fitted to them."""
        ratios = np.exp(log_ratios - log_ratios.max())
        tail_size = int(min(len(ratios) / 5, 3 * np.sqrt(len(ratios))))
        order = np.argsort(ratios)
        tail = order[-tail_size:]
        threshold = ratios[order[-tail_size - 1]]
        excesses = ratios[tail] - threshold
        if excesses[tail_size // 4 - 1] < 1e-100:  # either the ratios are all alike, or a few hold all the weight
            return cls(ratios / ratios.sum(), 0.0 if threshold > 0.5 else np.inf)
        shape, scale = _generalized_pareto(excesses)
        survival = 1 - (np.arange(tail_size) + 0.5) / tail_size
        ratios[tail] = np.minimum(threshold - scale * special.boxcox(survival, -shape), 1)
        return cls(ratios / ratios.sum(), shape)

    @property
    def ess(self) -> float:
        return effective_size(self.values)

    @property
    def efficiency(self) -> float:
        return self.ess / len(self.values)


def effective_size(weights: Array) -> float:
    """Of weights that sum to one."""
    return float(1 / (weights @ weights))


def systematic_counts(weights: Array, count: int, rng: np.random.Generator) -> Array:
    """Systematic resampling: how often each is taken, which is within one of its share of `count`."""
    cumulative = np.cumsum(weights)
    return np.diff(np.floor(count * (cumulative / cumulative[-1]) + rng.random()).astype(int), prepend=0)


def _generalized_pareto(excesses: Array) -> tuple[float, float]:
    """The shape and scale for ascending values, by Zhang and Stephens' average over a grid of −shape/scale."""
    size = len(excesses)
    n_points = 30 + int(np.sqrt(size))
    quartile = excesses[int(size / 4 + 0.5) - 1]
    rates = 1 / excesses[-1] + (1 - np.sqrt(n_points / (np.arange(n_points) + 0.5))) / (3 * quartile)
    shapes = np.log1p(-rates[:, None] * excesses).mean(axis=1)
    rate = normalized(size * (np.log(-rates / shapes) - shapes - 1)) @ rates
    shape = np.log1p(-rate * excesses).mean()
    return float((size * shape + PRIOR_COUNT / 2) / (size + PRIOR_COUNT)), float(-shape / rate)
