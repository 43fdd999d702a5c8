"""Checks on the outcomes of docs/outcomes.md that take too long for the test suite. From the project's root:

python -m examples.benchmarks.outcomes calibration [--engine pymc]    simulation-based calibration of each family
python -m examples.benchmarks.outcomes survey                         coverage under informative sampling
python -m examples.benchmarks.outcomes hazards                        coverage under ties and awkward baselines
python -m examples.benchmarks.outcomes scale                          the cost of a survival fit as the rows grow
"""

import argparse
import time
import tracemalloc
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

import bayesfda as bf
from bayesfda.arrays import normalized
from bayesfda.fitting.record import Fit
from bayesfda.fitting.solving import solve
from bayesfda.inference.posterior import Draws
from bayesfda.results import prior
from bayesfda.results.prediction import predictors
from examples.benchmarks.sampler_calibration import random_curves, uniformity

FAMILIES = ("binomial", "gamma", "beta", "ordinal", "survival")
TYPICAL_LOG = {"gamma": 1.5, "beta": 3.0, "ordinal": 0.0, "survival": 0.3}  # of the family's parameters
PRIOR_SD = 0.5  # of those logs, and of the intercept


def example(family: str, X: Any, signal: np.ndarray, model: Any = None, **options: Any) -> Any:
    """A fit to outcomes that are simulated from this linear predictor."""
    rng = np.random.default_rng(0)
    size = len(signal)
    if family == "survival":
        onset = rng.exponential(np.exp(-signal)) ** 0.7
        leaving = rng.uniform(0, 3, size)
        return bf.FunctionalSurvival(model, **options).fit(X, np.minimum(onset, leaving), event=onset < leaving)
    if family == "ordinal":
        grades = np.digitize(signal + rng.logistic(size=size), [-1.5, 0, 1])
        return bf.FunctionalClassifier(model, method="ordinal", **options).fit(X, grades)
    regressor = bf.FunctionalRegressor(model, family=family, **options)
    chance = special.expit(signal)
    if family == "binomial":
        trials = rng.integers(1, 9, size)
        return regressor.fit(X, rng.binomial(trials, chance), trials=trials)
    y = rng.gamma(5, np.exp(signal) / 5) if family == "gamma" else rng.beta(20 * chance, 20 * (1 - chance))
    return regressor.fit(X, y)


def ranks(family: str, engine: str, runs: int, seed: int = 0) -> pd.DataFrame:
    """For each data set drawn from a prior, the share of the posterior that lies below the truth.

    The default priors of the intercept and of a family's parameters are flat or very wide. The truth comes from
    narrower ones, and the draws are weighted by the ratio. So it is the default model that is fitted, on either engine.
    """
    rng = np.random.default_rng(seed)
    X = random_curves(rng, 80, 8)
    pilot = example(family, X, X[:, 3], bf.Ridge(), engine="laplace", random_state=seed)._fit
    sample = pilot.training.sample
    truths = prior.draws(pilot, pilot.settings.draws, intercept=0.0).draws
    truths.theta[:, 0] += rng.normal(0, PRIOR_SD, len(truths.theta))
    for values in truths.parameters.values():
        values[:] = rng.lognormal(TYPICAL_LOG[family], PRIOR_SD, len(values))
    parameters = pilot.family.of_rows(truths.parameters, np.ones(1), sample.trials)
    outcomes = pilot.family.draw(predictors(truths, pilot.solution.rows(sample)), parameters, rng)
    if family == "survival":
        leaving = np.exp(rng.uniform(1, pilot.family.n_segments + 2, outcomes.shape))
        outcomes = np.where(outcomes < leaving, outcomes, -leaving)
    # Choosing data sets by their outcomes alone leaves each posterior, and so the ranks' distribution, as it was.
    usable = np.ptp(outcomes, axis=1) > 0
    if family == "beta":
        usable &= (np.abs(outcomes - 0.5) < 0.5 - 1e-12).all(axis=1)

    shares = []
    for run in np.flatnonzero(usable)[:runs]:
        y = outcomes[run]
        settings = replace(pilot.settings, engine=engine, draws=1000, seed=int(run))
        drawn = solve(pilot.design, replace(sample, outcome=y), settings).posterior.chains
        weights = normalized(_log_prior_ratio(pilot, drawn, family))
        true = _quantities(pilot, truths.take(np.array([run])), y)
        shares.append({name: weights @ (values < true[name]) for name, values in _quantities(pilot, drawn, y).items()})
    return pd.DataFrame(shares)


def _log_prior_ratio(pilot: Fit, draws: Draws, family: str) -> np.ndarray:
    ratio = -((draws.theta @ pilot.solution.average_row / PRIOR_SD) ** 2) / 2
    for name, values in draws.parameters.items():
        logs = np.log(values)
        ratio -= ((logs - TYPICAL_LOG[family]) / PRIOR_SD) ** 2 / 2 + pilot.posterior.hierarchy.parameters[name](logs)
    return ratio


def _quantities(pilot: Fit, draws: Draws, y: np.ndarray) -> dict[str, np.ndarray]:
    sample = pilot.training.sample
    predictor = draws.theta @ sample.features.T
    parameters = pilot.family.of_rows(draws.parameters, np.ones(1), sample.trials)
    return draws.parameters | {
        "intercept": draws.theta[:, 0],
        "omega": draws.theta[:, 4],
        "predictor": predictor[:, 0],
        "log_likelihood": pilot.family.log_density(y, predictor, parameters).sum(axis=1),
        "log_lambda": draws.log_lambdas[:, 0],
    }


def calibration(runs: int, engine: str) -> None:
    for family in FAMILIES:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            p_values = uniformity(ranks(family, engine, runs))
        figures = ", ".join(f"{name} {value:.3f}" for name, value in p_values.items())
        print(f"{family}, {runs} runs, {len(caught)} warned: {figures}", flush=True)


def study_table(rng: np.random.Generator, rows: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Curves and an age, and the curves' part of a linear predictor, of SD about 0.6."""
    curves = random_curves(rng, rows, 20)
    table = pd.DataFrame(curves).add_prefix("x").assign(age=rng.normal(size=rows))
    return table, curves @ np.sin(np.linspace(0, 5, 20)) / 5


def _options(run: int) -> dict[str, Any]:
    return {"terms": [bf.Curve("x"), "age"], "engine": "laplace", "draws": 1000, "random_state": run}


def _recovery(fit: Any, truth: float) -> dict[str, float]:
    age = fit.fixed_effects_.loc["age"]
    return {"error": age["mean"] - truth, "sd": age["sd"], "coverage": age["lower"] < truth < age["upper"]}


def _summarized(runs: list[dict[str, float]]) -> pd.Series:
    table = pd.DataFrame(runs).astype(float)
    return table.mean().rename({"error": "bias"}).combine_first(pd.Series({"SD of estimates": table["error"].std()}))


def survey(runs: int) -> None:
    """About 600 of 100,000 are sampled, by their age, their outcome and chance. Age has the effect 0.4, and ω is 0."""
    rng = np.random.default_rng(0)
    table, _ = study_table(rng, 100_000)
    age = table["age"].to_numpy()
    size = len(age)
    populations = {
        "gaussian": 0.4 * age + rng.normal(size=size) * (0.6 + np.abs(age) / 2),
        "poisson": rng.poisson(np.exp(0.4 * age)),
        "two classes": 1.0 * (rng.logistic(size=size) < 0.4 * age - 1),
        "ordinal": np.digitize(0.4 * age + rng.logistic(size=size), [-1, 0.5, 2]),
        "survival": rng.exponential(np.exp(-0.4 * age)),
    }
    results = {}
    for name, y in populations.items():
        extremity = ((y - y.mean()) / y.std()).clip(-2, 2)
        chances = np.exp(rng.normal(0, 0.7, size) + 0.4 * age + extremity * (1 + np.tanh(age) / 2) / 2)
        chances *= 600 / chances.sum()
        found = []
        for run in range(runs):
            rows = rng.random(size) < chances
            fit = _surveyed(name, table[rows], y[rows], 1 / chances[rows], _options(run) | {"weighting": "survey"})
            found.append(_recovery(fit, 0.4) | {"false regions": not fit.regions().empty})
        results[name] = _summarized(found)
    print(pd.DataFrame(results).T.round(3).to_string())


def _surveyed(name: str, X: pd.DataFrame, y: np.ndarray, weights: np.ndarray, options: dict[str, Any]) -> Any:
    model = bf.PSpline(8)
    if name == "survival":
        return bf.FunctionalSurvival(model, **options).fit(X, np.minimum(y, 2), y < 2, sample_weight=weights)
    if name in ("two classes", "ordinal"):
        method = "ordinal" if name == "ordinal" else "logistic"
        return bf.FunctionalClassifier(model, method=method, **options).fit(X, y, weights)
    return bf.FunctionalRegressor(model, family=name, **options).fit(X, y, weights)


def hazards(runs: int) -> None:
    """Of 500 rows, about a third are censored at random. Age has the log hazard ratio 0.7."""
    onsets = {  # as functions of the cumulative baseline hazard
        "Weibull": lambda level: level**0.6,
        "log-logistic": lambda level: np.expm1(level.clip(max=50)) ** 0.4,
        "Gompertz, by age": lambda level: np.log1p(level * 3000) / 8,
        "a third never fail": lambda level: -np.log((1 - level / 1.1).clip(1e-300)) / 2,
    }
    cases = {name: (onset, 0.0) for name, onset in onsets.items()}
    cases |= {f"Weibull, in {round(3 / step)} visits": (onsets["Weibull"], step) for step in (0.25, 0.75)}
    results = {}
    for name, (onset, step) in cases.items():
        rng = np.random.default_rng(0)
        found = []
        for run in range(runs):
            table, signal = study_table(rng, 500)
            times = onset(rng.exponential(np.exp(-signal - 0.7 * table["age"].to_numpy())))
            leaving = rng.uniform(0, 3, 500)
            if step:
                times = np.ceil(times / step) * step
                leaving = np.ceil(leaving / step) * step
            fit = bf.FunctionalSurvival(bf.PSpline(8), **_options(run))
            found.append(_recovery(fit.fit(table, np.minimum(times, leaving), times <= leaving), 0.7))
        results[name] = _summarized(found)
    print(pd.DataFrame(results).T.round(3).to_string())


def scale() -> None:
    for rows in (2_000, 20_000, 200_000):
        table, signal = study_table(np.random.default_rng(0), rows)
        tracemalloc.start()
        start = time.process_time()
        example("survival", table, signal, bf.PSpline(), **_options(0))
        seconds = time.process_time() - start
        print(f"{rows:,} rows: {seconds:.2f} s of processor time, {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB")
        tracemalloc.stop()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("check", choices=["calibration", "survey", "hazards", "scale"])
    parser.add_argument("--runs", type=int, default=200, help="data sets for each case")
    parser.add_argument("--engine", default="laplace", help="for the calibration")
    given = parser.parse_args()
    checks = {
        "calibration": lambda: calibration(given.runs, given.engine),
        "survey": lambda: survey(given.runs),
        "hazards": lambda: hazards(given.runs),
        "scale": scale,
    }
    checks[given.check]()
