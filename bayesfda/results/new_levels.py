"""Draws of the effects of levels that training lacked."""

from collections.abc import Callable

import numpy as np

from bayesfda.arrays import Array
from bayesfda.fitting.new_data import NewData
from bayesfda.terms.base import LearnedTerm


def new_level_shift(
    new: NewData, block: slice, prior_sd: Callable[[LearnedTerm], Array | float], theta: Array | None = None
) -> Array | float:
    """What gives each new level an effect of its own, over (draw, row). `prior_sd` is that of a term's effects.

    All new levels of a term share its last coefficient. Where the predictors hold it, from these draws of θ, the first
    new level keeps it and the others swap it for their own. Each is seeded by its level, so that it is the same in
    every block of rows.
    """
    settings = new.fit.settings
    shift: Array | float = 0.0
    for place, term in enumerate(new.fit.design.with_levels):
        values = new.values[term][block]
        codes = term.level_codes(values)
        levels = np.unique(codes[term.is_new_level(values)])
        shared: Array | float = 0.0
        if theta is not None:
            levels = levels[levels >= term.size]
            shared = theta[:, term.columns.stop - 1]
        effects = np.zeros((settings.draws, len(codes)))
        for level in levels.tolist():
            normal = np.random.default_rng([settings.seed, 3, place, level]).standard_normal(settings.draws)
            effects[:, codes == level] = (prior_sd(term) * normal - shared)[:, None]
        shift = shift + effects * term.loadings(values)
    return shift
