"""Held-out predictions of the training rows: exact where a shortcut exists, and by refitting where it does not."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np

from bayesfda.arrays import Array
from bayesfda.assessment.units import FOLDS, Units, level_noise_of, units_of
from bayesfda.chunks import map_chunks
from bayesfda.fitting.record import Fit
from bayesfda.fitting.solving import solve
from bayesfda.inference.chains.sampled import Sampled, blank_scores
from bayesfda.inference.exact.folds import can_leave_out_folds, leave_out_folds
from bayesfda.inference.intervals import blocks_for
from bayesfda.inference.posterior import Distribution, Rows, Scores
from bayesfda.inputs import partitions
from bayesfda.messages import listing
from bayesfda.models.sample import Sample
from bayesfda.progress import tracked

MOST_REFITS = 250  # beyond this, units are dealt into folds
QUICK_CELLS = 500_000  # a fit with more features × rows than this, or a sampled one, is refitted at most FOLDS times


class CannotRefitError(ValueError):
    """Without some rows, too little is left to fit."""


@dataclass(frozen=True)
class HeldOut:
    """Scores on the outcome's own scale."""

    scores: Scores
    units: Units
    n_refits: int
    widening: float


def held_out(fit: Fit, units: Units) -> HeldOut:
    if fit.training is None:
        return _saved(fit, units)
    return fit.remembered(f"held out {units.key}", lambda: _held_out(fit, units))


def _saved(fit: Fit, units: Units) -> HeldOut:
    """Where the units needed too many refits, a saved model has the scores of their folds, as its original did."""
    for wanted in (units, units.in_folds(fit.observed.outcome)):
        for result in fit.findings.held_out:
            if _scored_alike(fit, result.units, wanted):
                return replace(result, units=wanted)
    raise ValueError(
        f"Holding out {units} needs the training data, which a saved model does not carry. "
        "Fit it again, and give those groups to save(path, groups=...)."
    )


def _scored_alike(fit: Fit, one: Units, other: Units) -> bool:
    """Their names matter only if one names a term, whose variance can enter the mean of a held-out outcome."""
    return np.array_equal(one.codes, other.codes) and fit.level_noise.get(one.noun) == fit.level_noise.get(other.noun)


def _held_out(fit: Fit, units: Units) -> HeldOut:
    training = fit.data(f"Holding out {units}")
    sample = training.sample
    solution = fit.solution
    chose_lambda = fit.settings.smoothing.criterion and solution.form.penalties
    scores = blank_scores(fit.family, len(sample))
    if not (solution.used_outcome or chose_lambda or training.uneven):
        scores = _without_refits(fit, sample, units)
    split = partitions.split_by(sample.replicates, units.codes)
    pending = np.unique(units.codes[np.isnan(scores.log_density) | split])
    quick = solution.posterior is solution.gaussian and sample.features.size <= QUICK_CELLS and not training.uneven
    if len(pending) > (MOST_REFITS if quick else FOLDS):
        return held_out(fit, units.in_folds(fit.observed.outcome))

    members = [np.flatnonzero(units.codes == unit) for unit in pending]
    overall = 1.0
    if solution.used_outcome and fit.family.has_sigma:
        refits = [_refitted(fit, sample, rows) for rows in tracked(members, "Refitting")]
        factors, overall = _calibration(fit, refits, [sample.outcome[rows] for rows in members])
        for rows, (predicted, _), factor in zip(members, refits, factors, strict=True):
            scores.fill(rows, predicted if factor == 1 else predicted.widened(factor), sample.outcome[rows])
    else:
        for rows in tracked(members, "Refitting"):
            for name, values in vars(_scores_by_refit(fit, sample, rows, like=scores)).items():
                getattr(scores, name)[rows] = values
    noise = solution.rows(sample).noise + level_noise_of(fit, units, sample)
    scores = on_outcome_scale(fit, scores, fit.observed.outcome, noise)
    return HeldOut(scores, units, len(members), overall)


def _without_refits(fit: Fit, sample: Sample, units: Units) -> Scores:
    solution = fit.solution
    is_exact = solution.posterior is solution.gaussian
    if is_exact and units.folded and can_leave_out_folds(solution.form, sample, units.codes):
        return leave_out_folds(solution.gaussian, sample, units.codes, solution.rows(sample).noise)
    if solution.shift and isinstance(solution.posterior, Sampled):
        sample = sample.loaded("Sampling")
        as_new = _with_own_errors(fit, solution.rows(sample), slice(None))
        return solution.posterior.predict_left_out(sample, units.codes, as_new)
    return fit.posterior.leave_out(sample, units.codes, solution.rows(sample).noise)


def _with_own_errors(fit: Fit, rows: Rows, places: Array | slice) -> Rows:
    """Training rows, for a posterior that took completed curves as known and has no parameter to absorb their errors.

    Its η has taken up the mean effect of those errors, which must not count twice.
    """
    shift = fit.solution.shift
    if shift is None or shift.own_variance is None:
        return rows
    return replace(rows, offset=rows.offset + rows.features @ shift.mean, input_variance=shift.own_variance[places])


def _scores_by_refit(fit: Fit, sample: Sample, rows: Array, like: Scores) -> Scores:
    """They are remembered, because where units are few, most of their folds are one unit again."""

    def score() -> Scores:
        predicted, _ = _refitted(fit, sample, rows)
        scores = replace(like, **{name: values[rows] for name, values in vars(like).items()})
        scores.fill(slice(None), predicted, sample.outcome[rows])
        return scores

    return fit.remembered(f"refit without {hashlib.sha256(rows).hexdigest()}", score)


def _refitted(fit: Fit, sample: Sample, rows: Array) -> tuple[Distribution, float]:
    """The prediction of these rows by a fit without them, and that fit's σ."""
    uneven = fit.data("Refitting").uneven
    try:
        sample = uneven.weighed(fit.design, sample, fit.settings, without=rows) if uneven else sample
        rest = sample.take(np.delete(np.arange(len(sample)), rows))
        if fit.family.integer_valued and not np.ptp(rest.outcome / (1 if rest.trials is None else rest.trials)):
            raise ValueError("The other rows all have the same outcome.")
        solution = solve(fit.design, rest, fit.settings, refit=True)
    except ValueError as error:
        raise CannotRefitError(
            f"The model cannot be fitted without rows {listing(fit.observed.index[rows])}. {error}"
        ) from error
    held = sample.take(rows).loaded("Predicting a fold")
    as_new = _with_own_errors(fit, solution.rows(held), rows)
    return solution.posterior.predictive(as_new), solution.posterior.noise_sd


def _calibration(
    fit: Fit, refits: list[tuple[Distribution, float]], outcomes: list[Array]
) -> tuple[list[float], float]:
    """The factors that raise each refit's σ, and the fit's own, to the σ that the held-out errors imply.

    A refit is scaled by the other units' errors alone. One ratio for all would not do, because a fit that happens to
    take more components than its refits has a far smaller σ than theirs.
    """
    sigmas = np.array([sigma for _, sigma in refits])
    dof = fit.solution.form.dof
    scales = sigmas * np.sqrt(dof / (dof - 2))  # an SD includes σ's uncertainty, which a Student-t's scale does not
    errors = [(y - each.mean) / each.sd * scale for (each, _), scale, y in zip(refits, scales, outcomes, strict=True)]
    if not fit.family.conjugate:  # heavy tails allow for gross errors already, so those count as three SDs
        errors = [np.minimum(np.abs(each), 3 * np.median(sigmas)) for each in errors]
    squares, sizes = np.array([(each @ each, len(each)) for each in errors]).T
    by_others = np.sqrt((squares.sum() - squares) / (sizes.sum() - sizes))
    overall = np.sqrt(squares.sum() / sizes.sum()) / fit.posterior.noise_sd
    return np.maximum(by_others / sigmas, 1).tolist(), float(max(overall, 1))


def widening(fit: Fit) -> float:
    """A posterior that treats components chosen with y as known is too narrow by this factor.

    It is measured on distinct rows. Holding out whole groups would add the variance of new groups to every row.
    """
    if not fit.family.has_sigma or not fit.solution.used_outcome:
        return 1.0

    def measure() -> float:
        rows = Units(fit.data("Scaling the intervals").sample.identity, "distinct row")
        return held_out(fit, rows if fit.observed.group else units_of(fit)).widening

    saved = fit.findings.widening
    return fit.remembered("widening", measure) if saved is None else saved


def score_rows(fit: Fit, rows: Rows, outcome: Array, factor: float = 1.0, level_noise: Array | float = 0.0) -> Scores:
    """Score outcomes against the fit's own posterior predictive. `level_noise` is that of any new levels."""
    posterior = fit.posterior
    family = fit.family
    modelled = family.transform(outcome)

    def score(features: Array, rows: Rows, modelled: Array) -> Scores:
        rows = replace(rows, features=features)
        scores = blank_scores(family, len(rows))
        for block in blocks_for(posterior, len(rows)):
            predicted = posterior.predictive(rows.take(block))
            scores.fill(block, predicted if factor == 1 else predicted.widened(factor), modelled[block])
        return scores

    bare = replace(rows, features=np.empty((len(rows), 0)))
    scores = map_chunks(score, rows.features, lambda block: (bare.take(block), modelled[block]), _joined)
    return on_outcome_scale(fit, scores, outcome, rows.noise + level_noise)


def _joined(parts: list[Scores]) -> Scores:
    return replace(parts[0], **{name: np.concatenate([vars(each)[name] for each in parts]) for name in vars(parts[0])})


def on_outcome_scale(fit: Fit, scores: Scores, outcome: Array, noise: Array) -> Scores:
    family = fit.family
    mean = scores.mean if not family.is_linear else family.expected(scores.mean, fit.posterior.noise_sd**2 * noise)
    return replace(scores, mean=mean, log_density=scores.log_density + family.log_jacobian(outcome))
