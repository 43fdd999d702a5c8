"""Rows that share a curve, with and without a term for their shared error: python shared_curves.py [FITS].

Thirty of the weather curves stand for years, with 20 birds each. `replicates=False` leaves the term out.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import bayesfda as bf

YEARS = 30
BIRDS = 20
WEATHER = pd.read_csv(Path(__file__).parents[1] / "data" / "weather.csv").iloc[:, -365:].to_numpy()
WINDOW = np.exp(-0.5 * ((np.arange(365) - 120) / 25) ** 2)
CASES = [
    ("gaussian", 0.0, 0.5),
    ("poisson", 0.0, 0.5),
    ("binary", 0.0, 1.0),
    ("gaussian", 0.5, 0.5),
    ("gaussian", 0.5, 0.0),
]


def one_fit(family: str, signal_sd: float, year_sd: float, seed: int, replicates: bool | None) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(WEATHER))
    year = order[:YEARS].repeat(BIRDS)
    signal = WEATHER @ WINDOW
    signal = signal_sd * (signal - signal.mean()) / signal.std()
    predictor = (signal + year_sd * rng.normal(size=len(WEATHER)))[year]
    if family == "binary":
        fit = bf.FunctionalClassifier(engine="laplace", random_state=0)
        y = rng.random(len(year)) < expit(predictor)
    else:
        fit = bf.FunctionalRegressor(family=family, engine="laplace" if family == "poisson" else "auto", random_state=0)
        y = rng.poisson(np.exp(1 + predictor)) if family == "poisson" else predictor + rng.normal(size=len(year))
    fit.fit(WEATHER[year], y, replicates=replicates)
    figures = {"any region": float(len(fit.regions()) > 0)}
    if signal_sd:
        new_years = order[YEARS:]
        figures["MSE of new years' signal"] = np.mean((fit.predict(WEATHER[new_years]) - signal[new_years]) ** 2)
    return figures


warnings.simplefilter("ignore")
n_fits = int(sys.argv[1]) if len(sys.argv) > 1 else 40
for family, signal_sd, year_sd in CASES:
    print(f"\n{family}; the signal has SD {signal_sd}, and the years' own effects {year_sd}")
    results = {
        name: pd.DataFrame([one_fit(family, signal_sd, year_sd, seed, replicates) for seed in range(n_fits)]).mean()
        for name, replicates in {"default": None, "replicates=False": False}.items()
    }
    print(pd.DataFrame(results).round(4))
