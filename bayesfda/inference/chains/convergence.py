"""Whether chains have converged, by ArviZ's rank-normalized, folded, split R-hat and its bulk ESS."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from bayesfda.arrays import Array, row_blocks
from bayesfda.messages import counted

SUSPECTS = 8  # for each of four symptoms: ArviZ takes 2 ms a quantity, and ω has up to a thousand
BATCHES = 10  # of a chain


class Watched(NamedTuple):
    """Draws of shape (chains, draws, quantities)."""

    linear: Array  # points of ω, and linear predictors
    scales: Array  # σ, each λ and the family's shape, where they are sampled


@dataclass(frozen=True)
class Convergence:
    """The worst figures over what is `watched`, and the limits that they are held to."""

    r_hat: float
    ess: float
    divergences: int
    most_r_hat: float
    least_ess: float
    watched: str

    @classmethod
    def of(cls, draws: Watched, divergences: int = 0, most_r_hat: float = 1.01, least_ess: float = 400) -> Self:
        from arviz_stats.base import array_stats

        quantities = np.concatenate([_suspects(draws.linear), draws.scales], axis=2)
        r_hat = array_stats.rhat(quantities, chain_axis=0, draw_axis=1, method="rank")
        ess = array_stats.ess(quantities, chain_axis=0, draw_axis=1, method="bulk")
        watched = "ω, the linear predictor and every scale or shape"
        return cls(float(r_hat.max()), float(ess.min()), divergences, most_r_hat, least_ess, watched)

    @property
    def mixed(self) -> bool:
        return self.r_hat <= self.most_r_hat and self.ess >= self.least_ess

    @property
    def passed(self) -> bool:
        return self.mixed and not self.divergences

    def __str__(self) -> str:
        return (
            f"largest R-hat {self.r_hat:.3f} (limit {self.most_r_hat}), smallest bulk ESS {self.ess:,.0f} "
            f"(limit {self.least_ess:g}), {counted(self.divergences, 'divergence')}"
        )


def _suspects(chains: Array) -> Array:
    """The quantities whose level or spread differs most between half chains, or between shorter batches."""
    varying = np.flatnonzero(np.ptp(chains, axis=(0, 1)) > 0)
    blocks = row_blocks(len(varying), chains.shape[0] * chains.shape[1], at_least=8)
    drifts = np.hstack([_drifts(chains.transpose(2, 0, 1)[varying[block]]) for block in blocks])
    return chains[..., varying[np.unique(np.argsort(drifts)[:, -SUSPECTS:])]]


def _drifts(quantities: Array) -> Array:
    """The share of variance that lies between batches, of shape (symptoms, quantities)."""
    count, n_chains, length = quantities.shape
    values = quantities[..., : length - length % BATCHES].reshape(count, -1)
    deviations = values - np.median(values, axis=1, keepdims=True)
    usual = np.maximum(np.median(np.abs(deviations), axis=1, keepdims=True), 1e-300)
    level = np.arctan(deviations / (3 * usual))  # like ranks, it tames the tails
    shares = []
    for symptom in (level, np.abs(level)):
        for n_batches in (2, BATCHES):
            means = symptom.reshape(count, n_chains * n_batches, -1).mean(axis=2)
            shares.append(means.var(axis=1) / np.maximum(symptom.var(axis=1), 1e-300))
    return np.array(shares)
