import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from bayesfda.inputs.preprocessing import MSC, SNV, SavitzkyGolay

POINTS = np.r_[np.arange(20.0), np.arange(40.0, 55.0)]
SEGMENTS = (POINTS > 30).astype(int)
VALUES = np.sin(POINTS / 5) + np.random.default_rng(0).normal(1, 0.3, (8, len(POINTS)))
VALUES.flags.writeable = False


def corrected(step, values=VALUES, points=POINTS, segments=SEGMENTS):
    return step.learn(values, points, segments).apply(values)


def test_snv_standardizes_each_curve():
    assert_allclose(corrected(SNV()), [(row - row.mean()) / row.std(ddof=1) for row in VALUES])


def test_msc_regresses_new_curves_on_the_training_mean():
    expected = []
    for row in VALUES[5:]:
        slope, offset = np.polyfit(VALUES[:5].mean(axis=0), row, 1)
        expected.append((row - offset) / slope)
    assert_allclose(MSC().learn(VALUES[:5], POINTS, SEGMENTS).apply(VALUES[5:]), expected)


@pytest.mark.parametrize("deriv", [0, 1, 2])
def test_savitzky_golay_fits_local_polynomials_within_each_segment(deriv):
    expected = []
    for point, segment in zip(POINTS, SEGMENTS, strict=True):
        window = np.argsort(np.where(segment == SEGMENTS, np.abs(POINTS - point), np.inf))[:7]
        polynomial = np.polyfit(POINTS[window] - point, VALUES[0, window], 3)
        expected.append(np.polyder(polynomial, deriv)[-1])
    assert_allclose(corrected(SavitzkyGolay(7, 3, deriv))[0], expected, atol=1e-10)


@pytest.mark.parametrize("step", [SNV(), MSC(), SavitzkyGolay(deriv=1)], ids=repr)
def test_column_order_units_of_t_and_batching_change_nothing(step):
    shuffle = np.random.default_rng(1).permutation(len(POINTS))
    learned = clone(step).learn(VALUES[::-1, shuffle], 1e-9 * POINTS[shuffle], SEGMENTS[shuffle])
    assert_allclose(learned.apply(VALUES[3:4, shuffle]), corrected(step)[3:4, shuffle], atol=1e-12)


def test_savitzky_golay_accepts_drifting_spacing():
    drifting = 1e7 / np.linspace(10_000, 4_000, len(POINTS))
    assert_array_equal(corrected(SavitzkyGolay(), points=drifting), corrected(SavitzkyGolay()))


def test_savitzky_golay_refuses_a_hole_in_the_grid():
    with pytest.raises(ValueError, match="from 1 to 21 at t = 19"):
        corrected(SavitzkyGolay(), segments=np.zeros_like(SEGMENTS))


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"window": 10}, "must be odd"),
        ({"window": 7.0}, "window must be a whole number"),
        ({"deriv": -1}, "deriv must be a whole number"),
        ({"window": 3, "polyorder": 3}, "below its window"),
        ({"deriv": 3}, "cannot exceed"),
        ({"window": 17}, "15 points from 40 to 54"),
    ],
)
def test_savitzky_golay_names_bad_parameters(parameters, message):
    with pytest.raises(ValueError, match=message):
        corrected(SavitzkyGolay(**parameters))


@pytest.mark.parametrize("step", [SNV(), MSC()], ids=repr)
def test_flat_curves_are_named_but_tiny_ones_pass(step):
    values = 1e-20 * VALUES
    assert np.isfinite(corrected(step, values)).all()
    values[2], values[6] = 0.1, 0.0
    with pytest.raises(ValueError, match=r"flat curve: see rows 2, 6\."):
        corrected(step, values)


def test_msc_refuses_what_it_cannot_scale():
    with pytest.raises(ValueError, match="already centred"):
        corrected(MSC(), VALUES - VALUES.mean(axis=0))
    learned = MSC().learn(np.array([[1.0, 2, 3]]), np.arange(3.0), np.zeros(3, int))
    with pytest.raises(ValueError, match=r"uncorrelated.*rows 0\."):
        learned.apply(np.array([[1.0, 5, 1]]))
