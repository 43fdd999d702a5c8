import pytest

import bayesfda as bf
from tests.updating.instruments import measured


@pytest.fixture(scope="package")
def master():
    return bf.FunctionalRegressor(bf.PSpline(12), draws=2000, random_state=0).fit(*measured(80, seed=0))


@pytest.fixture(scope="package")
def moved(master):
    return master.update(*measured(10, seed=1, second=True))
