"""Times to an event, some of them censored, under proportional hazards."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.families.base import Family
from bayesfda.families.baseline import LOG_OF_ZERO, ROUNDING, Axis, Baseline, EventTimes, bounded_exp
from bayesfda.families.discrete import LEAST_WEIGHT
from bayesfda.families.likelihood import FirstGuess, Outcomes, Parameter, Parameters, WorkingResponse, side_by_side
from bayesfda.inputs.follow_up import follow_up
from bayesfda.inputs.table import Table

EVENTS_A_SEGMENT = 15
MOST_SEGMENTS = 8
COARSE = 0.02  # the share of the events at one time, from which ties are too heavy to pass for exact times
LEAST_TIED = 4


@dataclass(frozen=True, eq=False)
class ProportionalHazards(Family):
    """The chance of outliving t is exp(−H₀(t) e^η).

    The engines work on a clock whose log is 0, 1, 2, … at the knots. Unless ties are heavy, the likelihood then
    depends only on their number, and fits to other data share its compiled code.
    """

    name = "proportional_hazards"
    link = "log"
    support = (0.0, np.inf)
    censored = True
    log_concave = True

    n_segments: int
    knots: Array = field(compare=False)  # log times
    visits: Array  # the times of tied events, if ties are heavy
    since: Array  # for each of those, the time of the event before it, or 0
    zero: float = field(compare=False)  # the time that stands in for 0, which has no log

    @classmethod
    def of(cls, times: Array, events: Array) -> Self:
        """With about as many events in each segment."""
        zero = float(times[times > 0].min()) / 2
        times = np.maximum(times, zero)
        distinct, counts = np.unique(times[events], return_counts=True)
        tied = (counts > 1) & (counts.max() >= max(COARSE * counts.sum(), LEAST_TIED))
        wanted = np.clip(events.sum() // EVENTS_A_SEGMENT, 2, MOST_SEGMENTS)
        inner = np.quantile(times[events], np.arange(1, wanted) / wanted, method="inverted_cdf")
        knots = np.log(np.unique([times.min(), *inner[inner < distinct[-1]], times.max()]))
        return cls(len(knots) - 1, knots, distinct[tied], np.r_[0, distinct[:-1]][tied], zero)

    def _options(self) -> dict[str, Any]:
        return super()._options() | ({"knots": self.knots} if len(self.visits) else {})

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return tuple(Parameter(f"rise_{segment + 1}") for segment in range(self.n_segments))

    @property
    def clock(self) -> Array:
        """The knots on the engines' clock."""
        return np.arange(self.n_segments + 1.0)

    @property
    def _in_time(self) -> Axis:
        log_since = np.log(self.since, out=np.full(len(self.since), LOG_OF_ZERO), where=self.since > 0)
        return Axis(self.knots, np.log(self.visits), log_since)

    @property
    def _on_clock(self) -> Axis:
        return Axis._make(_piecewise_linear(each, self.knots, self.clock) for each in self._in_time)

    def _baseline(self, axis: Axis, rises: Any, pm: Any = None) -> Baseline:
        if pm is None:
            return Baseline(np, axis, rises, len(self.visits) > 0)
        return Baseline(pm.math, Axis._make(map(pm.math.constant, axis)), rises, len(self.visits) > 0)

    def in_scipy(self, predictor: Array, parameters: Parameters) -> EventTimes:
        return EventTimes(self._baseline(self._on_clock, side_by_side(parameters, self.parameter_names)), predictor)

    def in_pymc(self, pm: Any, predictor: Any, parameters: Parameters) -> Any:
        def logp(y: Any, predictor: Any, rises: Any) -> Any:
            return self._baseline(self._in_time, rises.reshape((-1,)), pm).log_density(y, predictor)

        def random(predictor: Array, rises: Array, rng: np.random.Generator, size: Any) -> Array:
            rows = predictor if size is None else np.broadcast_to(predictor, size)
            return self._baseline(self._in_time, rises.ravel()).event_times(rows, rng)

        rises = pm.math.stack([parameters[name] for name in self.parameter_names])
        return pm.CustomDist.dist(predictor, rises, logp=logp, random=random, signature="(),(segment)->()")

    def log_likelihood_in_pymc(self, pm: Any, outcomes: Outcomes, predictor: Any, parameters: Parameters) -> Any:
        rises = pm.math.stack([parameters[name] for name in self.parameter_names])
        densities = self._baseline(self._on_clock, rises, pm).log_density(outcomes.values, predictor)
        return (densities * self.powers(outcomes)).sum()

    def encode(self, y: Any, table: Table) -> Array:
        times, events, _ = follow_up(y, table)
        return np.where(events, 1, -1) * np.where(times == 0, self.zero, times)

    def check(self, outcome: Array, index: pd.Index) -> None:
        """`encode` has refused negative times."""

    def transform(self, outcome: Array) -> Array:
        return np.sign(outcome) * bounded_exp(_piecewise_linear(np.log(np.abs(outcome)), self.knots, self.clock))

    def restore(self, modelled: Array) -> Array:
        return np.sign(modelled) * bounded_exp(_piecewise_linear(np.log(np.abs(modelled)), self.clock, self.knots))

    def log_jacobian(self, outcome: Array) -> Array:
        """A censored row's probability is the same on any clock. That of an event at a visit becomes a mean density."""
        times = np.abs(outcome)
        widths = np.diff(self.knots)[self._in_time.segments(np.log(times))]
        stretches = self.stretches(outcome)
        time_a_tick = np.where(stretches > 0, stretches, times * widths / self.transform(times))
        return (outcome > 0) * -np.log(time_a_tick)

    def stretches(self, outcome: Array) -> Array:
        """The length of time within which each event at a visit came; and 0 for the other rows."""
        if not len(self.visits):
            return np.zeros(len(outcome))
        opening = self._in_time.opening(np, outcome)
        return opening.at_visit * (outcome - np.exp(opening.log_times))

    def outcome_remark(self) -> str:
        baseline = f"a Weibull baseline between the times {', '.join(f'{time:.4g}' for time in np.exp(self.knots))}"
        return baseline + "; a tied event is taken to have come since the event before it" * bool(len(self.visits))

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
