"""Spectra that are named after their sample and a scan, with a lab sheet that lists the samples."""

import numpy as np
import pandas as pd
import pytest

import bayesfda as bf


def read(folder, names, lab):
    for name in names:
        (folder / f"{name}.csv").write_text("nm,A\n" + "".join(f"{900 + 2 * k},0.{k + 1}\n" for k in range(12)))
    return bf.read_table(folder, pd.Series(lab, name="fat").rename_axis("id").reset_index())


def test_scans_get_the_values_of_their_sample(tmp_path):
    with pytest.warns(UserWarning, match="Took 3 ids for scans .* 'C1_1' is of 'C1'"):
        table = read(tmp_path, ["C1_1", "C1_2", "C2", "C10_1"], {"C1": 1.5, "C2": 2.5, "C10": 3.5})
    assert table["fat"].to_dict() == {"C1_1": 1.5, "C1_2": 1.5, "C2": 2.5, "C10_1": 3.5}
    assert list(table["sample id"]) == ["C1", "C1", "C2", "C10"]


def test_a_namesake_of_a_scanned_sample_is_another_sample(tmp_path):
    with pytest.warns(UserWarning, match="1 with no reference values"):
        table = read(tmp_path, ["C1", "C1_2", "C1_3"], {"C1": 1.5, "C1_3": 2.5})
    np.testing.assert_array_equal(table["fat"], [1.5, np.nan, 2.5])


@pytest.mark.parametrize("form", ["{}-{}.sam", "{}/scan{}", "{}:{}"])
def test_a_scan_may_be_named_by_its_file(tmp_path, form):
    ids = [form.format(sample, scan) for sample in ("C2", "C1") for scan in (1, 2)]
    pd.DataFrame(np.eye(4), ids, [900, 902, 904, 906]).to_csv(tmp_path / "scans.csv")
    with pytest.warns(UserWarning, match="Took 4 ids for scans"):
        table = bf.read_table(tmp_path / "scans.csv", pd.DataFrame({"id": ["C1", "C2"], "fat": [1.5, 2.5]}))
    assert list(table["fat"]) == [2.5, 2.5, 1.5, 1.5]
    assert list(table["sample id"]) == ["C2", "C2", "C1", "C1"]
