"""How often the tests of bias, slope and SEP reject a sound calibration, on new samples from its own population."""

import numpy as np
import pandas as pd
from scipy import stats

import bayesfda as bf

REPEATS = 400
POINTS = 60
N_TEST = 20
CASES = {  # the model, its calibration samples, and the scans of each sample
    "default, 40 samples": (bf.Averaged(), 40, 1),
    "default, 40 samples of 3 scans": (bf.Averaged(), 40, 3),
    "default, 150 samples": (bf.Averaged(), 150, 1),
    "Ridge, 40 samples": (bf.Ridge(), 40, 1),
}


def samples(rng: np.random.Generator, count: int, scans: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Random-walk curves, with a smooth coefficient."""
    curves = rng.normal(size=(count, POINTS)).cumsum(axis=1) / np.sqrt(POINTS)
    outcome = curves @ np.sin(np.linspace(0, 25, POINTS)) + rng.normal(0, 0.7, count)
    ids = np.arange(count).repeat(scans)
    scanned = curves[ids] + rng.normal(0, 0.005, (len(ids), POINTS))
    return pd.DataFrame(scanned, [f"s{each}" for each in ids]), outcome[ids]


def rejections(rng: np.random.Generator, model: bf.Model, count: int, scans: int) -> dict[str, float]:
    fit = bf.FunctionalRegressor(model).fit(*samples(rng, count, scans))
    result = fit.validate(*samples(rng, N_TEST, scans))
    assert result.tests is not None
    limit_by_sec = result.sec * np.sqrt(stats.f.ppf(0.95, N_TEST - 1, count - fit.edf_))
    return {"edf": fit.edf_, **(~result.tests["passed"]), "sep, against SEC": result.sep > limit_by_sec}


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    rates = {name: pd.DataFrame(rejections(rng, *case) for _ in range(REPEATS)).mean() for name, case in CASES.items()}
    print(pd.DataFrame(rates).T.round(3).to_string())
