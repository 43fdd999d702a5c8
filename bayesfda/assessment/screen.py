"""Whether a curve resembles those that a model was calibrated on."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from bayesfda.arrays import Array, squared_norms
from bayesfda.assessment.distances import ROUNDING, ReducedCurves, point_scales, principal_axes
from bayesfda.assessment.sound_curves import sound_curves

MOST_AXES = 200  # the cross-validation refits components within this many leading directions
FOLDS = 20
UNCAPPED = 0.95  # the share of each point's deviations that count in full towards its scale
SAME_CURVE = 1e-3  # of the residual's limit: curves whose coordinates differ by less are one curve


@dataclass(frozen=True)
class JudgedCurves:
    """The training curves' distances, as multiples of the limits, from components fitted without their samples."""

    coordinates: Array  # (n, k + 1), by which each curve is known again
    leverage: Array  # (n,)
    spectral_residual: Array  # (n,)


@dataclass(frozen=True)
class CalibrationSet:
    """The region that the sound training curves fill, described by their leading principal components.

    Each point is standardized, u = (x − mean)/scale, so that a noisy region cannot hide a fault in a quiet one. With
    scores z = Vu, a curve can be far out along the components, or far from them:

        leverage = Σ (z_a / sd_a)² / leverage_limit        spectral residual = ‖u − Vᵀz‖ / residual_limit

    So either is too large above 1. A curve that helped to choose the components lies closer to them than a new one
    will, so the limits, and the training curves' own figures, come from components fitted without each curve.
    """

    mean: Array  # (p,)
    scale: Array  # (p,)
    components: Array  # (k, p), V
    score_sds: Array  # (k,)
    leverage_limit: float
    residual_limit: float
    judged: JudgedCurves | None = None  # a saved file may lack it

    @classmethod
    def learn(cls, curves: Array, samples: Array | None = None) -> Self:
        """Describe complete (n, p) curves. Replicate scans share a code in `samples`, and repeated rows count once."""
        _, first, originals = np.unique(_as_bytes(curves), return_index=True, return_inverse=True)
        curves = curves[first]
        samples = np.arange(len(curves)) if samples is None else pd.factorize(samples[first])[0]
        is_sound = sound_curves(curves, samples)
        sound = curves[is_sound]

        mean = sound.mean(axis=0)
        rounding = ROUNDING * np.abs(sound).max() or 1.0
        scale = point_scales(_winsorized_variances(sound), len(np.unique(samples[is_sound])), rounding)
        standardized = (curves - mean) / scale
        resolution = rounding / scale.min()
        sds, axes = principal_axes(standardized[is_sound], MOST_AXES, resolution)
        scores = standardized @ axes.T
        remainders = squared_norms(standardized - scores @ axes)
        reduced = ReducedCurves(scores, remainders, samples, float(resolution * np.sqrt(len(mean))))

        distances = reduced.held_out(is_sound, FOLDS)
        limits = reduced.limits(distances, is_sound)
        k = reduced.n_components(is_sound)
        judged = JudgedCurves(
            _coordinates(standardized, axes[:k])[originals],
            distances.leverage[originals] / limits.leverage,
            np.sqrt(distances.residual[originals]) / limits.residual,
        )
        return cls(mean, scale, axes[:k], sds[:k], limits.leverage, limits.residual, judged)

    def check(self, curves: Array) -> dict[str, Array]:
        """Each curve's "leverage" and "spectral_residual", whose limits are 1, and whether it is "outside" either."""
        coordinates = self._coordinates(curves)
        leverage = squared_norms(coordinates[:, :-1] / self.score_sds) / self.leverage_limit
        residual = coordinates[:, -1] / self.residual_limit
        if self.judged is not None:
            places = self._places(coordinates)
            is_known = places >= 0
            leverage[is_known] = self.judged.leverage[places[is_known]]
            residual[is_known] = self.judged.spectral_residual[places[is_known]]
        return {"leverage": leverage, "spectral_residual": residual, "outside": (leverage > 1) | (residual > 1)}

    def places(self, curves: Array) -> Array:
        """Where each curve is among those that were judged, or −1."""
        return self._places(self._coordinates(curves))

    def knowing(self, curves: Array) -> Self:
        """With these curves as the ones to know again. They did not choose the components."""
        distances = replace(self, judged=None).check(curves)
        judged = JudgedCurves(self._coordinates(curves), distances["leverage"], distances["spectral_residual"])
        return replace(self, judged=judged)

    def _coordinates(self, curves: Array) -> Array:
        return _coordinates((curves - self.mean) / self.scale, self.components)

    def _places(self, coordinates: Array) -> Array:
        from scipy.spatial import KDTree  # a program that only fits is spared the import

        if self.judged is None:
            return np.full(len(coordinates), -1)
        tolerance = SAME_CURVE * self.residual_limit
        gaps, nearest = KDTree(self.judged.coordinates).query(coordinates, distance_upper_bound=tolerance)
        return np.where(np.isfinite(gaps), nearest, -1)


def _as_bytes(curves: Array) -> Array:
    """One item a curve, as those sort far faster than rows do. Adding zero makes −0 into 0."""
    return np.ascontiguousarray(curves + 0.0).view(f"V{curves[0].nbytes}")[:, 0]


def _winsorized_variances(curves: Array) -> Array:
    """The largest deviations at each point are capped, or a spike would hide in the scale that it had widened."""
    squares = (curves - np.median(curves, axis=0)) ** 2
    return np.minimum(squares, np.quantile(squares, UNCAPPED, axis=0, method="lower")).mean(axis=0)


def _coordinates(standardized: Array, components: Array) -> Array:
    """Each curve's scores, and last its distance from the components."""
    scores = standardized @ components.T
    return np.column_stack([scores, np.sqrt(squared_norms(standardized - scores @ components))])
