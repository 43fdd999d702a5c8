"""Whether counts vary more than the Poisson or binomial family allows. If so, it takes the excess for signal."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from bayesfda.arrays import squared_norms
from bayesfda.families import Family
from bayesfda.fitting.solving import Solution
from bayesfda.inference.exact import search
from bayesfda.inference.form.mixed_form import MixedForm
from bayesfda.inference.form.projection import Projection
from bayesfda.models.sample import Sample, weighted_means
from bayesfda.terms.design import Design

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


def checked(design: Design, solution: Solution, sample: Sample, family: Family) -> Dispersion | None:
    """On the Gaussian approximation, a residual e of leverage h and weight μ gives μe²/(1 − h) without a refit.

    λ is chosen with the scale left free. The fit's own λ would hide the excess, by letting the curves chase it.
    """
    if not family.checks_dispersion:
        return None
    if sample.trials is not None and (sample.trials == 1).all():
        return None  # a single trial cannot vary more than its mean allows
    working = _at_the_mean(solution, sample.loaded("Checking the dispersion"), family)
    form = MixedForm.build(design, solution.priors, working)
    samples = pd.factorize(sample.replicates)[0]
    frequencies = np.bincount(samples, sample.shared_weights)
    means = np.bincount(samples, working.shared_weights) / frequencies
    features = working.features
    outcome = working.outcome
    if working.has_replicates:
        features = weighted_means(features, samples, working.shared_weights)
        outcome = weighted_means(outcome, samples, working.shared_weights)

    conditional = search.reml_point(form).solve(form)
    projection = Projection(form, features, training=True)
    scores = projection.along(conditional.rungs).scores
    errors = outcome - projection.flat @ form.flat_outcome - scores @ conditional.means[0]
    variances = squared_norms(projection.flat) + conditional.rotated(scores) ** 2 @ conditional.variances[0]
    leverage = np.minimum(frequencies, 1) * means * variances
    shares = frequencies * (leverage < MOST_LEVERAGE)
    shares /= shares.sum()
    squares = means * errors**2 / (1 - np.minimum(leverage, MOST_LEVERAGE))
    if solution.shift and solution.shift.own_variance is not None:  # the bands allow for the curves' own errors
        squares /= 1 + means * weighted_means(solution.shift.own_variance, samples, working.shared_weights)
    ratio = shares @ squares

    # Each term has the variance 2 + 1/μ, or a binomial's a little less. The ratio is taken as the scaled χ²
    # with those two moments, on the degrees of freedom that the fit leaves.
    dof = 2 * (1 - shares @ leverage) / (shares**2 / np.maximum(frequencies, 1) @ (2 + 1 / means))
    limit = max(HARMLESS, float(special.chdtri(dof, FALSE_ALARMS) / dof))
    return Dispersion(float(ratio), limit, of_trials=sample.trials is not None)


def _at_the_mean(solution: Solution, sample: Sample, family: Family) -> Sample:
    """The weighted least-squares problem that stands in for the likelihood around the posterior mean.

    With few counts, the mean of η implies too small a μ. A Newton step of the intercept restores their total.
    """
    predictor = sample.features @ solution.posterior.mean + sample.offset
    outcome, factor = family.working(sample.outcomes, predictor, {})
    predictor += np.average(outcome - predictor, weights=sample.shared_weights * factor)
    outcome, factor = family.working(sample.outcomes, predictor, {})
    return replace(sample, outcome=outcome, weights=sample.weights * factor).less_offset()
