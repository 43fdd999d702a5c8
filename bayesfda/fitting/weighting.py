"""What `sample_weight` means: precisions, counts of identical rows, or a survey's weights."""

import numpy as np

from bayesfda.arrays import Array
from bayesfda.families import Family
from bayesfda.families.categorical import Categorical
from bayesfda.inputs import partitions
from bayesfda.messages import listing
from bayesfda.models.sample import Sample
from bayesfda.options import Option

AUTO = "auto"
FREQUENCY = "frequency"
SURVEY = "survey"
WEIGHTINGS = (AUTO, FREQUENCY, SURVEY)

LEAST_EFFECTIVE_SIZE = 10
HARMLESS = 1.2  # Σw²/Σw. Reading smaller weights as counts narrows the bands by under 9%
LARGEST_USUAL_COUNT = 20  # the median count of rows that agree in curve and outcome, where curves seldom recur


def check_option(weighting: str, family: Family, has_weights: bool) -> None:
    if weighting not in WEIGHTINGS:
        raise ValueError(f"weighting must be one of {listing(WEIGHTINGS)}, not {weighting!r}.")
    if weighting != AUTO and not has_weights:
        raise ValueError(f"The weighting is {weighting!r}, but no weights were given.")
    if weighting == FREQUENCY and isinstance(family, Categorical):
        raise ValueError("The weighting 'frequency' does not apply to a discriminant, which takes only their ratios.")
    if weighting == FREQUENCY and not family.frequency_weights:
        raise ValueError(
            f"The weighting 'frequency' does not apply to the {family.name} family, whose weights are precisions."
        )


def to_effective_size(weights: Array) -> Array:
    """Scaled to sum to Kish's (Σw)²/Σw², the number of equally weighted rows that would give as precise a mean."""
    relative = weights / weights.max()
    scaled = relative * relative.sum() / (relative @ relative)
    if scaled.sum() < LEAST_EFFECTIVE_SIZE:
        raise ValueError(
            f"The survey weights are worth only {scaled.sum():.2g} equally weighted rows, and a design-based interval "
            f"needs {LEAST_EFFECTIVE_SIZE}. The largest is {1 / relative.sum():.0%} of their total."
        )
    return scaled


def balance_classes(weights: Array, labels: Array) -> bool:
    """Whether they follow the class alone and cannot pass for counts. They are then a case-control study's weights."""
    if not weights.any() or _are_whole(weights) or _overcounting(weights) <= HARMLESS:
        return False
    follow_the_class = all(not np.ptp(weights[labels == label]) for label in np.unique(labels))
    effective_size = weights.sum() / _overcounting(weights)
    return bool(follow_the_class and np.ptp(weights) > 0 and effective_size >= LEAST_EFFECTIVE_SIZE)


def refuse_false_counts(sample: Sample, family: Family, weighting: str) -> None:
    """A survey weight of 30,000, read as a count, would claim that 30,000 people were measured."""
    if weighting != AUTO or not family.frequency_weights:
        return
    if isinstance(family, Categorical):  # a discriminant takes only the weights' ratios
        return
    weights = sample.weights
    if _overcounting(weights) <= HARMLESS:
        return
    if not _are_whole(weights):
        sign = "are not whole numbers"
    elif np.median(weights) > LARGEST_USUAL_COUNT and _seldom_recur(sample):
        sign = f"would say that a typical curve was seen {np.median(weights):,.0f} times, always with the same outcome"
    else:
        return
    raise ValueError(
        f"The {family.name} family reads weights as counts of identical rows, but these {sign}. If they are not "
        f"counts, the bands would be about {np.sqrt(_overcounting(weights)):.3g} times too narrow. For sampling "
        f"weights, give {Option.SURVEY}; for counts, {Option.FREQUENCY}."
    )


def _overcounting(weights: Array) -> float:
    """Σw²/Σw: their total over their effective size."""
    return float(weights @ weights / weights.sum())


def _are_whole(weights: Array) -> bool:
    return np.allclose(weights, np.round(weights), rtol=1e-12)


def _seldom_recur(sample: Sample) -> bool:
    """In a table of true counts, the same predictors come once with each outcome."""
    return 4 * partitions.count(sample.identity) > 3 * partitions.count(sample.replicates)
