"""From the default linear model to an ensemble: try every recipe, and keep the members that get weight."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from bayesfda.arrays import Array, squared_norms
from bayesfda.inference.exact.mixture import Mixture
from bayesfda.inference.flexible.adjustment import Adjustment, OtherTerms
from bayesfda.inference.flexible.candidates import Candidate, candidates, targets
from bayesfda.inference.flexible.ensemble import Ensemble
from bayesfda.inference.flexible.features import FeatureMap
from bayesfda.inference.flexible.panel import Panel
from bayesfda.models.flexible.recipes import Recipe, recipes
from bayesfda.models.sample import Sample
from bayesfda.terms.curve import LearnedCurve

MOST_SCREENED = 600  # rows. Of more, the recipes are tried on this many,
N_FINALISTS = 8  # and only so many are fitted to all
MOST_ANCHORS = 1000  # beyond this the anchors are inducing curves, and time and memory are linear in the rows


def build_ensemble(start: Mixture, curve: LearnedCurve, sample: Sample) -> Ensemble:
    form = start.form
    index = form.index_of(curve.name)
    others = OtherTerms.of(form, curve.name)
    with_root = bool(sample.outcome.min() >= 0)

    def fitted(tried: Iterable[Recipe], adjustment: Adjustment, anchors: Array) -> list[Candidate]:
        curves = np.ascontiguousarray(adjustment.sample.features[:, curve.columns])
        outcomes = targets(adjustment, with_root)
        anchor_curves = curves if len(anchors) == len(curves) else curves[anchors]
        maps = (FeatureMap.learn(recipe, anchor_curves) for recipe in tried)
        return [each for features in maps if features for each in candidates(features, curves, adjustment, outcomes)]

    screened = sample.take(_spread_out(sample, MOST_SCREENED))
    adjustment = Adjustment.of(others, screened)
    anchors = np.arange(len(screened))
    curves = screened.features[:, curve.columns]
    tried = recipes(curve.basis.grid, curves, form.penalties[index].prior, start.rung_weights(index))
    found = fitted(tried, adjustment, anchors)
    if len(screened) < len(sample):
        finalists = _finalists(found, screened)
        adjustment = Adjustment.of(others, sample)
        anchors = _spread_out(sample, MOST_ANCHORS)
        found = fitted(finalists, adjustment, anchors)

    panel = Panel.of(found)
    blend, spread = panel.verdict(adjustment.sample)
    kept = np.flatnonzero(blend.weights)
    members = tuple(found[place].member for place in kept)
    noise_share = blend.weights[kept] @ [member.noise_share for member in members]
    noise = spread.of_means(blend.mean(panel.held_out), noise_share)
    return Ensemble(
        members=members,
        blend=blend._replace(weights=blend.weights[kept]),
        spread=spread,
        columns=curve.columns,
        axes=adjustment.axes,
        anchor_others=adjustment.sample.features[anchors] @ adjustment.axes,
        noise_sd=float(np.sqrt(np.mean(noise.sd**2))),
        start=start,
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


def _finalists(found: list[Candidate], screened: Sample) -> list[Recipe]:
    """The recipes with the most weight, over both their outcomes; and then those with the least error."""
    totals: Counter[Recipe] = Counter()
    weighted = zip(found, Panel.of(found).weights(screened), strict=True)
    for each, weight in sorted(weighted, key=lambda pair: squared_norms(pair[0].held_out - screened.outcome)):
        totals[each.member.features.recipe] += weight
    return [recipe for recipe, _ in totals.most_common(N_FINALISTS)]
