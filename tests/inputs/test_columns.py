"""Which columns form a curve, and what their labels say about t."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from bayesfda.inputs.columns import Columns
from bayesfda.inputs.table import Table


@pytest.mark.parametrize(
    ("pattern", "unit"),
    [
        ("{} nm", "nm"),
        ("wl{}_nm", "nm"),
        ("{} cm-1", "cm-1"),
        ("{} (MHz)", "MHz"),
        ("{}", ""),
        ("wl{}", ""),
        ("2020-01-{}", ""),
        ("06:{}", ""),
    ],
)
def test_the_unit_is_kept_as_written(pattern, unit):
    X = pd.DataFrame(np.eye(4), columns=[pattern.format(t) for t in range(10, 14)])
    columns = Columns.select(Table.of(X), None)
    assert (columns.unit, columns.axis) == (unit, "")


def test_a_data_array_names_its_axis_and_unit():
    X = xr.DataArray(np.eye(4), dims=("sample", "shift"), coords={"shift": ("shift", range(4), {"units": "cm-1"})})
    columns = Columns.select(Table.of(X.chunk(2)).take(np.arange(3)).loaded(), None)
    assert (columns.unit, columns.axis) == ("cm-1", "shift")
    assert Columns.select(Table.of(xr.DataArray(np.eye(4))), None).axis == ""
