import numpy as np
import pandas as pd
import pytest

import bayesfda as bf
from bayesfda.inputs.rounding import same_grid

DIODES = 704.38 + 0.4869 * np.arange(30)
WAVENUMBERS = 10_050.37 - 1.92847 * np.arange(200)
EVEN = np.arange(900.0, 960, 2)


def significant(points, digits):
    return np.array([float(f"{point:.{digits}g}") for point in points])


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (DIODES.round(1), DIODES.round(2)),
        (DIODES.round(1), DIODES),
        (DIODES.round(1), DIODES.astype(np.float32).astype(float)),
        (WAVENUMBERS.round(), WAVENUMBERS.round(3)),
        (significant(WAVENUMBERS, 5), WAVENUMBERS),
        (EVEN + 0.35, EVEN + 0.4),
    ],
)
def test_rounded_labels_are_one_grid(one, other):
    assert same_grid(one, other)
    assert same_grid(other, one)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (EVEN, EVEN + 2),
        (EVEN, EVEN + 0.4),
        (EVEN, EVEN - 0.1),
        (EVEN, EVEN * 1.0003),
        (EVEN, EVEN[::-1]),
        (EVEN, EVEN[:-1]),
        (DIODES.round(1), (DIODES + 0.03).round(2)),
        (DIODES.round(2), (DIODES + 0.1).round(1)),
    ],
)
def test_shifted_labels_are_another_grid(one, other):
    assert not same_grid(one, other)
    assert not same_grid(other, one)


@pytest.mark.parametrize("curve", [bf.Curve(), bf.Curve(ranges=[(705.4, 712.2)])], ids=["whole", "range"])
def test_a_model_predicts_from_labels_with_more_decimals(curve):
    values = np.random.default_rng(0).normal(size=(12, 30)).cumsum(axis=1)
    X = pd.DataFrame(values, columns=DIODES.round(1))
    fit = bf.FunctionalRegressor(bf.Ridge(), terms=[curve]).fit(X, values[:, 9])
    assert np.array_equal(fit.predict(X.set_axis(DIODES.round(2), axis=1)), fit.predict(X))
    with pytest.raises(ValueError, match="not on the grid"):
        fit.predict(X.set_axis(DIODES.round(2) + 2, axis=1))


def test_rounding_does_not_move_a_wider_tables_point_out_of_a_range():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 30)), columns=DIODES.round(1))
    fit = bf.FunctionalRegressor(bf.Ridge(), terms=[bf.Curve(ranges=[(705.4, 712.2)])]).fit(
        X.iloc[:, 1:25], X.sum(axis=1)
    )
    assert np.array_equal(fit.predict(X.set_axis(DIODES.round(2), axis=1)), fit.predict(X))
