"""An updated model answers what any model does."""

import numpy as np
import pandas as pd
import pytest

import bayesfda as bf
from tests.io.format_1 import cases as format_1
from tests.updating.instruments import GRID, measured, rmse

X_NEW, Y_NEW = measured(300, seed=2, second=True)


def assert_draws_match_intervals(fit, X):
    limits = fit.predict_interval(X, prob=0.8)
    draws = fit.predict_draws(X).values.reshape(-1, len(X))
    inside = (limits["lower"].to_numpy() < draws) & (draws < limits["upper"].to_numpy())
    assert inside.mean(axis=0) == pytest.approx(0.8, abs=4 * np.sqrt(0.16 / len(draws)))


def test_its_coefficients_give_its_predictions(moved):
    assert (X_NEW @ moved.coef_ + moved.intercept_).to_numpy() == pytest.approx(moved.predict(X_NEW))
    assert np.trapezoid(moved.coefficient()["mean"], GRID) == pytest.approx(moved.coef_.sum())
    assert any(row.start < 0.3 < row.stop and row.sign == 1 for row in moved.regions().itertuples())


def test_its_draws_match_its_intervals(moved):
    assert_draws_match_intervals(moved, X_NEW[:4])
    posterior = moved.to_arviz()["posterior"]
    assert float(posterior["sigma"].median()) == pytest.approx(moved.noise_sd_, rel=0.1)
    assert set(posterior.data_vars) == {"intercept", "omega", "sigma"}


def test_its_held_out_scores_are_those_of_updates_without_each_sample(master, moved):
    X, y = measured(10, seed=1, second=True)
    held_out = moved.validate().predictions
    for row in (0, 5):
        without = master.update(X.drop(index=row), y.drop(index=row))
        assert held_out["predicted"][row] == pytest.approx(without.predict(X)[row], abs=0.03)
    assert moved.validate().rmse > rmse(moved, X, y)
    assert moved.loo().elpd == pytest.approx(held_out["log_density"].sum())


def test_only_odd_curves_of_the_new_instrument_are_outliers(master, moved):
    spiked = X_NEW[:20].copy()
    spiked.iloc[:, 12] += 1
    assert master.outliers(X_NEW)["outside"].all()
    assert moved.outliers(X_NEW)["outside"].mean() < 0.03
    assert moved.outliers(spiked)["outside"].all()
    assert moved.outliers(measured(20, seed=4)[0])["outside"].all()


def test_a_file_serves_as_well_before_and_after(master, moved, tmp_path):
    master.save(tmp_path / "master.nc")
    bf.load(tmp_path / "master.nc").update(*measured(10, seed=1, second=True)).save(tmp_path / "moved.nc")
    loaded = bf.load(tmp_path / "moved.nc")
    pd.testing.assert_frame_equal(loaded.predict_interval(X_NEW), moved.predict_interval(X_NEW))
    pd.testing.assert_frame_equal(loaded.outliers(X_NEW), moved.outliers(X_NEW))
    assert loaded.summary() == moved.summary()


@pytest.mark.parametrize("call", ["criteria", "shrinkage", "frequentist", "relevance", "to_pymc"])
def test_questions_about_the_original_are_refused(moved, call):
    with pytest.raises(ValueError, match=rf"{call}\(\) does not apply to an updated model"):
        getattr(moved, call)()


def test_a_lognormal_model_is_updated_on_the_log_scale(moved):
    X, y = measured(80, seed=0)
    X_reference, y_reference = measured(10, seed=1, second=True)
    logged = bf.FunctionalRegressor(bf.PSpline(12), family="lognormal").fit(X, np.exp(y))
    limits = logged.update(X_reference, np.exp(y_reference)).predict_interval(X_NEW)
    assert np.log(limits["upper"]).to_numpy() == pytest.approx(moved.predict_interval(X_NEW)["upper"], abs=0.02)


def study(n_rows, seed, sites, second=False):
    X, y = measured(n_rows, seed, second)
    rng = np.random.default_rng(seed + 100)
    table = X.assign(dose=rng.normal(size=n_rows), known=rng.normal(size=n_rows), site=np.resize(sites, n_rows))
    effects = np.random.default_rng(0).normal(0, 0.5, 200)
    return table, y + 2 * table["dose"] + table["known"] + effects[table["site"]]


@pytest.fixture(scope="module")
def with_terms():
    terms = [bf.Curve(model=bf.PSpline(12)), "dose", bf.Offset("known"), bf.Group("site")]
    return bf.FunctionalRegressor(terms=terms, draws=2000, random_state=0).fit(*study(90, 0, range(15)))


def test_other_terms_keep_their_effects(with_terms):
    moved = with_terms.update(*study(10, 1, range(10), second=True))
    known = study(300, 2, range(15), second=True)
    unknown = study(300, 2, range(100, 200), second=True)
    assert moved.fixed_effects_.loc["dose", "mean"] == pytest.approx(2, abs=0.05)
    assert moved.validate(*known).rmse < 0.2
    assert moved.validate(*unknown).coverage > 0.9
    assert_draws_match_intervals(moved, unknown[0][:3])


def test_one_new_level_is_learnt_with_the_bias(with_terms):
    moved = with_terms.update(*study(10, 1, [50], second=True))
    assert moved.validate(*study(300, 2, [50], second=True)).rmse < 0.2


@pytest.mark.slow
def test_the_effects_of_several_new_levels_are_not_taken_for_noise(with_terms):
    moved = with_terms.update(*study(12, 1, range(50, 54), second=True))
    assert moved.noise_sd_ < 0.2
    assert moved.validate(*study(300, 2, range(100, 200), second=True)).coverage > 0.9


def test_its_equation_gives_its_predictions(moved):
    equation = moved.equation().to_numpy()
    assert equation[0] + X_NEW.to_numpy() @ equation[1:] == pytest.approx(moved.predict(X_NEW))


def test_reference_rows_may_lie_on_another_grid(master, moved):
    def on_finer_grid(X):
        grid = np.linspace(0, 1, 59)
        return pd.DataFrame([np.interp(grid, GRID, row) for row in X.to_numpy()], columns=grid)

    X, y = measured(10, seed=1, second=True)
    resampled = master.with_resampling().update(on_finer_grid(X), y)
    assert resampled.predict(on_finer_grid(X_NEW)) == pytest.approx(moved.predict(X_NEW), abs=0.03)


@pytest.mark.slow
def test_an_ensemble_keeps_its_curvature(tmp_path):
    def curved(n_rows, seed, second=False):
        X, y = measured(n_rows, seed, second, gain=1)
        return X, y + (X.iloc[:, 19] - X.iloc[:, 19].mean()) ** 2 / 2

    test = curved(300, seed=2, second=True)
    flexible = bf.FunctionalRegressor(bf.Flexible(), draws=2000, random_state=0).fit(*curved(60, seed=0))
    moved = flexible.update(*curved(10, seed=1, second=True))
    linear = bf.FunctionalRegressor(bf.Ridge()).fit(*curved(60, seed=0)).update(*curved(10, seed=1, second=True))
    assert rmse(moved, *test) < 0.7 * rmse(linear, *test)
    assert moved.validate(*test).coverage > 0.85
    assert_draws_match_intervals(moved, X_NEW[:4])
    assert not hasattr(moved, "coef_")

    moved.update(*curved(5, seed=3, second=True)).save(tmp_path / "twice.nc")
    twice = bf.load(tmp_path / "twice.nc")
    assert rmse(twice, *test) < 0.7 * rmse(linear, *test)
    assert "Regions of the average slope" in twice.summary()


@pytest.mark.parametrize("name", ["terms", "pls", "student_t", "sparse"])
def test_a_file_of_format_1_can_be_updated(name):
    fit = bf.load(format_1.MODELS / f"{name}.nc")
    X = format_1.inputs(name, slice(None))
    y = format_1.study()["y"] + 5
    assert rmse(fit.update(X[20:], y[20:]), X[:20], y[:20]) < 0.5
