"""Checks on the sampling engine that take too long for the test suite.

python sampler_calibration.py calibration [--runs 200]    simulation-based calibration of every family
python sampler_calibration.py rungs                       Laplace weights of the rungs against a long exact run
python sampler_calibration.py outliers                    Student-t against 5% of gross errors
"""

import argparse
import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pymc as pm
from scipy import stats

import bayesfda as bf
from bayesfda.inference import sampling
from bayesfda.results import prior
from bayesfda.results.prediction import predictors, simulate

FAMILIES = ("gaussian", "student_t", "bernoulli", "poisson", "negative_binomial")


def estimator(family: str, model: object = None, **options: object) -> bf.FunctionalRegressor | bf.FunctionalClassifier:
    if family == "bernoulli":
        return bf.FunctionalClassifier(model, **options)
    return bf.FunctionalRegressor(model, family=family, **options)


def random_curves(rng: np.random.Generator, rows: int, points: int) -> np.ndarray:
    return rng.normal(size=(rows, points)).cumsum(axis=1) / np.sqrt(points)


def ranks(family: str, model: object, runs: int, seed: int = 0) -> pd.DataFrame:
    """For each data set drawn from the prior, the share of posterior draws that lie below the truth.

    Flat priors cannot be drawn from, so σ and the intercept get proper ones. The rest are the defaults.
    """
    rng = np.random.default_rng(seed)
    X = random_curves(rng, 40, 8)
    priors = {"intercept": pm.Normal.dist(0 if family == "bernoulli" else 1, 0.5)}
    priors |= {"sigma": pm.LogNormal.dist(0, 0.5)} if family in ("gaussian", "student_t") else {}
    pilot = estimator(family, model, priors=priors, random_state=seed).fit(X, np.arange(40) % 2)._fit
    truths = prior.draws(pilot, pilot.settings.draws).draws
    rows = pilot.solution.rows(pilot.training.sample)
    outcomes = simulate(pilot, predictors(truths, rows), truths, rows, rng, factor=1)
    # Choosing data sets by their outcomes alone leaves each posterior, and so the ranks' distribution, as it was.
    usable = np.flatnonzero((np.ptp(outcomes, axis=1) > 0) & (np.abs(outcomes).max(axis=1) < 1e4))

    def quantities(draws: object, y: np.ndarray) -> dict[str, np.ndarray]:
        predictor = draws.theta @ pilot.training.sample.features.T
        found = {"intercept": draws.theta[:, 0], "omega": draws.theta[:, 4], "predictor": predictor[:, 0]}
        parameters = pilot.family.of_rows(draws.parameters, np.ones(1))
        found["log_likelihood"] = pilot.family.log_density(y, predictor, parameters).sum(axis=1)
        return found | {"log_lambda": draws.log_lambdas[:, 0]} | draws.parameters

    rows = []
    for run in usable[:runs]:
        y = outcomes[run]
        fit = estimator(family, model, priors=priors, draws=400, random_state=int(run)).fit(X, y)
        true, drawn = quantities(truths.take(np.array([run])), y), quantities(fit._fit.posterior.chains, y)
        # Ties are broken at random, since a sparse ω is often exactly zero.
        below, tied = ({name: np.sum(test(drawn[name], true[name])) for name in true} for test in (np.less, np.equal))
        rows.append({name: (below[name] + rng.random() * (tied[name] + 1)) / 401 for name in true})
    return pd.DataFrame(rows)


def uniformity(shares: pd.DataFrame) -> pd.Series:
    """Kolmogorov–Smirnov p-values: the smaller of the ranks', and that of their distance from ½, which sees width."""
    return shares.apply(lambda u: min(stats.kstest(each, "uniform").pvalue for each in (u, np.abs(2 * u - 1))))


def calibration(runs: int) -> None:
    cases = [(family, bf.Ridge(), runs) for family in FAMILIES]
    cases += [(family, bf.Sparse(4), runs // 5) for family in ("gaussian", "bernoulli", "poisson")]
    for family, model, count in cases:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            p_values = uniformity(ranks(family, model, count))
        figures = ", ".join(f"{name} {value:.3f}" for name, value in p_values.items())
        print(f"{family}, {model}, {count} runs, {len(caught)} warned: {figures}", flush=True)


def rung_cases() -> Iterator[tuple[str, str, object, np.ndarray]]:
    (X, octane), rng = bf.load_gasoline(), np.random.default_rng(0)
    yield "gasoline, above the median", "bernoulli", X, octane > octane.median()
    yield "gasoline, 3 gross errors", "student_t", X, octane + 5 * (np.arange(60) % 20 == 7)
    yield "Tecator fat", "student_t", *bf.load_tecator()
    X = random_curves(rng, 150, 60)
    signal = X @ np.sin(np.linspace(0, 9, 60))
    signal /= signal.std()
    yield "simulated", "bernoulli", X, rng.logistic(size=150) < 2 * signal
    yield "simulated", "poisson", X, rng.poisson(np.exp(1 + signal / 2))
    yield "simulated", "negative_binomial", X, rng.poisson(np.exp(1 + signal / 2) * rng.gamma(3, 1 / 3, 150))


def rungs(draws: int = 8000) -> None:
    """The Gibbs sampler moves between rungs, so a long run of it needs no approximation."""
    rows = {}
    for name, family, X, y in rung_cases():
        fit = estimator(family, random_state=0).fit(X, y)._fit
        sample = fit.training.sample.merged()[0]
        ours = fit.posterior
        long = sampling.sample(ours.hierarchy, fit.design, sample, draws, np.random.default_rng(1), by_gibbs=True)
        row = {"long run's ESS": long.convergence.ess}
        row["total variation"] = np.abs(ours.rung_weights(0) - long.rung_weights(0)).sum() / 2
        for label, matrix in {"ω": fit.design.omega_rows(fit.curve(None)), "η": sample.features}.items():
            got, wanted = ours.linear(matrix), long.linear(matrix)
            row[f"{label} shift, worst"] = np.max(np.abs(got.mean - wanted.mean) / wanted.sd)
            ratios = np.quantile(got.sd / wanted.sd, [0, 0.5, 1])
            row |= dict(zip([f"{label} SD ratio, least", f"{label} median", f"{label} most"], ratios, strict=True))
        rows[f"{family}: {name}"] = row
    print(pd.DataFrame(rows).T.round(2).to_string())


def outliers(splits: int = 6) -> None:
    """A quarter of the rows are held out. 5% of the others get an error of 3 to 6 SDs of y, of either sign."""
    rng = np.random.default_rng(0)
    curves = random_curves(rng, 200, 60)
    simulated = curves @ np.sin(np.linspace(0, 9, 60)) + rng.normal(size=200)
    sets = {"gasoline": bf.load_gasoline(), "Tecator fat": bf.load_tecator(), "simulated": (curves, simulated)}
    for name, (X, y) in sets.items():
        first = np.sort(np.unique(np.asarray(X), axis=0, return_index=True)[1])
        X, y, squares, found = np.asarray(X)[first], np.asarray(y)[first], [], []
        for split in range(splits):
            test = rng.permutation(len(y)) % 4 == 0
            bad = rng.choice(np.sum(~test), int(np.ceil(0.05 * np.sum(~test))), replace=False)
            clean, dirty = y[~test], y[~test]
            dirty[bad] += rng.choice([-1, 1], len(bad)) * rng.uniform(3, 6, len(bad)) * y.std()
            pairs = ("gaussian", clean), ("student_t", clean), ("gaussian", dirty), ("student_t", dirty)
            fits = [estimator(family, random_state=split).fit(X[~test], outcome) for family, outcome in pairs]
            squares.append([np.mean((fit.predict(X[test]) - y[test]) ** 2) for fit in fits])
            weights = fits[-1].row_weights_.to_numpy()
            found.append([len(bad), np.isin(bad, weights.argsort()[: len(bad)]).sum(), np.sum(weights[bad] < 0.1)])
            found[-1].append(np.sum(np.delete(weights, bad) < 0.1))
        errors = np.sqrt(np.mean(squares, axis=0))
        print(name, "RMSE of Gaussian and Student-t, clean and then contaminated:", errors.round(3))
        print(
            "  {} errors: {} have the lowest weights, {} are named, with {} other rows".format(*np.sum(found, axis=0))
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("check", choices=["calibration", "rungs", "outliers"])
    parser.add_argument("--runs", type=int, default=200, help="data sets for each family")
    arguments = parser.parse_args()
    {"calibration": lambda: calibration(arguments.runs), "rungs": rungs, "outliers": outliers}[arguments.check]()
