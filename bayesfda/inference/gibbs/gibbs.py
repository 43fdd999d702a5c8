"""A Gibbs sampler for models with a sparse term, whose choice of atoms NUTS cannot move.

Latent variables make every family's likelihood Gaussian, up to a remainder that a Metropolis step accounts for. So
does the user's prior on the intercept. Unlike NUTS, it also moves between rungs.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from os import cpu_count

import numpy as np
from threadpoolctl import threadpool_limits

from bayesfda.arrays import Array
from bayesfda.inference.chains.convergence import Convergence
from bayesfda.inference.chains.trace import Monitor, Run, Trace
from bayesfda.inference.gibbs.blocks import Bumps, Gaussian, sliced
from bayesfda.inference.hierarchy.hierarchy import Problem
from bayesfda.inference.hierarchy.laws import SparseLaw
from bayesfda.inference.laplace.pilot import Pilot
from bayesfda.inference.laplace.working import Working
from bayesfda.inference.posterior import CHAINS
from bayesfda.progress import Progress

WARM_UP = 200
LEAST_LENGTH = 500  # of a chain: fewer draws could not be checked, so a shorter one is thinned from this many
BATCH = 40  # sweeps between two looks at the progress bar and Ctrl-C
DOUBLINGS = 2
LIMITS = 1.05, 100  # on R-hat and ESS: ω at a point jumps as neighbouring atoms trade places, so it mixes slowly


def sample(problem: Problem, length: int, monitor: Monitor, rng: np.random.Generator) -> Run:
    pilot = Pilot.of(problem)
    blocks = [
        Bumps(problem, index, law) if isinstance(law, SparseLaw) else Gaussian(problem, index, pilot.ladders[index])
        for index, law in enumerate(problem.hierarchy.laws)
    ]
    chains = [Chain(problem, pilot, blocks, stream) for stream in rng.spawn(CHAINS)]
    span = -(-max(length, LEAST_LENGTH) // (2 * BATCH)) * 2 * BATCH  # so that every stage is whole batches
    with ThreadPoolExecutor(min(CHAINS, cpu_count() or 1)) as pool, threadpool_limits(1, "blas"):

        def extended(count: int, thinning: int) -> Trace:
            batches = []
            with Progress("Sampling", count * thinning // BATCH) as progress:
                for _ in range(count * thinning // BATCH):
                    batches.append(Trace.joined(list(pool.map(lambda chain: chain.run(thinning), chains)), axis=0))
                    progress.advance()
            return Trace.joined(batches)

        extended(WARM_UP, 1)
        trace = extended(span, 1)
        for doubling in range(DOUBLINGS + 1):
            convergence = Convergence.of(monitor(trace), 0, *LIMITS)
            if convergence.passed or doubling == DOUBLINGS:
                break
            # The first half becomes warm-up, and the chains go on until what is left is twice as long as before.
            trace = Trace.joined(
                [trace.take(np.arange(span // 2 + 1, span, 2)), extended(span * 3 // 4, 2 << doubling)]
            )
    predictors = trace.flat("predictor")
    edf = trace.flat("weights").mean(axis=0) @ predictors.var(axis=0) / np.mean(trace["sigma"] ** 2)
    return Run(trace.take(trace.spaced(length)), (), convergence, float(edf), "a collapsed Gibbs sampler")


class Chain:
    def __init__(self, problem: Problem, pilot: Pilot, blocks: list, rng: np.random.Generator) -> None:
        self.problem, self.blocks, self.rng, self.anchor = problem, blocks, rng, pilot.working.anchor
        self.states = [block.start(rng) for block in blocks]
        self.parameters, self.predictor = pilot.parameters, pilot.predictor
        self.flat, self.weights, self.started = np.zeros(problem.flat.shape[1]), problem.sample.shared_weights, False

    @property
    def sigma(self) -> float:
        return self.parameters["sigma"]

    def run(self, thinning: int) -> Trace:
        records, states = [], []
        for sweep in range(1, BATCH + 1):
            self._sweep()
            if sweep % thinning == 0:
                records.append((self.flat, self.sigma, dict(self.parameters), self.predictor, self.weights))
                states.append(list(self.states))
        flat, sigma, parameters, predictor, weights = map(np.array, zip(*records, strict=True))
        hierarchy = self.problem.hierarchy
        theta, penalty = flat @ hierarchy.flat.T, flat**2 @ hierarchy.flat_precision
        for index, block in enumerate(self.blocks):
            own = [each[index] for each in states]
            theta += block.theta(own, sigma, self.rng)
            if hierarchy.log_lambdas[index][0].fixed:
                penalty += [state.precision @ state.coefficients**2 for state in own] / sigma**2
        arrays = {
            "theta": theta,
            "log_lambdas": np.array([[state.log_lambda for state in each] for each in states]),
            "rungs": np.array([[state.rung for state in each] for each in states]),
            **{name: np.array([each[name] for each in parameters]) for name in self.parameters},
            "intercept": flat[:, 0],
            "penalty": penalty,
            "predictor": predictor,
            "weights": weights,
        }
        return Trace({name: values[None] for name, values in arrays.items()})

    def _sweep(self) -> None:
        problem, sample, rng = self.problem, self.problem.sample, self.rng
        outcome, self.weights = problem.family.augment(sample.outcomes, self.predictor, self.parameters, rng)
        working = Working(outcome, self.weights, self.sigma, self.anchor)
        for index, block in enumerate(self.blocks):
            others = sample.offset + sum(state.fitted for j, state in enumerate(self.states) if j != index)
            flat, state = block.propose(self.states[index], replace(working, outcome=outcome - others), rng)
            predictor = others + problem.flat @ flat + state.fitted
            current = self._remainder(self.flat, self.predictor) if self.started else -np.inf
            if current == -np.inf or -rng.exponential() < self._remainder(flat, predictor) - current:
                self.flat, self.predictor, self.states[index] = flat, predictor, state
            self.states[index] = block.settled(self.states[index], rng)
        self.started = True
        self._move_parameters()

    def _remainder(self, flat: Array, predictor: Array) -> float:
        sample, prior = self.problem.sample, self.problem.hierarchy.parameters["intercept"]
        remainder = self.problem.family.remainder(sample.outcomes, predictor, self.parameters)
        return remainder + prior(flat[0]) + self.anchor.precision * (flat[0] - self.anchor.mean) ** 2 / 2

    def _move_parameters(self) -> None:
        """σ and the shape, with the latent variables integrated out."""
        problem, priors = self.problem, self.problem.hierarchy.parameters
        count = sum(len(state.precision) for state in self.states)
        squares = sum(state.precision @ state.coefficients**2 for state in self.states)

        def log_density(name: str, value: float) -> float:
            of_coefficients = -count * value - squares * np.exp(-2 * value) / 2 if name == "sigma" else 0.0
            log_likelihood = problem.log_likelihood(self.predictor, self.parameters | {name: np.exp(value)})
            return priors[name](value) + of_coefficients + log_likelihood

        for name in problem.family.parameter_names:
            width = 6 / np.sqrt(problem.sample.n_observations) if name == "sigma" else 3
            start = np.log(self.parameters[name])
            self.parameters[name] = np.exp(sliced(partial(log_density, name), start, width, self.rng))
