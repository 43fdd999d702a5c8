"""Prior draws of very many levels."""

import numpy as np
import pandas as pd
import pytest

import bayesfda as bf
from tests.support import simulate


def test_prior_draws_that_would_not_fit_in_memory_are_refused():
    curves, y = simulate(1200, 8)
    table = pd.DataFrame(curves).add_prefix("t").assign(subject=np.arange(600).repeat(2))
    terms = [bf.Curve("t", bf.Ridge()), bf.Group("subject")]
    fitted = bf.FunctionalRegressor(terms=terms, draws=1_000_000).fit(table, y)
    with pytest.raises(ValueError, match="1,000,000 draws × 601 effects of levels is over the limit"):
        fitted.prior_predictive(table.head(1))
