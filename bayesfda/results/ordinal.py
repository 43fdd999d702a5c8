"""What an ordinal fit says beyond a regression: its cutpoints, and intervals on each class's probability."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from bayesfda.arrays import Array
from bayesfda.families import Ordinal
from bayesfda.fitting.new_data import NewData
from bayesfda.fitting.record import Fit
from bayesfda.fitting.shifted import Shifted
from bayesfda.inference.chains.empirical import Empirical, Predictive
from bayesfda.inference.chains.sampled import Sampled
from bayesfda.inference.intervals import blocks_for, describe, tails
from bayesfda.inputs.table import Table


def cutpoints(fit: Fit) -> pd.DataFrame:
    """By the class that begins at each."""
    family = fit.family
    posterior = fit.solution.posterior
    assert isinstance(family, Ordinal)
    assert isinstance(posterior, Sampled)
    edges = family.in_scipy(np.zeros(1), family.of_rows(posterior.chains.parameters, np.ones(1))).edges
    draws = Empirical(np.atleast_2d(edges)[:, 1:-1])
    return pd.DataFrame(describe(draws, 0.95), pd.Index(family.classes[1:], name="class"))


def probabilities(new: NewData) -> Array:
    """Over (row, class)."""
    return np.vstack([mixture.of_classes().probabilities for mixture in _mixtures(new)])


def class_intervals(fit: Fit, table: Table, prob: float) -> pd.DataFrame:
    """With the columns (class, figure)."""
    assert isinstance(fit.family, Ordinal)
    values = NewData.map_rows(partial(_means_and_bounds, levels=tails(prob)), fit, table)
    columns = pd.MultiIndex.from_product([fit.family.classes, ["mean", "lower", "upper"]], names=["class", None])
    return pd.DataFrame(values, table.index, columns)


def _means_and_bounds(new: NewData, levels: tuple[float, float]) -> Array:
    blocks = []
    for mixture in _mixtures(new):
        columns = []
        for chances in mixture.class_chances():
            columns += [chances.mean(axis=0), *np.quantile(chances, levels, axis=0)]
        blocks.append(np.column_stack(columns))
    return np.vstack(blocks)


def _mixtures(new: NewData) -> Iterator[Predictive]:
    """A block of rows at a time."""
    posterior = new.fit.posterior
    assert isinstance(posterior, Sampled | Shifted)
    return (posterior.mixture(new.rows(block)) for block in blocks_for(posterior, len(new)))
