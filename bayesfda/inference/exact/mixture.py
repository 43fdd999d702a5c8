"""The closed-form posterior: a finite mixture of normal–inverse-gamma parts."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Self

import numpy as np

from bayesfda.arrays import Array, Matrix, row_blocks, squared_norms
from bayesfda.inference.exact import one_penalty
from bayesfda.inference.exact.leave_out import leave_out
from bayesfda.inference.exact.parts import Parts
from bayesfda.inference.exact.student import StudentMixture
from bayesfda.inference.form.mixed_form import MixedForm
from bayesfda.inference.form.projection import Projection
from bayesfda.inference.posterior import Draws, Rows, Scores
from bayesfda.models.sample import Sample

SCALE_DRAWS = 20_000
NEGLIGIBLE = 1e-6  # the total weight of the parts that marginals leave out


@dataclass(frozen=True)
class Mixture:
    """Given a part: σ² ~ InvGamma(m/2, R/2), Vᵀu is normal, and u keeps its prior outside V."""

    form: MixedForm
    parts: Parts
    mean: Array
    noise_sd: float
    edf: float

    @classmethod
    def of(cls, form: MixedForm, parts: Parts) -> Self:
        loadings = [np.zeros((1, penalty.overlap.shape[1])) for penalty in form.penalties]
        residual = 0.0
        residual_dof = 0.0
        for batch, conditional in parts.solved(form):
            weights = parts.weights[batch]
            inside = _by_penalty(form, conditional.rungs, weights[None] @ conditional.means)
            for loading, penalty, index, v in zip(loadings, form.penalties, conditional.rungs, inside, strict=True):
                rung = penalty.prior.rungs[index]
                loading[0, rung.atoms] += rung.scales * penalty.blocks[index].combined(v[0])
            residual = residual + weights @ conditional.residual
            residual_dof = residual_dof + weights @ conditional.residual_dof
        mean = form.theta_of_atoms(loadings)[0]
        return cls(form, parts, mean, float(np.sqrt(residual / form.dof)), float(form.n_rows - residual_dof))

    @property
    def block_width(self) -> int:
        return len(self.main_parts)

    def linear(self, rows: Matrix, extra_variance: Array | float = 0.0) -> StudentMixture:
        return self.marginals(rows, 0.0, extra_variance)

    def predictive(self, rows: Rows) -> StudentMixture:
        predicted = self.marginals(rows.features, rows.noise, rows.input_variance)
        return replace(predicted, centres=predicted.centres + rows.offset[:, None]) if rows.offset.any() else predicted

    def leave_out(self, sample: Sample, units: Array, noise: Array) -> Scores:
        scores = leave_out(self.form, self.parts, sample.less_offset(), units, noise)
        return replace(scores, mean=scores.mean + sample.offset)

    def rung_weights(self, index: int) -> Array:
        return np.bincount(self.parts.rungs[:, index], self.parts.weights, len(self.form.penalties[index].blocks))

    def log_lambda_quantiles(self, probabilities: Array) -> Array:
        parts = self._fine_parts
        quantiles = np.empty((len(probabilities), len(self.form.penalties)))
        for index, column in enumerate(parts.log_lambdas.T):
            values, places = np.unique(column, return_inverse=True)
            mass = np.bincount(places, parts.weights)
            quantiles[:, index] = np.interp(probabilities, np.cumsum(mass) - mass / 2, values)
        return quantiles

    def scale_draws(self) -> tuple[Array, Array]:
        parts = self._fine_parts
        rng = np.random.default_rng(0)
        residual = np.concatenate([conditional.residual for _, conditional in parts.solved(self.form)])
        chosen = rng.choice(len(parts), SCALE_DRAWS, p=parts.weights)
        return np.sqrt(residual[chosen] / rng.chisquare(self.form.dof, SCALE_DRAWS)), parts.log_lambdas[chosen]

    def draws(self, count: int, rng: np.random.Generator) -> Draws:
        """Independent draws: a part, then σ, then the coefficients."""
        form = self.form
        parts = self._fine_parts
        chosen = rng.choice(len(parts), count, p=parts.weights)
        theta = np.empty((count, len(form.flat)))
        sigma = np.empty(count)
        lambda_prior = np.zeros(count)
        omega_prior = np.zeros(count)  # it counts where λ is fixed
        varies = np.ptp(parts.log_lambdas, axis=0) > 0
        for batch in parts.batches():
            rows = np.flatnonzero((batch.start <= chosen) & (chosen < batch.stop))
            if not len(rows):
                continue
            conditional = parts.solve(form, batch)
            part = chosen[rows] - batch.start
            sigma[rows] = np.sqrt(conditional.residual[part] / rng.chisquare(form.dof, len(rows)))
            scale = sigma[rows, None]
            inside = conditional.draw(part, scale * rng.standard_normal((len(rows), conditional.means.shape[1])))
            effects = []
            for index, (v, block) in enumerate(
                zip(_by_penalty(form, conditional.rungs, inside), form.blocks(conditional.rungs), strict=True)
            ):
                log_lambda = conditional.log_lambdas[part, index]
                prior_sd = scale * np.exp(-log_lambda[:, None] / 2)
                effects.append(block.completed(v, prior_sd, rng))
                if varies[index]:
                    lambda_prior[rows] += block.canonical.log_prior(conditional.log_lambdas[:, index])[part]
                else:
                    omega_prior[rows] += log_normal(effects[-1], prior_sd).sum(axis=1)
            flat_noise = scale * rng.standard_normal((len(rows), len(form.flat_outcome)))
            for run in row_blocks(len(rows), theta.shape[1] // 4):  # long curves would otherwise overflow the cache
                theta[rows[run]] = form.theta(conditional.rungs, [u[run] for u in effects], flat_noise[run])
        priors = {"sigma": -np.log(sigma)}
        priors |= {"log_lambda": lambda_prior} if varies.any() else {}
        priors |= {"omega": omega_prior} if not varies.all() else {}
        return Draws(theta, parts.log_lambdas[chosen], parts.rungs[chosen], {"sigma": sigma}, priors)

    @cached_property
    def main_parts(self) -> Parts:
        """Those that marginals have."""
        return self.parts.main(NEGLIGIBLE)

    @cached_property
    def _fine_parts(self) -> Parts:
        """A grid that integrates well is still too coarse to pass for a continuous λ."""
        refine = len(self.form.penalties) == 1 and len(self.parts) > 1
        return one_penalty.integrate(self.form.penalties[0], refinement=8) if refine else self.parts

    def marginals(self, rows: Matrix, noise: Array | float, extra_variance: Array | float) -> StudentMixture:
        """rows · θ, plus independent noise of variance σ² · `noise` + `extra_variance`."""
        form = self.form
        parts = self.main_parts
        projection = Projection(form, rows)
        flat_mean = projection.flat @ form.flat_outcome
        flat_variance = squared_norms(projection.flat) + noise
        centres, variances = np.empty((2, rows.shape[0], len(parts)))
        for batch, conditional in parts.solved(form):
            scores, outside = projection.along(conditional.rungs)
            centres[:, batch] = flat_mean[:, None] + scores @ conditional.means.T
            relative = conditional.rotated(scores) ** 2 @ conditional.variances.T + outside @ np.exp(
                -conditional.log_lambdas.T
            )
            variances[:, batch] = (relative + flat_variance[:, None]) * (conditional.residual / form.dof)
        variances += np.reshape(extra_variance, (-1, 1))
        return StudentMixture(parts.weights, centres, np.sqrt(np.maximum(variances, 1e-280)), form.dof)


def log_normal(deviation: Array, sd: Array) -> Array:
    return -((deviation / sd) ** 2 + np.log(2 * np.pi)) / 2 - np.log(sd)


def _by_penalty(form: MixedForm, rungs: tuple[int, ...], values: Array) -> list[Array]:
    stops = list(accumulate(block.canonical.size for block in form.blocks(rungs)))
    return [values[:, start:stop] for start, stop in zip([0, *stops], stops, strict=False)]
