"""The average over candidates, hypotheses and noise levels, summed up as one normal–inverse-gamma posterior."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from bayesfda.arrays import Array, Matrix, normalized, squared_norms
from bayesfda.fitting.update.candidates import Candidate, Candidates
from bayesfda.fitting.update.hypotheses import NOISES, Doubt, Hypotheses, Regressions
from bayesfda.inference.exact.student import StudentMixture
from bayesfda.models.sample import weighted_means

MOST_DIRECTIONS = 40  # along which θ is reshaped; it keeps its prior along the rest
NARROW = 1 / 3  # of the old outcomes' SD: samples that were picked this alike would fake a slope, so give only a bias
NOISE_BAND = 5  # neighbouring noise levels, which take new levels' effects to be the same multiple of s
FAINT = 0.2  # that multiple, below which one band serves for all
LEAST_DOF = 3  # with fewer, a Student-t has no variance
MOST_DOF = 200
TAIL = 0.025  # the Student-t has the mixture's own quantile here
NEGLIGIBLE = 1e-4  # a candidate's probability


@dataclass(frozen=True)
class Problem:
    """The reference rows, and the scales that the old fit gives."""

    features: Matrix
    outcome: Array  # on the modelling scale, less any offset
    noise: Array  # each row's variance, relative to a typical row's
    samples: Array  # a code shared by replicate scans
    new_levels: Array  # (rows, levels): each row's loading on the effects of new levels, times their SD
    scaled_parts: tuple[slice, ...]  # the parts of θ that each have a slope
    noise_sd: float  # σ, of a typical row
    outcome_sd: float
    curves_differ: bool  # plainly, from the old ones: so something has changed

    def means(self, values: Array) -> Array:
        """Of each sample's scans."""
        return self._averaging @ values

    @cached_property
    def _averaging(self) -> Array:
        return weighted_means(np.eye(len(self.samples)), self.samples, 1 / self.noise)

    @cached_property
    def sample_noise(self) -> Array:
        """Scans share the reference value's error, so more of them do not lessen it."""
        return self.means(self.noise)

    def is_narrow(self, used: Array) -> bool:
        return bool(self.means(self.outcome)[used].std(ddof=1) < NARROW * self.outcome_sd)


class Start(NamedTuple):
    """A candidate as a regression: θ = coefficients @ basis, with 1 for its first coefficient and u for the rest."""

    candidate: Candidate
    basis: Array  # its mean, the bias, the slopes, and the reshaping's directions
    columns: Array  # features @ basis.T
    kinds: Array  # for each of u, 0, 1 or 2: the bias, a slope or the reshaping
    directions: Array  # the last of the basis, in the orthonormal coordinates of the candidate's root
    doubt: Doubt
    hypotheses: Hypotheses


class Change(NamedTuple):
    """The posterior of one start's coefficients."""

    start: Start
    weight: float
    mean: Array
    covariance: Array
    unseen_variance: float  # of the reshaping in each direction that the samples do not show


@dataclass(frozen=True)
class Estimate:
    changes: list[Change]
    noise_variance: float  # the squared scale of a typical row's noise
    dof: int
    unchanged: float  # the probability that nothing has changed

    def predictors(self) -> Array:
        """Of every reference row."""
        return np.sum([each.weight * each.start.columns @ each.mean for each in self.changes], axis=0)

    def predictive(self, problem: Problem, rows: Array | slice = slice(None)) -> StudentMixture:
        """Of these reference rows, were they new."""
        centres = self.predictors()
        variances = self.noise_variance * problem.noise + squared_norms(problem.new_levels)
        for change in self.changes:
            columns = change.start.columns
            within = np.einsum("ik,ik->i", columns @ change.covariance, columns)
            variances = variances + change.weight * (within + (columns @ change.mean - centres) ** 2)
        return StudentMixture(np.ones(1), centres[rows, None], np.sqrt(variances)[rows, None], self.dof)


@dataclass(frozen=True)
class Transfer:
    problem: Problem
    root: Array  # the candidates', with the intercept set so that it leaves the samples' mean prediction alone
    starts: list[Start]

    @classmethod
    def of(cls, problem: Problem, candidates: Candidates, sound: Array) -> Self:
        """`sound` marks the samples whose curves can be trusted. No outcome is looked at."""
        counts = np.bincount(problem.samples)
        averaging = (sound / counts)[problem.samples] / sound.sum()
        images = problem.features @ candidates.root.T
        centre = averaging @ images
        root = candidates.root.copy()
        root[:, 0] -= centre
        level = averaging @ (problem.features @ candidates.members[0].mean)
        frame = _Frame(problem, averaging, root, images - centre, centre, float(level))
        return cls(problem, root, [frame.start(each, not place) for place, each in enumerate(candidates.members)])

    def estimate(self, used: Array) -> Estimate:
        """From the marked samples."""
        solved = [_Solved(start, list(self._by_band(start, used))) for start in self.starts]
        log_posterior = [each.log_posterior for each in solved]
        ends = np.cumsum([len(each) for each in log_posterior])
        weights = np.split(normalized(np.concatenate(log_posterior).ravel()).reshape(-1, len(NOISES)), ends[:-1])
        kept = [(each, weight) for each, weight in zip(solved, weights, strict=True) if weight.sum() > NEGLIGIBLE]
        share = sum(weight.sum() for _, weight in kept)
        spread = _Spread.of(np.vstack([weight for _, weight in kept]) / share, [each for each, _ in kept])

        unit = spread.factor * self.problem.noise_sd**2
        changes = [each.change(weight / share, unit, self.problem.noise_sd) for each, weight in kept]
        by_band = weights[0].reshape(len(solved[0].bands), -1, len(NOISES))
        unchanged = 0.0 if self.problem.curves_differ else by_band[:, -1].sum()
        estimate = Estimate(changes, unit * spread.noise_variance, spread.dof, float(unchanged))
        return replace(estimate, noise_variance=estimate.noise_variance + self._scatter(estimate, used))

    def posterior(self, estimate: Estimate) -> tuple[Array, Array]:
        """The mean of θ, and a root of its squared scale."""
        means = np.array([change.mean @ change.start.basis for change in estimate.changes])
        weights = np.array([change.weight for change in estimate.changes])
        mean = weights @ means
        roots = [np.sqrt(weights)[:, None] * (means - mean)]
        prior = np.zeros(len(self.root))  # the variances of the reshaping, along the root
        seen = np.zeros((len(self.root), len(self.root)))  # what the changes' own covariances take the place of
        for change in estimate.changes:
            start = change.start
            covariance = change.weight * change.covariance
            roots.append(_root(covariance, covariance.diagonal()) @ start.basis)
            sds = np.sqrt(change.weight * change.unseen_variance) * start.candidate.narrowing
            prior += sds**2
            seen += (start.directions * sds).T @ (start.directions * sds)
        return mean, np.vstack([*roots, _root(np.diag(prior) - seen, prior) @ self.root])

    def _by_band(self, start: Start, used: Array) -> Iterator["_Band"]:
        """The effects of new levels do not grow with s, so where there are any, each band of s has its own fit."""
        problem = self.problem
        outcome = problem.means(problem.outcome)[used]
        columns = problem.means(start.columns)[used]
        rows = np.column_stack([(outcome - columns[:, 0]) / problem.noise_sd, columns[:, 1:]])
        if problem.is_narrow(used):
            if start is not self.starts[0]:
                return
            rows[:, 2:] = 0
        sds = start.hypotheses.sds[:, start.kinds]
        effects = problem.means(problem.new_levels)[used] / problem.noise_sd
        n_felt = np.sum(np.abs(effects).max(initial=0) / NOISES > FAINT)
        for noises in np.split(np.arange(len(NOISES)), range(NOISE_BAND, min(n_felt + 1, len(NOISES)), NOISE_BAND)):
            covariance = np.diag(problem.sample_noise[used]) + effects @ effects.T / np.median(NOISES[noises]) ** 2
            factor = np.linalg.cholesky(covariance)
            whitened = np.linalg.solve(factor, rows)
            regressions = Regressions.solve(whitened[:, 1:], whitened[:, 0], sds)
            log_posterior = np.full_like(regressions.log_evidence, -np.inf)
            log_posterior[:, noises] = (regressions.log_evidence + start.hypotheses.log_prior)[:, noises]
            log_posterior += np.log(start.candidate.weight) - np.log(factor.diagonal()).sum()
            yield _Band(regressions, log_posterior)

    def _scatter(self, estimate: Estimate, used: Array) -> float:
        """What one scan's variance has beyond that of its sample's mean."""
        problem = self.problem
        predictors = estimate.predictors()
        squares = (predictors - problem.means(predictors)[problem.samples]) ** 2 / problem.noise
        return float(problem.means(squares)[used].mean())


class _Frame(NamedTuple):
    """What the starts share."""

    problem: Problem
    averaging: Array  # weights on the rows, under which each sound sample counts once
    root: Array
    images: Array  # features @ root.T
    centre: Array  # what centring took from those
    level: float  # the old mean prediction

    def start(self, candidate: Candidate, is_old: bool) -> Start:
        """Every candidate is moved to the old mean prediction, so that all need the same bias."""
        problem = self.problem
        fixed = np.zeros((2 + len(problem.scaled_parts), len(candidate.mean)))
        fixed[0] = candidate.mean
        for row, part in zip(fixed[2:], problem.scaled_parts, strict=True):
            row[part] = candidate.mean[part] / problem.outcome_sd
        fixed[:, 0] -= self.averaging @ (problem.features @ fixed.T)
        fixed[:2, 0] += self.level, 1

        n_samples = len(np.unique(problem.samples[self.averaging > 0]))
        images = self.images * candidate.narrowing
        _, singular, directions = np.linalg.svd(np.sqrt(self.averaging)[:, None] * images, full_matrices=False)
        spread = max(np.linalg.norm(singular) * np.sqrt(n_samples / (n_samples - 1)), 1e-6 * problem.noise_sd)
        directions = directions[:MOST_DIRECTIONS]
        doubt = Doubt(float(np.linalg.norm(self.centre)) / problem.noise_sd, float(spread) / problem.noise_sd)

        basis = np.vstack([fixed, directions * candidate.narrowing @ self.root / spread])
        kinds = np.repeat([0, 1, 2], [1, len(problem.scaled_parts), len(directions)])
        hypotheses = Hypotheses.of(doubt, candidate.least_noise, may_be_unchanged=is_old and not problem.curves_differ)
        return Start(candidate, basis, problem.features @ basis.T, kinds, directions, doubt, hypotheses)


class _Band(NamedTuple):
    regressions: Regressions
    log_posterior: Array  # (hypotheses, noises), not normalized


class _Solved(NamedTuple):
    """A start's hypotheses, one band after another."""

    start: Start
    bands: list[_Band]

    @property
    def log_posterior(self) -> Array:
        return np.vstack([np.empty((0, len(NOISES))), *(band.log_posterior for band in self.bands)])

    @property
    def inflations(self) -> Array:
        return np.concatenate([band.regressions.inflations for band in self.bands])

    def change(self, weights: Array, unit: float, noise_sd: float) -> Change:
        """`unit` turns the square of s/σ into a squared scale."""
        weight = weights.sum()
        chances = weights.sum(axis=1) / weight
        scales = chances * _typical_variances(weights) * unit
        means = np.vstack([band.regressions.means for band in self.bands]) * noise_sd
        mean = chances @ means
        covariance = np.tensordot(scales, np.vstack([band.regressions.covariances for band in self.bands]), 1)
        covariance += (means - mean).T * chances @ (means - mean)
        reshapings = np.tile(self.start.hypotheses.sds[:, 2], len(self.bands))
        unseen = scales @ reshapings**2 / (self.start.doubt.about_mean * noise_sd) ** 2
        return Change(self.start, float(weight), np.append(1, mean), np.pad(covariance, (1, 0)), float(unseen))


class _Spread(NamedTuple):
    """The Student-t that stands for a typical new sample's mixture of normals."""

    noise_variance: float  # of s²/σ²
    factor: float  # on every variance
    dof: int

    @classmethod
    def of(cls, weights: Array, solved: list[_Solved]) -> Self:
        """The log of a variance with ν degrees of freedom has a variance of about 2/(ν − 1)."""
        from scipy import optimize  # a program that only predicts is spared the import

        inflations = np.concatenate([each.inflations for each in solved])
        is_likely = weights > 1e-9
        chances = weights[is_likely]
        sds = (np.sqrt(inflations)[:, None] * NOISES)[is_likely]
        doubt = 4 * np.cov(np.log(sds), aweights=chances, ddof=0)
        dof = int(np.clip(np.round(1 + 2 / max(doubt, 1 / MOST_DOF)), LEAST_DOF, MOST_DOF))
        quantile = optimize.brentq(lambda value: chances @ special.ndtr(value / sds) - TAIL, -3 * sds.max(), 0)

        shares = weights.sum(axis=1) * _typical_variances(weights)
        factor = (quantile / special.stdtrit(dof, TAIL)) ** 2 / (shares @ inflations)
        return cls(float(shares.sum()), float(factor), dof)


def _typical_variances(weights: Array) -> Array:
    """Of each hypothesis, 1/E(σ²/s²), which is what a Student-t's squared scale is."""
    return weights.sum(axis=1) / np.maximum(weights @ NOISES**-2, 1e-300)


def _root(covariance: Array, bounds: Array) -> Array:
    """R with RᵀR = covariance. The `bounds` on its diagonal span many orders of size, so they are scaled out first."""
    sds = np.sqrt(np.where(bounds > 1e-200, bounds, 1))
    power, axes = np.linalg.eigh(covariance / sds / sds[:, None])
    kept = power > 1e-12
    return np.sqrt(power[kept])[:, None] * axes[:, kept].T * sds
