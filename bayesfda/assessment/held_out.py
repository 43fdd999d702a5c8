"""Held-out predictions of the training rows: exact where a shortcut exists, and by refitting where it does not."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.families import Family
from bayesfda.fitted import Fit
from bayesfda.messages import counted, listing
from bayesfda.models.sample import Sample, assign_folds
from bayesfda.posterior.base import Distribution, Rows, Scores
from bayesfda.progress import tracked
from bayesfda.results.intervals import in_blocks
from bayesfda.solving import solve

FOLDS = 10
MOST_REFITS = 250  # beyond this, units are dealt into folds; a sampled fit is refitted at most FOLDS times


@dataclass(frozen=True)
class Units:
    """Which rows are held out together."""

    codes: Array
    noun: str
    folded: bool = False

    def in_folds(self, outcome: Array) -> "Units":
        return self if self.folded else Units(assign_folds(self.codes, FOLDS, outcome), self.noun, True)

    def __str__(self) -> str:
        if self.folded:
            return f"{self.codes.max() + 1} folds, each {self.noun} kept whole"
        return f"one {self.noun} at a time ({self.codes.max() + 1:,} in all)"


@dataclass(frozen=True)
class HeldOut:
    """Scores on the outcome's own scale."""

    scores: Scores
    units: Units
    n_refits: int
    widening: float


def units_of(fit: Fit, groups: Any = None) -> Units:
    """`groups` is a column's name or labels. By default: the `Group` term, or else each distinct curve."""
    observed = fit.observed
    if groups is None:
        return Units(observed.units, observed.group or "distinct curve")
    noun = groups if isinstance(groups, str) else str(getattr(groups, "name", None) or "group")
    if isinstance(groups, str) and groups == observed.group:
        return Units(observed.units, noun)
    codes = pd.factorize(_labels(fit, groups))[0]
    if (codes < 0).any():
        raise ValueError(f"groups is missing in rows {listing(observed.index[codes < 0])}.")
    if codes.max() == 0:
        raise ValueError("groups has one level, so nothing is left to fit when it is held out.")
    return Units(codes, noun)


def _labels(fit: Fit, groups: Any) -> Any:
    observed = fit.observed
    if isinstance(groups, str):
        columns = fit.data("Holding out by a column").other_columns
        if columns is None or groups not in columns:
            raise ValueError(f"X had no column {groups!r} outside its curves. Pass the labels themselves as groups.")
        return columns[groups]
    unlabelled = observed.given_index.equals(pd.RangeIndex(len(observed.given_index)))
    if isinstance(groups, pd.Series) and not groups.index.equals(observed.given_index):
        absent = observed.index.difference(groups.index)
        if groups.index.is_unique and not len(absent):
            return groups.loc[observed.index]
        if not unlabelled:
            fault = f"lacks rows {listing(absent)}" if len(absent) else "has repeated labels"
            raise ValueError(f"groups is aligned by index, and its index {fault}. For positions, pass an array.")
    labels = np.asarray(groups)
    if labels.shape not in ((len(observed.given_index),), (len(observed.index),)):
        raise ValueError(f"groups has shape {labels.shape}, but X had {counted(len(observed.given_index), 'row')}.")
    return labels if len(labels) == len(observed.index) else labels[observed.kept]


def held_out(fit: Fit, units: Units) -> HeldOut:
    key = hashlib.sha256(units.codes.astype("<i8").tobytes() + units.noun.encode()).hexdigest()[:16]
    return fit.remembered(f"held out {key}", lambda: _held_out(fit, units))


def _held_out(fit: Fit, units: Units) -> HeldOut:
    sample, solution = fit.data(f"Holding out {units}").sample, fit.solution
    chose_components = any(prior.used_outcome for prior in solution.priors)
    chose_lambda = (
        isinstance(fit.settings.smoothing, str) and fit.settings.smoothing != "bayes" and solution.form.penalties
    )
    scores = Scores.blank(len(sample))
    if not (chose_components or chose_lambda):
        scores = fit.posterior.leave_out(sample, units.codes, solution.rows(sample).noise)
    pending = np.unique(units.codes[np.isnan(scores.log_density)])
    if len(pending) > (MOST_REFITS if solution.posterior is solution.gaussian else FOLDS):
        return held_out(fit, units.in_folds(fit.observed.outcome))

    members = [np.flatnonzero(units.codes == unit) for unit in pending]
    predictions = [_refitted(fit, sample, rows) for rows in tracked(members, "Refitting")]
    factors, overall = [1.0] * len(members), 1.0
    if chose_components and not fit.family.discrete:
        factors, overall = _calibration(fit.family, predictions, [sample.outcome[rows] for rows in members])
    for rows, predicted, factor in zip(members, predictions, factors, strict=True):
        scores.fill(rows, predicted if factor == 1 else predicted.widened(factor), sample.outcome[rows])
    return HeldOut(
        on_outcome_scale(fit, scores, fit.observed.outcome, solution.rows(sample).noise), units, len(members), overall
    )


def _refitted(fit: Fit, sample: Sample, rows: Array) -> Distribution:
    rest = sample.take(np.delete(np.arange(len(sample)), rows))
    try:
        if fit.family.discrete and rest.outcome.max() == rest.outcome.min():
            raise ValueError("The other rows all have the same outcome.")
        solution = solve(fit.design, rest, fit.settings)
    except ValueError as error:
        raise ValueError(
            f"The model cannot be fitted without rows {listing(fit.observed.index[rows])}. {error}"
        ) from error
    return solution.posterior.predictive(solution.rows(sample.take(rows)))


def _calibration(family: Family, predictions: list[Distribution], outcomes: list[Array]) -> tuple[list[float], float]:
    """The RMS standardized error: of the other units, to score each unit fairly, and of all. It never narrows."""
    errors = [(y - each.mean) / each.sd for each, y in zip(predictions, outcomes, strict=True)]
    if not family.conjugate:  # heavy tails allow for gross errors already, so those count as three SDs
        errors = [each.clip(-3, 3) for each in errors]
    squares = np.array([each @ each for each in errors])
    sizes = np.array([len(y) for y in outcomes])
    others = np.sqrt(np.maximum((squares.sum() - squares) / (sizes.sum() - sizes), 1))
    return others.tolist(), float(np.sqrt(max(squares.sum() / sizes.sum(), 1)))


def widening(fit: Fit) -> float:
    """A posterior that treats components chosen with y as known is too narrow by this factor."""
    chose_components = any(prior.used_outcome for prior in fit.solution.priors)
    return held_out(fit, units_of(fit)).widening if chose_components and not fit.family.discrete else 1.0


def score_rows(fit: Fit, rows: Rows, outcome: Array, factor: float = 1.0) -> Scores:
    """Score outcomes against the fit's own posterior predictive."""
    modelled = fit.family.transform(outcome)

    def score(block: slice) -> dict[str, Array]:
        predicted, scores = fit.posterior.predictive(rows.take(block)), Scores.blank(block.stop - block.start)
        scores.fill(slice(None), predicted if factor == 1 else predicted.widened(factor), modelled[block])
        return vars(scores)

    return on_outcome_scale(fit, Scores(**in_blocks(fit.posterior, len(rows), score)), outcome, rows.noise)


def on_outcome_scale(fit: Fit, scores: Scores, outcome: Array, noise: Array) -> Scores:
    family = fit.family
    mean = scores.mean if family.discrete else family.expected(scores.mean, fit.posterior.noise_sd**2 * noise)
    return Scores(mean, scores.log_density + family.log_jacobian(outcome), scores.pit)
