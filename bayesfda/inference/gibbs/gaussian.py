"""The Gibbs sampler's move of a term with a Gaussian prior."""

import numpy as np

from bayesfda.arrays import Array
from bayesfda.inference.chains.trace import padded
from bayesfda.inference.gibbs.collapsed import Collapsed, Stage, State, accepts
from bayesfda.inference.hierarchy.problem import Problem
from bayesfda.inference.laplace.pilot import Ladder

RUNG_MOVES = 0.7  # the share of steps that offer a rung, and not only a λ


class GaussianBlock:
    """A Metropolis step on the rung and λ."""

    is_sparse = False

    def __init__(self, problem: Problem, index: int, ladder: Ladder) -> None:
        self.problem = problem
        self.index = index
        self.ladder = ladder
        self.law = problem.hierarchy.laws[index]
        self.priors = problem.hierarchy.log_lambdas[index]
        self.rung_weights = problem.hierarchy.rung_weights[index]
        evenly = (self.rung_weights > 0) / np.count_nonzero(self.rung_weights)
        self.offers = (ladder.weights + evenly) / 2

    def start(self, rng: np.random.Generator) -> State:
        return self._state(*self.ladder.choice())

    def moved(self, regression: Collapsed, stage: Stage, rng: np.random.Generator) -> Collapsed:
        if self.priors[0].fixed:
            return regression
        tried = regression.with_state(self.index, self._offered(regression.states[self.index], rng))
        return tried if accepts(self._log_density(tried) - self._log_density(regression), rng) else regression

    def settled(self, state: State, rng: np.random.Generator) -> State:
        return state

    def shifted(self, state: State, step: float) -> State:
        """With this added to log λ."""
        return self._state(state.rung, state.log_lambda + step)

    def recorded(self, states: list[State]) -> dict[str, Array]:
        """Its arrays of a trace."""
        inside = [padded(state.coefficients, self.law.most_directions) for state in states]
        return {f"inside {self.index}": np.array(inside)}

    def penalty(self, state: State) -> float:
        """The part of cᵀPc that does not depend on a sampled λ."""
        precision = state.precision if self.priors[0].fixed else self.law.extra_precision(state.rung)
        return float(precision @ state.coefficients**2)

    def _state(self, rung: int, log_lambda: float) -> State:
        precision = np.exp(log_lambda) + self.law.extra_precision(rung)
        return State(rung, log_lambda, self.problem.scores(self.index, rung), precision, np.zeros(len(precision)))

    def _offered(self, state: State, rng: np.random.Generator) -> State:
        """λ keeps its place relative to its rung's usual value, and takes a step from there."""
        ladder = self.ladder
        rung = int(rng.choice(len(self.offers), p=self.offers)) if rng.random() < RUNG_MOVES else state.rung
        step = (ladder.spread[rung] + ladder.spread[state.rung]) * rng.standard_normal() * rng.random()
        return self._state(rung, state.log_lambda + ladder.log_lambda[rung] - ladder.log_lambda[state.rung] + step)

    def _log_density(self, regression: Collapsed) -> float:
        """Of the rung and λ, over that of offering the rung."""
        state = regression.states[self.index]
        of_rung = np.log(self.rung_weights[state.rung] / self.offers[state.rung])
        return regression.log_evidence + self.priors[state.rung](state.log_lambda) + of_rung
