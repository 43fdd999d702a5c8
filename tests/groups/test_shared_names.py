"""A term that the data called for takes over no name of the user's own."""

import pytest

from bayesfda.inference.hierarchy.hyperpriors import lambda_prior_name
from tests.groups.test_shared_curves import birds, fit


@pytest.fixture(scope="module")
def fitted():
    return fit(*birds(), draws=8)


def test_a_prior_on_lambda_is_the_curves_alone(fitted):
    curve, shared = fitted._fit.solution.form.penalties
    assert lambda_prior_name({"lambda": None}, curve) == "lambda"
    assert lambda_prior_name({"lambda": None}, shared) is None
    assert lambda_prior_name({"lambda_shared_day": None}, shared) == "lambda_shared_day"


def test_the_curves_log_lambda_keeps_its_name(fitted):
    assert {"log_lambda", "log_lambda_shared_day"} <= set(fitted.to_arviz().posterior)
