"""Files that the release of format 1 wrote open whole, and answer as the fits that wrote them did."""

import json

import numpy as np
import pytest

import bayesfda as bf
from tests.io.format_1.cases import HERE, MODELS, answers

RECORDED = json.loads((HERE / "answers.json").read_text())


@pytest.mark.parametrize("name", RECORDED)
def test_a_released_file_gives_its_recorded_answers(name):
    fit = bf.load(MODELS / f"{name}.nc")
    found = answers(name, fit)
    assert repr(fit.model) == RECORDED[name]["repr"]
    assert found.keys() == RECORDED[name]["numbers"].keys()
    for call, expected in RECORDED[name]["numbers"].items():
        np.testing.assert_allclose(found[call], expected, rtol=1e-6, atol=1e-9, err_msg=call)
    assert "Outcome" in fit.summary()
