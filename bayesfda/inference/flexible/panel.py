"""The candidates' leave-one-out predictions, from which the weights and the spread are made."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from bayesfda.arrays import Array, normalized
from bayesfda.inference.flexible.blend import Blend
from bayesfda.inference.flexible.candidates import Candidate
from bayesfda.inference.flexible.spread import HeldOut, Spread
from bayesfda.inference.flexible.stacking import stacked
from bayesfda.inference.posterior import Scores
from bayesfda.inputs.partitions import assign_folds
from bayesfda.models.sample import Sample

TEMPERING = 0.3  # the power on the evidence
LEAST_WEIGHT = 0.01  # lighter members are dropped
FOLDS = 10


class Verdict(NamedTuple):
    blend: Blend
    spread: Spread


@dataclass(frozen=True)
class Panel:
    """A row for each candidate."""

    held_out: Array
    relative_variance: Array
    by_evidence: Array
    may_be_negative: bool  # whatever the sign of the outcomes at hand

    @classmethod
    def of(cls, candidates: Sequence[Candidate], may_be_negative: bool = False) -> Self:
        log_evidence = np.array([each.log_evidence for each in candidates])
        prior = np.array([each.member.features.recipe.prior_weight for each in candidates])
        return cls(
            held_out=np.array([each.held_out for each in candidates]),
            relative_variance=np.array([each.relative_variance for each in candidates]),
            by_evidence=normalized(TEMPERING * log_evidence + np.log(prior)),
            may_be_negative=may_be_negative,
        )

    def weights(self, sample: Sample, counted: Array | float = 1.0) -> Array:
        """Half by evidence, which trusts Gaussian noise too far, and half by stacking, which is noisy with few rows."""
        weights = (self.by_evidence + stacked(self._errors(sample, counted), sample)) / 2
        weights[weights < min(LEAST_WEIGHT, weights.max() / 4)] = 0
        return weights / weights.sum()

    def verdict(self, sample: Sample, counted: Array | float = 1.0) -> Verdict:
        """From the errors of the `counted` rows."""
        weights = self.weights(sample, counted)
        squares = weights @ np.sum(self._errors(sample, counted) ** 2, axis=1)
        blend = Blend(weights, float(squares / np.sum(counted * sample.shared_weights)) + 1e-200)
        variance = blend.relative_variance(self.held_out, self.relative_variance)
        held_out = HeldOut(sample.outcome, blend.mean(self.held_out), variance, counted * sample.shares)
        return Verdict(blend, Spread.fit(held_out, self.may_be_negative))

    def scores(self, sample: Sample) -> Scores:
        """Each row's leave-one-out prediction, under weights and a spread that were made without its fold."""
        folds = assign_folds(sample.identity, FOLDS, sample.outcome)
        scores = Scores.blank(len(sample))
        for fold in np.unique(folds):
            rows = np.flatnonzero(folds == fold)
            blend, spread = self.verdict(sample, counted=folds != fold)
            held_out = self.held_out[:, rows]
            variance = blend.relative_variance(held_out, self.relative_variance[:, rows])
            scores.fill(rows, spread.of_outcomes(blend.mean(held_out), variance), sample.outcome[rows])
        return scores

    def _errors(self, sample: Sample, counted: Array | float) -> Array:
        return (self.held_out - sample.outcome) * np.sqrt(counted * sample.shared_weights)
