import numpy as np
import pandas as pd
import pytest

from bayesfda.io.tables.dropouts import detector_dropouts


@pytest.fixture
def spectra():
    grid = np.arange(900.0, 1000, 2)
    table = pd.DataFrame(1 + np.sin(grid / 30) / 4 + np.arange(8)[:, None] / 10, columns=grid)
    table.insert(0, "fat", 0.0)
    table.insert(0, "site", "north")
    return table


def test_clean_spectra_and_a_lone_zero_pass(spectra):
    assert detector_dropouts(spectra) is None
    spectra.loc[2, 910.0] = 0
    assert detector_dropouts(spectra) is None


def test_rows_and_ranges_are_named(spectra):
    spectra.loc[2, [910.0, 912.0, 914.0]] = 0
    spectra.iloc[5, 2:] = 0
    assert "row 3 at 910 to 914; row 6 at 900 to 998." in detector_dropouts(spectra)
    spectra.index = list("abcdefgh")
    assert "sample 'c' at 910 to 914" in detector_dropouts(spectra)


def test_many_runs_are_counted_in_one_line(spectra):
    spectra.columns = [f"wl{label:g}" if isinstance(label, float) else label for label in spectra.columns]
    spectra.iloc[:, -4:] = 0
    message = detector_dropouts(spectra)
    assert "row 5 at wl992 to wl998; and 3 more." in message
    assert "\n" not in message


def test_zeros_that_are_real_values_pass():
    counts = np.random.default_rng(0).poisson(0.5, (20, 100)) * 1.0
    fading = np.tile(np.clip(np.arange(100.0) - 10, 0, None), (5, 1))
    assert detector_dropouts(pd.DataFrame(counts)) is None
    assert detector_dropouts(pd.DataFrame(fading)) is None
