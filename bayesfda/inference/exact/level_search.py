"""The most evident λs of an eliminated group.

They are searched, and integrated, as x = log(1 + d²/λ) for a typical level's d. The evidence is nearly quadratic in x,
and no variance at all is the end x = 0, where in log λ it is an endless plateau.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from bayesfda.arrays import Array
from bayesfda.inference.exact.eliminated import Eliminated
from bayesfda.inference.exact.parts import Parts
from bayesfda.inference.form.mixed_form import MixedForm
from bayesfda.inference.form.whitened import Whitened

LEAST_X = 1e-9
MOST_X = 25.0  # the levels' totals then weigh 1e-11, which is still clear of rounding

type Chooser = Callable[[MixedForm], Parts]  # a point for the other penalties, on a whitened form


@dataclass(frozen=True)
class Variances:
    """The evidence of a form with levels, over x."""

    form: MixedForm

    @cached_property
    def typical(self) -> Array:
        """For each effect, the d² of the level of a typical row."""
        squares = self.form.eliminated.products.diagonal()
        return np.sum(squares**2, axis=0) / squares.sum(axis=0)

    @property
    def start(self) -> Array:
        return np.ones(len(self.typical))

    def log_lambdas(self, x: Array) -> Array:
        return np.log(self.typical / np.expm1(x))

    def whitened(self, x: Array) -> Whitened:
        return Whitened.of(self.form, self.log_lambdas(x))

    def log_prior(self, x: Array) -> Array:
        """The density of x, for its effects along the last axis."""
        log_lambdas = self.log_lambdas(x).reshape(-1, len(self.typical))
        total = np.zeros(len(log_lambdas))
        for penalty, column in zip(self.form.penalties[self.form.n_dense :], log_lambdas.T, strict=True):
            values, places = np.unique(column, return_inverse=True)
            total += penalty.blocks[0].canonical.log_prior(values)[places]
        return total.reshape(x.shape[:-1]) - np.log(-np.expm1(-x)).sum(axis=-1)

    def climb(self, start: Array, choose: Chooser) -> Array:
        """The x of the greatest evidence, with the other penalties wherever `choose` puts them."""
        from scipy.optimize import minimize

        n_levels = self.form.eliminated.n_levels  # for each of them, the curvature is about ½

        def loss(x: Array) -> tuple[float, Array]:
            whitened = self.whitened(x)
            at = Eliminated(whitened, choose(whitened.form).solve(whitened.form))
            return -at.log_evidence[0] / n_levels, -self.slopes(x, at) / n_levels

        bounds = [(LEAST_X, MOST_X)] * len(start)
        options = {"ftol": 1e-15, "gtol": 1e-8}
        return minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x

    def covariance(self, x: Array) -> Array:
        """From the Fisher information ½ (‖GⱼᵀV⁻¹Gₖ‖² − tr GⱼᵀV⁻¹Gⱼ · tr GₖᵀV⁻¹Gₖ / n) about the variances 1/λ."""
        levels = self.form.eliminated
        columns = levels.whitened_columns(levels.covariance_roots(self.log_lambdas(x)))
        columns = columns * np.sqrt(np.exp(x) / self.typical)[:, None]
        products = np.einsum("ajl,akl->jkl", columns, columns)
        traces = products.diagonal().sum(axis=0)
        information = (np.sum(products**2, axis=2) - np.outer(traces, traces) / self.form.n_rows) / 2
        values, vectors = np.linalg.eigh(information)
        return vectors / np.maximum(values, 1) @ vectors.T

    def standard_errors(self, x: Array) -> Array:
        return np.sqrt(self.covariance(x).diagonal())

    def slopes(self, x: Array, at: Eliminated) -> Array:
        """Of the evidence, along x."""
        return at.variance_slopes * np.exp(x) / self.typical

    def scoring_step(self, x: Array, whitened: Whitened, point: Parts) -> Array:
        """Where Fisher scoring of the variances goes from x. For levels of one size, that is nearly the peak."""
        slopes = self.slopes(x, Eliminated(whitened, point.solve(whitened.form)))
        is_free = (x > LEAST_X) | (slopes > 0)
        information = np.linalg.inv(self.covariance(x))[np.ix_(is_free, is_free)]
        step = np.zeros(len(x))
        step[is_free] = np.linalg.solve(information, slopes[is_free])
        return np.clip(x + np.log1p(np.maximum(step, -0.99)), LEAST_X, MOST_X)


def reml_point(form: MixedForm, search: Chooser, refine: Callable[[Parts, MixedForm], Parts]) -> Parts:
    """`search` chooses the other penalties' rungs and λs, and `refine` moves those λs to the nearest peak."""
    variances = Variances(form)
    x = variances.start
    point = search(variances.whitened(x).form)
    for _ in range(3):
        earlier = point
        x = variances.climb(x, partial(refine, point))
        point = search(Whitened.kept(form, variances.log_lambdas(x)).form)
        if np.array_equal(point.rungs, earlier.rungs):
            break
    return point.with_levels(variances.log_lambdas(x))


def profile_interval(form: MixedForm, point: Parts, index: int, drop: float) -> Array:
    """The λs of one of the group's effects at which the evidence is `drop` below that at `point`, or else 0 and ∞."""
    from scipy.optimize import brentq

    variances = Variances(form)
    effect = index - form.n_dense
    (node,) = point.nodes(form)
    best = np.log1p(variances.typical * np.exp(-node.whitened.log_lambdas))
    floor = point.solve(form).log_evidence[0] - drop
    error = variances.standard_errors(best)[effect]

    def excess(value: float) -> float:
        whitened = variances.whitened(np.where(np.arange(len(best)) == effect, value, best))
        return node.parts.solve(whitened.form).log_evidence[0] + whitened.log_constant - floor

    def crossing(limit: float, beyond: float) -> float:
        for reach in (4 * error, np.inf):
            far = float(np.clip(limit, best[effect] - reach, best[effect] + reach))
            if excess(far) < 0:
                return variances.typical[effect] / np.expm1(brentq(excess, best[effect], far, xtol=error / 100))
        return beyond

    return np.array([crossing(MOST_X, 0.0), crossing(LEAST_X, np.inf)])
