"""Several penalties: the choices that each has, and their joint mode by coordinate search."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from bayesfda.arrays import Array, normalized
from bayesfda.inference.exact.conditional import Dense
from bayesfda.inference.exact.parts import Parts
from bayesfda.inference.form.canonical import EXACT_FIT, MARGIN, Block, Canonical
from bayesfda.inference.form.mixed_form import MixedForm, Penalty
from bayesfda.inference.form.scans import LEAST_OBSERVED

DEEPEST = MARGIN - np.log(EXACT_FIT)  # the range of log λ that noise-free data need
FALLS = np.array([0, 0.5, 1, 2, 4, 8, 16])  # of every log λ at once
MOST_CLIMBS = 20
MOST_SWEEPS = 6
LEVEL = 1.0  # a gain in the log posterior that ends a climb
FAR_BETTER = 6.0  # in log evidence


class Sweep(NamedTuple):
    state: Array  # where it ended
    log_evidences: list[Array]  # of each penalty's choices, given the others'
    gain: float  # in log evidence


@dataclass(frozen=True)
class Choices:
    """Every (rung, λ) that one penalty may take, on a lattice of log λ, with its log prior mass."""

    rungs: Array
    log_lambda: Array
    log_prior: Array

    @classmethod
    def of(cls, penalty: Penalty, given: float | None) -> Self:
        if given is not None:
            return cls(np.zeros(1, dtype=int), np.array([given]), np.zeros(1))
        columns = []
        for index, (rung, block) in enumerate(zip(penalty.prior.rungs, penalty.blocks, strict=True)):
            canonical = block.canonical
            step = min(0.25, 1.5 * np.sqrt(2 / canonical.size))  # the posterior SD is at least √(2/size)
            lattice = canonical.wide_lattice(step, DEEPEST)
            log_prior = canonical.log_prior(lattice) + np.log(rung.weight * step)
            columns.append((np.full(len(lattice), index), lattice, log_prior))
        return cls(*map(np.concatenate, zip(*columns, strict=True)))

    @cached_property
    def by_rung(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise([0, *np.cumsum(np.bincount(self.rungs)).tolist()])]

    def log_evidence(self, canonicals: Sequence[Canonical]) -> Array:
        pairs = zip(canonicals, self.by_rung, strict=True)
        return np.concatenate([canonical.log_evidence(self.log_lambda[rung]) for canonical, rung in pairs])

    def best(self, log_evidence: Array) -> int:
        """The most probable rung's most probable λ."""
        mass = normalized(self.log_prior + log_evidence)
        return int(np.argmax(mass * (self.rungs == np.bincount(self.rungs, mass).argmax())))

    def best_on(self, rung: int, canonical: Canonical) -> int:
        own = self.by_rung[rung]
        return own.start + int(np.argmax(self.log_prior[own] + canonical.log_evidence(self.log_lambda[own])))

    def below(self, choice: int, falls: Array) -> Array:
        """The choices on the same rung whose log λ is lower by these amounts, or as low as can be."""
        own = self.by_rung[self.rungs[choice]]
        return own.start + np.searchsorted(self.log_lambda[own], self.log_lambda[choice] - falls)


class Search:
    """A state is one index into each penalty's choices."""

    def __init__(self, form: MixedForm, given: Mapping[int, float]) -> None:
        self.form = form
        self.choices = [Choices.of(penalty, given.get(index)) for index, penalty in enumerate(form.penalties)]

    def parts(self, states: Array, weights: Array, effective_size: float = np.inf) -> Parts:
        pairs = list(zip(self.choices, states.T, strict=True))
        rungs = np.column_stack([choices.rungs[state] for choices, state in pairs])
        return Parts(
            rungs, np.column_stack([choices.log_lambda[state] for choices, state in pairs]), weights, effective_size
        )

    def point(self, state: Array) -> Parts:
        return self.parts(state[None], np.ones(1))

    def mode(self) -> Array:
        """From a start where every term is shrunk away."""
        state = np.array([len(choices.rungs) - 1 for choices in self.choices])
        return self.sweep(self.sweep(state).state).state

    def log_posterior(self, states: Array) -> Array:
        """Up to a constant."""
        distinct, places = np.unique(states, axis=0, return_inverse=True)
        solved = self.parts(distinct, np.ones(len(distinct))).solved(self.form)
        log_posterior = np.concatenate([part.log_evidence for _, part in solved])
        for choices, state in zip(self.choices, distinct.T, strict=True):
            log_posterior += choices.log_prior[state]
        return log_posterior[places]

    def log_evidence(self, state: Array, index: int) -> Array:
        """Of one penalty's choices, given the others'."""
        return self.choices[index].log_evidence(conditional_canonicals(self.form, self.point(state), index))

    def log_evidence_alone(self, index: int) -> Array:
        """The same, were there no others."""
        return self.choices[index].log_evidence([block.canonical for block in self.form.penalties[index].blocks])

    def sweep(self, start: Array) -> Sweep:
        """Each penalty in turn takes its best choice."""
        state = start.copy()
        log_evidences = []
        gain = 0.0
        for index, choices in enumerate(self.choices):
            log_evidence = self.log_evidence(state, index)
            state[index] = choices.best(log_evidence)
            gain += log_evidence[state[index]] - log_evidence[start[index]]
            log_evidences.append(log_evidence)
        return Sweep(state, log_evidences, gain)

    def climbed(self, start: Array) -> Array:
        """The best λs on the same rungs, which costs one decomposition a step.

        With little noise, each λ = σ²/τ² can fall only as far as the others already have. So they also fall together.
        """
        state = start.copy()
        height = -np.inf
        for _ in range(MOST_CLIMBS):
            for index, choices in enumerate(self.choices):
                rung = choices.rungs[state[index]]
                (canonical,) = conditional_canonicals(self.form, self.point(state), index, slice(rung, rung + 1))
                state[index] = choices.best_on(rung, canonical)
            fallen = np.column_stack([each.below(at, FALLS) for each, at in zip(self.choices, state, strict=True)])
            heights = self.log_posterior(fallen)
            state = fallen[heights.argmax()]
            if heights.max() < height + LEVEL:
                break
            height = heights.max()
        return state

    def summit(self, state: Array) -> Sweep:
        """A sweep that finds no far better rung."""
        for _ in range(MOST_SWEEPS):
            sweep = self.sweep(self.climbed(state))
            state = sweep.state
            if sweep.gain < FAR_BETTER:
                break
        return sweep


def conditional_canonicals(form: MixedForm, point: Parts, index: int, rungs: slice = slice(None)) -> list[Canonical]:
    """The canonical forms of one penalty's rungs once the other penalties, at `point`, count as noise.

    A penalty with S = UD adds SSᵀ/λ to the noise, which I − U(1 − √s)Uᵀ whitens. They are taken largest first.
    """
    steps: list[tuple[Array, Array]] = []

    def whitened(columns: Array) -> Array:
        for left, removed in steps:
            columns = columns - left @ (removed * (left.T @ columns))
        return columns

    blocks = form.blocks(point.rungs[0])
    for other in sorted(set(range(len(blocks))) - {index}, key=lambda j: -blocks[j].left.shape[1]):
        left = blocks[other].left
        singular = blocks[other].canonical.singular
        if steps:
            left, singular, _ = np.linalg.svd(whitened(left * singular), full_matrices=False)
        steps.append((left, 1 - (1 + singular[:, None] ** 2 * np.exp(-point.log_lambdas[0, other])) ** -0.5))
    outcome = whitened(form.outcome[:, None])[:, 0]
    canonicals = []
    for block in form.penalties[index].blocks[rungs]:
        own = block.canonical
        decompose = Block.by_svd if own.scatter else Block.quickly  # squaring would lose the scans' faint directions
        given = decompose(whitened(block.left * own.singular), outcome, form.dof)
        canonical = replace(given.canonical, scatter=own.scatter, known_scale=form.known_scale)
        if own.observed is not None:  # W's part of each new direction, leaving out the products between the old ones
            from_scans = (own.singular**2 * (1 - own.observed)) @ given.right**2
            canonical = replace(canonical, observed=np.clip(1 - from_scans / canonical.singular**2, LEAST_OBSERVED, 1))
        canonicals.append(canonical)
    return canonicals


def polish_reml(form: MixedForm, point: Parts, bounds: list[tuple[float, float]]) -> Parts:
    """Climb the evidence from `point`: ∂/∂log λ_j = ½ Σ_k (1 − λ_j H⁻¹_kk − m λ_j v_k²/R) over the term's own k."""
    from scipy.optimize import minimize

    def loss(log_lambdas: Array) -> tuple[float, Array]:
        at = Dense(form, point.rungs[0], log_lambdas[None])
        noise_precision = 1.0 if form.known_scale else form.dof / at.residual[0]
        slopes = 1 - at.shrinkage - noise_precision * at.strengths * at.means[0] ** 2
        by_scatter = [each.slope(value) if each else 0.0 for each, value in zip(scatters, log_lambdas, strict=True)]
        return start - at.log_evidence[0], -np.bincount(at.owner, slopes) / 2 - by_scatter

    scatters = [block.canonical.scatter for block in form.blocks(point.rungs[0])]
    start = point.solve(form).log_evidence[0]
    options = {"ftol": 1e-13, "gtol": 1e-7}
    found = minimize(loss, point.log_lambdas[0], jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return Parts.single(point.rungs[0], found.x)
