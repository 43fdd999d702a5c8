"""`Flexible`, as users meet it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import bayesfda as bf
from bayesfda.inference.flexible import engine

GRID = np.linspace(0, 1, 30)


def flexible(**options):
    return bf.FunctionalRegressor(bf.Flexible(), random_state=0, **options)


def scattered(size, seed=0, noise=0.05):
    """Three absorbers behind a random gain and baseline. The outcome is the first one's share."""
    rng = np.random.default_rng(seed)
    bands = np.exp(-(((GRID - np.array([[0.2], [0.5], [0.8]])) / 0.1) ** 2))
    amounts = rng.dirichlet([2, 3, 4], size)
    curves = rng.lognormal(0, 0.3, (size, 1)) * (amounts @ bands) + rng.normal(0, 0.2, (size, 1))
    curves += rng.normal(0, 1e-3, curves.shape)
    return pd.DataFrame(curves, columns=GRID), pd.Series(10 * amounts[:, 0] + rng.normal(0, noise, size), name="share")


def rmse(fit, X, y):
    return fit.validate(X, y).rmse


@pytest.fixture(scope="module")
def study():
    return scattered(70)


@pytest.fixture(scope="module")
def fit(study):
    return flexible().fit(*study)


def test_it_sees_through_scatter_and_says_so(fit, study):
    test = scattered(500, seed=1)
    assert rmse(fit, *test) < 0.25 * rmse(bf.FunctionalRegressor().fit(*study), *test)
    assert fit.members_.query("view != 'raw'")["weight"].sum() > 0.8
    assert all(label in fit.summary() for label in ("Views", "Nonlinearity", "Heaviest members"))


def test_intervals_cover_over_repeated_studies():
    test = scattered(500, seed=99)
    coverages = [flexible().fit(*scattered(15, seed)).validate(*test).coverage for seed in range(30)]
    assert 0.92 < np.mean(coverages) < 0.98


def test_tecator_fat(tecator):
    X, fat = tecator
    assert rmse(flexible().fit(X[:172], fat[:172]), X[172:], fat[172:]) < 0.55


def test_the_coefficient_is_the_average_slope_of_the_prediction(study):
    X, y = study
    fit = flexible(quadrature="sum").fit(X, y.clip(0) ** 2)
    assert set(fit.members_["outcome"]) == {"y", "√y"}
    step = 1e-5
    slopes = [np.mean(fit.predict(X + move) - fit.predict(X - move)) / (2 * step) for move in step * np.eye(len(GRID))]
    band = fit.coefficient()
    np.testing.assert_allclose(band["mean"], slopes, atol=1e-4 * np.abs(slopes).max())
    assert ((band["simultaneous_lower"] <= band["lower"]) & (band["lower"] < band["upper"])).all()


def test_draws_of_the_slope_have_its_bands(fit):
    with pytest.warns(UserWarning, match="log_likelihood is left out"):
        tree = fit.to_arviz()
    assert set(tree.children) == {"posterior", "posterior_predictive", "observed_data"}
    band = fit.coefficient(prob=0.8)
    omega = tree.posterior["omega"]
    inside = ((band["lower"] < omega) & (omega < band["upper"])).mean(("chain", "draw"))
    assert abs(inside - 0.8).max() < 4 * np.sqrt(0.8 * 0.2 / 4000)


def test_draws_of_outcomes_have_their_intervals_and_share_what_is_unknown(fit):
    X, _ = scattered(5, seed=2)
    X = pd.concat([X, 3 * X.iloc[[0, 0]] ** 2], ignore_index=True)
    draws = fit.predict_draws(X).to_numpy().reshape(-1, len(X))
    interval = fit.predict_interval(X, prob=0.8)
    inside = (interval["lower"].to_numpy() <= draws) & (draws <= interval["upper"].to_numpy())
    assert np.abs(inside.mean(axis=0) - 0.8).max() < 4 * np.sqrt(0.8 * 0.2 / 4000)
    assert np.corrcoef(draws[:, -2:].T)[0, 1] > 0.3
    of_mean = fit.predict_interval(X, prob=0.8, kind="mean")
    assert (of_mean["upper"] - of_mean["lower"] < interval["upper"] - interval["lower"]).all()


def test_pure_noise_is_not_predicted(study):
    X, _ = study
    outcomes = np.random.default_rng(3).normal(size=(2, 40))
    for y in outcomes:
        assert flexible().fit(X[:40], y).validate().rmse >= 0.95 * y.std()


def test_limits_of_a_skewed_outcome_are_not_negative(study):
    X, y = study
    new, truth = scattered(500, seed=1, noise=0.3)
    fit = flexible().fit(X, np.exp(y + np.random.default_rng(4).normal(0, 0.3, len(y))))
    interval = fit.predict_interval(new)
    assert interval["lower"].min() >= 0
    assert np.exp(truth).between(interval["lower"], interval["upper"]).mean() > 0.88


def test_units_and_row_order_change_nothing(fit, study):
    X, y = study
    order = np.random.default_rng(5).permutation(len(y))
    other = flexible().fit(1000 * X.iloc[order], y.iloc[order] / 50)
    np.testing.assert_allclose(50 * other.predict_interval(1000 * X), fit.predict_interval(X), atol=1e-3)


def test_covariates_and_groups_are_adjusted_for():
    X, y = scattered(300, seed=6)
    rng = np.random.default_rng(6)
    X = X.assign(dose=rng.normal(size=300), batch=rng.integers(8, size=300))
    y = y + 2 * X["dose"] + rng.normal(0, 1, 8)[X["batch"]]
    fit = flexible(terms=[bf.Curve(), "dose", bf.Group("batch")]).fit(X[:90], y[:90])
    dose = fit.fixed_effects_.loc["dose"]
    assert list(fit.fixed_effects_.index) == ["dose"]
    assert 1.9 < dose["lower"] < 2 < dose["upper"] < 2.1
    assert rmse(fit, X[90:], y[90:]) < 0.2
    known, new = (fit.predict_interval(X[90:].assign(batch=batch)).eval("upper - lower") for batch in (0, 99))
    assert (new > 2 * known).mean() > 0.9


def test_replicate_scans_count_once(study):
    X, y = (each[:30] for each in study)
    rng = np.random.default_rng(7)
    y = y + rng.normal(0, 0.4, 30)
    scans = X.loc[X.index.repeat(3)] + rng.normal(0, 1e-3, (90, len(GRID)))
    fit = flexible().fit(scans, y.loc[scans.index], replicates=scans.index)
    assert 0.3 < fit.noise_sd_ < 0.6
    assert fit.validate(*scattered(500, seed=1, noise=0.4)).coverage > 0.9


def test_many_rows_use_inducing_curves_and_need_no_refits(monkeypatch):
    monkeypatch.setattr(engine, "MOST_SCREENED", 60)
    monkeypatch.setattr(engine, "MOST_ANCHORS", 100)
    fit = flexible().fit(*scattered(1500, seed=8))
    assert "100 inducing curves" in fit.summary()
    held_out, test = fit.validate(), fit.validate(*scattered(3000, seed=9))
    assert "refits" not in fit.loo().held_out
    assert test.rmse < 0.065
    assert held_out.rmse == pytest.approx(test.rmse, rel=0.08)
    assert held_out.coverage == pytest.approx(test.coverage, abs=0.02)


def test_it_is_compared_saved_and_reported(fit, study, tmp_path):
    X, y = study
    linear = bf.FunctionalRegressor().fit(X, y)
    table = bf.compare({"flexible": fit, "linear": linear})
    assert table.index[0] == "flexible"
    assert "with 10 refits" in fit.loo().held_out

    fit.save(tmp_path / "model.nc")
    loaded = bf.load(tmp_path / "model.nc")
    assert loaded.predict_interval(X).equals(fit.predict_interval(X))
    assert loaded.predict_draws(X[:3]).equals(fit.predict_draws(X[:3]))
    assert loaded.coefficient().equals(fit.coefficient())
    assert loaded.summary() == fit.summary()
    assert loaded.loo().elpd == fit.loo().elpd

    bf.write_report(loaded, X, tmp_path / "report.html", alternatives={"linear": linear})
    assert "Flexible predicts clearly better than every linear model" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("n_points", [1, 2, 5])
def test_the_smallest_tables_fit(n_points):
    X = np.random.default_rng(10).normal(size=(8, n_points))
    X[0] = 0  # a flat curve has no size to divide by
    y = X.sum(axis=1)
    np.testing.assert_allclose(flexible().fit(X, y).predict(X), y, atol=0.2)


@pytest.mark.parametrize("call", ["frequentist", "criteria", "shrinkage", "to_pymc"])
def test_calls_that_need_a_linear_model_say_so(fit, call):
    with pytest.raises(ValueError, match=rf"{call}\(\) needs a linear model"):
        getattr(fit, call)()


def test_it_has_no_coefficients(fit, study):
    assert not hasattr(fit, "intercept_")
    with pytest.raises(AttributeError, match="coef_ needs a linear model"):
        _ = fit.coef_
    with pytest.raises(ValueError, match="needs a linear model"):
        fit.prior_predictive(study[0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": "student_t"}, "the student_t family"),
        ({"engine": "laplace"}, "the engine 'laplace'"),
        ({"smoothing": "reml"}, "does not apply to Flexible"),
        ({"terms": [bf.Curve(list(GRID[:15]), name="a"), bf.Curve(list(GRID[15:]), name="b")]}, "applies to one curve"),
    ],
)
def test_what_it_cannot_do_is_refused(fit, study, options, message):
    with pytest.raises(ValueError, match=message):
        clone(fit).set_params(**options).fit(*study)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_classifiers_refuse_it(study, n_classes):
    X, y = study
    with pytest.raises(ValueError, match=r"Flexible\(\) does not apply"):
        bf.FunctionalClassifier(bf.Flexible()).fit(X, pd.qcut(y, n_classes, labels=False))
