"""Which rows count as scans of one sample."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from typer.testing import CliRunner

import bayesfda as bf
from bayesfda.cli import app
from tests.replicates.scans import OCTANE, SPECTRA, assert_samples, found, scanned
from tests.support import simulate

SCANS = scanned(np.arange(30))
NOISY = scanned(np.arange(30), noise=0.1)  # beyond what the curves can show


def fit(X, y, replicates=None, **options):
    return bf.FunctionalRegressor(bf.Ridge(), **options).fit(X, y, replicates=replicates)


def text(estimator):
    return " ".join(estimator.summary().split())


@pytest.mark.parametrize("noise", [1e-8, 1e-4, 4e-4])
def test_close_curves_are_found_in_any_order_and_samples_that_tie_stay_apart(noise):
    scans, order = scanned(np.arange(60), noise), np.random.default_rng(0).permutation(180)
    assert OCTANE.duplicated().any()
    fitted = fit(scans.X.to_numpy()[order], scans.y[order])
    assert_samples(fitted, scans.sample[order])
    assert "60 samples, each scanned 3 times, as found by their equal outcomes and close curves" in text(fitted)


def test_scans_that_overlap_other_samples_show_in_the_run_of_the_ties():
    scans = scanned(np.flatnonzero(~OCTANE.duplicated()), noise=4e-3)
    assert_samples(fit(scans.X, scans.y), scans.sample)


def test_a_few_rows_repeated_through_float32_do_not_collapse_the_noise():
    rows = np.r_[:60, :5]
    X = np.vstack([SPECTRA, SPECTRA[:5].astype("float32")])
    plain, repeated = (bf.FunctionalRegressor().fit(*data) for data in ((X[:60], OCTANE), (X, OCTANE.to_numpy()[rows])))
    assert_samples(repeated, rows)
    assert repeated.noise_sd_ == pytest.approx(plain.noise_sd_, rel=1e-3)


def test_many_rows_with_a_rounded_outcome():
    X, y = simulate(700, 40)
    rows = np.arange(700).repeat(2)
    noise = 1e-3 * np.random.default_rng(0).normal(size=(1400, 40))
    assert_samples(fit(X[rows] + noise, y.round()[rows]), rows)
    assert_samples(fit(X, y.round()), np.arange(700))


@pytest.mark.parametrize("step", [0.05, 0.25, 1, 4])
def test_rounded_outcomes_that_tie_by_chance_are_not_replicates(tecator, step):
    for X, y in ((SPECTRA, OCTANE), tecator):
        assert "Replicates" not in fit(X, np.round(y / step)).summary()


def test_visits_that_tie_by_chance_are_not_replicates_but_leave_together(dti):
    table = dti.dropna(subset=["pasat", *dti.filter(like="cca_")])
    assert table.duplicated(["subject", "pasat"]).any()
    by_id = fit(table.set_index("subject").filter(like="cca_"), table["pasat"].to_numpy())
    by_group = fit(table, table["pasat"], terms=[bf.Curve("cca_"), bf.Group("subject")], smoothing="reml")
    assert found(by_id).max() == found(by_group).max() == len(table) - 1
    assert by_id.validate().rmse == by_id.validate(groups=table["subject"].to_numpy()).rmse
    assert "subject" in by_group.variance_components_.index


@pytest.mark.parametrize(
    ("X", "options", "source"),
    [
        (NOISY.labelled, {}, "the row labels"),
        (xr.DataArray(NOISY.labelled, dims=("sample", "t")), {}, "the row labels"),
        (NOISY.with_column("Sample ID"), {}, "the column 'Sample ID'"),
        (NOISY.with_column("vial"), {"terms": [bf.Curve(), bf.Group("vial")]}, "Group('vial')"),
        (NOISY.with_column("vial"), {"replicates": "vial"}, "replicates="),
        (NOISY.labelled.rename_axis("vial"), {"replicates": "vial"}, "replicates="),
        (NOISY.X, {"replicates": NOISY.sample}, "replicates="),
    ],
)
def test_labels_name_the_samples(X, options, source):
    fitted = fit(X, NOISY.y, **options)
    assert_samples(fitted, NOISY.sample)
    assert f"as found by {source}." in text(fitted)
    assert "(30 in all)" in fitted.validate().held_out


def test_a_mistyped_outcome_a_missing_one_and_blank_ids_spoil_nothing_else():
    y, ids = NOISY.y.copy(), NOISY.sample.astype(object)
    y[1], y[4], ids[[6, 9]] = 70, np.nan, None
    with pytest.warns(UserWarning, match="Left out 1 row"):
        fitted = fit(NOISY.X.assign(id=ids), y)
    assert found(fitted).max() + 1 == 33
    assert "(32 in all)" in fitted.validate().held_out


def test_a_group_with_one_outcome_a_level_is_the_noise_itself():
    table = SCANS.with_column("vial")
    grouped, plain = fit(table, SCANS.y, terms=[bf.Curve(), bf.Group("vial")]), fit(SCANS.X, SCANS.y)
    pd.testing.assert_frame_equal(grouped.predict_interval(table), plain.predict_interval(SCANS.X))
    assert grouped.validate(groups="vial").rmse == pytest.approx(plain.validate().rmse)
    assert "Group('vial') has one outcome a level" in text(grouped)
    with pytest.raises(ValueError, match=r"constant within the levels of Group\('vial'\)"):
        fit(table, SCANS.y, False, terms=[bf.Curve(), bf.Group("vial")])


def test_the_column_that_names_the_samples_joins_no_curve():
    table = SCANS.X.iloc[:, ::40].set_axis(list("abcdef"), axis=1).assign(vial=SCANS.sample)
    assert len(fit(table, SCANS.y, "vial").coef_) == 6


@pytest.mark.parametrize(("batch", "held_out"), [(SCANS.sample // 5, "batch at a time (6"), (np.arange(90) % 3, "(30")])
def test_another_group_is_held_out_unless_the_samples_cross_it(batch, held_out):
    fitted = fit(SCANS.labelled.assign(batch=batch), SCANS.y, terms=[bf.Curve(), bf.Group("batch")], smoothing=1.0)
    assert held_out in fitted.validate().held_out


def test_stacked_tables_and_labels_of_sites_are_not_ids():
    for index in (np.r_[:30, :30], np.r_[:3, 4:31, :30], ["north", "south"] * 30):
        assert "distinct curve" in fit(SPECTRA.set_axis(index), OCTANE.to_numpy()).validate().held_out


def test_false_means_none_and_groups_that_part_a_sample_are_pointed_out():
    assert_samples(fit(SCANS.labelled, SCANS.y, False), np.arange(90))
    with pytest.warns(UserWarning, match="parts the scans of a sample"):
        fit(SCANS.labelled, SCANS.y).validate(groups=np.arange(90) % 3)


@pytest.mark.parametrize(
    ("replicates", "message"),
    [
        (True, "must be None, False"),
        ("vial", "no column named 'vial'"),
        (np.arange(30), "lengths differ"),
        ([None, *SCANS.sample[1:]], "missing in rows 0"),
        (np.arange(90) // 30, "replicates of 3"),
    ],
)
def test_bad_labels_are_refused(replicates, message):
    with pytest.raises(ValueError, match=message):
        fit(SCANS.X, SCANS.y, replicates)


@pytest.mark.parametrize(
    ("option", "honest"), [([], True), (["--replicates", "sample"], True), (["--replicates", "none"], False)]
)
def test_the_command_line_finds_no_signal_in_scanned_noise(option, honest):
    path = Path(__file__).parent / "repeated_ids.csv"
    output = CliRunner().invoke(app, ["fit", str(path), "--target", "y", *option], catch_exceptions=False).stdout
    rmse = float(output.split("95% coverage")[1].splitlines()[2].split()[0])
    assert (rmse > 0.9) == ("10 samples" in output) == honest


def test_outcomes_that_went_through_float32_still_tie():
    X, y = (np.concatenate([each, each[:5].astype("float32")]) for each in (SPECTRA.to_numpy(), OCTANE.to_numpy()))
    assert_samples(fit(X, y), np.r_[:60, :5])


def test_scans_with_an_id_may_have_lab_values_of_their_own():
    assert_samples(fit(SCANS.labelled, SCANS.y + np.random.default_rng(0).normal(0, 0.05, 90)), SCANS.sample)


@pytest.mark.parametrize("lab_error", [0, 0.05])
def test_numbered_ids_show_scans_whose_lab_values_are_close(lab_error):
    scan = pd.Series(NOISY.sample).groupby(NOISY.sample).cumcount()
    ids = [f"C{sample}_{number}" for sample, number in zip(NOISY.sample, scan, strict=True)]
    y = NOISY.y + np.random.default_rng(0).normal(0, lab_error, len(ids))
    fitted = fit(NOISY.X.set_axis(ids), y)
    assert_samples(fitted, NOISY.sample)
    assert fitted.validate().n_samples == 30


@pytest.mark.parametrize(("size", "by_outcome"), [(3, False), (12, True)])
def test_the_numbered_samples_of_a_batch_are_not_scans(size, by_outcome):
    places = OCTANE.rank(method="first").to_numpy(int) - 1 if by_outcome else np.arange(60)
    fitted = fit(SPECTRA.set_axis([f"batch{place // size}_{place % size}" for place in places]), OCTANE.to_numpy())
    assert fitted.validate().n_samples == 60


def test_the_column_that_shows_replicates_is_not_called_unused():
    summary = text(fit(NOISY.X.reset_index(drop=True).assign(sample=NOISY.sample, note="x"), NOISY.y))
    assert "as found by the column 'sample'" in summary
    assert "Unused columns 'note'" in summary
    assert summary.count("'sample'") == 1
