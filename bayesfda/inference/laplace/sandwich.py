"""Give a survey-weighted posterior the spread that its estimate has from sample to sample.

A weighted likelihood has the curvature H = −Σ wℓ″, but its slope has the variance J = Σ w²ℓ′ℓ′ᵀ. So the draws'
covariance C = (H + P)⁻¹, for the prior precision P, is stretched to the sandwich

    C (J + P) C = C + C (J − H) C

Directions that the data say nothing of keep their prior.
"""

from dataclasses import replace
from itertools import product

import numpy as np

from bayesfda.arrays import Array, squared_norms
from bayesfda.inference.chains.sampled import Sampled
from bayesfda.inference.laplace.derivatives import PREDICTOR, RowLikelihoods
from bayesfda.linalg import triangular_factor
from bayesfda.models.sample import Sample, weighted_means

MOST_LEVERAGE = 0.75


def design_based(posterior: Sampled, sample: Sample) -> Sampled:
    """The unknowns are θ and the logs of the family's parameters. Their means stay as they are."""
    chains = posterior.chains
    family = posterior.hierarchy.family
    size = chains.theta.shape[1]
    logs = [np.log(chains.parameters[name]) for name in family.parameter_names]
    unknowns = np.column_stack([np.asarray(chains.theta), *logs])
    mean = unknowns.mean(axis=0)
    centred = unknowns - mean
    whitened = np.linalg.qr(_seen_by_data(centred, sample.features)).Q
    root = whitened.T @ centred
    spread = root / np.sqrt(len(unknowns))  # along those directions, C = spreadᵀ spread
    features = sample.features @ spread[:, :size].T
    with_parameters = np.hstack([np.eye(len(spread)), spread[:, size:]])

    rows = RowLikelihoods(family, sample.outcomes, sample.features @ mean[:size] + sample.offset, mean[size:])
    curvature = with_parameters @ _curvature(rows, features) @ with_parameters.T
    slopes = _slopes(rows, features, sample.replicates) @ with_parameters.T
    stretched = unknowns + whitened @ (_stretch(curvature, slopes) @ root - root)
    parameters = dict(zip(family.parameter_names, np.exp(stretched[:, size:].T), strict=True))
    chains = replace(chains, theta=stretched[:, :size].copy(), parameters=parameters)
    return replace(posterior, chains=chains, method=f"{posterior.method}, given a design-based spread")


def _seen_by_data(unknowns: Array, features: Array) -> Array:
    """Draws of all that the likelihood depends on. With fewer rows than coefficients, the rows' η stand for θ."""
    n_rows, size = features.shape
    return unknowns if size <= n_rows else np.hstack([unknowns[:, :size] @ features.T, unknowns[:, size:]])


def _curvature(rows: RowLikelihoods, features: Array) -> Array:
    """H."""
    axes = rows.parameter_axes
    of_theta = features.T * rows.curvature(PREDICTOR, PREDICTOR) @ features
    of_parameters = np.reshape([rows.curvature(*pair).sum() for pair in product(axes, axes)], (len(axes), len(axes)))
    coupling = rows.coupling(features)
    return np.block([[of_theta, coupling], [coupling.T, of_parameters]])


def _slopes(rows: RowLikelihoods, features: Array, replicates: Array) -> Array:
    """The features are in coordinates where C is I."""
    by_parameter = [rows.slope(axis) for axis in rows.parameter_axes]
    by_row = np.column_stack([features * rows.slope(PREDICTOR)[:, None], *by_parameter])
    leverage = rows.curvature(PREDICTOR, PREDICTOR) * squared_norms(features)
    return slopes_by_sample(by_row, leverage, replicates)


def slopes_by_sample(by_row: Array, leverage: Array, replicates: Array) -> Array:
    """Few rows with the cross-products J. A sample's scans count together.

    The fit has moved towards each row by its leverage, which is large for a heavy weight. That is undone.
    """
    samples = np.unique(replicates, return_inverse=True)[1]
    factors = np.bincount(samples) / (1 - np.bincount(samples, leverage).clip(0, MOST_LEVERAGE))
    by_sample = weighted_means(by_row, samples, np.ones(len(samples)))
    return triangular_factor(np.asfortranarray(by_sample * factors[:, None]))


def _stretch(curvature: Array, slopes: Array) -> Array:
    """The root of I + J − H, where C is I.

    There H's eigenvalues are the data's shares of the precision. Monte Carlo error can put one above 1.
    """
    shares, axes = np.linalg.eigh(curvature)
    excess = np.maximum(shares, 1)
    scaled = slopes @ axes / np.sqrt(excess)
    variances, rotation = np.linalg.eigh(np.diag(1 - shares.clip(0, 1)) + scaled.T @ scaled)
    directions = axes @ rotation
    return directions * np.sqrt(variances.clip(0)) @ directions.T
