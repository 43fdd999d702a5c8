"""The manual, the schema and the files agree on every name, and the committed files give their recorded answers."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import bayesfda as bf
from bayesfda.export.saved import schema, values
from tests.io.format_1.recorded import assert_recorded_answers
from tests.io.format_2.cases import answers
from tests.io.format_2.make import HERE

RECORDED = json.loads((HERE / "answers.json").read_text())
PAGE = (Path(__file__).parents[2] / "docs" / "saving.md").read_text("utf-8")
FREELY_NAMED = {"/draws/parameters", "/draws/log_prior", "/draws/statistics"}


def quoted(text):
    return re.findall(r"`([^`]+)`", text)


def documented():
    """The type of each (group, name) in the page's tables."""
    types = {}
    for section in PAGE.split("\n### ")[1:]:
        heading = section.splitlines()[0]
        for names, kind in re.findall(r"^\| (`.+?) \| (.+?) \|", section, re.MULTILINE):
            types |= {(path, name): kind for path in quoted(heading) for name in quoted(names)}
    return types


def declared(field, path=""):
    match field:
        case schema.Each():
            return declared(field.member, f"{path}/N")
        case schema.Stack():
            lists = {(path, name): "list" for name in field.scalars}
            return lists | {(path, name): "stacked" for name in field.arrays}
        case schema.Named():
            assert path in FREELY_NAMED
            return {}
    types = {}
    for name, member in field.items():
        if isinstance(member, schema.Attribute):
            types[path or "/", name] = member.value
        elif isinstance(member, schema.Variable):
            types[path, name] = f"({', '.join(member.dimensions)})"
        else:
            types |= declared(member, f"{path}/{name}")
    return types


def assert_as_documented(file):
    types = documented()
    for group in xr.load_datatree(file).subtree:
        path = re.sub(r"/\d+", "/N", group.path)
        for name, value in group.attrs.items():
            assert isinstance(value, str) == (types[path, name] in ("text", "JSON", "list"))
        for name, variable in group.data_vars.items():
            found = "stacked" if "shapes" in variable.attrs else f"({', '.join(variable.dims)})"
            assert found == ("(draw)" if path in FREELY_NAMED else types[path, name])


def test_the_page_lists_what_the_schema_declares():
    assert documented() == declared(schema.MODEL)


def test_the_page_lists_every_tag():
    options, others = (quoted(line.split("|")[2]) for line in PAGE.splitlines() if line.startswith("| `{tag:"))
    assert set(options) == values.OPTION_CLASSES.keys()
    assert set(others) == values.VALUE_BUILDERS.keys()


@pytest.mark.parametrize("name", RECORDED)
def test_xarray_finds_the_documented_names(name):
    assert_as_documented(HERE / f"{name}.nc")


@pytest.mark.parametrize("name", RECORDED)
def test_a_committed_file_gives_its_recorded_answers(name):
    fit = bf.load(HERE / f"{name}.nc")
    assert_recorded_answers(name, fit, RECORDED[name], answers)


def test_omega_can_be_read_from_a_new_file_with_xarray_alone(tmp_path):
    fit = bf.FunctionalRegressor(bf.PSpline(8)).fit(*bf.load_gasoline())
    fit.save(tmp_path / "model.nc")
    assert_as_documented(tmp_path / "model.nc")
    tree = xr.load_datatree(tmp_path / "model.nc")
    omega = tree["terms/0/curve"]["basis"].to_numpy() @ tree["gaussian"]["mean"].to_numpy()[1:]
    np.testing.assert_allclose(omega, fit.coefficient()["mean"], rtol=1e-4, atol=1e-6)
