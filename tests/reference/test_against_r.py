"""Agreement with mgcv, refund and pls. `make_values.R` made the numbers."""

import json
from pathlib import Path

import numpy as np
import pytest

import bayesfda as bf
from tests.support import fit

R = json.loads((Path(__file__).parent / "values.json").read_text())


def assert_close(ours, theirs, tolerance=1e-6):
    assert np.abs(np.asarray(ours) - theirs).max() <= tolerance * np.abs(theirs).max()


@pytest.mark.parametrize(("criterion", "strength"), [("reml", 0.00205879), ("gcv", 0.00224627)])
def test_pspline_matches_mgcv(gasoline, criterion, strength):
    ours, theirs = fit(bf.PSpline(20), *gasoline, quadrature="sum", smoothing=criterion), R[criterion]
    assert_close(ours.coefficient()["mean"], theirs["omega"])
    assert_close(ours.frequentist()["se"], theirs["se"])
    assert ours.lambda_ == pytest.approx(strength, abs=5e-9)
    assert ours.edf_ == pytest.approx(theirs["edf"], rel=1e-6)


def test_reml_noise_and_bands_match_mgcv(gasoline):
    ours = fit(bf.PSpline(20), *gasoline, quadrature="sum", smoothing="reml")
    assert ours.noise_sd_ == pytest.approx(R["reml"]["sigma"], rel=1e-6)
    assert_close(ours.coefficient()["sd"] * np.sqrt(55 / 57), R["reml"]["posterior_sd"])  # mgcv takes σ as known


def test_fpcr_matches_refund(gasoline):
    assert_close(fit(bf.FPCR(30), *gasoline, quadrature="sum", smoothing="reml").coef_, R["fpcr"]["omega"])


@pytest.mark.parametrize(("name", "model"), [("pcr", bf.PCR(8)), ("pls", bf.PLS(5))])
@pytest.mark.parametrize("quadrature", ["sum", "trapezoid"])
def test_components_match_pls(gasoline, name, model, quadrature):
    assert_close(fit(model, *gasoline, quadrature=quadrature).coef_, R[name]["omega"])


def test_refitted_pls_has_the_leave_one_out_error_of_pls(gasoline):
    table = bf.compare({"pls": fit(bf.PLS(5), *gasoline)})
    assert table.loc["pls", "loo_rmse"] == pytest.approx(R["pls"]["loo_rmse"], rel=1e-8)
    assert table.loc["pls", "loo_rmse"] == pytest.approx(0.241156, abs=5e-7)


def test_least_squares_on_tecator(tecator):
    X, y = tecator
    assert fit(bf.Flat(), X[:172], y[:172]).validate(X[172:], y[172:]).rmse == pytest.approx(3.814, abs=5e-4)


def test_two_curves_a_covariate_and_subjects_match_mgcv(dti):
    theirs = R["several"]
    terms = [bf.Curve("cca_", bf.PSpline(10)), bf.Curve("rcst_", bf.PSpline(8)), "sex", bf.Group("subject")]
    ours = fit(None, dti.dropna(), theirs["score"], terms=terms, quadrature="sum", smoothing="reml")
    for name in ("cca", "rcst"):
        assert_close(ours.coefficient(name)["mean"], theirs[name], 1e-5)
    assert_close(ours.group_effects_["mean"], theirs["subject"], 1e-5)
    assert ours.fixed_effects_.loc["sex[male]", "mean"] == pytest.approx(theirs["male"], rel=1e-4)
    assert ours.lambda_.to_numpy() == pytest.approx(theirs["lambda"], rel=1e-4)
    assert (ours.noise_sd_, ours.edf_) == pytest.approx((theirs["sigma"], theirs["edf"]), rel=1e-5)
