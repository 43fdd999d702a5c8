"""A random slope against mgcv. `make_slope_values.R` made the numbers."""

import json
from pathlib import Path

import numpy as np
import pytest

import bayesfda as bf
from tests.groups.cohorts import fitted
from tests.reference.test_against_r import assert_close

R = json.loads((Path(__file__).parent / "slope_values.json").read_text())


@pytest.mark.parametrize("eliminate", [False, True])
def test_a_random_slope_matches_mgcv(dti, eliminate):
    table = dti.dropna(subset=["pasat", *dti.filter(like="cca_")]).copy().assign(y=R["score"])
    terms = [bf.Curve("cca_", bf.PSpline(10)), bf.Group("subject", slope="visit")]
    ours = fitted(table, terms, eliminate, quadrature="sum", smoothing="reml")
    assert_close(ours.coefficient()["mean"], R["omega"], 1e-5)
    assert_close(ours.group_effects_["mean"], R["effects"], 1e-5)
    assert_close(ours.predict(table), R["fitted"], 1e-5)
    as_if_known = np.sqrt(1 - 2 / R["residual_dof"])  # mgcv takes σ as known
    assert_close(ours.group_effects_["sd"] * as_if_known, R["effect_sds"], 1e-5)
    assert ours.fixed_effects_.loc["visit", "mean"] == pytest.approx(R["visit"], rel=1e-5)
    assert ours.lambda_.to_numpy() == pytest.approx(R["lambda"], rel=1e-5)
    assert (ours.noise_sd_, ours.edf_) == pytest.approx((R["sigma"], R["edf"]), rel=1e-5)
