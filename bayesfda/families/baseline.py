"""The distribution of a time to an event, given a baseline hazard. The same lines run on arrays and in PyMC.

An outcome is one number: the time of an event, or minus the time at which a row was censored.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import special

from bayesfda.arrays import Array

ROUNDING = 1e-9  # of a log time: one on a knot belongs to the segment that ends there
LARGEST_LOG = 700.0
LOG_OF_ZERO = -1e9  # finite, so that slopes along it are too
TINY = 1e-300


class Axis(NamedTuple):
    """Log times. An event at one of the `visits` came at some time after that visit's entry in `since`."""

    knots: Any
    visits: Any
    since: Any

    def segments(self, log_times: Any) -> Any:
        return self.knots[1:-1].searchsorted(log_times - ROUNDING)

    def opening(self, xp: Any, y: Any) -> "Opening":
        log_times = xp.log(abs(y))
        places = self.visits[:-1].searchsorted(log_times - ROUNDING)
        at_visit = (y > 0) & (abs(self.visits[places] - log_times) < ROUNDING)
        return Opening(at_visit, xp.where(at_visit, self.since[places], LOG_OF_ZERO))


class Opening(NamedTuple):
    """Which rows' events were found at a visit, and since when they may have come."""

    at_visit: Any
    log_times: Any


class Baseline(NamedTuple):
    """log H₀, which is linear in log t between the knots and beyond them. `xp` is NumPy or PyMC's `math`."""

    xp: Any
    axis: Axis
    rises: Any  # of log H₀ over each segment; draws may lead
    has_visits: bool

    @property
    def starts(self) -> Any:
        """log H₀ where each segment begins. It averages 0 where they end, which leaves the level to the intercept."""
        ends = self.xp.cumsum(self.rises, axis=-1)
        return ends - ends.mean(axis=-1, keepdims=True) - self.rises

    @property
    def slopes(self) -> Any:
        """Each segment's Weibull shape."""
        return self.rises / (self.axis.knots[1:] - self.axis.knots[:-1])

    def at(self, log_times: Any) -> Any:
        segments = self.axis.segments(log_times)
        return self.starts[..., segments] + self.slopes[..., segments] * (log_times - self.axis.knots[segments])

    def log_density(self, y: Any, predictor: Any) -> Any:
        """event · log h(t) − H(t), where h(t) = H(t) · slope/t. An event at a visit has the chance S(since) − S(t)."""
        xp = self.xp
        log_times = xp.log(abs(y))
        height = self.at(log_times)
        log_cumulative = predictor + height
        cumulative = xp.exp(log_cumulative)
        log_hazard = log_cumulative + (xp.log(self.slopes)[..., self.axis.segments(log_times)] - log_times)
        exactly = (y > 0) * log_hazard - cumulative
        if not self.has_visits:
            return exactly
        opening = self.axis.opening(xp, y)
        log_share_before = self.at(opening.log_times) - height
        within = -cumulative * xp.expm1(log_share_before)
        coarsely = xp.log(TINY - xp.expm1(-within)) - xp.exp(log_cumulative + log_share_before)
        return xp.where(opening.at_visit, coarsely, exactly)

    def event_times(self, predictor: Array, rng: np.random.Generator) -> Array:
        """The event comes when H(t) reaches a standard exponential variable."""
        level = -rng.gumbel(size=predictor.shape) - predictor
        log_times = np.full(predictor.shape, self.axis.knots[0])
        widths = np.diff(self.axis.knots)
        for segment, width in enumerate(widths):
            passed = (level - self.starts[..., segment, None]) / self.slopes[..., segment, None]
            log_times += passed.clip(0 if segment else None, width if segment < len(widths) - 1 else None)
        return bounded_exp(log_times)


class EventTimes(NamedTuple):
    """Each row's distribution, with the methods of SciPy's. A negative time has the chance of outliving it."""

    baseline: Baseline
    predictor: Array

    def logpdf(self, y: Array) -> Array:
        with np.errstate(over="ignore"):  # so late an event has no density
            return self.baseline.log_density(y, self.predictor)

    def cdf(self, y: Array) -> Array:
        """For an event at a visit it is taken halfway up the step, as for counts."""
        survival = np.exp(-self._cumulative(np.log(np.abs(y))))
        if not self.baseline.has_visits:
            return 1 - survival
        opening = self.baseline.axis.opening(np, y)
        return 1 - np.where(opening.at_visit, (survival + np.exp(-self._cumulative(opening.log_times))) / 2, survival)

    def cumulative_hazard(self, y: Array) -> Array:
        """H(t); or for an event at a visit, its mean over the times at which that may have come."""
        cumulative = self._cumulative(np.log(np.abs(y)))
        if not self.baseline.has_visits:
            return cumulative
        opening = self.baseline.axis.opening(np, y)
        before = self._cumulative(opening.log_times)
        return np.where(opening.at_visit, before + 1 - 1 / special.exprel(cumulative - before), cumulative)

    def rvs(self, shape: tuple[int, ...], random_state: np.random.Generator) -> Array:
        return self.baseline.event_times(np.broadcast_to(self.predictor, shape), random_state)

    def _cumulative(self, log_times: Array) -> Array:
        return bounded_exp(self.predictor + self.baseline.at(log_times))


def bounded_exp(logs: Array) -> Array:
    return np.exp(logs.clip(-LARGEST_LOG, LARGEST_LOG))
