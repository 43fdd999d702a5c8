"""`Group(slope=...)`, as users meet it."""

from io import StringIO

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import bayesfda as bf
from bayesfda.cli import app
from tests.groups.cohorts import cohort, fitted

TABLE = cohort(30)
TERMS = [bf.Curve("a_", bf.PSpline(6)), "age", bf.Group("subject", slope="time")]


@pytest.fixture(scope="module")
def fit():
    return fitted(TABLE, TERMS, False, smoothing="reml")


def test_the_origin_and_unit_of_time_change_nothing(fit):
    in_days = TABLE.assign(time=365 * (TABLE["time"] - 2010))
    refitted = fitted(in_days, TERMS, False, smoothing="reml")
    assert refitted.predict_interval(in_days).to_numpy() == pytest.approx(
        fit.predict_interval(TABLE).to_numpy(), abs=1e-4
    )


def test_the_population_has_a_slope_whether_or_not_it_is_listed(fit):
    listed = fitted(TABLE, [*TERMS, "time"], False, smoothing="reml")
    pd.testing.assert_frame_equal(listed.fixed_effects_, fit.fixed_effects_)
    smooth = fitted(TABLE, [*TERMS, bf.Smooth("time", 5)], False, smoothing="reml")
    assert "time" not in smooth.fixed_effects_.index
    assert "slope along time for each subject" in fit.summary()


def test_new_subjects_have_lines_of_their_own(fit):
    centre = TABLE["time"].mean()
    new = TABLE.iloc[[0] * 4].assign(subject=["x", "x", "y", "y"], time=centre + np.array([30, -30, 30, -30]))
    drawn = fit.predict_draws(new).stack(sample=("chain", "draw")).to_numpy()
    changes = drawn[::2] - drawn[1::2]
    expected = 60 * np.hypot(fit.variance_components_.loc["subject:time", "sd"], fit.fixed_effects_.loc["time", "sd"])
    assert changes.std(axis=1) == pytest.approx(expected, rel=0.06)
    assert np.corrcoef(changes)[0, 1] < 0.15


def test_a_lognormal_mean_allows_for_a_new_subjects_slope():
    table = TABLE.assign(y=np.exp(TABLE["y"] / 3))
    fit = fitted(table, TERMS, False, family="lognormal", smoothing=1.0)
    new = table.iloc[[0]].assign(subject="x", time=table["time"].mean() + 5)
    known_part = np.log(fit.predict_draws(new)).mean().item()
    sds = fit.variance_components_["sd"]
    variance = sds["subject"] ** 2 + (5 * sds["subject:time"]) ** 2 + sds["residual"] ** 2
    assert np.log(fit.predict(new)[0]) == pytest.approx(known_part + variance / 2, abs=0.05)

    held = (table["subject"] == table["subject"][table["time"].idxmax()]).to_numpy()
    refitted = fitted(table[~held], TERMS, False, family="lognormal", smoothing=1.0).predict(table[held])
    assert fit.validate().predictions["predicted"][held].to_numpy() == pytest.approx(refitted, rel=0.02)


def test_counts_have_slopes_too():
    rng = np.random.default_rng(0)
    slopes = 0.4 * rng.normal(size=30)
    table = TABLE.assign(y=rng.poisson(np.exp(3 + slopes[TABLE["subject"]] * (TABLE["time"] - 2012.5))))
    fit = fitted(table, TERMS, False, family="poisson", engine="laplace", draws=400)
    assert np.corrcoef(fit.group_effects_.loc["subject:time", "mean"], slopes)[0, 1] > 0.8


@pytest.mark.parametrize(
    ("slope", "column", "message"),
    [
        ("age", None, "does not vary within any level"),
        ("subject", None, "must name one other column"),
        (["time", "age"], None, "must name one other column"),
        ("absent", None, "no column named 'absent'"),
        ("when", ["early", "late"], "slope 'when' is not a finite number"),
        ("when", pd.to_datetime(["2020-01-01", "2020-02-01"]), "dates or durations"),
    ],
)
def test_a_slope_that_cannot_be_fitted_is_named(slope, column, message):
    table = TABLE if column is None else TABLE.assign(when=np.resize(column, len(TABLE)))
    with pytest.raises(ValueError, match=message):
        fitted(table, [bf.Curve("a_"), bf.Group("subject", slope=slope)], False)


def test_the_command_line_fits_and_predicts_slopes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("visits.csv", index=False)
    command = "fit visits.csv --target y --curve a_=pspline:6 --covariate age --smoothing 1 --slope time --out out"
    assert "needs --group" in CliRunner().invoke(app, command).output
    assert CliRunner().invoke(app, f"{command} --group subject").exit_code == 0
    predicted = pd.read_csv(StringIO(CliRunner().invoke(app, "predict out/model.nc visits.csv").stdout))["predicted"]
    assert predicted.to_numpy() == pytest.approx(fitted(TABLE, TERMS, False, smoothing=1.0).predict(TABLE), abs=1e-3)
