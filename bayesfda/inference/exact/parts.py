"""The parts of a posterior mixture, and the conditional posterior that solves each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bayesfda.arrays import Array
from bayesfda.inference.exact.conditional import Dense, Diagonal, conditional_of
from bayesfda.inference.exact.eliminated import Eliminated
from bayesfda.inference.form.mixed_form import MixedForm
from bayesfda.inference.form.whitened import Whitened

type Conditional = Diagonal | Dense | Eliminated


@dataclass(frozen=True)
class Parts:
    """The parts of a posterior mixture: a rung and a λ for each penalty, and a weight. They are sorted by rung."""

    rungs: Array  # (parts, penalties)
    log_lambdas: Array  # (parts, penalties)
    weights: Array
    effective_size: float = np.inf  # finite where the parts are an importance sample

    @classmethod
    def single(cls, rungs: Sequence[int] | Array, log_lambdas: Sequence[float] | Array) -> "Parts":
        return cls(np.array([rungs], dtype=int), np.array([log_lambdas], dtype=float), np.ones(1))

    def __len__(self) -> int:
        return len(self.weights)

    def take(self, chosen: Array) -> "Parts":
        weights = self.weights[chosen]
        return Parts(self.rungs[chosen], self.log_lambdas[chosen], weights / weights.sum(), self.effective_size)

    def batches(self) -> Iterator[slice]:
        """Runs of parts that can be solved at once."""
        several = self.rungs.shape[1] > 1
        starts = range(1, len(self)) if several else (np.flatnonzero(np.diff(self.rungs, axis=0)) + 1).tolist()
        return map(slice, [0, *starts], [*starts, len(self)])

    def main(self, negligible: float) -> "Parts":
        """Without the lightest, whose total weight is `negligible`."""
        weights = np.sort(self.weights)
        return self.take(self.weights >= weights[np.searchsorted(np.cumsum(weights), negligible)])

    def thinned(self, count: int, phase: float = 0.5) -> "Parts":
        """At most `count` of them, by systematic sampling."""
        if len(self) <= count:
            return self
        cumulative = np.cumsum(self.weights)
        drawn = np.searchsorted(cumulative, (np.arange(count) + phase) / count * cumulative[-1])
        chosen, counts = np.unique(drawn, return_counts=True)
        return Parts(self.rungs[chosen], self.log_lambdas[chosen], counts / count, self.effective_size)

    def with_levels(self, log_lambdas: Array) -> "Parts":
        """With an eliminated group's penalties, at these log λs."""
        added = np.tile(log_lambdas, (len(self), 1))
        rungs = np.hstack([self.rungs, np.zeros(added.shape, dtype=int)])
        return Parts(rungs, np.hstack([self.log_lambdas, added]), self.weights, self.effective_size)

    def nodes(self, form: MixedForm) -> Iterator["Node"]:
        """Runs of parts that share the λs of an eliminated group."""
        count = form.n_dense
        starts = (np.flatnonzero(np.diff(self.log_lambdas[:, count:], axis=0).any(axis=1)) + 1).tolist()
        for run in map(slice, [0, *starts], [*starts, len(self)]):
            weights = self.weights[run]
            others = Parts(self.rungs[run, :count], self.log_lambdas[run, :count], weights / weights.sum())
            yield Node(run, float(weights.sum()), Whitened.kept(form, self.log_lambdas[run.start, count:]), others)

    def solve(self, form: MixedForm, batch: slice = slice(0, 1)) -> Any:
        """The `Conditional` that suits the form."""
        if form.levels:
            (node,) = self.take(np.arange(len(self))[batch]).nodes(form)
            return Eliminated(node.whitened, node.parts.solve(node.whitened.form, slice(0, len(node.parts))))
        return conditional_of(form, self.rungs[batch.start].tolist(), self.log_lambdas[batch])

    def solved(self, form: MixedForm) -> Iterator[tuple[slice, Any]]:
        batches = self._batches_by_node(form) if form.levels else self.batches()
        return ((batch, self.solve(form, batch)) for batch in batches)

    def _batches_by_node(self, form: MixedForm) -> Iterator[slice]:
        for node in self.nodes(form):
            for batch in node.parts.batches():
                yield slice(node.run.start + batch.start, node.run.start + batch.stop)


class Node(NamedTuple):
    """The parts of a posterior at one value of an eliminated group's λs."""

    run: slice
    weight: float
    whitened: Whitened
    parts: Parts  # of the other penalties
