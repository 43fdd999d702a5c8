"""Simulated data, and the slow dense algebra that the fast formulas are checked against."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse, stats
from scipy.special import gammaln, logsumexp

import bayesfda as bf


def simulate(n=40, p=30, seed=0, noise=0.3):
    """Random-walk curves with a smooth coefficient. The noise is relative to the signal's SD."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)).cumsum(axis=1) / np.sqrt(p) + 0.1 * rng.normal(size=(n, p)) + 1
    signal = X @ np.sin(np.linspace(0, 7, p))
    return X, 5 + signal + noise * signal.std() * rng.normal(size=n)


def study(n_subjects=20, visits=3, sizes=(12, 9), seed=0):
    """Two curves, two covariates and repeated measures, in one table with the outcome `y`."""
    rng = np.random.default_rng(seed)
    n = n_subjects * visits
    subject = np.repeat(np.arange(n_subjects), visits)
    table = pd.DataFrame({"subject": subject + 100, "age": rng.normal(50, 10, n), "sex": rng.choice(["f", "m"], n)})
    y = 0.05 * table["age"] + (table["sex"] == "m") + rng.normal(size=n_subjects)[subject] + 0.5 * rng.normal(size=n)
    for index, (prefix, size) in enumerate(zip(("a_", "b_"), sizes, strict=True)):
        X, signal = simulate(n, size, [seed, index], noise=0)
        table = table.join(pd.DataFrame(X, columns=[f"{prefix}{t + 1}" for t in range(size)]))
        y = y + signal / signal.std()
    return table.assign(y=y)


def fit(model, X, y, sample_weight=None, **options):
    return bf.FunctionalRegressor(model, **{"random_state": 0} | options).fit(X, y, sample_weight)


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else matrix


class DensePart:
    """The posterior of θ = Na + Tu, with `a` flat and u ~ N(0, σ²I), from the normal equations."""

    def __init__(self, features, y, weights, flat, random):
        directions = np.hstack([flat, random])
        design = features @ directions
        penalty = np.diag(np.r_[np.zeros(flat.shape[1]), np.ones(random.shape[1])])
        precision = design.T @ (weights[:, None] * design) + penalty
        coefficients = np.linalg.solve(precision, design.T @ (weights * y))
        self.dof = len(y) - flat.shape[1]
        self.residual = weights @ (y - design @ coefficients) ** 2 + coefficients @ penalty @ coefficients
        self.mean = directions @ coefficients
        self.scale = directions @ np.linalg.solve(precision, directions.T) * self.residual / self.dof
        self.edf = np.trace(np.linalg.solve(precision, precision - penalty))
        self.log_evidence = (
            gammaln(self.dof / 2) - (np.linalg.slogdet(precision)[1] + self.dof * np.log(self.residual)) / 2
        )

    def marginal(self, rows, noise=0.0):
        variance = np.einsum("ij,jk,ik->i", rows, self.scale, rows) + noise * self.residual / self.dof
        return rows @ self.mean, np.sqrt(variance)


@dataclass
class DensePosterior:
    """A brute-force mixture over (flat, random, log prior mass) triples."""

    parts: list
    weights: np.ndarray

    @classmethod
    def of(cls, priors, features, y, weights=None):
        weights = np.ones(len(y)) if weights is None else weights
        parts = [DensePart(features, y, weights, flat, random) for flat, random, _ in priors]
        log_mass = np.array([part.log_evidence + prior[2] for part, prior in zip(parts, priors, strict=True)])
        return cls(parts, np.exp(log_mass - logsumexp(log_mass)))

    def summary(self, rows, values, noise=0.0):
        """The mean and SD of each row's marginal, and its CDF and log density at `values`."""
        centres, scales = np.transpose([part.marginal(rows, noise) for part in self.parts], (1, 0, 2))
        each = stats.t(self.parts[0].dof, centres, scales)
        mean = self.weights @ centres
        sd = np.sqrt(self.weights @ (each.var() + (centres - mean) ** 2))
        return mean, sd, self.weights @ each.cdf(values), np.log(self.weights @ each.pdf(values))


def dense_priors(estimator, log_lambdas):
    """Every combination of rung and log λ for a fit's terms, with the prior that is uniform on each term's edf."""
    record = estimator._fit
    design, sample = record.design, record.training.sample
    identity, terms = np.eye(design.size), list(zip(design.terms, record.solution.priors, strict=True))
    flat = np.hstack([identity[:, :1], *(identity[:, term.columns] @ prior.flat for term, prior in terms)])
    rows = sample.features * np.sqrt(sample.weights)[:, None]
    rows = rows - rows @ flat @ np.linalg.pinv(rows @ flat) @ rows
    priors = [(flat, identity[:, :0], 0.0)]
    for term, prior in terms:
        choices = []
        for rung in prior.rungs:
            random = identity[:, term.columns] @ dense(prior.dictionary)[:, rung.atoms] * rung.scales
            power = np.linalg.svd(rows @ random, compute_uv=False) ** 2
            for log_lambda in log_lambdas:
                share = power / (power + np.exp(log_lambda))
                density = np.sum(share * (1 - share)) / np.sum(power / (power + 1e-11 * power[0]))
                choices.append((random * np.exp(-log_lambda / 2), np.log(rung.weight * density)))
        if choices:
            priors = [(flat, np.hstack([a, b]), mass + more) for _, a, mass in priors for b, more in choices]
    return priors
