"""Reports from a reference laboratory, which hold more than the samples' values."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayesfda as bf

IDS = [f"C{number}" for number in range(12)]
FAT = 1.25 + np.arange(12)
ROWS = [f"{id};{fat};{2 * fat}".replace(".", ",") for id, fat in zip(IDS, FAT, strict=True)]
HEADER = "Sample;fat;water"

pytestmark = pytest.mark.filterwarnings("ignore:Unmatched sample ids", "ignore:.*read as text")


def joined(folder, lines):
    pd.DataFrame(np.eye(12), IDS, 900 + 2 * np.arange(12)).to_csv(folder / "spectra.csv")
    (folder / "lab.csv").write_text("\n".join(lines))
    return bf.read_table(folder / "spectra.csv", folder / "lab.csv")


@pytest.mark.parametrize(
    "lines",
    [
        ["Customer;Acme;Order A12", "Received;in March;cold", ";;", HEADER, *ROWS],
        [HEADER, *ROWS, ";;", "Approved by;J. Smith;"],
        [HEADER, *ROWS[:6], HEADER, *ROWS[6:]],
        [HEADER, "blank;<0,1;<0,1", *ROWS],
        [HEADER, "QC;5,1;9,9", *ROWS, "QC;5,2;9,8"],
    ],
    ids=["wide details", "signature", "second page", "blank", "control sample"],
)
def test_rows_that_have_no_spectrum_do_not_touch_the_values(tmp_path, lines):
    table = joined(tmp_path, lines)
    assert table["fat"].dtype == float
    assert_allclose(table[["fat", "water"]], np.outer(FAT, [1, 2]))


def test_numbers_beside_a_word_lose_their_decimal_commas(tmp_path):
    table = joined(tmp_path, [HEADER, "C0;<0,1;2,5", *ROWS[1:]])
    assert list(table["fat"][:3]) == ["<0,1", "2.25", "3.25"]


def test_numbered_levels_stay_as_they_were_written(tmp_path):
    doses = ["0,5", "1,0", "2,0"] * 4
    lines = [f"{row};{dose}" for row, dose in zip(ROWS, doses, strict=True)]
    assert list(joined(tmp_path, [f"{HEADER};dose", *lines, "C99;1,5;3,0;control"])["dose"]) == doses


def test_a_signature_is_not_taken_for_the_header(tmp_path):
    (tmp_path / "lab.csv").write_text("\n".join(["Vial;fat;water", *ROWS, "Name;J. Smith;chemist"]))
    assert list(bf.read_table(tmp_path / "lab.csv", id="Vial").index[:12]) == IDS
