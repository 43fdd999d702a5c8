"""The law of one penalty's coefficients u, given its rung and λ and with σ = 1: Gaussian, or a sparse sum of bumps.

Without a σ to scale the priors, no direction of η may have a prior RMS above LARGEST_EFFECT. That adds d²/(n · 2.5²)
to the precision λ of each element of Vᵀu.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import logsumexp

from bayesfda.arrays import Array, Matrix
from bayesfda.families.likelihood import Likelihood
from bayesfda.inference.form.mixed_form import Penalty
from bayesfda.inference.form.scatter import Scatter
from bayesfda.inference.hierarchy.density import Density
from bayesfda.models.sparse import SparsePrior

LARGEST_EFFECT = 2.5  # on the log or logit scale
LARGEST_TERM = 2.5  # the same for all of a term's directions together, as a soft limit on λ
LARGEST_BUMP = 25.0  # overlapping bumps cancel each other, so each needs more room
ROUNDING = 1e-7


def log_lambda_for(log_sigma: Any, log_sd: Any) -> Any:
    """The log λ at which the prior SD of u, σ/√λ, is this. It serves NumPy and PyMC alike."""
    return 2 * (log_sigma - log_sd)


@dataclass(frozen=True)
class Law:
    penalty: Penalty
    family: Likelihood
    bounded: bool  # its effects are held to a plausible size
    flat_scale: float  # √n
    effect_rows: Array | None  # from Qᵀη to the covariates' effects that have priors

    def directions(self, rung: int) -> Array:
        """Those of u that the data may inform: V, and any others that can stand in for an effect with a prior."""
        right = self.penalty.blocks[rung].right
        if self.effect_rows is None:
            return right
        atoms = self.penalty.prior.rungs[rung]
        mimics = (self.effect_rows @ self.penalty.overlap[:, atoms.atoms] * atoms.scales).T
        mimics /= np.maximum(np.linalg.norm(mimics, axis=0), 1e-300)
        axes, lengths, _ = np.linalg.svd(mimics - right @ (right.T @ mimics), full_matrices=False)
        return np.hstack([right, axes[:, lengths > ROUNDING]])

    @cached_property
    def most_directions(self) -> int:
        return max(self.directions(rung).shape[1] for rung in range(len(self.penalty.blocks)))

    def extra_precision(self, rung: int) -> Array:
        """For each of the `directions`."""
        singular = self.penalty.blocks[rung].canonical.singular
        if self.effect_rows is not None:
            singular = np.pad(singular, (0, self.directions(rung).shape[1] - len(singular)))
        return self.bounded * (singular / (self.flat_scale * LARGEST_EFFECT)) ** 2


@dataclass(frozen=True)
class GaussianLaw(Law):
    """u ~ N(0, I/λ)."""

    def log_lambda_prior(self, rung: int) -> Density:
        """The exact engine's. Where effects are bounded, times a half-normal density of the term's prior RMS."""
        canonical = self.penalty.blocks[rung].canonical
        nodes = canonical.wide_lattice(0.1)
        prior = Density(nodes, canonical.log_prior(nodes), "uniform on the effective degrees of freedom")
        if not self.bounded:
            return prior
        extra = self.extra_precision(rung)
        mean_square = LARGEST_EFFECT**2 * np.sum(extra / (extra + np.exp(nodes)[:, None]), axis=1)
        damping = -mean_square / (2 * LARGEST_TERM**2)
        description = f"{prior.description}, damped by HalfNormal({LARGEST_TERM:g}) on the term's prior RMS"
        return Density(nodes, prior.log_density + damping - logsumexp(damping + prior.log_mass), description)

    def scatter(self, rung: int) -> Scatter | None:
        """The replicates' prior. Its constant holds for Gaussian noise alone, and would let heavy tails overfit."""
        return self.penalty.blocks[rung].canonical.scatter if self.family.conjugate else None

    def draw(self, rung: int, strength: Array, rng: np.random.Generator) -> Array:
        """One row for each λ in the column `strength`."""
        size = len(self.penalty.prior.rungs[rung].atoms)
        noise = rng.standard_normal((len(strength), size))
        if not self.bounded:
            return noise / strength**0.5
        return self.scaled(rung, noise, (strength + self.extra_precision(rung)) ** -0.5, strength**-0.5)

    def scaled(self, rung: int, noise: Any, along: Any, across: Any) -> Any:
        """u, from standard normal noise and its SDs along the `directions` and across them. NumPy or PyMC."""
        right = self.directions(rung)
        return noise * across + (noise @ right * (along - across)) @ right.T


@dataclass(frozen=True)
class SparseLaw(Law):
    """Each bump picks an atom, and adds to its coefficient a height from N(0, local²/λ), with a half-Cauchy local."""

    prior: SparsePrior

    @property
    def least_precision(self) -> float:
        """Of a height."""
        return self.bounded / LARGEST_BUMP**2

    def log_lambda_prior(self, rung: int) -> Density:
        nodes = np.linspace(-40, 25, 651)
        return Density(nodes, -2 * np.logaddexp(nodes / 2, -nodes / 2), "λ/(1 + λ) ~ Uniform(0, 1)")

    def scatter(self, rung: int) -> None:
        """The constant of the replicates' prior would depend on the atoms, so it is left out."""

    def draw(self, rung: int, strength: Array, rng: np.random.Generator) -> Array:
        shape = len(strength), self.prior.n_bumps
        heights = rng.standard_normal(shape) * self._height_sd(strength, rng.standard_cauchy(shape))
        return self.on_atoms(rng.choice(len(self.prior.chances), shape, p=self.prior.chances), heights).toarray()

    def in_pymc(self, pm: Any, strength: Any, name: Callable[[str], str]) -> Any:
        bump = name("bump")
        pm.modelcontext(None).add_coord(bump, range(self.prior.n_bumps))
        standard = pm.Normal(name("z"), dims=bump)
        atoms = pm.Categorical(name("atom"), self.prior.chances, dims=bump)
        heights = standard * self._height_sd(strength, pm.HalfCauchy(name("local"), 1, dims=bump))
        return pm.math.zeros(len(self.prior.chances))[atoms].inc(heights)

    def on_atoms(self, atoms: Array, heights: Array) -> Matrix:
        """Each draw's coefficient on every atom, from the atom and the height of each of its bumps."""
        count, n_bumps = atoms.shape
        places = np.arange(count).repeat(n_bumps), atoms.ravel()
        return sparse.csr_array((heights.ravel(), places), shape=(count, len(self.prior.chances)))

    def _height_sd(self, strength: Any, local: Any) -> Any:
        return (strength / local**2 + self.least_precision) ** -0.5


def law_of(
    penalty: Penalty, family: Likelihood, bounded: bool, flat_scale: float, effect_rows: Array | None
) -> GaussianLaw | SparseLaw:
    if isinstance(penalty.prior, SparsePrior):
        return SparseLaw(penalty, family, bounded, flat_scale, effect_rows, penalty.prior)
    return GaussianLaw(penalty, family, bounded, flat_scale, effect_rows)
