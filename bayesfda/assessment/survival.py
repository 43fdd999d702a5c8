"""The figures that are reported of a survival model, cross-validated or on a test set."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from bayesfda.assessment.concordance import concordance_of
from bayesfda.assessment.scored import Scored
from bayesfda.assessment.validation import Figures

LEAST_SURVIVAL = 1e-16  # what 1 − pit can resolve


@dataclass(frozen=True, repr=False)
class SurvivalValidation(Figures):
    """How well the times of held-out rows were predicted.

    Attributes:
        concordance: Harrell's C: how often the earlier of two events had the higher hazard. Chance gives 0.5.
        log_score: The mean log density of an event's time, or log probability of outliving a censored one.
        event_ratio: The events that were seen, over those that the predictions expected; 1 is ideal.
        held_out: What was held out.
        predictions: For each row: time, event, predicted (the log relative hazard), residual (the event less the
            cumulative hazard), pit (the chance of an event by that time) and log_density; and any weight.
    """

    concordance: float
    log_score: float
    event_ratio: float
    held_out: str
    predictions: pd.DataFrame

    @classmethod
    def of(cls, scored: Scored, average_predictor: float) -> Self:
        scores = scored.scores
        times = np.abs(scored.outcome)
        events = scored.outcome > 0
        weights = np.ones(len(times)) if scored.frequencies is None else scored.frequencies
        expected = -np.log(np.maximum(1 - scores.pit, LEAST_SURVIVAL))
        columns = {
            "time": times,
            "event": events,
            "predicted": scores.mean - average_predictor,
            "residual": events - expected,
            "pit": scores.pit,
            "log_density": scores.log_density,
        }
        return cls(
            concordance=concordance_of(scored),
            log_score=float(np.average(scores.log_density, weights=weights)),
            event_ratio=float(weights @ events / (weights @ expected)),
            held_out=scored.held_out,
            predictions=pd.DataFrame(
                columns | ({} if scored.frequencies is None else {"weight": weights}), scored.index
            ),
        )
