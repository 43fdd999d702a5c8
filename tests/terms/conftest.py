import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def study():
    """Random walks on 20 points, covariates, and the `signal` of a smooth ω. Tests add their own outcomes."""
    rng = np.random.default_rng(0)
    curves = rng.normal(size=(160, 20)).cumsum(axis=1)
    signal = curves @ np.sin(np.linspace(0, 2 * np.pi, 20))
    table = pd.DataFrame(curves, columns=[f"x_{t}" for t in range(20)])
    return table.assign(
        signal=signal / signal.std(),
        noise=rng.normal(0, 0.3, 160),
        age=rng.uniform(20, 70, 160),
        hour=rng.integers(0, 24, 160),
        known=rng.normal(size=160),
        arm=rng.choice(["drug", "placebo"], 160),
        date=pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.permutation(1000)[:160], unit="D"),
    )
