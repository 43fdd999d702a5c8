import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import bayesfda as bf
from bayesfda.presentation.plots.names import name_worst

SPECTRA, y = bf.load_gasoline()
X = SPECTRA.iloc[:, ::8]


@pytest.fixture(scope="module")
def ridge():
    return bf.FunctionalRegressor(bf.Ridge()).fit(X, y)


@pytest.fixture
def ax():
    return Figure().subplots()


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def heights(band):
    return np.unique(np.concatenate([path.vertices[:, 1] for path in band.get_paths()]))


def test_coefficient_draws_the_mean_and_both_bands(ridge, ax):
    assert ridge.plot(prob=0.8, ax=ax, simultaneous=True) is ax
    bands, (pointwise, simultaneous) = ridge.coefficient(prob=0.8), ax.collections
    assert_allclose(ax.lines[-1].get_xydata(), np.column_stack([bands["t"], bands["mean"]]))
    assert_allclose(heights(pointwise), np.unique([bands["lower"], bands["upper"]]))
    assert_allclose(heights(simultaneous), np.unique([bands["simultaneous_lower"], bands["simultaneous_upper"]]))
    assert legend_of(ax)[:3] == ["ω, 80% pointwise", "simultaneous", "mean curve (own scale)"]
    assert ax.get_ylim()[0] < bands["simultaneous_lower"].min() < bands["simultaneous_upper"].max() < ax.get_ylim()[1]
    assert not ax.xaxis_inverted()
    assert "conditional" not in ax.get_title("left")


def test_a_descending_grid_with_a_cut_out_and_components(ax):
    table = X.loc[:, (X.columns < 1200) | (X.columns > 1400)].iloc[:, ::-1]
    fit = bf.FunctionalRegressor(bf.PCR(4)).fit(table, y)
    t, omega = fit.plot(ax=ax, simultaneous=True).lines[-1].get_data()
    (gap,) = np.asarray(t)[np.isnan(omega)]
    assert 1200 < gap < 1400
    assert [len(band.get_paths()) for band in ax.collections] == [2, 2]
    assert ax.xaxis_inverted()
    assert "conditional on 4 components" in ax.get_title("left")
    curves = bf.plot_curves(fit, table, ax=Figure().subplots()).collections[0].get_paths()
    assert [np.isnan(curve.vertices).sum() for curve in curves] == [1] * 60


def test_several_curves_get_axes_of_their_own(ax):
    table = pd.concat([X.iloc[:, :20].add_prefix("a_"), X.iloc[:, 20:].add_prefix("b_")], axis=1)
    fit = bf.FunctionalRegressor(bf.Spline(5), terms=[bf.Curve("a_"), bf.Curve("b_")]).fit(table, y)
    axes = fit.plot()
    pyplot.close(axes[0].figure)
    assert [each.get_title("left") for each in axes] == ["octane on a", "octane on b"]
    assert_allclose(fit.plot("b", ax=ax).lines[-1].get_ydata(), fit.coefficient("b")["mean"])
    with pytest.raises(ValueError, match="2 curve"):
        fit.plot(ax=ax)


def test_estimates_keep_least_squares_from_flattening_the_picture(ax):
    models = {"spline": bf.Spline(8), "_ml": bf.Flat()}
    fits = {name: bf.FunctionalRegressor(model).fit(X, y) for name, model in models.items()}
    bf.plot_estimates(fits, ax=ax)
    estimate = fits["_ml"].frequentist()["estimate"]
    assert_allclose(ax.lines[-1].get_ydata(), estimate)
    assert legend_of(ax) == ["spline: posterior, 95% band", "spline: estimate", "_ml: estimate"]
    assert fits["spline"].coefficient()["upper"].max() < ax.get_ylim()[1] < estimate.max()


def test_criteria_mark_their_minima(ridge, ax):
    bf.plot_criteria(ridge, ax=ax)
    minima = ridge.criteria()[["REML", "GCV", "MISE", "LOO"]].idxmin()
    assert_allclose([dot.get_xdata()[0] for dot in ax.lines[1::2]], minima)
    assert legend_of(ax) == ["posterior", *minima.index]


def test_shrinkage_and_path(ridge):
    shrinkage, (left, right) = ridge.shrinkage(), Figure().subplots(2)
    assert_allclose([bar.get_height() for bar in bf.plot_shrinkage(ridge, ax=left).patches], shrinkage["factor"])
    lines = bf.plot_path(ridge, ax=right).collections[0].get_segments()
    assert_allclose(np.array(lines)[:, :, 1].T, shrinkage["path"])


def test_curves_are_shown_as_the_model_sees_them(ax):
    fit = bf.FunctionalRegressor(terms=[bf.Curve(model=bf.Ridge(), preprocess=[bf.SNV()])]).fit(X, y)
    lines = bf.plot_curves(fit, X, y, ax=ax).collections[0]
    drawn = np.column_stack([np.array(lines.get_segments())[:, 0, 1], lines.get_array()])
    expected = np.column_stack([(X.iloc[:, 0] - X.mean(axis=1)) / X.std(axis=1), y])
    assert_allclose(sorted(drawn.tolist()), sorted(expected.tolist()))


def test_checks_show_held_out_rows_or_the_given_validation(ridge):
    first, second, third = Figure().subplots(3)
    rows, test = ridge.validate().predictions, ridge.validate(X[:20], y[:20] + 5)
    assert_allclose(bf.plot_predictions(ridge, ax=first).collections[0].get_offsets(), rows[["observed", "predicted"]])
    assert_allclose(bf.plot_residuals(ridge, ax=second).collections[0].get_offsets(), rows[["predicted", "residual"]])
    levels, excess = bf.plot_calibration(ridge, test, ax=third).lines[0].get_data()
    assert_allclose(excess[:-1], -levels[:-1])  # every outcome lies far above its prediction


def test_users_text_is_not_mathematics():
    name = r"$\nonsense^$ in US$"
    fit = bf.FunctionalRegressor(bf.Ridge()).fit(X, y.rename(name))
    odd = pd.concat([X, X[:1].set_axis([name]) + np.sin(np.arange(X.shape[1]))])
    fits = {name: fit, "spline": bf.FunctionalRegressor(bf.Spline()).fit(X, y)}
    axes = Figure().subplots(6)
    fit.plot(ax=axes[0])
    bf.plot_estimates(fits, ax=axes[1])
    bf.plot_curves(fit, X, y.rename(name), ax=axes[2])
    bf.plot_predictions(fit, ax=axes[3])
    bf.plot_comparison(table := bf.compare(fits), ax=axes[4])
    bf.plot_outliers(fit, odd, ax=axes[5])
    axes[0].figure.draw_without_rendering()  # bad mathematics fails here
    assert axes[5].texts[0].get_text() == name.replace("$", r"\$")
    assert_allclose(axes[4].lines[1].get_xdata().astype(float), table["elpd"] - table["elpd"].max(), atol=1e-9)


@pytest.mark.parametrize("plot", [bf.plot_predictions, bf.plot_residuals])
def test_the_worst_samples_are_named_once_and_as_text(ridge, plot):
    rows = [*range(20), 3]
    ids = [rf"$\s{row}$" for row in rows]
    outcome = y.to_numpy()[rows] + 5 * np.equal(rows, 3) - 3 * np.equal(rows, 11)
    ax = plot(ridge, ridge.validate(X.iloc[rows].set_axis(ids), outcome), ax=Figure().subplots())
    ax.figure.draw_without_rendering()  # bad mathematics fails here
    assert [text.get_text() for text in ax.texts[:2]] == [r"\$\s3\$", r"\$\s11\$"]
    assert ax.texts[1].xy == pytest.approx(tuple(ax.collections[0].get_offsets()[11]))


@pytest.mark.parametrize(
    ("across", "alignment"),
    [([0.3, 0.9], "left"), ([0.3, 0.33], "right"), ([0.7, 0.67], "left"), ([0.01, 0.04], "left")],
    ids=["inward", "clear of a marker to its right", "clear of one to its left", "inside the axes"],
)
def test_a_name_takes_the_clearer_side(ax, across, alignment):
    name_worst(ax, pd.Series(across), pd.Series([0.5, 0.5]), badness=pd.Series([2, 1], ["G01", "G02"]))
    assert ax.texts[0].get_horizontalalignment() == alignment


@pytest.mark.parametrize(
    ("prefix", "resolution", "width"), [("week_", 4, "4 weeks"), ("week_", 1, "1 week"), ("cca_", 4, "4")]
)
def test_a_resolution_is_given_in_the_grids_unit(ax, prefix, resolution, width):
    table = X.set_axis(range(1, X.shape[1] + 1), axis=1).add_prefix(prefix)
    bf.FunctionalRegressor(bf.PSpline(10)).fit(table, y).plot(ax=ax, resolution=resolution)
    assert legend_of(ax)[0] == f"ω averaged over {width}, 95% pointwise"


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (lambda fit: bf.plot_predictions(fit, X, y), "the result of fit.validate"),
        (lambda fit: bf.plot_residuals(fit, X), "the result of fit.validate"),
        (lambda fit: bf.plot_calibration(fit.validate()), "estimator first, not a Validation"),
        (lambda fit: bf.plot_curves(X, y), "give the fit first"),
        (lambda fit: bf.plot_estimates([fit, fit]), "a dict of fitted estimators"),
        (lambda fit: bf.plot_comparison({"ridge": fit}), "the table that compare"),
        (lambda fit: bf.write_report(fit, "report.html", X), "before the path"),
    ],
)
def test_a_likely_slip_in_the_arguments_is_told_the_right_call(ridge, call, advice):
    with pytest.raises(TypeError, match=advice):
        call(ridge)
