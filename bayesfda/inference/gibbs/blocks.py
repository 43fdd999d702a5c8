"""One penalized term's move in the Gibbs sampler.

Given a Gaussian working likelihood, each move changes the term's prior with its coefficients and F's integrated out,
and then draws those. Each is reversible, so that it can be accepted or refused as a whole.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import qr

from bayesfda.arrays import Array, squared_norms
from bayesfda.inference.gibbs.bumps import UNIFORMS, move_bumps
from bayesfda.inference.hierarchy.hierarchy import Problem
from bayesfda.inference.hierarchy.laws import SparseLaw
from bayesfda.inference.laplace.pilot import Ladder
from bayesfda.inference.laplace.working import Solved, Working


@dataclass(frozen=True)
class State:
    rung: int
    log_lambda: float
    coefficients: Array
    precision: Array  # of the coefficients' prior, in units of 1/σ²
    fitted: Array  # the term's part of η
    held: Array  # for a sparse term: each bump's atom,
    log_scales: Array  # and its log(local²/λ)


class Gaussian:
    """A Metropolis step on the rung and λ."""

    def __init__(self, problem: Problem, index: int, ladder: Ladder) -> None:
        self.problem, self.index, self.ladder = problem, index, ladder
        self.priors, self.rung_weights = problem.hierarchy.log_lambdas[index], problem.hierarchy.rung_weights[index]
        self.offers = (ladder.weights + (self.rung_weights > 0) / np.count_nonzero(self.rung_weights)) / 2

    def start(self, rng: np.random.Generator) -> State:
        empty = np.empty(0)
        return State(*self.ladder.choice(), empty, empty, np.zeros(len(self.problem.sample)), empty, empty)

    def propose(self, state: State, working: Working, rng: np.random.Generator) -> tuple[Array, State]:
        """F's coefficients, and the term's new state."""
        ladder, best = self.ladder, self._weighed(state, working)
        if not self.priors[0].fixed:
            rung = int(rng.choice(len(self.offers), p=self.offers)) if rng.random() < 0.7 else state.rung
            step = (ladder.spread[rung] + ladder.spread[state.rung]) * rng.standard_normal() * rng.random()
            log_lambda = state.log_lambda + ladder.log_lambda[rung] - ladder.log_lambda[state.rung] + step
            tried = self._weighed(replace(state, rung=rung, log_lambda=log_lambda), working)
            best = tried if -rng.exponential() < tried[0] - best[0] else best
        _, state, solved = best
        return _drawn(self.problem, state, self.problem.scores(self.index, state.rung), solved, working.sigma, rng)

    def settled(self, state: State, rng: np.random.Generator) -> State:
        return state

    def theta(self, states: list[State], sigma: Array, rng: np.random.Generator) -> Array:
        hierarchy, rungs = self.problem.hierarchy, np.array([state.rung for state in states])
        theta = np.empty((len(states), len(hierarchy.flat)))
        for rung in np.unique(rungs).tolist():
            rows = np.flatnonzero(rungs == rung)
            inside, log_lambda = (
                np.array([getattr(states[row], name) for row in rows]) for name in ("coefficients", "log_lambda")
            )
            theta[rows] = hierarchy.completed(self.index, rung, inside, log_lambda, sigma[rows], rng)
        return theta

    def _weighed(self, state: State, working: Working) -> tuple[float, State, Solved]:
        columns, precision = self.problem.columns({self.index: (state.rung, state.log_lambda)})
        solved, own = working.solve(columns, precision), precision[self.problem.flat.shape[1] :]
        evidence = np.log(own).sum() / 2 - np.log(np.abs(solved.root.diagonal())).sum()
        prior = self.priors[state.rung](state.log_lambda) + np.log(
            self.rung_weights[state.rung] / self.offers[state.rung]
        )
        return evidence - solved.residual / (2 * working.sigma**2) + prior, replace(state, precision=own), solved


class Bumps:
    """A random scan over the bumps of a sparse prior."""

    def __init__(self, problem: Problem, index: int, law: SparseLaw) -> None:
        self.problem, self.index, self.law, self.prior = problem, index, law, law.prior
        self.atoms = np.ascontiguousarray(problem.atoms(index, 0))
        self.squares, self.chances = self.atoms**2, np.array(self.prior.chances)
        self.lambda_prior = problem.hierarchy.log_lambdas[index][0]

    def start(self, rng: np.random.Generator) -> State:
        count, log_lambda = self.prior.n_bumps, float(self.lambda_prior.quantile(rng.uniform(0.1, 0.5, 1))[0])
        held, zeros = rng.choice(len(self.chances), count, p=self.chances), np.zeros(count)
        return State(0, log_lambda, zeros, zeros, np.zeros(len(self.atoms)), held, zeros - log_lambda)

    def propose(self, state: State, working: Working, rng: np.random.Generator) -> tuple[Array, State]:
        size, count, root = len(self.atoms), len(state.held), np.sqrt(working.weights)
        rows = working.stacked(*self._columns(state))
        basis = np.ascontiguousarray(qr(rows[:, :-1], mode="economic", check_finite=False)[0].T)
        outcome = rows[:, -1] / working.sigma
        residual = outcome - (basis @ outcome) @ basis
        images = (np.vstack([residual, basis])[:, :size] * root) @ self.atoms
        lengths = working.weights @ self.squares - squared_norms(images[1:].T)
        state = replace(state, held=state.held.copy(), log_scales=state.log_scales.copy())
        regression = self.atoms, root, self.chances, basis, outcome, lengths, images[0]
        prior = state.held, state.log_scales, state.log_lambda, self.law.least_precision
        move_bumps(*regression, *prior, rng.permutation(count), rng.random((count, UNIFORMS)))
        columns, precision = self._columns(state)
        state, solved = replace(state, precision=precision[-count:]), working.solve(columns, precision)
        return _drawn(self.problem, state, columns[:, -count:], solved, working.sigma, rng)

    def settled(self, state: State, rng: np.random.Generator) -> State:
        """λ, given the scales of the bumps."""

        def density(value: float) -> float:
            return self.lambda_prior(value) - np.log(np.cosh((state.log_scales + value) / 2)).sum()

        return (
            state if self.lambda_prior.fixed else replace(state, log_lambda=sliced(density, state.log_lambda, 2, rng))
        )

    def theta(self, states: list[State], sigma: Array, rng: np.random.Generator) -> Array:
        held, values = (np.array([getattr(state, name) for state in states]) for name in ("held", "coefficients"))
        return self.problem.hierarchy.theta(self.index, 0, self.law.on_atoms(held, values))

    def _columns(self, state: State) -> tuple[Array, Array]:
        hierarchy = self.problem.hierarchy
        precision = np.exp(-state.log_scales) + self.law.least_precision
        return np.hstack([self.problem.flat, self.atoms[:, state.held]]), np.hstack(
            [hierarchy.flat_precision, precision]
        )


def sliced(density: Callable[[float], float], value: float, width: float, rng: np.random.Generator) -> float:
    """A slice-sampling step that shrinks one randomly placed interval."""
    level, low = density(value) - rng.exponential(), value - width * rng.random()
    high = low + width
    while density(tried := rng.uniform(low, high)) < level:
        low, high = (tried, high) if tried < value else (low, tried)
    return tried


def _drawn(
    problem: Problem, state: State, columns: Array, solved: Solved, sigma: float, rng: np.random.Generator
) -> tuple[Array, State]:
    drawn, count = solved.coefficients(sigma * rng.standard_normal(len(solved.root))), problem.flat.shape[1]
    return drawn[:count], replace(state, coefficients=drawn[count:], fitted=columns @ drawn[count:])
