"""How often `regions()` finds a known effect, and how often it is wrong, beside two simultaneous bands.

These cases played no part in setting the search's constants, although other shapes of ω on the same curves did.

    uv run python examples/benchmarks/regions.py [--sampled | --models]
"""

import argparse
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

import bayesfda as bf

DATA = Path(__file__).parents[1] / "data"
NEGLIGIBLE = 0.02  # of ω's largest size


class Curves(NamedTuple):
    X: np.ndarray
    r_squared: tuple[float, ...]


class Region(NamedTuple):
    start: float
    stop: float
    sign: int


def exposures(n: int, p: int, correlation: float) -> np.ndarray:
    lags = np.abs(np.subtract.outer(np.arange(p), np.arange(p)))
    return np.random.default_rng(0).multivariate_normal(np.zeros(p), correlation**lags, n)


def curve_sets() -> dict[str, Curves]:
    dti = pd.read_csv(DATA / "dti.csv").query("visit == 1").filter(like="cca_").dropna()
    return {
        "gasoline": Curves(bf.load_gasoline()[0].to_numpy(), (0.9, 0.99)),
        "tecator": Curves(bf.load_tecator()[0].drop_duplicates().to_numpy(), (0.9, 0.99)),
        "weather": Curves(pd.read_csv(DATA / "weather.csv").iloc[:, 1:].to_numpy(), (0.8, 0.95)),
        "dti": Curves(dti.to_numpy(), (0.3, 0.8)),
        "exposures": Curves(exposures(800, 52, 0.8), (0.03, 0.2)),
    }


def shapes(p: int) -> Iterator[np.ndarray]:
    t = np.linspace(0, 1, p)

    def peak(centre: float, width: float) -> np.ndarray:
        return np.exp(-0.5 * ((t - centre) / width) ** 2)

    yield np.cos(3 * np.pi * t)
    yield -1.0 * ((t > 0.55) & (t < 0.75))
    yield peak(0.3, 0.025) - peak(0.72, 0.025)
    yield np.maximum(0, 1 - 4 * t)
    yield peak(0.25, 0.05) + 0.3 * peak(0.7, 0.05)


def scanned(fit: Any) -> list[Region]:
    return [Region(row.start, row.stop, row.sign) for row in fit.regions().itertuples()]


def outside_band(fit: Any) -> list[Region]:
    bands = fit.coefficient()
    signs = np.sign(bands["mean"]) * (bands["simultaneous_lower"] * bands["simultaneous_upper"] > 0)
    runs = [(sign, list(run)) for sign, run in groupby(range(len(signs)), key=signs.to_numpy().__getitem__)]
    return [Region(run[0], run[-1], int(sign)) for sign, run in runs if sign]


def score(regions: list[Region], truth: np.ndarray) -> dict[str, float]:
    if not truth.any():
        return {"found in noise": bool(regions)}
    signs = np.zeros(len(truth))
    for region in regions:
        signs[int(region.start) : int(region.stop) + 1] = region.sign
    negligible = NEGLIGIBLE * np.abs(truth).max()
    sums = [region.sign * truth[int(region.start) : int(region.stop) + 1].sum() for region in regions]
    return {
        "found": bool(regions),
        "false": any(total <= 1e-6 * negligible for total in sums),
        "share": truth @ signs / np.abs(truth).sum(),
        "spill": np.mean((signs * truth)[signs != 0] <= negligible) if regions else np.nan,
    }


def share_of_draws_right(fit: Any) -> float:
    """Whether the guarantee holds in draws that did not choose the regions."""
    omega = fit.to_arviz()["posterior"]["omega"]
    right = [sign * omega.sel(t=slice(start, stop)).sum("t") > 0 for start, stop, sign in scanned(fit)]
    return float(np.all(right, axis=0).mean())


def gaussian_outcomes(curves: Curves, replicates: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Pairs of a true ω and an outcome."""
    rng = np.random.default_rng(1)
    n, p = curves.X.shape
    for truth in shapes(p):
        signal = curves.X @ truth
        for r_squared in np.repeat(curves.r_squared, replicates):
            yield truth, signal + signal.std() * np.sqrt(1 / r_squared - 1) * rng.normal(size=n)
    for _ in range(4 * replicates):
        yield np.zeros(p), rng.normal(size=n)


def gaussian_study(replicates: int) -> None:
    rows = []
    guarantees = []
    for name, curves in curve_sets().items():
        for truth, y in gaussian_outcomes(curves, replicates):
            default = bf.FunctionalRegressor(quadrature="sum", random_state=1).fit(curves.X, y)
            spline = bf.FunctionalRegressor(bf.PSpline(40), smoothing="reml", quadrature="sum").fit(curves.X, y)
            answers = {"regions()": scanned(default), "band": outside_band(default), "spline": outside_band(spline)}
            rows += [{"curves": name, "method": method} | score(found, truth) for method, found in answers.items()]
            if answers["regions()"]:
                guarantees.append(share_of_draws_right(default))
    table = pd.DataFrame(rows).set_index(["method", "curves"]).astype(float)
    print(table.groupby("method").mean().round(3), table.loc["regions()"].groupby("curves").mean().round(3), sep="\n\n")
    print(f"\nFresh draws with every sign right: mean {np.mean(guarantees):.3f}, least {np.min(guarantees):.3f}")


def model_study(replicates: int) -> None:
    models = [
        bf.Averaged(),
        bf.PLS(),
        bf.PCR(),
        bf.FPLS(),
        bf.FPCR(),
        bf.Ridge(),
        bf.PSpline(),
        bf.PSpline(10),
        bf.Spline(),
    ]
    estimators = {repr(model): bf.FunctionalRegressor(model, quadrature="sum") for model in models}
    estimators["Ridge(), λ = 0.001"] = bf.FunctionalRegressor(bf.Ridge(), quadrature="sum", smoothing=1e-3)
    rows = []
    for curves in curve_sets().values():
        for truth, y in gaussian_outcomes(curves, replicates):
            rows += [
                {"model": name} | score(scanned(each.fit(curves.X, y)), truth) for name, each in estimators.items()
            ]
    print(pd.DataFrame(rows).set_index("model").astype(float).groupby("model", sort=False).mean().round(2))


def sampled_study(replicates: int) -> None:
    rng = np.random.default_rng(2)
    rows = []
    for X in (curve_sets()["dti"].X, exposures(400, 52, 0.8)):
        for truth in [*shapes(X.shape[1]), *np.zeros((2, X.shape[1]))] * replicates:
            signal = X @ truth
            signal = (signal - signal.mean()) / (signal.std() or 1)
            classes = bf.FunctionalClassifier(quadrature="sum", random_state=1)
            classes.fit(X, rng.random(len(X)) < special.expit(1.5 * signal))
            counts = bf.FunctionalRegressor(family="poisson", quadrature="sum", random_state=1)
            counts.fit(X, rng.poisson(np.exp(1 + 0.3 * signal)))
            rows += [{"family": "binary"} | score(scanned(classes), truth)]
            rows += [{"family": "poisson"} | score(scanned(counts), truth)]
    print(pd.DataFrame(rows).set_index("family").astype(float).groupby("family").mean().round(3))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    study = parser.add_mutually_exclusive_group()
    study.add_argument("--models", action="store_true", help="other models, in place of the two bands")
    study.add_argument("--sampled", action="store_true", help="binary and count outcomes, in place of Gaussian ones")
    parser.add_argument("--replicates", type=int, default=5)
    options = parser.parse_args()
    run = sampled_study if options.sampled else model_study if options.models else gaussian_study
    run(options.replicates)
