"""From the default linear model to an ensemble: try every recipe, and keep the members that get weight."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bayesfda.arrays import Array, squared_norms
from bayesfda.inference.exact.mixture import Mixture
from bayesfda.inference.flexible.adjustment import Adjustment, OtherTerms
from bayesfda.inference.flexible.candidates import Candidate, candidates, targets
from bayesfda.inference.flexible.ensemble import Ensemble
from bayesfda.inference.flexible.features import feature_maps
from bayesfda.inference.flexible.new_levels import with_unknown_sds
from bayesfda.inference.flexible.panel import Panel
from bayesfda.models.flexible.recipes import Recipe, recipes
from bayesfda.models.sample import Sample
from bayesfda.terms.base import LearnedTerm
from bayesfda.terms.curve import LearnedCurve

MOST_SCREENED = 600  # rows. Of more, the recipes are tried on this many,
N_FINALISTS = 8  # and only so many are fitted to all
MOST_ANCHORS = 1000  # beyond this the anchors are inducing curves, and time and memory are linear in the rows
RESCALINGS = 2  # σ falls as the other terms are shrunk less, so it is measured again


def build_ensemble(
    start: Mixture, curve: LearnedCurve, sample: Sample, is_logged: bool, groups: Sequence[LearnedTerm] = ()
) -> Ensemble:
    """If the outcome `is_logged`, its zero is an accident of the units, and nothing may rest on its sign."""
    form = start.form
    index = form.index_of(curve.name)
    builder = _Builder(start, curve.columns, may_be_negative=is_logged or bool(sample.outcome.min() < 0))
    others = OtherTerms.of(start, curve.name)
    screened = sample.take(_spread_out(sample, MOST_SCREENED))
    curves = np.asfortranarray(screened.features[:, curve.columns])
    tried = list(recipes(curve.basis.grid, curves, form.penalties[index].prior, start.rung_weights(index)))

    trial = builder.trial(tried, others, screened)
    widening = 1.0
    if others.penalized.size:
        widening = builder.widening(others, trial)
        others = others.widened(widening)
        trial = builder.trial(tried, others, screened)
    if len(screened) < len(sample):
        finalists = _finalists(trial)
        del trial  # frees its members first
        trial = builder.trial(finalists, others, sample)
    ensemble = builder.ensemble(trial)
    # σ has moved since it was measured. New levels rest on their prior alone, so theirs can be made exact.
    remaining = ensemble.noise_reduction / widening
    ensemble = replace(ensemble, axes=ensemble.axes * np.where(trial.adjustment.is_unseen, remaining, 1))
    return with_unknown_sds(ensemble, groups, sample.features.mean(axis=0)) if groups else ensemble


class _Trial(NamedTuple):
    """Some recipes, fitted to some rows."""

    found: list[Candidate]
    adjustment: Adjustment
    anchors: Array  # the places of those rows that are anchors


@dataclass(frozen=True)
class _Builder:
    start: Mixture
    columns: slice
    may_be_negative: bool

    def trial(self, tried: Iterable[Recipe], others: OtherTerms, sample: Sample) -> _Trial:
        adjustment = Adjustment.of(others, sample)
        outcomes = targets(adjustment, with_root=not self.may_be_negative)
        curves = np.ascontiguousarray(sample.features[:, self.columns])
        anchors = _spread_out(sample, MOST_ANCHORS)
        anchor_curves = curves if len(anchors) == len(curves) else curves[anchors]
        maps = feature_maps(tried, anchor_curves)
        found = [each for features in maps for each in candidates(features, curves, adjustment, outcomes)]
        return _Trial(found, adjustment, anchors)

    def widening(self, others: OtherTerms, trial: _Trial) -> float:
        """The factor that keeps the other terms' prior SDs, σ/√λ, though σ can be far below the linear model's."""
        finalists = _finalists(trial)
        for _ in range(RESCALINGS):
            widened = others.widened(self.ensemble(trial).noise_reduction)
            trial = self.trial(finalists, widened, trial.adjustment.sample)
        return self.ensemble(trial).noise_reduction

    def ensemble(self, trial: _Trial) -> Ensemble:
        found, adjustment, anchors = trial
        sample = adjustment.sample
        panel = Panel.of(found, self.may_be_negative)
        blend, spread = panel.verdict(sample)
        kept = np.flatnonzero(blend.weights)
        members = tuple(found[place].member for place in kept)
        noise_share = blend.weights[kept] @ [member.noise_share for member in members]
        noise = spread.of_means(blend.mean(panel.held_out), noise_share)
        return Ensemble(
            members=members,
            blend=blend._replace(weights=blend.weights[kept]),
            spread=spread,
            columns=self.columns,
            axes=adjustment.axes,
            anchor_others=sample.features[anchors] @ adjustment.axes,
            noise_sd=float(np.sqrt(np.mean(noise.sd**2))),
            start=self.start,
            panel=panel if len(anchors) < len(sample) else None,
        )


def _spread_out(sample: Sample, most: int) -> Array:
    """About that many rows, evenly spaced along y. A sample's scans stay together, unless they alone are too many."""
    if len(sample) <= most:
        return np.arange(len(sample))
    units = sample.ranks
    if np.bincount(units).max() > most // 20:
        units = replace(sample, identity=np.arange(len(sample))).ranks
    count = units.max() + 1
    chosen = np.linspace(0, count - 1, count * most // len(sample)).round()
    return np.flatnonzero(np.isin(units, chosen))


def _finalists(trial: _Trial) -> list[Recipe]:
    """The recipes with the most weight, over both their outcomes; and then those with the least error."""
    found = trial.found
    screened = trial.adjustment.sample
    totals: Counter[Recipe] = Counter()
    weighted = zip(found, Panel.of(found).weights(screened), strict=True)
    for each, weight in sorted(weighted, key=lambda pair: squared_norms(pair[0].held_out - screened.outcome)):
        totals[each.member.features.recipe] += weight
    return [recipe for recipe, _ in totals.most_common(N_FINALISTS)]
