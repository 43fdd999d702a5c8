"""Rank-normalized split R-hat and bulk ESS (Vehtari et al., 2021), for hundreds of quantities at once."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import fft, special

from bayesfda.arrays import Array, row_blocks
from bayesfda.messages import counted


@dataclass(frozen=True)
class Convergence:
    """The worst figures over ω and the linear predictor, and the limits that they are held to."""

    r_hat: float
    ess: float
    divergences: int
    most_r_hat: float = 1.01
    least_ess: float = 400

    @classmethod
    def of(cls, chains: Array, divergences: int = 0, *limits: float) -> Self:
        """`chains` has shape (chains, draws, quantities)."""
        r_hat, ess = diagnose(chains)
        return cls(float(r_hat.max()), float(ess.min()), divergences, *limits)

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


def diagnose(chains: Array) -> tuple[Array, Array]:
    """R-hat and ESS of each quantity that varies."""
    half = chains.shape[1] // 2
    halves = np.concatenate([chains[:, :half], chains[:, -half:]]).transpose(2, 0, 1)
    halves = halves[np.ptp(halves, axis=(1, 2)) != 0]
    blocks = [_of_scores(_normal_scores(halves[block])) for block in row_blocks(len(halves), halves[0].size, 8)]
    r_hat, ess = np.concatenate(blocks, axis=1)
    return r_hat, ess


def _normal_scores(values: Array) -> Array:
    """Of the ranks over all chains. Ties share their mean rank."""
    flat = values.reshape(len(values), -1)
    size, order = flat.shape[1], flat.argsort(axis=1)
    ranks, ordered = np.tile(2 * np.arange(size), (len(flat), 1)), np.take_along_axis(flat, order, axis=1)
    for row in np.flatnonzero((ordered[:, 1:] == ordered[:, :-1]).any(axis=1)):
        _, first, counts = np.unique(ordered[row], return_index=True, return_counts=True)
        ranks[row] = np.repeat(2 * first + counts - 1, counts)
    scores = np.empty_like(flat)
    np.put_along_axis(scores, order, special.ndtri((np.arange(2 * size) / 2 + 5 / 8) / (size + 1 / 4))[ranks], axis=1)
    return scores.reshape(values.shape)


def _of_scores(scores: Array) -> tuple[Array, Array]:
    _, count, length = scores.shape
    means, padded = scores.mean(axis=2), fft.next_fast_len(2 * length)
    power = (np.abs(fft.rfft(scores - means[..., None], padded)) ** 2).mean(axis=1)
    covariance = fft.irfft(power, padded)[:, : length - length % 2] / length
    within = np.maximum(covariance[:, :1] * length / (length - 1), 1e-300)
    total = covariance[:, :1] + means.var(axis=1, ddof=1, keepdims=True)
    correlation = 1 - (within - covariance) / total
    correlation[:, 0] = 1
    # Geyer's estimate: sums of neighbouring pairs, for as long as they are positive and falling.
    pairs = np.minimum.accumulate(correlation[:, ::2] + correlation[:, 1::2], axis=1).clip(0)
    time = np.maximum(2 * pairs.sum(axis=1) - 1, 1 / np.log10(count * length))
    return np.sqrt(total / within)[:, 0], count * length / time
