"""Wide curves and few repeats leave σ loosely known, so that a curve's λ and a group's rise and fall together."""

import numpy as np
import pandas as pd
import pytest

import bayesfda as bf
from bayesfda.arrays import normalized
from bayesfda.inference.exact.conditional import Dense
from tests.groups.cohorts import fitted


def test_the_posterior_follows_the_ridge_between_two_lambdas():
    rng = np.random.default_rng(0)
    subject = np.r_[np.arange(70), np.arange(25)]
    X = rng.normal(size=(len(subject), 80))
    y = X @ rng.normal(size=80) / 9 + 0.5 * rng.normal(size=70)[subject] + 0.3 * rng.normal(size=len(subject))
    table = pd.concat([pd.DataFrame(X).add_prefix("a_"), pd.DataFrame({"subject": subject, "y": y})], axis=1)
    terms = [bf.Curve("a_", bf.Ridge()), bf.Group("subject")]
    fit = fitted(table, terms, True)

    form = fitted(table, terms, False, smoothing="reml")._fit.solution.form
    grid = np.stack(np.meshgrid(np.arange(-8, 8, 0.4), np.arange(-12, 6, 0.5)), axis=-1).reshape(-1, 2)
    solved = [Dense(form, [0, 0], point[None]) for point in grid]
    log_prior = sum(
        block.canonical.log_prior(column) for block, column in zip(form.blocks([0, 0]), grid.T, strict=True)
    )
    weights = normalized(np.concatenate([each.log_evidence for each in solved]) + log_prior)
    edf = form.n_rows - weights @ np.concatenate([each.residual_dof for each in solved])
    mean_square = weights @ (np.concatenate([each.residual for each in solved]) * np.exp(-grid[:, 0])) / (form.dof - 2)

    sigma, log_lambdas = fit._fit.posterior.scale_draws()
    assert fit.edf_ == pytest.approx(edf, rel=0.005)
    assert np.mean(sigma**2 * np.exp(-log_lambdas[:, 0])) == pytest.approx(mean_square, rel=0.02)
