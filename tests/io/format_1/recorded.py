"""Whether a loaded model gives the answers that were recorded when it was saved."""

import numpy as np

from tests.io.format_1.cases import answers


def assert_recorded_answers(name, fit, recorded, ask=answers):
    found = ask(name, fit)
    assert repr(fit.model) == recorded["repr"]
    assert found.keys() == recorded["numbers"].keys()
    for call, expected in recorded["numbers"].items():
        np.testing.assert_allclose(found[call], expected, rtol=1e-6, atol=1e-9, err_msg=call)
