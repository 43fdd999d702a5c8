"""The canonical form of one penalty, after its SVD, Z̃ = UDVᵀ. Every quantity at a given λ then costs O(rank)."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from bayesfda.arrays import Array, Matrix, normalized
from bayesfda.inference.form.scatter import Scatter
from bayesfda.linalg import Eigensystem

MARGIN = 12.0  # of log λ past the last singular value: the prior has e^-12 of a degree of freedom left there
EXACT_FIT = 1e-22  # floor on r₀/‖ỹ‖², so that noise-free data leave σ tiny and not zero
RESOLVED = 1e-11  # of the largest d²: weaker directions are not counted when the prior is normalized
TALLY_STEP = 0.02  # of log d
SMALL = 48**3  # rows × columns × the fewer of them: up to this an SVD costs little more than squaring
MOST_SQUARED = 1e9  # the largest d², over λ: squaring then leaves seven digits


class Profile(NamedTuple):
    log_lambda: Array  # in unit steps
    log_posterior: Array  # not normalized


@dataclass(frozen=True)
class Canonical:
    """With c = Uᵀỹ and s_j = λ/(λ + d_j²):

    R(λ) = r₀ + Σ s_j c_j²        log p(y | λ) = ½ Σ log s_j − (m/2) log R(λ) + const
    """

    singular: Array  # d, descending
    projected: Array  # c
    unexplained: float  # r₀
    dof: int  # m: observations less flat coefficients
    scatter: Scatter | None = None  # set where there are replicate scans
    observed: Array | None = None  # with it, the share of each d² that comes from the samples' means and not from W
    known_scale: bool = False  # σ is 1, as for counts and classes
    rank: int | None = None  # how many directions count in the prior of λ; by default, all
    prior_from: "Canonical | None" = None  # set where λ has the prior of another canonical form

    @property
    def size(self) -> int:
        """The number of directions."""
        return len(self.singular)

    @cached_property
    def power(self) -> Array:
        """d²."""
        return self.singular**2

    @cached_property
    def freedom(self) -> Array:
        """The degrees of freedom that each direction takes from the outcomes when it is not shrunk."""
        return np.ones(len(self.singular)) if self.observed is None else self.observed

    def residual_dof(self, shrinkage: Array) -> Array:
        """n − edf, summed so that it keeps its precision near saturation."""
        return self.dof - self.freedom.sum() + shrinkage @ self.freedom

    def edf(self, log_lambda: float) -> float:
        """Σ (1 − s_j)."""
        return float(self.power @ (1 / (self.power + np.exp(log_lambda))))

    def shrinkage(self, log_lambda: Array) -> Array:
        """s, of shape (λs, rank)."""
        strength = np.exp(log_lambda)[:, None]
        return strength / (strength + self.power)

    def residual(self, shrinkage: Array) -> Array:
        return self.unexplained + shrinkage @ self.projected**2

    def log_evidence(self, log_lambda: Array) -> Array:
        return self._log_evidence(log_lambda, self.shrinkage(log_lambda))

    def _log_evidence(self, log_lambda: Array, shrinkage: Array) -> Array:
        fit = log_fit(self.residual(shrinkage), self.dof, self.known_scale)
        return np.log(shrinkage).sum(axis=1) / 2 + fit + self.log_scatter(log_lambda)

    def log_scatter(self, log_lambda: Array) -> Array | float:
        return self.scatter.log_constant(log_lambda) if self.scatter else 0.0

    def log_prior(self, log_lambda: Array) -> Array:
        """The density of log λ that is uniform on the effective degrees of freedom: ∝ Σ s_j (1 − s_j)."""
        source = self.prior_from or self
        return source._log_prior(source.shrinkage(log_lambda))

    def _log_prior(self, shrinkage: Array) -> Array:
        counted = shrinkage[:, : self.rank]
        return np.log(np.maximum((counted * (1 - counted)) @ self.freedom[: self.rank], 1e-300) / self._capacity)

    def log_posterior(self, log_lambda: Array) -> Array:
        shrinkage = self.shrinkage(log_lambda)
        log_prior = self.log_prior(log_lambda) if self.prior_from else self._log_prior(shrinkage)
        return self._log_evidence(log_lambda, shrinkage) + log_prior

    @cached_property
    def _capacity(self) -> float:
        power = self.power[: self.rank]
        return float(self.freedom[: self.rank] @ (power / (power + RESOLVED * power[0])))

    @cached_property
    def limits(self) -> tuple[float, float]:
        """The range of log λ outside which nothing changes. With little noise it reaches far below the last d²."""
        lowest = self.power[-1]
        if self.dof > len(self.singular):
            signal = float(self.projected @ (self.projected / self.power)) * (self.dof - len(self.singular))
            lowest = min(lowest, self.unexplained / max(signal, 1e-300))
        return float(np.log(lowest) - MARGIN), float(2 * np.log(self.singular[0]) + MARGIN)

    def lattice(self, step: float) -> Array:
        """Ascending values of log λ over the limits, anchored at the largest d² so that units change nothing."""
        lowest, highest = self.limits
        return highest - step * np.arange(int((highest - lowest) / step), -1, -1)

    def wide_lattice(self, step: float, depth: float = 50.0) -> Array:
        """It reaches further down, as other terms may explain most of y and leave this one far less noise."""
        lowest, highest = self.limits
        return np.arange(highest, min(lowest, highest - depth), -step)[::-1]

    @cached_property
    def scan(self) -> Profile:
        log_lambda = self.lattice(1.0)
        return Profile(log_lambda, self.log_posterior(log_lambda))


@dataclass(frozen=True)
class OfLevels(Canonical):
    """What an eliminated group has of a canonical form: each level's d, which gives λ its prior and its range."""

    @classmethod
    def of(cls, singular: Array, dof: int) -> Self:
        """Levels of nearly one size are tallied, so that the prior costs no more for many of them."""
        present = singular[singular > 0]
        _, tally, counts = np.unique(np.round(np.log(present) / TALLY_STEP), return_inverse=True, return_counts=True)
        typical = np.bincount(tally, present) / counts
        tallied = Canonical(typical[::-1], np.zeros(len(counts)), 1.0, dof, observed=counts[::-1])
        return cls(singular, np.zeros(len(singular)), 1.0, dof, prior_from=tallied)

    @cached_property
    def limits(self) -> tuple[float, float]:
        highest = float(2 * np.log(self.singular.max()) + MARGIN)
        return highest - 3 * MARGIN, highest


@dataclass(eq=False)
class Block:
    """The SVD of one rung's design."""

    left: Array  # U
    right: Matrix  # V
    canonical: Canonical

    @cached_property
    def row_products(self) -> Array:
        """Z̃Z̃ᵀ."""
        scores = self.left * self.canonical.singular
        return scores @ scores.T

    def combined(self, inside: Array) -> Array:
        """V · inside, for one vector."""
        return self.right @ inside

    def with_canonical(self, canonical: Canonical) -> Self:
        block = copy(self)
        block.canonical = canonical
        return block

    def completed(self, inside: Array, prior_sd: Array, rng: np.random.Generator) -> Array:
        """Draws of u from draws of Vᵀu. Outside V the data say nothing, so u is drawn from its prior."""
        if self.right.shape[1] == len(self.right):
            return inside @ self.right.T
        free = prior_sd * rng.standard_normal((len(inside), len(self.right)))
        return free + (inside - free @ self.right) @ self.right.T

    @classmethod
    def by_svd(cls, design: Array, outcome: Array, dof: int, rounding: float = 0.0) -> Self:
        """Singular values within rounding of the largest, or below `rounding`, are zero."""
        wide = design.shape[0] < design.shape[1]
        first, singular, second = np.linalg.svd(design.T if wide else design, full_matrices=False)
        left, right = (second.T, first) if wide else (first, second.T)
        rank = int(np.sum(singular > max(rounding, 1e-14 * singular[0])))
        projected = outcome @ left[:, :rank]
        unexplained = np.sum((outcome - left[:, :rank] @ projected) ** 2)
        return cls(left[:, :rank], right[:, :rank], _canonical(singular[:rank], projected, unexplained, outcome, dof))

    @classmethod
    def quickly(cls, design: Array, outcome: Array, dof: int, rounding: float = 0.0) -> "Block":
        """By squaring, if λ's posterior stays clear of what that loses."""
        if design.size * min(design.shape) > SMALL and min(design.shape) > 1:
            squared = Eigensystem(design)
            power = squared.values
            middle = (min(design.shape) - 1) // 2
            if middle < len(power) and power[middle] > max(1e-13 * power[0], rounding**2):
                block = SquaredBlock(design, squared, outcome, dof)
                if block.is_precise(outcome):
                    return block
        return cls.by_svd(design, outcome, dof, rounding)


class SquaredBlock(Block):
    """From the eigenvectors of ZZᵀ, which are U, or those of ZᵀZ, which are V: whichever are fewer.

    The evidence and the mean need U and V only times a vector. So each is formed when a question needs it whole,
    and most questions need neither U nor the rungs of little weight.
    """

    def __init__(self, design: Array, squared: Eigensystem, outcome: Array, dof: int) -> None:
        self._design = design
        self._squared = squared
        self._singular = singular = np.sqrt(squared.values)
        if squared.is_of_rows:
            projected = squared.coordinates(outcome)
        else:
            projected = squared.coordinates(outcome @ design) / singular
        self.canonical = _canonical(singular, projected, outcome @ outcome - projected @ projected, outcome, dof)

    def is_precise(self, outcome: Array) -> bool:
        """Whether r₀, which is a difference of squares, and d² + λ keep enough digits."""
        canonical = self.canonical
        spans_outcome = canonical.size in (len(outcome), canonical.dof)  # r₀ is then zero
        if not spans_outcome and outcome @ outcome > MOST_SQUARED * canonical.unexplained:
            return False
        largest = canonical.power[0]
        least = canonical.power[-1] if canonical.size == min(self._design.shape) else 0
        if largest < MOST_SQUARED * least:
            return True
        log_lambda, log_posterior = canonical.scan
        return normalized(log_posterior) @ (largest / (np.exp(log_lambda) + least)) < MOST_SQUARED

    @cached_property
    def left(self) -> Array:  # type: ignore[override]
        vectors = self._squared.vectors
        return vectors if self._squared.is_of_rows else self._design @ (vectors / self._singular)

    @cached_property
    def right(self) -> Array:
        vectors = self._squared.vectors
        return self._design.T @ (vectors / self._singular) if self._squared.is_of_rows else vectors

    def combined(self, inside: Array) -> Array:
        if self._squared.is_of_rows:
            return self._squared.combined(inside / self._singular) @ self._design
        return self._squared.combined(inside)


def log_fit(residual: Array, dof: int, known_scale: bool) -> Array:
    """The evidence's term in R: −R/2 where σ is 1, and −(m/2) log R where it is integrated out."""
    return -residual / 2 if known_scale else -dof / 2 * np.log(residual)


def floored(unexplained: Any, total: Any) -> float:
    return float(max(unexplained, EXACT_FIT * total, 1e-300))


def _canonical(singular: Array, projected: Array, unexplained: float, outcome: Array, dof: int) -> Canonical:
    total = unexplained + projected @ projected
    return Canonical(singular, projected, floored(unexplained * (len(outcome) > len(singular)), total), dof)
