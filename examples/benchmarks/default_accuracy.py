"""How well the default predicts, and how honest its bands are, beside cross-validated PLS and a REML P-spline.

These shapes of ω played no part in setting the default's prior. Other draws of the simulated spectra did.

    uv run python examples/benchmarks/default_accuracy.py
"""

import argparse
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import bayesfda as bf

DATA = Path(__file__).parents[1] / "data"
METHODS = {"Averaged": (bf.Averaged(), "bayes"), "PLS": (bf.PLS(), "bayes"), "PSpline": (bf.PSpline(40), "reml")}

type Task = tuple[np.ndarray, np.ndarray]


def peaks(t: np.ndarray, centres: list[float], width: float) -> np.ndarray:
    return np.exp(-0.5 * ((t - np.reshape(centres, (-1, 1))) / width) ** 2)


def raw_spectra(n: int, p: int, seed: int) -> Task:
    """A minor constituent among five, under multiplicative scatter and a curved baseline that dwarf it."""
    rng, t = np.random.default_rng(seed), np.linspace(0, 1, p)
    pure = np.array(
        [rng.uniform(0.1, 0.6, 4) @ peaks(t, rng.random(4).tolist(), rng.uniform(0.015, 0.05)) for _ in range(5)]
    )
    shares = rng.dirichlet([6, 20, 20, 30, 30], n)
    baseline = rng.normal(size=(n, 4)) * [0.4, 0.2, 0.1, 0.05] @ np.polynomial.legendre.legvander(2 * t - 1, 3).T
    X = (shares @ pure + 0.4) * rng.lognormal(0, 0.12, (n, 1)) + baseline + 1e-3 * rng.normal(size=(n, p))
    return X, shares[:, 0] + 0.002 * rng.normal(size=n)


def real_tasks() -> dict[str, Task]:
    weather, dti = pd.read_csv(DATA / "weather.csv"), pd.read_csv(DATA / "dti.csv").query("visit == 1")
    tasks = {"gasoline": bf.load_gasoline()} | {
        f"tecator {name}": bf.load_tecator(name) for name in ("fat", "protein", "water")
    }
    tasks |= {"weather": (weather.iloc[:, 1:], weather["log_precip"]), "dti": (dti.filter(like="cca_"), dti["pasat"])}
    usable = {name: y.notna() & X.notna().all(axis=1) & ~X.duplicated() for name, (X, y) in tasks.items()}
    return {name: (X[usable[name]].to_numpy(), y[usable[name]].to_numpy()) for name, (X, y) in tasks.items()}


def truths(t: np.ndarray) -> dict[str, np.ndarray]:
    return {
        "decay": np.exp(-4 * t),
        "waves": np.cos(7 * np.pi * t),
        "step": np.where(t < 0.65, 0.3, -1.0),
        "triangle": np.maximum(0, 1 - np.abs(t - 0.75) / 0.12),
        "two peaks": np.array([1, -0.6]) @ peaks(t, [0.15, 0.7], 0.03),
        "comb": np.resize([1, 1, -1], 7) @ peaks(t, np.linspace(0.1, 0.9, 7).tolist(), 0.015),
    }


def prediction_rows(splits: int) -> Iterator[dict[str, object]]:
    tasks = [(name, *task, int(0.8 * len(task[1]))) for name, task in real_tasks().items()]
    tasks += [
        (f"raw spectra {1 + seed}, n = {n}", *raw_spectra(n + 100, 180, 1 + seed), n)
        for seed, n in enumerate([20, 20, 30, 30, 50, 50])
    ]
    for (task, X, y, size), seed, (name, (model, smoothing)) in product(tasks, range(splits), METHODS.items()):
        train = np.random.default_rng(seed).permutation(len(y)) < size
        fit = bf.FunctionalRegressor(model, smoothing=smoothing).fit(X[train], y[train])
        result = fit.validate(X[~train], y[~train])
        yield {"task": task, "method": name, "mse": result.rmse**2, "coverage": result.coverage}


def band_rows(replicates: int) -> Iterator[dict[str, object]]:
    tasks, rng = real_tasks(), np.random.default_rng(0)
    curves = {name: tasks[name][0] for name in ("gasoline", "tecator fat", "weather", "dti")}
    for (data, X), r2 in product((curves | {"raw spectra": raw_spectra(40, 180, 9)[0]}).items(), (0.9, 0.99)):
        for (shape, omega), _ in product(truths(np.linspace(0, 1, X.shape[1])).items(), range(replicates)):
            y = X @ omega + rng.normal(size=len(X)) * (X @ omega).std() * np.sqrt(1 / r2 - 1)
            for name, (model, smoothing) in METHODS.items():
                bands = bf.FunctionalRegressor(model, quadrature="sum", smoothing=smoothing).fit(X, y).coefficient()
                yield {"method": name, "case": f"{data}, {shape}, R² {r2}"} | band_scores(bands.to_dataframe(), omega)


def band_scores(bands: pd.DataFrame, omega: np.ndarray) -> dict[str, float]:
    """The interval score is the width plus 40 times any miss. It and the error are relative to ω's size."""
    size, miss = np.sqrt(np.mean(omega**2)), np.abs(omega - omega.clip(bands["lower"], bands["upper"]))
    return {
        "error": np.mean((bands["mean"] - omega) ** 2) / size**2,
        "interval score": np.mean(bands["upper"] - bands["lower"] + 40 * miss) / size,
        "coverage": np.mean(miss == 0),
        "simultaneous": float(np.all((bands["simultaneous_lower"] <= omega) & (omega <= bands["simultaneous_upper"]))),
    }


def main(replicates: int) -> None:
    predictions = pd.DataFrame(prediction_rows(replicates)).groupby(["task", "method"], sort=False).mean().unstack()
    ratios = np.sqrt(predictions["mse"].div(predictions["mse", "PLS"], axis=0)).drop(columns="PLS")
    ratios.loc["geometric mean"] = np.exp(np.log(ratios).mean())
    print("RMSE ÷ that of PLS", ratios.round(3).to_string(), sep="\n", end="\n\n")
    print(
        "Coverage of 95% prediction intervals",
        predictions["coverage"].mean().round(3).to_string(),
        sep="\n",
        end="\n\n",
    )

    cases = pd.DataFrame(band_rows(replicates)).groupby(["method", "case"], sort=False).mean()
    summary = np.exp(np.log(cases[["error", "interval score"]]).groupby("method").mean())
    summary = summary.join(cases[["coverage", "simultaneous"]].groupby("method").mean())
    print(summary.assign(worst=cases["coverage"].groupby("method").min()).round(3).to_string(), end="\n\n")
    print("The default's worst cases", cases.loc["Averaged"].nsmallest(8, "coverage").round(2).to_string(), sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--replicates", type=int, default=10)
    main(parser.parse_args().replicates)
