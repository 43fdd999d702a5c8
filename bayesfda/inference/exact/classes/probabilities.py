"""Predictions of a class, and their scores. A class is known by its place among the sorted labels."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayesfda.arrays import Array, squared_norms
from bayesfda.inference.posterior import Distribution, Scores


@dataclass(frozen=True)
class ClassProbabilities:
    """A `Distribution` over the classes' places, for each row."""

    probabilities: Array  # (rows, classes)

    @property
    def mean(self) -> Array:
        return self.probabilities @ self._places

    @property
    def sd(self) -> Array:
        return np.sqrt(np.sum(self.probabilities * (self._places - self.mean[:, None]) ** 2, axis=1))

    def quantile(self, probability: float) -> Array:
        return np.sum(self.probabilities[:, :-1].cumsum(axis=1) < probability, axis=1)

    def cdf(self, values: Array) -> Array:
        """The middle of the step at each value, as for counts."""
        return np.sum(self.probabilities * np.heaviside(values[:, None] - self._places, 0.5), axis=1)

    def log_density(self, values: Array) -> Array:
        return np.log(self.probabilities[np.arange(len(values)), values.astype(int)])

    def draws(self, count: int, rng: np.random.Generator) -> Array:
        """Places, over (draw, row)."""
        uniform = rng.random((count, len(self.probabilities)))
        places = np.zeros_like(uniform)
        for bound in self.probabilities[:, :-1].cumsum(axis=1).T:
            places += uniform > bound
        return places

    def widened(self, factor: Array | float) -> Self:
        raise TypeError("Probabilities of classes have no scale to widen.")

    @property
    def _places(self) -> Array:
        return np.arange(self.probabilities.shape[1])


@dataclass(frozen=True)
class ClassScores(Scores):
    """Scores that keep the probability of every class."""

    probabilities: Array

    @classmethod
    def unscored(cls, n_rows: int, n_classes: int) -> Self:
        blank = Scores.blank(n_rows)
        return cls(blank.mean, blank.log_density, blank.pit, np.full((n_rows, n_classes), np.nan))

    @classmethod
    def of(cls, probabilities: Array, outcome: Array) -> Self:
        scores = cls.unscored(*probabilities.shape)
        scores.fill(slice(None), ClassProbabilities(probabilities), outcome)
        return scores

    def fill(self, rows: Array | slice, predicted: Distribution, outcome: Array) -> None:
        assert isinstance(predicted, ClassProbabilities)
        super().fill(rows, predicted, outcome)
        self.probabilities[rows] = predicted.probabilities


def probabilities_of(scores: Scores) -> Array:
    """Of each row and class. For two classes the mean says all."""
    return scores.probabilities if isinstance(scores, ClassScores) else np.column_stack([1 - scores.mean, scores.mean])


def indicators(outcome: Array, n_classes: int) -> Array:
    """A column for each class, with 1 in its rows."""
    return np.eye(n_classes)[outcome.astype(int)]


def brier_scores(probabilities: Array, outcome: Array) -> Array:
    """Σ_c (p_c − [y = c])² for each row. For two classes it is halved, to the usual (p − y)²."""
    n_classes = probabilities.shape[1]
    return squared_norms(probabilities - indicators(outcome, n_classes)) / (2 if n_classes == 2 else 1)
