"""What keeps very many levels within time and memory."""

import numpy as np
import pandas as pd
import pytest

import bayesfda as bf
from bayesfda.inference.exact.mixture import Mixture
from tests.support import simulate


def test_prior_draws_that_would_not_fit_in_memory_are_refused():
    curves, y = simulate(1200, 8)
    table = pd.DataFrame(curves).add_prefix("t").assign(subject=np.arange(600).repeat(2))
    terms = [bf.Curve("t", bf.Ridge()), bf.Group("subject")]
    fitted = bf.FunctionalRegressor(terms=terms, draws=1_000_000).fit(table, y)
    with pytest.raises(ValueError, match="1,000,000 draws × 601 effects of levels is over the limit"):
        fitted.prior_predictive(table.head(1))


def test_few_parts_give_many_rows_the_held_out_scores_of_all_the_parts():
    subject = np.arange(8000).repeat(2)
    curves, y = simulate(len(subject), 8)
    y = y + y.std() * np.random.default_rng(1).normal(size=8000)[subject]
    table = pd.DataFrame(curves).add_prefix("t").assign(subject=subject)
    fit = bf.FunctionalRegressor(terms=[bf.Curve("t"), bf.Group("subject")]).fit(table, y)._fit
    sample = fit.training.sample
    noise = np.ones(len(y))
    thinned = fit.posterior.leave_out(sample, subject, noise)
    whole = Mixture.leave_out(fit.posterior, sample, subject, noise)
    assert len(fit.posterior.parts) > 100
    assert thinned.mean == pytest.approx(whole.mean, abs=0.005 * fit.noise_sd)
    assert thinned.log_density.sum() == pytest.approx(whole.log_density.sum(), abs=0.2)
