"""The calibrations that an update may start from: the old one, and versions of it that noise disturbs less.

Sharp coefficients travel worst. Had the n training curves carried white noise of variance τ², the log likelihood would
have gained −nτ²‖coef‖²/2σ², as if coef had been observed to be zero. So each version is the old posterior, taken as
normal, given that observation. It needs no training data, and is the same whichever engine made the posterior.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayesfda.arrays import Array
from bayesfda.terms.design import Design

DISTURBANCES = (5, 45)  # what the noise adds to the old predictions, in units of σ: τ‖coef‖/σ
OLD_WEIGHT = 0.9  # the prior probability that the old calibration is still the best start
REALIGNED = 0.8  # the share of that which goes to its realigned version, where the curves call for one


@dataclass(frozen=True)
class Candidate:
    """θ = mean + (narrowing · z) @ root, with z ~ N(0, I) and the `root` that all candidates share."""

    mean: Array
    narrowing: Array
    weight: float
    least_noise: float = 1.0  # the noise SD that it had on the old curves, over σ


@dataclass(frozen=True)
class Candidates:
    root: Array  # (directions, coefficients)
    members: tuple[Candidate, ...]  # the old calibration is the first

    @classmethod
    def of(cls, mean: Array, root: Array, design: Design, n_observations: int) -> Self:
        """From the old posterior, N(mean, rootᵀroot)."""
        old = Candidate(mean, np.ones(len(root)), OLD_WEIGHT)
        coefs = _relative_coefs(np.vstack([mean, root]), design)
        if not coefs.size:
            return cls(root, (replace(old, weight=1.0),))
        power, rotation = np.linalg.eigh(coefs[1:] @ coefs[1:].T)
        power = power.clip(0)
        overlap = rotation.T @ (coefs[1:] @ coefs[0])
        root = rotation.T @ root

        members = [old]
        for disturbance in DISTURBANCES:
            variance = 1 / (n_observations * disturbance**2)  # of the observation that coef is zero
            steadier = mean - overlap / (power + variance) @ root
            narrowing = np.sqrt(variance / (power + variance))
            members.append(Candidate(steadier, narrowing, (1 - OLD_WEIGHT) / len(DISTURBANCES)))
        return cls(root, tuple(members))

    def with_realigned(self, mean: Array) -> Self:
        """With the old calibration as it reads realigned curves, which takes most of its weight."""
        old, *rest = self.members
        realigned = replace(old, mean=mean, weight=REALIGNED * old.weight)
        return replace(self, members=(replace(old, weight=old.weight - realigned.weight), realigned, *rest))

    def led_by(self, means: Array, least_noise: float) -> Self:
        """With other predictors in the old calibration's place. They share its weight, and it joins the rest."""
        leaders = [replace(self.members[0], mean=mean, weight=OLD_WEIGHT / len(means)) for mean in means]
        weight = (1 - OLD_WEIGHT) / len(self.members)
        followers = [replace(each, weight=weight, least_noise=least_noise) for each in self.members]
        return replace(self, members=(*leaders, *followers))

    def padded(self, count: int) -> Self:
        """With more coefficients, which are zero."""
        members = tuple(replace(each, mean=np.pad(each.mean, (0, count))) for each in self.members)
        return type(self)(np.pad(self.root, ((0, 0), (0, count))), members)


def _relative_coefs(thetas: Array, design: Design) -> Array:
    """The coefficients of every curve's points, side by side, each curve's over its norm in the first row."""
    coefs = [curve.basis.coef(thetas[:, curve.columns]) for curve in design.curves]
    return np.hstack([thetas[:, :0], *(each / np.linalg.norm(each[0]) for each in coefs if each[0].any())])
