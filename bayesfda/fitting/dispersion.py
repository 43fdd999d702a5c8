"""Whether counts vary more than the Poisson or binomial family allows. If so, it takes the excess for signal."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from bayesfda.arrays import squared_norms
from bayesfda.fitting.solving import Solution
from bayesfda.inference.exact import search
from bayesfda.inference.form.projection import Projection
from bayesfda.models.sample import Sample, weighted_means

FALSE_ALARMS = 0.002
HARMLESS = 1.15  # a smaller ratio narrows the bands by under 7%
MOST_LEVERAGE = 0.999  # a row that alone determines a coefficient cannot be left out


@dataclass(frozen=True)
class Dispersion:
    """The mean of the squared leave-one-out residuals, each over the variance that the fit expects of it."""

    ratio: float
    limit: float
    of_trials: bool = False

    @property
    def excessive(self) -> bool:
        return self.ratio > self.limit

    def __str__(self) -> str:
        family = "binomial" if self.of_trials else "Poisson"
        return f"held-out residuals have {self.ratio:.3g} times the {family} variance (limit {self.limit:.3g})"

    @property
    def warning(self) -> str:
        remedy = "Fit the proportions with the family beta" if self.of_trials else "Use the family negative_binomial"
        return f"The counts are overdispersed: {self}. Bands are then too narrow, and regions can be false. {remedy}."


def of_counts(solution: Solution, sample: Sample) -> Dispersion | None:
    """On the Gaussian approximation, a residual e of leverage h and weight μ gives μe²/(1 − h) without a refit.

    λ is chosen with the scale left free. The fit's own λ would hide the excess, by letting the curves chase it.
    """
    if sample.trials is not None and (sample.trials == 1).all():
        return None  # a single trial cannot vary more than its mean allows
    form = solution.form.with_known_scale(False)
    working = solution.working(sample).loaded("Checking the dispersion")
    samples = pd.factorize(sample.replicates)[0]
    frequencies = np.bincount(samples, sample.shared_weights)
    means = np.bincount(samples, working.shared_weights) / frequencies
    features, outcome = (
        weighted_means(values, samples, working.shared_weights) for values in (working.features, working.outcome)
    )

    conditional = search.reml_point(form).solve(form)
    rows = Projection(form, features, training=True)
    scores = rows.along(conditional.rungs).scores
    errors = outcome - rows.flat @ form.flat_outcome - scores @ conditional.means[0]
    leverage = (
        np.minimum(frequencies, 1)
        * means
        * (squared_norms(rows.flat) + conditional.rotated(scores) ** 2 @ conditional.variances[0])
    )
    shares = frequencies * (leverage < MOST_LEVERAGE)
    shares /= shares.sum()
    ratio = shares @ (means * errors**2 / (1 - np.minimum(leverage, MOST_LEVERAGE)))

    # Each term has the variance 2 + 1/μ, or a binomial's a little less. The ratio is taken as the scaled χ²
    # with those two moments, on the degrees of freedom that the fit leaves.
    dof = 2 * (1 - shares @ leverage) / (shares**2 / np.maximum(frequencies, 1) @ (2 + 1 / means))
    limit = max(HARMLESS, float(special.chdtri(dof, FALSE_ALARMS) / dof))
    return Dispersion(float(ratio), limit, of_trials=sample.trials is not None)
