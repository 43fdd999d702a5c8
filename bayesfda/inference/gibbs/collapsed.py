"""What every move of the Gibbs sampler works on: a Gaussian regression whose coefficients are integrated out.

A move changes the priors of some terms, and their coefficients and F's are then drawn. Each move is reversible, so that
it can be accepted or refused as a whole.
"""

from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from bayesfda.arrays import Array
from bayesfda.inference.hierarchy.problem import Problem, Regressors
from bayesfda.inference.laplace.working import Solved, Working

NOTHING = np.empty(0)


class Stage(Enum):
    QUICK = auto()  # a sparse term's bumps move one at a time
    WARM_UP = auto()  # neighbouring bumps also move together
    THOROUGH = auto()  # and they do so with every other term integrated out, as do σ and each λ


class State(NamedTuple):
    """Of one penalized term."""

    rung: int
    log_lambda: float
    columns: Array
    precision: Array  # of their coefficients' prior, in units of 1/σ²
    coefficients: Array
    held: Array = NOTHING  # for a sparse term: each bump's atom,
    log_scales: Array = NOTHING  # and its log(local²/λ)

    @property
    def fitted(self) -> Array:
        """The term's part of η."""
        return self.columns @ self.coefficients


class Move(NamedTuple):
    flat: Array  # F's coefficients
    states: dict[int, State]


@dataclass(frozen=True)
class Collapsed:
    """Its columns are F's and then those of its `states`. The other terms' parts of η are out of the outcome."""

    problem: Problem
    working: Working
    states: dict[int, State]  # by the penalty's place

    def with_state(self, index: int, state: State) -> Self:
        return replace(self, states=self.states | {index: state})

    @cached_property
    def regressors(self) -> Regressors:
        states = self.states.values()
        return Regressors(
            columns=np.hstack([self.problem.flat, *(state.columns for state in states)]),
            precision=np.concatenate([self.problem.hierarchy.flat_precision, *(state.precision for state in states)]),
        )

    @cached_property
    def log_evidence(self) -> float:
        """½ log det P − ½ log det H − R/2σ², which leaves out the power of σ."""
        of_prior = np.log(self.regressors.precision[self.problem.flat.shape[1] :]).sum() / 2
        of_posterior = np.log(np.abs(self._solved.root.diagonal())).sum()
        return float(of_prior - of_posterior - self._solved.residual / (2 * self.working.sigma**2))

    def drawn(self, rng: np.random.Generator) -> Move:
        coefficients = self._solved.coefficients(self.working.sigma * rng.standard_normal(len(self._solved.root)))
        start = self.problem.flat.shape[1]
        move = Move(coefficients[:start], {})
        for index, state in self.states.items():
            stop = start + len(state.precision)
            move.states[index] = state._replace(coefficients=coefficients[start:stop])
            start = stop
        return move

    @cached_property
    def _solved(self) -> Solved:
        return self.working.solve(*self.regressors)


def accepts(log_ratio: float, rng: np.random.Generator) -> bool:
    """Metropolis's rule."""
    return -rng.exponential() < log_ratio
