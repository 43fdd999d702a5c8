"""One penalized term's move in the Gibbs sampler.

Given a Gaussian working likelihood, each move changes the term's prior with its coefficients and F's integrated out,
and then draws those. Each is reversible, so that it can be accepted or refused as a whole.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import qr

from bayesfda.arrays import Array, squared_norms
from bayesfda.inference.chains.trace import padded
from bayesfda.inference.gibbs.bumps import UNIFORMS, move_bumps
from bayesfda.inference.hierarchy.hierarchy import Choice
from bayesfda.inference.hierarchy.laws import SparseLaw
from bayesfda.inference.hierarchy.problem import Problem
from bayesfda.inference.laplace.pilot import Ladder
from bayesfda.inference.laplace.working import Solved, Working

RUNG_MOVES = 0.7  # the share of steps that offer a rung, and not only a λ
NOTHING = np.empty(0)


class State(NamedTuple):
    rung: int
    log_lambda: float
    fitted: Array  # the term's part of η
    coefficients: Array = NOTHING
    precision: Array = NOTHING  # of the coefficients' prior, in units of 1/σ²
    held: Array = NOTHING  # for a sparse term: each bump's atom,
    log_scales: Array = NOTHING  # and its log(local²/λ)


class Move(NamedTuple):
    flat: Array  # F's coefficients
    state: State


class _Weighed(NamedTuple):
    log_density: float  # of the rung and λ, over that of offering the rung
    state: State
    solved: Solved


class GaussianBlock:
    """A Metropolis step on the rung and λ."""

    def __init__(self, problem: Problem, index: int, ladder: Ladder) -> None:
        self.problem = problem
        self.index = index
        self.ladder = ladder
        self.priors = problem.hierarchy.log_lambdas[index]
        self.rung_weights = problem.hierarchy.rung_weights[index]
        evenly = (self.rung_weights > 0) / np.count_nonzero(self.rung_weights)
        self.offers = (ladder.weights + evenly) / 2

    def start(self, rng: np.random.Generator) -> State:
        rung, log_lambda = self.ladder.choice()
        return State(rung, log_lambda, fitted=np.zeros(len(self.problem.sample)))

    def propose(self, state: State, working: Working, rng: np.random.Generator) -> Move:
        kept = self._weighed(state, working)
        if not self.priors[0].fixed:
            tried = self._weighed(self._offered(state, rng), working)
            if -rng.exponential() < tried.log_density - kept.log_density:
                kept = tried
        scores = self.problem.scores(self.index, kept.state.rung)
        return _drawn(self.problem, kept.state, scores, kept.solved, working.sigma, rng)

    def settled(self, state: State, rng: np.random.Generator) -> State:
        return state

    def recorded(self, states: list[State]) -> dict[str, Array]:
        """Its arrays of a trace."""
        width = self.problem.hierarchy.laws[self.index].most_directions
        return {f"inside {self.index}": np.array([padded(state.coefficients, width) for state in states])}

    def penalty(self, state: State) -> float:
        """The part of cᵀPc that does not depend on a sampled λ."""
        extra = self.problem.hierarchy.laws[self.index].extra_precision(state.rung)
        precision = state.precision if self.priors[0].fixed else extra
        return float(precision @ state.coefficients**2)

    def _offered(self, state: State, rng: np.random.Generator) -> State:
        """λ keeps its place relative to its rung's usual value, and takes a step from there."""
        ladder = self.ladder
        rung = int(rng.choice(len(self.offers), p=self.offers)) if rng.random() < RUNG_MOVES else state.rung
        step = (ladder.spread[rung] + ladder.spread[state.rung]) * rng.standard_normal() * rng.random()
        log_lambda = state.log_lambda + ladder.log_lambda[rung] - ladder.log_lambda[state.rung] + step
        return state._replace(rung=rung, log_lambda=log_lambda)

    def _weighed(self, state: State, working: Working) -> _Weighed:
        columns, precision = self.problem.columns({self.index: Choice(state.rung, state.log_lambda)})
        solved = working.solve(columns, precision)
        own = precision[self.problem.flat.shape[1] :]
        evidence = np.log(own).sum() / 2 - np.log(np.abs(solved.root.diagonal())).sum()
        evidence -= solved.residual / (2 * working.sigma**2)
        of_rung = np.log(self.rung_weights[state.rung] / self.offers[state.rung])
        prior = self.priors[state.rung](state.log_lambda) + of_rung
        return _Weighed(evidence + prior, state._replace(precision=own), solved)


class Bumps:
    """A random scan over the bumps of a sparse prior."""

    def __init__(self, problem: Problem, index: int, law: SparseLaw) -> None:
        self.problem = problem
        self.index = index
        self.law = law
        self.atoms = np.ascontiguousarray(problem.atoms(index, 0))
        self.squares = self.atoms**2
        self.chances = np.array(law.prior.chances)
        self.lambda_prior = problem.hierarchy.log_lambdas[index][0]

    def start(self, rng: np.random.Generator) -> State:
        count = self.law.prior.n_bumps
        log_lambda = float(self.lambda_prior.quantile(rng.uniform(0.1, 0.5, 1))[0])
        return State(
            rung=0,
            log_lambda=log_lambda,
            fitted=np.zeros(len(self.atoms)),
            coefficients=np.zeros(count),
            precision=np.zeros(count),
            held=rng.choice(len(self.chances), count, p=self.chances),
            log_scales=np.full(count, -log_lambda),
        )

    def propose(self, state: State, working: Working, rng: np.random.Generator) -> Move:
        n_rows = len(self.atoms)
        count = len(state.held)
        root_weights = np.sqrt(working.weights)
        rows = working.stacked(*self._columns(state))
        basis = np.ascontiguousarray(qr(rows[:, :-1], mode="economic", check_finite=False)[0].T)
        outcome = rows[:, -1] / working.sigma
        residual = outcome - (basis @ outcome) @ basis
        images = (np.vstack([residual, basis])[:, :n_rows] * root_weights) @ self.atoms
        state = state._replace(held=state.held.copy(), log_scales=state.log_scales.copy())
        move_bumps(
            atoms=self.atoms,
            root_weights=root_weights,
            chances=self.chances,
            basis=basis,
            outcome=outcome,
            lengths=working.weights @ self.squares - squared_norms(images[1:].T),
            products=images[0],
            held=state.held,
            log_scales=state.log_scales,
            log_lambda=state.log_lambda,
            floor=self.law.least_precision,
            bumps=rng.permutation(count),
            uniform=rng.random((count, UNIFORMS)),
        )
        columns, precision = self._columns(state)
        solved = working.solve(columns, precision)
        state = state._replace(precision=precision[-count:])
        return _drawn(self.problem, state, columns[:, -count:], solved, working.sigma, rng)

    def settled(self, state: State, rng: np.random.Generator) -> State:
        """λ, given the scales of the bumps."""
        if self.lambda_prior.fixed:
            return state

        def density(value: float) -> float:
            return self.lambda_prior(value) - np.log(np.cosh((state.log_scales + value) / 2)).sum()

        return state._replace(log_lambda=sliced(density, state.log_lambda, 2, rng))

    def penalty(self, state: State) -> float:
        """cᵀPc, unless λ is sampled."""
        is_free = self.index in self.problem.hierarchy.free
        return 0.0 if is_free else float(state.precision @ state.coefficients**2)

    def recorded(self, states: list[State]) -> dict[str, Array]:
        """Its arrays of a trace."""
        return {
            f"atoms {self.index}": np.array([state.held for state in states]),
            f"heights {self.index}": np.array([state.coefficients for state in states]),
        }

    def _columns(self, state: State) -> tuple[Array, Array]:
        """F beside the atoms that the bumps hold, and their prior precisions."""
        columns = np.hstack([self.problem.flat, self.atoms[:, state.held]])
        of_heights = np.exp(-state.log_scales) + self.law.least_precision
        return columns, np.hstack([self.problem.hierarchy.flat_precision, of_heights])


def sliced(density: Callable[[float], float], value: float, width: float, rng: np.random.Generator) -> float:
    """A slice-sampling step that shrinks one randomly placed interval."""
    level = density(value) - rng.exponential()
    low = value - width * rng.random()
    high = low + width
    while density(tried := rng.uniform(low, high)) < level:
        if tried < value:
            low = tried
        else:
            high = tried
    return tried


def _drawn(
    problem: Problem, state: State, columns: Array, solved: Solved, sigma: float, rng: np.random.Generator
) -> Move:
    drawn = solved.coefficients(sigma * rng.standard_normal(len(solved.root)))
    n_flat = problem.flat.shape[1]
    own = drawn[n_flat:]
    return Move(drawn[:n_flat], state._replace(coefficients=own, fitted=columns @ own))
