"""Files that the release of format 1 wrote open whole, and answer as the fits that wrote them did."""

import json

import pytest

import bayesfda as bf
from tests.io.format_1.cases import HERE, MODELS
from tests.io.format_1.recorded import assert_recorded_answers

RECORDED = json.loads((HERE / "answers.json").read_text())


@pytest.mark.parametrize("name", RECORDED)
def test_a_released_file_gives_its_recorded_answers(name):
    fit = bf.load(MODELS / f"{name}.nc")
    assert_recorded_answers(name, fit, RECORDED[name])
    assert "Outcome" in fit.summary()
