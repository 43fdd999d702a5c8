import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats


@pytest.fixture(scope="session")
def curves():
    """Sixty random walks on twelve points, and a linear predictor of SD 1."""
    X = np.random.default_rng(0).normal(size=(60, 12)).cumsum(axis=1) / 3
    signal = X @ np.sin(np.arange(12) / 2)
    return X, (signal - signal.mean()) / signal.std()


@pytest.fixture(scope="session")
def study():
    """Two curves, one with a gap, a covariate and ten subjects; and the linear predictor."""
    rng = np.random.default_rng(1)
    names = [f"a_{i}" for i in range(8)] + [f"b_{i}" for i in range(6)]
    table = pd.DataFrame(rng.normal(size=(50, 14)).cumsum(axis=1) / 3, columns=names)
    table["sex"], table["subject"] = rng.choice(["f", "m"], 50), np.arange(50) // 5
    signal = (table["a_2"] - table["a_6"] + rng.normal(0, 0.5, 10)[table["subject"]]).to_numpy()
    table.loc[3, "a_4"] = np.nan
    return table, signal


@pytest.fixture(scope="session")
def agree():
    """Assert that two sets of (chain, draw, ...) draws have the same means and spreads, in Monte Carlo errors."""

    def check(first, second, limit=4.5):
        first, second = np.asarray(first, float), np.asarray(second, float)
        centre = np.median(second, axis=(0, 1))
        for summary in (lambda draws: draws, lambda draws: np.abs(draws - centre)):
            one, other = summary(first), summary(second)
            error = np.hypot(*(array_stats.mcse(each, chain_axis=0, draw_axis=1) for each in (one, other)))
            assert np.max(np.abs(one.mean(axis=(0, 1)) - other.mean(axis=(0, 1))) / error) < limit

    return check
