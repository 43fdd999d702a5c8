"""Weights for rows whose curves are known to very different degrees.

A row of weight w has the variance σ²/w + v, where v is what its own gaps add. Both come from a first fit, so the
weights depend on y, and held-out scores must find them again.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from bayesfda.arrays import Array
from bayesfda.fitting.sensitivity import fitted_values, slopes_for_inputs
from bayesfda.fitting.solving import Settings, Solution, solve
from bayesfda.fitting.weighting import SURVEY
from bayesfda.models.sample import Sample
from bayesfda.terms.design import Design, TermValues

ROUNDS = 3
PILOT_DRAWS = 200
OWN_SHARES = np.geomspace(1e-3, 1, 300)


class _Variances(NamedTuple):
    own_share: float  # the share of a fit's σ² that is the outcome's own noise
    by_row: Array


@dataclass(frozen=True)
class UnevenRows:
    """All that it takes to weigh the training rows."""

    values: TermValues
    given_weights: Array

    @classmethod
    def find(cls, design: Design, values: TermValues, sample: Sample, settings: Settings) -> Self | None:
        """Whether to weigh them is settled by the curves alone. Only weights that are precisions can be changed."""
        has_precisions = settings.family.has_sigma and settings.weighting != SURVEY
        if not (has_precisions and any(curve.reader.is_uneven for curve in design.curves)):
            return None
        kept = {term.name: term.kept(values[term]) for term in design.terms}
        return cls(TermValues(kept, values.n_rows), sample.weights)

    def weighed(self, design: Design, sample: Sample, settings: Settings, without: Array | None = None) -> Sample:
        """Every row gets a weight, from the outcomes of all but the rows `without`. σ stays that of an average row."""
        sample = replace(sample, weights=self.given_weights)
        used = np.delete(np.arange(len(sample)), [] if without is None else without)
        quickest = replace(settings, engine="auto")
        pilot = solve(design, sample.take(used), quickest, refit=True)
        from_gaps = self._from_gaps(design, pilot)
        # The errors of an unweighted fit can exceed the noise of the best rows, so that is measured again.
        for remaining in reversed(range(ROUNDS)):
            variances = self._variances(sample, pilot, from_gaps, used).by_row
            sample = replace(sample, weights=np.mean(variances * self.given_weights) / variances)
            if remaining:
                pilot = solve(design, sample.take(used), quickest, refit=True)
        return sample

    def own_noise_share(self, design: Design, sample: Sample, solution: Solution) -> float:
        return self._variances(sample, solution, self._from_gaps(design, solution), np.arange(len(sample))).own_share

    def _from_gaps(self, design: Design, solution: Solution) -> Array:
        theta = slopes_for_inputs(solution.posterior, PILOT_DRAWS)
        return design.input_variance(self.values, lambda: theta)

    def _variances(self, sample: Sample, solution: Solution, from_gaps: Array, used: Array) -> _Variances:
        """With the share under which the residuals of the `used` rows are likeliest."""
        posterior = solution.posterior
        noise = posterior.noise_sd**2 * solution.unit_noise / self.given_weights
        squares = (sample.outcome - fitted_values(posterior, sample))[used] ** 2
        # A fit hugs its own rows, so their residuals are scaled up to agree with its σ.
        squares *= posterior.noise_sd**2 * solution.unit_noise / np.mean(squares * sample.weights[used])

        def deviance(share: float) -> float:
            variances = (share * noise + from_gaps)[used]
            return np.mean(np.log(variances) + squares / variances)

        share = float(min(OWN_SHARES, key=deviance))
        return _Variances(share, share * noise + from_gaps)
