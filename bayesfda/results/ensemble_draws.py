"""An ensemble's draws of outcomes, over (draw, row)."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from bayesfda.arrays import Array, row_blocks
from bayesfda.fitting.new_data import NewData
from bayesfda.fitting.record import Fit
from bayesfda.inference.posterior import Rows
from bayesfda.results.new_levels import new_level_shift


def of_fitted_rows(fit: Fit, rows: Rows) -> Array:
    return _outcomes(fit, rows, added=lambda block: 0.0)


def of_new_rows(new: NewData) -> Array:
    """All new levels of a group share its last column, so that is emptied, and each level's effect is drawn apart."""
    ensemble = new.fit.nonlinear
    assert ensemble
    rows = new.rows()
    features = rows.features.copy()
    features[:, [term.columns.stop - 1 for term in new.fit.design.with_levels]] = 0
    added = partial(new_level_shift, new, prior_sd=lambda term: ensemble.prior_sd(term.columns.stop - 1))
    return _outcomes(new.fit, replace(rows, features=features), added)


def _outcomes(fit: Fit, rows: Rows, added: Callable[[slice], Array | float]) -> Array:
    ensemble = fit.nonlinear
    assert ensemble
    settings = fit.settings
    rng = settings.rng(stream=1)
    outcomes = np.empty((settings.draws, len(rows)))
    for block in row_blocks(len(rows), settings.draws, at_least=2000):
        outcomes[:, block] = ensemble.outcome_draws(rows.take(block), settings.draws, settings.seed, rng, added(block))
    return fit.family.restore(outcomes)
