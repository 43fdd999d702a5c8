"""The ensemble's average slopes, as a posterior of θ: a mixture of the members', so it shows where they disagree."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from bayesfda.arrays import Array, Matrix, squared_norms
from bayesfda.inference.exact.student import StudentMixture
from bayesfda.inference.flexible.member import Member, Normal
from bayesfda.inference.flexible.slope import average_slope


class MemberTangent:
    """For a member on √y, each anchor's slope is carried to y at that anchor's own prediction."""

    def __init__(self, member: Member, axes: Array, columns: slice, anchor_others: Array) -> None:
        features = member.features
        gains = member.gain(member.predictor(anchor_others, features.anchors))
        self._member = member
        self._columns = columns
        self._slope = average_slope(features, gains / len(gains))
        self._axes = gains.mean() * axes
        self._axes[0] = 0  # slopes have no intercept

    @property
    def mean(self) -> Array:
        member = self._member
        theta = self._axes @ member.other_coefficients
        theta[self._columns] = self._slope.at(member.coefficients)
        return theta

    def of(self, rows: Matrix) -> Normal:
        """rows · θ."""
        along_curve = rows[:, self._columns]
        explained = self._member.posterior(rows @ self._axes, along_curve @ self._slope.explained)
        unexplained = self._member.prior_sd * (along_curve @ self._slope.unexplained)
        return Normal(explained.mean, np.hstack([explained.root, unexplained]))

    def draws(self, sigma_ratios: Array, rng: np.random.Generator) -> Array:
        member = self._member
        count = len(sigma_ratios)
        deviations = member.deviations(count, rng)
        unexplained = member.prior_sd * rng.standard_normal((count, self._slope.unexplained.shape[1]))
        theta = deviations.others @ self._axes.T
        theta[:, self._columns] = deviations.own @ self._slope.explained.T + unexplained @ self._slope.unexplained.T
        return self.mean + sigma_ratios[:, None] * theta


class Tangent:
    def __init__(self, members: Sequence[MemberTangent], weights: Array, dof: int) -> None:
        self._members = members
        self._weights = weights
        self._dof = dof

    @cached_property
    def mean(self) -> Array:
        return self._weights @ [member.mean for member in self._members]

    def linear(self, rows: Matrix, extra_variance: Array | float) -> StudentMixture:
        centres, variances = np.empty((2, rows.shape[0], len(self._members)))
        for place, member in enumerate(self._members):
            normal = member.of(rows)
            centres[:, place] = normal.mean
            variances[:, place] = squared_norms(normal.root) + extra_variance
        return StudentMixture(self._weights, centres, np.sqrt(np.maximum(variances, 1e-280)), self._dof)

    def draws(self, sigma_ratios: Array, rng: np.random.Generator) -> Array:
        """One for each draw of σ over its estimate."""
        chosen = rng.choice(len(self._members), len(sigma_ratios), p=self._weights)
        theta = np.empty((len(chosen), len(self.mean)))
        for place in np.unique(chosen):
            theta[chosen == place] = self._members[place].draws(sigma_ratios[chosen == place], rng)
        return theta
