"""The penalized maximum of a count's or a class's likelihood, and the λ that maximizes its Laplace evidence.

With coefficients c at the mode, their prior precisions P, and H = XᵀWX + P:

    log evidence(λ) = log p(y | c) − ½ cᵀPc + ½ log det P − ½ log det H
"""

from typing import NamedTuple

import numpy as np

from bayesfda.arrays import Array, squared_norms
from bayesfda.families.likelihood import Parameters
from bayesfda.inference.form.canonical import MARGIN
from bayesfda.inference.hierarchy.hierarchy import Choice, Choices
from bayesfda.inference.hierarchy.problem import Problem
from bayesfda.inference.laplace.pilot import LONGEST_STEP, Guess
from bayesfda.inference.laplace.working import Working, row_variances
from bayesfda.linalg import compress, upper_inverse
from bayesfda.messages import warn

MOST_STEPS = 200
SETTLED = 1e-3  # step in η or log λ; Newton's method leaves an error far below its last step
NEAR = 0.5  # step in η, below which the evidence's slopes can be trusted
FLAT = 1e-5  # slope of the evidence, where it levels off as λ grows without end
LONGEST_MOVE = 2.0  # of log λ
BOUND = 0.01  # of the precision that bounds effects: enough to give separated classes a mode, and to change no other
RANGE = 60.0  # of log λ below its upper limit


class Derivatives(NamedTuple):
    """Along each free log λ."""

    slopes: Array  # of the log evidence
    curvature: Array  # of its negative, as if the weights W stood still
    drift: Array  # of the coefficients

    def newton_move(self, moving: Array) -> Array:
        """Uphill even where the evidence is convex."""
        values, vectors = np.linalg.eigh(self.curvature[np.ix_(moving, moving)])
        move = np.zeros(len(moving))
        move[moving] = vectors @ (self.slopes[moving] @ vectors / np.maximum(np.abs(values), FLAT**2))
        return move


def most_evident(problem: Problem, guess: Guess) -> Guess:
    """Laplace REML, from a guess. Each step of reweighted least squares is followed by one of every free log λ."""
    choices, parameters, predictor = guess
    regression = Regression(problem, choices, parameters)
    free = regression.free
    log_lambdas = np.array([choices[index].log_lambda for index in free])
    highest = regression.upper_limits(predictor)
    lowest = highest - RANGE
    log_lambdas = log_lambdas.clip(lowest, highest)
    reach = np.full(len(free), LONGEST_MOVE)
    last_move = np.zeros(len(free))
    for _ in range(MOST_STEPS):
        at = regression.solved(log_lambdas, predictor)
        step = regression.columns @ at.coefficients + problem.sample.offset - predictor
        predictor = predictor + step.clip(-LONGEST_STEP, LONGEST_STEP)
        distance = np.abs(step).max()
        if free and distance < NEAR:
            derivatives = regression.derivatives(at, predictor)
            room = np.where(derivatives.slopes > 0, highest - log_lambdas, log_lambdas - lowest)
            move = derivatives.newton_move(moving=(np.abs(derivatives.slopes) > FLAT) & (room > 0))
            reach[(move * last_move < 0) & (np.abs(move) > np.abs(last_move) / 2)] /= 2  # it is going to and fro
            move /= max(1, np.max(np.abs(move) / reach))
            last_move = (log_lambdas + move).clip(lowest, highest) - log_lambdas
            log_lambdas = log_lambdas + last_move
            predictor += regression.columns @ (derivatives.drift @ last_move)
            distance = max(distance, np.abs(last_move).max())
        if distance < SETTLED:
            break
    if distance > NEAR:
        warn(f"The search for the likelihood's mode did not settle in {MOST_STEPS} steps. Treat the REML fit as rough.")
    chosen = {index: Choice(choices[index].rung, float(value)) for index, value in zip(free, log_lambdas, strict=True)}
    return Guess({**choices, **chosen}, parameters, predictor)


class Step(NamedTuple):
    """Of reweighted least squares."""

    coefficients: Array
    root: Array  # of H
    strengths: Array  # (coefficients, free penalties): the derivative of P along each log λ
    precision: Array


class Regression:
    """The columns of one choice of rungs, and their prior precisions apart from the λs that are free."""

    def __init__(self, problem: Problem, choices: Choices, parameters: Parameters) -> None:
        self.problem = problem
        self.parameters = parameters
        self.free = problem.hierarchy.free
        unpenalized = {index: Choice(choices[index].rung, -np.inf) for index in self.free}
        self.columns, self.floor = problem.columns({**choices, **unpenalized}, BOUND)
        self.membership = problem.owners([choice.rung for choice in choices.values()])[:, None] == self.free

    def solved(self, log_lambdas: Array, predictor: Array) -> Step:
        sample = self.problem.sample
        outcome, factor = self.problem.family.working(sample.outcomes, predictor, self.parameters)
        rows = compress(self.columns, outcome - sample.offset, sample.shared_weights * factor)
        strengths = self.membership * np.exp(log_lambdas)
        precision = self.floor + strengths.sum(axis=1)
        solved = Working.unweighted(rows[:, -1]).solve(rows[:, :-1], precision)
        return Step(solved.coefficients(), solved.root, strengths, precision)

    def derivatives(self, at: Step, predictor: Array, nudge: float = 1e-4) -> Derivatives:
        """The mode c moves with λ, and the weights W move with it. For the derivative Pⱼ of P along log λⱼ:

        dc/d log λⱼ = −H⁻¹Pⱼc
        slope = ½ [tr P⁻¹Pⱼ − cᵀPⱼc − tr H⁻¹Pⱼ − tr H⁻¹Xᵀ(dW/d log λⱼ)X]
        """
        inverse = upper_inverse(at.root)
        covariance = inverse @ inverse.T
        weight_slopes = (self._weights(predictor + nudge) - self._weights(predictor - nudge)) / (2 * nudge)
        by_coefficient = (row_variances(self.columns, inverse) * weight_slopes) @ self.columns
        pulls = at.strengths * at.coefficients[:, None]
        drift = -covariance @ pulls
        shares = at.strengths / np.maximum(at.precision, 1e-300)[:, None]
        at_still_weights = (shares.sum(axis=0) - (at.coefficients**2 + covariance.diagonal()) @ at.strengths) / 2
        curvature = np.diag(squared_norms(shares.T) / 2 - at_still_weights)
        curvature += pulls.T @ drift - at.strengths.T @ covariance**2 @ at.strengths / 2
        return Derivatives(at_still_weights - by_coefficient @ drift / 2, curvature, drift)

    def upper_limits(self, predictor: Array) -> Array:
        """Of each free log λ: beyond them the term is shrunk away."""
        information = np.einsum("i,ij,ij->j", self._weights(predictor), self.columns, self.columns)
        return np.log(np.max(self.membership * information[:, None], axis=0)) + MARGIN

    def _weights(self, predictor: Array) -> Array:
        sample = self.problem.sample
        return sample.shared_weights * self.problem.family.working(sample.outcomes, predictor, self.parameters).factor
