"""The penalized maximum of a count's or a class's likelihood, and the λ that maximizes its Laplace evidence.

With coefficients c at the mode, their prior precisions P, and H = XᵀWX + P:

    log evidence(λ) = log p(y | c) − ½ cᵀPc + ½ log det P − ½ log det H
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bayesfda.arrays import Array, squared_norms
from bayesfda.families.likelihood import Parameters
from bayesfda.inference.form.canonical import MARGIN
from bayesfda.inference.hierarchy.hierarchy import Problem
from bayesfda.inference.laplace.pilot import LONGEST_STEP
from bayesfda.inference.laplace.working import Anchor, Working
from bayesfda.linalg import upper_inverse

MOST_STEPS = 50
SETTLED = 1e-7  # change in η
BOUND = 0.01  # of the precision that bounds effects: enough to give separated classes a mode, and to change no other
RANGE = 60.0  # of log λ below its upper limit

type Choices = Mapping[int, tuple[int, float]]  # a rung and a log λ for each penalty


@dataclass(frozen=True)
class Mode:
    problem: Problem
    choices: Choices
    parameters: Parameters
    predictor: Array
    coefficients: Array
    root: Array  # of H

    @classmethod
    def find(cls, problem: Problem, choices: Choices, parameters: Parameters, predictor: Array) -> Self:
        """By reweighted least squares, from a guess at η."""
        sample = problem.sample
        columns, precision = problem.columns(choices, BOUND)
        for _ in range(MOST_STEPS):
            outcome, factor = problem.family.working(sample.outcomes, predictor, parameters)
            working = Working(outcome - sample.offset, sample.shared_weights * factor, 1.0, Anchor())
            solved = working.solve(columns, precision)
            coefficients = solved.coefficients()
            step = columns @ coefficients + sample.offset - predictor
            predictor = predictor + step.clip(-LONGEST_STEP, LONGEST_STEP)
            if np.abs(step).max() < SETTLED:
                break
        return cls(problem, choices, parameters, predictor, coefficients, solved.root)

    def at(self, log_lambdas: Mapping[int, float]) -> Self:
        """The mode with these penalties' log λ changed."""
        choices = {j: (rung, log_lambdas.get(j, value)) for j, (rung, value) in self.choices.items()}
        return self.find(self.problem, choices, self.parameters, self.predictor)

    def most_evident(self, free: Sequence[int]) -> Self:
        """Laplace REML over the `free` penalties."""
        if not free:
            return self
        from scipy.optimize import minimize

        latest = self

        def loss(values: Array) -> tuple[float, Array]:
            nonlocal latest
            latest = latest.at(dict(zip(free, values, strict=True)))
            return start - latest.log_evidence, -latest.slopes()[free]

        start, tops = self.log_evidence, [self._upper_limit(index) for index in free]
        bounds = [(top - RANGE, top) for top in tops]
        first = np.clip([self.choices[index][1] for index in free], *np.transpose(bounds))
        options = {"ftol": 1e-9, "gtol": 1e-5, "maxfun": 40}
        found = minimize(loss, first, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
        return latest.at(dict(zip(free, found.x.tolist(), strict=True)))

    @property
    def log_evidence(self) -> float:
        precision = self.problem.columns(self.choices, BOUND)[1]
        prior = np.log(precision[self._owners >= 0]).sum() - precision @ self.coefficients**2
        log_likelihood = self.problem.log_likelihood(self.predictor, self.parameters)
        return float(log_likelihood + prior / 2 - np.log(np.abs(self.root.diagonal())).sum())

    def slopes(self) -> Array:
        """Of the log evidence along each log λ. The mode moves with λ, and the weights W move with it."""
        columns, precision = self.problem.columns(self.choices, BOUND)
        inverse = upper_inverse(self.root)
        by_predictor = squared_norms(columns @ inverse) * self._weight_slopes()
        by_coefficient = inverse @ (by_predictor @ columns @ inverse) * self.coefficients
        owners, own = self._owners, self._owners >= 0
        by_precision = 1 / precision[own] - (self.coefficients**2 + squared_norms(inverse) - by_coefficient)[own]
        strengths = np.exp([value for _, value in self.choices.values()])
        return strengths * np.bincount(owners[own], by_precision) / 2

    @property
    def _owners(self) -> Array:
        return self.problem.owners([rung for rung, _ in self.choices.values()])

    def _weights(self, shift: float = 0.0) -> Array:
        sample = self.problem.sample
        factor = self.problem.family.working(sample.outcomes, self.predictor + shift, self.parameters).factor
        return sample.shared_weights * factor

    def _weight_slopes(self, step: float = 1e-4) -> Array:
        return (self._weights(step) - self._weights(-step)) / (2 * step)

    def _upper_limit(self, index: int) -> float:
        scores = self.problem.scores(index, self.choices[index][0])
        return float(np.log(np.max(self._weights() @ scores**2)) + MARGIN)
