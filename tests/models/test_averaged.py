"""The default on curves that are periodic, or mixtures of a few shapes."""

import numpy as np
import pytest

import bayesfda as bf
from tests.support import fit, simulate

SHIFT = np.linspace(200, 1800, 200)


def raman(*peaks):
    return sum(height * np.exp(-0.5 * ((SHIFT - centre) / 12) ** 2) for centre, height in peaks)


PURE = np.array([raman((520, 1), (1001, 2), (1600, 0.6)), raman((780, 1.2), (1090, 1), (1450, 1.5))])


@pytest.mark.parametrize("closed", [False, True], ids=["two amounts", "amounts that sum to one"])
@pytest.mark.parametrize("lab_error", [1e-3, 0.02])
@pytest.mark.parametrize("noise", [1e-8, 1e-5, 1e-3])
def test_omega_points_at_the_bands_of_a_nearly_clean_mixture(noise, lab_error, closed):
    rng = np.random.default_rng(0)
    amounts = rng.uniform(size=(30, 2))
    amounts[:, 1] = 1 - amounts[:, 0] if closed else amounts[:, 1]
    X = amounts @ PURE + noise * rng.normal(size=(30, 200))
    fitted = fit(None, X, amounts[:, 0] + lab_error * rng.normal(size=30), grid=SHIFT)
    bands = fitted.coefficient()
    assert PURE.sum(axis=0)[np.abs(bands["mean"].to_numpy()).argmax()] > 0.3
    assert ((bands["lower"] < bands["mean"]) & (bands["mean"] < bands["upper"])).all()
    assert fitted.validate().rmse < 1.5 * lab_error + noise


def test_real_spectra_are_not_taken_for_such_mixtures(gasoline, tecator):
    for X, y in (gasoline, tecator):
        assert [fit(None, X[:size], y[:size])._fit.solution.priors[0].rank for size in (10, 30, 60)] == [None] * 3


def test_a_periodic_omega_joins_its_ends_and_is_found_better():
    X, _ = simulate(60, 120)
    truth = np.cos(2 * np.pi * np.arange(120) / 120) ** 9
    y = X @ truth + np.random.default_rng(0).normal(size=60)
    fits = [fit(bf.Averaged(periodic), X, y, quadrature="sum") for periodic in (True, False)]
    draws = fits[0].to_arviz()["posterior"]["omega"].to_numpy().reshape(-1, 120)
    steps = np.median(np.abs(draws - np.roll(draws, 1, axis=1)), axis=0)
    assert steps[0] < 1.3 * np.median(steps)
    joined, free = (np.mean((each.coef_ - truth) ** 2) for each in fits)
    assert joined < free
    with pytest.raises(ValueError, match="periodic must be True or False"):
        fit(bf.Averaged("yes"), X, y)


@pytest.mark.parametrize("n_points", [1, 2, 5, 12])
def test_a_periodic_ladder_fits_a_short_grid(n_points):
    X = np.random.default_rng(0).normal(size=(30, n_points))
    assert fit(bf.Averaged(periodic=True), X, X.sum(axis=1) + 0.01 * np.sin(np.arange(30))).coef_ == pytest.approx(
        1, abs=0.02
    )
