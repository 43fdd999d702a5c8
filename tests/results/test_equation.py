"""The equation, applied as other software would, against `predict`."""

import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import interpolate, signal
from sklearn.base import clone

import bayesfda as bf
from bayesfda.io.csv_output import as_csv
from bayesfda.results.equation import equation_table

SPECTRA, y = bf.load_gasoline()
X = SPECTRA.iloc[:, ::8]
RANGES = [(950, 1300), (1400, 1650)]
STUDY = X.assign(age=np.arange(60.0) % 7, site=list("abc") * 20, batch=np.arange(60) // 10, known=np.arange(60) / 50)
NOT_ALONE = "The equation alone does not give the prediction"


def fitted(*steps, model=None, table=X, **options):
    return bf.FunctionalRegressor(model or bf.Ridge(), terms=[bf.Curve(preprocess=steps, **options)]).fit(table, y)


def applied(equation, table):
    def column(label):
        if label in table:
            return table[label]
        name, level, times = re.fullmatch(r"(\w+)\[(.+)\]:?(.*)", label).groups()
        return (table[name].astype(str) == level) * (table.rename(columns=str)[times] if times else 1)

    return equation["intercept"] + sum(b * column(label) for label, b in equation.iloc[1:].items())


def with_warning(fit):
    with pytest.warns(UserWarning, match=NOT_ALONE):
        return fit.equation()


class Difference(bf.Step):
    linear = True

    def learn(self, values, points, segments):
        return self

    def apply(self, values):
        return np.gradient(values, axis=1) + 3


class Square(Difference):
    def apply(self, values):
        return values**2


@pytest.mark.parametrize("model", [bf.Ridge(), bf.PSpline(12)], ids=repr)
@pytest.mark.parametrize(
    "steps",
    [
        [],
        [bf.SavitzkyGolay(7, 2, 1), bf.Detrend()],
        [bf.Resample(25), bf.SavitzkyGolay(5, 3, 2)],
        [Difference(), bf.Resample(11)],
    ],
    ids=repr,
)
def test_linear_steps_and_ranges_are_folded_in(model, steps):
    table = X.iloc[:, ::-1]
    fit = fitted(*steps, model=model, table=table, ranges=RANGES)
    equation = fit.equation()
    assert equation.index.tolist() == ["intercept", *table.columns]
    assert_allclose(equation.iloc[0] + table.to_numpy() @ equation.iloc[1:].to_numpy(), fit.predict(table), rtol=1e-10)
    assert not equation[[t for t in table if t < 950 or 1300 < t < 1400]].any()


def test_the_removal_of_noise_is_folded_in():
    fit = fitted(bf.Detrend(1), noisy=True)
    assert_allclose(applied(fit.equation(), X), fit.predict(X), rtol=1e-9)


def test_a_step_that_only_says_it_is_linear_is_found_out():
    with pytest.raises(ValueError, match=r"Square\(\) says that it is linear"):
        fitted(Square()).equation()


@pytest.mark.parametrize(
    "terms",
    [
        [bf.Curve(), "age", "site", bf.Offset("known")],
        [bf.Curve(list(X)[:30]), bf.Curve(list(X)[20:], name="slope", preprocess=[bf.SavitzkyGolay(5, 2, 1)])],
        [bf.Curve(), bf.Group("batch", slope="age")],
        [bf.Curve(by="site", preprocess=[Difference()])],
    ],
    ids=["covariates", "curves", "groups", "by"],
)
def test_other_terms(terms):
    fit = bf.FunctionalRegressor(bf.PSpline(8), terms=terms, smoothing="reml").fit(STUDY, y)
    new = STUDY.assign(batch=STUDY["batch"] + 2)
    assert_allclose(applied(fit.equation(), new), fit.predict(new), rtol=1e-10)


def test_a_smooth_is_given_by_its_knots():
    fit = bf.FunctionalRegressor(bf.Ridge(), terms=[bf.Curve(), bf.Smooth("age", 4)], smoothing="reml").fit(STUDY, y)
    equation = with_warning(fit)
    knots, heights = np.array(re.findall(r"\((\S+), (\S+)\)", equation.attrs["apply_first"][0]), float).T
    smooth = interpolate.CubicSpline(knots, heights, bc_type="natural")(STUDY["age"])
    assert_allclose(applied(equation, STUDY.assign(**{"smooth(age)": smooth})), fit.predict(STUDY))


def test_the_file_holds_what_a_nonlinear_step_needs():
    fit = fitted(bf.SavitzkyGolay(5, 2), bf.MSC(), bf.SavitzkyGolay(7, 2, 1), ranges=[(950, 1650)])
    assert len(with_warning(fit).attrs["apply_first"]) == 3
    file = pd.read_csv(io.StringIO(as_csv(equation_table(fit._fitted))))
    assert re.search(r"43 points from t = 964 to 1636", file["apply_first"][0])
    assert re.search(r"savgol_filter\(x, 5, 2, deriv=0\).*MSC", file["apply_first"][0])
    kept = file.dropna(subset="reference")
    smoothed = signal.savgol_filter(X[kept["column"].astype(float)], 5, 2)
    slopes, offsets = np.polyfit(kept["reference"], smoothed.T, 1)
    corrected = (smoothed - offsets[:, None]) / slopes[:, None]
    assert_allclose(file["coefficient"][0] + corrected @ kept["coefficient"], fit.predict(X))


def test_resampling_before_a_nonlinear_step_is_spelt_out():
    fit = fitted(bf.Resample(40), bf.SNV())
    equation = with_warning(fit)
    constants = pd.DataFrame(equation.attrs["constants"])
    padded = np.pad(X.to_numpy(), [(0, 0), (0, 30)])
    starts = X.columns.get_indexer(constants.pop("start"))
    resampled = sum(padded[:, starts + k] * constants[f"weight_{k}"].to_numpy() for k in range(constants.shape[1]))
    table = pd.DataFrame(resampled, columns=constants.index)
    standardized = table.sub(table.mean(axis=1), axis=0).div(table.std(axis=1), axis=0)
    assert_allclose(applied(equation, standardized), fit.predict(X))


def test_a_saved_model_moves_to_another_grid(tmp_path):
    fitted(bf.Detrend(), ranges=RANGES).save(tmp_path / "model.nc")
    loaded = bf.load(tmp_path / "model.nc")
    other = SPECTRA.iloc[:, 1::3]
    moved = loaded.with_resampling()
    assert_allclose(moved.predict(other), clone(moved).fit(X, y).predict(other))
    assert_allclose(applied(moved.equation(other), other), moved.predict(other))
    assert moved.predict_interval(X).equals(loaded.predict_interval(X))
    with pytest.raises(ValueError, match="not on the grid"):
        loaded.predict(other)
    moved.save(tmp_path / "moved.nc")
    assert_allclose(bf.load(tmp_path / "moved.nc").predict(other), moved.predict(other))


def test_a_model_of_format_1_has_an_equation():
    fit = bf.load(Path(__file__).parents[1] / "io/format_1/models/pls.nc")
    equation = fit.equation()
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(3, len(equation) - 1)), columns=equation.index[1:])
    assert_allclose(applied(equation, table), fit.predict(table))


def test_the_lognormal_needs_only_exp():
    shared = STUDY.iloc[np.arange(60) // 2].reset_index(drop=True)
    for table, terms in ((STUDY, [bf.Curve(), bf.Group("batch")]), (shared, None)):
        fit = bf.FunctionalRegressor(bf.Ridge(), terms=terms, family="lognormal", smoothing="reml").fit(table, y - 80)
        equation = with_warning(fit)
        assert equation.attrs["apply_after"][0] == "The expected outcome is exp(sum)."
        assert_allclose(np.exp(applied(equation, table)), fit.predict(table))


def test_a_logistic_fit_gives_the_mean_log_odds():
    fit = bf.FunctionalClassifier(bf.PSpline(6), engine="laplace", draws=400, random_state=0)
    fit.fit(X, np.where(y + np.random.default_rng(0).normal(0, 2, 60) > 87, "high", "low"))
    equation = with_warning(fit)
    assert equation.attrs["apply_after"] == ["The probability of the class low is 1 / (1 + exp(-sum))."]
    assert_allclose(applied(equation, X), X @ fit.coef_ + fit.intercept_)
    assert np.array_equal(applied(equation, X) > 0, fit.predict(X) == "low")


def test_a_discriminant_has_one_for_each_score():
    fit = bf.FunctionalClassifier(bf.Ridge()).fit(X, pd.qcut(y, 3, labels=False))
    with pytest.raises(ValueError, match="A discriminant has no equation"):
        fit.equation()
    assert_allclose(applied(fit.discriminant(2).equation(), X), fit.discriminant(2).predict(X), atol=1e-9)


def test_flexible_takes_the_steps_and_has_no_equation():
    fit = fitted(bf.Resample(50), bf.EMSC(), model=bf.Flexible())
    assert fit.validate().r2 > 0.8
    with pytest.raises(ValueError, match=r"Flexible\(\) has no equation"):
        fit.equation()


@pytest.mark.parametrize("family", ["gaussian", "lognormal"])
@pytest.mark.filterwarnings(f"ignore:{NOT_ALONE}")
def test_an_updated_model_has_one_for_the_new_instrument(family):
    other = 1.05 * SPECTRA.iloc[:, 1::3] + 0.01
    fit = bf.FunctionalRegressor(bf.Ridge(), terms=[bf.Curve(ranges=RANGES)], family=family, random_state=0)
    updated = fit.fit(X[:45], y[:45]).with_resampling().update(other[45:], y[45:])
    sums = applied(updated.equation(other), other)
    assert_allclose(sums if family == "gaussian" else np.exp(sums), updated.predict(other))
