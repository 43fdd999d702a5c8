"""The folds of a cross-validation. The intercept and covariates are fitted on each training part alone."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from bayesfda.arrays import Array, row_blocks, squared_norms
from bayesfda.linalg import pivoted_root, sound_cholesky, triangular_factor


@dataclass(frozen=True)
class Residuals:
    """A curve's features E and the outcome f, less what the intercept and covariates explain. Rows may be rotated."""

    curves: Array
    outcome: Array

    @classmethod
    def of(cls, rows: Array, explained: Array) -> Self:
        """From rows of [fixed, curves, outcome], and the coefficients of the fixed columns in each of the others."""
        rest = rows[:, len(explained) :] - rows[:, : len(explained)] @ explained
        return cls(rest[:, :-1], rest[:, -1])

    @property
    def covariances(self) -> Array:
        """Eᵀf."""
        return self.outcome @ self.curves

    @property
    def covariance_bound(self) -> float:
        """‖E‖ ‖f‖."""
        return float(np.sqrt(squared_norms(self.curves).sum() * (self.outcome @ self.outcome)))

    def times(self, directions: Array) -> Array:
        """EᵀE · directions."""
        return self.curves @ directions @ self.curves


class Folds(ABC):
    """Of the columns [fixed, curves, outcome]. Arrays lead with the fold, so that one step serves them all."""

    explained: Array  # (fold, fixed column, other column): the regressions on each training part

    def __iter__(self) -> Iterator[tuple[Residuals, Residuals]]:
        """Each fold's training and test parts."""
        for fold, explained in enumerate(self.explained):
            yield Residuals.of(self._training_rows(fold), explained), Residuals.of(self._test_rows(fold), explained)

    @property
    def covariances(self) -> Array:
        """Eᵀf on each training part."""
        no_curves = np.zeros_like(self.explained[:, 0, :-1])
        return self._onto_curves(self._training_times(self._combination(no_curves, outcome=1)))

    def times(self, directions: Array) -> Array:
        """EᵀE · directions on each training part."""
        return self._onto_curves(self._training_times(self._combination(directions, outcome=0)))

    def squared_errors(self, coefficients: Array) -> Array:
        """‖f − Eb‖² over all the test parts, for each of several b. They have the shape (b, fold, curves)."""
        combinations = self._combination(coefficients, outcome=-1).swapaxes(0, 1)
        return np.sum([self._test_squares(fold, each) for fold, each in enumerate(combinations)], axis=0)

    def _combination(self, coefficients: Array, outcome: float) -> Array:
        """The weights on all the columns that give E · coefficients + f · outcome."""
        n_fixed, n_others = self.explained.shape[1:]
        weights = np.full((*coefficients.shape[:-1], n_fixed + n_others), outcome, dtype=float)
        weights[..., n_fixed:-1] = coefficients
        weights[..., :n_fixed] = -np.matvec(self.explained, weights[..., n_fixed:])
        return weights

    def _onto_curves(self, products: Array) -> Array:
        """From products with all the columns, those with E."""
        n_fixed = self.explained.shape[1]
        return products[:, n_fixed:-1] - np.vecmat(products[:, :n_fixed], self.explained)[:, :-1]

    @abstractmethod
    def _training_rows(self, fold: int) -> Array: ...

    @abstractmethod
    def _test_rows(self, fold: int) -> Array: ...

    @abstractmethod
    def _training_times(self, weights: Array) -> Array:
        """Each training part's cross-products, times that fold's weights."""

    @abstractmethod
    def _test_squares(self, fold: int, weights: Array) -> Array:
        """The sum of squares of each combination of one test part's columns."""


class RowFolds(Folds):
    """From each test part's weighted rows. Nothing is squared, so they may be ill-conditioned."""

    def __init__(self, rows: Array, fold_of_row: Array, n_fixed: int) -> None:
        self._rows = rows
        self._trains = fold_of_row != np.arange(fold_of_row.max() + 1)[:, None]
        at_once = row_blocks(len(self._trains), len(rows) * n_fixed, at_least=1)
        inverses = (np.linalg.pinv(rows[:, :n_fixed] * self._trains[folds, :, None]) for folds in at_once)
        self.explained = np.concatenate([inverse @ rows[:, n_fixed:] for inverse in inverses])

    def _training_rows(self, fold: int) -> Array:
        return triangular_factor(self._rows[self._trains[fold]])

    def _test_rows(self, fold: int) -> Array:
        return self._rows[~self._trains[fold]]

    def _training_times(self, weights: Array) -> Array:
        return (weights @ self._rows.T * self._trains) @ self._rows

    def _test_squares(self, fold: int, weights: Array) -> Array:
        return squared_norms(weights @ self._test_rows(fold).T)


class SquaredFolds(Folds):
    """From each test part's cross-products, whose size does not grow with the rows."""

    def __init__(self, tests: Array, n_fixed: int) -> None:
        self._tests = tests
        self._n_fixed = n_fixed
        others = 1 - np.eye(len(tests))  # a sum is exact where the total less one part would cancel
        self._trainings = np.tensordot(others, tests, 1)

    @property
    def can_fit_fixed(self) -> bool:
        """Whether every training part determines the covariates' effects. One may lack a rare category."""
        fixed = self._trainings[:, : self._n_fixed, : self._n_fixed]
        return all(sound_cholesky(products) is not None for products in fixed)

    @cached_property
    def explained(self) -> Array:  # type: ignore[override]
        with_fixed = self._trainings[:, : self._n_fixed]
        return np.linalg.solve(with_fixed[..., : self._n_fixed], with_fixed[..., self._n_fixed :])

    def _training_rows(self, fold: int) -> Array:
        return pivoted_root(self._trainings[fold])

    def _test_rows(self, fold: int) -> Array:
        return pivoted_root(self._tests[fold])

    def _training_times(self, weights: Array) -> Array:
        return np.matvec(self._trainings, weights)

    def _test_squares(self, fold: int, weights: Array) -> Array:
        return np.vecdot(weights @ self._tests[fold], weights)
