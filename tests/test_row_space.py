"""Several penalties on few rows: the scores from the rows' covariance are those from the coefficients' precision."""

import numpy as np
import pandas as pd
import pytest

import bayesfda as bf
from bayesfda.assessment.in_sample import fitted_scores
from bayesfda.inference.exact.row_space import RowSpace

N_ROWS = 33
RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.normal(size=(N_ROWS, 66)), columns=[f"{name}_{t}" for name in "abc" for t in range(22)])
Y = np.exp(TABLE.iloc[:, 15:25].sum(axis=1) / 10 + RNG.normal(size=N_ROWS) / 10)
TABLE = TABLE.assign(age=RNG.normal(size=N_ROWS), known=RNG.normal(size=N_ROWS) / 10)
TERMS = [bf.Curve("a_"), bf.Curve("b_"), bf.Curve("c_"), "age", bf.Offset("known")]


def scores(fit):
    sample = fit.training.sample
    noise = fit.solution.rows(sample).noise
    groupings = (np.arange(N_ROWS), np.arange(N_ROWS) % 10)
    fit.memory.clear()
    return [fitted_scores(fit), *(fit.posterior.leave_out(sample, units, noise) for units in groupings)]


def test_fitted_and_held_out_scores_are_those_of_the_precision(monkeypatch):
    estimator = bf.FunctionalRegressor(bf.Ridge(), terms=TERMS, family="lognormal")
    fit = estimator.fit(TABLE, Y, sample_weight=1 + np.arange(N_ROWS) % 3)._fit
    assert RowSpace.of(fit.solution.form, fit.posterior.parts, fit.training.sample)
    quick = scores(fit)
    monkeypatch.setattr(RowSpace, "of", lambda *_: None)
    for ours, theirs in zip(quick, scores(fit), strict=True):
        assert np.isfinite(theirs.log_density).mean() > 0.5
        for name, values in vars(theirs).items():
            np.testing.assert_allclose(getattr(ours, name), values, atol=1e-6, err_msg=name)


@pytest.mark.parametrize("rows", [slice(1, None), [0, *range(N_ROWS)]], ids=["fewer", "a copy"])
def test_only_the_rows_of_the_form_will_do(rows):
    fit = bf.FunctionalRegressor(bf.Ridge(), terms=TERMS, smoothing=1.0).fit(TABLE, Y)._fit
    sample = fit.training.sample
    assert RowSpace.of(fit.solution.form, fit.posterior.parts, sample)
    assert not RowSpace.of(fit.solution.form, fit.posterior.parts, sample.take(np.arange(N_ROWS)[rows]))
