"""Curves with few points, with noise, or of unequal length, from the fit to its saved file."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special
from typer.testing import CliRunner

import bayesfda as bf
from bayesfda.cli import app
from bayesfda.fitting.calibration import shift_of
from bayesfda.fitting.solving import solve
from bayesfda.inputs import curve_errors
from bayesfda.inputs.refinement import N_DRAWS

DTI = pd.read_csv(Path(__file__).parents[1] / "examples/data/dti.csv").filter(like="cca_").dropna().to_numpy()
T = np.linspace(0, 1, 24)


def waves(n, rng):
    orders = np.arange(1, 5)
    return rng.normal(size=(n, 4)) / orders @ np.cos(np.pi * np.outer(orders - 1, T))


def signal_of(X, omega):
    t = np.linspace(0, 1, X.shape[1])
    return np.trapezoid(X * omega(t), t)


def with_points(X, count, rng):
    return np.where(rng.random(X.shape).argsort(axis=1) < count, X, np.nan)


def fitted(X, y, model=None, family="gaussian", engine="auto", **options):
    grid = np.linspace(0, 1, X.shape[1])
    terms = [bf.Curve(**options)]
    return bf.FunctionalRegressor(model, terms=terms, grid=grid, family=family, engine=engine, random_state=0).fit(X, y)


def sine(t):
    return np.sin(2 * np.pi * t)


def standardized_errors(fit):
    """Of the effect of a sine, over each quarter."""
    effects = pd.DataFrame([fit.effect(start, start + 0.25) for start in (0, 0.25, 0.5, 0.75)])
    return (effects["mean"] - np.array([1, 1, -1, -1]) / (2 * np.pi)) / effects["sd"]


@pytest.mark.parametrize("kind", ["five points", "noise"])
def test_effects_on_dti_are_covered(kind):
    signal = signal_of(DTI, sine)
    errors = []
    for seed in range(2):
        rng = np.random.default_rng(seed)
        y = signal + rng.normal(0, 0.1 * signal.std(), len(DTI))
        if kind == "noise":
            fit = fitted(DTI + rng.normal(0, 0.05, DTI.shape), y, noisy=True)
        else:
            fit = fitted(with_points(DTI, 5, rng), y, missing="impute")
        errors.extend(standardized_errors(fit))
        assert fit.effect(0, 0.5)["lower"] > 0.1
    assert 0.4 < np.sqrt(np.mean(np.square(errors))) < 1.3


@pytest.fixture(scope="module")
def sparse():
    rng = np.random.default_rng(0)
    X = waves(80, rng)
    return with_points(X, 3, rng), signal_of(X, sine) + rng.normal(0, 0.02, 80)


def test_the_shift_is_what_a_refit_on_changed_curves_would_give(sparse, monkeypatch):
    """With λ given, so that the posterior mean is linear in y."""
    X, y = sparse
    terms = [bf.Curve(missing="impute")]
    weights = np.random.default_rng(1).uniform(0.5, 2, len(y))
    fit = bf.FunctionalRegressor(bf.PSpline(6), terms=terms, smoothing=1e-3, grid=T).fit(X, y, weights)._fitted
    sample = fit.training.sample
    errors = np.nanmean(X, axis=1) ** 2 + np.nan_to_num(X[:, 5])
    monkeypatch.setattr(curve_errors, "model_errors", lambda *_: np.tile(errors[:, None], N_DRAWS))
    shift = shift_of(fit.design, fit.training.kept, sample, fit.solution, fit.family, slice(None))
    moved = solve(fit.design, replace(sample, outcome=y - errors), fit.settings).posterior.mean - fit.posterior.mean
    miss = shift.spread[0] * np.sqrt(N_DRAWS) - moved
    assert np.linalg.norm(sample.features @ miss) < 0.1 * np.linalg.norm(sample.features @ moved)


def test_bands_draws_and_both_engines_carry_the_same_shift(sparse):
    exact = fitted(*sparse, bf.PSpline(6), missing="impute")
    sd = exact.coefficient()["sd"].to_numpy()
    fit = exact._fitted
    given_curves = fit.solution.posterior.linear(fit.design.omega_rows(fit.curve(None)))
    assert np.mean(sd / given_curves.sd) > 1.05
    laplace = fitted(*sparse, bf.PSpline(6), "student_t", "laplace", missing="impute")
    assert float(laplace.coefficient()["sd"].mean()) == pytest.approx(sd.mean(), rel=0.05)
    assert "laplace" in str(laplace.summary())
    assert_allclose(exact.to_arviz()["posterior"]["omega"].std(("chain", "draw")), sd, rtol=0.1)


@pytest.fixture(scope="module")
def uneven():
    """The first 30 curves are whole, and the others have two points."""
    rng = np.random.default_rng(2)
    X = waves(90, rng)
    X_seen = np.vstack([X[:30], with_points(X[30:], 2, rng)])
    return X_seen, signal_of(X, sine) + rng.normal(0, 0.01, 90)


def test_sparse_rows_do_not_spoil_what_whole_ones_say(uneven):
    X, y = uneven
    fit = fitted(X, y, bf.PSpline(6), missing="impute")
    effect = fit.effect(0, 0.5)
    alone = fitted(X[:30], y[:30], bf.PSpline(6)).effect(0, 0.5)
    assert effect["upper"] - effect["lower"] < 1.5 * (alone["upper"] - alone["lower"])
    widths = fit.predict_interval(X).eval("upper - lower").to_numpy()
    assert np.median(widths[:30]) == pytest.approx(4 * 0.01, rel=0.4)
    assert np.median(widths[30:]) > 5 * np.median(widths[:30])
    standardized = special.ndtri(fit.validate().predictions["pit"].to_numpy())
    assert [standardized[:30].std(), standardized[30:].std()] == pytest.approx([1, 1], abs=0.4)


def test_a_row_does_not_reach_its_own_held_out_prediction_through_the_weights(uneven):
    X, y = uneven
    folds = np.arange(len(y)) % 3
    one, other = (
        fitted(X, outcome, bf.PSpline(6), missing="impute").validate(groups=folds).predictions["predicted"].to_numpy()
        for outcome in (y, y + 5 * (np.arange(len(y)) == 3))
    )
    assert_allclose(one[folds == 0], other[folds == 0], rtol=1e-9)
    assert not np.allclose(one[folds == 1], other[folds == 1], atol=0.01)


def test_noise_does_not_attenuate_log_odds():
    rng = np.random.default_rng(3)
    X = waves(4000, rng)[:, ::2]
    classes = rng.random(len(X)) < special.expit(3 * signal_of(X, np.ones_like))
    classifier = bf.FunctionalClassifier(
        bf.PSpline(5), terms=[bf.Curve(noisy=True)], grid=np.linspace(0, 1, 12), engine="laplace", random_state=0
    )
    effect = classifier.fit(X + rng.normal(0, 1.3, X.shape), classes).effect(0, 1)
    assert effect["mean"] == pytest.approx(3, abs=0.25)
    assert effect["lower"] < 3 < effect["upper"]


def test_ordered_classes_and_survival_are_predicted_from_noisy_curves():
    rng = np.random.default_rng(11)
    X = waves(80, rng)[:, ::2]
    risk = 2 * signal_of(X, np.ones_like)
    measured = X + rng.normal(0, 0.5, X.shape)
    options = {"terms": [bf.Curve(model=bf.PSpline(5), noisy=True)], "engine": "laplace", "random_state": 0}
    grades = np.digitize(rng.logistic(risk), [-1, 1])
    ordinal = bf.FunctionalClassifier(method="ordinal", **options).fit(measured, grades)
    assert np.corrcoef(ordinal.predict_proba(measured)[:, -1], risk)[0, 1] > 0.85
    survival = bf.FunctionalSurvival(**options).fit(measured, rng.exponential(np.exp(-risk)), event=np.ones(80, bool))
    assert np.corrcoef(np.ravel(survival.predict_survival(measured, [1.0])["mean"]), risk)[0, 1] < -0.85


@pytest.fixture(scope="module")
def unequal():
    rng = np.random.default_rng(4)
    X = np.where(rng.uniform(0.4, 1.1, (60, 1)) < T, np.nan, 1 + waves(60, rng))
    return X, signal_of(np.nan_to_num(X), sine) + rng.normal(0, 0.02, 60)


def test_absent_points_add_nothing_to_the_integral(unequal):
    X, y = unequal
    fit = fitted(X, y, missing="absent")
    padded = fitted(np.nan_to_num(X), y)
    assert fit.coefficient().equals(padded.coefficient())
    assert fit.predict_interval(X).equals(padded.predict_interval(np.nan_to_num(X)))
    assert np.abs(standardized_errors(fit)).max() < 3
    assert "empty points absent" in str(fit.summary())


def test_new_curves_may_all_be_short(unequal):
    table = pd.DataFrame(unequal[0], columns=100.0 + np.arange(len(T)))
    fit = bf.FunctionalRegressor(terms=[bf.Curve(missing="absent")]).fit(table, unequal[1])
    short = table.iloc[:, :8]
    assert_allclose(fit.predict(short), fit.predict(short.reindex(columns=table.columns)))


def test_absent_points_stay_absent_when_noise_is_taken_out(unequal):
    X, y = unequal
    measured = X + np.random.default_rng(5).normal(0, 0.3, X.shape)
    fit = fitted(measured, y, bf.PSpline(6), missing="absent", noisy=True)
    assert not fit._fitted.training.kept.by_term["curve"].values[np.isnan(X)].any()
    assert np.abs(standardized_errors(fit)).max() < 3
    reported = re.search(r"noise\s+of\s+SD\s+([\d.]+)", str(fit.summary()))
    assert float(reported[1]) == pytest.approx(np.nanstd(measured - X), rel=0.1)


@pytest.mark.parametrize("missing", ["impute", "absent"])
def test_a_saved_model_gives_the_same_answers(unequal, missing, tmp_path):
    X, y = unequal
    X = X + np.random.default_rng(6).normal(0, 0.3, X.shape)
    fit = fitted(X, y, bf.PSpline(6), missing=missing, noisy=True)
    fit.save(tmp_path / "model.nc")
    loaded = bf.load(tmp_path / "model.nc")
    assert_allclose(loaded.effect(0, 0.5), fit.effect(0, 0.5))
    assert_allclose(loaded.predict_interval(X[:9]), fit.predict_interval(X[:9]))
    assert loaded.loo().elpd == fit.loo().elpd


def test_whole_clean_curves_are_fitted_as_if_nothing_were_imputed():
    rng = np.random.default_rng(7)
    X = waves(40, rng) + rng.normal(0, 0.1, (40, len(T)))
    y = signal_of(X, sine) + rng.normal(0, 0.05, 40)
    assert fitted(X, y, missing="impute").coefficient().equals(fitted(X, y).coefficient())


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({}, ValueError, r'do not exist.*missing="absent".*not measured.*missing="impute"'),
        ({"noisy": True}, ValueError, "has missing values"),
        ({"missing": "zero"}, ValueError, "'raise', 'impute' or 'absent'"),
        ({"missing": "impute", "noisy": 0.05}, TypeError, "True or False"),
        ({"missing": "impute", "noisy": True, "ranges": [(0, 0.2)]}, ValueError, "fewer than 8 points"),
        ({"missing": "absent", "preprocess": [bf.SNV()]}, ValueError, "needs whole curves"),
    ],
)
def test_what_cannot_be_fitted_is_refused(unequal, options, error, message):
    with pytest.raises(error, match=message):
        fitted(*unequal, **options)


def test_each_level_and_a_large_group_carry_the_shift():
    rng = np.random.default_rng(8)
    X = waves(420, rng)
    table = pd.DataFrame(X + rng.normal(0, 1, X.shape)).add_prefix("x_")
    table = table.assign(subject=np.arange(420) // 2, arm=np.arange(420) % 3 == 0)
    y = signal_of(X, sine) * table["arm"] + rng.normal(0, 0.1, 210).repeat(2) + rng.normal(0, 0.02, 420)
    terms = [bf.Curve("x_", bf.PSpline(5), grid=T, noisy=True, by="arm"), bf.Group("subject")]
    fit = bf.FunctionalRegressor(terms=terms, smoothing="reml", random_state=0).fit(table, y)
    effect = fit.effect(0, 0.5, term="x[True]")
    assert effect["lower"] < 1 / np.pi < effect["upper"]
    spread = fit._fitted.solution.shift.spread
    with_effect, without = (
        np.linalg.norm(spread[:, fit._fitted.curve(name).columns]) for name in ("x[True]", "x[False]")
    )
    assert with_effect > 2 * without
    assert 0.9 < fit.predict_interval(table).eval("lower < @y < upper").mean() <= 1


def test_the_command_line_passes_the_options_on(unequal, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("bayesfda.presentation.page._picture", lambda plot, *arguments: plot.__name__)
    X, y = unequal
    table = pd.DataFrame(X + np.random.default_rng(9).normal(0, 0.3, X.shape)).add_prefix("x_")
    table.assign(y=y).to_csv("data.csv", index=False)
    command = "fit data.csv --target y --curve x_ --model pspline:6 --against none --out out --absent"
    assert CliRunner().invoke(app, f"{command} --noisy").exit_code == 0
    fit = bf.FunctionalRegressor(bf.PSpline(6), terms=[bf.Curve("x_", missing="absent", noisy=True)]).fit(table, y)
    assert_allclose(bf.load("out/model.nc").predict(table), fit.predict(table), rtol=1e-4)
    assert "not both" in CliRunner().invoke(app, f"{command} --impute").output


def test_noisy_replicate_scans_still_bound_omega():
    rng = np.random.default_rng(10)
    X = waves(50, rng)
    y = signal_of(X, sine) + rng.normal(0, 0.05, 50)
    scans = X.repeat(3, axis=0) + rng.normal(0, 0.3, (150, len(T)))
    regressor = bf.FunctionalRegressor(terms=[bf.Curve(noisy=True)], grid=T, random_state=0)
    effect = regressor.fit(scans, y.repeat(3), replicates=np.arange(150) // 3).effect(0, 0.5)
    assert 0.1 < effect["lower"] < 1 / np.pi < effect["upper"] < 0.55
