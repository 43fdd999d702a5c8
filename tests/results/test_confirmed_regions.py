"""Regions of models that confine ω to a few components, or to the size that a given λ allows."""

import numpy as np
import pandas as pd
import pytest

import bayesfda as bf
from bayesfda.results.signs import sign_map
from tests.io.format_1.cases import MODELS
from tests.support import fit, simulate, study

X = bf.load_gasoline()[0].iloc[:, ::3]
T = X.columns.to_numpy()
PEAK = np.exp(-(((T - 1220) / 15) ** 2) / 2) * (np.abs(T - 1220) < 45)


def outcomes(count):
    signal = X.to_numpy() @ PEAK
    return signal / signal.std() + np.random.default_rng(0).normal(size=(count, len(X))) / 3


@pytest.mark.parametrize(
    ("model", "smoothing"),
    [(bf.PLS(), "bayes"), (bf.PCR(), "bayes"), (bf.FPLS(10), "bayes"), (bf.FPCR(6), "reml"), (bf.Ridge(), 1e-3)],
    ids=str,
)
def test_one_true_peak_gives_no_false_region(model, smoothing):
    found = pd.concat([fit(model, X, y, smoothing=smoothing).regions() for y in outcomes(4)])
    assert all(row.sign * PEAK[(row.start <= T) & (row.stop >= T)].sum() > 0 for row in found.itertuples())
    assert len(found) >= 3


def test_components_find_nothing_in_noise():
    noise = np.random.default_rng(0).normal(size=(4, len(X)))
    assert all(fit(bf.PLS(8), X, y).regions().empty for y in noise)


def test_a_region_is_no_surer_than_under_the_default_and_has_the_models_own_effect():
    y = outcomes(1)[0]
    fitted = fit(bf.PLS(), X, y)
    (region,) = fitted.regions().itertuples()
    assert region.effect == pytest.approx(fitted.effect(region.start, region.stop)["mean"])
    assert 0.95 < region.probability <= fit(None, X, y).effect(region.start, region.stop)["prob_positive"] + 0.002


def test_the_map_of_signs_is_no_surer_than_the_defaults():
    y = outcomes(1)[0]
    own, default = (sign_map(fit(model, X, y)._fitted, None)["prob_positive"] for model in (bf.PLS(6), None))
    assert own.sel(t=1220, width=40, method="nearest") > 0.99
    assert (np.abs(own - 0.5) < np.abs(default - 0.5) + 0.05).all()


def test_the_ripples_of_a_few_splines_are_no_regions():
    curves = np.random.default_rng(0).normal(size=(2000, 60))
    y = curves[:, 20:26].sum(axis=1) + np.random.default_rng(1).normal(size=2000)
    assert fit(bf.Spline(), curves, y).regions()["sign"].tolist() == [1]


def test_saved_and_updated_models_keep_their_regions(tmp_path):
    first, second = outcomes(2)
    fitted = fit(bf.PLS(5), X, first)
    fitted.save(tmp_path / "model.nc")
    loaded = bf.load(tmp_path / "model.nc")
    for prob in (0.5, 0.95):
        pd.testing.assert_frame_equal(loaded.regions(prob=prob), fitted.regions(prob=prob))
    for model in (fitted, loaded):
        (region,) = model.update(X[:10], second[:10] + 1).regions().itertuples()
        assert region.start < 1220 < region.stop


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_saved_discriminant_keeps_each_classs_regions(n_classes, tmp_path):
    curves, y = simulate(90, 15)
    fitted = bf.FunctionalClassifier(bf.PCR(4), method="discriminant").fit(curves, pd.qcut(y, n_classes, labels=False))
    fitted.save(tmp_path / "model.nc")
    loaded = bf.load(tmp_path / "model.nc")
    assert len(fitted.regions())
    pd.testing.assert_frame_equal(loaded.regions(), fitted.regions())
    pd.testing.assert_frame_equal(loaded.discriminant(0).regions(), fitted.discriminant(0).regions())


def test_components_beside_other_terms_and_under_another_family():
    table = study(40)
    terms = [bf.Curve("a_", bf.PLS(3)), bf.Curve("b_", bf.PSpline(6)), "age", bf.Group("subject")]
    counts = np.random.default_rng(0).poisson(np.exp(table["y"] - table["y"].mean()) * 3)
    fitted = fit(None, table, counts, terms=terms, family="negative_binomial", engine="laplace", draws=400)
    regions = fitted.regions("a")
    truth = np.sin(np.linspace(0, 7, 12))
    assert len(regions)
    assert all(row.sign * truth[int(row.start) - 1 : int(row.stop)].sum() > 0 for row in regions.itertuples())


def test_a_file_of_format_1_says_that_it_cannot_confirm_them():
    loaded = bf.load(MODELS / "pls.nc")
    assert "too old" in loaded.summary()
    with pytest.warns(UserWarning, match="too old"):
        loaded.regions()
