import os
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the matrices are small, and tests run in parallel
os.environ.setdefault("MPLBACKEND", "agg")

import pandas as pd
import pytest
from hypothesis import settings

import bayesfda as bf

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=25)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def gasoline():
    return bf.load_gasoline()


@pytest.fixture(scope="session")
def tecator():
    return bf.load_tecator()


@pytest.fixture(scope="session")
def dti():
    return pd.read_csv(Path(__file__).parents[1] / "examples" / "data" / "dti.csv")
