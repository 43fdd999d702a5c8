"""How closely a fit follows the rows that it was fitted to."""

from dataclasses import replace

import numpy as np

from bayesfda.assessment.held_out import on_outcome_scale, score_rows
from bayesfda.fitting.record import Fit
from bayesfda.inference.chains import sampled
from bayesfda.inference.exact import folds
from bayesfda.inference.exact.mixture import Mixture
from bayesfda.inference.exact.row_space import RowSpace
from bayesfda.inference.posterior import Scores


def fitted_scores(fit: Fit) -> Scores:
    """Each training row under the posterior that has seen it."""
    return fit.remembered("fitted scores", lambda: _fitted_scores(fit))


def _fitted_scores(fit: Fit) -> Scores:
    sample = fit.data("Scoring the fitted rows").sample
    rows = fit.solution.rows(sample)
    if (shift := fit.solution.shift) and shift.own_variance is not None:
        rows = replace(rows, input_variance=shift.own_variance)
    fit = _thinned(fit, len(rows))
    posterior = fit.posterior
    if isinstance(posterior, Mixture) and (row_space := RowSpace.of(posterior.form, posterior.main_parts, sample)):
        scores = Scores.blank(len(rows))
        scores.fill(slice(None), row_space.predictive(rows.noise), sample.outcome)
        return on_outcome_scale(fit, scores, fit.observed.outcome, rows.noise)
    return score_rows(fit, rows, fit.observed.outcome)


def fitted_density(fit: Fit) -> float:
    """Σ log p(y_i | y). Its excess over the held-out sum is ArviZ's effective number of parameters."""
    if fit.findings.fitted_density is not None:
        return fit.findings.fitted_density
    log_density = fitted_scores(fit).log_density
    frequencies = fit.observed.frequencies
    return float(log_density.sum() if frequencies is None else frequencies @ log_density)


def fitted_error(fit: Fit) -> float | None:
    """The mean of (fitted − observed)² over the training rows. None for classes, times, and a file that lacks it."""
    if fit.training is None:
        return fit.findings.fitted_error
    if hasattr(fit.family, "classes") or fit.family.censored:
        return None
    residuals = fitted_scores(fit).mean - fit.observed.outcome
    return float(np.average(residuals**2, weights=fit.observed.frequencies))


def _thinned(fit: Fit, n_rows: int) -> Fit:
    """The scores are only summed, and among many rows a few parts or draws give the same sums."""
    posterior = fit.solution.posterior
    if isinstance(posterior, Mixture) and n_rows >= folds.MANY_ROWS:
        posterior = replace(posterior, parts=posterior.parts.thinned(folds.N_PARTS))
    elif isinstance(posterior, sampled.Sampled) and n_rows >= sampled.MANY_ROWS:
        posterior = posterior.thinned()
    else:
        return fit
    return replace(fit, solution=replace(fit.solution, posterior=posterior))
