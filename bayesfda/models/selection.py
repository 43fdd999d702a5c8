"""Choose the number of components, and a λ that shapes them, by ten-fold cross-validation."""

from dataclasses import replace

import numpy as np

from bayesfda.arrays import Array, squared_norms
from bayesfda.linalg import upper_inverse
from bayesfda.models.directions import Extractor, Smoother, partial_least_squares, pls_path
from bayesfda.models.folds import Residuals
from bayesfda.models.smoothing import Smoothing
from bayesfda.models.term_data import TermData

MOST_COMPONENTS = 30
PENALIZED_COUNTS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30)  # under a penalty, one more component matters little
SHAPING_STRENGTHS = 12
UNPENALIZED = Smoothing(strength=0.0)
TIE = 0.02  # squared errors this close to the least count as equal to it


def choose_count(
    extract: Extractor, data: TermData, roughness: Array | None = None, smoothing: Smoothing = UNPENALIZED
) -> int:
    """The count with the least held-out squared error. Under a penalty, each count gets its best (or the given) λ."""
    most = _most(data)
    folds = data.folds(any_axes=roughness is None)
    if roughness is None and extract is partial_least_squares:  # its steps are many and small, so the folds share them
        coefficients = pls_path(folds, most, data.residuals.covariance_bound).coefficients
        return 1 + _first_good(folds.squared_errors(coefficients)) if len(coefficients) else 1
    extracted = [(extract(train, most), train, test) for train, test in folds]
    most = min(directions.shape[1] for directions, _, _ in extracted)
    if most <= 1:
        return 1
    if roughness is None:
        return 1 + _first_good(np.sum([_errors_by_count(*fold)[:most] for fold in extracted], axis=0))
    counts = sorted({min(count, most) for count in PENALIZED_COUNTS})
    balance = np.sum(data.residuals.curves**2) / np.sum(roughness**2)
    strengths = balance * np.logspace(-14, 8, 45) if not smoothing.is_given else np.array([smoothing.strength])
    errors = sum(_penalized_errors(*fold, roughness, counts, strengths) for fold in extracted)
    return counts[int(np.argmin(np.min(errors, axis=1)))]


def choose_count_and_shaping(
    extract: Extractor, data: TermData, smoother: Smoother, count: int | None, smoothing: Smoothing
) -> tuple[int, Smoother]:
    """Whichever of the two is not given. GCV counts one degree of freedom a component, so it picks the least error."""
    if not smoothing.is_given:
        rough = smoother.roughness[smoother.roughness > 0]
        strengths = np.geomspace(0.1 / rough.max(), 10 / rough.min(), SHAPING_STRENGTHS)
    else:
        strengths = np.array([smoothing.strength])
    smoothers = [replace(smoother, strength=float(strength)) for strength in strengths]
    most = count or _most(data)

    def errors(train: Residuals, test: Residuals) -> Array:
        """(strengths, counts). Where a fold has too few directions, its last one stands for the rest."""
        paths = (_errors_by_count(each.extract(extract, train, most), train, test) for each in smoothers)
        return np.array([path[np.minimum(np.arange(most), len(path) - 1)] for path in paths])

    if count and smoothing.is_given:
        return count, smoothers[0]
    if count and smoothing.criterion == "gcv":
        return count, smoothers[int(errors(data.residuals, data.residuals)[:, -1].argmin())]
    held_out = np.sum([errors(*fold) for fold in data.folds()], axis=0)
    best = (errors(data.residuals, data.residuals) if smoothing.criterion == "gcv" else held_out).argmin(axis=0)
    count = count or 1 + _first_good(held_out[best, np.arange(most)])
    return count, smoothers[best[count - 1]]


def _first_good(errors: Array) -> int:
    """Without a penalty the error can level off on the way to interpolating y, and its minimum there is luck."""
    return int(np.argmax(errors <= (1 + TIE) * errors.min()))


def _most(data: TermData) -> int:
    return max(1, min(MOST_COMPONENTS, int(0.75 * data.dof) - 2))


def _orthonormal(directions: Array, train: Residuals) -> tuple[Array, Array]:
    """Nested directions whose training scores are orthonormal, and their least-squares coefficients."""
    scores, triangle = np.linalg.qr(train.curves @ directions)
    return directions @ upper_inverse(triangle), train.outcome @ scores


def _errors_by_count(directions: Array, train: Residuals, test: Residuals) -> Array:
    if not directions.size:
        return np.array([test.outcome @ test.outcome])
    directions, coefficients = _orthonormal(directions, train)
    return squared_norms(test.outcome - np.cumsum(test.curves @ directions * coefficients, axis=1).T)


def _penalized_errors(
    directions: Array, train: Residuals, test: Residuals, roughness: Array, counts: list[int], strengths: Array
) -> Array:
    """(counts, strengths). With orthonormal scores, the penalty shrinks its own axis j by 1/(1 + λ κ_j)."""
    directions, coefficients = _orthonormal(directions, train)
    test_scores = test.curves @ directions
    penalty = np.linalg.qr(roughness @ directions, mode="r")
    errors = []
    for count in counts:
        _, sizes, axes = np.linalg.svd(penalty[:count, :count])
        shrunk = axes @ coefficients[:count] / (1 + strengths[:, None] * np.pad(sizes**2, (0, count - len(sizes))))
        errors.append(squared_norms(test.outcome - shrunk @ axes @ test_scores[:, :count].T))
    return np.array(errors)
