"""The Gibbs sampler's moves of a term with a sparse prior.

Spectra are nearly collinear, so what predicts best is often the difference of two neighbouring atoms, with large
heights that cancel. Neither is of use alone, so neighbouring bumps also move together.

A warm-up under a tiny λ would form such pairs sooner. But it also forms sets that overfit, which have next to no
posterior mass and yet hold a chain for thousands of sweeps.
"""

import numpy as np
from scipy.linalg import qr

from bayesfda.arrays import Array, squared_norms
from bayesfda.inference.gibbs.bumps import JUMP, PAIR_UNIFORMS, UNIFORMS, move_bumps, move_pairs
from bayesfda.inference.gibbs.collapsed import Collapsed, Stage, State, accepts
from bayesfda.inference.gibbs.slicing import sliced
from bayesfda.inference.hierarchy.laws import SparseLaw
from bayesfda.inference.hierarchy.problem import Problem
from bayesfda.linalg import Splitter

WINDOW = 64  # neighbouring atoms, of every width
WINDOWS = 3  # in a sweep that is not quick
MOST_PAIRS = 16  # steps in one window, which otherwise has two for each pair of its bumps


class Bumps:
    """A random scan over the bumps. Their term must be the last of the regression that it is given."""

    is_sparse = True

    def __init__(self, problem: Problem, index: int, law: SparseLaw) -> None:
        self.problem = problem
        self.index = index
        self.law = law
        self.atoms = np.ascontiguousarray(problem.atoms(index, 0).T)
        self.squares = self.atoms**2
        self.chances = np.array(law.prior.chances)
        self.lambda_prior = problem.hierarchy.log_lambdas[index][0]
        self.places = law.prior.places

    def start(self, rng: np.random.Generator) -> State:
        count = self.law.prior.n_bumps
        log_lambda = float(self.lambda_prior.quantile(rng.uniform(0.1, 0.5, 1))[0])
        held = rng.choice(len(self.chances), count, p=self.chances)
        return self._state(log_lambda, held, np.full(count, -log_lambda))

    def moved(self, regression: Collapsed, stage: Stage, rng: np.random.Generator) -> Collapsed:
        if stage is Stage.QUICK:
            return self._singly(regression, rng)
        moves = [self._singly, *[self._in_pairs, self._together] * WINDOWS]
        for turn in rng.permutation(len(moves)):  # a random order keeps the whole reversible
            regression = moves[turn](regression, rng)
        return regression

    def settled(self, state: State, rng: np.random.Generator) -> State:
        """λ, given the scales of the bumps."""
        if self.lambda_prior.fixed:
            return state

        def density(value: float) -> float:
            return self.lambda_prior(value) + _horseshoe(state.log_scales, value)

        return state._replace(log_lambda=sliced(density, state.log_lambda, 2, rng))

    def shifted(self, state: State, step: float) -> State:
        """With this added to log λ, and each local scale as it was."""
        return self._state(state.log_lambda + step, state.held, state.log_scales - step)

    def recorded(self, states: list[State]) -> dict[str, Array]:
        """Its arrays of a trace."""
        return {
            f"atoms {self.index}": np.array([state.held for state in states]),
            f"heights {self.index}": np.array([state.coefficients for state in states]),
        }

    def penalty(self, state: State) -> float:
        """cᵀPc, unless λ is sampled."""
        return float(state.precision @ state.coefficients**2) if self.lambda_prior.fixed else 0.0

    def _state(self, log_lambda: float, held: Array, log_scales: Array) -> State:
        precision = np.exp(-log_scales) + self.law.least_precision
        return State(0, log_lambda, self.atoms[held].T, precision, np.zeros(len(held)), held, log_scales)

    def _singly(self, regression: Collapsed, rng: np.random.Generator) -> Collapsed:
        """Each bump in turn may take any atom."""
        state = regression.states[self.index]
        working = regression.working
        root_weights = np.sqrt(working.weights)
        rows = working.stacked(*regression.regressors)
        basis = np.ascontiguousarray(qr(rows[:, :-1], mode="economic", check_finite=False)[0].T)
        outcome = rows[:, -1] / working.sigma
        residual = outcome - (basis @ outcome) @ basis
        images = (np.vstack([residual, basis])[:, : len(root_weights)] * root_weights) @ self.atoms.T
        held = state.held.copy()
        log_scales = state.log_scales.copy()
        move_bumps(
            atoms=self.atoms,
            root_weights=root_weights,
            chances=self.chances,
            basis=basis,
            outcome=outcome,
            lengths=self.squares @ working.weights - squared_norms(images[1:].T),
            products=images[0],
            held=held,
            log_scales=log_scales,
            log_lambda=state.log_lambda,
            floor=self.law.least_precision,
            bumps=rng.permutation(len(held)),
            uniform=rng.random((len(held), UNIFORMS)),
        )
        return regression.with_state(self.index, self._state(state.log_lambda, held, log_scales))

    def _window(self, state: State, rng: np.random.Generator) -> Array:
        """Which atoms are in a random window that has several bumps: none, if no window has.

        A move must keep those bumps in it, so that it is as likely to be chosen afterwards.
        """
        windows = (self.places + rng.integers(WINDOW)) // WINDOW
        crowded = np.flatnonzero(np.bincount(windows[state.held]) > 1)
        return windows == (rng.choice(crowded) if len(crowded) else -1)

    def _together(self, regression: Collapsed, rng: np.random.Generator) -> Collapsed:
        """One long jump for the scales of all a window's bumps. Those that cancel each other can fade only as one."""
        state = regression.states[self.index]
        log_scales = state.log_scales + JUMP * (rng.random() - 0.5) * self._window(state, rng)[state.held]
        tried = regression.with_state(self.index, self._state(state.log_lambda, state.held, log_scales))
        of_prior = _horseshoe(log_scales, state.log_lambda) - _horseshoe(state.log_scales, state.log_lambda)
        return tried if accepts(tried.log_evidence - regression.log_evidence + of_prior, rng) else regression

    def _in_pairs(self, regression: Collapsed, rng: np.random.Generator) -> Collapsed:
        """Two of a window's bumps at a time may take any two of its atoms."""
        state = regression.states[self.index]
        in_window = self._window(state, rng)
        if not in_window.any():
            return regression
        atoms = np.flatnonzero(in_window)
        moving = in_window[state.held]
        staying = self._state(state.log_lambda, state.held[~moving], state.log_scales[~moving])

        chosen = np.searchsorted(atoms, state.held[moving])
        scales = state.log_scales[moving]
        move_pairs(
            products=self._products(atoms, regression.with_state(self.index, staying)),
            chances=self.chances[atoms],
            held=chosen,
            log_scales=scales,
            log_lambda=state.log_lambda,
            floor=self.law.least_precision,
            uniform=rng.random((min(len(chosen) * (len(chosen) - 1), MOST_PAIRS), PAIR_UNIFORMS)),
        )
        held = state.held.copy()
        held[moving] = atoms[chosen]
        log_scales = state.log_scales.copy()
        log_scales[moving] = scales
        return regression.with_state(self.index, self._state(state.log_lambda, held, log_scales))

    def _products(self, atoms: Array, regression: Collapsed) -> Array:
        """The cross-products of these atoms and the outcome, outside the regression's columns."""
        working = regression.working
        rows = working.stacked(*regression.regressors)
        candidates = np.zeros((len(rows), len(atoms) + 1), order="F")
        candidates[: len(working.weights), :-1] = (self.atoms[atoms] * np.sqrt(working.weights)).T
        candidates[:, -1] = rows[:, -1] / working.sigma
        _, outside = Splitter(rows[:, :-1])(candidates)
        return outside.T @ outside


def _horseshoe(log_scales: Array, log_lambda: float) -> float:
    """The log prior of the bumps' scales, given λ."""
    return float(-np.log(np.cosh((log_scales + log_lambda) / 2)).sum())
