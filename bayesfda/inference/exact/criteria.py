"""Criteria for λ, each to be minimized. A new one is a function and an entry in CRITERIA and CRITERION_NAMES."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bayesfda.arrays import Array, Matrix, row_blocks, squared_norms
from bayesfda.inference.exact.conditional import Dense, Diagonal
from bayesfda.inference.exact.eliminated import Eliminated
from bayesfda.inference.exact.parts import Conditional, Parts
from bayesfda.inference.form.mixed_form import MixedForm
from bayesfda.inference.form.projection import Projection
from bayesfda.models.levelled import Levelled
from bayesfda.models.sample import Sample, weighted_means
from bayesfda.terms.design import Design


@dataclass(frozen=True)
class LambdaChoice:
    """Which λ should one penalty have, with the others held at the REML `pilot`?"""

    form: MixedForm
    design: Design
    sample: Sample | None  # only `loo` needs it
    pilot: Parts
    index: int

    @cached_property
    def coefficients(self) -> Projection:
        """The term's effect, weighted so that a sum of squares is its integral."""
        term = self.design.term(self.form.penalties[self.index].name)
        return Projection(self.form, self.design.embedded(term.columns, term.error_rows()))

    @cached_property
    def distinct_rows(self) -> tuple[Matrix, Array]:
        """Weighted features and outcomes, with equal curves and replicates averaged so that they leave together."""
        assert self.sample is not None
        sample = self.sample.loaded("The LOO criterion")
        places = pd.factorize(sample.identity)[0]
        root_weights = np.sqrt(np.bincount(places, sample.shared_weights))
        features: Matrix = weighted_means(sample.features, places, sample.shared_weights)
        features = features.scaled(root_weights) if isinstance(features, Levelled) else features * root_weights[:, None]
        outcome = weighted_means(sample.outcome, places, sample.shared_weights) * root_weights
        return features, outcome

    @cached_property
    def projected_rows(self) -> Projection:
        return Projection(self.form, self.distinct_rows[0], training=True)


def reml(conditional: Conditional, choice: LambdaChoice) -> Array:
    """−2 log p(y | λ), up to a constant."""
    return -2 * conditional.log_evidence


def gcv(conditional: Conditional, choice: LambdaChoice) -> Array:
    """n ‖y − ŷ‖² / (n − edf)²."""
    return choice.form.n_rows * conditional.squared_error / conditional.residual_dof**2


def mise(conditional: Conditional, choice: LambdaChoice) -> Array:
    """‖E ω̂ − ω‖² + tr var(ω̂), with the REML pilot standing in for ω and σ²."""
    if choice.index >= choice.form.n_dense:  # it would need every level's covariance with every other
        return np.full(len(conditional.log_lambdas), np.nan)
    pilot = choice.pilot.solve(choice.form)
    noise_variance = 1.0 if choice.form.known_scale else pilot.residual[0] / choice.form.dof
    return mean_integrated_squared_error(conditional, choice.coefficients, pilot.means[0], noise_variance)


def mean_integrated_squared_error(
    conditional: Conditional, omega: Projection, truth: Array, noise_variance: float
) -> Array:
    """For a true v = Vᵀu. What ω has outside V adds an error that no λ changes."""
    scores = omega.along(conditional.rungs).scores
    variance = np.sum(omega.flat**2) + conditional.sampling_variance(scores).sum(axis=0)
    return squared_norms(conditional.bias(truth) @ scores.T) + noise_variance * variance


def loo(conditional: Conditional, choice: LambdaChoice) -> Array:
    """The mean of (e_i / (1 − h_ii))²."""
    features, outcome = choice.distinct_rows
    if not isinstance(conditional, Eliminated):
        return _mean_deleted_square(conditional, choice.projected_rows, outcome, 0.0)
    whitened = conditional.whitened
    reduced = whitened.levels.reduced(features, whitened.log_lambdas)
    rows = Projection(whitened.form, reduced.features, training=True)
    return _mean_deleted_square(conditional.inner, rows, outcome - reduced.shift, reduced.variance)


def _mean_deleted_square(
    conditional: Diagonal | Dense, rows: Projection, outcome: Array, level_leverage: Array | float
) -> Array:
    scores = rows.along(conditional.rungs).scores
    outcome = outcome - rows.flat @ rows.form.flat_outcome
    room = 1 - squared_norms(rows.flat) - level_leverage
    total = np.zeros(len(conditional.means))
    for block in row_blocks(len(outcome), len(total)):
        errors = outcome[block, None] - scores[block] @ conditional.means.T
        left = room[block, None] - conditional.rotated(scores[block]) ** 2 @ conditional.variances.T
        informative = room[block] > 1e-9  # a row that alone determines a flat coefficient cannot be left out
        total += np.sum((errors[informative] / np.maximum(left[informative], 1e-15)) ** 2, axis=0)
    return total / len(outcome)


type Criterion = Callable[[Conditional, LambdaChoice], Array]

CRITERIA: dict[str, Criterion] = {"reml": reml, "gcv": gcv, "mise": mise, "loo": loo}
