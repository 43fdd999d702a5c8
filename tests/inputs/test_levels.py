"""Distinct ids stay distinct, and one id is recognised however a table stores it."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

from bayesfda.inputs.levels import NEW, codes_of, levels_of

BARCODE = 123456789012345678


def column(values):
    return pd.Series(values, name="subject", dtype=object)


@pytest.mark.parametrize(
    "ids",
    [["1.1", "1.10"], ["007", "07", "7"], ["7", "7.0"], [BARCODE, BARCODE + 1], [str(BARCODE), str(BARCODE + 1)]],
)
def test_distinct_ids_are_distinct_levels(ids):
    levels = levels_of(column(ids * 2))
    assert levels == tuple(ids)
    assert codes_of(column(ids[::-1]), levels).tolist() == list(range(len(ids)))[::-1]


@pytest.mark.parametrize("old", [7, 7.0, "7", "007"])
@pytest.mark.parametrize("new", [7, 7.0, "7", "007", "7.0"])
def test_one_subject_however_it_is_stored(old, new):
    assert codes_of(column([new, 9]), levels_of(column([old, old]))).tolist() == [0, NEW]


def test_a_number_and_its_text_in_one_column_are_one_level():
    mixed = column([7, "007", 7.0, 8])
    codes = codes_of(mixed, levels_of(mixed))
    assert pd.factorize(codes)[0].tolist() == [0, 0, 0, 1]
    assert len(levels_of(mixed)) == 2


@pytest.mark.parametrize(
    ("old", "new", "codes"),
    [
        (["1.1"], ["1.10"], [NEW]),
        (["1.10"], [1.1], [0]),
        (["1.1", "1.10"], ["1,10", "1,1"], [1, 0]),
        ([2.5], ["2.50"], [0]),
        ([1.1], ["1.10", "1.1"], [NEW, 0]),
        (["7"], ["007", "7"], [NEW, 0]),
        (["007", "7"], ["07"], [NEW]),
        ([BARCODE], [str(BARCODE + 1), str(BARCODE)], [NEW, 0]),
        ([date(2024, 5, 1)], [pd.Timestamp("2024-05-01"), "2024-05-01"], [0, 0]),
        ([False, True], [True, 0], [1, 0]),
    ],
)
def test_new_values(old, new, codes):
    assert codes_of(column(new), levels_of(column(old))).tolist() == codes


@pytest.mark.parametrize(("ids", "number"), [(["1.1", "1.10"], 1.1), (["007", "7"], 7)])
def test_a_number_that_could_be_two_levels_is_refused(ids, number):
    with pytest.raises(ValueError, match=f"holds {number}, which could be any of the levels '{ids[0]}', '{ids[1]}'"):
        codes_of(column([number]), levels_of(column(ids)))


@pytest.mark.parametrize(("first", "dtype"), [(BARCODE, float), (123456789, "float32")])
def test_ids_that_floats_have_rounded_are_refused(first, dtype):
    with pytest.raises(ValueError, match="too long to have kept their last digits"):
        levels_of(pd.Series(first + np.arange(20)).astype(dtype))
