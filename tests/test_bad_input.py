"""Each mistake gets an error that names its cause."""

import numpy as np
import pandas as pd
import pytest

import bayesfda as bf
from tests.support import fit, simulate, study

X, y = simulate(30, 12)
FRAME = pd.DataFrame(X, columns=900 + 2 * np.arange(12), index=[f"s{i}" for i in range(30)])
STUDY = study(6, 3)


def spoiled(data, place, value):
    data = data.copy()
    (data.iloc if isinstance(data, pd.DataFrame) else data)[place] = value
    return data


@pytest.mark.parametrize(
    ("curves", "outcome", "message"),
    [
        (spoiled(FRAME, (4, 2), np.nan), y, r"NaN.*rows 's4' \(columns 904\).*impute"),
        (spoiled(X, (4, 2), np.inf), y, r"infinity in rows 4 \(columns 2\)"),
        (np.ma.masked_greater(X, X.max() - 1e-9), y, "missing values"),
        (spoiled(FRAME.astype(object), (1, 0), "n/a"), y, "rows 's1' .columns 900.*'n/a'"),
        (X, np.c_[y, y], "several outcomes"),
        (X.T, y, "transposed"),
        (X, y[:-1], "X has 30 rows, but y has 29"),
        (X, np.ones(30), "y is constant"),
        (X, spoiled(y, 3, np.inf), "infinity in rows 3"),
        (X, ["high"] * 30, "must be numeric"),
        (X[:3], y[:3], "Too few rows"),
        (X[[0, 1, 0, 1, 0]], y[[0, 1, 0, 1, 0]], "Too few rows"),
        (np.full((30, 12), 0.3), y, "same in every row"),
        (FRAME.rename(columns={902: 900}), y, "repeated values: 900"),
        (FRAME, pd.Series(y, FRAME.index[::-1]), "different order"),
        (STUDY, STUDY["y"], "more than one curve"),
        (pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "fat": y}), pd.Series(y, name="fat"), "'fat' is among"),
    ],
)
def test_bad_data(curves, outcome, message):
    with pytest.raises(ValueError, match=message):
        fit(None, curves, outcome)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (bf.Flat(), {"smoothing": "reml"}, "does not apply to Flat"),
        (bf.PLS(2), {"smoothing": 1.0}, "does not apply to PLS"),
        (None, {"smoothing": 1.0}, "does not apply to Averaged"),
        (bf.FPCR(2, smooth="components"), {"smoothing": "reml"}, "shapes the components"),
        (bf.Ridge(), {"smoothing": -1}, "smoothing must be"),
        (bf.Ridge(), {"smoothing": "aic"}, "smoothing must be"),
        (bf.PCR(13), {}, "rank 12"),
        (bf.PLS(0), {}, "n_components must be"),
        (bf.PSpline(2.5), {}, "n_basis must be"),
        (bf.PSpline(penalty="curvature"), {}, "penalty must be"),
        (bf.PSpline(5, penalty=np.eye(4)), {}, "5 × 5"),
        (bf.PSpline(4, penalty=-np.eye(4)), {}, "semi-definite"),
        (bf.PSpline(4, order=1, penalty=np.eye(4)), {}, "order does not apply"),
        (bf.FPCR(2, smooth=None, order=3), {}, "does not apply"),
        (None, {"grid": np.arange(11)}, "12 columns"),
        (None, {"grid": np.r_[np.nan, 1:12]}, "NaN"),
        (None, {"quadrature": "simpson"}, "quadrature must be"),
        (None, {"family": "cauchy"}, "family must be"),
        (None, {"draws": 10}, "multiple of 4"),
        (None, {"terms": [bf.Curve(ranges=[(50, 60)])]}, "holds no point"),
        (None, {"terms": [bf.Curve(), bf.Curve()]}, "own name"),
        (None, {"terms": [bf.Curve(), "age"]}, "must be a DataFrame"),
        (bf.Ridge(), {"terms": [bf.Curve(model=bf.Flat())]}, "does not apply"),
        (None, {"sample_weight": -np.ones(30)}, "negative in rows 0"),
    ],
)
def test_bad_options(model, options, message):
    with pytest.raises(ValueError, match=message):
        fit(model, X, y, **options)


@pytest.mark.parametrize("curves", [X[:10], np.c_[X, X[:, 0] - X[:, 1]], X - X.mean(axis=1, keepdims=True)])
def test_an_improper_posterior_points_to_ridge(curves):
    with pytest.raises(ValueError, match=r"improper.*Ridge"):
        fit(bf.Flat(), curves, y[: len(curves)])


@pytest.mark.parametrize(
    ("table", "terms", "message"),
    [
        (STUDY.assign(age=STUDY["age"].mask(STUDY.index == 2)), ["age"], "'age' has missing values in rows 2"),
        (STUDY.assign(age=40), ["age"], "'age' is constant"),
        (STUDY.assign(months=12 * STUDY["age"]), ["age", "months"], "'months' is constant or collinear"),
        (STUDY, ["weight"], "no column named 'weight'"),
        (STUDY, ["y"], "outcome 'y'"),
        (STUDY, [bf.Curve("c_")], "no columns labelled 'c_'.*'a_', 'b_'"),
        (STUDY, [bf.Group("age")], "different level in every row"),
        (
            spoiled(STUDY, (5, slice(15, 24)), np.nan),
            [bf.Curve("b_", missing="impute")],
            "'b' is wholly missing.*rows 5",
        ),
    ],
)
def test_bad_terms(table, terms, message):
    with pytest.raises(ValueError, match=message):
        fit(bf.Ridge(), table, table["y"], terms=[bf.Curve("a_"), *terms])


def test_an_unseen_category_is_named():
    fitted = fit(bf.Ridge(), STUDY, STUDY["y"], terms=[bf.Curve("a_"), "sex"])
    with pytest.raises(ValueError, match="'sex' has unseen categories: 'x'"):
        fitted.predict(STUDY.assign(sex="x"))


def test_rows_without_an_outcome_are_left_out_aloud():
    with pytest.warns(UserWarning, match=r"Left out 2 rows.*'s1', 's5'"):
        fitted = fit(None, FRAME, spoiled(y, [1, 5], np.nan))
    assert "2 left out with no outcome" in fitted.summary()
    assert fitted.coef_ == pytest.approx(fit(None, FRAME.drop(["s1", "s5"]), np.delete(y, [1, 5])).coef_)
