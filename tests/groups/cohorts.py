"""Simulated repeated measures, and fits of them by either algebra."""

from unittest.mock import patch

import numpy as np
import pandas as pd

import bayesfda as bf
from bayesfda.fitting import elimination
from tests.support import simulate


def cohort(n_subjects, seed=0, points=12, subject_sd=1.0, slope_sd=0.4, most_visits=5):
    """One to `most_visits` visits a subject, at uneven times, with two curves and the outcome `y`."""
    rng = np.random.default_rng(seed)
    subject = np.repeat(np.arange(n_subjects), rng.integers(1, most_visits + 1, n_subjects))
    n = len(subject)
    table = pd.DataFrame({"subject": subject, "site": subject % 6, "time": rng.uniform(2010, 2015, n)})
    table["age"] = rng.normal(50, 10, n_subjects)[subject]
    slopes = 0.2 + slope_sd * rng.normal(size=n_subjects)
    y = 0.05 * table["age"] + subject_sd * rng.normal(size=n_subjects)[subject] + rng.normal(size=n)
    y += slopes[subject] * (table["time"] - 2012.5) + 0.5 * rng.normal(size=6)[table["site"]]
    for index, prefix in enumerate(("a_", "b_")):
        X, signal = simulate(n, points, [seed, index], noise=0)
        table = table.join(pd.DataFrame(X, columns=[f"{prefix}{t + 1}" for t in range(points)]))
        y += (signal - signal.mean()) / signal.std()
    return table.assign(y=y)


def fitted(table, terms, eliminate, sample_weight=None, replicates=None, **options):
    """Any group of over 20 levels is eliminated, or none is."""
    with patch.object(elimination, "MOST_DENSE", 20 if eliminate else 10**9):
        estimator = bf.FunctionalRegressor(terms=terms, **{"random_state": 0} | options)
        estimator.fit(table.drop(columns="y"), table["y"], sample_weight, replicates=replicates)
    assert bool(estimator._fit.design.eliminated) == eliminate
    return estimator
