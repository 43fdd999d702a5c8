"""The columns that the engines regress on, for a hierarchy and its data."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bayesfda.arrays import Array
from bayesfda.families.likelihood import Parameters
from bayesfda.inference.hierarchy.hierarchy import Choices, Hierarchy
from bayesfda.models.sample import Sample


class Regressors(NamedTuple):
    columns: Array
    precision: Array  # of the prior of each one's coefficient


class Problem:
    """A hierarchy with its data. The coefficients that the likelihood sees are `a` and each penalty's Vᵀu."""

    def __init__(self, hierarchy: Hierarchy, sample: Sample) -> None:
        self.hierarchy = hierarchy
        self.sample = sample
        self.family = hierarchy.family
        self.penalties = hierarchy.form.penalties
        self.flat = sample.features @ hierarchy.flat
        self._atoms = [hierarchy.on_dictionary(index, sample.features) for index in range(len(self.penalties))]
        self._scores: dict[tuple[int, int], Array] = {}

    def atoms(self, index: int, rung_index: int) -> Array:
        """Z̃."""
        rung = self.penalties[index].prior.rungs[rung_index]
        return self._atoms[index][:, rung.atoms] * rung.scales

    def scores(self, index: int, rung: int) -> Array:
        """Z̃V."""
        if (index, rung) not in self._scores:
            self._scores[index, rung] = self.atoms(index, rung) @ self.hierarchy.laws[index].directions(rung)
        return self._scores[index, rung]

    def columns(self, choices: Choices, bound: float = 1.0) -> Regressors:
        """F beside the scores of these penalties at a rung and log λ each, and their prior precisions.

        `bound` scales the part of those that holds counts and classes to a plausible size.
        """
        scores = [self.flat]
        precisions = [bound * self.hierarchy.flat_precision]
        for index, (rung, log_lambda) in choices.items():
            scores.append(self.scores(index, rung))
            precisions.append(np.exp(log_lambda) + bound * self.hierarchy.laws[index].extra_precision(rung))
        return Regressors(np.hstack(scores), np.concatenate(precisions))

    def owners(self, rungs: Sequence[int]) -> Array:
        """The penalty that each of the columns belongs to, or −1 for F."""
        sizes = [self.flat.shape[1], *(self.scores(index, rung).shape[1] for index, rung in enumerate(rungs))]
        return np.repeat(np.arange(-1, len(rungs)), sizes)

    def log_likelihood(self, predictor: Array, parameters: Parameters) -> Any:
        return self.family.log_likelihood(self.sample.outcomes, predictor, parameters)
