"""A posterior known through draws: Markov chains, or independent draws from an approximation."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from bayesfda.arrays import Array, Matrix, row_blocks
from bayesfda.families import Family, Ordinal
from bayesfda.families.likelihood import Outcomes
from bayesfda.inference.chains.convergence import Convergence
from bayesfda.inference.chains.deletion import Deletion, most_pareto_k
from bayesfda.inference.chains.empirical import Empirical, Predictive
from bayesfda.inference.chains.factored import Factored, even_normals
from bayesfda.inference.chains.importance import ImportanceCheck
from bayesfda.inference.chains.trace import Run
from bayesfda.inference.exact.classes.probabilities import ClassProbabilities, ClassScores
from bayesfda.inference.hierarchy.hierarchy import Hierarchy
from bayesfda.inference.posterior import Draws, Rows, Scores
from bayesfda.inputs import partitions
from bayesfda.models.sample import Sample

LEAST_DRAWS = 100  # with fewer, the tail of the importance ratios cannot be fitted
MANY_ROWS = 500
FEW_DRAWS = 500


class _Training(NamedTuple):
    sample: Sample
    outcomes: Outcomes  # as the likelihood counted them
    units: Array
    as_new: Rows


def blank_scores(family: Family, n_rows: int) -> Scores:
    return ClassScores.unscored(n_rows, family.n_classes) if isinstance(family, Ordinal) else Scores.blank(n_rows)


@dataclass(frozen=True)
class Sampled:
    hierarchy: Hierarchy
    chains: Draws  # one chain after another. On long curves, their θ is `Factored`
    statistics: dict[str, Array]  # the sampler's own, for each draw
    convergence: Convergence | ImportanceCheck
    edf: float
    method: str
    normals: Array  # standard normal numbers, one for each draw, which any extra variance scales

    @classmethod
    def of(cls, hierarchy: Hierarchy, run: Run, rng: np.random.Generator) -> Self:
        chains = run.trace.as_draws(hierarchy, seed=int(rng.integers(2**31)))
        statistics = {name: run.trace.flat(name) for name in run.statistics}
        normals = even_normals(len(chains.theta), rng)
        return cls(hierarchy, chains, statistics, run.convergence, run.edf, run.method, normals)

    @cached_property
    def mean(self) -> Array:
        return self.chains.theta.mean(axis=0)

    @property
    def noise_sd(self) -> float:
        """√(E σ² · (m − 2)/m), which for a conjugate model is the exact engine's √(R/m)."""
        sigma = self.chains.parameters.get("sigma")
        return np.nan if sigma is None else float(np.sqrt(np.mean(sigma**2) * (1 - 2 / self.hierarchy.form.dof)))

    @property
    def block_width(self) -> int:
        return len(self.chains.theta)

    def linear(self, rows: Matrix, extra_variance: Array | float = 0.0) -> Empirical:
        theta = self.chains.theta
        values = theta.marginals(rows) if isinstance(theta, Factored) else theta @ rows.T
        if np.any(extra_variance):  # every row gets the same noise, so that it is predicted alike alone and in a batch
            values = values + np.sqrt(extra_variance) * self.normals[:, None]
        return Empirical(values)

    def predictive(self, rows: Rows, log_weights: Array | None = None) -> Predictive | ClassProbabilities:
        mixture = self.mixture(rows, log_weights)
        return mixture.of_classes() if isinstance(mixture.family, Ordinal) else mixture

    def mixture(self, rows: Rows, log_weights: Array | None = None) -> Predictive:
        """The outcomes' distribution under each draw."""
        family = self.hierarchy.family
        predictor = self.linear(rows.features, rows.input_variance).values + rows.offset
        if log_weights is None:
            log_weights = np.full((len(predictor), 1), -np.log(len(predictor)))
        parameters = family.of_rows(self.chains.parameters, rows.noise, rows.trials)
        return Predictive(family, predictor, parameters, log_weights)

    def draws(self, count: int, rng: np.random.Generator) -> Draws:
        """The chains as they are, if that is the count. Otherwise draws picked from them at random."""
        size = self.block_width
        return self.chains.take(np.arange(size) if count == size else rng.choice(size, count, replace=count > size))

    def scale_draws(self) -> tuple[Array | None, Array]:
        return self.chains.parameters.get("sigma"), self.chains.log_lambdas

    def log_lambda_quantiles(self, probabilities: Array) -> Array:
        return np.quantile(self.chains.log_lambdas, probabilities, axis=0)

    def rung_weights(self, index: int) -> Array:
        rungs = self.chains.rungs[:, index]
        return np.bincount(rungs, minlength=len(self.hierarchy.rung_weights[index])) / len(rungs)

    def leave_out(self, sample: Sample, units: Array, noise: Array) -> Scores:
        sample = sample.loaded("Sampling")
        as_new = Rows(sample.features, noise, sample.offset, np.zeros(len(sample)), sample.trials)
        return self.predict_left_out(sample, units, as_new)

    def predict_left_out(self, sample: Sample, units: Array, as_new: Rows) -> Scores:
        """Importance sampling over whole units. A high Pareto k, or split copies, leave NaN.

        `as_new` is the sample's rows as they are to be predicted. Among many rows, most units move the posterior so
        little that a few draws score them.
        """
        scores = blank_scores(self.hierarchy.family, len(sample))
        if self.block_width < LEAST_DRAWS:
            return scores
        places = sample.merged()[1]
        is_whole = ~np.isin(units, units[partitions.split_by(places, units)])
        weights = np.bincount(places, sample.weights)[places]
        shares = sample.shares / np.bincount(places)[places]
        training = _Training(sample, Outcomes(sample.outcome, weights, shares, sample.trials), units, as_new)
        if len(sample) >= MANY_ROWS:
            self.thinned()._score(training, is_whole, Deletion.plain, scores)
        self._score(training, is_whole & np.isnan(scores.log_density), Deletion.smoothed, scores)
        return scores

    def thinned(self) -> Self:
        """With a few evenly spaced draws, to score many rows."""
        if self.block_width <= FEW_DRAWS:
            return self
        chosen = np.linspace(0, self.block_width - 1, FEW_DRAWS).astype(int)
        normals = even_normals(FEW_DRAWS, np.random.default_rng(0))
        return replace(self, chains=self.chains.take(chosen), statistics={}, normals=normals)

    def _score(self, training: _Training, wanted: Array, weigh: Callable[[Array], Deletion], scores: Scores) -> None:
        """Fill in the `wanted` rows, where their unit's weights are sound."""
        family = self.hierarchy.family
        parameters = family.of_rows(self.chains.parameters, np.ones(1))
        distinct = np.unique(training.units[wanted])
        cells = self.block_width * int(wanted.sum()) // max(len(distinct), 1)
        for block in row_blocks(len(distinct), cells, at_least=1):
            rows = np.flatnonzero(np.isin(training.units, distinct[block]))
            held = training.sample.take(rows)
            outcomes = training.outcomes.take(rows)
            member = np.searchsorted(distinct[block], training.units[rows])
            predictor = self.linear(held.features).values + held.offset
            densities = family.log_density(held.outcome, predictor, family.weighted(outcomes, parameters))
            terms = densities * family.powers(outcomes)
            log_weights, is_sound = weigh((terms @ np.eye(member.max() + 1)[member]).T)
            # A row's leverage is about its true k, which the draws understate when it is near 1.
            np.logical_and.at(is_sound, member, self._leverage(outcomes, predictor) <= most_pareto_k(self.block_width))
            trusted = is_sound[member]
            predicted = self.predictive(training.as_new.take(rows[trusted]), log_weights[member[trusted]].T)
            scores.fill(rows[trusted], predicted, held.outcome[trusted])

    def _leverage(self, outcomes: Outcomes, predictor: Array) -> Array:
        """The posterior variance of each row's η, times the precision that the row itself gives it."""
        parameters = {name: values.mean() for name, values in self.chains.parameters.items()}
        factor = self.hierarchy.family.working(outcomes, predictor.mean(axis=0), parameters).factor
        return predictor.var(axis=0) * factor * outcomes.weights / parameters.get("sigma", 1.0) ** 2
