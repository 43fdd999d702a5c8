"""A whole updated fit: its posterior, its held-out scores and its limits for outliers."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.assessment.held_out import HeldOut, on_outcome_scale, score_rows, widening
from bayesfda.assessment.moved_screen import MovedScreen, moved_screen
from bayesfda.assessment.outliers import are_fitted_rows, calibration_set
from bayesfda.assessment.units import units_of
from bayesfda.families.continuous import Gaussian, StudentT
from bayesfda.fitting.record import Findings, Fit, Observed
from bayesfda.fitting.references import LEAST_SAMPLES, References
from bayesfda.fitting.rows import Given
from bayesfda.fitting.update.posterior import Update
from bayesfda.fitting.update.transfer import Transfer
from bayesfda.fitting.updating import Updating, outcome_sd
from bayesfda.inference.posterior import Scores
from bayesfda.inputs import partitions
from bayesfda.messages import listing, warn
from bayesfda.results.candidates import confirmed_by_curve
from bayesfda.results.prediction import means

MOST_LEFT_OUT = 20  # more samples than this are dealt into folds
GROSS = "a reference value so far from what the others predict is more likely a blunder than not"
ODD = "a curve so unlike the other reference curves is taken for a faulty scan"


def updated(fit: Fit, given: Given) -> Fit:
    if not isinstance(fit.family, Gaussian | StudentT):
        raise ValueError(
            f"update does not apply to the {fit.family.name} family: it is for the gaussian, lognormal and student_t. "
            "Fit the old and the new rows together, with a column that says which are new among the terms."
        )
    references = References.read(fit, given)
    if fit.update:
        _refuse_reused(fit, references.observed, given)
    samples = references.samples
    screens = _moved_screens(references)
    odd = np.any([np.zeros(partitions.count(samples), dtype=bool), *(each.odd for each in screens.values())], axis=0)
    _refuse_too_few_left(references, odd, ODD)

    differing = {name: each.means for name, each in screens.items() if each.means}
    updating = Updating.of(references, ~odd, widening(fit), differing)
    gross = updating.gross_errors(~odd)
    used = ~odd & ~gross
    _refuse_too_few_left(references, ~used, f"{ODD}, and {GROSS}" if odd.any() else GROSS)
    estimate = updating.transfer.estimate(used)
    moved = updating.moved(estimate)
    old_errors = (means(references.new) - references.observed.outcome)[used[samples]]
    update = Update(
        posterior=moved.posterior,
        changes=updating.changes(moved, used),
        unchanged=estimate.unchanged,
        old_rmse=float(np.sqrt(np.mean(old_errors**2))),
        gross=gross[samples],
        odd=odd[samples],
        only_bias=updating.transfer.problem.is_narrow(used),
        outcome_sd=outcome_sd(fit),
        history=(*(fit.update.history if fit.update else [fit.solution.form.n_rows]), int(used.sum())),
    )
    solution = replace(
        fit.solution,
        unit_noise=fit.solution.unit_noise * moved.noise_ratio,
        typical_noise=fit.solution.typical_noise * moved.noise_ratio,
    )
    findings: Findings = Findings(
        own_noise_share=_own_noise_share(references, estimate.noise_variance),
        widening=1.0,
        screens={name: each.screen for name, each in screens.items()},
        confirmed=confirmed_by_curve(fit),
    )
    result = Fit(fit.design, fit.settings, solution, references.observed, None, findings=findings, update=update)
    for remark in set_aside(result):
        warn(remark)
    return _with_scores(result, references, updating.transfer, used)


def set_aside(fit: Fit) -> list[str]:
    """Say which reference rows the update did without."""
    assert fit.update
    reasons = {GROSS: fit.update.gross, ODD: fit.update.odd}
    return [
        f"The update sets aside {_named(fit.observed.index[rows])}: {reason}."
        for reason, rows in reasons.items()
        if rows.any()
    ]


def _moved_screens(references: References) -> dict[str, MovedScreen]:
    new = references.new
    return {
        curve.name: moved_screen(calibration_set(new.fit, index), new.values[curve].values, references.samples)
        for index, curve in enumerate(new.fit.design.curves)
    }


def _refuse_reused(fit: Fit, observed: Observed, given: Given) -> None:
    is_reused = are_fitted_rows(fit, given.table.take(observed.kept), observed.outcome)
    if is_reused.any():
        raise ValueError(
            f"The last update already used {_named(observed.index[is_reused])}, which would count twice. "
            "Update the original model with all the references."
        )


def _refuse_too_few_left(references: References, aside: Array, reason: str) -> None:
    if np.sum(~aside) < LEAST_SAMPLES:
        rows = _named(references.observed.index[aside[references.samples]])
        raise ValueError(
            f"Too few samples: an update needs at least {LEAST_SAMPLES}, and {rows} cannot count: {reason}. "
            "Measure again, or add samples."
        )


def _named(rows: pd.Index) -> str:
    return f"{'row' if len(rows) == 1 else 'rows'} {listing(rows, 20)}"


def _own_noise_share(references: References, noise_variance: float) -> float:
    """The noise has absorbed the reference curves' errors of imputation, and each new row brings its own."""
    return max(1 - float(references.new.rows().input_variance.mean()) / noise_variance, 0.1)


def _with_scores(fit: Fit, references: References, transfer: Transfer, used: Array) -> Fit:
    """Each sample is predicted by an update without it. Those that were set aside are scored too."""
    outcome = fit.observed.outcome
    problem = transfer.problem
    units = units_of(fit)
    units = units if partitions.count(units.codes) <= MOST_LEFT_OUT else units.in_folds(outcome)
    of_samples = units.codes[partitions.first_rows(problem.samples)]
    scores = Scores.blank(len(outcome))
    for unit in range(partitions.count(units.codes)):
        rows = units.codes == unit
        predicted = transfer.estimate(used & (of_samples != unit)).predictive(problem, rows)
        scores.fill(rows, predicted, problem.outcome[rows])

    new = references.new
    new = replace(new, fit=fit, noise=new.noise * fit.solution.typical_noise / new.fit.solution.typical_noise)
    scores = replace(scores, mean=scores.mean + new.offset)
    scores = on_outcome_scale(fit, scores, outcome, new.noise + new.level_noise)
    findings = replace(
        fit.findings,
        fitted_density=float(score_rows(fit, new.rows(), outcome).log_density.sum()),
        held_out=(HeldOut(scores, units, n_refits=partitions.count(units.codes), widening=1.0),),
    )
    return replace(fit, findings=findings)
