import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import bayesfda as bf
from tests.support import fit, simulate, study

X, y = simulate(80, 30, noise=0.1)
T = np.linspace(0, 58, 30)
FITTED = fit(bf.PSpline(12), X, y, grid=T)
TABLE = study()
TERMS = [bf.Curve("a_"), bf.Curve("b_"), "age", "sex", bf.Group("subject")]


@pytest.fixture(scope="module")
def several():
    return fit(bf.Ridge(), TABLE, TABLE["y"], terms=TERMS)


def test_the_arviz_tree_serves_arviz(tmp_path):
    tree = FITTED.to_arviz()
    posterior = tree["posterior"]
    assert set(tree.children) == {
        "posterior",
        "log_likelihood",
        "prior",
        "prior_predictive",
        "log_prior",
        "posterior_predictive",
        "observed_data",
    }
    assert posterior["omega"].sizes == {"chain": 4, "draw": 1000, "t": 30}
    assert az.summary(tree, var_names=["sigma", "log_lambda"])["r_hat"].astype(float).max() < 1.01
    assert az.psense_summary(tree, var_names=["sigma"]).loc["sigma", "likelihood"] > 0.05
    predictor = posterior["intercept"] + np.trapezoid(posterior["omega"] * X[3], T)
    expected = stats.norm(predictor, posterior["sigma"]).logpdf(y[3])
    assert tree["log_likelihood"]["y"][..., 3].to_numpy() == pytest.approx(expected)
    tree.to_netcdf(tmp_path / "tree.nc")


def test_a_seed_fixes_the_draws_and_nothing_else():
    same, other = (fit(bf.PSpline(12), X, y, grid=T, random_state=seed) for seed in (0, 1))
    assert same.predict_draws(X[:2]).equals(FITTED.predict_draws(X[:2]))
    assert not other.predict_draws(X[:2]).equals(FITTED.predict_draws(X[:2]))
    xr.testing.assert_equal(other.coefficient(), FITTED.coefficient())


def test_predictive_draws_fill_the_intervals():
    draws, interval = FITTED.predict_draws(X[:5]), FITTED.predict_interval(X[:5], prob=0.8)
    below = (draws < interval["lower"].to_numpy()).mean(["chain", "draw"])
    assert np.abs(below - 0.1).max() < 4 * np.sqrt(0.09 / 4000)


def test_the_prior_predictive_has_the_priors_variance():
    drawn = fit(bf.Ridge(standardize=False), X, y, smoothing=4.0).prior_predictive(X[:5], intercept=10, noise_sd=2)
    sd = 2 * np.sqrt(1 + np.sum((X[:5] - X.mean(axis=0)) ** 2, axis=1) / 4)
    assert np.abs((drawn.mean(["chain", "draw"]) - 10) / sd).max() < 4 / np.sqrt(4000)
    assert np.abs(drawn.std(["chain", "draw"]) / sd - 1).max() < 4 / np.sqrt(8000)


def test_an_effect_is_the_integral_of_omega():
    omega = FITTED.to_arviz()["posterior"]["omega"].sel(t=slice(10, 20)).integrate("t")
    effect = FITTED.effect(10, 20)
    assert effect["mean"] == pytest.approx(FITTED.coefficient()["mean"].sel(t=slice(10, 20)).integrate("t").item())
    assert effect["sd"] == pytest.approx(omega.std().item(), rel=4 / np.sqrt(8000))
    assert effect["prob_positive"] == pytest.approx((omega > 0).mean().item(), abs=0.01)
    assert FITTED.effect(10, 13.3)["mean"] + FITTED.effect(20, 13.3)["mean"] == pytest.approx(effect["mean"])
    with pytest.raises(ValueError, match="covers none"):
        FITTED.effect(70, 80)


def test_regions_follow_the_sign_of_the_true_omega():
    regions = FITTED.regions()
    assert regions["sign"].tolist()[:2] == [1, -1]
    assert (np.sign(np.sin((regions["start"] + regions["stop"]) / 2 * 7 / 58)) == regions["sign"]).all()


def test_coefficients_stand_side_by_side():
    ridge = fit(bf.Ridge(), X, y, grid=T)
    both = bf.compare_coefficients({"spline": FITTED, "ridge": ridge})
    assert both["estimate"].sel(model="ridge").to_numpy() == pytest.approx(
        fit(bf.Ridge(), X, y, smoothing="reml").coef_ / 2
    )
    assert both["upper"].sel(model="spline").to_numpy() == pytest.approx(FITTED.coefficient()["upper"].to_numpy())


def test_the_summary_escapes_users_text():
    summary = fit(None, X, pd.Series(y, name="<b>fat</b>")).summary()
    assert "<b>fat</b>" in summary
    assert "<b>fat" not in summary._repr_html_()


def test_several_terms_are_reported_by_name(several):
    posterior = several.to_arviz()["posterior"]
    assert several.lambda_.index.tolist() == ["a", "b", "subject"]
    assert posterior["omega_b"].dims == ("chain", "draw", "t_b")
    assert several.fixed_effects_.loc["sex[m]", "lower"] < 1 < several.fixed_effects_.loc["sex[m]", "upper"]
    subject = several.group_effects_.loc[("subject", 103)]
    assert posterior["effect_subject"].sel(level_subject=103).mean() == pytest.approx(
        subject["mean"], abs=subject["sd"] / 15
    )
    with pytest.raises(ValueError, match="'a', 'b'"):
        several.coefficient()


def test_new_subjects_come_from_the_population(several):
    rows = TABLE.iloc[[0] * 4].assign(subject=[100, 1, 1, 2])
    interval = several.predict_interval(rows)
    width, shift = (
        (interval["upper"] - interval["lower"]).to_numpy(),
        interval["mean"].iloc[0] - interval["mean"].iloc[1],
    )
    assert width[1] > 1.3 * width[0]
    assert shift == pytest.approx(several.group_effects_.loc[("subject", 100), "mean"])
    correlation = np.corrcoef(several.predict_draws(rows).to_numpy().reshape(-1, 4).T)
    assert correlation[1, 2] > 0.5 > 0.3 > correlation[1, 3]


def test_the_dti_file_runs_as_it_is(dti):
    curves = [bf.Curve(prefix, missing="impute") for prefix in ("cca_", "rcst_")]
    with pytest.warns(UserWarning, match="42 rows"):
        fitted = fit(None, dti, dti["pasat"], terms=[*curves, "sex", bf.Group("subject")])
    assert fitted.predict_interval(dti).notna().all(axis=None)
    assert fitted.validate().rmse > 1.7 * fitted.validate(groups=np.arange(382)).rmse
    assert fitted.outliers(dti)["outside"].mean() < 0.06


def test_subjects_may_have_grids_of_their_own():
    rng, rows = np.random.default_rng(0), []
    for subject, (level, slope) in enumerate(rng.normal(size=(120, 2))):
        outcome, times = level + 0.5 * slope + 0.1 * rng.normal(), rng.random(12)
        rows += [(subject, t, level + slope * np.cos(np.pi * t) + 0.05 * rng.normal(), outcome) for t in times]
    long = pd.DataFrame(rows, columns=["id", "t", "value", "y"])
    train, test = (bf.pivot_curves(part, "id", "t", "value") for part in (long[:960], long[960:]))
    result = fit(None, train, train["y"], terms=[bf.Curve(missing="impute")]).validate(test, test["y"])
    assert result.r2 > 0.95
    assert result.coverage > 0.85


@pytest.mark.parametrize("model", [None, bf.Ridge(), bf.Flat(), bf.PLS(3), bf.PSpline(8, periodic=True)], ids=str)
@pytest.mark.parametrize("ranges", [None, [(0, 20), (30, 30), (40, 58)]])
def test_the_effect_of_the_whole_grid_is_that_of_raising_the_curve(model, ranges):
    fitted = fit(model, X, y, terms=[bf.Curve(grid=T, ranges=ranges)])
    assert fitted.effect(0, 58)["mean"] == pytest.approx((fitted.predict(X[:1] + 1) - fitted.predict(X[:1]))[0])


def test_a_lognormal_mean_includes_the_spread_of_new_subjects():
    terms = [bf.Curve("a_"), bf.Curve("b_"), "age", "sex", bf.Group("subject")]
    fitted = fit(bf.Ridge(), TABLE, np.exp(0.6 * TABLE["y"]), terms=terms, family="lognormal", smoothing="reml")
    new = TABLE[:20].assign(subject=np.arange(20))
    assert np.mean(fitted.predict(new) / fitted.predict_draws(new).mean(["chain", "draw"])) == pytest.approx(
        1, abs=0.06
    )


def test_levels_match_however_a_file_spells_them():
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(TABLE["subject"], "D")
    for first, second in [
        (days, days.dt.strftime("%Y-%m-%d")),
        (TABLE["subject"], TABLE["subject"].map("{:05}".format)),
    ]:
        fitted = fit(None, TABLE.assign(subject=first), TABLE["y"], terms=[bf.Group("subject")])
        assert fitted.predict(TABLE.assign(subject=second)) == pytest.approx(
            fitted.predict(TABLE.assign(subject=first))
        )


@pytest.mark.parametrize("lone", ["a", "z"])
@pytest.mark.parametrize("model", [bf.Ridge(), bf.PLS(2)], ids=str)
def test_a_category_with_one_row_can_be_held_out(model, lone):
    table = TABLE.assign(sex=TABLE["sex"].mask(TABLE.index == 4, lone))
    predicted = fit(model, table, table["y"], terms=[bf.Curve("a_"), "sex"]).validate().predictions["predicted"]
    rest = fit(model, table.drop(4), table["y"].drop(4), terms=[bf.Curve("a_"), "sex"])
    assert np.abs(rest.predict(table.loc[[4, 4]].assign(sex=["f", "m"])) - predicted[4]).min() < 0.3


def test_the_summary_names_the_regions_and_the_outlying_curves(gasoline):
    X, y = gasoline
    assert "curve: 1212 to 1234" in fit(None, X, y).summary()
    spoilt = X.copy()
    spoilt.iloc[5] = 10 ** -spoilt.iloc[5]
    assert "The curves of rows 5" in fit(None, spoilt, y).summary()
