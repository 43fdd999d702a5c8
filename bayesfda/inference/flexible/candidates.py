"""Fit each member, and find what its weight rests on: its evidence and its exact leave-one-out predictions."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayesfda.arrays import Array, normalized, squared_norms
from bayesfda.inference.flexible.adjustment import Adjustment
from bayesfda.inference.flexible.features import FeatureMap
from bayesfda.inference.flexible.member import Member, expected
from bayesfda.inference.form.canonical import Block, Canonical, floored
from bayesfda.inference.form.scans import FAINTEST, LEAST_OBSERVED
from bayesfda.inference.form.scatter import Scatter

STEP = 0.5  # of log λ
UNTOUCHED = 1e-3  # a direction whose d² is below this share of λ keeps its prior variance, and is not stored
ROUNDING = 1e-12


class Candidate(NamedTuple):
    member: Member
    log_evidence: float  # of y itself
    held_out: Array  # each row's expected y, given the other units
    relative_variance: Array  # of that prediction, as a multiple of their mean


class Target(NamedTuple):
    """y or √y, adjusted."""

    values: Array
    is_root: bool
    log_jacobian: float
    overlap: Array
    remainder: Array


def targets(adjustment: Adjustment, with_root: bool) -> list[Target]:
    """Members for log y are left out: a few errors that are large on that scale would spoil the squared error."""
    sample = adjustment.sample

    def target(values: Array, is_root: bool, log_jacobian: float) -> Target:
        overlap, remainder = adjustment(values[:, None])
        return Target(values, is_root, log_jacobian, overlap[:, 0], remainder[:, 0])

    found = [target(sample.outcome, False, 0.0)]
    if with_root and sample.outcome.any():
        roots = np.sqrt(sample.outcome)
        slopes = 1 / np.maximum(2 * roots, roots[roots > 0].min())  # a zero stands for something below the least
        found.append(target(roots, True, adjustment.dof * float(np.average(np.log(slopes), weights=sample.shares))))
    return found


def candidates(
    feature_map: FeatureMap, curves: Array, adjustment: Adjustment, outcomes: list[Target]
) -> Iterator[Candidate]:
    """One for each outcome. They share a decomposition, which is most of the work."""
    features, leftover = feature_map(curves)
    overlap, design = adjustment(features)
    del features  # they are as large as the design
    block = Block.quickly(design, outcomes[0].remainder, adjustment.dof, ROUNDING * np.linalg.norm(overlap))
    if not len(block.canonical.singular):
        return
    shared = _with_scatter(block, design, adjustment) if adjustment.sample.has_replicates else block.canonical
    singular = shared.singular

    for outcome in outcomes:
        canonical = _of_outcome(shared, block.left, outcome.remainder)
        lattice = canonical.lattice(STEP)
        log_posterior = canonical.log_posterior(lattice)
        log_lambda = normalized(log_posterior) @ lattice
        strength = float(np.exp(log_lambda))
        shrinkage = canonical.shrinkage(np.array([log_lambda]))[0]
        noise_variance = float(canonical.residual(shrinkage)) / canonical.dof

        deleted = _leave_out(adjustment, block.left, 1 - shrinkage, outcome.remainder, canonical.projected)
        variances = noise_variance * (deleted.variances + leftover / strength)
        mean_variance = float(variances.mean())
        touched = singular**2 > UNTOUCHED * strength
        member = Member(
            features=feature_map,
            is_root=outcome.is_root,
            coefficients=block.right @ ((1 - shrinkage) * canonical.projected / singular),
            other_outcome=outcome.overlap,
            overlap=overlap,
            right=block.right[:, : touched.sum()],
            singular=singular[touched],
            strength=strength,
            noise_sd=noise_variance**0.5,
            held_out_variance=mean_variance,
            edf=float((1 - shrinkage) @ canonical.freedom + np.sum(adjustment.basis[: len(curves)] ** 2)),
        )
        log_evidence = float(np.logaddexp.reduce(log_posterior)) + outcome.log_jacobian
        held_out = expected(outcome.values - deleted.errors, outcome.is_root, mean_variance)
        yield Candidate(member, log_evidence, held_out, variances / mean_variance)


def _with_scatter(block: Block, design: Array, adjustment: Adjustment) -> Canonical:
    """The differences between a sample's scans are prior information, as in every other model."""
    whole = block.canonical.singular
    images = adjustment.scan_differences(design) @ block.right
    own = np.linalg.svdvals(images)
    observed = np.clip(1 - squared_norms(images.T) / whole**2, LEAST_OBSERVED, 1)
    return replace(block.canonical, scatter=Scatter(own[own > FAINTEST * whole[0]], share=1.0), observed=observed)


def _of_outcome(canonical: Canonical, left: Array, outcome: Array) -> Canonical:
    projected = outcome @ left
    unexplained = floored(np.sum((outcome - left @ projected) ** 2), outcome @ outcome)
    return replace(canonical, projected=projected, unexplained=unexplained)


class _Deleted(NamedTuple):
    errors: Array
    variances: Array  # in units of σ²


def _leave_out(adjustment: Adjustment, left: Array, fitted_share: Array, outcome: Array, projected: Array) -> _Deleted:
    """A unit's errors are M⁻¹e, for its residuals e and its block M of I − H, with H = QQᵀ + U diag(share) Uᵀ."""
    sample = adjustment.sample
    residuals = outcome - left @ (fitted_share * projected)
    errors = np.empty(len(sample))
    inflation = np.empty(len(sample))
    for rows, room, is_lone in adjustment.units:
        own = left[rows] * np.sqrt(fitted_share)
        taken = np.where(is_lone[:, None, None], 0, own @ own.swapaxes(1, 2))
        inverse = np.linalg.inv(room - taken + ROUNDING * np.eye(rows.shape[1]))
        errors[rows] = np.einsum("uab,ub->ua", inverse, residuals[rows])
        inflation[rows] = np.einsum("uaa->ua", inverse)
    variances = np.maximum(inflation - 1, 0) / sample.shared_weights + 1 / sample.weights
    return _Deleted(errors / adjustment.root_weights, variances)
