"""A new level of a group that has only a few."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesfda as bf

N_LEVELS = 5


def test_the_interval_is_the_classical_one_where_the_levels_effects_are_plain_to_see():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(60, 2))
    t = np.linspace(0, 1, 8)
    curves = scores @ [np.sin(3 * t), np.cos(5 * t)] + 0.01 * rng.normal(size=(60, 8))
    X = pd.DataFrame(curves, columns=900 + t).assign(batch=np.arange(60) % N_LEVELS)
    effects = rng.normal(size=N_LEVELS)
    y = scores[:, 0] + scores[:, 1] ** 2 / 2 + effects[X["batch"]] + 0.03 * rng.normal(size=60)
    fit = bf.FunctionalRegressor(bf.Flexible(), terms=[bf.Curve(), bf.Group("batch")]).fit(X, y - y.mean())

    interval = fit.predict_interval(X.assign(batch=99))
    half_width = stats.t.ppf(0.975, N_LEVELS - 1) * effects.std(ddof=1) * np.sqrt(1 + 1 / N_LEVELS)
    assert (interval["upper"] - interval["lower"]).median() / 2 == pytest.approx(half_width, rel=0.15)
