import arviz as az
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesfda as bf
from bayesfda.assessment import held_out
from bayesfda.assessment.units import units_of
from tests.support import fit, simulate, study

X, y = simulate(30, 20)


def test_compare_agrees_with_arviz_and_can_be_plotted():
    fits = {"averaged": fit(None, X, y), "pls": fit(bf.PLS(2), X, y), "reml": fit(bf.Ridge(), X, y, smoothing="reml")}
    ours, theirs = bf.compare(fits), az.compare({name: each.loo() for name, each in fits.items()}, round_to="none")
    columns = ["elpd", "elpd_diff", "se", "dse", "p"]
    pd.testing.assert_frame_equal(ours[columns], theirs[columns])
    assert ours.loc["pls", "edf"] == 3
    assert ours.loc["averaged", "loo_rmse"] == fits["averaged"].validate().rmse
    az.plot_compare(ours)


def test_exact_scores_agree_with_psis_where_psis_is_safe():
    curves, outcome = simulate(200, 8)
    fitted = fit(bf.PSpline(6), curves, outcome)
    assert az.loo(fitted.to_arviz()).elpd == pytest.approx(fitted.loo().elpd, abs=0.3)


@pytest.mark.parametrize(
    ("model", "smoothing"), [(bf.PSpline(10), "gcv"), (bf.PCR(), "bayes"), (bf.FPLS(3, 10), "bayes")]
)
def test_choices_that_saw_the_outcome_are_made_again(model, smoothing):
    without = fit(model, X[1:], y[1:], smoothing=smoothing).predict(X[:1])[0]
    assert fit(model, X, y, smoothing=smoothing).validate().predictions["predicted"][0] == pytest.approx(without)


def test_to_arviz_withholds_a_likelihood_that_psis_would_misread():
    with pytest.warns(UserWarning, match=r"fit\.loo\(\)"):
        assert "log_likelihood" not in fit(bf.PLS(2), X, y).to_arviz()


def test_every_model_gets_the_same_folds_once_one_needs_them(monkeypatch):
    monkeypatch.setattr(held_out, "MOST_REFITS", 20)
    exact, refitted = fit(bf.PSpline(10), X, y), fit(bf.PLS(2), X, y)
    table = bf.compare({"exact": exact, "refitted": refitted})
    folds = units_of(exact._fit).in_folds(y).codes
    assert table["held_out"].str.startswith("10 folds").all()
    assert table.loc["exact", "elpd"] == pytest.approx(exact.loo(folds).elpd)
    assert table.loc["exact", "elpd"] != pytest.approx(exact.loo().elpd)


def test_a_group_in_any_fit_is_held_out_from_all():
    table = study(10, 3)
    plain, grouped = (
        fit(bf.Ridge(), table, table["y"], terms=[bf.Curve("a_"), *more]) for more in ([], [bf.Group("subject")])
    )
    result = bf.compare({"plain": plain, "grouped": grouped})
    assert result["held_out"].str.contains("subject").all()
    assert result.loc["plain", "elpd"] == pytest.approx(plain.loo("subject").elpd)
    assert grouped.validate(groups=np.arange(30)).rmse < grouped.validate().rmse


def test_groups_are_aligned_by_index():
    frame = pd.DataFrame(X, index=[f"s{i}" for i in range(30)])
    fitted, groups = fit(bf.Ridge(), frame, y), pd.Series(np.arange(30) % 4, frame.index)
    assert fitted.loo(groups.sample(frac=1, random_state=0)).elpd == pytest.approx(fitted.loo(groups.to_numpy()).elpd)
    with pytest.raises(ValueError, match="lacks rows 's0'"):
        fitted.loo(groups[1:])


@pytest.mark.parametrize(("curves", "outcome"), [(X[1:], y[1:]), (X, y + 1), (X[::-1], y[::-1])])
def test_fits_to_other_rows_or_outcomes_are_refused(curves, outcome):
    with pytest.raises(ValueError, match="different"):
        bf.compare({"a": fit(None, X, y), "b": fit(None, curves, outcome)})


def test_a_test_set_is_scored_and_validated():
    fitted = fit(bf.Spline(6), X[:20], y[:20])
    result, interval, errors = (
        fitted.validate(X[20:], y[20:]),
        fitted.predict_interval(X[20:]),
        fitted.predict(X[20:]) - y[20:],
    )
    scale = (interval["upper"] - interval["mean"]) / stats.t(13).ppf(0.975)
    table = bf.compare({"spline": fitted, "ridge": fit(bf.Ridge(), X[:20], y[:20])}, test=(X[20:], y[20:]))
    assert table.loc["spline", "elpd"] == pytest.approx(stats.t(13, interval["mean"], scale).logpdf(y[20:]).sum())
    assert result.rmse**2 == pytest.approx(np.mean(errors**2)) == result.bias**2 + 0.9 * result.sep**2
    assert result.slope == pytest.approx(np.polyfit(interval["mean"], y[20:], 1)[0])
    assert result.rpd == pytest.approx(y[20:].std() / errors.std())
    assert result.coverage == np.mean((interval["lower"] <= y[20:]) & (y[20:] <= interval["upper"]))


def test_a_row_that_no_model_can_predict_leaves_the_weights_alone():
    curves, outcome = simulate(1500, 20, noise=0.05)
    fits = {"good": fit(bf.Ridge(), curves, outcome), "poor": fit(bf.PCR(1), curves, outcome)}
    table = bf.compare(fits, test=(curves[:50], np.r_[1e4, outcome[1:50]]))
    assert table.loc["good", "weight"] > 0.9


def test_a_difference_is_judged_on_the_sums_of_held_out_groups():
    fits = {"ridge": fit(bf.Ridge(), X, y), "spline": fit(bf.Spline(6), X, y)}
    groups = np.arange(len(y)) // 3
    differences = np.bincount(groups, fits["ridge"].loo(groups).elpd_i - fits["spline"].loo(groups).elpd_i)
    assert bf.compare(fits, groups)["dse"].max() == pytest.approx(np.sqrt(len(differences) * differences.var()))
