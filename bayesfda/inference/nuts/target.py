"""One posterior, as the structure and the data of the PyMC model."""

from typing import Any

import numpy as np

from bayesfda.arrays import Array
from bayesfda.inference.hierarchy import distributions
from bayesfda.inference.hierarchy.definition import Scale
from bayesfda.inference.nuts.data import CELLS, Data, RowData, ScalePriors
from bayesfda.inference.nuts.model import OwnPrior, Structure, padded
from bayesfda.inference.nuts.whitening import Whitening


def structure_of(whitening: Whitening, size: int) -> Structure:
    """For a point of at least this size."""
    definition = whitening.definition
    of_scales = tuple(
        _own(scale.distribution, place, scale.by_log)
        for place, scale in enumerate(definition.scales)
        if scale.distribution is not None
    )
    of_levels = tuple(_own(level.distribution, place, by_log=False) for place, level in enumerate(definition.levels))
    return Structure(definition.problem.family, padded(size), whitening.roles, of_scales, of_levels)


def data_of(whitening: Whitening) -> Data:
    sample = whitening.definition.problem.sample
    scales = whitening.definition.scales
    trials = np.ones(len(sample)) if sample.trials is None else sample.trials
    rows = RowData(sample.outcome, sample.weights, sample.shares, sample.offset, trials)
    priors = ScalePriors(
        start=[scale.table.nodes[0] for scale in scales],
        step=[np.ptp(scale.table.nodes) / CELLS for scale in scales],
        column=np.arange(len(scales)),
        shift=[scale.shift for scale in scales],
    )
    heights = np.reshape([_heights(scale) for scale in scales], (-1, CELLS + 1))
    return Data(rows, whitening.columns.T, whitening.change, priors, heights.T)


def _own(distribution: Any, place: int, by_log: bool) -> OwnPrior:
    return OwnPrior(distribution, distributions.fingerprint(distribution), place, by_log)


def _heights(scale: Scale) -> Array:
    """Its log density apart from any prior of the user's."""
    nodes = np.linspace(scale.table.nodes[0], scale.table.nodes[-1], CELLS + 1)
    heights = scale.table(nodes) if scale.distribution is None else np.zeros(CELLS + 1)
    return heights + scale.scatter.log_constant(nodes) if scale.scatter else heights
