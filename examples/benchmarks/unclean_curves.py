"""How often the 95% interval of `effect` covers a known ω when curves are sparse or noisy, and how wide it is.

Each case is fitted 24 times with the default model: four shapes of ω, three values of R², and two rounds. A fit gives
six windows. Errors are in units of the largest |ω| times the span of t. Names of cases may be given to run only those.

    uv run python examples/benchmarks/unclean_curves.py [--rounds 2] [CASE ...]
"""

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import bayesfda as bf

DATA = Path(__file__).parents[1] / "data"
WINDOWS = [(0, 1), (0, 0.5), (0.5, 1), (0.2, 0.4), (0.5, 0.7), (0.8, 1)]
R_SQUARED = (0.5, 0.9, 0.99)
N_NEW = 60
FINE = np.linspace(0, 1, 2001)
SHAPES: list[Callable[[np.ndarray], np.ndarray]] = [
    lambda t: np.sin(2 * np.pi * t),
    lambda t: np.exp(-0.5 * ((t - 0.6) / 0.1) ** 2),
    lambda t: np.cos(3 * np.pi * t),
    lambda t: np.maximum(0, 1 - 2 * t),
]


class Case(NamedTuple):
    curves: np.ndarray
    spoil: Callable[[np.ndarray, np.random.Generator], np.ndarray]
    options: dict[str, Any]


def five_points(X: np.ndarray, rng: np.random.Generator, share_whole: float = 0.0) -> np.ndarray:
    kept = (rng.random(X.shape).argsort(axis=1) < 5) | (rng.random((len(X), 1)) < share_whole)
    return np.where(kept, X, np.nan)


def sparse(X: np.ndarray, share_whole: float = 0.0) -> Case:
    return Case(X, partial(five_points, share_whole=share_whole), {"missing": "impute"})


def noisy(X: np.ndarray, sd: float) -> Case:
    return Case(X, lambda curves, rng: curves + rng.normal(0, sd, curves.shape), {"noisy": True})


def cases() -> dict[str, Case]:
    dti = pd.read_csv(DATA / "dti.csv").filter(like="cca_").dropna().to_numpy()
    tecator = bf.load_tecator()[0].drop_duplicates().to_numpy()
    walks = np.random.default_rng(0).normal(size=(150, 60)).cumsum(axis=1)
    return {
        "dti-five": sparse(dti),
        "dti-mixed": sparse(dti[::2], share_whole=0.3),
        "tecator-five": sparse(tecator),
        "walks-five": sparse(walks),
        "dti-noise": noisy(dti, 0.05),
        "tecator-noise": noisy(tecator, 0.1),
        "walks-noise": noisy(walks, 4),
        "weather-noise": noisy(pd.read_csv(DATA / "weather.csv").iloc[:, 1:].to_numpy(), 3),
        "gasoline-noise": noisy(bf.load_gasoline()[0].to_numpy(), 0.005),
    }


def scored(fit: Any, shape: Callable[[np.ndarray], np.ndarray]) -> dict[str, float]:
    effects = pd.DataFrame([fit.effect(start, stop) for start, stop in WINDOWS])
    truth = np.array([shape(start + (stop - start) * FINE).mean() * (stop - start) for start, stop in WINDOWS])
    return {
        "coverage": np.mean((effects["lower"] < truth) & (truth < effects["upper"])),
        "width": np.mean(effects["upper"] - effects["lower"]),
        "error": np.mean(np.abs(effects["mean"] - truth)),
    }


def trials(case: Case, rounds: int) -> Iterator[dict[str, Any]]:
    X = case.curves
    t = np.linspace(0, 1, X.shape[1])
    for seed, (_, shape, r_squared) in enumerate(product(range(rounds), SHAPES, R_SQUARED)):
        rng = np.random.default_rng([7, seed])
        signal = np.trapezoid(X * shape(t), t)
        noise_sd = signal.std() * np.sqrt(1 / r_squared - 1)
        y = rng.normal(signal, noise_sd)
        spoilt = case.spoil(X, rng)

        started = time.process_time()
        fit = bf.FunctionalRegressor(terms=[bf.Curve(**case.options)], grid=t, random_state=0).fit(spoilt, y)
        cost = time.process_time() - started
        new = rng.choice(len(X), N_NEW)
        bounds = fit.predict_interval(case.spoil(X[new], rng))
        outcomes = rng.normal(signal[new], noise_sd)
        predicted = np.mean((bounds["lower"] < outcomes) & (outcomes < bounds["upper"]))
        yield {"fit": "allowed for", **scored(fit, shape), "outcomes": predicted, "CPU s": cost}

        yield {"fit": "clean curves", **scored(bf.FunctionalRegressor(grid=t).fit(X, y), shape)}
        if "noisy" in case.options:
            yield {"fit": "ignored", **scored(bf.FunctionalRegressor(grid=t).fit(spoilt, y), shape)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--rounds", type=int, default=2)
    arguments = parser.parse_args()
    known = cases()
    for name in arguments.names or known:
        table = pd.DataFrame(trials(known[name], arguments.rounds)).groupby("fit").mean().rename_axis(name)
        print(table.round(3).to_string(na_rep=""), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
