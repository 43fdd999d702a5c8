"""How closely a fit follows the rows that it was fitted to."""

from dataclasses import replace

import numpy as np

from bayesfda.assessment.held_out import score_rows
from bayesfda.fitting.record import Fit
from bayesfda.inference.posterior import Scores


def fitted_scores(fit: Fit) -> Scores:
    """Each training row under the posterior that has seen it."""

    def score() -> Scores:
        rows = fit.solution.rows(fit.data("Scoring the fitted rows").sample)
        if (shift := fit.solution.shift) and shift.own_variance is not None:
            rows = replace(rows, input_variance=shift.own_variance)
        return score_rows(fit, rows, fit.observed.outcome)

    return fit.remembered("fitted scores", score)


def fitted_error(fit: Fit) -> float | None:
    """The mean of (fitted − observed)² over the training rows. None for classes, times, and a file that lacks it."""
    if fit.training is None:
        return fit.findings.fitted_error
    if hasattr(fit.family, "classes") or fit.family.censored:
        return None
    residuals = fitted_scores(fit).mean - fit.observed.outcome
    return float(np.average(residuals**2, weights=fit.observed.frequencies))
