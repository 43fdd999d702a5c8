import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import bayesfda as bf
from bayesfda.presentation.plots.labels import omega_label, t_label
from bayesfda.results.signs import sign_map
from tests.io.format_1.cases import MODELS
from tests.support import fit, simulate

SPECTRA, OCTANE = bf.load_gasoline()
X, y = simulate(40, 12)
T = np.arange(900, 912)


@pytest.fixture(scope="module")
def gasoline():
    return bf.FunctionalRegressor().fit(SPECTRA, OCTANE)


def axes():
    return Figure().subplots()


def labelled(pattern):
    return pd.DataFrame(X, columns=[pattern.format(t) for t in T])


def test_the_default_picture_shows_the_region_at_a_readable_scale(gasoline):
    ax = gasoline.plot(ax=axes())
    (region,) = gasoline.regions().itertuples()
    shading, box = ax.patches
    assert (shading.get_x(), shading.get_width()) == (1212, 22)
    assert_allclose(box.get_bbox().get_points(), [[1212, region.lower / 22], [1234, region.upper / 22]])
    assert [text.get_text() for text in ax.texts] == ["1212 to 1234 (−)"]
    assert len(ax.collections) == 1
    assert np.ptp(ax.get_ylim()) < 7 * abs(gasoline.coefficient()["mean"]).max()
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("wavelength (nm)", "ω(t)\noctane per unit X per nm")


def test_a_resolution_reaches_the_picture(gasoline):
    ax = gasoline.plot(ax=axes(), resolution=40)
    assert_allclose(ax.lines[-1].get_ydata(), gasoline.coefficient(resolution=40)["mean"])
    assert ax.get_legend().get_texts()[0].get_text() == "ω averaged over 40 nm, 95% pointwise"


def test_without_regions_the_whole_band_shows():
    fitted = fit(None, X, np.cos(np.arange(40) ** 2))
    ax = fitted.plot(ax=axes())
    assert ax.get_legend().get_texts()[-1].get_text() == "no region at 95%"
    assert ax.get_ylim()[1] > fitted.coefficient()["upper"].max()


def test_a_loaded_spline_model_has_the_mean_curve_behind(tmp_path):
    fit(bf.PSpline(6), X, y).save(tmp_path / "model.nc")
    heights = bf.load(tmp_path / "model.nc").plot(ax=axes()).lines[1].get_ydata()
    assert np.corrcoef(heights, X.mean(axis=0))[0, 1] == pytest.approx(1)
    assert 0 < heights.min() < heights.max() < 1


def test_the_labels_of_many_regions_do_not_collide():
    figure = Figure((4.8, 3.5), layout="constrained")
    curves = np.random.default_rng(0).normal(size=(200, 60))
    waves = curves @ np.sin(np.arange(60) / 2) + np.random.default_rng(1).normal(size=200)
    ax = bf.FunctionalRegressor(grid=1000 + 10 * np.arange(60)).fit(curves, waves).plot(ax=figure.subplots())
    figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in ax.texts]
    assert len(boxes) > 3
    assert [box.count_overlaps(boxes) for box in boxes] == [1] * len(boxes)


def test_the_map_of_signs_leaves_a_cut_out_empty():
    table = SPECTRA.loc[:, (SPECTRA.columns < 1300) | (SPECTRA.columns > 1400)].iloc[:, ::-8]
    fitted = bf.FunctionalRegressor(bf.PSpline(12)).fit(table, OCTANE)
    ax = bf.plot_signs(fitted, ax=axes())
    below, above = ax.collections
    assert below.get_coordinates()[..., 0].max() < 1310
    assert above.get_coordinates()[..., 0].min() > 1390
    drawn = np.hstack([below.get_array(), above.get_array()])
    assert_allclose(drawn, sign_map(fitted._fitted, None)["prob_positive"].sortby("t"))
    assert len(ax.lines) > 0
    assert_allclose([line.get_xdata() for line in ax.lines], fitted.regions()[["start", "stop"]])
    assert ax.xaxis_inverted()


@pytest.mark.parametrize(
    ("table", "options", "expected"),
    [
        (labelled("{} nm"), {}, "wavelength (nm)"),
        (labelled("nm{}"), {}, "wavelength (nm)"),
        (labelled("wl_{}"), {}, "wavelength"),
        (labelled("{} cm-1"), {}, "wavenumber (cm⁻¹)"),
        (labelled("{} (1/cm)"), {}, "wavenumber (cm⁻¹)"),
        (labelled("{} MHz"), {}, "t (MHz)"),
        (labelled("pm10_week_{}"), {}, "week"),
        (labelled("cca_{}"), {}, "position along cca"),
        (labelled("x{}"), {}, "t"),
        (labelled("{}"), {}, "t"),
        (labelled("{} nm"), {"grid": 1e7 / T}, "t"),
        (X, {}, "column"),
        (labelled("{}").rename_axis(columns="lag (days)"), {}, "lag (days)"),
        (xr.DataArray(X, {"shift": ("shift", T, {"units": "ppm"})}, ("row", "shift")), {}, "shift (ppm)"),
        (xr.DataArray(X, {"Raman shift [cm-1]": T}, ("row", "Raman shift [cm-1]")), {}, "Raman shift (cm⁻¹)"),
    ],
)
def test_the_axis_is_named_from_the_table(table, options, expected):
    assert t_label(fit(bf.Ridge(), table, y, **options)._fitted, None) == expected


def test_every_plot_over_t_names_it_alike():
    table = labelled("{} nm")
    ridge = fit(bf.Ridge(), table, y)
    plots = [
        bf.plot_signs(ridge, ax=axes()),
        bf.plot_estimates({"ridge": ridge}, ax=axes()),
        bf.plot_curves(ridge, table, ax=axes()),
    ]
    assert [ax.get_xlabel() for ax in plots] == ["wavelength (nm)"] * 3
    assert bf.plot_path(ridge, ax=axes()).collections[0].colorbar.ax.get_ylabel() == "wavelength (nm)"


def test_omegas_units_follow_the_family_and_the_quadrature():
    logged = fit(bf.Ridge(), X, pd.Series(np.exp(y / 10), name="dose"), family="lognormal", quadrature="sum")
    assert omega_label(logged._fitted, None) == "ω(t)\nlog dose per unit X per point"
    assert "log odds per unit X" in bf.load(MODELS / "classifier.nc").plot(ax=axes()).get_ylabel()
