"""Several penalties: the joint mode by coordinate search, and the posterior by importance sampling."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, pairwise
from typing import Self

import numpy as np

from bayesfda.arrays import Array, normalized
from bayesfda.inference.exact.conditional import Dense
from bayesfda.inference.exact.parts import Parts
from bayesfda.inference.form.canonical import Block, Canonical
from bayesfda.inference.form.mixed_form import MixedForm, Penalty
from bayesfda.inference.form.scans import LEAST_OBSERVED

MOST_SWEEPS = 12  # Gibbs sweeps that find where each penalty's posterior lies
AVERAGED_SWEEPS = 8  # the last of those
SETTLED = 0.85  # the mass that two sweeps' conditional posteriors share, if the penalties hardly depend on each other
LEEWAY = 1.5  # how far a rung's log λ may fall from one sweep to the next
EXTREMES = 0.5  # the share of the proposal, over all the penalties, that does not trust the Gibbs run
TEMPERING = 0.8  # flattens the proposal, which must have the heavier tails
WANTED_SIZE = 150  # effective number of importance samples
EVEN = 0.85  # of their number: where the weights are this even, it gains nothing to draw twice as many and thin them
MOST_DRAWN = 16  # times the number that are kept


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
            step = min(0.25, np.sqrt(2 / canonical.size))
            lattice = canonical.wide_lattice(step)
            log_prior = canonical.log_prior(lattice) + np.log(rung.weight * step)
            columns.append((np.full(len(lattice), index), lattice, log_prior))
        return cls(*map(np.concatenate, zip(*columns, strict=True)))

    @cached_property
    def by_rung(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise([0, *np.cumsum(np.bincount(self.rungs)).tolist()])]

    def log_evidence(self, canonicals: Sequence[Canonical]) -> Array:
        pairs = zip(canonicals, self.by_rung, strict=True)
        return np.concatenate([canonical.log_evidence(self.log_lambda[rung]) for canonical, rung in pairs])

    def tempered(self, log_evidence: Array) -> Array:
        return normalized(self.log_prior + TEMPERING * log_evidence)

    def best(self, log_posterior: Array) -> int:
        """The most probable rung's most probable λ."""
        mass = normalized(log_posterior)
        return int(np.argmax(mass * (self.rungs == np.bincount(self.rungs, mass).argmax())))

    def peaks(self, log_posterior: Array) -> Array:
        """Each rung's most probable log λ."""
        return np.array([self.log_lambda[rung][log_posterior[rung].argmax()] for rung in self.by_rung])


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

    def mode(self) -> Array:
        """Each penalty in turn takes its best choice."""
        state = np.array([len(choices.rungs) - 1 for choices in self.choices])  # every term shrunk away
        for _ in range(2):
            for index, choices in enumerate(self.choices):
                state[index] = choices.best(choices.log_prior + self.log_evidence(self.form, state, index))
        return state

    def log_evidence(self, form: MixedForm, state: Array, index: int) -> Array:
        """Of one penalty's choices, given the others'."""
        point = self.parts(state[None], np.ones(1))
        return self.choices[index].log_evidence(conditional_canonicals(form, point, index))

    def proposals(self) -> list[Array]:
        """For each penalty, its tempered conditional posterior averaged along a short, seeded Gibbs run.

        Where two terms can explain the same thing, the run may leave it all to one. So a little of each proposal is
        for the extremes: that its term explains all it can, and that the others do.
        """
        alone = [self._log_evidence_alone(index) for index in range(len(self.choices))]
        greedy = np.array([each.best(each.log_prior + own) for each, own in zip(self.choices, alone, strict=True)])
        crowded = [self.log_evidence(self.form, greedy, index) for index in range(len(greedy))]
        sweeps = self._sweeps(greedy, crowded)
        run = deque([next(sweeps)], AVERAGED_SWEEPS)
        for sweep in islice(sweeps, MOST_SWEEPS):
            run.append(sweep)
            if all(np.minimum(now, before).sum() > SETTLED for now, before in zip(sweep, run[-2], strict=True)):
                break
        share = EXTREMES / len(self.choices)
        proposals = []
        for index, choices in enumerate(self.choices):
            typical = np.mean([sweep[index] for sweep in run], axis=0)
            extreme = (choices.tempered(alone[index]) + choices.tempered(crowded[index])) / 2
            proposals.append((1 - share) * typical + share * extreme)
        return proposals

    def _sweeps(self, state: Array, guides: Sequence[Array]) -> Iterator[list[Array]]:
        """Each sweep's tempered conditional posteriors.

        It leaves out the directions that a rung's λ shrinks to nothing, which are most. That can blur a proposal, but
        not its weights. The `guides` are log evidences that saw every direction, and any signal that other terms hid.
        """
        rng = np.random.default_rng(0)
        penalties = [self._trimmed(index, guide) for index, guide in enumerate(guides)]
        while True:
            tempered = []
            for index, choices in enumerate(self.choices):
                log_evidence = self.log_evidence(replace(self.form, penalties=tuple(penalties)), state, index)
                tempered.append(choices.tempered(log_evidence))
                state[index] = _inverse_cdf(normalized(choices.log_prior + log_evidence), rng.random())
                penalties[index] = self._trimmed(index, log_evidence)
            yield tempered

    def _log_evidence_alone(self, index: int) -> Array:
        """Of one penalty's choices, were there no others."""
        return self.choices[index].log_evidence([block.canonical for block in self.form.penalties[index].blocks])

    def _trimmed(self, index: int, log_evidence: Array) -> Penalty:
        """A penalty with only the directions that count near each rung's most probable λ."""
        penalty = self.form.penalties[index]
        choices = self.choices[index]
        pairs = zip(penalty.blocks, choices.peaks(choices.log_prior + log_evidence) - LEEWAY, strict=True)
        return replace(penalty, blocks=[block.leading(block.canonical.n_felt(value)) for block, value in pairs])


def integrate(form: MixedForm, given: Mapping[int, float]) -> Parts:
    """Quasi-random proposals, weighted by the exact evidence and thinned. The result is deterministic."""
    from scipy.stats import qmc

    search = Search(form, given)
    proposals = search.proposals()
    size = sum(max(len(block.canonical.singular) for block in penalty.blocks) for penalty in form.penalties)
    n_kept = 1024 if size <= 60 else 256 if size <= 600 else 128
    sequence = qmc.Sobol(len(proposals), rng=0)
    states = np.empty((0, len(proposals)), dtype=int)
    log_weights = np.empty(0)
    while len(states) < MOST_DRAWN * n_kept:
        uniform = sequence.random(len(states) or n_kept)  # doubling keeps a Sobol sequence balanced
        drawn = np.column_stack([_inverse_cdf(proposal, u) for proposal, u in zip(proposals, uniform.T, strict=True)])
        distinct, places = np.unique(drawn, axis=0, return_inverse=True)
        log_weight = np.concatenate(
            [part.log_evidence for _, part in search.parts(distinct, np.ones(len(distinct))).solved(form)]
        )
        for choices, proposal, state in zip(search.choices, proposals, distinct.T, strict=True):
            log_weight += choices.log_prior[state] - np.log(proposal[state])
        states = np.vstack([states, drawn])
        log_weights = np.concatenate([log_weights, log_weight[places]])
        effective_size = 1 / np.sum(normalized(log_weights) ** 2)
        if effective_size >= WANTED_SIZE and (len(states) > n_kept or effective_size >= EVEN * n_kept):
            break
    states, places = np.unique(states, axis=0, return_inverse=True)
    weights = np.bincount(places, normalized(log_weights))
    return search.parts(states, weights, effective_size).thinned(n_kept)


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


def _inverse_cdf(weights: Array, uniform: Array | float) -> Array:
    cumulative = np.cumsum(weights)
    return np.searchsorted(cumulative, uniform * cumulative[-1])
