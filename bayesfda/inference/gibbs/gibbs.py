"""A Gibbs sampler for models with a sparse term, whose choice of atoms NUTS cannot move.

Latent variables make every family's likelihood Gaussian, up to a remainder that a Metropolis step accounts for. So
does the user's prior on the intercept. Unlike NUTS, it also moves between rungs.
"""

from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from os import cpu_count
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from bayesfda.arrays import Array
from bayesfda.inference.chains.convergence import Convergence
from bayesfda.inference.chains.trace import Monitor, Run, Trace
from bayesfda.inference.gibbs.collapsed import Collapsed, Stage, State, accepts
from bayesfda.inference.gibbs.gaussian import GaussianBlock
from bayesfda.inference.gibbs.scales import Block, rescaled
from bayesfda.inference.gibbs.slicing import sliced
from bayesfda.inference.gibbs.sparse import Bumps
from bayesfda.inference.hierarchy.laws import SparseLaw
from bayesfda.inference.hierarchy.problem import Problem
from bayesfda.inference.laplace.pilot import Pilot
from bayesfda.inference.laplace.working import Working
from bayesfda.inference.posterior import CHAINS
from bayesfda.progress import Progress

WARM_UP = 200
LEAST_LENGTH = 500  # of a chain: fewer draws could not be checked, so a shorter one is thinned from this many
BATCH = 40  # sweeps between two looks at the progress bar and Ctrl-C
DOUBLINGS = 3
MOST_R_HAT = 1.05  # ω at a point jumps as neighbouring atoms trade places, so it mixes slowly
LEAST_ESS = 100


def sample(problem: Problem, length: int, monitor: Monitor, rng: np.random.Generator) -> Run:
    pilot = Pilot.of(problem)
    blocks = [
        Bumps(problem, index, law)
        if isinstance(law, SparseLaw)
        else GaussianBlock(problem, index, pilot.ladders[index])
        for index, law in enumerate(problem.hierarchy.laws)
    ]
    chains = [Chain(problem, pilot, blocks, stream) for stream in rng.spawn(CHAINS)]
    span = -(-max(length, LEAST_LENGTH) // (2 * BATCH)) * 2 * BATCH  # so that every stage is whole batches
    with ThreadPoolExecutor(min(CHAINS, cpu_count() or 1)) as pool, threadpool_limits(1, "blas"):

        def extended(count: int, stage: Stage, thinning: int = 1) -> Trace:
            batches = []
            with Progress("Sampling", count * thinning // BATCH) as progress:
                for _ in range(count * thinning // BATCH):
                    runs = pool.map(lambda chain: chain.run(thinning, stage), chains)
                    batches.append(Trace.joined(list(runs), axis=0))
                    progress.advance()
            return Trace.joined(batches)

        def checked(trace: Trace) -> Convergence:
            return Convergence.of(monitor(trace), most_r_hat=MOST_R_HAT, least_ess=LEAST_ESS)

        extended(WARM_UP, Stage.WARM_UP)
        trace = extended(span, Stage.QUICK)
        convergence = checked(trace)
        if not convergence.passed:  # the quick sweeps become warm-up
            trace = extended(span, Stage.THOROUGH)
            convergence = checked(trace)
        for doubling in range(1, DOUBLINGS + 1):
            if convergence.passed:
                break
            # The first half becomes warm-up, and the chains go on until what is left is twice as long as before.
            second_half = trace.take(np.arange(span // 2 + 1, span, 2))
            trace = Trace.joined([second_half, extended(span * 3 // 4, Stage.THOROUGH, thinning=2**doubling)])
            convergence = checked(trace)
    predictors = trace.flat("predictor")
    # The trace of the hat matrix is Σ wᵢ Var(ηᵢ)/σ².
    edf = trace.flat("weights").mean(axis=0) @ predictors.var(axis=0) / np.mean(trace["sigma"] ** 2)
    return Run(trace.take(trace.spaced(length)), (), convergence, float(edf), "a collapsed Gibbs sampler")


class _Sweep(NamedTuple):
    """What a chain keeps of one sweep."""

    flat: Array
    states: list[State]
    parameters: dict[str, float]
    predictor: Array
    weights: Array


class Chain:
    def __init__(self, problem: Problem, pilot: Pilot, blocks: Sequence[Block], rng: np.random.Generator) -> None:
        self.problem = problem
        self.blocks = blocks
        self.rng = rng
        self.anchor = pilot.working.anchor
        self.states = [block.start(rng) for block in blocks]
        self.parameters = pilot.parameters
        self.predictor = pilot.predictor
        self.flat = np.zeros(problem.flat.shape[1])
        self.weights = problem.sample.shared_weights
        self.started = False

    @property
    def sigma(self) -> float:
        return self.parameters["sigma"]

    def run(self, thinning: int, stage: Stage = Stage.QUICK) -> Trace:
        kept = []
        for count in range(1, BATCH + 1):
            self._sweep(stage)
            if count % thinning == 0:
                kept.append(_Sweep(self.flat, list(self.states), dict(self.parameters), self.predictor, self.weights))
        return self._trace(kept)

    def _trace(self, sweeps: list[_Sweep]) -> Trace:
        hierarchy = self.problem.hierarchy
        flat = np.array([sweep.flat for sweep in sweeps])
        parameters = {name: np.array([sweep.parameters[name] for sweep in sweeps]) for name in self.parameters}
        coefficients = {"flat": flat}
        penalty = flat**2 @ hierarchy.flat_precision
        for index, block in enumerate(self.blocks):
            states = [sweep.states[index] for sweep in sweeps]
            coefficients |= block.recorded(states)
            penalty += [block.penalty(state) for state in states] / parameters["sigma"] ** 2
        arrays = {
            **parameters,
            **coefficients,
            "log_lambdas": np.array([[state.log_lambda for state in sweep.states] for sweep in sweeps]),
            "rungs": np.array([[state.rung for state in sweep.states] for sweep in sweeps]),
            "penalty": penalty,
            "predictor": np.array([sweep.predictor for sweep in sweeps]),
            "weights": np.array([sweep.weights for sweep in sweeps]),
        }
        return Trace({name: values[None] for name, values in arrays.items()})

    def _sweep(self, stage: Stage) -> None:
        rng = self.rng
        problem = self.problem
        outcome, self.weights = problem.family.augment(problem.sample.outcomes, self.predictor, self.parameters, rng)
        places = range(len(self.blocks))
        for index, block in enumerate(self.blocks):
            # Another term's coefficients would hold the bumps where they are, but to integrate them out is costly.
            others = [j for j in places if j != index] if block.is_sparse and stage is Stage.THOROUGH else []
            self._offer(block.moved(self._collapsed(outcome, [*others, index]), stage, rng))
            self.states[index] = block.settled(self.states[index], rng)
        if stage is Stage.THOROUGH:
            self._offer(rescaled(self._collapsed(outcome, places), self.blocks, rng))
        self.started = True
        self._move_parameters()

    def _collapsed(self, outcome: Array, terms: Sequence[int]) -> Collapsed:
        working = Working(outcome - self._without(terms), self.weights, self.sigma, self.anchor)
        return Collapsed(self.problem, working, {index: self.states[index] for index in terms})

    def _without(self, terms: Collection[int]) -> Array:
        """η, less F's part and those of these terms."""
        others = (state.fitted for index, state in enumerate(self.states) if index not in terms)
        return sum(others, start=self.problem.sample.offset)

    def _offer(self, regression: Collapsed) -> None:
        """Draw its coefficients, and take the whole move unless the likelihood's remainder refuses it."""
        flat, states = regression.drawn(self.rng)
        predictor = self._without(states) + self.problem.flat @ flat + sum(state.fitted for state in states.values())
        current = self._remainder(self.flat, self.predictor) if self.started else -np.inf
        if current == -np.inf or accepts(self._remainder(flat, predictor) - current, self.rng):
            self.flat = flat
            self.predictor = predictor
            self.states = [states.get(index, state) for index, state in enumerate(self.states)]
            self.parameters["sigma"] = regression.working.sigma

    def _remainder(self, flat: Array, predictor: Array) -> float:
        prior = self.problem.hierarchy.parameters["intercept"]
        remainder = self.problem.family.remainder(self.problem.sample.outcomes, predictor, self.parameters)
        return remainder + prior(flat[0]) + self.anchor.precision * (flat[0] - self.anchor.mean) ** 2 / 2

    def _move_parameters(self) -> None:
        """σ and the shape, with the latent variables integrated out."""
        problem = self.problem
        priors = problem.hierarchy.parameters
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
