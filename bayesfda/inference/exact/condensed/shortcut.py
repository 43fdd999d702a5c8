"""A condensed posterior, and the rows for which its intervals can be trusted."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from bayesfda.arrays import Array
from bayesfda.inference.exact.condensed.clusters import Clusters, ever_finer
from bayesfda.inference.exact.condensed.coordinates import Coordinates, Position
from bayesfda.inference.exact.mixture import Mixture
from bayesfda.inference.exact.student import StudentMixture
from bayesfda.inference.posterior import Rows

# Errors are those of the worse limit, as a share of the interval's width.
TOLERANCE = 0.01
TRUSTED_ERROR = 0.4 * TOLERANCE  # an estimate of the error can itself be short
MERGING_ERROR = TOLERANCE / 10
LIGHT = 0.01  # parts are left out up to this share of the probability in a tail, which moves a limit by about 0.001
LEAST_TAIL = 0.004  # further out, light parts decide the limits, and in too few rows for a pilot to notice
CLUSTER_COUNTS = (2, 4, 6, 8, 12, 16, 24, 32)
FAINT = 0.001  # of a typical row's variance: a coordinate is not called large for being several times less than this
LEAST_SERVED = 0.2  # of the pilot's rows
FARTHEST = 3.0  # times the distance that ordinary rows are within

type Tails = tuple[float, float]


class Estimate(NamedTuple):
    """One entry a row."""

    bounds: Array  # (2, rows)
    squares: Array  # (rows, coordinates): of the leading ones, and last the sum of the others
    variances: Array  # of the whole, before any widening
    sketching_error: Array


@dataclass(frozen=True)
class Condensed:
    """In cluster k, a row with the leading coordinates z has the squared scale z·Aₖ·z + aₖ · rest + sₖ² · noise."""

    weights: Array
    dof: int
    coordinates: Coordinates
    loadings: Array  # each cluster's mean of θ, and then those of the coordinates
    forms: Array  # the Aₖ, side by side. They are near the identity, so single precision will do.
    rest_factors: Array  # aₖ
    noise: Array  # sₖ²

    @classmethod
    def of(cls, mixture: Mixture, clusters: Clusters, pilot: Rows, merged: StudentMixture) -> Self:
        """`merged` holds the exact clusters of the pilot's rows."""
        form = mixture.form
        of_theta = clusters.moments(form, sparse.eye_array(len(form.flat), format="csr"), pooled=True)
        (matrix,) = of_theta.scale_matrices
        variances = merged.scales**2 @ clusters.weights
        scaled = pilot.features / np.sqrt(variances)[:, None]
        coordinates = Coordinates.of(matrix, scaled, scaled @ matrix)
        without_rest = cls(
            weights=clusters.weights,
            dof=form.dof,
            coordinates=coordinates,
            loadings=np.hstack([of_theta.centres, coordinates.loadings]),
            forms=np.hstack(list(clusters.moments(form, coordinates.axes).scale_matrices), dtype=np.float32),
            rest_factors=np.zeros(len(clusters.weights)),
            noise=of_theta.noise,
        )
        # Each aₖ is the slope of what its cluster lacks on the rest. They average 1, by the definition of Σ.
        partial, position = without_rest._marginals(pilot)
        lacking = (merged.scales**2 - partial.scales**2) / variances[:, None]
        rest = position.rest / variances
        slopes = np.maximum(rest @ lacking, 0) + 1e-3 * rest @ rest + 1e-200
        return replace(without_rest, rest_factors=slopes / (slopes @ clusters.weights))

    def estimate(self, rows: Rows, tails: Tails, factor: float = 1.0) -> Estimate:
        """A sketched variance may be wrong by its whole size, and a limit moves by a quarter of that share."""
        mixture, position = self._marginals(rows)
        variances = mixture.scales**2 @ self.weights
        return Estimate(
            bounds=_rough_bounds(mixture if factor == 1 else mixture.widened(factor), tails),
            squares=np.column_stack([position.leading**2, position.rest]),
            variances=variances,
            sketching_error=position.sketched / variances / 4,
        )

    def _marginals(self, rows: Rows) -> tuple[StudentMixture, Position]:
        count = len(self.weights)
        values = rows.features @ self.loadings
        position = self.coordinates.position(values[:, count:])
        sizes = np.abs(position.leading).max(axis=1, keepdims=True) + 1e-300  # single precision has a short range
        leading = (position.leading / sizes).astype(np.float32)
        images = (leading @ self.forms).reshape(len(rows), count, -1)
        squares = sizes**2 * np.einsum("ikj,ij->ik", images, leading)
        squares += np.outer(position.rest, self.rest_factors) + np.outer(rows.noise, self.noise)
        scales = np.sqrt(np.maximum(squares + rows.input_variance[:, None], 1e-280))
        return StudentMixture(self.weights, values[:, :count], scales, self.dof), position


@dataclass(frozen=True)
class Yardstick:
    """A row's squared distance from the centre, which is under 1 for ordinary rows.

    Each coordinate counts relative to the pilot's. What the leading ones leave is also judged by itself, since the
    parts disagree most about directions that the pilot lacks. A row with little noise hides less of any error.
    """

    metrics: Array  # (coordinates, 2): for all of them, and for the last alone
    typical_variance: float

    @classmethod
    def of(cls, pilot: Estimate) -> Self:
        typical = float(np.median(pilot.variances))
        squares = _relative_squares(pilot, typical)
        shares = np.mean(pilot.squares / pilot.variances[:, None], axis=0)  # so that no one row can dominate
        of_all = 1 / (shares + FAINT)
        of_rest = np.zeros(len(shares))
        of_rest[-1] = 1 / (_ordinary(squares[:, -1]) + FAINT)
        return cls(np.column_stack([of_all / _ordinary(squares @ of_all), of_rest]), typical)

    def distances(self, estimate: Estimate) -> Array:
        return np.maximum(*(_relative_squares(estimate, self.typical_variance) @ self.metrics).T)


@dataclass(frozen=True)
class Shortcut:
    """Merging keeps each row's mean and variance, so its error grows as the cube of the row's size."""

    condensed: Condensed
    tails: Tails
    yardstick: Yardstick
    error_factor: float  # the largest, in the pilot, of the error over its `_growth`

    @classmethod
    def of(cls, mixture: Mixture, pilot: Rows, tails: Tails) -> Self | None:
        """None where it would serve too few rows."""
        lower, upper = tails
        if lower < LEAST_TAIL:
            return None
        tail = min(lower, (upper - lower) / 8)  # a narrow interval is the more easily moved
        mixture = replace(mixture, parts=mixture.parts.main(LIGHT * tail))
        exact = mixture.marginals(pilot.features, pilot.noise, pilot.input_variance)
        bounds = np.array([exact.quantile(each) for each in tails])
        clusters = _enough_clusters(mixture, exact, bounds, tails)
        condensed = Condensed.of(mixture, clusters, pilot, clusters.merged(exact))

        estimate = condensed.estimate(pilot, tails)
        yardstick = Yardstick.of(estimate)
        distances = yardstick.distances(estimate)
        unexplained = _errors(estimate.bounds, bounds) - estimate.sketching_error
        error_factor = np.max(unexplained / _growth(distances), where=distances < FARTHEST, initial=0)
        shortcut = cls(condensed, tails, yardstick, float(error_factor))
        return shortcut if np.mean(shortcut._likely_errors(estimate) < TRUSTED_ERROR) > LEAST_SERVED else None

    def bounds(self, rows: Rows, factor: float = 1.0, restore: Callable[[Array], Array] = np.asarray) -> Array:
        """Of shape (2, rows), with NaN for the rows that need the exact quantiles. `factor` widens them.

        The tolerance holds on the scale that `restore` leads to, where an error may be a larger share of the width.
        """
        estimate = self.condensed.estimate(rows, self.tails, factor)
        bounds = estimate.bounds + rows.offset
        with np.errstate(over="ignore", invalid="ignore"):  # such a row is not trusted
            margins = self._likely_errors(estimate) * (bounds - bounds[::-1])
            is_trusted = _errors(restore(bounds + margins), restore(bounds)) < TRUSTED_ERROR
        return np.where(is_trusted, bounds, np.nan)

    def _likely_errors(self, estimate: Estimate) -> Array:
        """NaN for rows so far out that the pilot says nothing of them."""
        distances = self.yardstick.distances(estimate)
        return self.error_factor * _growth(np.where(distances < FARTHEST, distances, np.nan)) + estimate.sketching_error


def _enough_clusters(mixture: Mixture, exact: StudentMixture, bounds: Array, tails: Tails) -> Clusters:
    """Parts are alike if their own quantiles are, in the pilot's rows."""
    widths = (bounds[1] - bounds[0])[:, None]
    traits = np.vstack([(exact.own_quantiles(tail) - exact.mean[:, None]) / widths for tail in tails])
    for count, clusters in enumerate(ever_finer(mixture.main_parts, traits.T.copy()), start=1):
        if count in CLUSTER_COUNTS:
            errors = _errors(_rough_bounds(clusters.merged(exact), tails), bounds)
            if np.quantile(errors, 0.98) < MERGING_ERROR or count == CLUSTER_COUNTS[-1]:
                break
    return clusters


def _rough_bounds(mixture: StudentMixture, tails: Tails) -> Array:
    return np.array([mixture.rough_quantile(tail) for tail in tails])


def _errors(bounds: Array, exact: Array) -> Array:
    return np.abs(bounds - exact).max(axis=0) / (exact[1] - exact[0])


def _relative_squares(estimate: Estimate, typical_variance: float) -> Array:
    return estimate.squares / np.minimum(estimate.variances, typical_variance)[:, None]


def _ordinary(distances: Array) -> float:
    """What nearly all rows are within, unless many lie far out."""
    return float(min(np.quantile(distances, 0.95), 4 * np.median(distances)))


def _growth(distances: Array) -> Array:
    """With a floor, as the parts differ in σ even for a row at the centre."""
    return distances**1.5 + 0.5
