"""Tell the sound training curves from spoilt ones, which would otherwise pass for normal and hide their like.

A core of curves that are surely sound is found first. It grows by every curve that fits in, and the rest are judged
by their distance from it. Every distance is held out, so no curve or replicate scan vouches for itself.
"""

import numpy as np

from bayesfda.arrays import Array, squared_norms
from bayesfda.assessment.distances import (
    ROUNDING,
    Distances,
    ReducedCurves,
    point_scales,
    principal_axes,
    ranks,
    upper_limit,
)

LEAST_SAMPLES = 8  # fewer cannot say what is normal
CORE = 0.75  # the share of curves that the search starts from
SMALLER_CORES = (0.67, 0.6)
ALWAYS_SOUND = 0.8  # a larger minority is a kind of sample, not a fault
FOLDS = 5
AXES = 40
ROWS_FOR_AXES = 200

PURSUIT_AXES = 25
PURSUIT_STARTS = 100
PURSUIT_STEPS = 4

# Distances from the core, as multiples of its limits.
FITS_IN = 1.1
SPOILT_IN_A_CROWD = 1.5  # where a tenth of the curves lie about as far out
SPOILT_ALONE = 3.0
REMOTE = 1.5  # for the distance from the mean
ABOUT_AS_FAR = 1.5  # a ratio of two such distances


def sound_curves(curves: Array, samples: Array) -> Array:
    """A mask of the distinct (n, p) curves that are not spoilt. Replicate scans share a code, from 0, in `samples`."""
    if samples.max() + 1 < LEAST_SAMPLES:
        return np.ones(len(curves), dtype=bool)
    reduced = _reduce(curves, samples)
    core = _first_core(reduced)
    for share in SMALLER_CORES:  # none comes back yet, or a spoilt curve would let in its like as it left
        core = _lowest(np.where(core, _strangeness(reduced, core), np.inf), share)
    core = _lowest(_excess(reduced, reduced.held_out(core, FOLDS), core), ALWAYS_SOUND)
    while True:
        distances = reduced.held_out(core, FOLDS)
        excess = _excess(reduced, distances, core)
        fits_in = ~core & (excess <= FITS_IN)
        core |= fits_in
        if core.all():
            return core
        if not fits_in.any():
            is_spoilt = (excess >= _least_spoilt(excess, core)) | _is_remote(reduced, distances, core)
            return core | ~is_spoilt


def _reduce(curves: Array, samples: Array) -> ReducedCurves:
    """Standardize and find axes in ways that a few wild curves cannot sway."""
    centred = curves - np.median(curves, axis=0)
    rounding = ROUNDING * np.median(np.abs(curves).max(axis=1)) or 1.0
    scale = point_scales(np.quantile(centred**2, CORE, axis=0), samples.max() + 1, rounding)
    standardized = centred / scale
    resolution = float(np.linalg.norm(rounding / scale))
    lengths = np.sqrt(squared_norms(standardized))
    chosen = np.argsort(lengths)[:: -(-len(curves) // ROWS_FOR_AXES)]
    directions = standardized[chosen] / np.maximum(lengths[chosen], resolution)[:, None]
    _, axes = principal_axes(directions, AXES, ROUNDING)
    scores = standardized @ axes.T
    return ReducedCurves(scores, squared_norms(standardized - scores @ axes), samples, resolution)


def _lowest(values: Array, share: float) -> Array:
    return ranks(values) < share * len(values)


def _first_core(reduced: ReducedCurves) -> Array:
    """The least outlying curves, and none that is twice as far from the median as most are."""
    lengths = np.sqrt(squared_norms(reduced.scores) + reduced.remainders)
    is_far = lengths > 2 * np.quantile(lengths, ALWAYS_SOUND)
    return _lowest(np.where(is_far, np.inf, _outlyingness(reduced)), CORE)


def _outlyingness(reduced: ReducedCurves) -> Array:
    """The largest robust z-score of each curve, over directions in which the curves are skewed.

    Curves with the same fault form a component of their own, so none is far from the rest, but that component is
    lopsided. From each remote curve, w ← Σ z·max(z·w, 0)² climbs towards it, where z are the whitened scores.
    """
    n_axes = min((reduced.samples.max() + 1) // 3, PURSUIT_AXES)
    whitened = np.linalg.svd(reduced.scores - reduced.scores.mean(axis=0), full_matrices=False).U[:, :n_axes]
    starts = np.argsort(-squared_norms(whitened))[:PURSUIT_STARTS]
    projections = whitened[starts] @ whitened.T
    for _ in range(PURSUIT_STEPS):
        projections = np.maximum(projections, 0) ** 2 @ whitened @ whitened.T
        projections /= np.sqrt(squared_norms(projections))[:, None] + ROUNDING
    deviations = np.abs(projections - np.median(projections, axis=1, keepdims=True))
    return np.max(deviations / (np.quantile(deviations, CORE, axis=1, keepdims=True) + ROUNDING), axis=0)


def _strangeness(reduced: ReducedCurves, core: Array) -> Array:
    """The largest z-score of each curve's distances from the core, with any number of its components."""
    distances = reduced.held_out(core, FOLDS)
    roots = np.cbrt(np.vstack([distances.leverage, distances.residuals]))
    usual = roots[:, core]
    spread = usual.std(axis=1, keepdims=True) + np.cbrt(reduced.resolution**2)
    return np.max((roots - usual.mean(axis=1, keepdims=True)) / spread, axis=0)


def _excess(reduced: ReducedCurves, distances: Distances, core: Array) -> Array:
    """Each curve's distance from the core, as a multiple of the core's limits."""
    limits = reduced.limits(distances, core)
    return np.maximum(np.sqrt(distances.leverage / limits.leverage), np.sqrt(distances.residual) / limits.residual)


def _is_remote(reduced: ReducedCurves, distances: Distances, core: Array) -> Array:
    """Whether each curve is far from the core's mean. That distance has a short tail, so even one curve stands out."""
    from_mean = distances.residuals[0]
    return from_mean > REMOTE**2 * upper_limit(from_mean[core], reduced.n_samples(core))


def _least_spoilt(excess: Array, core: Array) -> float:
    """The distance at which spoilt curves begin.

    Sound curves have a long, thin tail, and cutting it off would make the limits too tight. So a straggler must lie
    far out to count as spoilt, and a crowd less far: the distance needed falls as 1/√(the crowd's share).
    """
    ordered = np.sort(excess)
    crowd = np.searchsorted(ordered, ABOUT_AS_FAR * excess, side="right") - np.searchsorted(ordered, excess)
    needed = np.clip(SPOILT_IN_A_CROWD * np.sqrt(0.1 * len(excess) / crowd), SPOILT_IN_A_CROWD, SPOILT_ALONE)
    return float(np.min(excess[~core & (excess > needed)], initial=np.inf))
