import numpy as np
import pytest
from numpy.testing import assert_allclose

import bayesfda as bf

PLAIN = [bf.Curve("x_")]
WITH_OFFSET = [bf.Curve("x_"), bf.Offset("known")]


def regressor(terms, model=None, **options):
    return bf.FunctionalRegressor(model, terms=terms, draws=400, random_state=0, **options)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (None, {}),
        (bf.PLS(2), {}),
        (bf.PSpline(8), {"smoothing": "loo"}),
        (bf.PSpline(8), {"family": "student_t", "engine": "laplace"}),
    ],
)
def test_an_offset_is_the_same_as_subtracting_it(study, model, options):
    table = study.head(40)
    rest = table["signal"] + table["noise"]
    known = table["known"].to_numpy()
    fit = regressor(WITH_OFFSET, model, **options).fit(table, rest + known)
    subtracted = regressor(PLAIN, model, **options).fit(table, rest)

    assert_allclose(fit.coef_, subtracted.coef_, atol=1e-7)
    assert_allclose(fit.frequentist()["se"], subtracted.frequentist()["se"], rtol=1e-5)
    for kind in ("mean", "outcome"):
        bounds = subtracted.predict_interval(table, kind=kind)
        assert_allclose(fit.predict_interval(table, kind=kind), bounds + known[:, None], atol=1e-5)
    assert_allclose(fit.predict_draws(table), subtracted.predict_draws(table) + known, atol=1e-4)
    assert fit.validate(table, rest + known).rmse == pytest.approx(subtracted.validate(table, rest).rmse)
    if not options.get("family"):
        assert_allclose(fit.loo().elpd_i, subtracted.loo().elpd_i, atol=1e-6)
        assert fit.validate().rmse == pytest.approx(subtracted.validate().rmse)


def test_relevance_and_the_log_likelihood_allow_for_it(study):
    fit = regressor(WITH_OFFSET).fit(study.assign(known=study["signal"]), study["signal"] + study["noise"])
    subtracted = regressor(PLAIN).fit(study, study["noise"].to_numpy() + 1e-9)
    assert fit.relevance()["probability"] == pytest.approx(subtracted.relevance()["probability"], rel=1e-4)
    assert_allclose(fit.to_arviz()["log_likelihood"]["y"], subtracted.to_arviz()["log_likelihood"]["y"], atol=1e-4)


def test_for_counts_it_is_a_log_exposure_and_adds_to_one(study):
    time = np.exp(study["known"])
    counts = np.random.default_rng(0).poisson(3 * time * np.exp(study["signal"] / 2))
    options = {"model": bf.PSpline(8), "family": "poisson", "engine": "laplace"}
    exposed = regressor(PLAIN, **options).fit(study, counts, exposure=3 * time)
    both = regressor(WITH_OFFSET, **options).fit(study, counts, exposure=3)
    assert_allclose(both.predict(study, exposure=3), exposed.predict(study, exposure=3 * time), rtol=1e-6)
    assert both.loo().elpd == pytest.approx(exposed.loo().elpd)


def test_rows_that_differ_only_in_their_offset_are_not_copies(study):
    table = study.iloc[[*range(30), 0]].assign(known=np.arange(31) / 100)
    fit = regressor(WITH_OFFSET).fit(table, table["signal"] + table["noise"], replicates=False)
    assert "copies" not in fit.summary()


def test_it_is_saved_and_new_data_must_have_it(study, tmp_path):
    fit = regressor(WITH_OFFSET).fit(study, study["signal"] + study["known"] + study["noise"])
    fit.save(tmp_path / "model.nc")
    loaded = bf.load(tmp_path / "model.nc")
    assert loaded.predict_interval(study).equals(fit.predict_interval(study))
    with pytest.raises(ValueError, match="no column named 'known'"):
        loaded.predict(study.drop(columns="known"))
    with pytest.raises(ValueError, match="The offset 'known' is not a finite number in rows 0"):
        loaded.predict(study.head(1).assign(known=-np.inf))
