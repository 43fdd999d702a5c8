"""Rows that share one curve but differ in y."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayesfda as bf
from bayesfda.assessment.units import units_of
from tests.support import simulate

YEAR = np.arange(20).repeat(12)


def birds(seed=0, year_sd=1.0, signal=0.0, year=YEAR):
    curves, effect = simulate(year.max() + 1, 16, seed, noise=0)
    rng = np.random.default_rng([seed, 1])
    by_year = signal * effect / effect.std() + year_sd * rng.normal(size=len(curves))
    table = pd.DataFrame(curves[year]).add_prefix("day").assign(year=year, site=np.arange(len(year)) % 4)
    return table, by_year[year] + rng.normal(size=len(year))


def fit(table, y, others=(), replicates=None, model=None, **options):
    terms = [bf.Curve("day", model or bf.Ridge()), *others]
    return bf.FunctionalRegressor(terms=terms, random_state=0, **options).fit(table, y, replicates=replicates)


def groups_of(fitted):
    return [term.name for term in fitted._fit.design.with_levels]


def test_a_year_effect_is_no_evidence_for_omega():
    def n_false(replicates):
        fits = [fit(*birds(seed), replicates=replicates, smoothing="reml") for seed in range(8)]
        return sum(len(each.regions()) > 0 for each in fits)

    assert n_false(None) <= 1
    assert n_false(False) >= 6


def test_it_is_the_fit_that_a_group_of_the_years_gives():
    table, y = birds(signal=1)
    found, told = fit(table, y), fit(table, y, [bf.Group("year")])
    assert groups_of(told) == ["year"]
    new = pd.concat([table.iloc[::50], birds(seed=1)[0].iloc[::50]]).assign(year=-1)
    assert found.predict_interval(new).to_numpy() == pytest.approx(told.predict_interval(new).to_numpy())
    assert found.loo().elpd == pytest.approx(told.loo().elpd)
    assert "rows with different outcomes share 20 distinct curves" in " ".join(found.summary().split())


def test_the_shared_error_predicts_nothing_and_leaves_lambda_a_number():
    table, y = birds(signal=1)
    fitted = fit(table, y, smoothing=2.0)
    assert groups_of(fitted) == ["shared_day"]
    assert fitted.predict(table) == pytest.approx(table.filter(like="day") @ fitted.coef_ + fitted.intercept_)
    assert fitted.lambda_ == pytest.approx(2.0)


def test_counts_are_protected_too():
    table, predictor = birds()
    counts = np.random.default_rng(0).poisson(np.exp(1 + pd.Series(predictor).groupby(YEAR).transform("mean") / 2))
    found, told = (
        fit(table, counts, others, family="poisson", engine="laplace", draws=400) for others in ([], [bf.Group("year")])
    )
    assert found.coefficient()["sd"].to_numpy() == pytest.approx(told.coefficient()["sd"].to_numpy())


def test_a_group_that_crosses_the_curves_does_not_leak_them_into_the_scores():
    fitted = fit(*birds(year_sd=2), [bf.Group("site")], smoothing=1.0)
    assert "shared_day at a time (20 in all)" in fitted.loo().held_out
    assert fitted.validate().r2 < 0.05
    with pytest.warns(UserWarning, match="parts the rows that share a curve"):
        assert fitted.validate(groups="site").r2 > 0.5


def test_a_coarser_group_is_still_held_out_whole():
    table, y = birds()
    fitted = fit(table.assign(decade=YEAR // 4), y, [bf.Group("decade")], smoothing="reml")
    assert groups_of(fitted) == ["decade", "shared_day"]
    assert str(units_of(fitted._fit)) == "one decade at a time (5 in all)"


def test_one_curve_may_be_shared_and_another_not():
    table, y = birds()
    table = table.join(pd.DataFrame(simulate(len(y), 8)[0]).add_prefix("own"))
    fitted = fit(table, y, [bf.Curve("own", bf.Ridge())], smoothing="reml")
    assert groups_of(fitted) == ["shared_day"]
    assert np.array_equal(fitted._fit.observed.units, YEAR)


def test_scans_copies_and_a_few_repeats_need_no_term():
    table, y = birds(year=np.arange(60))
    thrice = np.arange(60).repeat(3)
    assert not groups_of(fit(table.iloc[thrice], y[thrice]))
    assert not groups_of(fit(table.iloc[thrice], y[thrice] + np.tile([0, 1, 2], 60), replicates=thrice))
    assert not groups_of(fit(*birds(year=np.r_[np.arange(200), np.arange(8)])))


def test_birds_whose_rounded_outcomes_tie_are_not_scans_of_one_sample():
    table, y = birds()
    fitted = fit(table, y.round(1), ["site"], smoothing="reml")
    assert groups_of(fitted) == ["shared_day"]
    assert "Replicates" not in fitted.summary()


def test_a_model_that_can_fit_every_curve_is_refused():
    with pytest.raises(ValueError, match=r"so few distinct curves.*replicates=False"):
        fit(*birds(year=np.arange(6).repeat(10)), model=bf.PCR(5))


def test_gaps_and_preprocessing_do_not_hide_a_shared_curve(tmp_path):
    table, y = birds()
    table.loc[table["year"] % 3 == 0, "day5"] = np.nan
    curve = bf.Curve("day", bf.Ridge(), missing="impute", preprocess=[bf.MSC()])
    fitted = bf.FunctionalRegressor(terms=[curve], smoothing=1.0).fit(table, y)
    assert len(fitted.group_effects_) == 20
    fitted.save(tmp_path / "model.nc")
    loaded = bf.load(tmp_path / "model.nc")
    assert loaded.predict(table.head(1)) == pytest.approx(fitted.predict(table)[0])
    assert loaded.summary() == fitted.summary()


def test_a_dask_array_gives_the_same_fit():
    pytest.importorskip("dask")
    table, y = birds()
    X = xr.DataArray(table.filter(like="day").to_numpy(), dims=("bird", "t"))
    lazy, loaded = (bf.FunctionalRegressor(bf.Ridge()).fit(each, y) for each in (X.chunk({"bird": 100}), X))
    assert groups_of(lazy) == ["shared_curve"]
    assert lazy.predict(X.chunk({"bird": 70})) == pytest.approx(loaded.predict(X))
    assert lazy.group_effects_.to_numpy() == pytest.approx(loaded.group_effects_.to_numpy())


def test_thousands_of_shared_curves_are_eliminated_or_refused():
    table, y = birds(year=np.arange(3100).repeat(2))
    assert fit(table, y).variance_components_.loc["shared_day", "sd"] == pytest.approx(1, rel=0.06)
    with pytest.raises(ValueError, match=r"share 3,100 distinct curves.*replicates=False"):
        fit(table, y, family="student_t")
