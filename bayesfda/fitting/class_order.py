"""The order of an ordinal fit's classes."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from bayesfda.arrays import Array
from bayesfda.families import Ordinal
from bayesfda.fitting.record import Fit
from bayesfda.fitting.solving import Solution, solve
from bayesfda.inference.chains.sampled import Sampled
from bayesfda.messages import listing
from bayesfda.models.sample import Sample
from bayesfda.options import Option

LEAST_GAIN = 8.0  # in log likelihood, less the degrees of freedom spent
STANDARD_ERRORS = 2.5  # since swapping two classes that are alike gains or loses by chance


def has_order(y: Any) -> bool:
    dtype = getattr(y, "dtype", None)
    return isinstance(dtype, pd.CategoricalDtype) and bool(dtype.ordered)


def in_order(classes: Array, y: Any, order: Sequence[Any] | None) -> Array:
    """The alphabet would put "high" before "low", so text must bring its own order."""
    if order is not None:
        return classes[np.argsort(_places(classes, order))]
    if has_order(y):
        return classes[np.argsort(y.dtype.categories.get_indexer(classes))]
    if not all(isinstance(label, Real | np.bool_) for label in classes):
        raise ValueError(
            f"The ordinal method needs the order of the classes {listing(classes)}. "
            f"Give them as numbers, or order them with {Option.ORDER}."
        )
    return classes


def _places(classes: Array, order: Sequence[Any]) -> Array:
    """scikit-learn's tools may hand over each label's place among the sorted ones, and not the label."""
    if not is_list_like(order, allow_sets=False) or pd.Index(order).has_duplicates:
        raise ValueError(f"order must list each class once, from the lowest to the highest, not {order!r}.")
    labels = pd.Index(order)
    places = labels.get_indexer(classes)
    if (places >= 0).all():
        return places
    if classes.dtype.kind == "i" and classes.min() >= 0 and classes.max() < len(labels):
        return labels.argsort()[classes]
    raise ValueError(f"order lists {listing(labels)}, but y has the classes {listing(classes)}.")


def refuse_scrambled_codes(fit: Fit) -> None:
    """The codes 0, 1, 2, … may number labels by the alphabet. If their means of η do not rise, that order is tried."""
    assert isinstance(fit.family, Ordinal)
    classes = fit.family.classes
    if classes.dtype.kind != "i" or not np.array_equal(classes, np.arange(len(classes))):
        return
    sample = fit.data("Checking the order").sample.loaded("Checking the order")
    codes = sample.outcome.astype(int)
    found = np.argsort(np.bincount(codes, _predictor(fit.solution, sample)) / np.bincount(codes).clip(1))
    if np.array_equal(found, classes):
        return
    reordered = replace(sample, outcome=np.argsort(found)[codes].astype(float))
    rival = solve(fit.design, reordered, fit.settings, refit=True)
    by_row = _log_likelihoods(fit.family, rival, reordered) - _log_likelihoods(fit.family, fit.solution, sample)
    gains = np.bincount(sample.units, by_row)  # the rows of one unit are not independent
    gain = gains.sum() - (rival.posterior.edf - fit.posterior.edf)
    if gain > max(LEAST_GAIN, STANDARD_ERRORS * np.sqrt(len(gains) * gains.var())):
        raise ValueError(
            f"The classes are not in order: the curves put them as {listing(found, 20)}. "
            "Tools such as cross_val_predict number the labels by the alphabet. Give order=, with the labels from the "
            "lowest to the highest."
        )


def _predictor(solution: Solution, sample: Sample) -> Array:
    return sample.features @ solution.posterior.mean + sample.offset


def _log_likelihoods(family: Ordinal, solution: Solution, sample: Sample) -> Array:
    posterior = solution.posterior
    assert isinstance(posterior, Sampled)
    gaps = {name: float(np.median(draws)) for name, draws in posterior.chains.parameters.items()}
    log_densities = family.log_density(sample.outcome, _predictor(solution, sample), gaps)
    return family.powers(sample.outcomes) * log_densities
