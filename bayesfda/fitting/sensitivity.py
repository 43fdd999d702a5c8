"""How a fit's predictions follow its inputs, which is what the allowance for gaps and noise rests on."""

import numpy as np

from bayesfda.arrays import Array
from bayesfda.inference.flexible.ensemble import Ensemble
from bayesfda.inference.posterior import Posterior, leading_theta
from bayesfda.models.sample import Sample


def slopes_for_inputs(posterior: Posterior, count: int) -> Array:
    """Draws of θ. An ensemble gives its mean alone: its members' slopes differ in ways that cancel when it predicts."""
    if isinstance(posterior, Ensemble):
        return posterior.mean[None]
    return leading_theta(posterior, count, np.random.default_rng(0))


def fitted_values(posterior: Posterior, sample: Sample) -> Array:
    """An ensemble's θ is an average slope with no intercept, and does not predict."""
    if isinstance(posterior, Ensemble):
        return posterior.expected(sample.features)
    return sample.features @ posterior.mean + sample.offset
