"""The log likelihood as a quadratic in θ. Under it the coefficients are Gaussian, and λ has a closed-form evidence."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bayesfda.arrays import Array, row_blocks, squared_norms
from bayesfda.families import Family
from bayesfda.families.likelihood import Likelihood, Outcomes, Parameters, WorkingResponse
from bayesfda.inference.hierarchy.hierarchy import Choice, Choices, Hierarchy
from bayesfda.inference.hierarchy.problem import Problem
from bayesfda.linalg import Splitter, triangular_factor, upper_inverse
from bayesfda.models.sample import Sample

HERMITE_NODES = np.sqrt(3) * np.array([[-1.0], [0.0], [1.0]])
LEAST_CURVATURE = 0.25  # of the working weight: an outlier's own is negative, and would promise gains without end
ROUNDING = 1e-6  # the same, where the curvature is never negative
EDF_POINTS = 16
MOST_GAIN = 2.0  # in log evidence, that the excess may give to a λ away from the centre


def expanded(
    likelihood: Likelihood, outcomes: Outcomes, predictor: Array, spread: Array, parameters: Parameters
) -> WorkingResponse:
    """The Gaussian likelihood that is like this one over η ± `spread`.

    Where rows are independent, it is the parabola through each row's log density at three Gauss–Hermite nodes. That
    centres the approximation on the posterior mean, which is not the mode where the likelihood is skewed.
    """
    working = likelihood.working(outcomes, predictor, parameters, spread**2)
    if not isinstance(likelihood, Family):
        return working
    offsets = HERMITE_NODES * spread
    of_rows = likelihood.weighted(outcomes, parameters)
    below, at, above = likelihood.log_density(outcomes.values, predictor + offsets, of_rows)
    step = offsets[-1]
    unit = likelihood.powers(outcomes) * parameters["sigma"] ** 2 / (outcomes.weights * outcomes.shares)
    slope = unit * (above - below) / (2 * step)
    least = ROUNDING if likelihood.log_concave else LEAST_CURVATURE
    curvature = np.maximum(unit * (2 * at - above - below) / step**2, least * working.factor)
    return WorkingResponse(predictor + slope / curvature, curvature)


class RungDirections:
    """The change in θ for each of the coefficients that the likelihood sees: `a`, and each penalty's Vᵀu.

    The engine uses θ only through the features. So where those are wide, the rows' η itself stands in for θ, and the
    features of `sample` are the identity.
    """

    def __init__(self, hierarchy: Hierarchy, sample: Sample) -> None:
        self.hierarchy = hierarchy
        self._wide = Problem(hierarchy, sample) if len(hierarchy.flat) > len(sample) else None
        self.sample = replace(sample, features=np.eye(len(sample))) if self._wide else sample
        self.flat = self._wide.flat if self._wide else hierarchy.flat
        self._made: dict[tuple[int, int], Array] = {}

    def of_rung(self, index: int, rung: int) -> Array:
        if self._wide:
            return self._wide.scores(index, rung)
        if (index, rung) not in self._made:
            right = self.hierarchy.form.penalties[index].blocks[rung].right
            self._made[index, rung] = self.hierarchy.theta(index, rung, right.T).T
        return self._made[index, rung]


class Moments(NamedTuple):
    """Of θ at one λ."""

    mean: Array
    root: Array  # its covariance is σ² root rootᵀ
    penalized: Array  # √P c at the mean, whose squared length is the penalty
    penalized_root: Array  # how that moves as θ moves along each column of `root`


@dataclass(frozen=True)
class Conditional:
    """The coefficients' posterior given every rung, and every λ but that of one `free` penalty, if there is one.

    They are `basis` · w, where the elements of w are independent:

        w ~ N(pull/(e + λ), σ²/(e + λ))

    Here e is the `information`, and λ counts only in the free penalty's elements.
    """

    choices: Choices
    free: int | None
    directions: Array
    own: Array  # which coefficients, and which elements of w, are the free penalty's
    precision: Array  # of each coefficient's prior, apart from the free λ
    basis: Array
    information: Array
    pull: Array
    least_residual: float  # the penalized sum of squares at λ = 0
    log_determinant: float  # log det H − log det P, over the coefficients of the other penalties and F

    @property
    def order(self) -> list[int]:
        """Of the penalties among the coefficients. The free one comes last."""
        return sorted(self.choices, key=lambda index: index == self.free)

    def precisions(self, strength: Array) -> Array:
        """Of w, with a row for each λ."""
        return self.information + np.outer(strength, self.own.astype(float))

    def coefficients(self, strength: Array, noise: Array) -> Array:
        """A draw for each λ, written over its row of N(0, σ²) `noise`: large new arrays would double the time."""
        for block in row_blocks(len(noise), 32 * len(self.pull)):
            precisions = self.precisions(strength[block])
            noise[block] = (self.pull + noise[block] * np.sqrt(precisions)) / precisions @ self.basis.T
        return noise

    def along_noise(self, strength: Array, slopes: Array) -> Array:
        """Slopes along the coefficients, as slopes along the `noise` that they are drawn from."""
        return slopes @ self.basis / np.sqrt(self.precisions(strength))

    def residual(self, strength: Array) -> Array:
        """The penalized sum of squares at each λ."""
        information = self.information[self.own]
        energy = self.pull[self.own] ** 2 / information
        return self.least_residual + strength * (1 / (information + strength[:, None]) @ energy)

    def log_occam(self, strength: Array) -> Array:
        """½ log det P − ½ log det H at each λ."""
        column = strength[:, None]
        ratios = (self.precision[self.own] + column) / (self.information[self.own] + column)
        return (np.log(ratios).sum(axis=1) - self.log_determinant) / 2

    def edf(self, strength: Array) -> Array:
        """The trace of the hat matrix at each λ."""
        from_prior = self.precision @ self.basis**2 + strength[:, None] * self.own
        return np.sum(1 - from_prior / self.precisions(strength), axis=1)

    def mean_edf(self, strength: Array) -> float:
        stride = -(-len(strength) // EDF_POINTS)
        return float(self.edf(np.sort(strength)[stride // 2 :: stride]).mean())

    def moments(self, strength: float) -> Moments:
        precisions = self.information + strength * self.own
        coefficients = self.basis @ (self.pull / precisions)
        prior_root = np.sqrt(self.precision + strength * self.own)
        return Moments(
            mean=self.directions @ coefficients,
            root=self.directions @ self.basis / np.sqrt(precisions),
            penalized=prior_root * coefficients,
            penalized_root=prior_root[:, None] * self.basis / np.sqrt(precisions),
        )


@dataclass(frozen=True)
class Quadratic:
    """log p(y | θ) ≈ const − ‖features · θ − outcome‖²/2σ², on few rows."""

    directions: RungDirections
    features: Array
    outcome: Array
    excess: float = 0.0  # the part of that sum of squares which says nothing of σ
    usual_residual: float = 0.0  # the rest of it, with the penalty, at the centre

    @property
    def hierarchy(self) -> Hierarchy:
        return self.directions.hierarchy

    def misfit(self, theta: Array) -> Array:
        return squared_norms(theta @ self.features.T - self.outcome)

    def conditional(self, choices: Choices, free: int | None = None) -> Conditional:
        return Given(self, choices, free).conditional(None if free is None else choices[free].rung)

    def log_evidence(self, at: Conditional, strength: Array) -> Array:
        return at.log_occam(strength) + self.log_fit(at.residual(strength))

    def log_fit(self, residual: Array) -> Array:
        """The evidence's term in the penalized sum of squares, with any σ integrated out."""
        if not self.hierarchy.family.has_sigma:
            return -residual / 2
        return -self.hierarchy.form.dof * np.log(self.relative_sigma(residual))

    def relative_sigma(self, residual: Array) -> Array:
        """How σ follows the penalized sum of squares, from 1 at the centre.

        Near the centre, σ² ∝ R − excess. Where that falls towards zero, σ² ∝ R takes over, and caps the gain.
        """
        near = (residual - self.excess) / self.usual_residual
        far = residual / (self.usual_residual + self.excess)
        return np.sqrt(np.maximum(near, far * np.exp(-2 * MOST_GAIN / self.hierarchy.form.dof)))


class Given:
    """F and every penalty but the `free` one, factored once for all of that one's rungs."""

    def __init__(self, quadratic: Quadratic, choices: Choices, free: int | None) -> None:
        hierarchy = quadratic.hierarchy
        others = {index: choice for index, choice in choices.items() if index != free}
        directions = [quadratic.directions.flat]
        precisions = [hierarchy.flat_precision]
        for index, (rung, log_lambda) in others.items():
            directions.append(quadratic.directions.of_rung(index, rung))
            precisions.append(hierarchy.laws[index].extra_precision(rung) + np.exp(log_lambda))
        self._quadratic = quadratic
        self._choices = choices
        self._free = free
        self._directions = np.hstack(directions)
        self._precision = np.concatenate(precisions)
        self._split = Splitter(np.vstack([quadratic.features @ self._directions, np.diag(np.sqrt(self._precision))]))
        self._inverse = upper_inverse(self._split.triangle)
        of_posterior = 2 * np.log(np.abs(self._split.triangle.diagonal())).sum()
        self._log_determinant = of_posterior - np.log(self._precision[len(precisions[0]) :]).sum()

    def conditional(self, rung: int | None) -> Conditional:
        """The free penalty's coefficients come last, and are rotated by the SVD of their part of H's root."""
        quadratic = self._quadratic
        choices = dict(self._choices)
        directions = self._directions[:, :0]
        precision = np.empty(0)
        if self._free is not None and rung is not None:
            choices[self._free] = Choice(rung, np.nan)
            directions = quadratic.directions.of_rung(self._free, rung)
            precision = quadratic.hierarchy.laws[self._free].extra_precision(rung)
        n_given = len(self._precision)
        columns = np.zeros((len(quadratic.outcome) + n_given, len(precision) + 1), order="F")
        columns[:-n_given, :-1] = quadratic.features @ directions
        columns[:-n_given, -1] = quadratic.outcome
        inside, outside = self._split(columns)
        prior_rows = np.eye(len(precision), len(precision) + 1) * np.sqrt(precision)[:, None]
        root = triangular_factor(np.vstack([outside, prior_rows]))

        left, singular, right = np.linalg.svd(root[:-1, :-1])
        singular = np.maximum(singular, 1e-100)
        basis = np.zeros((n_given + len(precision),) * 2)
        basis[:n_given, :n_given] = self._inverse
        basis[:n_given, n_given:] = -self._inverse @ inside[:, :-1] @ right.T
        basis[n_given:, n_given:] = right.T
        return Conditional(
            choices=choices,
            free=self._free,
            directions=np.hstack([self._directions, directions]),
            own=np.arange(len(basis)) >= n_given,
            precision=np.concatenate([self._precision, precision]),
            basis=basis,
            information=np.concatenate([np.ones(n_given), singular**2]),
            pull=np.concatenate([inside[:, -1], singular * (root[:-1, -1] @ left)]),
            least_residual=float(root[-1, -1] ** 2),
            log_determinant=self._log_determinant,
        )
