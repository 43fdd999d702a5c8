"""From a fit and its reference rows to the posterior for the instrument or season that they come from."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from bayesfda.arrays import Array
from bayesfda.fitting.record import Fit
from bayesfda.fitting.references import References
from bayesfda.fitting.update.alignment import MeanCurves, realigned
from bayesfda.fitting.update.candidates import Candidates
from bayesfda.fitting.update.posterior import Readings, Updated, UpdatedEnsemble, relative_noise
from bayesfda.fitting.update.transfer import Estimate, Problem, Transfer
from bayesfda.inference.flexible.ensemble import Ensemble
from bayesfda.inference.posterior import Posterior

DRAWS = 600  # of the old posterior, whose deviations are the root of its covariance
LEAST_DRAWS = 200
MOST_CELLS = 3_000_000  # of that root, unless it would have fewer draws than the least
GROSS_CHANCE = 0.005  # that a reference value is a blunder, and then Cauchy with the SD of the old outcomes
MOST_GROSS = 3


class Moved(NamedTuple):
    posterior: Updated | UpdatedEnsemble
    noise_ratio: float  # the new noise variance over the old


@dataclass(frozen=True)
class Updating:
    fit: Fit
    transfer: Transfer
    readings: Readings | None  # set for an ensemble
    typical_variance: float

    @classmethod
    def of(cls, references: References, sound: Array, widening: float, differing: dict[str, MeanCurves]) -> Self:
        """`sound` marks the samples whose curves can be trusted, and `widening` is that of the old intervals.

        `differing` has the curves that lie outside the old calibration set, by name.
        """
        fit = references.new.fit
        rows = references.new.rows()
        candidates = fit.remembered("candidates for an update", lambda: _candidates(fit, widening))
        candidates = _with_realigned(fit, candidates, differing)
        problem = Problem(
            features=rows.features,
            outcome=fit.family.transform(references.observed.outcome) - rows.offset,
            noise=references.new.noise / fit.solution.typical_noise,
            samples=references.samples,
            new_levels=_new_levels(references),
            scaled_parts=tuple(curve.columns for curve in fit.design.curves) or (slice(1, None),),
            noise_sd=widening * _typical_noise_sd(fit),
            outcome_sd=outcome_sd(fit),
            curves_differ=bool(differing),
        )
        if not fit.solution.ensemble:
            return cls(fit, Transfer.of(problem, candidates, sound), None, np.nan)

        readings = _readings(fit, problem, sound)
        variance = readings.variance(rows.features)
        typical = float(np.median(variance))
        problem = replace(
            problem,
            features=readings.extended(rows.features),
            noise=problem.noise * relative_noise(variance, typical),
            scaled_parts=(slice(1, None),),
        )
        return cls(fit, Transfer.of(problem, _with_readings(fit, candidates, readings), sound), readings, typical)

    def gross_errors(self, sound: Array) -> Array:
        """Which samples have an outcome that is more likely a blunder than not.

        The farthest are all taken out first, so that they cannot hide each other, and are then let back one by one.
        """
        problem = self.transfer.problem
        residuals = problem.means(problem.outcome - self.transfer.starts[0].columns[:, 0])
        distances = np.abs(residuals - np.median(residuals[sound])) / np.sqrt(problem.sample_noise)
        count = np.clip(sound.sum() // 4, 1, MOST_GROSS)
        gross = np.zeros(len(sound), dtype=bool)
        gross[np.argsort(-distances * sound)[:count]] = True
        while gross.any():
            predicted = self.transfer.estimate(sound & ~gross).predictive(problem)
            errors = (problem.outcome - predicted.mean) / problem.outcome_sd
            as_blunder = np.log(GROSS_CHANCE / (np.pi * problem.outcome_sd)) - np.log1p(errors**2)
            log_odds = np.where(gross, problem.means(as_blunder - predicted.log_density(problem.outcome)), np.inf)
            if log_odds.min() > 0:
                break
            gross[log_odds.argmin()] = False
        return gross

    def moved(self, estimate: Estimate) -> Moved:
        fit = self.fit
        mean, root = self.transfer.posterior(estimate)
        unseen_levels = np.zeros((len(fit.design.with_levels), len(mean)))
        for row, term in zip(unseen_levels, fit.design.with_levels, strict=True):
            row[term.columns.stop - 1] = _level_sd(fit, term.name)
        root = np.vstack([root, unseen_levels])
        original = _linear_part(fit.posterior).original if fit.update else fit.posterior
        posterior = Updated(original, mean, _compressed(root), estimate.dof, _tail_dof(fit))
        noise_ratio = estimate.noise_variance / _typical_noise_sd(fit) ** 2
        if self.readings is None:
            return Moved(posterior, noise_ratio)
        return Moved(UpdatedEnsemble(posterior, self.readings, self.typical_variance), noise_ratio)

    def changes(self, moved: Moved, used: Array) -> Array:
        """The bias, the slope and the noise ratio, with their 95% limits.

        The first two describe the line through the old and the new predictions of the samples that were used.
        """
        problem = self.transfer.problem
        posterior = _linear_part(moved.posterior)
        old = problem.means(self.transfer.starts[0].columns[:, 0])[used]
        new = problem.means(problem.features @ np.vstack([posterior.mean, posterior.root]).T)[used]
        centred = old - old.mean()
        lines = np.vstack([-new.mean(axis=0), centred @ new / np.maximum(centred @ centred, 1e-300)])
        lines[0, 0] += old.mean()
        margins = special.stdtrit(posterior.dof, 0.975) * np.linalg.norm(lines[:, 1:], axis=1)
        ratios = np.append(1, posterior.dof / special.chdtri(posterior.dof, [0.025, 0.975]))
        return np.vstack([lines[:, :1] + np.outer(margins, [0, -1, 1]), np.sqrt(moved.noise_ratio * ratios)])


def outcome_sd(fit: Fit) -> float:
    """Of the original's training rows, on the modelling scale."""
    return fit.update.outcome_sd if fit.update else float(fit.family.transform(fit.observed.outcome).std(ddof=1))


def _typical_noise_sd(fit: Fit) -> float:
    return fit.posterior.noise_sd * float(np.sqrt(fit.solution.typical_noise))


def _level_sd(fit: Fit, term: str) -> float:
    return fit.posterior.noise_sd * float(np.sqrt(fit.level_noise[term]))


def _tail_dof(fit: Fit) -> float | None:
    if not fit.family.scale_mixture:
        return None
    return float(np.median(fit.posterior.draws(DRAWS, np.random.default_rng(0)).parameters["nu"]))


def _linear_part(posterior: Posterior) -> Updated:
    linear = posterior.combined if isinstance(posterior, UpdatedEnsemble) else posterior
    assert isinstance(linear, Updated)
    return linear


def _candidates(fit: Fit, widening: float) -> Candidates:
    """An ensemble's are those of the linear model that it started from, with the doubt scaled to its own σ."""
    if fit.update:
        updated = _linear_part(fit.posterior)
        mean = updated.mean.copy()
        root = updated.root.copy()
    else:
        ensemble = fit.solution.ensemble
        posterior = ensemble.start if ensemble else fit.posterior
        count = int(np.clip(MOST_CELLS // fit.design.size, LEAST_DRAWS, DRAWS))
        scale = widening * fit.posterior.noise_sd / posterior.noise_sd / np.sqrt(count)
        mean = posterior.mean.copy()
        root = scale * (posterior.draws(count, np.random.default_rng(0)).theta - mean)
    # All new levels share a group's last coefficient, so the reference rows must not teach it anything.
    shared = [term.columns.stop - 1 for term in fit.design.with_levels]
    mean[shared] = 0
    root[:, shared] = 0
    return Candidates.of(mean, _compressed(root), fit.design, fit.solution.form.n_rows)


def _with_realigned(fit: Fit, candidates: Candidates, differing: dict[str, MeanCurves]) -> Candidates:
    old = candidates.members[0].mean
    mean = old.copy()
    for curve in fit.design.curves:
        if curve.name in differing:
            mean[curve.columns] = realigned(curve, differing[curve.name], old[curve.columns])
    return candidates if np.array_equal(mean, old) else candidates.with_realigned(mean)


def _compressed(root: Array) -> Array:
    return np.linalg.qr(root, mode="r") if len(root) > root.shape[1] else root


def _new_levels(references: References) -> Array:
    """Where every row has one new level, such as a new site, its effect is just what the bias is to learn."""
    new = references.new
    columns = [np.empty((len(new), 0))]
    for term in new.fit.design.with_levels:
        values = new.values[term]
        codes = term.level_codes(values)
        if np.ptp(codes):
            members = codes[:, None] == np.unique(codes[term.is_new_level(values)])
            columns.append(members * term.loadings(values)[:, None] * _level_sd(new.fit, term.name))
    return np.hstack(columns)


def _readings(fit: Fit, problem: Problem, sound: Array) -> Readings:
    """Those so far, and one that carries the new curves back among the old, where the kernels know their way."""
    ensemble = fit.solution.ensemble
    assert ensemble
    curve = problem.means(problem.features[:, ensemble.columns])[sound].mean(axis=0)
    outcome = problem.means(problem.outcome)[sound]
    displacement = curve - _usual_curve(ensemble, float(np.median(outcome)))
    earlier = fit.posterior.readings.displacements if isinstance(fit.posterior, UpdatedEnsemble) else 0 * curve
    return Readings(ensemble, np.vstack([earlier, displacement]))


def _usual_curve(ensemble: Ensemble, outcome: float) -> Array:
    """Of old samples with this outcome, by regressing the training curves on their predictions."""
    anchors = ensemble.members[0].features.anchors
    predicted = ensemble.expected_at(ensemble.anchor_others, anchors)
    return np.polyfit(predicted - outcome, anchors, 1)[-1]


def _with_readings(fit: Fit, candidates: Candidates, readings: Readings) -> Candidates:
    """The model as it was, and the ensemble on the displaced curves, go before the linear candidates."""
    size = fit.design.size + len(readings.displacements)
    candidates = candidates.padded(size - candidates.root.shape[1])
    displaced = np.eye(1, size, size - 1)
    if fit.update:
        return candidates.led_by(np.vstack([candidates.members[0].mean, displaced]), least_noise=1.0)
    as_it_was = np.eye(1, size, fit.design.size)
    return candidates.led_by(np.vstack([as_it_was, displaced]), max(readings.ensemble.noise_reduction, 1.0))
