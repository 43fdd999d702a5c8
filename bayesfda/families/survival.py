"""Times to an event, some of them censored, under proportional hazards.

An outcome is one number: the time of an event, or minus the time at which a row was censored.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.families.base import Family
from bayesfda.families.discrete import LEAST_WEIGHT
from bayesfda.families.likelihood import FirstGuess, Outcomes, Parameter, Parameters, WorkingResponse, side_by_side
from bayesfda.inputs.follow_up import follow_up
from bayesfda.inputs.table import Table

EVENTS_A_SEGMENT = 15
MOST_SEGMENTS = 8
ROUNDING = 1e-9  # of a log time: one on a knot belongs to the segment that ends there
LARGEST_LOG = 700.0


class Baseline(NamedTuple):
    """log H₀, which is linear in log t between the `knots` and beyond them. `xp` is NumPy or PyMC's `math`."""

    xp: Any
    knots: Any  # log times
    rises: Any  # of log H₀ over each segment; draws may lead

    @property
    def starts(self) -> Any:
        """log H₀ where each segment begins. It averages 0 where they end, which leaves the level to the intercept."""
        ends = self.xp.cumsum(self.rises, axis=-1)
        return ends - ends.mean(axis=-1, keepdims=True) - self.rises

    @property
    def slopes(self) -> Any:
        """Each segment's Weibull shape."""
        return self.rises / (self.knots[1:] - self.knots[:-1])

    def segments(self, log_times: Any) -> Any:
        return (log_times[..., None] > self.knots[1:-1] + ROUNDING).sum(axis=-1)

    def at(self, log_times: Any) -> Any:
        segments = self.segments(log_times)
        return self.starts[..., segments] + self.slopes[..., segments] * (log_times - self.knots[segments])

    def log_density(self, y: Any, predictor: Any) -> Any:
        """event · log h(t) − H(t), where the hazard is h(t) = H(t) · slope/t."""
        log_times = self.xp.log(abs(y))
        log_cumulative = predictor + self.at(log_times)
        log_hazard = log_cumulative + self.xp.log(self.slopes)[..., self.segments(log_times)] - log_times
        return (y > 0) * log_hazard - self.xp.exp(log_cumulative)

    def event_times(self, predictor: Array, rng: np.random.Generator) -> Array:
        """The event comes when H(t) reaches a standard exponential variable."""
        level = -rng.gumbel(size=predictor.shape) - predictor
        log_times = np.full(predictor.shape, self.knots[0])
        widths = np.diff(self.knots)
        for segment, width in enumerate(widths):
            passed = (level - self.starts[..., segment, None]) / self.slopes[..., segment, None]
            log_times += passed.clip(0 if segment else None, width if segment < len(widths) - 1 else None)
        return _exp(log_times)


class _EventTimes(NamedTuple):
    """Each row's distribution, with the methods of SciPy's. A negative time has the chance of outliving it."""

    baseline: Baseline
    predictor: Array

    def logpdf(self, y: Array) -> Array:
        return self.baseline.log_density(y, self.predictor)

    def cumulative_hazard(self, y: Array) -> Array:
        return _exp(self.predictor + self.baseline.at(np.log(np.abs(y))))

    def cdf(self, y: Array) -> Array:
        return -np.expm1(-self.cumulative_hazard(y))

    def rvs(self, shape: tuple[int, ...], random_state: np.random.Generator) -> Array:
        return self.baseline.event_times(np.broadcast_to(self.predictor, shape), random_state)


@dataclass(frozen=True, eq=False)
class ProportionalHazards(Family):
    """The chance of outliving t is exp(−H₀(t) e^η).

    The engines work on a clock whose log is 0, 1, 2, … at the knots. So the likelihood depends only on their number,
    and fits to other data can share its compiled code.
    """

    name = "proportional_hazards"
    link = "log"
    support = (0.0, np.inf)
    censored = True
    log_concave = True

    n_segments: int
    knots: Array = field(compare=False)  # log times
    tied: Array = field(compare=False)  # the times of several events, in order
    midpoints: Array = field(compare=False)  # of the stretches that end at those times
    zero: float = field(compare=False)  # the time that stands in for 0, which has no log

    @classmethod
    def of(cls, times: Array, events: Array) -> Self:
        """With about as many events in each segment.

        Events that share a time were recorded coarsely, and came somewhere in the stretch before it. That is taken to
        be as long as the shorter of the gaps to the neighbouring events.
        """
        zero = float(times[times > 0].min()) / 2
        times = np.maximum(times, zero)
        distinct, counts = np.unique(times[events], return_counts=True)
        gaps = np.diff(distinct, prepend=0, append=np.inf)
        midpoints = (distinct - np.minimum(gaps[:-1], gaps[1:]) / 2)[counts > 1]

        wanted = np.clip(events.sum() // EVENTS_A_SEGMENT, 2, MOST_SEGMENTS)
        inner = np.quantile(times[events], np.arange(1, wanted) / wanted, method="inverted_cdf")
        first = midpoints.min(initial=times.min())
        knots = np.log(np.unique([first, *inner[inner < distinct[-1]], times.max()]))
        return cls(len(knots) - 1, knots, distinct[counts > 1], midpoints, zero)

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return tuple(Parameter(f"rise_{segment + 1}") for segment in range(self.n_segments))

    @property
    def clock(self) -> Array:
        """The knots on the engines' clock."""
        return np.arange(self.n_segments + 1.0)

    def in_scipy(self, predictor: Array, parameters: Parameters) -> _EventTimes:
        return _EventTimes(Baseline(np, self.clock, side_by_side(parameters, self.parameter_names)), predictor)

    def in_pymc(self, pm: Any, predictor: Any, parameters: Parameters) -> Any:
        def logp(y: Any, predictor: Any, rises: Any) -> Any:
            return Baseline(pm.math, pm.math.constant(self.knots), rises.reshape((-1,))).log_density(y, predictor)

        def random(predictor: Array, rises: Array, rng: np.random.Generator, size: Any) -> Array:
            rows = predictor if size is None else np.broadcast_to(predictor, size)
            return Baseline(np, self.knots, rises.ravel()).event_times(rows, rng)

        rises = pm.math.stack([parameters[name] for name in self.parameter_names])
        return pm.CustomDist.dist(predictor, rises, logp=logp, random=random, signature="(),(segment)->()")

    def log_likelihood_in_pymc(self, pm: Any, outcomes: Outcomes, predictor: Any, parameters: Parameters) -> Any:
        rises = pm.math.stack([parameters[name] for name in self.parameter_names])
        baseline = Baseline(pm.math, pm.math.constant(self.clock), rises)
        return (baseline.log_density(outcomes.values, predictor) * self.powers(outcomes)).sum()

    def encode(self, y: Any, table: Table) -> Array:
        times, events, _ = follow_up(y, table)
        return np.where(events, 1, -1) * np.where(times == 0, self.zero, times)

    def check(self, outcome: Array, index: pd.Index) -> None:
        """`encode` has refused negative times."""

    def transform(self, outcome: Array) -> Array:
        return np.sign(outcome) * self.on_clock(np.abs(self._placed(outcome)))

    def on_clock(self, times: Array) -> Array:
        return _exp(_piecewise_linear(np.log(times), self.knots, self.clock))

    def restore(self, modelled: Array) -> Array:
        return np.sign(modelled) * _exp(_piecewise_linear(np.log(np.abs(modelled)), self.clock, self.knots))

    def log_jacobian(self, outcome: Array) -> Array:
        """A censored row has a probability, which is the same on any clock."""
        times = np.abs(self._placed(outcome))
        widths = np.diff(self.knots)[Baseline(np, self.knots, None).segments(np.log(times))]
        return (outcome > 0) * (np.log(self.on_clock(times)) - np.log(times * widths))

    def _placed(self, outcome: Array) -> Array:
        """With tied events at their midpoints."""
        is_tied = np.isin(outcome, self.tied)
        placed = outcome.copy()
        placed[is_tied] = self.midpoints[np.searchsorted(self.tied, outcome[is_tied])]
        return placed

    def outcome_remark(self) -> str:
        return f"a Weibull baseline between the times {', '.join(f'{time:.4g}' for time in np.exp(self.knots))}"

    @property
    def predictor_label(self) -> str:
        return "log hazard"

    def expected(self, predictor: Array, noise_variance: Array | float) -> Array:
        """Censoring hides the mean time, so a row's prediction is its η."""
        return predictor

    def first_guess(self, outcomes: Outcomes) -> FirstGuess:
        """The baseline is Nelson and Aalen's estimate. A row's η compares its event with what that expects of it."""
        order = np.argsort(np.abs(outcomes.values))
        ordered = outcomes.values[order]
        if not (ordered > 0).any():
            raise ValueError("Every row is censored, so there is no hazard to fit.")
        powers = self.powers(outcomes)[order]
        at_risk = powers[::-1].cumsum()[::-1]
        cumulative = np.cumsum(powers * (ordered > 0) / at_risk) + powers.mean() / (2 * at_risk[0])
        heights = np.log(np.interp(self.clock + ROUNDING, np.log(np.abs(ordered)), cumulative))
        parameters = dict(zip(self.parameter_names, np.maximum(np.diff(heights), 0.1), strict=True))
        level = heights[1:].mean()
        expected = self.in_scipy(np.array(level), parameters).cumulative_hazard(outcomes.values)
        return FirstGuess(level + np.log(((outcomes.values > 0) + 0.5) / (expected + 0.5)), parameters)

    def working(
        self, outcomes: Outcomes, predictor: Array, parameters: Parameters, predictor_variance: Any = 0.0
    ) -> WorkingResponse:
        """The event and H(t) both estimate a row's information. H(t) alone gives an early event a huge residual."""
        events = outcomes.values > 0
        expected = self.in_scipy(predictor, parameters).cumulative_hazard(outcomes.values)
        information = np.maximum((events + expected) / 2, LEAST_WEIGHT)
        return WorkingResponse(predictor + (events - expected) / information, information)


def _piecewise_linear(values: Array, knots: Array, heights: Array) -> Array:
    """The first and last pieces go on without end."""
    pieces = np.searchsorted(knots[1:-1], values)
    return heights[pieces] + (np.diff(heights) / np.diff(knots))[pieces] * (values - knots[pieces])


def _exp(logs: Array) -> Array:
    return np.exp(logs.clip(-LARGEST_LOG, LARGEST_LOG))
