"""The closed-form posterior with an eliminated group: a mixture of the other terms' posteriors at a few of its λs."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from bayesfda.arrays import Array, Matrix, row_blocks
from bayesfda.inference.exact.level_integral import VarianceDraws
from bayesfda.inference.exact.mixture import SCALE_DRAWS, Mixture, log_normal
from bayesfda.inference.exact.parts import Node, Parts
from bayesfda.inference.exact.student import StudentMixture
from bayesfda.inference.form.mixed_form import MixedForm
from bayesfda.inference.posterior import MOST_DRAWN, Draws, Scores
from bayesfda.models.levelled import Levelled
from bayesfda.models.sample import Sample

HELD_OUT_CELLS = 1_000_000  # rows × parts: every unit needs a small inverse for each part
MOST_HELD_OUT_PARTS = 128
LEAST_HELD_OUT_PARTS = 32


class _Given(NamedTuple):
    node: Node
    mixture: Mixture  # of the other terms


@dataclass(frozen=True)
class LevelMixture(Mixture):
    """Given the other coefficients and the group's λs, the levels' effects are independent and normal."""

    variances: VarianceDraws | None = None  # unless the group's λs were chosen

    @classmethod
    def of(cls, form: MixedForm, parts: Parts, variances: VarianceDraws | None = None) -> Self:
        mean = np.zeros(len(form.flat))
        for node, mixture in _by_node(form, parts):
            effects = form.eliminated.effects(mixture.mean[None], node.whitened.log_lambdas[None])
            mean += node.weight * np.concatenate([mixture.mean, effects[0]])
        residual = 0.0
        residual_dof = 0.0
        for batch, conditional in parts.solved(form):
            residual += parts.weights[batch] @ conditional.residual
            residual_dof += parts.weights[batch] @ conditional.residual_dof
        noise_sd = float(np.sqrt(residual / form.dof))
        return cls(form, parts, mean, noise_sd, float(form.n_rows - residual_dof), variances)

    @property
    def n_leading(self) -> int:
        return self.form.eliminated.n_leading

    def leave_out(self, sample: Sample, units: Array, noise: Array) -> Scores:
        """The parts' predictions differ by about 1/√rows, so more rows need fewer parts for the same accuracy."""
        count = np.clip(HELD_OUT_CELLS // len(sample), LEAST_HELD_OUT_PARTS, MOST_HELD_OUT_PARTS)
        parts = self.parts.thinned(int(count))
        thinned = Mixture(self.form, replace(parts, effective_size=len(parts)), self.mean, self.noise_sd, self.edf)
        return thinned.leave_out(sample, units, noise)

    def log_lambda_quantiles(self, probabilities: Array) -> Array:
        if not self.variances:
            return np.tile(self.parts.log_lambdas, (len(probabilities), 1))
        others = self._scale_draws[1][:, : self.form.n_dense]
        return np.hstack([np.quantile(each, probabilities, axis=0) for each in (others, self.variances.log_lambdas)])

    def scale_draws(self) -> tuple[Array, Array]:
        return self._scale_draws

    @cached_property
    def _scale_draws(self) -> tuple[Array, Array]:
        rng = np.random.default_rng(1)  # not the seed that the nodes' own draws have
        nodes = rng.choice(len(self._given), SCALE_DRAWS, p=self._node_weights)
        sigma = np.empty(SCALE_DRAWS)
        log_lambdas = np.empty((SCALE_DRAWS, self.form.n_dense))
        for index, (_, mixture) in enumerate(self._given):
            rows = nodes == index
            sigma[rows], log_lambdas[rows] = (values[rows] for values in mixture.scale_draws())
        own, factor = self._drawn_variances(nodes, rng)
        return sigma * factor, self._all_log_lambdas(log_lambdas, own, factor)

    def leading_draws(self, count: int, rng: np.random.Generator) -> Draws:
        """Draws whose θ stops before the levels' effects, at a cost that does not grow with their number."""
        nodes = rng.choice(len(self._given), count, p=self._node_weights)
        drawn = [mixture.draws(int(np.sum(nodes == index)), rng) for index, (_, mixture) in enumerate(self._given)]
        places = np.argsort(np.argsort(nodes, kind="stable"))

        def joined(by_node: list[Array]) -> Array:
            return np.concatenate(by_node)[places]

        own, factor = self._drawn_variances(nodes, rng)
        sigma = joined([each.parameters["sigma"] for each in drawn]) * factor
        priors = {
            name: joined([each.log_prior.get(name, np.zeros(len(each.theta))) for each in drawn])
            for name in sorted({name for each in drawn for name in each.log_prior})
        }
        return Draws(
            theta=joined([each.theta for each in drawn]),
            log_lambdas=self._all_log_lambdas(joined([each.log_lambdas for each in drawn]), own, factor),
            rungs=np.hstack([joined([each.rungs for each in drawn]), np.zeros(own.shape, dtype=int)]),
            parameters={"sigma": sigma},
            log_prior=priors | {"sigma": -np.log(sigma)},
        )

    def draws(self, count: int, rng: np.random.Generator) -> Draws:
        levels = self.form.eliminated
        n_effects = len(self.mean) - levels.n_leading
        refuse_too_many_draws(count, n_effects)
        leading = self.leading_draws(count, rng)
        sigma = leading.parameters["sigma"][:, None]
        log_lambdas = leading.log_lambdas[:, self.form.n_dense :]
        theta = np.empty((count, len(self.mean)))
        theta[:, : levels.n_leading] = leading.theta
        log_prior = np.empty(count)
        for block in row_blocks(count, n_effects, at_least=16):
            noise = sigma[block] * rng.standard_normal((levels.n_effects, block.stop - block.start, levels.n_levels))
            theta[block, levels.n_leading :] = levels.effects(leading.theta[block], log_lambdas[block], noise)
            log_prior[block] = self._log_prior(theta[block], log_lambdas[block], sigma[block])
        name = "log_lambda" if self.variances else "omega"
        priors = leading.log_prior | {name: leading.log_prior.get(name, 0.0) + log_prior}
        return replace(leading, theta=theta, log_prior=priors)

    def _log_prior(self, theta: Array, log_lambdas: Array, sigma: Array) -> Array:
        """Of the group's λs; or of its effects, where those were chosen."""
        total = np.zeros(len(theta))
        for penalty, log_lambda in zip(self.form.penalties[self.form.n_dense :], log_lambdas.T, strict=True):
            if self.variances:
                total += penalty.blocks[0].canonical.log_prior(log_lambda)
            else:
                total += log_normal(theta[:, penalty.columns], sigma * np.exp(-log_lambda[:, None] / 2)).sum(axis=1)
        return total

    def marginals(self, rows: Matrix, noise: Array | float, extra_variance: Array | float) -> StudentMixture:
        levels = self.form.eliminated
        rows = Levelled.of(rows, levels.n_leading, levels.n_levels)
        weights = []
        centres = []
        scales = []
        for node, mixture in self._given:
            reduced = levels.reduced(rows, node.whitened.log_lambdas)
            given = mixture.marginals(reduced.features, noise + reduced.variance, extra_variance)
            weights.append(node.weight * given.weights)
            centres.append(given.centres + reduced.shift[:, None])
            scales.append(given.scales)
        return StudentMixture(np.concatenate(weights), np.hstack(centres), np.hstack(scales), self.form.dof)

    def _all_log_lambdas(self, others: Array, own: Array, factor: Array) -> Array:
        """The other terms keep their SDs, σ/√λ, where σ is multiplied by `factor`. A λ that was given stays."""
        is_free = np.ptp(self.parts.log_lambdas[:, : self.form.n_dense], axis=0) > 0
        return np.hstack([others + 2 * np.log(factor)[:, None] * is_free, own])

    @cached_property
    def _given(self) -> list[_Given]:
        return _by_node(self.form, self.parts)

    @property
    def _node_weights(self) -> Array:
        return np.array([each.node.weight for each in self._given])

    @property
    def _variance_draws(self) -> VarianceDraws:
        return self.variances or VarianceDraws(self.parts.log_lambdas[:1, self.form.n_dense :], np.ones(1))

    def _drawn_variances(self, nodes: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """The group's log λs, and the factor that takes each σ from its node's λs to these."""
        log_lambdas, relative_noise = self._variance_draws
        chosen = rng.integers(len(log_lambdas), size=len(nodes))
        at_nodes = np.array([each.mixture.noise_sd for each in self._given])
        return log_lambdas[chosen], relative_noise[chosen] * self.noise_sd / at_nodes[nodes]


def refuse_too_many_draws(count: int, n_effects: int) -> None:
    if count * n_effects > MOST_DRAWN:
        raise ValueError(
            f"{count:,} draws × {n_effects:,} effects of levels is over the limit of {MOST_DRAWN:,}. "
            "Use fewer draws; predict_interval and group_effects_ have no such limit."
        )


def _by_node(form: MixedForm, parts: Parts) -> list[_Given]:
    return [_Given(node, Mixture.of(node.whitened.form, node.parts)) for node in parts.nodes(form)]
