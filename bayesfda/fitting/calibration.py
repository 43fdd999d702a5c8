"""What regressing on completed curves leaves out of θ.

Were the curves' distribution known, their conditional means would give θ without bias. It is estimated, so every
row's η has an error Δ, and those errors go together. A small Δ moves the posterior mean by

    −cov(θ) · FᵀWΔ / σ²,

for features F and the working weights W. That is found for draws of Δ, in the same way whatever the engine.
"""

import numpy as np

from bayesfda.arrays import Array, row_blocks
from bayesfda.families import Family
from bayesfda.families.categorical import Categorical
from bayesfda.fitting.shifted import Shift
from bayesfda.fitting.solving import Solution
from bayesfda.inference.posterior import Posterior, leading_theta, n_leading
from bayesfda.inputs import partitions
from bayesfda.inputs.refinement import N_DRAWS
from bayesfda.models.levelled import Levelled
from bayesfda.models.sample import Sample
from bayesfda.terms.design import Design, TermValues

COVARIANCE_DRAWS = 4000
PROBIT_SCALE = 0.346  # expit(η) is close to Φ(η√0.346)


def shift_of(
    design: Design, values: TermValues, sample: Sample, solution: Solution, family: Family, rows: slice
) -> Shift | None:
    """`values` are of these evenly spaced `rows` of the sample. There is no shift if all their curves are known.

    Nor is there for a discriminant, whose θ describes the completed curves and estimates no effect of the true ones.
    Nor for an ensemble: the formula needs one linear model's cov(θ), and the members' disagreement is not that.
    """
    is_one_regression = not (isinstance(family, Categorical) or solution.ensemble)
    if not (is_one_regression and any(curve.reader.has_model_errors for curve in design.curves)):
        return None
    posterior = solution.posterior
    rng = np.random.default_rng(1)  # fixed, so that an exact fit gives the same bands each time
    theta = leading_theta(posterior, N_DRAWS, rng)
    part = sample.take(rows).loaded("Imputation")
    errors = np.sum([curve.model_errors(values[curve], theta[:, curve.columns]) for curve in design.curves], axis=0)

    bias = np.zeros(len(part))
    own_variance = None
    if not family.has_sigma:
        variance = design.input_variance(values, lambda: theta)
        bias = _bias_of_link(family, part.features @ posterior.mean + part.offset, variance)
        if family.checks_dispersion:  # nothing in the family takes up each row's own error
            errors = errors + np.sqrt(variance)[:, None] * rng.standard_normal((len(part), N_DRAWS))
            own_variance = variance if len(part) == len(sample) else None

    weights = _working_weights(sample, solution)[rows] * len(sample) / len(part)
    precisions = weights / (posterior.noise_sd**2 if family.has_sigma else 1.0)
    slopes = _column_sums(part.features, precisions * np.vstack([bias, errors.T]))
    moves = -_times_covariance(slopes, posterior, rng)
    return Shift(moves[0], moves[1:] / np.sqrt(N_DRAWS), own_variance)


def _bias_of_link(family: Family, predictor: Array, variance: Array) -> Array:
    """b with μ(η + b) = E μ(η + δ), for δ ~ N(0, variance), where `predictor` is η + b."""
    if family.link == "log":
        return variance / 2
    if family.link == "logit":
        return predictor * (1 - np.sqrt(1 + PROBIT_SCALE * variance))
    return np.zeros(len(predictor))


def _working_weights(sample: Sample, solution: Solution) -> Array:
    """Of each row. Copies are one row of the working sample, whose weight goes to the first."""
    weights = np.zeros(len(sample))
    weights[partitions.first_rows(sample.merged().places)] = solution.working(sample).shared_weights
    return weights


def _column_sums(features: Array | Levelled, weights: Array) -> Array:
    """weights @ features."""
    if isinstance(features, Levelled):
        return np.array([features.column_sums(each) for each in weights])
    return weights @ features


def _times_covariance(rows: Array, posterior: Posterior, rng: np.random.Generator) -> Array:
    """rows · cov(θ), for the leading coefficients."""
    size = n_leading(posterior)
    product = np.zeros((len(rows), size))
    for block in row_blocks(COVARIANCE_DRAWS, rows.shape[1] // 32):
        deviations = posterior.draws(block.stop - block.start, rng).theta - posterior.mean
        product += rows @ deviations.T @ deviations[:, :size]
    return product / COVARIANCE_DRAWS
