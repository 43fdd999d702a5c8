"""The limits for outliers, carried to the instrument or season of some reference curves."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayesfda.arrays import Array
from bayesfda.assessment.distances import upper_limit
from bayesfda.assessment.screen import CalibrationSet
from bayesfda.fitting.update.alignment import MeanCurves
from bayesfda.inputs import partitions
from bayesfda.models.sample import weighted_means

MOST_OUTSIDE = 0.2  # of the reference curves, for the old centre to stand
MARGIN = 4.5  # a limit is at most this many times the median distance, which is enough even along one direction
ODD = 2.0  # times the residual's limit: such a reference curve is a faulty scan, and not merely an unusual sample


class MovedScreen(NamedTuple):
    screen: CalibrationSet
    odd: Array  # which samples have a faulty scan
    means: MeanCurves | None  # set where the curves lay outside the old limits


def moved_screen(old: CalibrationSet, curves: Array, samples: Array) -> MovedScreen:
    """A few curves cannot give components, so the old ones are moved to their mean, and the limits widened to fit."""
    screen = replace(old, judged=None)  # those figures are of the old training rows
    means = weighted_means(curves, samples, np.ones(len(samples)))
    distances = old.check(curves)
    if distances["outside"].mean() <= MOST_OUTSIDE:
        odd = _odd(distances, samples)
        is_sound = ~odd[samples]
        if distances["outside"][is_sound].any():
            screen = _widened(screen, curves[is_sound], int(np.sum(~odd)))
        return MovedScreen(screen.knowing(curves), odd, None)

    # A median at each point is a ragged curve, but no faulty scan can move it.
    rough = replace(screen, mean=np.median(means, axis=0))
    odd = _odd(_widened(rough, curves, len(means)).check(curves), samples)
    count = int(np.sum(~odd))
    centre = means[~odd].mean(axis=0)
    as_new = curves + (means - centre)[samples] / max(count - 1, 1)  # as far from it as from the mean of the others
    screen = _widened(replace(screen, mean=centre), as_new[~odd[samples]], count)
    return MovedScreen(screen.knowing(curves), odd, MeanCurves(old.mean, centre, old.components * old.scale))


def _widened(screen: CalibrationSet, curves: Array, n_samples: int) -> CalibrationSet:
    def factor(squares: Array) -> float:
        return max(1.0, min(upper_limit(squares, n_samples), MARGIN**2 * float(np.median(squares))))

    distances = screen.check(curves)
    leverage_limit = screen.leverage_limit * factor(distances["leverage"])
    residual_limit = screen.residual_limit * factor(distances["spectral_residual"] ** 2) ** 0.5
    return replace(screen, leverage_limit=leverage_limit, residual_limit=residual_limit)


def _odd(distances: dict[str, Array], samples: Array) -> Array:
    return np.isin(np.arange(partitions.count(samples)), samples[distances["spectral_residual"] > ODD])
