"""Predictions depend on the data, not on how they are written down."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayesfda as bf
from tests.support import fit, simulate, study

MODELS = [
    (None, "bayes"),
    (None, "reml"),
    (bf.Ridge(), "bayes"),
    (bf.Ridge(standardize=False), "loo"),
    (bf.Spline(6), "bayes"),
    (bf.PSpline(12), "bayes"),
    (bf.PSpline(12, penalty="derivative"), "gcv"),
    (bf.PSpline(12, periodic=True), "mise"),
    (bf.PCR(), "bayes"),
    (bf.PLS(3), "bayes"),
    (bf.FPCR(6, 12), "reml"),
    (bf.FPLS(3, 12, "components"), "gcv"),
]
every_model = pytest.mark.parametrize(("model", "smoothing"), MODELS, ids=str)
few = settings(max_examples=4)
seeds, shapes = st.integers(0, 1000), st.sampled_from([(18, 60), (60, 20), (55, 70)])
powers = st.integers(-6, 6).map(lambda power: 1.7 * 10.0**power)


def intervals(model, smoothing, X, y, new, grid=None):
    fitted = fit(model, X, y, smoothing=smoothing, grid=grid)
    return (
        fitted.predict(new)
        if model is not None and model.get_params().get("n_components", 1) is None
        else (fitted.predict_interval(new).to_numpy())
    )


def data(seed, shape):
    X, y = simulate(shape[0] + 3, shape[1], seed)
    return X[3:], y[3:], X[:3], np.cumsum(np.random.default_rng(seed).uniform(1, 2, shape[1]))


@every_model
@few
@given(seeds, shapes, powers, powers, powers)
def test_units(model, smoothing, seed, shape, x_unit, y_unit, t_unit):
    X, y, new, t = data(seed, shape)
    rescaled = intervals(model, smoothing, (X + 3) * x_unit, (y + 40) * y_unit, (new + 3) * x_unit, (t + 900) * t_unit)
    assert rescaled / y_unit - 40 == pytest.approx(intervals(model, smoothing, X, y, new, t), abs=1e-5 * y.std())


@every_model
@few
@given(seeds, shapes)
def test_row_order_and_grid_direction(model, smoothing, seed, shape):
    X, y, new, t = data(seed, shape)
    order, expected = np.random.default_rng(seed).permutation(len(y)), intervals(model, smoothing, X, y, new, t)
    assert intervals(model, smoothing, X[order], y[order], new, t) == pytest.approx(expected, abs=1e-5 * y.std())
    assert intervals(model, smoothing, X[:, ::-1], y, new[:, ::-1], t[::-1]) == pytest.approx(
        expected, abs=1e-5 * y.std()
    )


@every_model
@few
@given(seeds, shapes)
def test_one_curve_predicts_the_same_alone_as_in_a_batch(model, smoothing, seed, shape):
    X, y, new, _ = data(seed, (18, shape[1]))
    fitted = fit(model, X, y, smoothing=smoothing)
    alone = np.vstack([fitted.predict_interval(row[None]) for row in new])
    assert alone == pytest.approx(fitted.predict_interval(new).to_numpy(), abs=1e-8 * y.std())


@pytest.mark.parametrize(("model", "smoothing"), [(None, "reml"), (bf.PSpline(10), "bayes")])
def test_term_order_and_column_order(model, smoothing):
    table = study(12, 3, sizes=(55, 93))
    terms = [bf.Curve("a_"), bf.Curve("b_"), "sex", "age", bf.Group("subject")]
    shuffled = table.sample(frac=1, axis=1, random_state=0)
    one = fit(model, table, table["y"], terms=terms, smoothing=smoothing)
    other = fit(model, shuffled, table["y"], terms=terms[::-1], smoothing=smoothing)
    assert other.predict_interval(table).to_numpy() == pytest.approx(
        one.predict_interval(shuffled).to_numpy(), rel=1e-6
    )
    assert other.coefficient("b")["mean"].sortby("t").to_numpy() == pytest.approx(
        one.coefficient("b")["mean"].to_numpy(), abs=1e-6
    )
