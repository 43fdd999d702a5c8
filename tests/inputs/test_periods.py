"""Columns that count lags or whole periods have no half cells at their ends."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayesfda as bf

RNG = np.random.default_rng(0)
VALUES = RNG.normal(size=(200, 6))
EFFECTS = np.array([1, 1, 0, 0, 0, 1.0])
Y = VALUES @ EFFECTS + RNG.normal(0, 0.1, 200)


def omega(labels, **options):
    return bf.FunctionalRegressor(**options).fit(pd.DataFrame(VALUES, columns=labels), Y).coefficient()["mean"]


@pytest.mark.parametrize("lags", [5, [0, 1, 2, 3, 7, 14]])
def test_omega_is_each_lags_own_effect(lags, tmp_path):
    series = pd.Series(RNG.normal(size=300), pd.date_range("2020-01-01", periods=300), name="temp")
    history = bf.lagged(series, lags).dropna()
    fit = bf.FunctionalRegressor().fit(history, history @ EFFECTS + RNG.normal(0, 0.1, len(history)))
    assert_allclose(fit.coefficient()["mean"], EFFECTS, atol=0.03)
    fit.save(tmp_path / "model.nc")
    assert bf.load(tmp_path / "model.nc").effect(0, 1)["mean"] == pytest.approx(2, abs=0.05)


@pytest.mark.parametrize("label", ["week_{}", "pm25_Month{}", "{} days", "lag{}"])
def test_consecutive_periods_are_summed(label):
    assert_allclose(omega([label.format(t) for t in range(1, 7)]), EFFECTS, atol=0.03)


@pytest.mark.parametrize(("label", "step"), [("week_{}", 4), ("{} nm", 1), ("flag{}", 1), ("lag{}", 0.5)])
def test_other_grids_are_integrated(label, step):
    labels = [label.format(step * t) for t in range(1, 7)]
    assert omega(labels).equals(omega(labels, quadrature="trapezoid"))


def test_the_trapezoid_can_still_be_asked_for():
    assert_allclose(omega([f"lag{t}" for t in range(6)], quadrature="trapezoid"), [2, 1, 0, 0, 0, 2], atol=0.06)
