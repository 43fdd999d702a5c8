"""From a row's discriminant scores to its probabilities, by Bayes' rule with a Student-t density for each class.

The densities are fitted to held-out scores. Fitted ones would separate any classes, given more points than rows.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from bayesfda.arrays import Array, squared_norms

MOST_DOF = 10  # real classes have heavier tails than a normal's, however many rows there are
SPHERE_ROWS = 2  # the shared covariance is drawn toward a sphere, with the weight of this many rows
SHARED_ROWS = 10  # and each class's toward the shared one, with the weight of this many rows for each contrast
PRIOR_ROWS = 0.5  # added to each class's count, so that one which a fold lacks is not impossible
TYPICAL_Z = 3.0  # the scale of the half-normal prior on the agreement's z, where the classes do differ
LEAST_SPREAD = 1e-6  # of the scores, whose targets have SD 1: noise-free classes must still have a density
LEAST_PROBABILITY = 1e-15


class Training(NamedTuple):
    """One entry a row. Scores and targets are contrasts of the classes, of mean 0 and unit covariance."""

    members: Array  # (rows, classes): the indicators
    held_out: Array  # (rows, contrasts): the scores of a fit without the row's unit
    fitted: Array  # (rows, contrasts)
    counts: Array  # how many independent observations the row is worth
    is_lone: Array  # whether its unit is the whole of its class, so that a fit without it has never seen that class


@dataclass(frozen=True)
class ClassDensities:
    """P(c | s) = trust · π_c t(s; μ_c, Σ_c) / Σ_d π_d t(s; μ_d, Σ_d) + (1 − trust) · π_c."""

    shares: Array  # π
    is_seen: Array  # a class with no rows has no density, and keeps its share
    means: Array  # (classes, contrasts)
    whiteners: Array  # (classes, contrasts, contrasts): W, with WᵀW = Σ⁻¹
    dof: float
    trust: float  # the probability that the scores say anything about the classes

    @classmethod
    def fit(cls, rows: Training, targets: Array) -> Self:
        """`targets` are each class's contrasts."""
        sizes = rows.counts @ rows.members
        aims = rows.members @ targets
        scores = _with_lone_classes(rows, aims)
        means = _class_means(scores, aims, rows.counts, targets)

        counts = rows.counts * ~rows.is_lone
        errors = scores - rows.members @ means
        members = rows.members * counts[:, None]
        scatters = np.array([errors.T * weights @ errors for weights in members.T])
        dof = max(counts.sum() - np.count_nonzero(members.any(axis=0)), 1.0)
        shared = _toward_a_sphere(scatters.sum(axis=0), dof)
        borrowed = SHARED_ROWS * len(shared)
        covariances = (scatters + borrowed * shared) / (members.sum(axis=0) + borrowed)[:, None, None]
        return cls(
            shares=(sizes + PRIOR_ROWS) / np.sum(sizes + PRIOR_ROWS),
            is_seen=sizes > 0,
            means=means,
            whiteners=np.linalg.inv(np.linalg.cholesky(covariances)),
            dof=min(dof, MOST_DOF),
            trust=_trust(scores, aims, counts, float(np.trace(shared))),
        )

    def probabilities(self, scores: Array, input_variance: Array) -> Array:
        """`input_variance` is what imputed points add to each row's scores, summed over the contrasts."""
        n_contrasts = scores.shape[1]
        pairs = zip(self.means, self.whiteners, strict=True)
        distances = np.column_stack([squared_norms((scores - mean) @ whitener.T) for mean, whitener in pairs])
        widening = 1 + input_variance[:, None] * squared_norms(self.whiteners).sum(axis=1) / n_contrasts**2
        log_densities = np.linalg.slogdet(self.whiteners)[1] - n_contrasts / 2 * np.log(widening)
        log_densities -= (self.dof + n_contrasts) / 2 * np.log1p(distances / (widening * self.dof))

        by_density = special.softmax(np.where(self.is_seen, np.log(self.shares) + log_densities, -np.inf), axis=1)
        informed = np.where(self.is_seen, by_density * self.shares[self.is_seen].sum(), self.shares)
        return np.maximum(self.trust * informed + (1 - self.trust) * self.shares, LEAST_PROBABILITY)


def _with_lone_classes(rows: Training, aims: Array) -> Array:
    """A lone class's held-out scores are its fitted ones, shrunk as holding out shrinks those of the other classes."""
    others = rows.counts * ~rows.is_lone
    held_out, fitted = (others @ np.sum(scores * aims, axis=1) for scores in (rows.held_out, rows.fitted))
    kept = np.clip(held_out / fitted, 0, 1) if fitted > 0 else 0.0
    return np.where(rows.is_lone[:, None], kept * rows.fitted, rows.held_out)


def _class_means(scores: Array, aims: Array, counts: Array, targets: Array) -> Array:
    """The mean score is A · target. A regression's A is symmetric with no negative eigenvalue; the rest is noise."""
    slopes = aims.T * counts @ scores / counts.sum()
    values, vectors = np.linalg.eigh((slopes + slopes.T) / 2)
    return np.average(scores, axis=0, weights=counts) + targets @ (vectors * values.clip(0)) @ vectors.T


def _toward_a_sphere(scatter: Array, dof: float) -> Array:
    variance = max(np.trace(scatter) / (len(scatter) * dof), LEAST_SPREAD**2)
    return (scatter + SPHERE_ROWS * variance * np.eye(len(scatter))) / (dof + SPHERE_ROWS)


def _trust(scores: Array, aims: Array, counts: Array, variance: float) -> float:
    """From even odds, by the z of the agreement Σ score · target.

    Each pair of rows enters that sum twice, once through each one's held-out score. That doubles its variance.
    """
    centred = aims - np.average(aims, axis=0, weights=counts)
    z = counts @ np.sum(scores * centred, axis=1) / np.sqrt(2 * variance * counts.sum())
    signal = TYPICAL_Z**2 / (1 + TYPICAL_Z**2)
    log_bayes_factor = np.log(2 * np.sqrt(1 - signal)) + signal * z**2 / 2 + special.log_ndtr(z * np.sqrt(signal))
    return float(special.expit(log_bayes_factor))
