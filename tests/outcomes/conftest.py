import numpy as np
import pytest

from examples.benchmarks.outcomes import study_table


@pytest.fixture(scope="session")
def cohort():
    """Two hundred curves with an age, and a linear predictor in which both count."""
    table, signal = study_table(np.random.default_rng(0), 200)
    return table, signal + 0.5 * table["age"].to_numpy()
