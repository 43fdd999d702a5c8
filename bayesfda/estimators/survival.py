"""The estimator for censored times to an event."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.assessment.concordance import concordance
from bayesfda.assessment.scored import Scored
from bayesfda.assessment.survival import SurvivalValidation
from bayesfda.assessment.validation import asks_for_test_set, held_out_rows
from bayesfda.estimators.base import FunctionalEstimator
from bayesfda.families import ProportionalHazards
from bayesfda.fitting.new_data import NewData
from bayesfda.fitting.rows import Given
from bayesfda.inputs.follow_up import follow_up, given_follow_up
from bayesfda.inputs.outcome import amounts_of, rows_with_outcomes
from bayesfda.inputs.table import Table
from bayesfda.models.base import Model
from bayesfda.results import lazy_xarray as xr
from bayesfda.results import survival
from bayesfda.terms.base import Term

LEAST_EVENTS = 3


class FunctionalSurvival(FunctionalEstimator):
    """Proportional hazards on curves: h(s) = h₀(s) exp ∫ X(t) ω(t) dt, for the hazard h at the time s.

    The baseline h₀ is learned with ω, as a Weibull hazard whose shape changes at up to seven times. The options are
    those of `FunctionalRegressor`, without `family`.

    Wherever there is a `y`, it holds the times, beside an `event` that is false for censored rows. Or it is a
    structured array of both, as in scikit-survival.
    """

    def __init__(
        self,
        model: Model | None = None,
        *,
        terms: Sequence[Term | str] | None = None,
        grid: Any = None,
        quadrature: str = "auto",
        weighting: str = "auto",
        smoothing: str | float = "bayes",
        priors: dict[str, Any] | None = None,
        engine: str = "auto",
        draws: int = 4000,
        random_state: Any = None,
    ) -> None:
        self.model = model
        self.terms = terms
        self.grid = grid
        self.quadrature = quadrature
        self.weighting = weighting
        self.smoothing = smoothing
        self.priors = priors
        self.engine = engine
        self.draws = draws
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "survival"
        tags.target_tags.required = True
        return tags

    def fit(self, X: Any, y: Any, event: Any = None, *, sample_weight: Any = None, replicates: Any = None) -> Self:
        """Fit to right-censored times. Rows that lack a time or an event are left out, with a warning.

        `sample_weight` and `replicates` are as for `FunctionalRegressor`.
        """
        table = Table.of(X)
        outcome = follow_up(given_follow_up(y, event), table)
        counting = np.flatnonzero(~np.isnan(outcome.times))
        if sample_weight is not None:
            counting = counting[amounts_of(sample_weight, counting, table, "sample_weight", zero_allowed=True) > 0]
        times = outcome.times[counting]
        events = outcome.events[counting]
        if events.sum() < LEAST_EVENTS:
            raise ValueError(f"Too few events: a fit needs at least {LEAST_EVENTS}, and the rows hold {events.sum()}.")
        if not np.ptp(times):
            raise ValueError(
                f"Every time is {times[0]:g}. For whether the event came at all, use FunctionalClassifier."
            )
        given = Given(table, outcome, sample_weight, None, replicates)
        return self._learn(given, ProportionalHazards.of(times, events), self.weighting)

    def predict(self, X: Any) -> Array:
        """The log of each row's hazard, relative to that of the average training row."""
        return NewData.map_rows(survival.log_relative_hazards, self._fitted, Table.of(X))

    def predict_interval(self, X: Any, prob: float = 0.95, kind: str = "mean") -> pd.DataFrame:  # type: ignore[override]
        """`mean`, `lower` and `upper` of the log relative hazard.

        `kind="outcome"` gives the `median`, `lower` and `upper` of the time to the event. Past the longest follow-up,
        those are extrapolations.
        """
        return survival.intervals(self._fitted, Table.of(X), prob, kind)

    def predict_survival(self, X: Any, times: Any, prob: float = 0.95) -> xr.Dataset:
        """The chance of outliving each of the `times`: its `mean` and its band `lower` to `upper`, over (obs, time)."""
        return survival.curves(self._fitted, Table.of(X), times, prob)

    def score(self, X: Any, y: Any, event: Any = None, *, sample_weight: Any = None) -> float:
        """Harrell's concordance. Rows that lack a time or an event are left out, with a warning."""
        table = Table.of(X)
        outcome = follow_up(given_follow_up(y, event), table)
        known = rows_with_outcomes(np.isnan(outcome.times), table)
        weights = amounts_of(1.0 if sample_weight is None else sample_weight, known, table, "sample_weight", True)
        table = table if len(known) == len(table) else table.take(known)
        risks = NewData.map_rows(survival.log_relative_hazards, self._fitted, table)
        return concordance(outcome.times[known], outcome.events[known], risks, weights)

    def validate(  # type: ignore[override]
        self, X: Any = None, y: Any = None, groups: Any = None, *, event: Any = None
    ) -> SurvivalValidation:
        """The concordance, the log score and each row's prediction: on X and y, or else held out as in `loo`."""
        fit = self._fitted
        if not asks_for_test_set(X, y, groups, event):
            scored = held_out_rows(fit, groups)
        else:
            scored = Scored.of_test_set(fit, X, given_follow_up(y, event))
        return SurvivalValidation.of(scored, survival.average_predictor(fit))
