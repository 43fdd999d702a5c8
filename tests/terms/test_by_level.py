import numpy as np
import pytest
import xarray as xr
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import bayesfda as bf

BY_ARM = bf.Curve("x_", by="arm")


def outcome(table):
    """The curve matters only under the drug, which also adds 2."""
    return ((table["arm"] == "drug") * (2 + table["signal"] - table["signal"].mean()) + table["noise"]).rename("y")


def fitted(table, *terms, y=None, **options):
    options = {"model": bf.PSpline(8), "smoothing": "reml", "draws": 400, "random_state": 0} | options
    return bf.FunctionalRegressor(terms=terms or [BY_ARM], **options).fit(table, outcome(table) if y is None else y)


@pytest.fixture(scope="module")
def by_arm(study):
    return fitted(study, smoothing="bayes")


def test_each_level_has_its_own_answers(by_arm):
    bands = by_arm.coefficient()
    assert bands["mean"].dims == ("arm", "t")
    assert_allclose(bands["upper"].sel(arm="placebo"), by_arm.coefficient("x[placebo]")["upper"])
    assert by_arm.frequentist()["se"].dims == ("arm", "t")
    assert by_arm.regions()[["arm", "sign"]].to_numpy().tolist() == [["drug", 1], ["drug", -1]]
    assert by_arm.relevance()["matters"].to_dict() == {"drug": True, "placebo": False}
    effects = by_arm.effect(2, 8)
    assert effects.loc["placebo", "lower"] < 0 < effects.loc["placebo", "upper"] < effects.loc["drug", "lower"]


def test_the_intercepts_compare_the_levels_at_the_mean_curve(study):
    fit = fitted(study)
    assert fit.fixed_effects_.loc["arm[placebo]", "mean"] == pytest.approx(-2, abs=0.15)
    raised = study.copy()
    raised[study.filter(like="x_").columns] += 100
    assert_allclose(fitted(raised).fixed_effects_, fit.fixed_effects_, atol=1e-5)


def test_a_contrast_is_the_difference_of_the_draws(study):
    fit = fitted(study, BY_ARM, "age", draws=4000)
    draws = fit.to_arviz()["posterior"]
    differences = draws["omega_x[drug]"] - draws["omega_x[placebo]"]
    contrast = fit.contrast("drug", "placebo")
    assert_allclose(contrast["mean"], -fit.coefficient()["mean"].diff("arm")[0])
    assert_allclose(contrast["sd"], differences.std(["chain", "draw"]), rtol=0.05)
    inside = (contrast["simultaneous_lower"] < differences) & (differences < contrast["simultaneous_upper"])
    assert inside.all("t").mean() == pytest.approx(0.95, abs=0.02)
    averaged = fit.contrast("placebo", "drug", resolution=4)
    assert_allclose(averaged["mean"], fit.coefficient(resolution=4)["mean"].diff("arm")[0])


def test_without_a_penalty_it_is_one_fit_a_level(study):
    options = {"model": bf.Spline(5), "smoothing": "bayes"}
    fit = fitted(study, **options)
    for level, rows in study.groupby("arm"):
        alone = fitted(rows, bf.Curve("x_"), y=outcome(study)[rows.index], **options)
        assert_allclose(fit.coef_[f"x[{level}]"], alone.coef_, atol=1e-10)
        assert_allclose(fit.predict(rows), alone.predict(rows), atol=1e-10)
        assert_allclose(fit.validate().predictions["predicted"][rows.index], alone.validate().predictions["predicted"])


@pytest.mark.parametrize("model", [bf.Averaged(), bf.Ridge(), bf.PLS(3), bf.FPCR(n_basis=8)])
def test_other_models_tell_the_levels_apart(study, model):
    effects = fitted(study, model=model, smoothing="bayes").effect(2, 8)["mean"]
    assert abs(effects["placebo"]) < 0.25 * effects["drug"]


def test_numbers_are_levels_in_their_own_order_even_if_listed_as_a_covariate(study):
    doses = study.assign(segment=np.tile([10, 2, 0, 2], 40))
    fit = fitted(doses, bf.Curve("x_", by="segment"), "segment")
    assert list(fit.coef_) == ["x[0]", "x[2]", "x[10]"]
    assert list(fit.fixed_effects_.index) == ["intercept", "segment[2]", "segment[10]"]
    assert fit.coefficient()["segment_"].to_numpy().tolist() == [0, 2, 10]
    assert fit.contrast("10", 2.0).attrs["term"] == "x[10] − x[2]"


def test_a_gap_widens_only_through_its_own_level(study):
    table = study.copy()
    table.loc[:3, "x_3":"x_12"] = np.nan
    fit = fitted(table, bf.Curve("x_", by="arm", missing="impute"))
    row = study.iloc[[10, 10]].assign(arm=["drug", "placebo"])
    gappy = row.assign(**{f"x_{t}": np.nan for t in range(2, 18)})
    whole, wider = (fit.predict_interval(rows).eval("upper - lower").to_numpy() for rows in (row, gappy))
    assert wider[0] > 1.3 * whole[0]
    assert wider[1] < 1.1 * whole[1]


def test_plots_show_each_level(study):
    fit = fitted(study)
    axes = fit.plot("x", ax=Figure().subplots(2))
    assert [ax.get_title("left") for ax in axes] == ["y on x[drug]", "y on x[placebo]"]
    ax = bf.plot_contrast(fit, "drug", "placebo", ax=Figure().subplots())
    assert_allclose(ax.lines[-1].get_ydata(), fit.contrast("drug", "placebo")["mean"])
    ax = bf.plot_curves(fit, study, term="x[drug]", ax=Figure().subplots())
    assert len(ax.collections[0].get_paths()) == (study["arm"] == "drug").sum()


def test_a_saved_model_answers_alike(study, tmp_path):
    fit = fitted(study, model=bf.Spline(5), smoothing="bayes")
    fit.save(tmp_path / "model.nc")
    loaded = bf.load(tmp_path / "model.nc")
    assert loaded.contrast("drug", "placebo").identical(fit.contrast("drug", "placebo"))
    assert loaded.predict_interval(study).equals(fit.predict_interval(study))
    fit.coefficient().to_netcdf(tmp_path / "omega.nc")
    assert xr.load_dataset(tmp_path / "omega.nc").equals(fit.coefficient())
    assert loaded.outliers(study, "x").equals(fit.outliers(study))


@pytest.mark.parametrize(
    ("changes", "terms", "message"),
    [
        ({"arm": "drug"}, [BY_ARM], "2 to 20 levels, and it has 1"),
        ({}, [bf.Curve("x_", by="age")], "2 to 20 levels, and it has 160"),
        ({"arm": ["Drug"] + ["drug"] * 159}, [BY_ARM], "'Drug' has fewer"),
        ({"arm": [None] + ["a", "b", "c"] * 53}, [BY_ARM], "missing values in rows 0"),
        ({}, [BY_ARM, bf.Group("arm")], "gives each level an intercept"),
    ],
)
def test_bad_levels_are_named(study, changes, terms, message):
    with pytest.raises(ValueError, match=message):
        fitted(study.assign(**changes), *terms, y=outcome(study))


def test_bad_questions_are_named(study, by_arm):
    with pytest.raises(ValueError, match="unseen categories: 'herb'"):
        by_arm.predict(study.assign(arm="herb"))
    with pytest.raises(ValueError, match="'arm' has no level 'herb'"):
        by_arm.contrast("herb", "drug")
    with pytest.raises(ValueError, match="two different levels"):
        by_arm.contrast("drug", "drug")
    with pytest.raises(ValueError, match=r"must be one of 'x\[drug\]', 'x\[placebo\]'"):
        by_arm.criteria()
    with pytest.raises(ValueError, match="no levels to compare"):
        fitted(study, bf.Curve("x_")).contrast("drug", "placebo")
