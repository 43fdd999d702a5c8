"""Data that break a naive solver, and must just work."""

import numpy as np
import pytest

import bayesfda as bf
from tests.support import fit, simulate

penalized = pytest.mark.parametrize("model", [None, bf.Ridge(), bf.PSpline()], ids=str)
most_models = pytest.mark.parametrize(
    "model", [None, bf.Ridge(), bf.PSpline(), bf.Spline(5), bf.PLS(3), bf.FPCR(3)], ids=str
)


def assert_sound(fitted, X, y, least_r2=0.8):
    bands, intervals = fitted.coefficient(), fitted.predict_interval(X)
    assert np.isfinite(bands.to_dataframe()).all(axis=None)
    assert (intervals["lower"] <= intervals["upper"]).all()
    assert fitted.score(X, y) > least_r2
    assert np.isfinite(fitted.loo().elpd)


@most_models
def test_constant_columns(model):
    X, y = simulate(60, 30, noise=0.1)
    X[:, 3], X[:, 20] = 0, 0.1
    fitted = fit(model, X[:40], y[:40])
    assert_sound(fitted, X[40:], y[40:])
    assert np.abs(fitted.coef_).max() < 5


@pytest.mark.parametrize("model", [None, bf.Ridge(), bf.PSpline(), bf.PLS(), bf.FPCR()], ids=str)
@pytest.mark.parametrize("rank", [1, 3])
def test_collinear_curves(model, rank):
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(50, rank))
    X, y = factors @ rng.normal(size=(rank, 60)).cumsum(axis=1) + 2, factors.sum(axis=1) + 0.1 * rng.normal(size=50)
    assert_sound(fit(model, X[:30], y[:30]), X[30:], y[30:])


@pytest.mark.parametrize("model", [bf.PSpline(), bf.Spline(12), bf.FPCR(40)], ids=str)
@pytest.mark.parametrize("quadrature", ["sum", "trapezoid"])
@pytest.mark.parametrize("decimals", [4, 15])
def test_row_centred_curves_have_their_level_constrained(gasoline, model, quadrature, decimals):
    X, y = gasoline
    X = X.sub(X.mean(axis=1), axis=0).div(X.std(axis=1), axis=0).round(decimals)
    fitted = fit(model, X, y, quadrature=quadrature)
    bands = fitted.coefficient()
    assert "row-centred" in fitted.summary()
    assert bands["mean"].mean() == pytest.approx(0, abs=1e-9)
    assert bands["sd"].median() < bands["mean"].std()
    assert fitted.validate().rmse < 0.3


def test_raw_curves_are_not_constrained(gasoline, tecator):
    assert not any("constrained" in fit(bf.PSpline(), *data).summary() for data in (gasoline, tecator))


@penalized
@pytest.mark.parametrize("copies", [np.arange(5), np.arange(30)])
def test_copied_rows_do_not_collapse_the_noise(model, copies):
    X, y = simulate(30, 80)
    rows = np.r_[:30, copies]
    plain, copied = fit(model, X, y), fit(model, X[rows], y[rows])
    widths = [np.diff(each.predict_interval(X)[["lower", "upper"]]).mean() for each in (plain, copied)]
    assert copied.noise_sd_ == pytest.approx(plain.noise_sd_, rel=0.15)
    assert widths[1] == pytest.approx(widths[0], rel=0.15)
    assert copied.validate().rmse == pytest.approx(plain.validate().rmse, rel=0.15)
    assert "copies" in copied.summary()


@penalized
def test_integer_weights_equal_repeated_rows(model):
    X, y = simulate(25, 60)
    counts = np.arange(25) % 4
    weighted, repeated = fit(model, X, y, counts), fit(model, X.repeat(counts, axis=0), y.repeat(counts))
    assert weighted.predict_interval(X).to_numpy() == pytest.approx(repeated.predict_interval(X).to_numpy())
    assert "7 left out with zero weight" in weighted.summary()


def test_weights_have_no_units():
    X, y = simulate()
    weights = np.linspace(1, 5, 40)
    small, large = fit(None, X, y, weights), fit(None, X, y, 1000 * weights)
    assert large.predict_interval(X).to_numpy() == pytest.approx(small.predict_interval(X).to_numpy())
    precise, rough = (np.ptp(small.predict_interval(X[:1], sample_weight=w).iloc[0]) for w in (5, 1))
    assert precise < rough


@pytest.mark.parametrize("model", [None, bf.Ridge(), bf.PSpline(), bf.Spline(8), bf.Flat()], ids=str)
@pytest.mark.parametrize("shape", [(25, 80), (120, 12), (200, 60)])
def test_noise_free_data(model, shape):
    X, _ = simulate(shape[0] + 10, shape[1])
    y = X @ np.linspace(-1, 2, shape[1])
    if isinstance(model, bf.Flat) and shape[0] < shape[1]:
        X = X[:, :10]
        y = X.sum(axis=1)
    fitted = fit(model, X[10:], y[10:], quadrature="sum")
    assert_sound(fitted, X[:10], y[:10], least_r2=0.999)
    assert 0 < fitted.noise_sd_ < 0.05 * y.std()


@penalized
def test_replicates_of_one_curve_are_held_out_together(model):
    X, y = simulate(20, 50)
    noise = 0.01 * np.random.default_rng(0).normal(size=40)
    fitted = fit(model, np.r_[X, X], np.r_[y, y] + noise)
    assert fitted.validate().rmse > 0.15 * y.std()
    with pytest.warns(UserWarning, match="parts the rows that share a curve"):
        assert fitted.validate(groups=np.arange(40)).rmse < fitted.validate().rmse


@pytest.mark.parametrize("p", [1, 2, 3, 5])
@pytest.mark.parametrize(
    "model", [None, bf.Ridge(), bf.PSpline(), bf.Spline(), bf.FPCR(), bf.FPLS(smooth="components")], ids=str
)
def test_a_basis_shrinks_to_fit_a_short_grid(model, p):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, p))
    y = X.sum(axis=1) + 0.1 * rng.normal(size=30)
    assert fit(model, X, y).score(X, y) > 0.95


def test_a_fit_does_not_share_memory_with_its_input():
    X, y = simulate()
    expected, fitted = fit(None, X.copy(), y.copy()).validate().rmse, fit(None, X, y)
    X[:], y[:] = 0, 0
    assert fitted.validate().rmse == expected


def test_ties_in_a_rounded_outcome_are_not_taken_for_copies():
    rng = np.random.default_rng(0)
    X = simulate(8, 20)[0].repeat(25, axis=0)
    y = np.round(X[:, 10] + rng.normal(size=200))
    tied, jittered = fit(None, X, y), fit(None, X, y + 1e-9 * rng.normal(size=200))
    assert tied.predict_interval(X).to_numpy() == pytest.approx(jittered.predict_interval(X).to_numpy(), abs=1e-6)


def test_a_test_set_may_lack_outcomes_as_a_fit_may():
    X, y = simulate(60, 20)
    fits, gappy = {"ridge": fit(bf.Ridge(), X[:40], y[:40]), "spline": fit(bf.Spline(), X[:40], y[:40])}, y[40:].copy()
    gappy[:2] = np.nan
    calls = [
        lambda X, y: fits["ridge"].validate(X, y).rmse,
        lambda X, y: fits["ridge"].score(X, y, X[:, 0] ** 2),
        lambda X, y: bf.compare(fits, test=(X, y))["elpd"].tolist(),
    ]
    for call in calls:
        with pytest.warns(UserWarning, match="Left out 2 rows with no outcome .NaN.: 0, 1"):
            assert call(X[40:], gappy) == pytest.approx(call(X[42:], y[42:]))


@pytest.mark.parametrize("call", ["predict_draws", "prior_predictive"])
def test_too_many_draws_are_refused_before_any_is_made(call):
    X, y = simulate()
    with pytest.raises(ValueError, match="1,000,000 draws × 800 rows is over the limit"):
        getattr(fit(bf.Ridge(), X, y, draws=1_000_000), call)(X.repeat(20, axis=0))


def test_slips_in_names_are_told_what_to_write():
    X, y = bf.load_gasoline()
    table = X.assign(octane=y, subject=np.arange(60) % 6)
    with pytest.raises(ValueError, match=r"as in X\['octane'\]"):
        bf.FunctionalRegressor().fit(table, "octane")
    with pytest.raises(ValueError, match=r"Did you mean 'subject'\?"):
        bf.FunctionalRegressor(terms=[bf.Curve(), bf.Group("subjet")]).fit(table, y)
